"""Every fitter. A new one takes a file in this folder, and a line here."""

from importlib import import_module
from typing import Any

from atsf.core.values import type_name
from atsf.fitters.base import Fitter, StandIn

# Each of these modules lists its fitters in FITTERS.
_MODULES = (
    "catboost",
    "forest",
    "gradient_boosting",
    "grown",
    "grown_histograms",
    "least_squares",
    "lightgbm",
    "linear",
    "logistic",
    "neighbors",
    "network",
    "others",
    "svm",
    "tree",
    "xgboost",
)
OWN_FIT = Fitter()
_ALL = [fitter for module in _MODULES for fitter in import_module(f"{__package__}.{module}").FITTERS]
_BY_TYPE: dict[str, Fitter] = {name: f for f in _ALL if not isinstance(f, StandIn) for name in f.types}
_STAND_INS = {name: f for f in _ALL if isinstance(f, StandIn) for name in f.types}


def fitter_for(estimator: Any) -> Fitter:
    """The fitter that knows an estimator's exact type, or the one that knows nothing."""
    return _BY_TYPE.get(type_name(estimator), OWN_FIT)


def stand_in_for(estimator: Any) -> StandIn | None:
    """The stand-in for an estimator's exact type."""
    return _STAND_INS.get(type_name(estimator))

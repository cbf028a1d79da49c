"""CatBoost."""

from __future__ import annotations

import inspect
from collections.abc import Collection
from typing import Any

from atsf.fitters.base import Fitter, both_roles


class CatBoost(Fitter):
    """It shares no work: CatBoost derives its learning rate from the number of rounds, unless one is given."""

    types = both_roles("catboost.CatBoost")

    def parameter_names(self, estimator: Any) -> Collection[str]:
        """The constructor's arguments, since ``get_params`` lists only those that were passed."""
        return inspect.signature(type(estimator)).parameters.keys()


FITTERS = (CatBoost(),)

"""A pipeline and a space that choose the model family too."""

from typing import Any

from sklearn.base import clone
from sklearn.pipeline import Pipeline

from atsf.core.checks import require
from atsf.presets.starts import STARTS, STARTS_WITHOUT_EXTRAS


def portfolio(task: str = "classification") -> tuple[Pipeline, list[dict[str, Any]]]:
    """A pipeline, and a space across boosting, forests, linear models, kernels and small neural networks.

    The pipeline takes an array or a frame with numbers, dates, levels and free text, however they are written. The
    space starts with single settings in order of worth, which a search tries first. It has LightGBM and CatBoost where
    they are installed. A search's models are made of those, scikit-learn and pandas alone.

    Parameters
    ----------
    task : {"classification", "regression"}, default="classification"

    Examples
    --------
    >>> from atsf import ATSFSearchCV
    >>> search = ATSFSearchCV(*portfolio(), max_time=30, ensemble=True)
    """
    from atsf.presets.columns import Columns  # these would slow down `import atsf`
    from atsf.presets.families import EXTRAS, families

    require(task in ("classification", "regression"), "task", task, "'classification' or 'regression'")
    found = families(task == "regression")
    starts = STARTS if found.keys() & EXTRAS else ()
    starts = (*starts, *(start for start in STARTS_WITHOUT_EXTRAS if start not in starts))
    steps = {"prepare": Columns(task == "regression"), "encode": "passthrough", "model": clone(found["linear"].model)}
    space = [found[name].branch(params) for name, params in starts if name in found]
    return Pipeline(list(steps.items())), space + [family.branch() for family in found.values()]

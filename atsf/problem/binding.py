"""Steps that take their final form from the data. Each has a ``for_data(X, y)`` that gives a plain estimator."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from sklearn.base import clone
from sklearn.pipeline import Pipeline


class Bound(NamedTuple):
    """An estimator for one table, and what the user should know of how it reads it."""

    estimator: Any  # None if the step, and so its branch of a space, does not suit the data
    notes: list[str]


def bind(estimator: Any, X: Any, y: Any) -> Bound:
    """An estimator that is such a step, or a pipeline that starts with one, in its final form."""
    if hasattr(type(estimator), "for_data") and type(estimator).__module__.startswith("atsf."):
        return Bound(*estimator.for_data(X, y))
    if isinstance(estimator, Pipeline) and estimator.steps:
        name, first = estimator.steps[0]
        if (bound := bind(first, X, y)).estimator is not first:
            return Bound(clone(estimator).set_params(**{name: bound.estimator}), bound.notes)
    return Bound(estimator, [])


def bind_space(param_grid: Any, X: Any, y: Any) -> Any:
    """A list of dicts, with each listed step in its final form. Branches that share a step still do."""
    if not (isinstance(param_grid, list) and all(isinstance(branch, Mapping) for branch in param_grid)):
        return param_grid
    listed = {id(v): v for branch in param_grid for values in branch.values() if type(values) is list for v in values}
    bound = {key: bind(value, X, y).estimator for key, value in listed.items()}
    unsuited = {key for key, value in listed.items() if value is not None and bound[key] is None}
    kept = (b for b in param_grid if not any(id(v) in unsuited for vs in b.values() if type(vs) is list for v in vs))
    return [{k: [bound[id(v)] for v in vs] if type(vs) is list else vs for k, vs in b.items()} for b in kept]

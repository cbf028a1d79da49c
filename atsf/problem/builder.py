"""Unfitted estimators for settings, seeded and never sharing state with the user's objects."""

import copy
from typing import Any

from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline

from atsf.core.values import is_estimator, is_plain


def fit_model(model: Any, X: Any, y: Any, params: dict[str, Any]) -> Any:
    """Fit a model in place, and return it."""
    if y is None:
        model.fit(X, **params)
    else:
        model.fit(X, y, **params)
    return model


def last_step(estimator: Any) -> Any:
    """The estimator at the end of any nest of pipelines."""
    return last_step(estimator.steps[-1][1]) if isinstance(estimator, Pipeline) else estimator


def last_step_path(estimator: Any) -> str:
    """What comes before the names of that estimator's parameters."""
    return (
        f"{estimator.steps[-1][0]}__{last_step_path(estimator.steps[-1][1])}" if isinstance(estimator, Pipeline) else ""
    )


class Builder:
    """The user's estimator, and a seed for each ``random_state`` in it that was left at None."""

    def __init__(self, estimator: Any, seed: int | None) -> None:
        if not is_estimator(estimator) or not hasattr(estimator, "fit"):
            raise TypeError(f"estimator={estimator!r} is not valid: pass an estimator instance, such as SVC().")
        self.seed = seed
        self.estimator = self._fresh(estimator)

    def _fresh(self, value: Any) -> Any:
        if is_plain(value):
            return value
        new = clone(value, safe=False)
        if self.seed is not None:
            _seed(new, value, self.seed)
        return new

    def build(self, params: dict[str, Any], template: Any = None) -> Any:
        """A new estimator with these parameters: the whole, or the part of it that ``template`` is."""
        template = self.estimator if template is None else template
        own = any(template is part for part in (self.estimator, last_step(self.estimator)))
        # The builder's own estimator is an unfitted clone. If it holds nothing mutable, a copy is as good as a clone,
        # and ten times quicker.
        usual = getattr(type(template), "__sklearn_clone__", None) is BaseEstimator.__sklearn_clone__
        quick = own and usual and all(map(is_plain, vars(template).values()))
        estimator = copy.copy(template) if quick else self._fresh(template)
        if not params:
            return estimator
        params = {name: self._fresh(value) for name, value in params.items()}
        if quick and type(template).set_params is BaseEstimator.set_params and params.keys() <= vars(template).keys():
            vars(estimator).update(params)  # set_params would first inspect the signature again
            return estimator
        return estimator.set_params(**params)


def _seed(new: Any, original: Any, seed: int) -> None:
    """Seed each ``random_state`` left at None in a clone, but not in a part that it shares with the user's object."""
    if new is original or type(new) is not type(original):
        return
    if isinstance(new, list | tuple):
        for part, theirs in zip(new, original, strict=True):
            _seed(part, theirs, seed)
    elif is_estimator(new):
        params, given = new.get_params(deep=False), original.get_params(deep=False)
        for name, part in params.items():
            _seed(part, given.get(name), seed)
        if params.get("random_state", seed) is None:
            new.set_params(random_state=seed)

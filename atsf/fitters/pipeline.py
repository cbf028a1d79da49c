"""Pipelines: each distinct prefix is fitted once for each fold."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline

from atsf.core.space import Key, Setting
from atsf.core.values import has_callbacks, is_estimator, type_name
from atsf.fitters.fold import Fold, private_copy
from atsf.fitters.scaler import standardise
from atsf.problem.builder import Builder
from atsf.problem.routing import routing_enabled

_DEFAULTS = vars(Pipeline([]))


def is_plain_pipeline(estimator: Any, fit_params: Collection[str]) -> bool:
    """Whether an estimator is a Pipeline that does nothing but call its steps in turn, each with its own arguments."""
    if type(estimator) is not Pipeline or (fit_params and routing_enabled()):
        return False
    settings = {name: value for name, value in vars(estimator).items() if name not in ("steps", "verbose")}
    names = [name for name, _ in estimator.steps]
    return (
        all(name in _DEFAULTS and value == _DEFAULTS[name] for name, value in settings.items())
        and len(set(names)) == len(names)
        and not any("__" in name or name in _DEFAULTS for name in names)
        and all("__" in name and name.partition("__")[0] in names for name in fit_params)
    )


def separate_steps(pipeline: Pipeline, setting: Setting) -> list[tuple[str, Any]] | None:
    """A candidate's steps, if each can be built and fitted apart from the others."""
    steps = {name: setting.params.get(name, step) for name, step in pipeline.steps}
    touched = {name.partition("__")[0] for name in setting.params if "__" in name}
    *prefix, last = steps.values()
    apart = (
        all(name.partition("__")[0] in steps for name in setting.params)
        and not any(_is_skipped(steps[name]) for name in touched)
        and all(_is_skipped(step) or (hasattr(step, "fit") and hasattr(step, "transform")) for step in prefix)
        and is_estimator(last)
    )
    return list(steps.items()) if apart else None


def clones_afresh(value: Any) -> bool:
    """Whether every estimator in a value is copied by scikit-learn's usual rule, and has no callbacks.

    One with a ``__sklearn_clone__`` of its own may keep state, or share it with another step, so its pipeline is
    built and fitted whole. A FrozenEstimator has one too, but never changes.
    """
    if isinstance(value, list | tuple):
        return all(map(clones_afresh, value))
    if type_name(value) == "sklearn.FrozenEstimator":
        return True
    usual = (
        getattr(type(value), "__sklearn_clone__", BaseEstimator.__sklearn_clone__) is BaseEstimator.__sklearn_clone__
    )
    if not usual or has_callbacks(value):
        return False
    return not is_estimator(value) or clones_afresh(list(value.get_params(deep=False).values()))


def _is_skipped(step: Any) -> bool:
    return step is None or (isinstance(step, str) and step == "passthrough")


def own_params(step: str, params: dict[str, Any]) -> dict[str, Any]:
    """The parameters that are addressed to one step, without its name."""
    return {name[len(step) + 2 :]: value for name, value in params.items() if name.startswith(step + "__")}


class Link(NamedTuple):
    """One transformer of a candidate's prefix."""

    name: str
    step: Any
    params: dict[str, Any]
    key: Key  # equal for candidates that set it alike


def links(prefix: list[tuple[str, Any]], setting: Setting) -> list[Link]:
    """The steps of a prefix that do anything, as a candidate sets them."""
    return [
        Link(
            name,
            step,
            own_params(name, setting.params),
            tuple(i for i in setting.key if i[0].partition("__")[0] == name),
        )
        for name, step in prefix
        if not _is_skipped(step)
    ]


def through_prefix(builder: Builder, prefix: list[Link], last: str, fold: Fold) -> Fold:
    """The fold as it reaches the step called ``last``."""
    fit_params = fold.fit_params
    for link in prefix:
        key = fold.key, link.name, link.key
        fold = fold.cache.get(key, partial(_transform, builder, link, fit_params, fold, key))
    return replace(fold, fit_params=own_params(last, fit_params)) if fit_params else fold


def _transform(builder: Builder, link: Link, fit_params: dict[str, Any], fold: Fold, key: Any) -> Fold:
    step, params, fit_params = link.step, link.params, own_params(link.name, fit_params)
    if not (params or fit_params) and (scaled := standardise(step, fold.X, fold.X_test)):
        return replace(fold, X=scaled[0], X_test=scaled[1], key=key)
    transformer = builder.build(params, step)
    X, y, fit_params = replace(fold, fit_params=fit_params).training_data()
    if hasattr(transformer, "fit_transform"):
        X = transformer.fit_transform(X, y, **fit_params)
    else:
        X = transformer.fit(X, y, **fit_params).transform(X)
    X = _reusable(X)
    return replace(fold, X=X, y=y, X_test=_reusable(transformer.transform(private_copy(fold.X_test))), key=key)


def _reusable(X: Any) -> Any:
    """A step on text may give a generator, which the first candidate would use up."""
    return list(X) if isinstance(X, Iterator) else X

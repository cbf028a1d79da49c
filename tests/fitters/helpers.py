"""Calling one fitter on one fold."""

from sklearn.base import clone

from atsf.fitters.base import Step
from atsf.fitters.cache import Cache
from atsf.fitters.fold import Fold
from atsf.fitters.registry import fitter_for, stand_in_for


def fold_of(X, y, budget=2**28, labels_suffice=True, exact=False, n=200, **fit_params):
    return Fold(X[:n], y[:n], X[n:], fit_params, "key", Cache(budget), labels_suffice, exact=exact)


def step_of(model):
    return Step(model, model.get_params(deep=False), lambda: clone(model))


def shared_fit(model, fold):
    """The answers of a model's fitter, or None if it steps aside."""
    fitter, step = fitter_for(model), step_of(model)
    return fitter.fit(step, fold) if fitter.claims(step, fold.fit_params) else None


def stand_in_batch(models, fold):
    """The answers of some models' stand-in, or None if it steps aside."""
    fitter, steps = stand_in_for(models[0]), list(map(step_of, models))
    willing = all(fitter.claims(step, fold.fit_params) for step in steps) and fitter.suits(steps[0], fold)
    return list(fitter.fit_batch(steps, fold)) if willing else [None] * len(steps)


def stand_in_fit(model, fold):
    return stand_in_batch([model], fold)[0]

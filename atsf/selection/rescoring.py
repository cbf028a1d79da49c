"""A scorer that atsf cannot look into is run again on stored answers: at another threshold, or for a blend."""

import math
import pickle
import warnings
from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator

from atsf.core.containers import take
from atsf.selection.scored_rows import Finalist, ScoredRows

_BLOCKS = 20  # of the jackknife


class Recipe(NamedTuple):
    """How to call one scorer on each split."""

    scorer: Any
    key: str  # of the score, should the scorer return a dict
    y: list[Any]
    params: list[dict[str, Any]]
    X: list[Any] | None = None  # None if the scorer only passes it on to the model

    @property
    def can_be_stored(self) -> bool:
        """A pickle never holds X, and cannot hold a lambda."""
        try:
            return self.X is None and bool(pickle.dumps(self.scorer))
        except Exception:
            return False


class _Replay(BaseEstimator):
    """Stands in for a model, with its answers on some rows. It knows those rows by their content."""

    def __init__(self, answers: dict[str, np.ndarray], labels: Any, X: Any) -> None:
        self.answers, self.labels, self.X = answers, labels, X
        self.asked: set[str] = set()

    @property
    def classes_(self) -> np.ndarray:
        return np.sort(self.labels)

    @cached_property
    def _places(self) -> dict[int, int]:
        return {digest: place for place, digest in enumerate(_digests(self.X))}

    def __getattr__(self, name: str) -> Any:
        if name not in vars(self).get("answers", ()):
            raise AttributeError(name)

        def method(X: Any) -> np.ndarray:
            self.asked.add(name)
            return (
                self.answers[name].copy() if X is self.X else self.answers[name][[self._places[d] for d in _digests(X)]]
            )

        method.__name__ = name  # scorers go by the name
        return method

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "regressor" if self.labels is None else "classifier"
        return tags


def _digests(X: Any) -> list[int]:
    import pandas as pd

    return list(pd.util.hash_pandas_object(pd.DataFrame(X), index=False))


def _answers(rows: ScoredRows, finalist: Finalist, threshold: float | None) -> dict[str, np.ndarray]:
    """What the model's methods gave, in scikit-learn's order of the classes."""
    if rows.classes is None:
        return {"predict": finalist.predicted}
    found, flipped = {"predict": rows.classes.labels[rows.called(finalist, threshold)]}, rows.classes.flipped
    for method, values in (("decision_function", finalist.margin), (finalist.response_method, finalist.response)):
        if method and values is not None and rows.n_classes > 2:
            found[method] = values
        elif method == "predict_proba":
            found[method] = np.column_stack([values, 1 - values] if flipped else [1 - values, values])
        elif method and values is not None:
            found[method] = -values if flipped else values
    return found


def _score(recipe: Recipe, rows: ScoredRows, answers: dict[str, Any], split: int, kept: Any) -> tuple[float, set[str]]:
    """The score on the ``kept`` rows of a split, or NaN if it fails, and the methods that the scorer called."""
    part, X = rows.parts[split][kept], None if recipe.X is None else take(recipe.X[split], kept)
    model = _Replay({name: values[part] for name, values in answers.items()}, rows.classes and rows.classes.labels, X)
    params = {k: take(v, kept) if k == "sample_weight" and np.ndim(v) else v for k, v in recipe.params[split].items()}
    try:
        with warnings.catch_warnings(action="ignore"):  # an extreme threshold leaves some metrics undefined
            value = recipe.scorer(model, X, take(recipe.y[split], kept), **params)
        return float(value[recipe.key] if isinstance(value, Mapping) else value), model.asked
    except Exception:  # it needs more of the model than its answers on these rows
        return math.nan, model.asked


def split_scores(recipe: Recipe, rows: ScoredRows, finalist: Finalist, threshold: float | None) -> np.ndarray:
    """A model's score on each split."""
    answers = _answers(rows, finalist, threshold)
    return np.array([_score(recipe, rows, answers, k, np.arange(len(part)))[0] for k, part in enumerate(rows.parts)])


def jackknife(recipe: Recipe, rows: ScoredRows, finalist: Finalist) -> np.ndarray:
    """Pseudo-values from leaving out each block of units. They stand in for split scores, where there are too few."""
    answers, blocks = _answers(rows, finalist, None), [rows.units[part] % _BLOCKS for part in rows.parts]
    without = [
        np.mean([_score(recipe, rows, answers, k, np.flatnonzero(own != block))[0] for k, own in enumerate(blocks)])
        for block in np.unique(np.concatenate(blocks))
    ]
    return np.asarray(
        split_scores(recipe, rows, finalist, None).mean() + (len(without) - 1) * (np.mean(without) - np.array(without))
    )


def try_out(recipe: Recipe, rows: ScoredRows, finalist: Finalist, expected: float) -> tuple[Recipe | None, bool]:
    """The least that repeats a model's score on the first split, and whether the score is the same at any threshold.

    It is so for a scorer that never calls ``predict``, or that gets another value from the same predictions, as one
    of latency does.
    """
    answers, everything = _answers(rows, finalist, None), np.arange(len(rows.parts[0]))
    for attempt in (recipe._replace(X=None), recipe):
        value, asked = _score(attempt, rows, answers, 0, everything)
        if math.isclose(value, expected, rel_tol=1e-5, abs_tol=1e-12):
            return attempt, "predict" not in asked
    return None, "predict" not in asked or not math.isnan(value)

"""Responses as probabilities, by the sigmoid that CalibratedClassifierCV would fit."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, logit

from atsf.problem.definition import CALIBRATION_FOLDS
from atsf.selection.out_of_fold import OutOfFold
from atsf.selection.scored_rows import Finalist, ScoredRows


class Sigmoids(NamedTuple):
    """One for each class against the rest, or a single one for two classes."""

    slopes: np.ndarray
    offsets: np.ndarray

    @classmethod
    def of(cls, rows: ScoredRows, responses: np.ndarray, weights: np.ndarray) -> Sigmoids:
        """With the targets drawn in from 0 and 1 as Platt (1999) has them. Rows of no weight do not count."""
        from sklearn.linear_model import LogisticRegression  # which would slow down `import atsf`

        weights, lines = weights / weights[weights != 0].mean(), []
        for label, values in enumerate(responses.reshape(len(responses), -1).T.astype(float), int(rows.n_classes == 2)):
            scale = 10 / (values.std() or 1)  # so wide that the penalty hardly counts
            x, members = scale * (values - values.mean())[:, None], rows.truth.y == label
            inside, outside = (weights @ side / rows.repeats for side in (members, ~members))
            targets = np.where(members, 1 - 1 / (inside + 2), 1 / (outside + 2))
            both = np.concatenate([weights * targets, weights * (1 - targets)])
            line = LogisticRegression().fit(np.vstack([x, x]), np.repeat([1, 0], len(x)), both)
            lines.append((slope := scale * line.coef_[0, 0], line.intercept_[0] - slope * values.mean()))
        return cls(*np.transpose(lines))

    def apply(self, responses: np.ndarray) -> np.ndarray:
        """The second class's probability, or each class's."""
        shares = expit(self.slopes * responses + self.offsets)
        return np.asarray(shares if shares.ndim == 1 else shares / shares.sum(axis=1, keepdims=True))


def of_probabilities(shares: np.ndarray) -> Finalist:
    """A classifier that gives these probabilities, and predicts the most probable class."""
    predicted = shares.argmax(axis=1) if shares.ndim == 2 else (shares > 0.5).view(np.uint8)
    return Finalist({}, predicted, shares, "predict_proba")


def calibrated(oof: OutOfFold, weights: Any) -> OutOfFold:
    """The finalists as ``calibrate=True`` ships them, given the weights of X's rows that it will be fitted with.

    That is a mean of fold models, each with a sigmoid from its own test rows, so none drifts.
    """
    finalists, rows = [], oof.rows
    weights = np.ones(len(rows.units)) if weights is None else np.asarray(weights, dtype=float)[rows.numbers]
    folds = [fold for fold in weights * _stratified_folds(rows) if fold.any()]
    for own in oof.finalists:
        if own.response is None:
            raise ValueError(
                "calibrate=True needs predict_proba or decision_function, and every class in each training set."
            )
        margins = _log_odds(own.response) if own.response_method == "predict_proba" else own.response
        shares = np.mean([Sigmoids.of(rows, margins, fold).apply(margins) for fold in folds], axis=0)
        finalists.append(of_probabilities(shares)._replace(metrics=own.metrics, penalty=own.penalty, stops=own.stops))
    return replace(oof.with_answers(finalists), calibrated=True)


def _log_odds(shares: np.ndarray) -> np.ndarray:
    """With 0 and 1 drawn in as scikit-learn does."""
    least = np.finfo(shares.dtype).eps
    return np.asarray(logit(shares.clip(least, 1 - least).astype(float)))


def _stratified_folds(rows: ScoredRows) -> np.ndarray:
    """Whether each row is in each fold, where each class is cut into equal runs of rows."""
    assert rows.numbers is not None
    places = np.zeros(len(rows.numbers), dtype=int)
    for label in range(rows.n_classes):
        distinct, ranks = np.unique(rows.numbers[rows.truth.y == label], return_inverse=True)
        places[rows.truth.y == label] = ranks * CALIBRATION_FOLDS // max(len(distinct), 1)
    return np.asarray(places == np.arange(CALIBRATION_FOLDS)[:, None])

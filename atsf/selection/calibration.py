"""Responses as probabilities, by the sigmoid that CalibratedClassifierCV would fit."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from atsf.problem.definition import CALIBRATION_FOLDS
from atsf.selection.out_of_fold import OutOfFold
from atsf.selection.scored_rows import Finalist, ScoredRows


def through_sigmoid(rows: ScoredRows, responses: np.ndarray, n_sigmoids: int = 1) -> np.ndarray:
    """Each class against the rest, with the targets drawn in from 0 and 1 as Platt (1999) has them.

    That is by the rows that a shipped sigmoid sees, and ``n_sigmoids`` share them.
    """
    from sklearn.linear_model import LogisticRegression  # which would slow down `import atsf`

    weights, two_classes, columns = rows.truth.weights / rows.truth.weights.mean(), rows.n_classes == 2, []
    for label, values in enumerate(responses.reshape(len(responses), -1).T, start=int(two_classes)):
        x = 10 * ((values - values.mean()) / (values.std() or 1))[:, None]  # so wide that the penalty hardly counts
        members = rows.truth.y == label
        inside, outside = (weights @ side / rows.repeats / n_sigmoids for side in (members, ~members))
        targets = np.where(members, 1 - 1 / (inside + 2), 1 / (outside + 2))
        both = (
            np.vstack([x, x]),
            np.repeat([1, 0], len(x)),
            np.concatenate([weights * targets, weights * (1 - targets)]),
        )
        columns.append(LogisticRegression().fit(*both).predict_proba(x)[:, 1])
    stacked = np.column_stack(columns)
    return stacked[:, 0] if two_classes else stacked / stacked.sum(axis=1, keepdims=True)


def of_probabilities(shares: np.ndarray) -> Finalist:
    """A classifier that gives these probabilities, and predicts the most probable class."""
    predicted = shares.argmax(axis=1) if shares.ndim == 2 else (shares > 0.5).view(np.uint8)
    return Finalist({}, predicted, shares, "predict_proba")


def calibrated(oof: OutOfFold) -> OutOfFold:
    """The finalists as ``calibrate=True`` ships them. Each fold model then has a sigmoid of its own, so none drifts."""
    finalists = []
    for own in oof.finalists:
        if own.response is None:
            raise ValueError(
                "calibrate=True needs predict_proba or decision_function, and every class in each training set."
            )
        shares = through_sigmoid(oof.rows, own.response if own.margin is None else own.margin, CALIBRATION_FOLDS)
        finalists.append(of_probabilities(shares)._replace(metrics=own.metrics, penalty=own.penalty, stops=own.stops))
    return replace(oof.with_answers(finalists), calibrated=True)

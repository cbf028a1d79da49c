"""A stand-in never calls the estimator, so it must refuse whatever the estimator would."""

import warnings

import numpy as np
import pytest
from sklearn.base import is_classifier
from sklearn.utils import all_estimators

from atsf.fitters import registry
from tests.fitters.helpers import fold_of, stand_in_fit

KINDS = [kind for _, kind in all_estimators() if f"sklearn.{kind.__name__}" in registry._STAND_INS]
VALUES = [None, True, False, -1, 0, 1, 2, 0.0, 0.3, 1.0, 1.5, np.nan, np.inf, np.int8(2), np.float32(0.5), {7: 2}, [1]]
WORDS = ["auto", "balanced", "balanced_subsample", "sqrt", "entropy", "random", "l1", "kd_tree", "distance"]


@pytest.mark.parametrize("kind", KINDS)
def test_what_a_stand_in_fits_the_estimator_fits(kind):
    rng, answered = np.random.default_rng(0), 0
    X = rng.normal(size=(50, 3))
    fold = fold_of(X, X[:, 0] > 0 if is_classifier(kind()) else X[:, 0], n=40)
    iterates = kind.__name__.startswith(("Hist", "MLP"))
    small = dict.fromkeys(kind().get_params().keys() & {"n_estimators", *["max_iter"] * iterates}, 2)
    with warnings.catch_warnings(action="ignore"):
        for name in kind().get_params():
            for value in VALUES + WORDS:
                if ours := stand_in_fit(model := kind(**small | {name: value}), fold):
                    answered += 1
                    assert ours.answer("predict").shape == model.fit(fold.X, fold.y).predict(fold.X_test).shape
    assert answered > 15

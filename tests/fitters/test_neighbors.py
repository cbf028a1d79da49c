"""Shared neighbour searches, beside the estimator."""

import itertools

import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor, KNeighborsTransformer
from sklearn.pipeline import make_pipeline

from atsf import ATSFSearchCV
from tests.fitters.helpers import fold_of, shared_fit, stand_in_fit
from tests.search.test_search import assert_as_grid_search


@pytest.mark.parametrize("kind", [KNeighborsClassifier, KNeighborsRegressor])
@pytest.mark.parametrize("features, rounded", [(3, True), (20, True), (5, False)])
@pytest.mark.parametrize("fit", [shared_fit, stand_in_fit])
def test_neighbors_agree_ties_and_all(fit, kind, features, rounded):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, features))
    fold = fold_of(X.round() if rounded else X, rng.integers(3, size=300))
    for k, weights, p in itertools.product([1, 2, 7, 47, 70, 120], ["uniform", "distance"], [1, 2]):
        model = kind(k, weights=weights, p=p)
        ours, method = (
            fit(model, fold),
            "predict" + "_proba" * hasattr(model, "predict_proba"),
        )
        model.fit(fold.X, fold.y)
        np.testing.assert_allclose(ours.answer(method), getattr(model, method)(fold.X_test), atol=1e-12)
        np.testing.assert_allclose(ours.answer("predict"), model.predict(fold.X_test), atol=1e-12)


@pytest.mark.parametrize("fit", [shared_fit, stand_in_fit])
def test_votes_that_tie_but_for_rounding_go_as_the_estimator_has_them(fit):
    rng = np.random.default_rng(0)
    X, y = rng.integers(12, size=(900, 1)) * 3.0, rng.integers(2, size=900)
    X[200:] += 1  # so the neighbours lie at a few distances, none of them zero
    for k in range(9, 47):
        model, fold = KNeighborsClassifier(k, weights="distance"), fold_of(X, y)
        np.testing.assert_array_equal(fit(model, fold).answer("predict"), model.fit(fold.X, fold.y).predict(X[200:]))


def test_a_precomputed_graph_is_left_to_the_estimator(binary):
    model = make_pipeline(KNeighborsTransformer(n_neighbors=9), KNeighborsClassifier(metric="precomputed"))
    assert_as_grid_search(model, {"kneighborsclassifier__n_neighbors": [1, 9]}, *binary)


@pytest.mark.parametrize("dtype, offset", [(np.float32, 0), (float, 0), (float, 1e6)])
def test_copies_of_rows_and_coarse_rounding_give_the_estimators_probabilities(dtype, offset):
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(150, 20)).round(1)[rng.integers(150, size=300)] + offset).astype(dtype)
    fold = fold_of(X, rng.integers(2, size=300), labels_suffice=False)
    for k, p in itertools.product([1, 4, 30], [1, 2]):
        model = KNeighborsClassifier(k, weights="distance", p=p).fit(fold.X, fold.y)
        ours, theirs = stand_in_fit(model, fold).answer("predict_proba"), model.predict_proba(fold.X_test)
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-15)


@pytest.mark.filterwarnings("ignore")
def test_distances_that_overflow_fail_a_candidate_as_they_do_the_estimator(binary):
    search = ATSFSearchCV(KNeighborsClassifier(weights="distance"), {"p": [1e-8, 2]}).fit(*binary)
    assert list(search.cv_results_["status"]) == ["failed", "finished"]
    with pytest.raises(ValueError, match="zero weights"):
        KNeighborsClassifier(weights="distance", p=1e-8).fit(binary[0][::2], binary[1][::2]).predict(binary[0])

"""Linear models' stand-ins, beside the estimators."""

import itertools

import numpy as np
import pytest
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import ElasticNet, Lasso, LogisticRegression, Ridge, RidgeClassifier

from tests.fitters.helpers import fold_of, stand_in_fit
from tests.search.test_search import assert_as_grid_search


@pytest.mark.filterwarnings("ignore::FutureWarning")  # scikit-learn 1.10 deprecates C and liblinear
def test_logistic_regression_predicts_as_itself_even_where_its_probabilities_round_to_a_half(binary):
    grid = {"C": [1e-22, 0.01, 1e4], "solver": ["liblinear", "lbfgs"]}
    assert_as_grid_search(LogisticRegression(tol=1e-6, random_state=0), grid, *binary)


def linear_problem(seed, n_features, n_classes):
    """Columns with many zeros, far from centred, and weights for the training rows."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(1, 3, size=(260, n_features)) * (rng.random((260, n_features)) < 0.4)
    y = X[:, :4] @ [2, -1, 1, 0.5] + rng.normal(size=260)
    labels = np.array(list("cab"))[np.digitize(y, np.quantile(y, [0.3, 0.8][: n_classes - 1]))]
    return X, labels if n_classes else y, {"sample_weight": rng.uniform(0.2, 3, 200)} if seed % 2 else {}


def assert_same_answers(model, fold, atol):
    ours = stand_in_fit(model, fold)
    model.fit(fold.X, fold.y, **fold.fit_params)
    methods = [name for name in ("decision_function", "predict_proba", "predict_log_proba") if hasattr(model, name)]
    assert set(ours.methods) == {"predict", *methods}
    for method in methods or ["predict"]:
        np.testing.assert_allclose(ours.answer(method), getattr(model, method)(fold.X_test), atol=atol)
    assert not methods or np.mean(ours.answer("predict") == model.predict(fold.X_test)) > 1 - 10 * atol


@pytest.mark.parametrize("form, atol", [(np.asarray, 1e-8), (sparse.csr_matrix, 5e-3)])
@pytest.mark.parametrize("n_features, n_classes", [*itertools.product([6, 300], [0, 2, 3])])
def test_ridge_agrees(form, atol, n_features, n_classes):
    for seed, (alpha, intercept) in enumerate(itertools.product([100, 900], [True, True, False, False])):
        X, y, fit_params = linear_problem(seed, n_features, n_classes)
        model = RidgeClassifier(class_weight=[None, "balanced", {"a": 2}][seed % 3]) if n_classes else Ridge()
        assert_same_answers(
            model.set_params(alpha=alpha, fit_intercept=intercept), fold_of(form(X), y, **fit_params), atol
        )


def test_ridge_steps_aside_where_rounding_would_decide():
    X, y, _ = linear_problem(0, 6, 0)
    fold = fold_of(np.hstack([X, X]), y)
    assert stand_in_fit(Ridge(0), fold) is None and stand_in_fit(Ridge(1), fold) is not None
    assert stand_in_fit(Ridge(positive=True), fold) is None


@pytest.mark.parametrize("form", [np.asarray, sparse.csc_matrix])
@pytest.mark.filterwarnings("ignore:Objective did not converge")
def test_lasso_and_elastic_net_stop_where_the_estimator_does(form):
    for seed, alpha in enumerate([1e-4, 1e-4, 0.01, 0.01, 0.3, 0.3, 50]):
        X, y, fit_params = linear_problem(seed, 30, 0)
        fold = fold_of(form(X), y, **fit_params)
        for model in (Lasso(alpha), Lasso(alpha, max_iter=2, fit_intercept=False), ElasticNet(alpha, positive=True)):
            assert_same_answers(model, fold, 2e-3)
    assert stand_in_fit(Lasso(), fold_of(*linear_problem(0, 300, 0)[:2])) is None


def logistic(C, **settings):
    strength = {"alpha": 1 / C} if "alpha" in LogisticRegression().get_params() else {"C": C}
    return LogisticRegression(**strength, **settings)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("n_features, n_classes", [*itertools.product([6, 300], [2, 3])])
def test_logistic_regression_stops_where_the_estimator_does(form, n_features, n_classes):
    for seed, C in enumerate([1e-4, 1e-4, 1, 1, 1e4, 1e4]):
        X, y, fit_params = linear_problem(seed, n_features, n_classes)
        model = logistic(C, class_weight=[None, "balanced", {"a": 2}][seed % 3], fit_intercept=seed != 2, max_iter=500)
        assert_same_answers(model, fold_of(form(X), y, **fit_params), 0.02)


def test_logistic_regression_falls_as_far_short_as_the_estimator_and_says_so():
    X, y, _ = linear_problem(0, 6, 3)
    fold = fold_of(X * [1, 30, 900, 1, 0.1, 5], y)
    with pytest.warns(ConvergenceWarning) as caught:
        assert_same_answers(logistic(1, max_iter=12), fold, 1e-4)
    assert len(caught) == 2

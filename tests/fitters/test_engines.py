"""Boosters on shared bins, and the lean network, beside the estimators' own fits."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import get_scorer
from sklearn.neural_network import MLPClassifier, MLPRegressor
from xgboost import XGBClassifier, XGBRegressor

from atsf.fitters.boosting import Held, TooSlow, Watcher
from atsf.fitters.registry import fitter_for, stand_in_for
from atsf.problem.jobs import Curve
from tests.fitters.helpers import fold_of, stand_in_batch, stand_in_fit, step_of

RNG = np.random.default_rng(0)
X = np.c_[RNG.normal(size=(500, 4)), RNG.random(500) < 0.4]
SIGNAL = X[:, 0] + X[:, 1] * X[:, 2] + X[:, 4] + RNG.normal(size=500) / 2
WEIGHTS = RNG.lognormal(0, 0.5, 400)
LIGHT = {"verbose": -1, "n_jobs": 1, "random_state": 3, "n_estimators": 12}
DRAWS = {"subsample": 0.7, "colsample_bytree": 0.6}
EXTREME = {"n_jobs": 1, "random_state": 3, "n_estimators": 12}
CASES = [
    (LGBMClassifier(**LIGHT, **DRAWS, subsample_freq=1, class_weight="balanced"), 2),
    (LGBMClassifier(**LIGHT, max_bin=15, min_data_in_leaf=3), 3),
    (LGBMRegressor(**LIGHT, objective="huber", reg_alpha=1), 0),
    (XGBClassifier(**EXTREME, **DRAWS, scale_pos_weight=2), 2),
    (XGBClassifier(**EXTREME, max_bin=15), 3),
    (XGBRegressor(**EXTREME, **DRAWS, gamma=0.1), 0),
    (HistGradientBoostingClassifier(max_iter=12, l2_regularization=2, max_leaf_nodes=6), 2),
    (HistGradientBoostingClassifier(max_iter=12, max_depth=2, max_bins=20, min_samples_leaf=40), 3),
    (HistGradientBoostingRegressor(max_iter=12, learning_rate=0.4, min_samples_leaf=30), 0),
    (MLPClassifier(8, alpha=3, learning_rate_init=0.05, tol=0.01, n_iter_no_change=2, random_state=1), 2),
    (MLPClassifier((6, 4), "tanh", learning_rate_init=0.05, batch_size=90, tol=0.02, random_state=1), 3),
    (MLPRegressor(hidden_layer_sizes=[5, 5], alpha=1, learning_rate_init=0.05, tol=0.01, random_state=1), 0),
]


def targets(n_classes):
    return np.digitize(SIGNAL, [0, 1.2][: n_classes - 1]) if n_classes else SIGNAL


def assert_own_answers(ours, model, fold):
    model = clone(model).fit(fold.X, fold.y, **fold.fit_params)
    methods = [name for name in ("predict", "predict_proba", "decision_function") if hasattr(model, name)]
    assert ours.methods.keys() >= set(methods)
    for name in methods:
        np.testing.assert_allclose(ours.answer(name), getattr(model, name)(fold.X_test), atol=1e-5)


@pytest.mark.parametrize("fit_params", [{}, {"sample_weight": WEIGHTS}])
@pytest.mark.parametrize("model, n_classes", CASES, ids=lambda case: type(case).__name__)
def test_it_gives_the_estimators_answers_at_each_size(model, n_classes, fit_params):
    fold, size = fold_of(X, targets(n_classes), n=400, **fit_params), stand_in_for(model).size_parameter
    models = [model, *([clone(model).set_params(**{size: 5})] if size else [])]
    for own, ours in zip(models, stand_in_batch(models, fold), strict=True):
        assert_own_answers(ours, own, fold)


@pytest.mark.parametrize("model", [LGBMClassifier(**LIGHT), XGBClassifier(**EXTREME, enable_categorical=True)])
def test_frames_with_categories_and_holes_and_sparse_rows_are_binned_too(model):
    frame = pd.DataFrame(
        {"x": np.where(X[:, 1] > 1, np.nan, X[:, 0]), "kind": pd.Categorical((X[:, 2] * 2).astype(int))}
    )
    for data in frame, sparse.csr_matrix(X * (X > 0)):
        assert_own_answers(stand_in_fit(model, fold := fold_of(data, targets(2), n=400)), model, fold)


def test_a_fold_is_binned_once_for_leaves_of_any_size(monkeypatch):
    fold = fold_of(X, targets(2), n=400)
    stand_in_fit(LGBMClassifier(**LIGHT, min_child_samples=50), fold)
    with monkeypatch.context() as patch:
        patch.setattr("lightgbm.Dataset.__init__", None)
        ours = stand_in_fit(model := LGBMClassifier(**LIGHT, min_child_samples=2), fold)
    assert_own_answers(ours, model, fold)


def test_columns_too_rare_for_a_leaf_are_left_out_as_lightgbm_leaves_them():
    rare = np.c_[X, (SIGNAL[:, None] + RNG.normal(size=(500, 12)) > np.linspace(2, 5, 12))]
    fold = fold_of(rare, targets(2), n=400)
    for leaf in (60, 3, 11, 12, 13, 25, 40):
        model = LGBMClassifier(**LIGHT, colsample_bytree=0.5, min_child_samples=leaf)
        assert_own_answers(stand_in_fit(model, fold), model, fold)


def test_they_step_aside_where_the_estimator_has_more_to_say():
    frame = pd.DataFrame({"x": X[:, 0], "kind": pd.Categorical(X[:, 4])})
    assert stand_in_fit(HistGradientBoostingClassifier(), fold_of(frame, targets(2))) is None
    assert stand_in_fit(XGBClassifier(), fold_of(X, targets(2) + 1)) is None
    assert stand_in_fit(LGBMClassifier(**LIGHT), fold_of(frame.astype(str), targets(2))) is None
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        stand_in_fit(MLPClassifier(max_iter=2, random_state=0), fold_of(X, targets(2)))


@pytest.mark.parametrize("limit, bar, reaches", [(1.0, 1.1, True), (1.0, 1.01, True), (1.5, 1.1, False)])
def test_a_fit_stops_early_only_if_its_curve_cannot_reach_the_bar(limit, bar, reaches):
    watcher = Watcher("log loss", patience=50, bar=bar)
    last = next((n for n in range(1, 1000) if watcher.stops(limit + 3 / n, is_gain=False)), None)
    assert last is None if reaches else last < 50


@pytest.mark.parametrize("model, n_classes", CASES[:3])
@pytest.mark.parametrize("seconds, rounds", [(0, 40), (np.inf, None)])
def test_a_fit_that_follows_its_curve_is_never_made_twice_and_gives_the_estimators_answers(
    model, n_classes, seconds, rounds
):
    model, y = clone(model).set_params(n_estimators=2000, learning_rate=0.03), targets(n_classes)
    fold, allowed = fold_of(X, y, n=400), range(40, 2001, 7)
    curve = Curve("n_estimators", allowed, "log loss" if n_classes else "squared error", 5, seconds)
    reading = stand_in_for(model).read_curve(step_of(model), fold, curve, Held(y[400:], None))
    assert reading.rounds == (rounds or reading.rounds) and reading.rounds in allowed
    assert_own_answers(reading.responses, model.set_params(n_estimators=reading.rounds), fold)


@pytest.mark.parametrize("finder", [stand_in_for, fitter_for])
@pytest.mark.parametrize("model", [HistGradientBoostingClassifier(), HistGradientBoostingRegressor()])
def test_histogram_boosting_is_followed_round_by_round_in_the_scorers_units(model, finder):
    model.set_params(early_stopping=False)
    y = targets(2 * is_classifier(model))
    fold, held = fold_of(X, y, n=400), Held(y[400:], None)
    curve = Curve("max_iter", range(4, 101), "log loss" if is_classifier(model) else "squared error", None, seconds=0)
    reading, own = finder(model).read_curve(step_of(model), fold, curve, held), clone(model).set_params(max_iter=4)
    scorer = get_scorer("neg_log_loss" if is_classifier(model) else "neg_mean_squared_error")
    assert reading.rounds == 4
    assert reading.lowest == pytest.approx(-scorer(own.fit(X[:400], y[:400]), X[400:], y[400:]), rel=1e-4)
    with pytest.raises(TooSlow):
        finder(model).read_curve(step_of(model), fold, curve._replace(cutoff=0), held)


def test_the_kernel_for_histogram_boosting_counts_what_each_of_the_estimators_trees_costs(monkeypatch):
    monkeypatch.setattr("time.perf_counter", lambda: 0.0)
    folds = [fold_of(X, targets(n_classes), n=400) for n_classes in (2, 3)]
    for fold in folds:
        stand_in_fit(HistGradientBoostingClassifier(max_iter=20, early_stopping=False), fold)
    assert folds[1].cache.saved == pytest.approx(3 * folds[0].cache.saved) and folds[0].cache.saved > 0

"""Boosting rounds that are read off a validation curve, and the rates that go with them."""

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy.stats import loguniform, randint
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import Pipeline
from xgboost import XGBClassifier

from atsf import ATSFSearchCV, default_space
from atsf.problem.jobs import Allowance, Curve
from atsf.racing.rounds import RoundsReader
from tests.helpers import assert_same_search

X, Y = make_classification(240, 5, n_informative=3, flip_y=0.3, random_state=0)
QUIET = {"verbose": -1, "n_jobs": 1, "random_state": 0}
CAT = {"verbose": 0, "thread_count": 1, "allow_writing_files": False, "depth": 2, "border_count": 16}


def searched(model, space, X=X, y=Y, fit_params=None, **settings):
    settings = {
        "cv": KFold(2),
        "scoring": "neg_log_loss",
        "n_iter": 4,
        "random_state": 0,
        "error_score": "raise",
    } | settings
    return ATSFSearchCV(model, space, **settings).fit(X, y, **fit_params or {})


def assert_own_scores(search, X=X, y=Y, **fit_params):
    grid = [{name: [value] for name, value in params.items()} for params in search.cv_results_["params"]]
    theirs = (
        GridSearchCV(search.estimator, grid, cv=search.cv, scoring=search.scoring).fit(X, y, **fit_params).cv_results_
    )
    for column in ("split0_test_score", "split1_test_score"):
        ran = ~np.isnan(search.cv_results_[column])
        np.testing.assert_allclose(search.cv_results_[column][ran], theirs[column][ran], rtol=1e-6)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "model, rounds",
    [
        (LGBMClassifier(**QUIET), "n_estimators"),
        (XGBClassifier(n_jobs=1), "n_estimators"),
        (HistGradientBoostingClassifier(), "max_iter"),
        (CatBoostClassifier(**CAT, random_seed=0), "iterations"),
    ],
)
def test_one_number_of_rounds_serves_every_split_and_has_the_estimators_scores(model, rounds, n_classes):
    y, weights = Y + (X[:, 0] > 1) * Y * (n_classes - 2), {"sample_weight": 1.0 + np.arange(240) % 3}
    search = searched(model, {rounds: randint(1, 9000), "learning_rate": loguniform(0.05, 0.4)}, X, y, weights)
    assert all(params[rounds] < 400 for params in search.cv_results_["params"])
    assert_own_scores(search, X, y, **weights)


@pytest.mark.parametrize("labels", [["yes", "no"], [1, 2]])
def test_labels_of_any_kind_give_the_same_rounds(labels):
    space, y = {"n_estimators": randint(1, 900), "num_leaves": randint(2, 9)}, pd.Series(np.array(labels)[Y])
    ours, plain = (searched(LGBMClassifier(**QUIET), space, X, given, scoring="roc_auc") for given in (y, y == max(y)))
    assert ours.cv_results_["params"] == plain.cv_results_["params"]
    assert_own_scores(ours, X, y)


def test_the_rounds_lie_a_fifth_beyond_the_best_on_the_first_split():
    search = searched(
        HistGradientBoostingClassifier(learning_rate=0.4),
        {"max_iter": randint(1, 500), "min_samples_leaf": randint(5, 40)},
    )
    for params in search.cv_results_["params"]:
        model = clone(search.estimator).set_params(**params | {"max_iter": 60}).fit(X[120:], Y[120:])
        best = 1 + np.argmin([log_loss(Y[:120], shares) for shares in model.staged_predict_proba(X[:120])])
        assert params["max_iter"] == round(1.2 * best)


def test_the_rounds_stay_in_the_space_in_a_pipeline_with_categories():
    frame = pd.DataFrame({"x": X[:, 0], "kind": pd.Categorical((X[:, 1] * 2).round())})
    space = {"model__n_estimators": [90, 60, 70], "model__num_leaves": randint(2, 30)}
    search = searched(Pipeline([("model", LGBMRegressor(**QUIET))]), space, frame, Y * 1.0, scoring="r2")
    assert {params["model__n_estimators"] for params in search.cv_results_["params"]} == {60}  # the curves turn earlier
    assert_own_scores(search, frame, Y * 1.0)
    assert [Curve("", (10, 40, 100), None, None).nearest(n) for n in (1, 19, 21, 900)] == [10, 10, 40, 100]


@pytest.mark.parametrize("settings", [{"race": None}, {"scoring": "f1"}, {"model": {"boosting_type": "dart"}}])
def test_rounds_are_searched_where_no_curve_stands_for_the_score(settings):
    model = LGBMClassifier(**QUIET, **settings.pop("model", {}), learning_rate=0.5)
    search = searched(model, {"n_estimators": randint(1, 90), "num_leaves": randint(2, 9)}, **settings)
    assert max(params["n_estimators"] for params in search.cv_results_["params"]) > 60


@pytest.mark.parametrize("race", [None, 0.8])
@pytest.mark.parametrize(
    "model, rounds",
    [
        (XGBClassifier(n_estimators=900, early_stopping_rounds=5, n_jobs=1), "n_estimators"),
        (LGBMClassifier(n_estimators=900, early_stopping_round=5, **QUIET), "n_estimators"),
        (CatBoostClassifier(900, early_stopping_rounds=5, **CAT), "iterations"),
    ],
)
def test_an_estimator_that_is_set_to_stop_early_needs_no_validation_set(model, rounds, race):
    search = searched(model, {"learning_rate": [0.2, 0.4]}, race=race, scoring="f1")
    assert search.best_params_[rounds] < 60
    np.testing.assert_array_equal(
        clone(model).set_params(**search.best_params_).fit(X, Y).predict(X), search.predict(X)
    )


@pytest.mark.parametrize(
    ("expected", "rate", "max_time"), [(0, 0.004, None), (0, 0.004, 1000), (300, 0.004, None), (300, 0.3, None)]
)
def test_catboost_has_its_own_scores_whichever_side_of_200_rounds_it_ends(monkeypatch, expected, rate, max_time):
    monkeypatch.setattr("atsf.racing.scheduler.Allowance", lambda seconds: Allowance(seconds, expected))
    model = CatBoostClassifier(**CAT, random_seed=0, learning_rate=rate)
    space = {"iterations": randint(1, 210), "l2_leaf_reg": loguniform(1, 3)}
    search = searched(model, space, n_iter=1, max_time=max_time)
    assert (search.best_params_["iterations"] >= 200) == (rate < 0.3)
    assert_own_scores(search)


@pytest.mark.parametrize("max_time", [None, 1000])
def test_catboost_has_its_own_scores_in_a_fit_long_enough_to_change_its_defaults(max_time):
    space = {"iterations": randint(200, 210), "learning_rate": loguniform(0.01, 0.02)}
    assert_own_scores(searched(CatBoostClassifier(**CAT, random_seed=0), space, n_iter=2, max_time=max_time))


def test_catboost_has_a_default_space_under_the_names_that_it_was_given():
    model = CatBoostClassifier(n_estimators=50, reg_lambda=1, **CAT)
    search = searched(model, default_space(model) | {"depth": [2]}, n_iter=2)
    assert search.best_params_["n_estimators"] < 300 and search.score(X, Y) > -0.69


def test_shapes_are_explored_at_a_quick_rate_and_the_best_are_slowed(tmp_path, monkeypatch):
    space = {"n_estimators": randint(1, 400), "learning_rate": loguniform(0.005, 0.3), "num_leaves": randint(2, 20)}
    search = searched(LGBMClassifier(**QUIET), space, n_iter=12, checkpoint=tmp_path / "saved")
    quick, slow = (search.cv_results_["params"][part] for part in (slice(10), slice(10, None)))
    assert min(params["learning_rate"] for params in quick) >= 0.08 and len(slow) == 2
    assert list(search.cv_results_["status"][10:]) == ["finished"] * 2
    for params in slow:
        origins = [p for p in quick if p["num_leaves"] == params["num_leaves"]]
        assert any(p["learning_rate"] / params["learning_rate"] == pytest.approx(3, rel=0.03) for p in origins)
    assert_same_search(search, clone(search).set_params(checkpoint=None, n_jobs=2).fit(X, Y))
    monkeypatch.setattr("lightgbm.Booster.update", None)
    resumed = clone(search).set_params(refit=False, warm_start=True).fit(X, Y)
    assert resumed.best_params_ == search.best_params_


def test_the_estimators_own_settings_come_first_and_then_three_shapes_of_tree():
    space = {"n_estimators": randint(1, 99), "learning_rate": loguniform(0.005, 0.3), "num_leaves": randint(2, 200)}
    search = searched(LGBMClassifier(**QUIET, num_leaves=9), space, n_iter=12)
    assert list(search.cv_results_["param_num_leaves"][:4]) == [9, 14, 80, 5]


@pytest.mark.parametrize("own, depth", [({}, 6), ({"max_depth": 3}, 3)])
def test_what_xgboost_leaves_unset_starts_from_its_engines_default(own, depth):
    space = {"n_estimators": randint(1, 9), "max_depth": randint(1, 30), "reg_lambda": loguniform(1e-3, 1e3)}
    first = searched(XGBClassifier(n_jobs=1, **own), space, n_iter=2).cv_results_["params"][0]
    assert (first["max_depth"], first["reg_lambda"]) == (depth, pytest.approx(1, rel=0.05))


def test_a_space_with_few_shapes_is_used_up_without_opening_each_number_of_rounds(monkeypatch):
    opened, open_ = [], RoundsReader._open
    monkeypatch.setattr(RoundsReader, "_open", lambda self, *args: opened.append(args) or open_(self, *args))
    space = {"n_estimators": randint(30, 2000), "num_leaves": randint(4, 12)}
    search = ATSFSearchCV(LGBMClassifier(verbose=-1, n_jobs=1), space, random_state=0)
    results = search.fit(*make_classification(200, 5, random_state=0)).cv_results_
    assert sorted(results["param_num_leaves"]) == list(range(4, 12)) and len(opened) < 20

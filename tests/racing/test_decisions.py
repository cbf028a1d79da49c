"""Whole searches on bowls whose lowest point is known, so that each of the search's decisions can be checked."""

import time

import numpy as np
import pytest
from scipy.stats import uniform
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import GridSearchCV, KFold, TimeSeriesSplit
from sklearn.pipeline import Pipeline
from sklearn.tree import DecisionTreeRegressor

from atsf import NSGA2, ATSFSearchCV, Goal
from atsf.racing import race as race_module
from atsf.selection import finalists
from tests.helpers import Spy

RNG = np.random.default_rng(0)
X = np.column_stack([RNG.normal(size=600), RNG.normal(size=(600, 8))])
Y = X[:, 0] + RNG.normal(size=600) / 10
LABELS = (X[:, 0] > 0).astype(int)


class Bowl(RegressorMixin, BaseEstimator):
    """Predicts column 0, plus noise that grows with the distance of (a, b) from (0.7, 0.2)."""

    def __init__(self, a=0.0, b=1.0):
        self.a, self.b = a, b

    def fit(self, X, y):
        self.fitted_ = True
        return self

    def predict(self, X):
        return X[:, 0] + (self.a - 0.7) * X[:, 1] + (self.b - 0.2) * X[:, 2]


class Ranker(ClassifierMixin, BaseEstimator):
    """Its margin is column 0, with ``blur`` times the noise in one column, less ``cut``."""

    def __init__(self, blur=0.0, cut=0.0, column=1):
        self.blur, self.cut, self.column = blur, cut, column

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def decision_function(self, X):
        return X[:, 0] + self.blur * X[:, self.column] - self.cut

    def predict(self, X):
        return (self.decision_function(X) > 0).astype(int)


def searched(model, space, y, **settings):
    return ATSFSearchCV(model, space, **{"sacrificial": (), "random_state": 0} | settings).fit(X, y)


@pytest.mark.parametrize("optimizer", [NSGA2(12, 6), "annealing", "evolution_strategy"], ids=str)
@pytest.mark.parametrize("race", [0.8, None])
def test_later_candidates_lie_nearer_the_lowest_point(optimizer, race):
    search = searched(Bowl(), {"a": uniform(), "b": uniform()}, Y, optimizer=optimizer, race=race, n_iter=72, cv=2)
    distances = [np.hypot(p["a"] - 0.7, p["b"] - 0.2) for p in search.cv_results_["params"]]
    assert np.median(distances[-24:]) < 0.6 * np.median(distances[:10])
    assert distances[search.best_index_] < 0.08


def test_a_goal_steers_the_optimiser():
    space = {"blur": uniform(0, 3), "cut": uniform(-1, 2)}
    search = searched(Ranker(), space, LABELS, goal=Goal(fn_cost=3), optimizer=NSGA2(12, 6), n_iter=48, cv=2)
    assert np.median(search.cv_results_["param_blur"].data[-12:]) < 0.6


def test_a_higher_probability_of_dominance_drops_fewer():
    grid = {"blur": np.linspace(0.5, 0.8, 5), "column": range(1, 9)}
    fits = [
        searched(Ranker(), grid, LABELS, race=race).cv_results_["n_splits_evaluated"].sum()
        for race in (0.55, 0.8, 0.99)
    ]
    assert fits[0] < fits[1] < fits[2] <= 200


def test_the_best_ranker_finishes_though_its_own_threshold_is_poor():
    grid = [{"blur": np.linspace(0.3, 0.5, 20)}, {"cut": [1.5]}]
    search = searched(Ranker(blur=0.01), grid, LABELS)
    assert search.best_params_ != {"cut": 1.5} == search.front_.pick(fn_cost=2).params
    assert searched(Ranker(blur=0.01), grid, LABELS, objectives=["error"]).cv_results_["status"][-1] == "dropped"


class Learner(Bowl):
    """Its error falls from ``a`` on 1,000 rows by a factor of ``b`` for each fourfold growth."""

    def fit(self, X, y):
        self.error_ = self.a * self.b ** np.emath.logn(4, len(X) / 1000)
        return self

    def predict(self, X):
        return X[:, 0] + self.error_ * X[:, 1]


def test_a_candidate_that_gains_fastest_with_more_rows_gets_its_real_fits():
    rows = np.random.default_rng(0).normal(size=(20_000, 2))
    grid = [{"a": np.linspace(0.5, 0.55, 8), "b": [1.0]}, {"a": [1.0], "b": [0.6]}]
    search = ATSFSearchCV(Learner(), grid, scoring="neg_mean_absolute_error", sacrificial=(), random_state=0)
    assert search.fit(rows, rows[:, 0]).best_params_ == {"a": 1.0, "b": 0.6}


class Scripted(Bowl):
    """Its errors on a subsample and on all rows are given. With None it fails, and with "flat" it is constant."""

    def __init__(self, errors=(1, 1)):
        self.errors = errors

    def fit(self, X, y):
        self.error_ = self.errors[len(X) > 2000]
        if self.error_ is None:
            raise ValueError("too few rows")
        return self

    def predict(self, X):
        return np.zeros(len(X)) if self.error_ == "flat" else X[:, 0] + self.error_ * X[:, 1]


def scripted(errors, model=None, **settings):
    rows, grid = np.random.default_rng(0).normal(size=(6000, 2)), errors if model else {"errors": errors}
    search = ATSFSearchCV(model or Scripted(), grid, sacrificial=(), error_score="raise", random_state=0, **settings)
    return search.fit(rows, rows[:, 0])


FAITHFUL = [(size / 100, size / 100) for size in range(10, 50)]


def test_a_subsample_that_ranks_well_saves_most_real_fits():
    search = scripted(FAITHFUL)
    assert search.best_index_ == 0 and np.count_nonzero(search.cv_results_["n_splits_evaluated"]) <= 12


@pytest.mark.parametrize(
    "errors",
    [
        [(a, abs(0.37 - b) + 0.01) for a, b in FAITHFUL],  # the best lie far down the queue, between two probes
        [(0.1, 0.01 if b == 0.35 else b) for _, b in FAITHFUL],  # no signal, and a needle
        [
            (a, {0.2: 0.105, 0.25: 0.01}.get(b, b)) for a, b in FAITHFUL
        ],  # a probe comes second, and the best lies beyond
        [*FAITHFUL, (None, 0.01), (2, 2)],
        [*FAITHFUL, ("flat", 0.01), (2, 2)],
    ],
    ids=["misranked", "no signal", "runner-up", "fails", "constant"],
)
def test_a_subsample_that_misleads_does_not_lose_the_winner(errors):
    search = scripted(errors)
    assert search.best_params_["errors"][1] == min(b for _, b in errors)
    assert "failed" not in search.cv_results_["status"]


def test_the_front_keeps_what_trades_error_for_memorisation():
    grid = {"min_samples_leaf": [1, 2, 4, 8, 16, 32, 64, 128]}
    raced, unraced = (searched(DecisionTreeRegressor(), grid, Y, sacrificial="auto", race=race) for race in (0.8, None))
    assert [m.index for m in raced.front_] == [m.index for m in unraced.front_]
    assert np.ptp([m.metrics["memorization"] for m in raced.front_]) > 0.15


def test_a_clear_winner_has_runners_up_and_the_untuned_estimator_finishes():
    search = searched(Bowl(), {"a": [0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1, 0.0], "b": [1.0]}, X[:, 0] + 0.8 * X[:, 2])
    assert np.flatnonzero(search.cv_results_["status"] == "finished").tolist() == [0, 1, 2, 7]
    assert search.cv_results_["n_splits_evaluated"].tolist() == [5, 5, 5, 2, 1, 1, 1, 5]


def test_forests_of_different_sizes_are_judged_as_they_are(binary):
    grid, model = {"n_estimators": [2, 10, 25], "max_depth": [2, 3, 5, 8]}, RandomForestClassifier(random_state=0)
    ours, theirs = (kind(model, grid, cv=2).fit(*binary).cv_results_ for kind in (ATSFSearchCV, GridSearchCV))
    by_size = [results["split0_test_score"].reshape(4, 3).mean(axis=0) for results in (ours, theirs)]
    np.testing.assert_allclose(*by_size, atol=0.04)  # the race's forests have another random stream
    assert by_size[0][0] + 0.03 < by_size[0][1] < by_size[0][2]


def test_subsamples_keep_a_trade_off_and_the_best_of_each_family():
    search = scripted(FAITHFUL, objectives={"wanted": lambda model, X, y: -abs(model.errors[1] - 0.35)})
    assert search.front_.pick(maximize="wanted").params == {"errors": (0.35, 0.35)}
    other = type("Other", (Scripted,), {})((0.355, 0.01))
    assert scripted({"m": [*map(Scripted, FAITHFUL), other]}, Pipeline([("m", Scripted())])).best_params_ == {
        "m": other
    }


def recorded(monkeypatch, module, name):
    """The arguments of each call of a function."""
    calls, function = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *arguments: calls.append(arguments) or function(*arguments))
    return calls


def test_the_judge_is_told_of_the_splits_so_far_and_asked_to_keep_a_shrinking_share(monkeypatch):
    calls = recorded(monkeypatch, race_module, "judge")
    results = searched(Ranker(), {"blur": np.linspace(0.5, 0.8, 40)}, LABELS, ensemble=True).cv_results_
    assert [policy.close for _, policy in calls] == [28, 20, 14, 10, 7]
    field, finished = calls[-1][0], results["status"] == "finished"
    for split in range(5):
        np.testing.assert_allclose(
            np.sort(field.by_split[:, split]), np.sort(results[f"split{split}_test_score"][finished])
        )
    assert set(field.families) == {"Ranker"}


@pytest.mark.parametrize("model, y, is_loss", [(Bowl(), Y, True), (Ranker(), LABELS, False)])
def test_a_real_valued_loss_gets_the_narrower_tie(monkeypatch, model, y, is_loss):
    calls = recorded(monkeypatch, finalists, "tie_penalties")
    search = searched(model, {}, y, sacrificial="auto")
    assert calls[0][2] == (pytest.approx(1 - search.best_score_) if is_loss else None)


def test_the_penalty_breaks_no_tie_in_a_score_that_hangs_on_the_rare_class(monkeypatch):
    calls = recorded(monkeypatch, finalists, "tie_penalties")
    assert searched(Ranker(), {}, LABELS, sacrificial="auto", scoring="f1").best_score_ > 0 and not calls


def test_in_time_order_nobody_is_dropped_on_one_split():
    grid = {"a": [0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1], "b": [1.0]}
    search = ATSFSearchCV(Bowl(), grid, cv=TimeSeriesSplit(4), sacrificial=()).fit(X, X[:, 0] + 0.8 * X[:, 2])
    assert search.cv_results_["n_splits_evaluated"].min() == 2


def test_an_optimiser_is_told_how_far_each_candidate_got():
    class Listener:
        told = []

        def start(self, space, rng):
            return self

        def ask(self):
            return np.linspace(0.05, 0.65, 10)[:, None] + len(self.told) / 100

        def tell(self, observations):
            self.told.append(observations._replace(history=observations.history()))

    results = searched(Bowl(b=0.2), {"a": uniform()}, Y, optimizer=Listener(), n_iter=20).cv_results_
    np.testing.assert_array_equal(Listener.told[0].history.completeness, results["n_splits_evaluated"][:10] / 5)
    np.testing.assert_array_equal(Listener.told[0].shortfall > 0, results["status"][:10] == "dropped")


def test_a_candidate_over_the_cap_gets_no_real_fit():
    grid, goal = {"min_samples_leaf": [1, 2, 100]}, Goal(max_memorization=0.2)
    results = searched(DecisionTreeRegressor(), grid, Y, sacrificial="auto", goal=goal).cv_results_
    assert results["n_splits_evaluated"].tolist() == [0, 0, 5]


def test_under_a_goal_a_candidates_own_threshold_earns_it_nothing():
    grid = [{"blur": [0.4]}, {"cut": [1.5]}]
    assert searched(Ranker(blur=0.01), grid, LABELS, goal=Goal(fn_cost=2)).cv_results_["in_archive"].tolist() == [
        False,
        True,
    ]


def test_the_quickest_to_predict_finishes(monkeypatch):
    now, predict = [0.0], Bowl.predict

    def timed(self, X):
        now[0] += self.a
        return predict(self, X)

    monkeypatch.setattr(time, "perf_counter", lambda: now[0])
    monkeypatch.setattr(Bowl, "predict", timed)
    search = searched(Bowl(b=0.2), {"a": np.linspace(0.1, 0.7, 8)}, Y, objectives=["predict_time"])
    assert search.cv_results_["on_front"].all()


def test_when_every_survivor_gets_nan_the_others_are_asked():
    def scorer(model, X_test, y):
        return np.nan if model.depth <= 3 and (X_test[-1] == X[-1]).all() else -model.depth

    with pytest.warns(UserWarning, match="non-finite"):
        search = searched(
            Spy(depth=99), {"depth": range(1, 9)}, LABELS, scoring=scorer, objectives=["error"], cv=KFold()
        )
    assert search.best_params_ == {"depth": 4} and search.cv_results_["n_splits_evaluated"][3] == 5


def test_the_front_is_in_the_order_of_the_penalised_score():
    grid = {"min_samples_leaf": [1, 2, 4, 8, 16, 32, 64, 128]}
    front = searched(DecisionTreeRegressor(), grid, Y, sacrificial="auto", sacrificial_weight=1.0).front_
    utilities = [m.metrics["score"] - m.metrics["sacrificial_error"] for m in front]
    assert len(front) > 3 and utilities == sorted(utilities, reverse=True)


def test_the_untuned_baseline_has_no_say_in_who_fails():
    def scorer(model, X_test, y):
        return np.nan if model.depth < 99 and (X_test[-1] == X[-1]).all() else model.depth

    assert searched(Spy(depth=99), {"depth": [1, 2]}, LABELS, scoring=scorer, cv=KFold()).best_score_ == 2


@pytest.mark.parametrize(
    ("positives", "scoring", "drops"), [(15, "f1", False), (15, "accuracy", True), (150, "f1", True)]
)
def test_a_handful_of_rare_rows_drops_nobody(positives, scoring, drops):
    y = (X[:, 0] >= np.sort(X[:, 0])[-positives]).astype(int)
    search = searched(Ranker(cut=1.0), {"blur": np.linspace(0, 4, 20).tolist()}, y, scoring=scoring)
    assert (search.cv_results_["n_splits_evaluated"] < 5).any() == drops

"""max_time, on a clock that only fits can move."""

import itertools
import json
import sqlite3
import time
from contextlib import closing

import numpy as np
import pytest
from lightgbm import Booster, LGBMClassifier
from scipy.stats import loguniform, randint
from sklearn.datasets import make_classification
from sklearn.neighbors import KNeighborsClassifier

from atsf import ATSFSearchCV
from atsf.fitters.dispatch import Dispatcher
from atsf.racing.race import Race
from tests.helpers import Spy, numbered


@pytest.fixture
def now(monkeypatch):
    """A fit takes ``leaf`` seconds for each thousand rows, and one with ``act="quadratic"`` the square of that."""
    now, fit = [0.0], Spy.fit

    def timed_fit(self, X, y):
        now[0] += (self.leaf * len(X) / 1000) ** (2 if self.act == "quadratic" else 1)
        return fit(self, X, y)

    monkeypatch.setattr(time, "perf_counter", lambda: now[0])
    monkeypatch.setattr(Spy, "fit", timed_fit)
    return now


@pytest.mark.parametrize("max_time", [0.1, 1, 2, 5, 15])
@pytest.mark.parametrize("race", [0.8, None])
def test_the_limit_holds_to_within_a_fit_and_the_refit_and_there_is_a_winner(binary, now, max_time, race):
    search = ATSFSearchCV(Spy(), {"depth": range(1, 500)}, max_time=max_time, race=race, n_iter=400, random_state=0)
    search.fit(numbered(binary[0]), binary[1])
    assert 0.5 * max_time < now[0] <= max(max_time, 0.192 + 0.24) + 1e-9
    assert search.cv_results_["rank_test_score"][search.best_index_] == 1
    assert np.isfinite(search.best_score_)


def test_a_leader_that_is_too_slow_to_refit_gives_way(now):
    X, y = make_classification(24_000, 6, n_informative=4, random_state=0)
    space = [{"depth": [6, 7, 8, 9], "act": ["quadratic"]}, {"depth": [1, 2, 3], "act": [None]}]
    search = ATSFSearchCV(Spy(), space, max_time=200, random_state=0).fit(numbered(X), y)
    assert search.best_params_ == {"depth": 3, "act": None}
    assert now[0] <= 200


def test_a_slow_prediction_is_not_taken_for_a_slow_refit(now, monkeypatch):
    X, y = make_classification(24_000, 6, n_informative=4, flip_y=0.3, random_state=0)
    search_neighbors = KNeighborsClassifier.kneighbors

    def timed_search(self, *args):
        now[0] += self.n_samples_fit_ / 1000
        return search_neighbors(self, *args)

    monkeypatch.setattr(KNeighborsClassifier, "kneighbors", timed_search)
    model = KNeighborsClassifier(metric="chebyshev")  # which the estimator's own search serves
    search = ATSFSearchCV(model, {"n_neighbors": range(1, 40, 4)}, max_time=8, random_state=0).fit(X, y)
    assert search.cv_results_["n_samples"][search.best_index_] == 4800  # the largest subsample that there is time for
    assert now[0] <= 8


@pytest.mark.parametrize("max_time", [100, 130])
def test_a_poor_model_does_not_win_by_being_the_only_one_with_time_for_all_rows(now, max_time):
    X, y = make_classification(24_000, 6, n_informative=5, n_redundant=0, n_clusters_per_class=4, random_state=0)
    space = [{"depth": [8, 9, 10], "leaf": [2]}, {"depth": [1], "leaf": [1], "act": list("abc")}]
    timed = Spy.fit

    class Stumps(Spy):
        def fit(self, X, y):
            start, _ = now[0], timed(self, X, y)
            now[0] = start if self.depth == 1 else now[0]
            return self

    search = ATSFSearchCV(Stumps(), space, max_time=max_time, random_state=0).fit(numbered(X), y)
    assert search.best_params_["depth"] > 1 and now[0] <= max_time


def test_the_first_booster_gets_its_rounds_though_the_time_went_on_loading(monkeypatch):
    X, y = make_classification(400, random_state=0)
    ticks = itertools.count()
    monkeypatch.setattr(time, "perf_counter", lambda: next(ticks) / 10_000)
    monkeypatch.setattr(Dispatcher, "load", lambda self: [next(ticks) for _ in range(110_000)])
    booster, space = (
        LGBMClassifier(learning_rate=0.02, verbose=-1),
        {"n_estimators": randint(1, 200), "num_leaves": randint(4, 8)},
    )
    search = ATSFSearchCV(booster, space, scoring="neg_log_loss", max_time=10, random_state=0).fit(X, y)
    assert search.best_params_["n_estimators"] > 50


def timed_rounds(monkeypatch, seconds):
    """A LightGBM round takes ``seconds(booster)``, and the search that is returned reads the rounds."""
    now, update = [0.0], Booster.update

    def timed_update(self, *args, **kwargs):
        now[0] += seconds(self)
        return update(self, *args, **kwargs)

    monkeypatch.setattr(time, "perf_counter", lambda: now[0])
    monkeypatch.setattr(Booster, "update", timed_update)
    space = {"n_estimators": randint(5, 2000), "learning_rate": loguniform(0.005, 0.3), "num_leaves": randint(2, 12)}
    return now, ATSFSearchCV(LGBMClassifier(verbose=-1, n_jobs=1), space, scoring="neg_log_loss", random_state=0)


@pytest.mark.parametrize("max_time", [2, 4])
def test_a_booster_uses_its_time_and_slows_its_rate_so_that_all_splits_can_finish(monkeypatch, max_time):
    now, search = timed_rounds(monkeypatch, lambda booster: 0.002)
    X, y = make_classification(300, 5, n_informative=3, flip_y=0.2, random_state=0)
    results = search.set_params(max_time=max_time).fit(X, y).cv_results_
    assert set(np.array(results["status"])[results["param_learning_rate"] < 0.078]) == {"finished"}
    assert 0.8 * max_time <= now[0] <= 1.1 * max_time


@pytest.mark.parametrize("copies", [0, 1000])
def test_a_dear_booster_spends_a_quarter_of_the_limit_on_the_model_that_ships(monkeypatch, copies):
    def by_size(booster):
        return booster.train_set.num_data() * booster.params["num_leaves"] / 1e6

    now, search = timed_rounds(monkeypatch, by_size)
    X, y = make_classification(6000, 6, n_informative=6, n_redundant=0, n_clusters_per_class=16, random_state=0)
    search.set_params(max_time=12).fit(np.vstack([X, X[:copies]]), np.hstack([y, y[:copies]]))
    assert search.refit_time_ > 3 and now[0] <= 12
    assert search.best_params_["num_leaves"] > 5  # a smaller tree is quicker, but must not win by that


def dear_rounds(monkeypatch, seconds):
    """A search from 30 rounds up, of which each takes ``seconds`` for every leaf and million rows."""
    now, search = timed_rounds(
        monkeypatch, lambda booster: seconds * booster.train_set.num_data() * booster.params["num_leaves"] / 1e6
    )
    search.param_grid |= {"n_estimators": randint(30, 2000), "num_leaves": randint(4, 64)}
    return now, search.set_params(max_time=4)


DEAR = make_classification(6000, 6, n_informative=6, n_redundant=0, n_clusters_per_class=16, random_state=0)


@pytest.mark.parametrize("rate", ["searched", "fixed"])
@pytest.mark.parametrize("seconds", [0.4, 0.8, 1, 1.6])
def test_the_limit_holds_where_the_fewest_rounds_of_large_trees_would_overrun_it(monkeypatch, seconds, rate):
    now, search = dear_rounds(monkeypatch, seconds)
    if rate == "fixed":
        del search.param_grid["learning_rate"]
    results = search.fit(*DEAR).cv_results_
    assert now[0] <= 4.4
    assert min(results["param_n_estimators"]) >= 30 and "failed" not in results["status"]
    assert search.best_estimator_.n_iter_ == search.best_params_["n_estimators"]


def test_a_quicker_rate_is_tried_on_a_subsample_if_a_whole_split_would_leave_no_time_to_refit(monkeypatch):
    now, search = dear_rounds(monkeypatch, 2)
    results = search.fit(*DEAR).cv_results_
    assert results["n_samples"][search.best_index_] == 1200 and search.best_params_["learning_rate"] > 0.2
    assert now[0] <= 4 and "cut short" in search.summary()


def test_where_every_shape_is_too_slow_the_quickest_gives_the_model(monkeypatch):
    now, search = dear_rounds(monkeypatch, 20)
    assert search.fit(*DEAR).cv_results_["param_num_leaves"].tolist() == [5]
    assert now[0] < 1.3 * search.refit_time_ + 7  # a subsample, and two rounds of each of four shapes


def test_a_fit_that_gave_up_leaves_nothing_in_a_checkpoint(monkeypatch, tmp_path):
    _, search = dear_rounds(monkeypatch, 2.2)
    search.set_params(checkpoint=tmp_path / "fits", estimator__num_leaves=60)
    assert 60 not in search.fit(*DEAR).cv_results_["param_num_leaves"]
    with closing(sqlite3.connect(tmp_path / "fits")) as stored:
        assert all(json.loads(fields)["scores"] for (fields,) in stored.execute("SELECT fields FROM outcomes"))


def test_a_dear_starting_point_gets_every_split_before_time_is_held_for_slower_rates(monkeypatch):
    now, search = timed_rounds(monkeypatch, lambda booster: 0.002)
    search.set_params(max_time=2, start_from=[{"n_estimators": 100, "learning_rate": 0.3}])
    assert search.fit(*make_classification(300, 5, random_state=0)).cv_results_["status"][0] == "finished"
    assert now[0] <= 2


def test_a_race_that_is_pressed_for_time_follows_up_fewer(binary, now):
    def finished(max_time):
        space = {"depth": range(1, 9), "act": list("abcdefgh")}
        search = ATSFSearchCV(Spy(), space, n_iter=30, max_time=max_time, random_state=0)
        status = search.fit(numbered(binary[0]), binary[1]).cv_results_["status"]
        assert len(status) == 30
        return list(status).count("finished")

    assert finished(25) < finished(1000) / 2


def test_a_booster_that_cannot_turn_in_time_gets_a_quicker_rate_and_says_so(monkeypatch):
    _, search = timed_rounds(monkeypatch, lambda booster: booster.train_set.num_data() / 1e5)
    X, y = make_classification(6000, 6, n_informative=6, n_redundant=0, n_clusters_per_class=16, random_state=0)
    *explored, shipped = search.set_params(max_time=2).fit(X, y).cv_results_["params"]
    rates = [params["learning_rate"] for params in explored if params["num_leaves"] == shipped["num_leaves"]]
    assert shipped == search.best_params_ and shipped["learning_rate"] > 1.05 * max(rates)
    summary = " ".join(search.summary().split())
    assert "stopped the winner's rounds" in summary and "n_estimators is at the low end" not in summary


@pytest.mark.parametrize("max_time", [0.5, 0.8, 2])
def test_a_search_uses_four_fifths_of_its_limit_or_says_why_not(binary, now, max_time):
    search = ATSFSearchCV(Spy(), {"depth": range(1, 500)}, max_time=max_time, random_state=0)
    summary = " ".join(search.fit(numbered(binary[0]), binary[1]).summary().split())
    assert ("more search would not pay" in summary) == (now[0] < 0.8 * max_time)


def test_the_untuned_estimator_is_scored_later_if_its_first_turn_had_no_time(binary, now, monkeypatch):
    turns, complete = itertools.count(), Race.complete
    monkeypatch.setattr(Race, "complete", lambda self, candidate: next(turns) and complete(self, candidate))
    search = ATSFSearchCV(Spy(), {"depth": range(20, 500)}, n_iter=50, max_time=100, random_state=0)
    assert "the untuned estimator has" in search.fit(numbered(binary[0]), binary[1]).summary()


def test_a_lone_booster_tries_about_as_many_shapes_for_a_blend(monkeypatch):
    _, search = timed_rounds(monkeypatch, lambda booster: booster.train_set.num_data() / 1e6)
    X, y = make_classification(6000, 6, n_informative=6, n_redundant=0, n_clusters_per_class=4, random_state=0)
    single, blend = (
        len(search.set_params(max_time=6, ensemble=flag).fit(X, y).cv_results_["params"]) for flag in (False, True)
    )
    assert blend >= 0.7 * single > 4


@pytest.mark.parametrize(("rounds", "scored"), [(10, True), (2000, False)])
def test_an_untuned_booster_is_scored_only_if_there_is_time_for_its_own_rounds(monkeypatch, rounds, scored):
    now, search = timed_rounds(monkeypatch, lambda booster: 0.002)
    search.set_params(max_time=5, estimator__n_estimators=rounds, estimator__num_leaves=2)
    search.fit(*make_classification(300, 5, n_informative=3, flip_y=0.5, random_state=0))
    assert ("the untuned estimator has" in " ".join(search.summary().split())) == scored and now[0] <= 5


@pytest.mark.parametrize("seconds", [0.2, 0.28])
def test_a_leader_whose_curve_was_still_steep_ships_at_a_quicker_rate_with_every_split(monkeypatch, seconds):
    now, search = dear_rounds(monkeypatch, seconds)
    X, y = make_classification(3000, 6, n_informative=6, n_redundant=0, class_sep=2, flip_y=0, random_state=0)
    results = search.fit(X, y).cv_results_
    assert search.best_params_["learning_rate"] > 0.19 and results["status"][search.best_index_] == "finished"
    assert 3.2 <= now[0] <= 4.4


def test_a_blend_keeps_the_members_that_time_was_kept_for_though_choosing_them_takes_a_moment(binary, now, monkeypatch):
    kept, conclude = [], ATSFSearchCV._conclude

    def late(self, exploration, *args):
        kept.extend(exploration.race.members)
        now[0] = 10 - exploration.race.budget.reserve + 0.1
        conclude(self, exploration, *args)

    monkeypatch.setattr(ATSFSearchCV, "_conclude", late)
    search = ATSFSearchCV(Spy(), {"depth": range(1, 9)}, max_time=10, ensemble=True, random_state=0)
    assert len(search.fit(numbered(binary[0]), binary[1]).ensemble_.members) == len(kept) > 1
    assert now[0] <= 10.3

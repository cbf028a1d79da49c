"""Starting from known parameters, from an earlier fit, or from a checkpoint of another space."""

import pickle
import re

import numpy as np
import pytest
from scipy.stats import randint, ttest_rel
from sklearn.base import clone
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict
from sklearn.naive_bayes import BernoulliNB, GaussianNB
from sklearn.pipeline import Pipeline

from atsf import ATSFSearchCV
from tests.execution.test_checkpoint import fits_of
from tests.helpers import Spy, assert_same_search, numbered

SPACE = {"depth": randint(1, 3), "leaf": randint(20, 60)}
WIDER = {"depth": randint(1, 9), "leaf": randint(1, 60)}


@pytest.fixture
def data(binary):
    return numbered(binary[0]), binary[1]


@pytest.mark.parametrize("optimizer", ["nsga2", "annealing", "evolution_strategy"])
def test_starting_points_get_every_split_and_can_win_from_outside_the_space(data, optimizer):
    starts = [{"leaf": 119}, {"leaf": 3, "depth": 5}, {"depth": 1, "leaf": 59}]
    search = ATSFSearchCV(Spy(), SPACE, start_from=starts, optimizer=optimizer, n_iter=45, random_state=0).fit(*data)
    theirs = GridSearchCV(Spy(), [{name: [value] for name, value in start.items()} for start in starts]).fit(*data)
    assert search.cv_results_["params"][:3] == starts and len(search.cv_results_["params"]) == 45
    np.testing.assert_allclose(search.cv_results_["mean_test_score"][:3], theirs.cv_results_["mean_test_score"])
    assert search.best_params_ == starts[1] and "depth=5, leaf=3: this is the winner" in search.summary()


def test_a_starting_point_seeds_the_optimiser(data):
    class Listener:
        def start(self, space, rng):
            return self

        def ask(self):
            return np.array([[0.5, 0.3]])

        def tell(self, observations):
            told.extend(observations.points.tolist())

    told, starts = [], [{"depth": 99}, {"leaf": 30}]  # the first lies outside, and the second has the depth of 2
    ATSFSearchCV(Spy(leaf=99), WIDER, optimizer=Listener(), start_from=starts, n_iter=4).fit(*data)
    np.testing.assert_allclose(told, [[1.5 / 8, 0.5], [0.5, 0.3]])


def test_a_misspelt_starting_point_is_refused_before_any_fit(data):
    with pytest.raises(ValueError, match="dept.*depth"):
        ATSFSearchCV(Spy(), SPACE, start_from=[{"dept": 2}]).fit(*data)
    with pytest.raises((TypeError, ValueError), match="list of dicts"):
        ATSFSearchCV(Spy(), SPACE, start_from={"depth": 2}).fit(*data)


def test_the_gain_over_a_starting_point_has_the_paired_interval(binary):
    X, y, cv = binary[0], binary[0][:, 0] + binary[1], KFold(4)
    options = {"scoring": "neg_mean_squared_error", "cv": cv, "start_from": [{"alpha": 900}], "random_state": 0}
    line = re.search(r"alpha=900: .*", ATSFSearchCV(Ridge(), {"alpha": [1]}, **options).fit(X, y).summary())[0]
    losses = [(cross_val_predict(Ridge(alpha), X, y, cv=cv) - y) ** 2 for alpha in (900, 1)]
    interval = ttest_rel(*losses).confidence_interval()
    assert list(map(float, re.findall(r"[+-][\d.]+", line))) == pytest.approx([np.mean(interval), *interval], rel=0.02)


@pytest.mark.parametrize("store", ["warm_start", "checkpoint"])
def test_a_wider_space_keeps_every_result_and_repeats_no_fit(data, tmp_path, store):
    search = ATSFSearchCV(Spy(), SPACE, n_iter=12, refit=False, **{store: store == "warm_start" or tmp_path / "saved"})
    before, first = fits_of(search, data), search.cv_results_
    search = pickle.loads(pickle.dumps(search))
    assert data[0][:, 1].tobytes()[:16] not in pickle.dumps(search)
    assert set(before).isdisjoint(fits_of(search.set_params(param_grid=WIDER, n_iter=30), data))
    tried = search.cv_results_["params"]
    assert len(tried) == 30 and max(params["depth"] for params in tried) > 3
    for params, status, score in zip(first["params"], first["status"], first["mean_test_score"], strict=True):
        assert status != "finished" or search.cv_results_["mean_test_score"][tried.index(params)] == score
        assert params in tried
    if store == "checkpoint":
        finished = pickle.loads(pickle.dumps(search))
        assert fits_of(search, data) == []
        assert_same_search(search, finished)
    with pytest.warns(UserWarning, match="n_iter=30 counts the 30 earlier"):
        search.set_params(param_grid=WIDER | {"depth": randint(1, 10)}).fit(*data)


def test_listed_objects_keep_their_own_results_when_the_list_changes(binary, tmp_path):
    model = Pipeline([("model", GaussianNB())])
    search = ATSFSearchCV(model, {"model": [GaussianNB(), BernoulliNB()]}, checkpoint=tmp_path / "saved", race=None)
    grid = {"model": [RidgeClassifier(), GaussianNB(var_smoothing=9), GaussianNB()]}
    ours = search.fit(*binary).set_params(param_grid=grid).fit(*binary).cv_results_["mean_test_score"]
    np.testing.assert_allclose(ours, GridSearchCV(model, grid).fit(*binary).cv_results_["mean_test_score"])


def test_a_warm_start_refuses_other_data_and_keeps_its_results(data):
    search = ATSFSearchCV(Spy(), {"depth": np.arange(1, 4)}, warm_start=True, refit=False).fit(*data)
    with pytest.raises(ValueError, match=r"warm_start.*data \(y\)"):
        search.fit(data[0], data[1][::-1])
    assert fits_of(search.set_params(param_grid={"depth": np.arange(2, 4)}), data) == []
    assert [type(params["depth"]) for params in search.cv_results_["params"]] == [np.int64] * 3
    assert fits_of(clone(search), data) and fits_of(search.set_params(warm_start=False), data)


def test_under_a_time_limit_candidates_keep_coming_until_they_stop_paying(binary):
    search = ATSFSearchCV(Ridge(), {"alpha": randint(1, 10**6)}, max_time=1000, random_state=0).fit(*binary)
    assert 200 < len(search.cv_results_["params"]) < 2000 and "more would not pay" in search.summary()
    assert len(search.set_params(max_time=None).fit(*binary).cv_results_["params"]) == 60

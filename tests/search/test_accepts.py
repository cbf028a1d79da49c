"""What GridSearchCV and RandomizedSearchCV accept."""

import numpy as np
import pytest
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from sklearn import callback
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neighbors import RadiusNeighborsClassifier
from sklearn.pipeline import make_pipeline
from xgboost import XGBClassifier

from atsf import ATSFSearchCV
from tests.helpers import Spy, assert_same_search, numbered
from tests.search.test_search import DEPTHS, TREE, assert_as_grid_search

CATBOOST = CatBoostClassifier(iterations=3, verbose=0, thread_count=1, allow_writing_files=False)
LIGHTGBM, XGBOOST = LGBMClassifier(n_estimators=3, verbose=-1, n_jobs=1), XGBClassifier(n_estimators=3, n_jobs=1)


@pytest.mark.parametrize(
    "model, unlisted, typo, meant",
    [
        (CATBOOST, "depth", "l2_reg", "l2_leaf_reg"),
        (LIGHTGBM, "num_leaf", "max_binn", "max_bin"),
        (XGBOOST, "min_split_loss", "subsampel", "subsample"),
        (make_pipeline(CATBOOST), "catboostclassifier__depth", "catboostclassifier__dept", "catboostclassifier__depth"),
    ],
)
def test_a_parameter_that_get_params_omits_works_and_a_typo_does_not(binary, model, unlisted, typo, meant):
    assert_as_grid_search(model, {unlisted: [2, 4]}, *binary, cv=2)
    with pytest.raises(ValueError, match=f"Did you mean '{meant}'"):
        ATSFSearchCV(model, {typo: [2]}).fit(*binary)


@pytest.mark.filterwarnings("ignore:.*(Outlier label|Precision is ill-defined)")
def test_labels_and_names_that_grid_search_takes(binary):
    X, y = binary
    assert_as_grid_search(TREE, DEPTHS, X, y + 1, scoring="f1")
    assert_as_grid_search(RadiusNeighborsClassifier(outlier_label=-1), {"radius": [2.0, 3.0]}, X, y, refit=False)
    scoring = {"error": "neg_log_loss", "sensitivity": "precision"}
    search = assert_as_grid_search(TREE, DEPTHS, X, y, scoring=scoring, refit="error")
    assert search.best_member_.metrics["test_error"] == search.best_score_ < 0 < search.best_member_.metrics["error"]


class Mute(Spy):
    def predict(self, X):
        raise NotImplementedError

    def score(self, X, y):
        return self.depth


@pytest.mark.parametrize("race", [None, 0.8])
def test_a_classifier_that_only_scores(binary, race):
    search = ATSFSearchCV(Mute(), {"depth": [1, 3, 2]}, race=race).fit(*binary)
    assert search.best_params_ == {"depth": 3} and search.summary()


def test_a_second_metric_that_fails_costs_only_its_own_column(binary):
    scoring = {"right": "accuracy", "second": lambda model, X, y: 1 / (model.max_depth - 4)}
    with pytest.warns(UserWarning):
        search = assert_as_grid_search(TREE, {"max_depth": [4, 1]}, *binary, scoring=scoring, refit="right")
    assert search.best_index_ == 0 and np.isnan(search.cv_results_["mean_test_second"][0])


@pytest.mark.parametrize("race", [None, 0.8])
@pytest.mark.parametrize("split", range(5))
@pytest.mark.parametrize("fault", ["nan", "error"])
def test_a_leader_with_no_score_on_one_split_gives_way_to_those_it_beat(binary, race, split, fault):
    def scorer(model, X, y):
        if model.depth == 1 and X[0, 0] == 48 * split:
            return np.nan if fault == "nan" else 1 / 0
        return 1 - model.depth / 10

    search = ATSFSearchCV(Spy(), {"depth": range(1, 9)}, scoring=scorer, cv=KFold(), race=race, sacrificial=())
    with pytest.warns(UserWarning if fault == "nan" else FitFailedWarning):
        results = search.fit(numbered(binary[0]), binary[1]).cv_results_
    assert search.best_params_ == {"depth": 2} and results["n_splits_evaluated"][1] == 5
    assert np.isnan(results["mean_test_score"][0]) and results["rank_test_score"][0] == 8


def test_a_wrong_refit_name_is_named(binary):
    with pytest.raises(ValueError, match=r"refit='right' is not valid.*\['leaves'\]"):
        ATSFSearchCV(TREE, DEPTHS, scoring=lambda model, X, y: {"leaves": 1}, refit="right").fit(*binary)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_callbacks_see_grid_searchs_tasks_and_change_no_result(binary, tmp_path, n_jobs):
    class Recorder(callback.FitCallback):
        def __init__(self, path):
            self.path = path

        def setup(self, estimator, context):
            self.path.write_text("")

        def on_fit_task_begin(self, estimator, context):
            pass

        def on_fit_task_end(self, estimator, context, *, X=None):
            with self.path.open("a") as file:
                file.write(f"{context.task_name} {np.shape(X)}\n")

        def teardown(self, estimator, context):
            pass

    model, grid = LogisticRegression(), {"tol": [1e-3, 1e-4]}
    ours = ATSFSearchCV(model, grid, race=None, n_jobs=n_jobs, random_state=0)
    for name, search in {"ours": ours, "theirs": GridSearchCV(model, grid)}.items():
        search.set_callbacks(Recorder(tmp_path / name)).fit(*binary)
    assert (tmp_path / "ours").read_text() == (tmp_path / "theirs").read_text() != ""
    assert_same_search(ours, ATSFSearchCV(model, grid, race=None, random_state=0).fit(*binary))

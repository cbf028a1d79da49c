"""Sorted rows, and copies of rows."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import make_classification, make_regression
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from atsf import ATSFSearchCV
from atsf.problem.layout import find_copies, is_sorted


def said(search):
    return " ".join(search.summary().split())


def test_a_file_sorted_by_its_target_gets_shuffled_folds_unless_grid_searchs_answer_is_promised():
    X, y = make_regression(1300, 4, noise=30, random_state=0)
    rows, grid = np.argsort(-y[:300]), {"alpha": [1, 10]}
    search = ATSFSearchCV(Ridge(), grid, cv=4, random_state=0).fit(X[rows], y[rows])
    assert search.estimate_.score == pytest.approx(search.score(X[300:], y[300:]), abs=0.04)
    assert "sorted by their target" in said(search)
    search.set_params(race=None, sacrificial=()).fit(X[rows], y[rows])
    assert search.best_score_ == GridSearchCV(Ridge(), grid, cv=4).fit(X[rows], y[rows]).best_score_


def test_a_trend_is_not_taken_for_a_sorted_file():
    rng = np.random.default_rng(0)
    assert not is_sorted(np.arange(500) + 3 * rng.normal(size=500))
    assert is_sorted(np.append(np.sort(rng.integers(60, size=500)), [3]))


def test_folds_that_differ_far_beyond_chance_widen_the_interval_and_are_named():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 2))
    y = X[:, 0] + np.repeat([0.2, 0.2, 2, 0.2, 1], 120) * rng.normal(size=600)
    search = ATSFSearchCV(KNeighborsRegressor(), {}, scoring="neg_mean_absolute_error", cv=KFold(), random_state=0)
    assert "GroupKFold for groups" in said(search.fit(X, y)) and search.estimate_.low < -1.6
    assert "beyond chance" not in said(search.set_params(cv=KFold(shuffle=True)).fit(X, y))


@pytest.mark.parametrize("container", [np.asarray, pd.DataFrame, sparse.csr_array])
@pytest.mark.parametrize("exact", [False, True])
def test_copies_on_both_sides_of_a_split_do_not_flatter_the_estimate(container, exact):
    X, y = make_classification(3200, 6, flip_y=0.3, random_state=0)
    rows, settings = np.tile(np.arange(200), 3), {"race": None, "sacrificial": ()} if exact else {}
    search = ATSFSearchCV(
        KNeighborsClassifier(), {"n_neighbors": [1, 45]}, cv=StratifiedKFold(shuffle=True), random_state=0
    )
    search.set_params(**settings).fit(container(X[rows]), y[rows])
    assert search.cv_results_["mean_test_score"][0] > 0.95
    assert search.best_params_ == {"n_neighbors": 1 if exact else 45}
    assert search.estimate_.low < search.score(container(X[200:]), y[200:]) < search.estimate_.high < 0.97
    assert "67% of the rows are duplicates" in said(search) and "GroupKFold" in said(search)


def test_rows_that_are_equal_by_chance_are_no_copies():
    rng = np.random.default_rng(0)
    X, y = rng.integers(3, size=(500, 4)), rng.integers(2, size=500)
    assert find_copies(X, y) is None
    assert find_copies(rng.normal(size=(500, 4)), y) is None
    texts = [f"text {i % 250}" for i in range(500)]
    assert len(set(find_copies(list(zip(texts, texts, strict=True)), np.arange(500) % 2))) == 250

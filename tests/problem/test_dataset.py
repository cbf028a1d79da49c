"""Splits and subsamples."""

import numpy as np
import pandas as pd
from sklearn import model_selection as ms
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC

from atsf import ATSFSearchCV
from tests.helpers import SEEN, Spy, numbered
from tests.search.test_search import DEPTHS, TREE, assert_as_grid_search


def test_subsamples_keep_rare_classes_and_whole_groups():
    rng = np.random.default_rng(0)
    X, groups = numbered(rng.normal(size=(6000, 2))), np.arange(6000) // 6
    y = np.where(np.arange(6000) % 901 == 0, 2, X[:, 1] > 0)
    search = ATSFSearchCV(Spy(), {"depth": range(1, 15)}, cv=ms.GroupKFold(3), sacrificial=(), random_state=0)
    search.fit(X, y, groups=groups)
    small = [record for record in SEEN if len(record["train"]) < 2000]
    assert len(small) == 14
    assert set(small[0]["y"]) == {0, 1, 2} and set(np.bincount(groups[small[0]["train"]])) == {0, 6}


class ByTwoColumns:
    def split(self, X, y, groups):
        first = np.arange(len(X)) < 100 if groups is None else groups["site"] == "a"
        yield first, ~first

    def get_n_splits(self, X, y, groups):
        return 1


def test_a_splitter_is_called_as_grid_search_calls_it(binary):
    groups = pd.DataFrame({"site": np.resize(["a", "b"], 240), "ward": np.resize([1, 2, None], 240)})
    for params in ({}, {"groups": groups}):
        assert_as_grid_search(TREE, DEPTHS, *binary, params=params, cv=ByTwoColumns())


def test_the_mode_of_grid_search_takes_its_splits_whatever_they_are(binary):
    X, y = binary[0], np.arange(240) >= 200
    assert_as_grid_search(TREE, DEPTHS, X, y, cv=ms.KFold(3))
    assert_as_grid_search(Pipeline([("m", "passthrough")]), {"m": [TREE]}, *binary, scoring="accuracy")
    assert_as_grid_search(SVC(), {"kernel": ["precomputed", "linear"]}, X[:60] @ X[:60].T / 9, binary[1][:60])

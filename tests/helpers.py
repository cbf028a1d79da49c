"""Estimators that misbehave or report on themselves. Workers import them from here."""

import ctypes
import os
import time

import numpy as np
from scipy.stats import loguniform, randint
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.tree import DecisionTreeClassifier

SVM_SPACE = {"C": loguniform(1e-2, 1e3), "gamma": loguniform(1e-4, 10)}
TREE_SPACE = {"max_depth": randint(1, 12), "min_samples_leaf": randint(1, 20)}
SEEN = []  # what Spy saw in this process


class Spy(ClassifierMixin, BaseEstimator):
    """A tree that takes column 0 as the row's number, and records the rows of each fit and prediction."""

    def __init__(self, depth=2, leaf=1, act=None, log=None, pause=0.0):
        self.depth, self.leaf, self.act, self.log, self.pause = depth, leaf, act, log, pause

    def fit(self, X, y, sample_weight=None):
        if self.log:
            with open(self.log, "a") as file:
                file.write(f"{self.depth} {self.leaf} {X[:, 0].sum()} {hash(tuple(y.tolist()))}\n")
        if self.act == "die":
            os._exit(1)
        if self.act == "hungry" and "SHORT_OF_MEMORY" in os.environ:
            raise MemoryError
        if self.act == "raise":
            raise RuntimeError("asked to fail")
        if self.act == "hang":
            ctypes.PyDLL(None).sleep(600)  # in native code, holding the interpreter's lock
        if self.act == "interrupt":
            raise KeyboardInterrupt
        time.sleep(self.pause)
        self.record_ = {"params": (self.depth, self.leaf), "train": X[:, 0].astype(int), "y": y, "w": sample_weight}
        SEEN.append(self.record_)
        self.tree_ = DecisionTreeClassifier(max_depth=self.depth, min_samples_leaf=self.leaf, random_state=0)
        self.classes_ = self.tree_.fit(X[:, 1:], y, sample_weight).classes_
        return self

    def predict_proba(self, X):
        return self.tree_.predict_proba(X[:, 1:])

    def predict(self, X):
        self.record_["test"] = X[:, 0].astype(int)
        return self.tree_.predict(X[:, 1:])


def numbered(X):
    SEEN.clear()
    return np.column_stack([np.arange(len(X)), X])


def assert_same_search(a, b):
    assert a.cv_results_.keys() == b.cv_results_.keys()
    assert repr(a.cv_results_["params"]) == repr(b.cv_results_["params"])
    for key in a.cv_results_:
        if not key.startswith("param") and not key.endswith(("_time", "elapsed")):
            np.testing.assert_array_equal(a.cv_results_[key], b.cv_results_[key], err_msg=key)
    assert a.best_index_ == b.best_index_
    assert a.estimate_ == b.estimate_


class Leaky(Spy):
    """Its first long fit grows the process by so much that loky replaces it."""

    def fit(self, X, y):
        if self.log:
            with open(self.log, "a") as file:
                file.write(f"{os.getpid()}\n")
        if self.act == "leak":
            SEEN.append(np.ones(330 * 2**17))
            time.sleep(1.05)  # loky looks once a second
        self.tree_ = DecisionTreeClassifier(max_depth=self.depth, random_state=0).fit(X[:, 1:], y)
        self.classes_, self.record_ = self.tree_.classes_, {}
        return self


def thread_counts(model, X, y):
    """A scorer that reports the threads of a LightGBM model, and of the process that it is in."""
    return {"lightgbm": model.booster_.params["num_threads"], "blas": int(os.environ["BLIS_NUM_THREADS"])}

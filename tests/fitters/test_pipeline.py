"""Shared prefixes of pipelines, and the memory that holds them."""

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from atsf import ATSFSearchCV
from atsf.fitters import scaler
from atsf.fitters.cache import Cache
from tests.search.test_search import assert_as_grid_search


def doubled_in_place(X):
    X *= 2
    return X


def test_each_prefix_is_fitted_once_and_safe_from_steps_that_write_to_it(binary, monkeypatch):
    steps = StandardScaler(with_mean=False), FunctionTransformer(doubled_in_place), PCA(), RidgeClassifier(copy_X=False)
    grid = {
        "functiontransformer__validate": [False, True],
        "pca__n_components": [2, 5],
        "ridgeclassifier__alpha": [1, 900],
    }
    assert_as_grid_search(make_pipeline(*steps), grid, binary[0].copy(), binary[1], scoring="roc_auc")
    fits, fit = [], PCA.fit_transform
    monkeypatch.setattr(PCA, "fit_transform", lambda *args: fits.append(1) or fit(*args))
    ATSFSearchCV(make_pipeline(*steps), grid, race=None, sacrificial=(), refit=False).fit(*binary)
    assert len(fits) == 5 * (4 + 1)  # the untuned estimator has a prefix of its own


class Flattener(RidgeClassifier):
    def fit(self, X, y, sample_weight, notes):
        assert notes == [] and sample_weight.std() > 0
        super().fit(X, y, sample_weight)
        sample_weight[:], notes[:] = 1, ["seen"]
        return self


def test_fit_parameters_that_a_fit_writes_to_reach_the_next_one_unchanged(binary):
    search = ATSFSearchCV(Flattener(), {"alpha": [1, 9]}, refit=False, error_score="raise", race=None)
    assert set(search.fit(*binary, sample_weight=np.arange(240.0), notes=[]).cv_results_["status"]) == {"finished"}


def test_a_step_that_scales_the_test_rows_in_place_does_so_once(binary):
    inner = make_pipeline(StandardScaler(copy=False), LogisticRegression())
    grid = {"pipeline__standardscaler__with_mean": [True, False]}
    assert_as_grid_search(make_pipeline(inner), grid, binary[0] * 9 + 5, binary[1], scoring="roc_auc", refit=False)


class Shared(TransformerMixin, BaseEstimator):
    """Its clones are itself, so that two steps can be one object."""

    def __init__(self, random_state=None):
        self.random_state = random_state

    def __sklearn_clone__(self):
        return self

    def fit(self, X, y=None):
        self.mean_ = X.mean(axis=0)
        return self

    def transform(self, X):
        return X - self.mean_


def test_steps_that_must_not_be_cloned_afresh(binary):
    (X, y), step = binary, Shared()
    frozen = FrozenEstimator(PCA(2).fit(X[:9]))
    for prefix in ([frozen], [step, FunctionTransformer(np.abs), step]):
        model = make_pipeline(*prefix, RidgeClassifier(random_state=0))
        assert_as_grid_search(model, {"ridgeclassifier__alpha": [1, 900]}, X + 3, y, scoring="roc_auc", refit=False)
    ATSFSearchCV(model, {}, random_state=0).fit(X, y)
    assert step.random_state is None


def test_a_step_that_gives_a_generator_serves_every_candidate(binary):
    texts = [" ".join(f"w{j}{value > 0}" for j, value in enumerate(row)) for row in binary[0]]
    model = make_pipeline(FunctionTransformer(lambda rows: map(str.lower, rows)), CountVectorizer(), RidgeClassifier())
    assert_as_grid_search(model, {"countvectorizer__max_features": [3, 9]}, texts, binary[1])


def test_the_scaler_is_exact():
    X = np.random.default_rng(0).normal(size=(90, 4)) * [1, 1e6, 0, 1e-9] + [0, 1e9, 0.1, 3]
    model = StandardScaler()
    train, test = scaler.standardise(model, X[:60], X[60:])
    np.testing.assert_array_equal(np.vstack([train, test]), clone(model).fit(X[:60]).transform(X))
    assert scaler.standardise(StandardScaler(with_std=False), X, X) is None


def test_the_cache_keeps_to_its_budget():
    cache = Cache(budget=2000)
    for key, size in [("a", 100), ("b", 100), ("a", 100), ("c", 100), ("huge", 999)]:
        cache.get(key, lambda size=size: np.zeros(size))
    assert [cache.peek(key) is not None for key in ("a", "b", "c", "huge")] == [True, False, True, False]

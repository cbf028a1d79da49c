import numpy as np
import pytest
from scipy.stats import binomtest, randint
from sklearn.datasets import make_regression
from sklearn.linear_model import Ridge
from sklearn.model_selection import GroupKFold, KFold, RepeatedKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC, LinearSVC

from atsf import ATSFSearchCV
from tests.helpers import SVM_SPACE


def width(search):
    return search.estimate_.high - search.estimate_.low


def test_on_noise_the_estimate_is_at_chance_where_the_best_score_is_not():
    scores = []
    for seed in range(25):
        rng = np.random.default_rng(seed)
        search = ATSFSearchCV(SVC(), SVM_SPACE, refit=False, random_state=seed)
        search.fit(rng.normal(size=(120, 6)), rng.integers(2, size=120))
        scores.append((search.best_score_, search.estimate_.score, "Nothing beat the trivial" in search.summary()))
    best, corrected, warned = np.mean(scores, axis=0)
    assert abs(corrected - 0.5) < 0.025 < 0.05 < best - 0.5
    assert warned > 0.9


def test_with_nothing_to_choose_it_is_the_score_with_about_a_binomial_interval(binary):
    search = ATSFSearchCV(LinearSVC(), {"C": [1]}, random_state=0).fit(*binary)
    interval = binomtest(round(240 * search.best_score_), 240).proportion_ci(method="wilson")
    assert search.estimate_.score == pytest.approx(search.best_score_, abs=0.005)
    assert 0.99 < width(search) / (interval.high - interval.low) < 1.5


def test_copies_of_rows_and_repeated_splits_add_no_certainty(binary):
    (X, y), search = binary, ATSFSearchCV(LinearSVC(), {"C": [1]}, cv=KFold(), random_state=0)
    once = width(search.fit(X, y))
    assert width(search.set_params(cv=RepeatedKFold(n_repeats=4)).fit(X, y)) == pytest.approx(once, rel=0.25)
    rows = np.repeat(np.arange(240), 4)
    assert width(search.set_params(cv=GroupKFold()).fit(X[rows], y[rows], groups=rows)) == pytest.approx(once, rel=0.25)
    assert width(search.set_params(cv=KFold()).fit(X[rows], y[rows])) < 0.7 * once


def test_weights_count(binary):
    (X, y), search = binary, ATSFSearchCV(LinearSVC(), {"C": [1]}, random_state=0)
    plain = search.fit(X, y).estimate_.score
    search.fit(X, y, sample_weight=np.where(y, 1, 20.0))
    assert search.estimate_.score == pytest.approx(search.best_score_, abs=0.01)
    assert search.estimate_.score > plain + 0.1


def test_regression_and_custom_scorers_have_estimates(binary):
    X, y = make_regression(3200, 10, noise=80, random_state=0)
    search = ATSFSearchCV(Ridge(), {"alpha": [0.1, 10, 100]}, random_state=0).fit(X[:200], y[:200])
    assert search.estimate_.low < search.score(X[200:], y[200:]) < search.estimate_.high
    space, scoring = {"n_neighbors": randint(1, 9)}, lambda model, X, y: 100 * model.score(X, y)
    custom = ATSFSearchCV(KNeighborsClassifier(), space, scoring=scoring, random_state=0).fit(*binary)
    assert custom.estimate_.low < custom.best_score_ < custom.estimate_.high

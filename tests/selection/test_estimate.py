import numpy as np
import pytest
from scipy.stats import binomtest, randint
from sklearn.datasets import make_regression
from sklearn.linear_model import Ridge, SGDClassifier
from sklearn.metrics import make_scorer, roc_auc_score
from sklearn.model_selection import GroupKFold, KFold, RepeatedKFold, ShuffleSplit, TimeSeriesSplit
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier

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


def test_precision_rests_on_the_rows_called_positive():
    y, X = (np.arange(600) % 3 == 0).astype(int), (np.arange(600) % 60 == 0)[:, None] * 1.0
    estimate = ATSFSearchCV(DecisionTreeClassifier(), {"max_depth": [1]}).fit(X, y).best_member_.estimate["precision"]
    assert estimate.low == pytest.approx(binomtest(10, 10).proportion_ci(method="wilson").low, abs=0.02)


@pytest.mark.parametrize("scoring", ["roc_auc", "average_precision"])
def test_a_ranking_score_reads_margins_where_probabilities_tie(binary, scoring, tmp_path):
    model = SGDClassifier(loss="log_loss", random_state=0)
    search = ATSFSearchCV(model, {"alpha": [1e-4]}, scoring=scoring, checkpoint=tmp_path / "file", random_state=0)
    first = search.fit(1000 * binary[0], binary[1]).estimate_
    assert search.front_._oof.paired("score").means[0] == pytest.approx(search.best_score_)
    assert search.fit(1000 * binary[0], binary[1]).estimate_ == first


@pytest.mark.parametrize(
    "scoring", ["average_precision", make_scorer(roc_auc_score, response_method="decision_function")]
)
def test_one_split_or_overlapping_ones_give_an_interval_as_wide_as_the_rows_do(binary, scoring):
    def width_with(cv):
        return width(ATSFSearchCV(LinearSVC(), {"C": [1]}, scoring=scoring, cv=cv, random_state=0).fit(*binary))

    one, many = (width_with(ShuffleSplit(n, test_size=0.3)) for n in (1, 20))
    assert 0.08 < many < one < 0.6


def test_an_interval_reaches_further_towards_a_heavy_tail():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(400, 2)), rng.lognormal(0, 1.2, 400)
    estimate = ATSFSearchCV(Ridge(), {}, scoring="neg_mean_squared_error").fit(X, y).estimate_
    assert estimate.score - estimate.low > 1.5 * (estimate.high - estimate.score)
    assert str(estimate).startswith(f"mean_squared_error {-estimate.score:.3g} (95% interval {-estimate.high:.3g}")


def test_in_time_order_the_interval_holds_each_periods_score():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1400, 2))
    y = X[:, 0] + np.repeat([1, 2, 1, 3, 1, 2, 1], 200) * rng.normal(size=1400)
    search = ATSFSearchCV(Ridge(), {}, scoring="neg_mean_absolute_error", cv=TimeSeriesSplit(6)).fit(X, y)
    assert all(
        search.estimate_.low < search.cv_results_[f"split{k}_test_score"][0] < search.estimate_.high for k in range(6)
    )
    assert "move together in time" in " ".join(search.summary().split())


def test_the_estimate_allows_for_the_refits_further_rows():
    rng, gaps = np.random.default_rng(0), []
    for _ in range(20):
        X = rng.normal(size=(4150, 50))
        y = X.sum(axis=1) + rng.normal(size=4150)
        search = ATSFSearchCV(Ridge(), {}, scoring="neg_mean_absolute_error", random_state=0).fit(X[:150], y[:150])
        gaps.append(np.array([search.best_score_, search.estimate_.score]) - search.score(X[150:], y[150:]))
    plain, allowed = np.mean(gaps, axis=0)
    assert abs(allowed) < -plain - 0.01

"""Goals and picks, beside scikit-learn's own thresholds and metrics."""

import pickle

import numpy as np
import pytest
from scipy.stats import binomtest, norm
from sklearn import metrics
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.metrics import recall_score
from sklearn.model_selection import cross_val_predict, cross_val_score
from sklearn.neighbors import NearestCentroid
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier

from atsf import ATSFSearchCV, Goal
from tests.helpers import SEEN, SVM_SPACE, TREE_SPACE, Spy, numbered

LEARNERS = {
    "margins": (LinearSVC(), {"C": [1e-3, 0.1, 10]}),
    "probabilities": (DecisionTreeClassifier(random_state=0), {"min_samples_leaf": [8, 16, 32]}),
}


@pytest.fixture(scope="module")
def search(binary):
    return ATSFSearchCV(SVC(), SVM_SPACE, n_iter=20, random_state=0).fit(*binary)


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize("positive", ["bad", "good"])
@pytest.mark.parametrize("terms", [{"min_sensitivity": 0.8}, {"min_specificity": 0.85}, {"fn_cost": 4}])
def test_a_picks_figures_are_those_of_its_estimator_out_of_fold(binary, learner, positive, terms):
    X, y = binary[0], np.array(["good", "bad"])[binary[1]]
    member = ATSFSearchCV(*LEARNERS[learner], pos_label=positive).fit(X, y).front_.pick(**terms)
    model = member.make_estimator()
    table, method = member.predictions(), model.response_method
    response = cross_val_predict(model.estimator, X, y, method=method)
    response = (
        response[:, int(positive == "good")] if response.ndim == 2 else response * (1 if positive == "good" else -1)
    )
    called, truth = table.prediction == positive, y == positive
    assert response[called].min() > response[~called].max()
    assert list(table.truth) == list(y) and (called == (table.score >= member.threshold)).all()
    assert member.threshold == model.threshold
    assert member.metrics["sensitivity"] == pytest.approx(metrics.recall_score(truth, called))
    assert member.metrics["specificity"] == pytest.approx(metrics.recall_score(~truth, ~called))
    assert member.metrics["precision"] == pytest.approx(metrics.precision_score(truth, called, zero_division=0))
    assert all(member.metrics[name] >= floor for name, floor in Goal(**terms).floors.items())
    assert b"atsf" not in pickle.dumps(model)


@pytest.mark.parametrize("fn_cost", [0.2, 1, 5])
def test_the_threshold_has_the_lowest_weighted_cost(binary, fn_cost):
    (X, y), weights = binary, np.arange(240) % 3 + 1.0
    search = ATSFSearchCV(LinearSVC(), {"C": [1]}, goal=Goal(fn_cost=fn_cost)).fit(X, y, sample_weight=weights)
    scores = cross_val_predict(LinearSVC(), X, y, method="decision_function", params={"sample_weight": weights})
    costs = [np.average(((scores >= t) != y) * np.where(y, fn_cost, 1), weights=weights) for t in [*scores, np.inf]]
    assert search.best_member_.metrics["cost"] == pytest.approx(min(costs))


def test_predict_honours_the_goal_so_that_nesting_works(binary):
    plain = ATSFSearchCV(*LEARNERS["margins"])
    steered = clone(plain).set_params(goal=Goal(min_sensitivity=0.9))
    recalls = [cross_val_score(s, *binary, scoring="recall", cv=3).mean() for s in (plain, steered)]
    assert recalls[0] < 0.8 < 0.9 < recalls[1]
    assert steered.fit(*binary).cv_results_["rank_test_score"][steered.best_index_] == 1


def test_a_floor_holds_on_new_rows_where_the_naive_rule_fails():
    X, y = make_classification(12_000, 6, n_informative=4, flip_y=0.05, random_state=0)
    held = {0.9: [], None: []}
    for rows in np.split(np.arange(6000), 20):
        front = ATSFSearchCV(SVC(), SVM_SPACE, n_iter=15, refit=False, random_state=0).fit(X[rows], y[rows]).front_
        for confidence, record in held.items():
            model = front.pick(min_sensitivity=0.85, confidence=confidence).make_estimator().fit(X[rows], y[rows])
            record.append(model.predict(X[9000:][y[9000:] == 1]).mean() >= 0.85)
    assert np.mean(held[0.9]) >= 0.85 > np.mean(held[None])


def test_a_pick_fits_nothing(binary):
    search = ATSFSearchCV(Spy(), {"depth": [2, 3, 4]}).fit(numbered(binary[0]), binary[1])
    fits = len(SEEN)
    estimate = search.front_.pick(fn_cost=3).estimate
    assert len(SEEN) == fits
    assert all(estimate[n].low < estimate[n].score < estimate[n].high for n in ("sensitivity", "precision", "cost"))


def test_the_rows_that_an_error_asks_for_are_enough_and_no_more():
    def fit(positives):
        y = np.repeat([0, 1], [100, positives])
        ATSFSearchCV(LinearSVC(), {"C": [1]}, goal=Goal(min_sensitivity=0.99)).fit(y[:, None] * 1.0, y)

    needed = Goal(min_sensitivity=0.99).rows_needed("sensitivity")
    for positives in (20, needed - 1):
        with pytest.raises(ValueError, match=f"at least {needed} positive rows, and there are {positives}"):
            fit(positives)
    fit(needed)


def test_an_unreachable_goal_names_a_floor_that_is_reachable_and_keeps_the_front():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(600, 3)), (rng.random(600) < 0.1).astype(int)
    search = ATSFSearchCV(*LEARNERS["margins"], goal=Goal(min_precision=0.5))
    with pytest.raises(ValueError, match="best attainable is min_precision=") as error:
        search.fit(X, y)
    attainable = float(str(error.value).split("attainable is min_precision=")[1].split()[0])
    assert search.front_.pick(min_precision=attainable).metrics["precision"] >= attainable > 0


def test_a_cap_on_memorization(binary):
    search = ATSFSearchCV(DecisionTreeClassifier(), TREE_SPACE, goal=Goal(max_memorization=0.2), random_state=0)
    assert search.fit(*binary).best_member_.metrics["memorization"] <= 0.2
    with pytest.raises(ValueError, match="best attainable"):
        search.front_.pick(max_memorization=0.001)


@pytest.mark.parametrize("metric", ["f1", "balanced_accuracy", "matthews_corrcoef"])
def test_maximising_a_metric_moves_the_threshold(binary, metric):
    front = ATSFSearchCV(LinearSVC(), {"C": [1]}).fit(*binary).front_
    score = getattr(metrics, metric if "_c" in metric else f"{metric}_score")
    margins = cross_val_predict(LinearSVC(), *binary, method="decision_function")
    best = max(score(binary[1], margins >= t) for t in np.sort(margins)[60:200])
    assert front.pick(maximize=metric).metrics[metric] == pytest.approx(best)


def test_a_hard_classifier_keeps_its_own_rule(binary):
    class Hard(NearestCentroid):
        predict_proba = decision_function = property()

    member = ATSFSearchCV(Hard(), {"metric": ["euclidean", "manhattan"]}).fit(*binary).front_.pick(fn_cost=2)
    assert member.threshold is None
    assert type(member.make_estimator()) is Hard


def test_goals_that_mean_nothing_are_refused(binary, multiclass, search):
    X, y = binary
    for model, data, message in [
        (SVC(), multiclass, "needs two classes"),
        (SVC(), (X, np.array(["no", "yes"])[y]), r"Pass pos_label, one of the classes \['no', 'yes'\]"),
        (LinearRegression(), (X, X[:, 0]), "needs a classifier"),
    ]:
        with pytest.raises(ValueError, match=message):
            ATSFSearchCV(model, {}, goal=Goal(fn_cost=2)).fit(*data)
    for terms, message in [
        ({"min_sensitivity": 90}, "a share from 0 to 1"),
        ({"min_sensitivty": 0.9}, "Did you mean 'min_sensitivity'"),
        ({"maximize": "f2"}, "Did you mean 'f1'"),
        ({"fn_cost": 2, "maximize": "f1"}, "left out when costs"),
    ]:
        with pytest.raises(ValueError, match=message):
            search.front_.pick(**terms)


def test_the_frame_lists_the_members(search):
    frame = search.front_.to_frame()
    assert set(frame.index) == set(np.flatnonzero(search.cv_results_["on_front"]))
    assert frame.loc[search.best_index_, "param_C"] == search.best_params_["C"]
    np.testing.assert_allclose(frame["error"], search.cv_results_["error"][frame.index])


@pytest.mark.parametrize("floor, confidence", [(0.9, 0.9), (0.9, 0.99), (0.8, 0.9)])
def test_the_rows_that_a_floor_needs_follow_from_the_documented_bound(floor, confidence):
    level = 2 * norm.cdf(norm.ppf(confidence) + 0.1) - 1
    bounds = (binomtest(n, n).proportion_ci(level, method="wilsoncc").low for n in range(1, 500))
    needed = next(n for n, bound in enumerate(bounds, start=1) if bound >= floor)
    assert Goal(min_sensitivity=floor, confidence=confidence).rows_needed("sensitivity") == needed


@pytest.mark.filterwarnings("ignore:.*'C' was deprecated in version 1.10")
@pytest.mark.parametrize("model", [LogisticRegression(C=1e-4), RidgeClassifier(alpha=1e5), LinearSVC(C=1e-5)], ids=repr)
def test_a_threshold_follows_a_refit_to_its_own_scale(model):
    rng = np.random.default_rng(0)
    y = (rng.random(44_000) < 0.3).astype(int)
    X = rng.normal(size=(44_000, 6)) + 0.7 * y[:, None]
    member = (
        ATSFSearchCV(model, {}, refit=False).fit(X[:4000], y[:4000]).front_.pick(min_specificity=0.9, confidence=None)
    )
    found = 1 - member.make_estimator().fit(X[:4000], y[:4000]).predict(X[4000:][y[4000:] == 0]).mean()
    assert found == pytest.approx(0.9, abs=0.015)


def test_a_floor_holds_for_a_tree_whose_refit_falls_otherwise_than_its_fold_models():
    X, y = make_classification(14_000, 8, n_informative=5, flip_y=0.2, random_state=0)
    held = []
    for seed in range(40):
        rows = np.random.default_rng(seed).permutation(10_000)[:3000]
        search = ATSFSearchCV(
            DecisionTreeClassifier(), {"max_depth": [3]}, goal=Goal(min_sensitivity=0.8), random_state=0
        )
        held.append(recall_score(y[10_000:], search.fit(X[rows], y[rows]).predict(X[10_000:])) >= 0.8)
    assert np.mean(held) >= 0.85

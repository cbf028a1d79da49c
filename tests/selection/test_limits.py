"""Limits, gaps between groups, custom scorers at a threshold, and one class among many."""

import pickle

import numpy as np
import pandas as pd
import pytest
from fairlearn import metrics as fairlearn
from sklearn import config_context, metrics
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import cross_val_predict, cross_validate
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from atsf import ATSFSearchCV, Goal
from atsf.core.metrics import GAPS
from tests.helpers import SEEN, TREE_SPACE, Spy, numbered

F2 = metrics.make_scorer(metrics.fbeta_score, beta=2)
GRID = {"C": [0.01, 1]}
pytestmark = pytest.mark.filterwarnings("ignore:.*'C' was deprecated in version 1.10")


@pytest.fixture(scope="module")
def people():
    rng = np.random.default_rng(0)
    group = rng.choice(["a", "b", "c"], 900)
    X = pd.DataFrame({"skill": rng.normal(size=900), "favoured": (group == "a") * 1.0})
    return X, (X.skill + X.favoured + rng.logistic(size=900) / 2 > 0.7).astype(int), group


def own_gap(model, X, y):
    return -abs(model.predict(X[X.favoured > 0]).mean() - model.predict(X[X.favoured == 0]).mean())


@pytest.mark.parametrize("name", GAPS)
@pytest.mark.parametrize("steered", [False, True])
def test_a_gap_is_fairlearns_and_keeps_to_its_cap(people, name, steered):
    X, y, group = people
    goal = Goal(fn_cost=3, at_most={name: 0.15})
    search = ATSFSearchCV(LogisticRegression(), GRID, objectives=["error", name], goal=goal if steered else None)
    front = search.fit(X, y, sensitive_features=group).front_
    capped, free = search.best_member_ if steered else front.pick(goal), front.pick(fn_cost=3)
    for member in (capped, free, front[-1]):
        theirs = getattr(fairlearn, name)(y, member.predictions().prediction, sensitive_features=group)
        assert member.metrics[name] == pytest.approx(theirs)
    assert capped.metrics[name] <= 0.15 < free.metrics[name]
    assert free.estimate[name].low < free.metrics[name] < free.estimate[name].high
    assert front.plot().get_xlabel() == name


def test_a_cap_takes_the_cheapest_threshold_that_keeps_it(people):
    X, y, group = people
    front = ATSFSearchCV(LinearSVC(), {"C": [1]}).fit(X, y, sensitive_features=group).front_
    margins = cross_val_predict(LinearSVC(), X, y, method="decision_function")
    calls = [margins >= t for t in [*margins, np.inf]]
    allowed = [c for c in calls if np.ptp([c[group == g].mean() for g in "abc"]) <= 0.1]
    best = min(np.mean((called != y) * np.where(y, 4, 1)) for called in allowed)
    assert front.pick(fn_cost=4, at_most={GAPS[0]: 0.1}).metrics["cost"] == pytest.approx(best)


@pytest.mark.parametrize("routing", [False, True])
def test_sensitive_features_never_reach_the_estimator_and_survive_nesting(binary, routing):
    search = ATSFSearchCV(Spy(), {"depth": [1, 2]}, objectives=[GAPS[1]])
    with config_context(enable_metadata_routing=routing):
        params = {"sensitive_features": np.arange(240) % 2}
        found = cross_validate(search, numbered(binary[0]), binary[1], params=params, cv=2, return_estimator=True)
    assert SEEN and all(GAPS[1] in fitted.cv_results_ for fitted in found["estimator"])


def test_a_users_objective_is_worked_out_again_at_the_picked_threshold(people):
    X, y, _ = people
    search = ATSFSearchCV(LogisticRegression(), GRID, objectives={"gap": own_gap, "f2": F2}).fit(X, y)
    stored = pickle.loads(pickle.dumps(search))
    capped = search.front_.pick(fn_cost=3, at_least={"gap": -0.1})
    for member in (search.front_.pick(fn_cost=3), capped):
        table = member.predictions().assign(favoured=X.favoured)
        shares = table.groupby(["split", "favoured"]).prediction.mean().unstack()
        assert member.metrics["gap"] == pytest.approx(-abs(shares[1] - shares[0]).mean())
        f2 = [metrics.fbeta_score(own.truth, own.prediction, beta=2) for _, own in table.groupby("split")]
        assert member.metrics["f2"] == pytest.approx(np.mean(f2))
    assert capped.metrics["gap"] >= -0.1
    with pytest.raises(ValueError, match=r"minus sign. Use at_least=\{'gap': -0.1\}"):
        search.front_.pick(at_most={"gap": 0.1})
    assert X.skill.to_numpy()[:1].tobytes() not in pickle.dumps(search)
    assert stored.front_.pick(fn_cost=3).metrics["f2"] == search.front_.pick(fn_cost=3).metrics["f2"]
    with pytest.raises(ValueError, match="pick before storing"):
        stored.front_.pick(fn_cost=3, at_least={"gap": -0.1}, min_precision=0.4)


def test_any_of_the_searchs_metrics_can_be_maximised(people):
    X, y, _ = people
    search = ATSFSearchCV(LogisticRegression(), GRID, scoring={"f2": F2, "ap": "average_precision"}, refit="ap").fit(
        X, y
    )
    tuned = search.front_.pick(maximize="f2")
    assert tuned.metrics["f2"] > max(search.cv_results_["mean_test_f2"]) + 0.03
    assert tuned.estimate["f2"].low < tuned.estimate["f2"].score <= tuned.metrics["f2"] + 0.005
    for name in ("ap", "average_precision", "neg_log_loss"):
        assert search.front_.pick(maximize=name).threshold is None
    assert search.front_.pick(maximize="neg_log_loss").params == {"C": 1}


def test_limits_on_size_and_latency_hold_at_any_threshold(binary):
    objectives = {"leaves": lambda model, X, y: model.get_n_leaves()}
    goal = Goal(min_sensitivity=0.7, at_most={"leaves": 6, "predict_time": 1.0})
    search = ATSFSearchCV(
        DecisionTreeClassifier(), TREE_SPACE, objectives=objectives, goal=goal, n_iter=16, random_state=0
    )
    assert search.fit(*binary).best_member_.metrics["leaves"] <= 6
    assert "seconds per row" in search.summary()
    with pytest.raises(ValueError, match="best attainable is leaves="):
        search.front_.pick(at_most={"leaves": 1})


def test_limits_on_a_regressor_and_names_that_mean_nothing(binary):
    X = binary[0]
    front = ATSFSearchCV(Ridge(), {"alpha": [1, 1000]}).fit(X, X[:, 0]).front_
    assert front.pick(at_most={"r2": 0.9}).params == {"alpha": 1000}
    assert front.pick(at_least={"neg_mean_absolute_error": -0.1}).params == {"alpha": 1}
    for terms, message in [
        ({"at_most": {"predict_time": 1}}, "among the objectives"),
        ({"at_most": {GAPS[0]: 1}}, "sensitive_features"),
        ({"at_least": {"r3": 1}}, "Did you mean 'r2'"),
        ({"at_least": 0.9}, "a dict from names"),
    ]:
        with pytest.raises(ValueError, match=message):
            front.pick(**terms)


@pytest.mark.parametrize(
    "model", [LogisticRegression(class_weight={"a": 1.5}), LinearSVC(), RandomForestClassifier(20)], ids=repr
)
@pytest.mark.parametrize("goal", [Goal(min_sensitivity=0.9), Goal(fn_cost=6)])
def test_one_class_among_many_keeps_the_other_classes_predictions(model, goal):
    X, y = make_classification(
        6600, 8, n_informative=5, n_classes=4, n_clusters_per_class=1, class_sep=0.7, random_state=0
    )
    y = np.array(list("abcd"))[y]
    search = ATSFSearchCV(model, {}, goal=goal, pos_label="c", random_state=0).fit(X[:600], y[:600])
    plain = search.best_member_._build(None)[0].fit(X[:600], y[:600])
    called, usual, table = search.predict(X[600:]), plain.predict(X[600:]), search.best_member_.predictions()
    assert (called[called != "c"] == usual[called != "c"]).all()
    assert np.mean(called[y[600:] == "c"] == "c") > max(0.87 * bool(goal.floors), np.mean(usual[y[600:] == "c"] == "c"))
    assert search.best_member_.metrics["sensitivity"] == metrics.recall_score(
        table.truth == "c", table.prediction == "c"
    )
    assert search.best_member_.metrics["accuracy"] == pytest.approx(np.mean(table.truth == table.prediction))
    method = "predict_proba" if hasattr(model, "predict_proba") else "decision_function"
    responses = getattr(search, method)(X[600:])
    np.testing.assert_allclose(responses, getattr(plain, method)(X[600:]), atol=1e-6)
    assert ((responses[:, 2] > search.best_member_.threshold) == (called == "c")).all()
    assert hasattr(search, "predict_proba") == hasattr(model, "predict_proba")
    assert b"atsf" not in pickle.dumps(search.best_estimator_)
    assert "positive one is 'c'" in search.summary()

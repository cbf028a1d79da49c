import pickle

import numpy as np
import pytest
from sklearn import config_context
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.metrics import accuracy_score, log_loss, make_scorer, r2_score, recall_score
from sklearn.model_selection import GroupKFold, cross_val_predict, cross_val_score
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from atsf import ATSFSearchCV, Goal
from atsf.selection.ensemble import build_ensemble
from tests.helpers import TREE_SPACE


def blend(model, X, y, **settings):
    return ATSFSearchCV(model, TREE_SPACE, ensemble=True, n_iter=20, random_state=0, **settings).fit(X, y)


def test_a_blend_has_the_out_of_fold_score_of_its_plain_estimator(binary, multiclass):
    X = binary[0]
    for model, (data, y), metric in [
        (DecisionTreeClassifier(), binary, accuracy_score),
        (DecisionTreeClassifier(), multiclass, accuracy_score),
        (DecisionTreeRegressor(), (X, X[:, :3].sum(axis=1)), r2_score),
    ]:
        search = blend(model, data, y, race=None)  # a race would break ties between splits otherwise
        assert len(search.ensemble_.members) > 1
        assert sum(search.ensemble_.weights) == pytest.approx(1)
        score = cross_val_score(search.best_estimator_, data, y, scoring=make_scorer(metric)).mean()
        assert search.ensemble_.metrics["score"] == pytest.approx(score, abs=0.005)  # an even vote may go either way
        assert search.estimate_.low < search.estimate_.score < score + 0.02 < search.estimate_.high
        assert b"atsf" not in pickle.dumps(search.best_estimator_)


def test_a_goal_puts_its_threshold_on_the_blend(binary):
    X, y = binary[0], np.array(["good", "bad"])[binary[1]]
    search = blend(DecisionTreeClassifier(), X, y, goal=Goal(min_sensitivity=0.8), pos_label="bad", race=None)
    found = recall_score(y, cross_val_predict(search.best_estimator_, X, y), pos_label="bad")
    assert search.ensemble_.metrics["sensitivity"] == pytest.approx(found, abs=0.04)  # its threshold is the refit's
    assert (
        recall_score(y, search.ensemble_.predictions().prediction, pos_label="bad")
        == search.ensemble_.metrics["sensitivity"]
    )
    assert found > 0.8
    assert "Ensemble" in search.summary()


@pytest.mark.parametrize("routing", [False, True])
def test_weights_reach_the_members_through_the_blend_and_its_threshold(binary, routing):
    weights = np.arange(240) % 3 + 1.0
    with config_context(enable_metadata_routing=routing):
        tree = DecisionTreeClassifier()
        tree = tree.set_fit_request(sample_weight=True).set_score_request(sample_weight=True) if routing else tree
        search = ATSFSearchCV(tree, TREE_SPACE, ensemble=True, goal=Goal(fn_cost=3), n_iter=12, random_state=0)
        members = search.fit(*binary, sample_weight=weights).best_estimator_.estimator_.estimators_
    assert {member.tree_.weighted_n_node_samples[0] for member in members} == {weights.sum()}
    assert search.predict(binary[0]).shape == (240,)
    assert search.n_features_in_ == 8


def test_margins_and_probabilities_blend_on_one_scale(binary):
    X, y, weights = binary[0], np.array(["good", "bad"])[binary[1]], {"bad": 1.2}
    space = [
        {"model": [SVC(kernel="linear", class_weight=weights)], "model__C": [0.1, 1]},
        {"model": [DecisionTreeClassifier(random_state=0)], "model__min_samples_leaf": [3, 10]},
    ]
    search = ATSFSearchCV(Pipeline([("model", SVC())]), space, ensemble=True, race=None).fit(X, y)
    assert {type(member.params["model"]) for member in search.ensemble_.members} == {SVC, DecisionTreeClassifier}
    score = accuracy_score(y, cross_val_predict(search.best_estimator_, X, y))
    assert search.ensemble_.metrics["score"] == pytest.approx(score, abs=0.03)


def test_with_one_candidate_the_winner_predicts(binary):
    search = ATSFSearchCV(SVC(), {"C": [1]}, ensemble=True).fit(*binary)
    assert search.ensemble_ is None
    assert type(search.best_estimator_) is SVC


def test_among_many_classes_an_unsure_blend_is_sharpened():
    X, y = make_classification(
        1500, 8, n_informative=6, n_classes=5, n_clusters_per_class=1, class_sep=2, flip_y=0, random_state=0
    )
    y, forest = np.array(list("edcba"))[y], ExtraTreesClassifier(20, random_state=0)
    grid = {"max_features": [1, 2], "random_state": [0, 1]}
    search = ATSFSearchCV(forest, grid, scoring="neg_log_loss", ensemble=True, race=None).fit(X[:500], y[:500])
    vote, shares = search.best_estimator_[0], search.predict_proba(X[500:])
    assert log_loss(y[500:], shares) < 0.8 * log_loss(y[500:], vote.predict_proba(X[500:]))
    assert (search.predict(X[500:]) == vote.predict(X[500:])).all()
    np.testing.assert_allclose(search.ensemble_.make_estimator().fit(X[:500], y[:500]).predict_proba(X[500:]), shares)
    score = cross_val_score(search.ensemble_.make_estimator(), X[:500], y[:500], scoring="neg_log_loss").mean()
    assert search.ensemble_.metrics["score"] == pytest.approx(score)


def test_a_cap_on_the_time_to_predict_holds_for_the_whole_blend(binary):
    free = blend(DecisionTreeClassifier(), *binary, objectives=["error", "predict_time"])
    assert free.ensemble_.metrics["predict_time"] == sum(
        member.metrics["predict_time"] for member in free.ensemble_.members
    )
    cap = 0.7 * free.ensemble_.metrics["predict_time"]
    capped = build_ensemble(free.front_, Goal(at_most={"predict_time": cap}), [0] * len(free.front_._finalists), 1)
    assert capped is None or capped.metrics["predict_time"] <= cap < free.ensemble_.metrics["predict_time"]


def test_a_model_that_is_right_but_unsure_is_weighed_at_its_best_power():
    X, y = make_classification(3000, 8, n_informative=6, n_classes=6, class_sep=1.5, flip_y=0, random_state=0)
    models = [
        ExtraTreesClassifier(40, min_samples_leaf=3, max_features=3, random_state=0),
        LinearDiscriminantAnalysis(),
    ]
    settings = {"scoring": "neg_log_loss", "ensemble": True, "race": None, "cv": 3}
    search = ATSFSearchCV(Pipeline([("m", models[0])]), {"m": models}, **settings)
    search.fit(X[:1500], y[:1500])
    shares = [clone(model).fit(X[:1500], y[:1500]).predict_proba(X[1500:]) for model in models]
    best_mean = min(log_loss(y[1500:], w * shares[0] + (1 - w) * shares[1]) for w in np.linspace(0, 1, 11))
    assert log_loss(y[1500:], search.predict_proba(X[1500:])) < 0.8 * best_mean


@pytest.mark.parametrize("data", ["binary", "multiclass"])
def test_margins_ship_with_the_sigmoids_that_whole_groups_gave(data, request):
    X, y = (np.repeat(part[:120], 3, axis=0) for part in request.getfixturevalue(data))
    X, groups = X + 0.01 * np.random.default_rng(0).normal(size=X.shape), np.arange(360) // 3
    order, grid = np.random.default_rng(0).permutation(360), {"gamma": [0.03, 0.3], "C": [1, 30]}
    X, y, groups = X[order], y[order], groups[order]
    search = ATSFSearchCV(SVC(), grid, ensemble=True, cv=GroupKFold(), race=None).fit(X, y, groups=groups)
    model, table = search.ensemble_.make_estimator(), search.ensemble_.predictions()
    shares = cross_val_predict(model, X, y, groups=groups, cv=GroupKFold(), method="predict_proba")
    assert table.score.to_numpy() == pytest.approx(shares[:, 1] if data == "binary" else shares.max(axis=1), abs=1e-4)
    assert model.fit(X, y).predict_proba(X) == pytest.approx(search.predict_proba(X))

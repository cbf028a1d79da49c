import pickle

import numpy as np
import pytest
from sklearn import config_context
from sklearn.metrics import accuracy_score, make_scorer, r2_score, recall_score
from sklearn.model_selection import cross_val_predict, cross_val_score
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from atsf import ATSFSearchCV, Goal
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
        assert search.estimate_.low < search.estimate_.score < score + 0.01 < search.estimate_.high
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

"""The summary, the notebook views and the plots."""

from xml.etree import ElementTree

import matplotlib.pyplot as plt
import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_score
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from atsf import ATSFSearchCV, Goal
from tests.helpers import SVM_SPACE

MARKUP = r"<b>$\a$ & c"


@pytest.fixture(scope="module")
def search(binary):
    X, y = binary[0], np.array(["fine", MARKUP])[binary[1]]
    space = SVM_SPACE | {"class_weight": [None, {MARKUP: 2}]}
    return ATSFSearchCV(SVC(), space, pos_label=MARKUP, n_iter=30, random_state=0).fit(X, y)


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


def marked(ax, label):
    ax.figure.canvas.draw()  # which would fail on a label that was read as mathematics
    return next(layer for layer in ax.collections if layer.get_label() == label).get_offsets()


def test_the_summary_fits_one_screen_and_has_the_baselines(search, binary):
    text = search.summary()
    assert len(text.splitlines()) <= 24
    assert f"untuned estimator has accuracy {cross_val_score(SVC(), *binary).mean():.3g}" in text
    assert f"always predicting 'fine', has accuracy {1 - binary[1].mean():.3g}" in text
    assert f"{binary[1].mean():.1%} of the rows" in text
    assert f"{sum(search.cv_results_['status'] == 'dropped')} dropped" in text
    with pytest.raises(NotFittedError):
        ATSFSearchCV(SVC(), {}).summary()


def test_the_summary_notes_an_ignored_class_an_edge_and_a_better_untuned_model(binary):
    X, y = binary
    text = " ".join(ATSFSearchCV(SVC(), {"C": [0.01, 0.1]}).fit(X, np.arange(240) % 20 == 0).summary().split())
    assert "never predicts the rare class, True" in text
    assert "goal=Goal(min_sensitivity=0.8)" in text
    text = ATSFSearchCV(SVC(), {"C": [0.01, 0.1, 0.3]}).fit(X, y).summary()
    assert "C is at the high end" in text
    assert "does not beat the untuned" in text
    text = ATSFSearchCV(DecisionTreeClassifier(), {"max_depth": [1]}, goal=Goal(fn_cost=999)).fit(X, y).summary()
    assert "predicting 1 for every row" in text
    assert f"cheaper constant answer has cost {1 - y.mean():.3g}" in text


def test_users_text_stays_text_in_html(search):
    tree = ElementTree.fromstring(f"<div>{search._repr_mimebundle_()['text/html']}</div>")
    assert tree.find(".//b") is None
    assert repr(MARKUP) in "".join(tree.itertext())
    assert len(tree.findall("table")[1].findall("tr")) == len(search.front_) + 1


def test_the_plots_mark_the_pick(search):
    pick, best = search.front_.pick(min_sensitivity=0.8), search.best_member_.metrics
    point = 1 - pick.metrics["specificity"], pick.metrics["sensitivity"]
    np.testing.assert_allclose(marked(search.front_.plot(pick=pick), "pick"), [point])
    ax = search.front_.plot("memorization", "error")
    np.testing.assert_allclose(marked(ax, "pick"), [(best["memorization"], best["error"])])
    assert marked(search.plot_progress(), "winner")[0, 1] == search.best_score_
    assert marked(search.plot_parameters()[0], "winner")[0, 0] == search.best_params_["C"]
    with pytest.raises(ValueError, match="Did you mean 'error'"):
        search.front_.plot("eror", "score")


def test_every_kind_of_target_has_a_summary_and_a_plot(multiclass):
    X, y = multiclass
    for model, grid, target in [
        (DecisionTreeClassifier(), {"max_depth": [2, None]}, y),
        (Ridge(), {"alpha": [1, 100]}, X[:, 0]),
        (Ridge(), {"alpha": [1, 100]}, X[:, :2]),
        (KMeans(n_init=1), {"n_clusters": [2, 3]}, None),
    ]:
        search = ATSFSearchCV(model, grid, random_state=0).fit(X, target)
        assert str(search.estimate_) in search.summary()
        assert marked(search.front_.plot(), "pick")[0, 1] == search.best_score_


def test_a_dropped_candidate_is_drawn_by_its_gap_to_the_winner_on_the_splits_that_it_ran(binary):
    X, y = binary[0], np.where(np.arange(240) < 60, binary[0][:, 0] > 0, binary[1])  # the first split differs
    search = ATSFSearchCV(SVC(), SVM_SPACE, random_state=0).fit(X, y)
    results, drawn = search.cv_results_, marked(search.plot_parameters()[0], "dropped, by its gap to the winner")
    splits = np.array([results[f"split{k}_test_score"] for k in range(5)])
    gaps = np.nanmean(splits - splits[:, [search.best_index_]], axis=0)[results["status"] == "dropped"]
    np.testing.assert_allclose(drawn[:, 1], search.best_score_ + gaps)


def test_under_a_goal_the_summary_leads_with_its_measure_beside_the_untuned_models(binary):
    goal = Goal(fn_cost=5)
    search = ATSFSearchCV(SVC(), {"C": [0.5, 5]}, goal=goal, race=None).fit(*binary)
    untuned = ATSFSearchCV(SVC(), {}, goal=goal, race=None).fit(*binary).best_member_.metrics["cost"]
    assert search.estimate_.metric == "cost"
    assert f"untuned estimator has cost {untuned:.3g} at the same goal" in search.summary()
    search = ATSFSearchCV(SVC(), {}, goal=Goal(min_sensitivity=0.8)).fit(*binary)
    bare = search.front_.pick(min_sensitivity=0.8, confidence=None).metrics["specificity"]
    assert search.estimate_.metric == "specificity"
    assert f"costs {bare - search.best_member_.metrics['specificity']:.2g} in specificity" in search.summary()


def test_errors_are_shown_as_positive_numbers(binary):
    X, y = binary[0], binary[0][:, 0] ** 2
    search = ATSFSearchCV(Ridge(), {"alpha": [1, 100]}, scoring="neg_mean_absolute_error").fit(X, y)
    for text in (search.summary(), repr(search.front_), repr(search.best_member_)):
        assert "mean_absolute_error" in text and "neg_" not in text and " -" not in text
    for ax, label in ((search.plot_progress(), "winner"), (search.front_.plot(), "pick")):
        assert (ax.get_ylabel(), marked(ax, label)[0, 1]) == ("mean_absolute_error", -search.best_score_)

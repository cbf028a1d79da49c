"""Seeded properties of whole searches, over random spaces, splitters and label patterns."""

import itertools

import numpy as np
import pytest
from scipy.stats import randint
from sklearn import model_selection as ms
from sklearn.datasets import make_classification

from atsf import ATSFSearchCV
from atsf.problem.objectives import as_loss
from atsf.racing import table
from tests.helpers import SEEN, Spy, numbered

SPLITTERS = [
    ms.StratifiedKFold(4, shuffle=True, random_state=0),
    ms.GroupKFold(3),
    ms.TimeSeriesSplit(3),
    ms.RepeatedStratifiedKFold(n_splits=2, n_repeats=2, random_state=0),
    ms.ShuffleSplit(3, test_size=0.4, random_state=0),
    ms.StratifiedShuffleSplit(1, test_size=0.3, random_state=0),
    ms.KFold(25),
    ms.LeaveOneGroupOut(),
]


@pytest.mark.parametrize("seed", range(32))
def test_properties_of_a_random_search(seed):
    rng, cv = np.random.default_rng(seed), SPLITTERS[seed % len(SPLITTERS)]
    k = rng.choice([2, 2, 3])
    X, y = make_classification(150, 6, n_informative=4, n_classes=k, weights=rng.dirichlet([8] * k), random_state=seed)
    labels = np.array([[0, 1, 2], ["b", "a", "c"], [5, -3, 9]][seed % 3])[y]
    params = {"groups": rng.integers(6, size=150)} if "Group" in repr(cv) else {}
    space = [{"depth": randint(1, 9), "leaf": [1, 3, 9, 20]}, {"leaf": list(range(21, 30))}][: rng.integers(1, 3)]
    search = ATSFSearchCV(
        Spy(),
        space,
        cv=cv,
        n_iter=int(rng.integers(1, 25)),
        scoring=rng.choice([None, "balanced_accuracy", "f1_macro"]),
        optimizer=rng.choice(["nsga2", "annealing", "evolution_strategy"]),
        subsample=rng.choice([None, 0.3]),
        refit=False,
        random_state=seed,
    ).fit(numbered(X), labels, **params)

    results, best, splits = search.cv_results_, search.best_index_, list(cv.split(X, labels, **params))
    assert results["rank_test_score"][best] == 1 and results["on_front"][best]
    assert (results["n_splits_evaluated"][results["on_front"]] == len(splits)).all()
    assert search.best_score_ == pytest.approx(
        np.mean([results[f"split{i}_test_score"][best] for i in range(len(splits))])
    )
    finished = results["status"] == "finished"
    assert results["rank_test_score"][finished].max() < results["rank_test_score"][~finished].min(initial=999)
    losses = [np.array([as_loss(n, m.metrics[n]) for n in search.front_.objectives]).round(12) for m in search.front_]
    assert not any((a <= b).all() and (a < b).any() for a, b in itertools.permutations(losses, 2))
    for record in SEEN:
        train, test = set(record["train"]), set(record["test"])
        if (record["y"] == labels[record["train"]]).all():
            assert any(train <= set(a) and test <= set(b) for a, b in splits)
        else:  # the sacrificial fit
            assert any(train <= set(a) for a, _ in splits)
    assert search.estimate_.low <= search.estimate_.score <= search.estimate_.high and search.summary()


def test_beyond_the_memory_budget_the_worst_predictions_go_and_the_result_stays(binary, monkeypatch):
    search = ATSFSearchCV(Spy(), {"depth": range(1, 9)}, race=None, sacrificial=())
    whole = dict(search.fit(*binary).cv_results_)
    monkeypatch.setattr(table, "PREDICTION_BUDGET", 3 * 9 * 240)
    assert len(search.fit(*binary).front_._finalists) == 3
    for key in ("mean_test_score", "rank_test_score", "sensitivity"):
        np.testing.assert_array_equal(search.cv_results_[key], whole[key])
    assert search.front_.pick(fn_cost=2).estimate["cost"].score > 0

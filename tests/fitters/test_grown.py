"""The compiled grower, beside scikit-learn's trees."""

import numpy as np
import pytest
import sklearn.tree
from sklearn import ensemble
from sklearn.base import is_classifier
from sklearn.model_selection import GridSearchCV
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from atsf import ATSFSearchCV
from atsf.execution.processes import Processes
from atsf.fitters.base import Step
from tests.fitters.helpers import fold_of, stand_in_batch, stand_in_fit


def tree_problem(seed, n_classes, n=400):
    """Real, whole, two-valued, mostly zero and constant columns. Uneven weights leave no two splits equally good."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 7))
    X[:, 2], X[:, 3], X[:, 4], X[:, 5], X[:, 6] = X[:, 2].round(), X[:, 3] > 0.5, X[:, 4].clip(1), X[:, 5] > 2.3, 7
    y = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + X[:, 3:6].sum(axis=1) + 0.7 * rng.normal(size=n)
    labels = np.array(list("cab"))[np.digitize(y, np.quantile(y, [0.35, 0.8][: n_classes - 1]))]
    return X, labels if n_classes else y + 1000, rng.uniform(0.2, 3, n)


def model_for(stem, n_classes, **settings):
    kind = stem + ("Classifier" if n_classes else "Regressor")
    return getattr(ensemble if stem != "DecisionTree" else sklearn.tree, kind)(**{"random_state": 0} | settings)


def answers(model, fold):
    """Ours and the estimator's."""
    method = "predict_proba" if is_classifier(model) else "predict"
    theirs = getattr(model.fit(fold.X, fold.y, **fold.fit_params), method)(fold.X_test)
    return stand_in_fit(model, fold).answer(method), theirs


LIMITS = {
    "max_depth": [1, 3, 6],
    "min_samples_leaf": [8, 25, 0.1],
    "min_samples_split": [30, 0.2],
    "min_weight_fraction_leaf": [0.05],
    "max_leaf_nodes": [2, 7],
    "min_impurity_decrease": [0.004, 0.02],
    "ccp_alpha": [0.004, 0.02],
}


@pytest.mark.parametrize("n_classes", [0, 2, 3])
@pytest.mark.parametrize(
    "stem, fixed",
    [
        ("DecisionTree", {}),
        ("RandomForest", {"n_estimators": 2, "bootstrap": False, "max_features": None}),
        ("GradientBoosting", {"n_estimators": 4, "learning_rate": 0.5}),
    ],
)
def test_where_nothing_is_left_to_chance_the_answers_are_the_estimators(stem, fixed, n_classes):
    for seed in range(30):
        (X, y, weights), rng = tree_problem(seed, n_classes), np.random.default_rng(seed)
        limits = {name: values[rng.integers(len(values))] for name, values in LIMITS.items() if rng.random() < 0.35}
        if n_classes and stem != "GradientBoosting":
            limits |= {
                "criterion": ["gini", "entropy"][seed % 2],
                "class_weight": [None, "balanced", {"a": 3}][seed % 3],
            }
        model = model_for(stem, n_classes, **{"min_samples_leaf": 8} | limits | fixed)
        ours, theirs = answers(model, fold_of(X, y, n=300, sample_weight=weights[:300]))
        assert np.mean(abs(ours - theirs) > 1e-9) <= 0.02, model  # two columns may still part a small node alike


@pytest.mark.parametrize("n_classes", [2, 3])
def test_entropy_from_the_table_of_whole_numbers_is_the_estimators(n_classes):
    X, y, _ = tree_problem(0, n_classes, 6000)  # which has more levels than one word of the upper bitset covers
    model = DecisionTreeClassifier(criterion="entropy", max_depth=4, min_samples_leaf=100)
    np.testing.assert_allclose(*answers(model, fold_of(X, y, n=5000)), atol=1e-12)


@pytest.mark.parametrize(
    "stem, n_classes, settings",
    [
        ("RandomForest", 0, {"max_features": 2, "max_samples": 0.3}),
        ("RandomForest", 2, {"class_weight": "balanced_subsample", "min_samples_leaf": 10}),
        ("RandomForest", 3, {"class_weight": "balanced", "max_features": 1, "min_samples_leaf": 5}),
        ("ExtraTrees", 0, {"max_features": 0.3, "min_samples_leaf": 4}),
        ("ExtraTrees", 3, {"bootstrap": True, "max_depth": 5, "criterion": "entropy"}),
        ("GradientBoosting", 2, {"subsample": 0.4, "max_features": "log2", "learning_rate": 0.02}),
    ],
)
def test_another_random_stream_differs_no_more_than_another_seed(stem, n_classes, settings):
    X, y, weights = tree_problem(0, n_classes)
    fold, model = fold_of(X, y, sample_weight=weights[:200]), model_for(stem, n_classes, n_estimators=120, **settings)
    (ours, theirs), (our_other, other) = (answers(model.set_params(random_state=seed), fold) for seed in (0, 1))
    assert 0.6 < np.std(our_other - ours) / np.std(other - theirs) < 1.6
    assert np.sqrt(np.mean((ours + our_other - theirs - other) ** 2) / 2) < 1.35 * np.std(other - theirs)


@pytest.mark.parametrize("stem", ["DecisionTree", "RandomForest", "ExtraTrees", "GradientBoosting"])
def test_answers_do_not_depend_on_what_else_was_fitted(stem):
    X, y, _ = tree_problem(0, 2)
    sizes = [{}] if stem == "DecisionTree" else [{"n_estimators": n} for n in (70, 64, 3)]
    cuts = (
        [{}] if stem == "GradientBoosting" else [{"max_depth": 2}, {}, {"ccp_alpha": 0.01}, {"min_samples_split": 40}]
    )
    used = fold_of(X[:210], y)
    for leaf in (9, 1, 3, 20):
        fixed = {"max_features": 0.5, "min_samples_leaf": leaf}
        models = [model_for(stem, 2, **fixed, **size, **cut) for size in sizes for cut in cuts]
        for model, together in zip(models, stand_in_batch(models, used), strict=True):
            alone = stand_in_fit(model, fold_of(X, y))
            np.testing.assert_array_equal(together.answer("predict_proba"), alone.answer("predict_proba")[:10])


def test_the_grower_steps_aside():
    X, y, _ = tree_problem(0, 0)
    for settings in ({"criterion": "absolute_error"}, {"max_features": 9}, {"max_samples": 5, "bootstrap": False}):
        assert stand_in_fit(ensemble.RandomForestRegressor(**settings), fold_of(X, y)) is None
    for settings in ({"loss": "huber"}, {"n_iter_no_change": 3}, {"criterion": "entropy"}, {"max_depth": 0}):
        assert stand_in_fit(ensemble.GradientBoostingRegressor(**settings), fold_of(X, y)) is None
    for fold in (
        fold_of(np.where(X > 2, np.nan, X), y),
        fold_of(X * 1e-6, y),
        fold_of(X, y, sample_weight=np.arange(200) % 3),
    ):
        assert stand_in_fit(DecisionTreeRegressor(), fold) is None


def test_a_race_uses_the_grower_and_on_data_with_gaps_still_shares_the_estimators_own_fits(binary, monkeypatch):
    (X, y), fits, fit = binary, [], Step.fit
    monkeypatch.setattr(Step, "fit", lambda *args: fits.append(1) or fit(*args))
    grid = {"n_estimators": [2, 5], "max_depth": [1, 3]}
    search = ATSFSearchCV(ensemble.RandomForestClassifier(5, max_depth=3, random_state=0), grid, sacrificial=(), cv=2)
    assert search.fit(X, y).best_score_ > 0.7 and not fits
    gappy = np.where(X > 2, np.nan, X)
    raced = search.fit(gappy, y).cv_results_["split0_test_score"]
    assert len(fits) == 2 * 2 + 2 + 2  # on two splits; then on half of the rows, the leader and the others
    np.testing.assert_array_equal(raced, search.set_params(race=None).fit(gappy, y).cv_results_["split0_test_score"])


def test_a_checkpoint_never_gives_the_growers_scores_for_the_estimators(binary, tmp_path):
    model, grid = ensemble.RandomForestClassifier(3, random_state=0), {"max_depth": [1, 2, 3]}
    settings = {"checkpoint": tmp_path / "search.db", "random_state": 0}
    ATSFSearchCV(model, grid, sacrificial=(), **settings).fit(*binary)
    resumed = ATSFSearchCV(model, grid, sacrificial=(), race=None, **settings).fit(*binary).cv_results_
    np.testing.assert_allclose(
        resumed["mean_test_score"], GridSearchCV(model, grid).fit(*binary).cv_results_["mean_test_score"]
    )


def test_kernels_run_in_threads_with_the_same_result(binary, monkeypatch):
    monkeypatch.setattr(Processes, "call", None)
    search = ATSFSearchCV(ensemble.ExtraTreesClassifier(20), {"max_features": [1, 2, 3, 4, 5]}, random_state=0)
    alone = search.fit(*binary).cv_results_["mean_test_score"]
    np.testing.assert_array_equal(search.set_params(n_jobs=2).fit(*binary).cv_results_["mean_test_score"], alone)

"""Each fitter that shares work, beside the estimator's own fit."""

import itertools
import subprocess
import sys

import numpy as np
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import ensemble
from sklearn.base import BaseEstimator, TransformerMixin, clone, is_classifier
from sklearn.datasets import make_classification
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor, KNeighborsTransformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from xgboost import XGBClassifier, XGBRegressor

from atsf import ATSFSearchCV
from atsf.fitters import scaler, tree
from atsf.fitters.base import Step
from atsf.fitters.cache import Cache
from atsf.fitters.fold import Fold
from atsf.fitters.registry import fitter_for
from tests.search.test_search import assert_as_grid_search


def fold_of(X, y, budget=2**28, labels_suffice=True, exact=False, **fit_params):
    return Fold(X[:200], y[:200], X[200:], fit_params, "key", Cache(budget), labels_suffice, exact)


def shared_fit(model, fold):
    """The answers of a model's fitter, or None if it steps aside."""
    fitter, step = fitter_for(model), Step(model, model.get_params(deep=False), lambda: clone(model))
    return fitter.fit(step, fold) if fitter.claims(step, fold.fit_params) else None


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("weighted", [False, True])
def test_svm_agrees_with_svc(n_classes, weighted):
    rng, agree = np.random.default_rng(n_classes), []
    X, y = make_classification(700, 8, n_informative=5, n_classes=n_classes, flip_y=0.1, shift=50.0, random_state=0)
    fit_params = {"sample_weight": rng.integers(1, 5, size=200) / 2} if weighted else {}
    fold = fold_of(X, np.array(list("dcba"))[y], **fit_params)
    for i in range(24):
        gamma = ["scale", "auto"][i] if i < 2 else 10 ** rng.uniform(-4, 0)
        model = SVC(C=10 ** rng.uniform(-1, 3), gamma=gamma, class_weight=[None, "balanced", {"d": 3}][i % 3])
        if (ours := shared_fit(model, fold)) is None:
            continue
        model.fit(fold.X, fold.y, **fit_params)
        agree.append(ours.answer("predict") == model.predict(fold.X_test))
        assert np.median(abs(ours.answer("decision_function") - model.decision_function(fold.X_test))) < 0.005
    assert np.mean(agree) >= 0.998 and len(agree) >= 15


@pytest.mark.parametrize("exact", [False, True])
def test_svm_answers_only_where_libsvm_would_agree(exact):
    rng, answered = np.random.default_rng(0), 0
    for seed in range(150):
        X, y = make_classification(400, 5, weights=[rng.choice([0.5, 0.8])], flip_y=0.1, random_state=seed)
        model = SVC(
            C=10 ** rng.uniform(-3, 4), gamma=10 ** rng.uniform(-9, 2), class_weight=[None, "balanced"][seed % 2]
        )
        if ours := shared_fit(model, fold := fold_of(X, y, labels_suffice=exact, exact=exact)):
            answered, theirs = answered + 1, model.fit(fold.X, fold.y).decision_function(fold.X_test)
            assert np.sum((theirs > 0) != ours.answer("predict")) <= (0 if exact else 2)
            aucs = [roc_auc_score(y[200:], margins) for margins in (theirs, ours.answer("decision_function"))]
            assert exact or aucs[0] == pytest.approx(aucs[1], abs=0.005)
    assert answered > 30


def test_svm_steps_aside(binary):
    X, y = binary
    for model in (
        SVC(kernel="poly"),
        SVC(C=-1),
        SVC(max_iter=5),
        SVC(break_ties=True),
        SVC(gamma="wide"),
        SVC(degree=-1),
    ):
        assert shared_fit(model, fold_of(X, y)) is None
    for fold in (
        fold_of(X, y, budget=200_000),
        fold_of(np.where(X > 2, np.nan, X), y),
        fold_of(X, y, sample_weight=np.arange(200) % 3),
    ):
        assert shared_fit(SVC(), fold) is None


@pytest.mark.parametrize("scoring", ["accuracy", "roc_auc"])
def test_svm_search_has_grid_searchs_scores(binary, scoring):
    grid = {"svc__C": [0.1, 1, 10, 100], "svc__gamma": [1e-9, 0.01, 0.1, "scale"]}
    assert_as_grid_search(make_pipeline(StandardScaler(), SVC()), grid, *binary, scoring=scoring)


def test_svm_search_runs_where_numba_cannot_write_its_cache():
    code = """
import atsf, numba.core.caching as caching, sklearn.datasets, sklearn.svm
def refuse(self):
    raise PermissionError
caching._CacheLocator.ensure_cache_path = refuse
grid, data = {"C": list(range(1, 13))}, sklearn.datasets.load_iris(return_X_y=True)
search = atsf.ATSFSearchCV(sklearn.svm.SVC(), grid).fit(*data)
print(search.best_score_ > 0.9, atsf.fitters.smo.solve.stats.cache_path)"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["True", "None"]


class Contrary(SVC):
    def predict(self, X):
        return 1 - super().predict(X)


def test_a_subclass_gets_its_own_fit(binary):
    assert assert_as_grid_search(Contrary(), {"C": list(range(1, 13))}, *binary).best_score_ < 0.5


def test_a_small_search_imports_neither_numba_nor_pymoo():
    code = """
import sys, atsf, sklearn.datasets, sklearn.svm
atsf.ATSFSearchCV(sklearn.svm.SVC(), {"C": [1, 2]}).fit(*sklearn.datasets.load_iris(return_X_y=True))
print([name for name in ("numba", "pymoo", "matplotlib") if name in sys.modules])"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


@pytest.mark.parametrize("kind", [KNeighborsClassifier, KNeighborsRegressor])
@pytest.mark.parametrize("features, rounded", [(3, True), (20, True), (5, False)])
def test_neighbors_agree_ties_and_all(kind, features, rounded):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, features))
    fold = fold_of(X.round() if rounded else X, rng.integers(3, size=300))
    for k, weights, p in itertools.product([1, 2, 7, 47, 70, 120], ["uniform", "distance"], [1, 2]):
        model = kind(k, weights=weights, p=p)
        ours, method = (
            shared_fit(model, fold),
            "predict" + "_proba" * hasattr(model, "predict_proba"),
        )
        model.fit(fold.X, fold.y)
        np.testing.assert_allclose(ours.answer(method), getattr(model, method)(fold.X_test))
        np.testing.assert_allclose(ours.answer("predict"), model.predict(fold.X_test))


def test_votes_that_tie_but_for_rounding_go_as_the_estimator_has_them():
    rng = np.random.default_rng(0)
    X, y = rng.integers(12, size=(900, 1)) * 3.0, rng.integers(2, size=900)
    X[200:] += 1  # so the neighbours lie at a few distances, none of them zero
    for k in range(9, 47):
        model, fold = KNeighborsClassifier(k, weights="distance"), fold_of(X, y)
        np.testing.assert_array_equal(
            shared_fit(model, fold).answer("predict"), model.fit(fold.X, fold.y).predict(X[200:])
        )


def test_a_precomputed_graph_is_left_to_the_estimator(binary):
    model = make_pipeline(KNeighborsTransformer(n_neighbors=9), KNeighborsClassifier(metric="precomputed"))
    assert_as_grid_search(model, {"kneighborsclassifier__n_neighbors": [1, 9]}, *binary)


@pytest.mark.parametrize(
    "model, name",
    [
        (XGBRegressor(n_jobs=1, one_drop=1, random_state=0), "n_estimators"),
        (LGBMRegressor(verbose=-1, n_jobs=1, boosting="dart", skip_drop=0), "n_estimators"),
        (LGBMRegressor(verbose=-1, n_jobs=1, num_iterations=9), "n_estimators"),
        (
            ensemble.GradientBoostingRegressor(
                init=ensemble.ExtraTreesRegressor(random_state=0), n_estimators=2, random_state=0
            ),
            "init__n_estimators",
        ),
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_ensembles_that_are_not_the_start_of_larger_ones_get_their_own_fits(binary, model, name):
    assert_as_grid_search(model, {name: [2, 12]}, *binary, cv=2)


@pytest.mark.parametrize(
    "model",
    [
        ensemble.RandomForestClassifier(),
        ensemble.ExtraTreesRegressor(),
        ensemble.GradientBoostingClassifier(subsample=0.7),
        ensemble.HistGradientBoostingClassifier(early_stopping=True, n_iter_no_change=1),
        ensemble.HistGradientBoostingRegressor(),
        LGBMClassifier(verbose=-1, n_jobs=1, colsample_bytree=0.6),
        LGBMRegressor(verbose=-1, n_jobs=1),
        XGBClassifier(n_jobs=1, subsample=0.7),
        XGBRegressor(n_jobs=1),
        LGBMClassifier(verbose=-1, n_jobs=1, boosting_type="dart", skip_drop=0),
    ],
    ids=lambda model: type(model).__name__,
)
def test_one_fit_scores_every_smaller_ensemble(binary, model, monkeypatch):
    size = "max_iter" if "Hist" in repr(model) else "n_estimators"
    model, fits, fit = clone(model).set_params(random_state=0, **{size: 3}), [], Step.fit
    monkeypatch.setattr(Step, "fit", lambda *args: fits.append(1) or fit(*args))
    scoring = {"scoring": ["roc_auc", "neg_log_loss", "accuracy"], "refit": "accuracy"} if is_classifier(model) else {}
    assert_as_grid_search(model, {size: [3, 12, 7]}, *binary, cv=2, **scoring)
    assert len(fits) == 2 * (3 if "dart" in repr(model) else 1)


@pytest.mark.parametrize("kind", [DecisionTreeClassifier, DecisionTreeRegressor])
def test_a_tree_is_the_estimators_own_with_or_without_its_checks(binary, kind):
    (X, y), weights = binary, np.arange(240) % 4 * 1.0
    grid = {"max_depth": [2, None], "max_features": [0.5, None]}
    for rows in (X.round(1), np.asfortranarray(X), np.where(X > 1.5, np.nan, X), X > 0):
        assert_as_grid_search(kind(random_state=0), grid, rows, y, {"sample_weight": weights})
    assert shared_fit(kind(), fold_of(X, y)) is not None
    assert shared_fit(kind(), fold_of(X * 1e39, y)) is None


@pytest.mark.parametrize("kind", [DecisionTreeClassifier, DecisionTreeRegressor])
@pytest.mark.parametrize(
    "settings", [{}, {"max_features": 0.5}, {"splitter": "random"}, {"max_leaf_nodes": 7}, {"ccp_alpha": 0.01}]
)
def test_a_tree_that_stops_short_serves_deeper_limits(binary, monkeypatch, kind, settings):
    grown, grow = [], tree._grow
    monkeypatch.setattr(tree, "_grow", lambda *args: grown.append(1) or grow(*args))
    grid = {"max_depth": [30, *range(1, 11), None], "min_samples_leaf": [2, 10]}
    assert_as_grid_search(kind(random_state=0, **settings), grid, binary[0].round(1), binary[1], cv=2)
    assert (len(grown) < 2 * 24) == ("ccp_alpha" not in settings)


@pytest.mark.filterwarnings("ignore::FutureWarning")  # scikit-learn 1.10 deprecates C and liblinear
def test_logistic_regression_predicts_as_itself_even_where_its_probabilities_round_to_a_half(binary):
    grid = {"C": [1e-22, 0.01, 1e4], "solver": ["liblinear", "lbfgs"]}
    assert_as_grid_search(LogisticRegression(tol=1e-6, random_state=0), grid, *binary)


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

"""The SVM solver, beside libsvm."""

import itertools
import subprocess
import sys

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import make_classification, make_friedman1
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

from tests.fitters.helpers import fold_of, shared_fit, stand_in_fit
from tests.search.test_search import assert_as_grid_search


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
        fold_of(X, y, budget=20_000),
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
print(search.best_score_ > 0.9, atsf.fitters.kernels.smo.margins.stats.cache_path)"""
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


@pytest.mark.parametrize("weighted", [False, True])
def test_svr_agrees_with_libsvm(weighted):
    rng, (X, y) = np.random.default_rng(0), make_friedman1(300, 6, noise=1, random_state=0)
    fit_params = {"sample_weight": rng.uniform(0.2, 3, 200)} if weighted else {}
    for scale, epsilon in itertools.product([0.2, 100], [0, 0.02, 0.5, 3]):
        fold = fold_of(X, y * scale + 1e6, **fit_params)
        model = SVR(C=scale * 10 ** rng.uniform(-0.5, 2), gamma=10 ** rng.uniform(-2, 1), epsilon=epsilon * scale)
        theirs = model.fit(fold.X, fold.y, **fit_params).predict(fold.X_test)
        np.testing.assert_allclose(stand_in_fit(model, fold).answer("predict"), theirs, atol=0.02 * scale, rtol=0)
    assert stand_in_fit(SVR(epsilon=0), fold_of(X, y * 1e-4)) is None  # the tolerance is as wide as the targets


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "form, budget", [(np.asarray, 300_000), (sparse.csr_matrix, 300_000), (sparse.csc_array, 2**28)]
)
def test_svm_agrees_on_sparse_data_and_where_memory_holds_neither_distances_nor_kernel(n_classes, form, budget):
    X, y = make_classification(330, 7, n_informative=5, n_classes=n_classes, flip_y=0.2, random_state=0)
    fold = fold_of(form(np.maximum(X, 0)), y, budget, n=270)
    for model in (SVC(C=300, gamma=0.05), SVC()):
        theirs = model.fit(np.maximum(X[:270], 0), fold.y).decision_function(np.maximum(X[270:], 0))
        assert np.quantile(abs(shared_fit(model, fold).answer("decision_function") - theirs), 0.9) < 0.01

"""Draws whole searches, and compares ``race=None, sacrificial=()`` with GridSearchCV."""

import copy
import re
import tempfile
import warnings
from dataclasses import dataclass, replace

import joblib
import numpy as np
import pandas as pd
import polars as pl
from scipy import sparse
from sklearn import config_context, metrics
from sklearn import model_selection as ms
from sklearn.datasets import make_classification

from atsf import ATSFSearchCV
from tests.differential.estimators import choose, estimator_and_grid, some

FORMS = {
    "array": np.asarray,
    "float32": lambda X: X.astype(np.float32),
    "fortran": np.asfortranarray,
    "whole numbers": lambda X: X.round().astype(int),
    "ties": lambda X: X.round(1),
    "copies of rows": lambda X: X[np.arange(len(X)) // 3 * 3],
    "positive": np.abs,
    "far from zero": lambda X: X + 1e4,
    "missing": lambda X: np.where(X > 1.8, np.nan, X),
    "list": np.ndarray.tolist,
    "sparse": lambda X: sparse.csr_matrix(X * (X > 0)),
    "sparse array": lambda X: sparse.csc_array(X.round()),
    "pandas": lambda X: pd.DataFrame(X, np.arange(len(X))[::-1]).add_prefix("x"),
    "categories": lambda X: pd.DataFrame(X).add_prefix("x").assign(x0=pd.Categorical(X[:, 0].round().astype(int))),
    "polars": pl.DataFrame,
    "square": lambda X: X @ X.T,
}


def own_score(model, X, y=None):
    return model.score(X, y)


def two_scores(model, X, y):
    return {"first": model.score(X, y), "error": float(np.mean(np.ravel(model.predict(X)) == np.ravel(y)))}


def vandalising_metric(y, predicted):
    score = float(np.mean(np.ravel(y) == np.ravel(predicted)))
    predicted[:] = predicted[0]
    return score


def mean_log(y, logs):
    return float(np.mean(np.maximum(logs, -30)))


SCORERS = {
    "classifier": [
        *("accuracy", "balanced_accuracy", "f1", "f1_macro", "recall_weighted", "matthews_corrcoef", "roc_auc"),
        *("roc_auc_ovr", "average_precision", "neg_log_loss", "neg_brier_score", "top_k_accuracy", own_score),
        metrics.make_scorer(metrics.cohen_kappa_score),
        metrics.make_scorer(mean_log, response_method=["predict_log_proba", "predict"]),
    ],
    "regressor": [
        *("r2", "neg_mean_squared_error", "neg_root_mean_squared_error", "neg_mean_absolute_error", own_score),
        *("neg_median_absolute_error", "explained_variance", "neg_mean_squared_log_error"),
    ],
    "cluster": ["adjusted_rand_score", own_score],
}


class Alternating:
    """A splitter that gives masks, and has no default for ``groups``."""

    def split(self, X, y, groups):
        odd = np.arange(np.shape(X)[0]) % 2 == 1
        yield from ((odd, ~odd), (~odd, odd))

    def get_n_splits(self, X, y, groups):
        return 2


@dataclass
class Case:
    estimator: object
    grid: object
    X: object
    y: object
    params: dict
    options: dict
    way: str
    form: str
    config: dict

    def __str__(self):
        return (
            f"{self.estimator!r}\n{self.grid}\n{self.options} {list(self.params)} {self.form}, {self.way} {self.config}"
        )


def _targets(rng, role, X, y):
    if role == "regressor":
        y = 3 + X[:, 0] + np.abs(X[:, 1]) + rng.normal(size=len(y)) / 2
        forms = [y, y, np.abs(y), y.round().astype(int), y[:, None], np.column_stack([y, X[:, 2]])]
    else:
        forms = [y, y, y, y + 1, y == 1, np.array(["b", "a", "c", "d"])[y], y * 1.0, y[:, None], X[:, :2] > 0]
    y = choose(rng, forms)
    return choose(rng, [np.asarray, np.asarray, pd.Series, np.ndarray.tolist])(y) if y.ndim == 1 else y


def _scoring(rng, role):
    chance, scorers = rng.random(), SCORERS[role]
    if chance < 0.3:
        return {}
    if chance < 0.36:
        return {"scoring": two_scores, "refit": "first"}
    if chance < 0.4:
        return {"scoring": metrics.make_scorer(vandalising_metric)}
    if chance < 0.6:
        named = dict(zip(["sensitivity", "error", "score"], some(rng, scorers, 3), strict=False))
        return {"scoring": named, "refit": choose(rng, list(named))}
    return {"scoring": choose(rng, scorers)}


def draw(seed):
    """The case with this number."""
    rng = np.random.default_rng(seed)
    role, n, k = (
        rng.choice(["classifier", "regressor", "cluster"], p=[0.62, 0.34, 0.04]),
        rng.integers(60, 140),
        choose(rng, [2, 2, 3]),
    )
    X, y = make_classification(
        n, 6, n_informative=4, n_classes=k, flip_y=0.1, weights=rng.dirichlet([9] * k), random_state=seed
    )
    form = "array" if rng.random() < 0.3 else choose(rng, list(FORMS))
    estimator, grid = estimator_and_grid(rng, str(role), FORMS[form](X))
    splitters = [
        *(2, 3, 3, ms.KFold(3, shuffle=True, random_state=1), ms.GroupKFold(3), ms.TimeSeriesSplit(2), Alternating()),
        ms.ShuffleSplit(2, test_size=0.4, random_state=0),
        ms.RepeatedKFold(n_splits=2, n_repeats=2, random_state=0),
        ms.PredefinedSplit(np.arange(n) % 3 - 1),
        [(rng.integers(n, size=n), np.arange(n // 2)), (np.arange(10, n), [3, 1, 2])],
    ]
    options = {"cv": choose(rng, splitters), "return_train_score": bool(rng.random() < 0.1)} | _scoring(rng, role)
    if re.search("Vandal|in_place|copy(_X)?'?(=|: .*)False", str((vars(estimator), grid))):
        # GridSearchCV would score rows that the fit, or another of the scorers, has already overwritten.
        options = {"cv": options["cv"]}
    options |= {"error_score": -7} if rng.random() < 0.1 else {}
    params = {"groups": rng.integers(7, size=n)} if isinstance(options["cv"], ms.GroupKFold) else {}
    if rng.random() < 0.25:
        name = "model__sample_weight" if hasattr(estimator, "steps") else "sample_weight"
        params[name] = choose(rng, [rng.uniform(0.2, 3, n), rng.integers(4, size=n), list(rng.integers(1, 4, size=n))])
    way = rng.choice(["serial", "workers", "threads", "fit_timeout", "resumed"], p=[0.6, 0.1, 0.05, 0.1, 0.15])
    config = choose(rng, [{}] * 12 + [{"transform_output": "pandas"}, {"enable_metadata_routing": True}])
    return Case(estimator, grid, FORMS[form](X), _targets(rng, role, X, y), params, options, str(way), form, config)


def _theirs(case):
    # GridSearchCV's refit is given the very data that it was passed, and some of these estimators write to it.
    X, y, params = copy.deepcopy((case.X, case.y, case.params))
    return ms.GridSearchCV(case.estimator, case.grid, **case.options).fit(X, y, **params)


def _ours(case):
    options = {"race": None, "sacrificial": (), "n_iter": 1000} | case.options
    options |= {"workers": {"n_jobs": 2}, "threads": {"n_jobs": 2}, "fit_timeout": {"fit_timeout": 120}}.get(
        case.way, {}
    )
    with (
        tempfile.TemporaryDirectory() as folder,
        joblib.parallel_config("threading" if case.way == "threads" else "loky"),
    ):
        search = ATSFSearchCV(case.estimator, case.grid, **options)
        for _ in range(1 + (case.way == "resumed")):
            search.set_params(checkpoint=f"{folder}/saved" if case.way == "resumed" else None)
            search.fit(*copy.deepcopy((case.X, case.y)), **copy.deepcopy(case.params))
    return search


def _differences(ours, theirs):
    """The columns of scores that differ. GridSearchCV repeats a candidate that its grid lists twice."""
    tried, listed = ([repr(sorted(params.items())) for params in s.cv_results_["params"]] for s in (ours, theirs))
    assert set(tried) == set(listed)
    rows = [listed.index(params) for params in tried]
    return {
        name: (ours.cv_results_[name], column[rows])
        for name, column in theirs.cv_results_.items()
        if name.startswith(("split", "mean_t"))
        for known in [~np.isnan(column[rows]) | name.startswith("split") | (ours.cv_results_["status"] == "failed")]
        if not np.allclose(ours.cv_results_[name][known], column[rows][known], rtol=1e-6, atol=1e-9, equal_nan=True)
    }


def _is_one_sided(case):
    """On labels that they do not suit, these scorers give NaN in GridSearchCV. In atsf they work, or are refused."""
    return bool(re.search("'(f1|average_precision|neg_brier_score)'", str(case.options)))


def _score_apart(case, theirs):
    """Redo each metric alone. Together they share one column of probabilities, whichever class each one asks for."""
    for name, scorer in case.options["scoring"].items():
        options = case.options | {"scoring": {name: scorer}, "refit": False}
        theirs.cv_results_ |= _theirs(replace(case, options=options)).cv_results_


def _repeats_itself(case, first):
    again = _theirs(case).cv_results_
    scores = [name for name in again if name.startswith("split")]
    return all(np.array_equal(again[name], first.cv_results_[name], equal_nan=True) for name in scores)


def check(case):
    """Assert that the two searches agree. Return False if GridSearchCV has no one answer to compare with."""
    with warnings.catch_warnings(), config_context(**case.config):
        warnings.simplefilter("ignore")
        # With routing on, Pipeline.score hands sample_weight=None to a last step that never asked for it, and fails.
        warnings.filterwarnings("error", r"(?s)Scoring failed.*Pipeline\.score got unexpected")
        try:
            theirs = _theirs(case)
        except Exception:
            return False
        main = case.options.get("refit", "score")
        if (means := theirs.cv_results_.get(f"mean_test_{main}")) is None:  # its scorer failed on every split
            return False
        splits = np.array([theirs.cv_results_[f"split{i}_test_{main}"] for i in range(theirs.n_splits_)])
        whole = np.isfinite(means) & (splits != -7).all(axis=0)  # a candidate that failed anywhere cannot win in atsf
        unusable = (
            np.isnan(column) | (column == -7)
            for name, column in theirs.cv_results_.items()
            if name.startswith("mean_test")
        )
        if not whole[theirs.best_index_] or (_is_one_sided(case) and any(map(np.all, unusable))):
            return False
        ours = _ours(case)
        if (differences := _differences(ours, theirs)) and not _repeats_itself(case, theirs):
            return False
        if differences and isinstance(case.options.get("scoring"), dict):
            _score_apart(case, theirs)
            differences = _differences(ours, theirs)
        assert not differences, differences
        assert ours.best_score_ >= means[whole].max() - 1e-9 - 1e-6 * abs(ours.best_score_)
        assert ours.summary()
    return True

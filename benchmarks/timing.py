"""One timed search for the speed study."""

import math
import time
from functools import cache
from typing import Any

from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, ParameterSampler, train_test_split

from benchmarks.generated import GENERATED
from benchmarks.runs import Case
from benchmarks.splits import folds
from benchmarks.suite import Problem, problem
from benchmarks.tuners import TUNERS, warm_up
from benchmarks.workloads import Workload, workload

CANDIDATES = 60
_GENERATED_TEST_ROWS = 4000


@cache
def _problem(dataset: str, seed: int, rows: int) -> Problem:
    """Real targets are standardised too, so that one range of penalties suits every set."""
    if dataset in GENERATED:
        X, y = GENERATED[dataset](rows + _GENERATED_TEST_ROWS)
        X, X_test, y, y_test = train_test_split(X, y, train_size=rows, stratify=y, random_state=seed)
        return Problem(X, X_test, y, y_test, list(folds(seed).split(y, y)))
    data = problem(dataset, seed, rows)
    if data.y.dtype.kind != "f":
        return data
    mean, spread = data.y.mean(), data.y.std()
    return data._replace(y=(data.y - mean) / spread, y_test=(data.y_test - mean) / spread)


def _sampled_seconds(work: Workload, data: Problem, seed: int, n_fits: int) -> float:
    """RandomizedSearchCV's time, from one fit each of its first candidates, which take turns at the folds."""
    start = time.perf_counter()
    for i, params in enumerate(ParameterSampler(work.space, n_fits, random_state=seed)):
        grid = {name: [value] for name, value in params.items()}
        GridSearchCV(work.estimator, grid, cv=[data.splits[i % len(data.splits)]], refit=False).fit(data.X, data.y)
    return (time.perf_counter() - start) / n_fits * (CANDIDATES * len(data.splits) + 1)


@cache
def _compile(learner: str, classes: bool) -> None:
    """A first call is timed by the scaling study."""
    data = _problem("spambase" if classes else "Wage", 1000, 600) if learner != "text" else _problem("documents", 0, 99)
    if learner not in ("boosting", "lightgbm", "xgboost", "mlp"):
        TUNERS["atsf"](workload(learner, classes), data.X, data.y, data.splits, CANDIDATES, 0)


def measure(learner: str, dataset: str, rows: int, seed: int, tuner: str, sample: int = 0) -> Case:
    """A tuner's seconds, and its test error in percent: rows misclassified, or variance left unexplained.

    With ``sample``, only so many of random search's fits are made, and its error is unknown.
    """
    data = _problem(dataset, seed, rows)
    classes = data.y.dtype.kind != "f"
    work: Any = workload(learner, classes)
    if sparse.issparse(data.X) and hasattr(work.estimator, "steps"):  # a scaler would make it dense
        work = work._replace(estimator=clone(work.estimator).set_params(scale="passthrough"))
    if tuner == "atsf":
        _compile(learner, classes)
    warm_up(tuner)
    if sample:
        return {"seconds": _sampled_seconds(work, data, seed, sample), "error": math.nan}
    start = time.perf_counter()
    try:
        model = TUNERS[tuner](work, data.X, data.y, data.splits, CANDIDATES, seed)
    except ValueError:
        if tuner != "halving":  # whose first subsample can lose a rare class
            raise
        return {"seconds": math.nan, "error": math.nan}
    return {"seconds": time.perf_counter() - start, "error": 100 * (1 - model.score(data.X_test, data.y_test))}

"""Every other interface, timed: import, first calls, small grids, pick, workers, growth, odd shapes and max_time."""

from __future__ import annotations

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import joblib
import numpy as np
from scipy import sparse
from sklearn import datasets
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.svm import SVC, SVR, LinearSVC
from sklearn.tree import DecisionTreeClassifier

from atsf import ATSFSearchCV, portfolio
from benchmarks import tuners
from benchmarks.generated import clusters, documents
from benchmarks.harness import Options
from benchmarks.runs import Case
from benchmarks.workloads import Workload, log, workload

_FIRST_CALLS = """
import json, time
start = time.perf_counter()
from {} as Search
times = [time.perf_counter() - start]
import scipy.stats as s, sklearn.datasets as d, sklearn.svm as m, sklearn.preprocessing as p
X, y = d.load_breast_cancer(return_X_y=True)
space = dict(C=s.loguniform(1e-2, 1e3), gamma=s.loguniform(1e-4, 10))
for _ in range(2):
    start = time.perf_counter()
    Search(m.SVC(), space, n_iter=60, random_state=0).fit(p.scale(X), y)
    times.append(time.perf_counter() - start)
print(json.dumps(dict(zip(["import", "first fit", "second fit"], times))))
"""


def _seconds(call: Callable[[], Any], repeats: int = 1) -> float:
    """The median time of a call."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def _in_new_process(code: str, **env: str) -> Case:
    shell = ["sh", "-c", '"$@"; exit $?', "sh"]  # a direct child would inherit this process's peak of memory
    output = subprocess.check_output([*shell, sys.executable, "-W", "ignore", "-c", code], env=os.environ | env)
    return dict(json.loads(output))


def _start(search: str) -> Case:
    if search == "RandomizedSearchCV":
        return _in_new_process(_FIRST_CALLS.format("sklearn.model_selection import RandomizedSearchCV"))
    code = _FIRST_CALLS.format("atsf import ATSFSearchCV")
    with tempfile.TemporaryDirectory() as cache:
        first = _in_new_process(code, NUMBA_CACHE_DIR=cache)
        return first if search == "atsf, just installed" else _in_new_process(code, NUMBA_CACHE_DIR=cache)


def _grid(learner: str) -> Case:
    X, y = datasets.load_iris(return_X_y=True)
    grids = {"svm": (SVC(), {"C": [0.1, 1, 10], "gamma": [0.1, 1]})}
    model, grid = (grids | {"tree": (DecisionTreeClassifier(), {"max_depth": [1, 2, 3, 4, 5, 6]})})[learner]
    searches = {"atsf": ATSFSearchCV(model, grid), "GridSearchCV": GridSearchCV(model, grid)}
    fits = {f"{name} fit": 1000 * _seconds(partial(s.fit, X, y), 15) for name, s in searches.items()}
    return fits | {f"{name} predict": 1000 * _seconds(partial(s.predict, X), 99) for name, s in searches.items()}


def _ridge(rows: int, candidates: int = 60) -> tuple[ATSFSearchCV, Any, Any]:
    rng = np.random.default_rng(0)  # make_classification's own peak of memory would hide the search's
    X = rng.normal(size=(rows, 20))
    y = (X[:, :5].sum(axis=1) + rng.logistic(size=rows) > 0).astype(int)
    space = {"alpha": log(1e-3, 1e6).distribution()}
    return ATSFSearchCV(RidgeClassifier(), space, n_iter=candidates, random_state=0), X, y


def _pick(rows: int) -> Case:
    search, X, y = _ridge(rows)
    front = search.fit(X, y).front_

    def pick(**goal: float) -> Any:
        return front.pick(None, **goal).estimate

    goals: dict[str, dict[str, float]] = {"a floor": {"min_sensitivity": 0.9}, "costs": {"fn_cost": 5}, "no goal": {}}
    return {name: _seconds(partial(pick, **goal)) for name, goal in goals.items()}


def _workers(learner: str, rows: int) -> Case:
    work, (X, y) = workload(learner), clusters(rows)
    searches = [partial(tuners.atsf, work, X, y, 5, 60, 0, n_jobs=n_jobs) for n_jobs in (1, 2)]
    fit = 1000 * np.mean(searches[1]().cv_results_["mean_fit_time"])  # which also starts the workers
    serial, parallel = (_seconds(search, 1 if fit > 20 else 9) for search in searches)
    found = {"mean fit, ms": fit, "n_jobs=1": serial, "n_jobs=2": parallel}
    return found | {"times faster": serial / parallel, "cores": joblib.cpu_count()}


def footprint(rows: int, candidates: int) -> Case:
    """The time of a search, and its peak memory beyond that of one plain fit. Call it in a new process."""
    search, X, y = _ridge(rows, candidates)
    fit = _seconds(partial(RidgeClassifier().fit, X, y))
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    seconds = _seconds(partial(search.fit, X, y))
    unit = 2**20 if sys.platform == "darwin" else 2**10
    extra = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) // unit
    return {"one plain fit, s": fit, "search, s": seconds, "data, MB": X.nbytes // 2**20, "extra peak, MB": extra}


def _growth(rows: int, candidates: int) -> Case:
    return _in_new_process(f"import json, {__name__} as s; print(json.dumps(s.footprint({rows}, {candidates})))")


def _shaped(shape: str) -> tuple[Workload, Any, Any]:
    match shape:
        case "10,000 columns, SVM":
            X, y = datasets.make_classification(200, 10_000, n_informative=20, n_redundant=500, random_state=0)
            return workload("svm")._replace(ranges={"model__C": log(0.01, 1e3), "model__gamma": log(1e-6, 0.01)}), X, y
        case "sparse, LinearSVC":
            texts, y = documents()
            X = sparse.csr_matrix(TfidfVectorizer().fit_transform(texts))
            return Workload(LinearSVC(random_state=0), {"C": log(1e-3, 1e2)}), X, y
        case "10 classes, SVM":
            X, y = datasets.load_digits(return_X_y=True)
            return workload("svm"), X[:900], y[:900]
    X, y = datasets.make_friedman1(800, noise=1.0, random_state=0)
    if shape == "regression, Ridge":
        return Workload(Ridge(), {"alpha": log(1e-3, 1e4)}), X, y
    return Workload(SVR(), {"C": log(0.1, 100), "gamma": log(1e-3, 10)}), X, y


def _shape(shape: str) -> Case:
    work, X, y = _shaped(shape)
    X, X_test, y, y_test = train_test_split(X, y, random_state=0)
    found: Case = {}
    for name in ("atsf", "random"):
        tuners.warm_up(name)
        start = time.perf_counter()
        search = tuners.TUNERS[name](work, X, y, 5, 60, 0)
        found |= {
            f"{name}, s": time.perf_counter() - start,
            f"{name} test score": f"{search.score(X_test, y_test):.3f}",
        }
    return found | {"times faster": found["random, s"] / found["atsf, s"]}


def _limit(rows: int, max_time: int) -> Case:
    X, y = clusters(rows + 5000)
    search = ATSFSearchCV(*portfolio(), max_time=max_time, n_iter=1000, ensemble=True, random_state=0)
    seconds = _seconds(partial(search.fit, X[:rows], y[:rows]))
    found = {"seconds": seconds, "share of max_time": seconds / max_time, "tried": len(search.cv_results_["params"])}
    return found | {"test error %": 100 * (1 - search.score(X[rows:], y[rows:]))}


_SHAPES = ["regression, Ridge", "regression, SVR", "10,000 columns, SVM", "sparse, LinearSVC", "10 classes, SVM"]
_STARTS = ["RandomizedSearchCV", "atsf, just installed", "atsf"]
# part: its title, its function, and the function's arguments
PARTS: dict[str, tuple[str, Callable[..., Case], list[Case]]] = {
    "start": ("Seconds in a new process: an SVM on 569 rows", _start, [{"search": name} for name in _STARTS]),
    "grid": ("Milliseconds for a 6-point grid on 150 rows", _grid, [{"learner": "svm"}, {"learner": "tree"}]),
    "pick": ("Seconds for pick with its estimate", _pick, [{"rows": 10**k} for k in (3, 4, 5)]),
    "workers": (
        "Seconds with one worker and with two",
        _workers,
        [{"learner": name, "rows": n} for name, n in (("tree", 150), ("svm", 150), ("svm", 800), ("mlp", 2500))],
    ),
    "growth": (
        "Growth with rows and candidates: RidgeClassifier on 20 columns",
        _growth,
        [{"rows": n, "candidates": m} for n in (10**5, 10**6) for m in (60, 600)],
    ),
    "shape": ("Other shapes of data, beside RandomizedSearchCV", _shape, [{"shape": shape} for shape in _SHAPES]),
    "limit": (
        "portfolio() with ensemble=True and n_iter=1000, under max_time",
        _limit,
        [{"rows": 10**k, "max_time": 5} for k in (2, 3, 4, 5)] + [{"rows": 10**k, "max_time": 30} for k in (4, 5)],
    ),
}


def _measure(part: str, **arguments: Any) -> Case:
    return PARTS[part][1](**arguments)


def run(options: Options) -> None:
    """Measure each part; for ``--quick``, the first case of the quick ones."""
    parts = {part: PARTS[part] for part in ("grid", "pick", "shape")} if options.quick else PARTS
    tables = {}
    for part, (title, _, cases) in parts.items():
        chosen = [{"part": part, **case} for case in cases[: 1 if options.quick else None]]
        if len(runs := options.measure(chosen, _measure, required=False)):
            tables[title] = runs.drop(columns="part")
    options.write(tables)

"""Every other interface, timed: import, first calls, small grids, pick, workers, growth, memory and max_time."""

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
from sklearn import datasets
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from atsf import ATSFSearchCV, portfolio
from benchmarks import tuners
from benchmarks.generated import clusters
from benchmarks.harness import Options
from benchmarks.runs import Case
from benchmarks.workloads import log, workload

_FIRST_CALLS = """
import json, time
start = time.perf_counter()
from {} as Search
times = [time.perf_counter() - start]
from sklearn.datasets import load_breast_cancer
from benchmarks.workloads import workload
(X, y), work = load_breast_cancer(return_X_y=True), workload("{}")
for _ in range(2):
    start = time.perf_counter()
    Search(work.estimator, work.space, n_iter=60, random_state=0).fit(X, y)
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


def _start(search: str, learner: str) -> Case:
    if search == "RandomizedSearchCV":
        return _in_new_process(_FIRST_CALLS.format("sklearn.model_selection import RandomizedSearchCV", learner))
    code = _FIRST_CALLS.format("atsf import ATSFSearchCV", learner)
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
    serial, parallel = (_seconds(search, 1 if fit > 3 else 9) for search in searches)
    found = {"mean fit, ms": fit, "n_jobs=1": serial, "n_jobs=2": parallel}
    return found | {"times faster": serial / parallel, "cores": joblib.cpu_count()}


def _extra_peak(call: Callable[[], Any]) -> tuple[float, int]:
    """A call's seconds, and the megabytes by which it raises the process's peak of memory."""
    before, seconds = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, _seconds(call)
    unit = 2**20 if sys.platform == "darwin" else 2**10
    return seconds, (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) // unit


def footprint(rows: int, candidates: int) -> Case:
    """The time of a search, and its peak memory beyond that of one plain fit. Call it in a new process."""
    search, X, y = _ridge(rows, candidates)
    fit = _seconds(partial(RidgeClassifier().fit, X, y))
    seconds, extra = _extra_peak(partial(search.fit, X, y))
    return {"one plain fit, s": fit, "search, s": seconds, "data, MB": X.nbytes // 2**20, "extra peak, MB": extra}


def _growth(rows: int, candidates: int) -> Case:
    return _in_new_process(f"import json, {__name__} as s; print(json.dumps(s.footprint({rows}, {candidates})))")


def kernel_footprint(learner: str) -> Case:
    """The peak memory of one candidate on every split, once the kernel is loaded. Call it in a new process."""
    _, X, y = _ridge(_LARGE)
    model = workload(learner).estimator
    model = model.set_params(n_estimators=10) if hasattr(model, "n_estimators") else model
    search = ATSFSearchCV(model, {}, refit=False, random_state=0)
    search.fit(X[:1000], y[:1000])
    seconds, extra = _extra_peak(partial(search.fit, X, y))
    return {"seconds": seconds, "extra peak, MB": extra}


def _memory(learner: str) -> Case:
    return _in_new_process(f"import json, {__name__} as s; print(json.dumps(s.kernel_footprint({learner!r})))")


def _limit(rows: int, max_time: int) -> Case:
    X, y = clusters(rows + 5000)
    search = ATSFSearchCV(*portfolio(), max_time=max_time, ensemble=True, random_state=0)
    seconds = _seconds(partial(search.fit, X[:rows], y[:rows]))
    found = {"seconds": seconds, "share of max_time": seconds / max_time, "tried": len(search.cv_results_["params"])}
    return found | {"test error %": 100 * (1 - search.score(X[rows:], y[rows:]))}


_LARGE = 100_000
_KERNELS = ["svm", "knn", "forest", "logistic"]
_STARTS = [
    {"search": "RandomizedSearchCV", "learner": "svm"},
    *({"search": search, "learner": learner} for learner in _KERNELS for search in ("atsf, just installed", "atsf")),
]
# part: its title, its function, and the function's arguments
PARTS: dict[str, tuple[str, Callable[..., Case], list[Case]]] = {
    "start": ("Seconds in a new process, on 569 rows", _start, _STARTS),
    "grid": ("Milliseconds for a 6-point grid on 150 rows", _grid, [{"learner": "svm"}, {"learner": "tree"}]),
    "pick": ("Seconds for pick with its estimate", _pick, [{"rows": 10**k} for k in (3, 4, 5)]),
    "workers": (
        "Seconds with one worker and with two",
        _workers,
        [{"learner": name, "rows": n} for name, n in (("svm", 150), ("svm", 800), ("forest", 800), ("mlp", 1000))],
    ),
    "growth": (
        "Growth with rows and candidates: RidgeClassifier on 20 columns",
        _growth,
        [{"rows": n, "candidates": m} for n in (10**5, 10**6) for m in (60, 600)],
    ),
    "memory": (f"Five splits of {_LARGE:,} rows and 20 columns", _memory, [{"learner": name} for name in _KERNELS]),
    "limit": (
        "portfolio() with ensemble=True, under max_time",
        _limit,
        [{"rows": 10**k, "max_time": 5} for k in (2, 3, 4, 5)] + [{"rows": 10**k, "max_time": 30} for k in (4, 5)],
    ),
}


def _measure(part: str, **arguments: Any) -> Case:
    return PARTS[part][1](**arguments)


def run(options: Options) -> None:
    """Measure each part; for ``--quick``, the first case of the quick ones."""
    parts = {part: PARTS[part] for part in ("grid", "pick")} if options.quick else PARTS
    tables = {}
    for part, (title, _, cases) in parts.items():
        chosen = [{"part": part, **case} for case in cases[: 1 if options.quick else None]]
        if len(runs := options.measure(chosen, _measure, required=False)):
            tables[title] = runs.drop(columns="part")
    options.write(tables)

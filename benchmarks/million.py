"""LightGBM on a million generated rows, for five minutes, beside Optuna and FLAML."""

import resource
import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from sklearn.model_selection import StratifiedKFold

from benchmarks.boosting_runs import TUNERS, Job, booster, tune
from benchmarks.generated import clusters
from benchmarks.harness import Options
from benchmarks.runs import Case
from benchmarks.suite import Problem


def _peak() -> int:
    """In megabytes, on Linux."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 2**10


def _tuned(rows: int, seconds: float, tuner: str) -> Case:
    warnings.simplefilter("ignore")
    X, y = clusters(rows + rows // 5)
    splits = list(StratifiedKFold(5, shuffle=True, random_state=0).split(X[:rows], y[:rows]))
    job, before = Job(booster("lightgbm", True), Problem(X[:rows], X[rows:], y[:rows], y[rows:], splits), 0), _peak()
    return tune(job, tuner, seconds) | {"peak before, MB": before, "peak, MB": _peak()}


def _measure(rows: int, seconds: float, tuner: str) -> Case:
    with ProcessPoolExecutor(1, get_context("spawn")) as process:  # so that its peak of memory is its own
        return process.submit(_tuned, rows, seconds, tuner).result()


def run(options: Options) -> None:
    """One run of each tuner, tested on a fifth as many other rows."""
    rows, seconds, tuners = (300, 0.3, ["atsf"]) if options.quick else (10**6, 300, list(TUNERS))
    runs = options.measure([{"rows": rows, "seconds": seconds, "tuner": tuner} for tuner in tuners], _measure)
    options.write({"Test log loss, and seconds taken": runs.assign(loss=runs.loss.map("{:.4f}".format))})

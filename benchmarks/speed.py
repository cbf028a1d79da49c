"""atsf beside other tuners: the same space, folds, number of candidates and core, refit included."""

from __future__ import annotations

import math
import time
from collections.abc import Iterator
from typing import NamedTuple

from benchmarks import speed_report
from benchmarks.harness import Options
from benchmarks.runs import Case
from benchmarks.splits import MAX_TRAIN, folds, split
from benchmarks.tuners import TUNERS, warm_up
from benchmarks.workloads import workload
from data import SLIDES

TEN = SLIDES[::3]


class Row(NamedTuple):
    """A row of the table, and how many runs two cores can afford for it."""

    workload: str
    datasets: list[str]
    splits: int
    main_peers: tuple[str, ...] = ("random", "optuna")  # these run on every split
    others_on: int | None = None  # the other peers run on the first split, of this many of the sets
    max_train: int | None = MAX_TRAIN


PLAN = {
    **{name: Row(name, SLIDES, 5 if name == "svm" else 3) for name in ("svm", "knn", "tree", "logistic")},
    "text": Row("text", ["documents"], 3, max_train=None),
    **{name: Row(name, TEN, 1, ("random",), 3) for name in ("forest", "boosting", "xgboost", "mlp")},
    "lightgbm": Row("lightgbm", TEN, 3, ("random",), 3),
    "large": Row("lightgbm", ["clusters-62500"], 1, max_train=None),
}


def _measure(row: str, dataset: str, seed: int, tuner: str, candidates: int) -> Case:
    work, data = workload(PLAN[row].workload), split(dataset, seed, PLAN[row].max_train)
    warm_up(tuner)
    start = time.perf_counter()
    try:
        model = TUNERS[tuner](work, data.X, data.y, folds(seed), candidates, seed)
    except ValueError:
        if tuner != "halving":  # whose first subsample can lose a rare class
            raise
        return {"seconds": math.nan, "error": math.nan}
    return {"seconds": time.perf_counter() - start, "error": data.error(model)}


def _cases(options: Options, name: str) -> Iterator[Case]:
    row, budgets = PLAN[name], (15, 10) if options.quick else (60, 30, 15) if name == "svm" else (60,)
    for case in options.grid(row.datasets, row.splits):
        everyone = (
            case["seed"] == options.first_split
            and case["dataset"] not in row.datasets[row.others_on or len(row.datasets) :]
        )
        for candidates in budgets if everyone else budgets[:1]:
            for tuner in TUNERS if everyone else ("atsf", *row.main_peers):
                yield {"row": name, **case, "tuner": tuner, "candidates": candidates}


def run(options: Options) -> None:
    """Time the tuners on every row of the plan, one after another on each split."""
    runs = options.measure(
        [case for name in (["knn"] if options.quick else PLAN) for case in _cases(options, name)], _measure
    )
    options.write(speed_report.tables(runs, options.path("speed.png")))

"""Small training sets and large test sets: do floors hold, and are estimates honest?"""

from __future__ import annotations

import time
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import recall_score
from sklearn.model_selection import cross_val_score

from atsf import ATSFSearchCV, Goal
from benchmarks.harness import Options, mean_and_se
from benchmarks.runs import Case
from benchmarks.splits import Split, folds, split
from benchmarks.tuners import atsf
from benchmarks.workloads import workload

SETS = ["magic", "spambase", "adult_test", "ringnorm"]
LEARNERS = ["svm", "lightgbm", "tree"]
FLOOR = 0.9
_NESTED_SPLITS = 3  # nested cross-validation costs five searches a run


def _data(dataset: str, seed: int, noise: bool = False) -> Split:
    data = split(dataset, seed, 500)
    if noise:  # fair coins, so that chance is exactly 50%
        rng = np.random.default_rng(seed)
        return data._replace(y=rng.integers(2, size=len(data.y)), y_test=rng.integers(2, size=len(data.y_test)))
    return data


def _rates(name: str, model: Any, data: Split) -> Case:
    specificity, sensitivity = recall_score(data.y_test, model.predict(data.X_test), average=None)
    return {f"{name} sensitivity": sensitivity, f"{name} specificity": specificity}


def _measure(part: str, learner: str, dataset: str, seed: int) -> Case:
    work, data = workload(learner), _data(dataset, seed, part == "noise")
    if part == "goal":
        search = atsf(work, data.X, data.y, folds(seed), 60, seed, goal=Goal(min_sensitivity=FLOOR))
        return _rates("goal=", search, data)
    if part == "nested":
        start = time.perf_counter()
        search = ATSFSearchCV(work.estimator, work.space, cv=folds(seed), random_state=seed)
        nested = cross_val_score(search, data.X, data.y, cv=folds(seed + 1)).mean()
        middle = time.perf_counter()
        search.fit(data.X, data.y)
        fitted = time.perf_counter()
        found = {"estimate": 100 * search.estimate_.score, "estimate seconds": time.perf_counter() - fitted}
        return found | {"nested": 100 * nested, "nested seconds": middle - start, "test": 100 - data.error(search)}
    search = atsf(work, data.X, data.y, folds(seed), 60, seed)
    figures = {"best": search.best_score_, "estimate": search.estimate_.score}
    figures |= {"low": search.estimate_.low, "high": search.estimate_.high}
    found = {name: 100 * value for name, value in figures.items()} | {"test": 100 - data.error(search)}
    for name, confidence in {} if part == "noise" else {"pick": 0.9, "naive": None}.items():
        member = search.front_.pick(min_sensitivity=FLOOR, confidence=confidence)
        found |= _rates(name, member.make_estimator().fit(data.X, data.y), data)
    return found


def _by_learner(runs: pd.DataFrame) -> list[tuple[Any, pd.DataFrame]]:
    return [*runs.groupby("learner", sort=False), ("all", runs)] if len(runs) else []


def _floors(runs: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for rule in ("pick", "goal=", "naive"):
        column = f"{rule} sensitivity"
        for learner, group in _by_learner(runs.dropna(subset=column)) if column in runs else ():
            held = {"floor holds %": 100 * (group[column] >= FLOOR).mean(), "sensitivity %": 100 * group[column].mean()}
            rest = {"specificity %": 100 * group[f"{rule} specificity"].mean()}
            rows.append({"rule": rule, "learner": learner, "runs": len(group)} | held | rest)
    return pd.DataFrame(rows)


def _estimates(runs: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "learner": learner,
            "runs": len(g),
            "test accuracy %": g.test.mean(),
            "best_score_ minus test": mean_and_se(g.best - g.test),
            "estimate_ minus test": mean_and_se(g.estimate - g.test),
            "interval covers %": 100 * g.test.between(g.low, g.high).mean(),
            "interval width": (g.high - g.low).mean(),
        }
        for learner, g in _by_learner(runs)
    )


def _nested(runs: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "learner": learner,
            "runs": len(g),
            "nested minus test": mean_and_se(g.nested - g.test),
            "nested seconds": g["nested seconds"].mean(),
            "estimate_ minus test": mean_and_se(g.estimate - g.test),
            "estimate_ seconds": g["estimate seconds"].mean(),
        }
        for learner, g in _by_learner(runs)
    )


def run(options: Options) -> None:
    """Train on 500 rows, and test on the rest of each set."""
    splits = {"pick": 30, "goal": 10, "noise": 6, "nested": _NESTED_SPLITS}
    cases = [
        {"part": part, "learner": learner, **case}
        for part, n in splits.items()
        for case in options.grid(SETS, n)
        for learner in LEARNERS[: 1 if options.quick else None]
    ]
    runs = options.measure(cases, _measure)
    options.write(
        {
            f"A floor of {FLOOR} on sensitivity": _floors(runs),
            "Estimates of accuracy, in points": _estimates(runs[runs.part == "pick"]),
            "The same on labels that are coin flips": _estimates(runs[runs.part == "noise"]),
            "Beside nested cross-validation": _nested(runs[runs.part == "nested"]),
        }
    )

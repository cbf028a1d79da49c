"""The default winner beside the winner with ``sacrificial=()``."""

from __future__ import annotations

from typing import Any

import pandas as pd
from sklearn.base import clone

from benchmarks.harness import Options, mean_and_se
from benchmarks.runs import Case
from benchmarks.splits import Split, folds, split
from benchmarks.tuners import atsf
from benchmarks.workloads import workload
from data import SLIDES

LEARNERS = {"svm": 10, "knn": 3, "tree": 3}  # and their numbers of splits


def memorization(search: Any, data: Split) -> float:
    """The winner's memorisation in percent, measured afresh on the search's own shuffle if it was not measured."""
    if "memorization" not in search.best_member_.metrics:
        alone = {name: [value] for name, value in search.best_params_.items()}
        search = clone(search).set_params(param_grid=alone, sacrificial="auto", refit=False).fit(data.X, data.y)
    return float(100 * search.best_member_.metrics["memorization"])


def _measure(learner: str, dataset: str, seed: int) -> Case:
    work, data = workload(learner), split(dataset, seed)
    default, without = (atsf(work, data.X, data.y, folds(seed), 60, seed, sacrificial=s) for s in ("auto", ()))
    return {
        "error": data.error(default),
        "error_without": data.error(without),
        "learnt": memorization(default, data),
        "learnt_without": memorization(without, data),
        "archived": 100 * default.cv_results_["in_archive"].mean(),
    }


def run(options: Options) -> None:
    """Search each split twice."""
    cases = [{"learner": name, **case} for name, n in LEARNERS.items() for case in options.grid(SLIDES, n)]
    rows = (
        {
            "learner": learner,
            "runs": len(g),
            "memorisation % without": g.learnt_without.mean(),
            "memorisation % by default": g.learnt.mean(),
            "less by %": 100 * (1 - g.learnt.mean() / g.learnt_without.mean()),
            "test error, default minus without": mean_and_se(g.error - g.error_without),
            "in archive %": g.archived.mean(),
            "most in archive %": g.archived.max(),
        }
        for learner, g in options.measure(cases, _measure).groupby("learner", sort=False)
    )
    options.write({"Sacrificial objectives": pd.DataFrame(rows)})

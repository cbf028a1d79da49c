"""``ensemble=True`` beside the default search."""

from __future__ import annotations

import pandas as pd

from benchmarks.harness import Options, mean_and_se
from benchmarks.runs import Case
from benchmarks.splits import folds, split
from benchmarks.tuners import atsf
from benchmarks.workloads import workload
from data import SLIDES

LEARNERS = {"svm": 10, "tree": 10, "lightgbm": 5, "boosting": 3}  # and their numbers of splits


def _measure(learner: str, dataset: str, seed: int) -> Case:
    work, data = workload(learner), split(dataset, seed)
    single, blend = (atsf(work, data.X, data.y, folds(seed), 60, seed, ensemble=flag) for flag in (False, True))
    members = len(blend.ensemble_.members) if blend.ensemble_ else 1
    return {"single": data.error(single), "blend": data.error(blend), "members": members}


def run(options: Options) -> None:
    """Search each split twice."""
    learners = list(LEARNERS.items())[: 1 if options.quick else None]
    cases = [{"learner": learner, **case} for learner, n in learners for case in options.grid(SLIDES, n)]
    rows = (
        {
            "learner": learner,
            "runs": len(g),
            "default": g.single.mean(),
            "ensemble=True": g.blend.mean(),
            "change": mean_and_se(g.blend - g.single),
            "members": g.members.mean(),
        }
        for learner, g in options.measure(cases, _measure).groupby("learner", sort=False)
    )
    options.write({"Test error %": pd.DataFrame(rows)})

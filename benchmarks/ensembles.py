"""``ensemble=True`` beside the default search."""

import numpy as np
import pandas as pd

from atsf import ATSFSearchCV
from benchmarks.boosting_runs import booster, scoring_for, space_of
from benchmarks.harness import Options, mean_and_se
from benchmarks.runs import Case
from benchmarks.splits import folds, split
from benchmarks.suite import MISLEADING, REPORT, TUNING, problem
from benchmarks.tuners import atsf
from benchmarks.workloads import workload
from data import SLIDES

LEARNERS = {"svm": 5, "tree": 5}  # and their numbers of splits
SECONDS = 20


def _measure(learner: str, dataset: str, seed: int) -> Case:
    work, data = workload(learner), split(dataset, seed)
    single, blend = (atsf(work, data.X, data.y, folds(seed), 60, seed, ensemble=flag) for flag in (False, True))
    members = len(blend.ensemble_.members) if blend.ensemble_ else 1
    return {"single": data.error(single), "blend": data.error(blend), "members": members}


def _measure_at_working_size(dataset: str, seed: int) -> Case:
    data, found = problem(dataset, seed, 300 if dataset in MISLEADING else 10**9), {}
    work, scoring = booster("lightgbm", data.y.dtype.kind != "f").work, scoring_for(data)
    for name, flag in {"single": False, "blend": True}.items():
        search = ATSFSearchCV(work.estimator, space_of(work), scoring=scoring, ensemble=flag, random_state=seed)
        search.set_params(max_time=0.5 if dataset in MISLEADING else SECONDS).fit(data.X, data.y)
        found[name] = -search.score(data.X_test, data.y_test)
    return found


def _at_working_size(options: Options) -> pd.DataFrame:
    sets = [name for kind in (TUNING if options.first_split else REPORT) for name in kind]
    cases = [{"dataset": "outliers", "seed": 0}] if options.quick else options.grid(sets, 2)
    if not len(runs := options.measure(cases, _measure_at_working_size, required=False)):
        return runs
    gaps = 100 * np.log(runs.blend / runs.single)
    return pd.DataFrame(
        [{"runs": len(gaps), "mean": mean_and_se(gaps), "median": gaps.median(), "lower in": int((gaps < 0).sum())}]
    )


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
    title = f"LightGBM at working size, in {SECONDS} seconds: the change in test loss, %"
    options.write({"Test error % on the 30 sets": pd.DataFrame(rows), title: _at_working_size(options)})

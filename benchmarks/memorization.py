"""The default winner beside that of ``sacrificial=()``, and picks under caps beside those from an unraced front."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from atsf import ATSFSearchCV
from benchmarks.harness import Options, mean_and_se
from benchmarks.learners import learners
from benchmarks.runs import Case
from benchmarks.suite import QUICK, REPORT, TUNING, Problem, problem

LEARNERS = ["svm", "knn", "tree"]
CAPS = [0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0]
_ROWS, _TEST_ROWS, _SPLITS = 500, 4000, 10


def memorization(search: Any, data: Any) -> float:
    """The winner's memorisation in percent, measured afresh on the search's own shuffle if it was not measured."""
    if "memorization" not in search.best_member_.metrics:
        alone = {name: [value] for name, value in search.best_params_.items()}
        search = clone(search).set_params(param_grid=alone, sacrificial="auto", refit=False).fit(data.X, data.y)
    return float(100 * search.best_member_.metrics["memorization"])


class _Errors:
    """Test errors in percent. Each setting is fitted once."""

    def __init__(self, data: Problem) -> None:
        self.data, self.X, self.y = data, data.X_test[:_TEST_ROWS], data.y_test[:_TEST_ROWS]
        self._known: dict[str, float] = {}

    def of(self, member: Any) -> float:
        if (key := repr(member.params)) not in self._known:
            self._known[key] = 100 * (1 - member.make_estimator().fit(self.data.X, self.data.y).score(self.X, self.y))
        return self._known[key]

    def under(self, cap: float, search: Any) -> float:
        """A cap that no finalist keeps to leaves only the commonest class to predict."""
        try:
            return self.of(search.front_.pick(max_memorization=cap))
        except ValueError:
            return float(100 * np.mean(self.y != np.bincount(self.data.y).argmax()))


def _measure(learner: str, dataset: str, seed: int) -> Case:
    data = problem(dataset, seed, _ROWS)
    errors, model = _Errors(data), learners()[learner].search_for(classes=True, as_grid=False)
    default = ATSFSearchCV(*model, cv=data.splits, refit=False, random_state=seed).fit(data.X, data.y)
    without = clone(default).set_params(sacrificial=()).fit(data.X, data.y)
    same = [{name: [value] for name, value in params.items()} for params in default.cv_results_["params"]]
    unraced = clone(default).set_params(param_grid=same, race=None).fit(data.X, data.y)
    return {
        "error": errors.of(default.best_member_),
        "error_without": errors.of(without.best_member_),
        "learnt": memorization(default, data),
        "learnt_without": memorization(without, data),
        "capped": np.mean([errors.under(cap, default) for cap in CAPS]),
        "capped_unraced": np.mean([errors.under(cap, unraced) for cap in CAPS]),
        "members": len(default.front_),
        "members_unraced": len(unraced.front_),
    }


def run(options: Options) -> None:
    """Search each split three times."""
    sets = TUNING if options.first_split else REPORT
    splits = options.grid([*sets.two_classes, *sets.more_classes], _SPLITS)
    splits = [{"dataset": QUICK.two_classes[0], "seed": 0}] if options.quick else splits
    runs = options.measure([{"learner": name, **case} for name in LEARNERS for case in splits], _measure)
    groups = [*runs.groupby("learner", sort=False), ("all", runs)]
    winners = (
        {
            "learner": learner,
            "runs": len(g),
            "memorisation % without": g.learnt_without.mean(),
            "memorisation % by default": g.learnt.mean(),
            "less by %": 100 * (1 - g.learnt.mean() / g.learnt_without.mean()),
            "test error, default minus without": mean_and_se(g.error - g.error_without),
        }
        for learner, g in groups
    )
    fronts = (
        {
            "learner": learner,
            "median members": g.members.median(),
            "unraced": g.members_unraced.median(),
            "test error % under caps": g.capped.mean(),
            "minus the unraced front's": mean_and_se(g.capped - g.capped_unraced),
        }
        for learner, g in groups
    )
    options.write({"The winner": pd.DataFrame(winners), "Picks under caps from 0.05 to 1": pd.DataFrame(fronts)})

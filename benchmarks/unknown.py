"""Ten parameters of an estimator that atsf knows nothing of, beside TPE at equal time."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin

from benchmarks.boosting_runs import Job, booster, tune
from benchmarks.harness import Options, mean_and_se
from benchmarks.runs import Case
from benchmarks.suite import problem
from benchmarks.trust import sets_of
from benchmarks.workloads import Range, Workload

_ROWS, _SECONDS = 1500, 10
_NAMES = "abcdefghij"


def _hidden() -> Workload:
    work = booster("lightgbm", True).work
    return work._replace(ranges=work.ranges | {"n_estimators": Range(10, 300, True), "max_depth": Range(2, 12)})


class Disguised(ClassifierMixin, BaseEstimator):
    """LightGBM, with its parameters under other names, so that atsf reads no rounds and shares no work."""

    def __init__(self, **params: Any) -> None:
        self.params = params

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Those that have been set."""
        return dict(self.params)

    def set_params(self, **params: Any) -> Self:
        """Any at all."""
        self.params = self.params | params
        return self

    def fit(self, X: Any, y: Any) -> Self:
        """Each letter stands for one parameter."""
        work = _hidden()
        names = dict(zip(_NAMES, work.ranges, strict=True))
        self.model_ = work.estimator.set_params(**{names[n]: value for n, value in self.params.items()}).fit(X, y)
        self.classes_ = self.model_.classes_
        return self

    def predict(self, X: Any) -> Any:
        """LightGBM's."""
        return self.model_.predict(X)

    def predict_proba(self, X: Any) -> Any:
        """LightGBM's."""
        return self.model_.predict_proba(X)


def _measure(dataset: str, seed: int, rows: int, seconds: float, tuner: str) -> Case:
    work = Workload(Disguised(), dict(zip(_NAMES, _hidden().ranges.values(), strict=True)))
    of = booster("lightgbm", True)._replace(work=work)
    return tune(Job(of, problem(dataset, seed, rows), seed), tuner, seconds)


def run(options: Options) -> None:
    """The peer is Optuna's TPE with median pruning after each fold. The loss is log loss."""
    sets, size = sets_of(options), (200, 0.2) if options.quick else (_ROWS, _SECONDS)
    grid = (
        [{"dataset": "rare class", "seed": 0}]
        if options.quick
        else options.grid(sets.two_classes + sets.more_classes, 3)
    )
    cases = [c | {"rows": size[0], "seconds": size[1], "tuner": t} for c in grid for t in ("atsf", "optuna_folds")]
    runs = options.measure(cases, _measure).pivot(index=["dataset", "seed"], columns="tuner", values=["loss", "took"])
    gaps = 100 * np.log(runs.loss.atsf / runs.loss.optuna_folds)
    line = {"runs": len(gaps), "atsf minus TPE, %": mean_and_se(gaps), "median": gaps.median()}
    line |= {"atsf wins": (gaps < 0).sum(), "atsf, s": runs.took.atsf.mean(), "TPE, s": runs.took.optuna_folds.mean()}
    options.write(
        {
            "Test log loss": pd.DataFrame([line]),
            "By set, %": gaps.groupby("dataset").mean().rename("atsf minus TPE").reset_index(),
        }
    )

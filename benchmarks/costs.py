"""One classifier for each cost ratio, chosen on training rows alone. The time includes every refit."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.metrics import make_scorer
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV, cross_val_predict

from benchmarks import tuners
from benchmarks.harness import Options, geometric_mean, mean_and_se
from benchmarks.runs import Case
from benchmarks.splits import Split, folds, split
from benchmarks.workloads import Workload, workload
from data import SLIDES

RATIOS = [0.2, 0.5, 1, 2, 5]  # a miss of class 1, against a false alarm


def cost(y: Any, predicted: Any, ratio: float) -> float:
    """The cost for each 100 rows, with the two costs scaled to average 1."""
    return float(100 * np.mean((predicted != y) * np.where(y == 1, ratio, 1)) * 2 / (1 + ratio))


def _atsf(work: Workload, data: Split, seed: int, n: int) -> list[Any]:
    front = tuners.atsf(work, data.X, data.y, folds(seed), n, seed, refit=False).front_
    return [front.pick(fn_cost=ratio).make_estimator().fit(data.X, data.y) for ratio in RATIOS]


def _tuned_threshold(work: Workload, data: Split, seed: int, n: int) -> list[Any]:
    """The search goes by AUC, which suits a threshold that is tuned afterwards."""
    search = tuners.random(work, data.X, data.y, folds(seed), n, seed, scoring="roc_auc", refit=False)
    model = clone(work.estimator).set_params(**search.best_params_)
    scorers = [make_scorer(cost, greater_is_better=False, ratio=ratio) for ratio in RATIOS]
    return [TunedThresholdClassifierCV(model, scoring=s, cv=folds(seed)).fit(data.X, data.y) for s in scorers]


def _optuna(sampler: str, work: Workload, data: Split, seed: int, n: int) -> list[Any]:
    import optuna

    def build(params: dict[str, Any]) -> Any:
        model = clone(work.estimator).set_params(**{name: params[name] for name in work.ranges})
        return model, params["threshold"]

    def objective(trial: Any) -> tuple[float, float]:
        model, threshold = build(
            tuners.suggest(trial, work) | {"threshold": trial.suggest_float("threshold", -1.5, 1.5)}
        )
        called = cross_val_predict(model, data.X, data.y, cv=folds(seed), method="decision_function") >= threshold
        return np.mean(~called & (data.y == 1)), np.mean(called & (data.y == 0))

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    samplers = {"tpe": optuna.samplers.TPESampler, "nsga2": partial(optuna.samplers.NSGAIISampler, population_size=20)}
    study = optuna.create_study(directions=["minimize"] * 2, sampler=samplers[sampler](seed=seed))
    study.optimize(objective, n_trials=n)
    chosen = (build(min(study.trials, key=partial(_trial_cost, ratio)).params) for ratio in RATIOS)
    return [FixedThresholdClassifier(model, threshold=threshold).fit(data.X, data.y) for model, threshold in chosen]


def _trial_cost(ratio: float, trial: Any) -> float:
    return float(ratio * trial.values[0] + trial.values[1])


METHODS: dict[str, Callable[[Workload, Split, int, int], list[Any]]] = {
    "atsf": _atsf,
    "tuned-threshold": _tuned_threshold,
    "optuna-tpe": partial(_optuna, "tpe"),
    "optuna-nsga2": partial(_optuna, "nsga2"),
}


def _measure(dataset: str, seed: int, method: str, candidates: int) -> Case:
    data = split(dataset, seed)
    tuners.warm_up("optuna" if method.startswith("optuna") else "atsf")
    start = time.perf_counter()
    models = METHODS[method](workload("svm"), data, seed, candidates)
    seconds = time.perf_counter() - start
    costs = [cost(data.y_test, model.predict(data.X_test), ratio) for model, ratio in zip(models, RATIOS, strict=True)]
    return {"seconds": seconds, "cost": np.mean(costs)}


def run(options: Options) -> None:
    """Tune an RBF SVM for five cost ratios by each method."""
    n = 4 if options.quick else 60
    cases = [case | {"method": method, "candidates": n} for case in options.grid(SLIDES, 2) for method in METHODS]
    table = options.measure(cases, _measure).pivot(index=["dataset", "seed"], columns="method")
    rows = (
        {
            "method": method,
            "runs": int(table.cost[method].count()),
            "test cost": table.cost[method].mean(),
            "atsf minus this": mean_and_se(table.cost.atsf - table.cost[method]) if method != "atsf" else "",
            "seconds": geometric_mean(table.seconds[method]),
            "times atsf's": geometric_mean(table.seconds[method] / table.seconds.atsf),
        }
        for method in METHODS
        if {method, "atsf"} <= set(table.cost)
    )
    options.write({f"Test cost for each 100 rows, averaged over the ratios {RATIOS}": pd.DataFrame(rows)})

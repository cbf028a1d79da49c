"""One run of the boosting study: the boosters, their spaces and the peers."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.metrics import get_scorer, log_loss, root_mean_squared_error
from sklearn.model_selection import train_test_split

from atsf import ATSFSearchCV
from benchmarks.runs import Case
from benchmarks.suite import MISLEADING, Problem, problem
from benchmarks.tuners import suggest
from benchmarks.workloads import Range, Workload, log

_PATIENCE = 50


class Booster(NamedTuple):
    """A library's estimator with its usual space, and how to stop it early."""

    name: str
    work: Workload
    rounds_after: Callable[[Any, Any, Any, Any, Any], int]  # fits a model with a validation set


def _lightgbm_rounds(model: Any, X: Any, X_held: Any, y: Any, y_held: Any) -> int:
    from lightgbm import early_stopping

    model.fit(X, y, eval_X=X_held, eval_y=y_held, callbacks=[early_stopping(_PATIENCE, verbose=False)])
    return int(model.best_iteration_)


def _xgboost_rounds(model: Any, X: Any, X_held: Any, y: Any, y_held: Any) -> int:
    model.set_params(early_stopping_rounds=_PATIENCE).fit(X, y, eval_set=[(X_held, y_held)], verbose=False)
    return int(model.best_iteration) + 1


def _catboost_rounds(model: Any, X: Any, X_held: Any, y: Any, y_held: Any) -> int:
    return int(model.fit(X, y, eval_set=(X_held, y_held), early_stopping_rounds=_PATIENCE).tree_count_)


def booster(name: str, classes: bool) -> Booster:
    """By the name of its library, which is imported only now."""
    role, common = (
        "Classifier" if classes else "Regressor",
        {"n_estimators": Range(30, 1500, True), "learning_rate": log(0.005, 0.3)},
    )
    shares = {
        "subsample": Range(0.5, 1.0),
        "colsample_bytree": Range(0.3, 1.0),
        "reg_alpha": log(1e-3, 10),
        "reg_lambda": log(1e-3, 30),
    }
    ranges: dict[str, Any]
    if name == "lightgbm":
        import lightgbm

        model = getattr(lightgbm, "LGBM" + role)(verbose=-1, n_jobs=1, subsample_freq=1, random_state=0)
        ranges = {
            "num_leaves": Range(4, 256, True),
            "min_child_samples": Range(2, 100, True),
            "min_child_weight": log(1e-3, 10),
        }
        return Booster(name, Workload(model, common | shares | ranges), _lightgbm_rounds)
    if name == "xgboost":
        import xgboost

        ranges = {"max_depth": Range(2, 10), "min_child_weight": log(0.1, 50), "gamma": log(1e-4, 3)}
        return Booster(
            name,
            Workload(getattr(xgboost, "XGB" + role)(n_jobs=1, random_state=0), common | shares | ranges),
            _xgboost_rounds,
        )
    import catboost

    model = getattr(catboost, "CatBoost" + role)(verbose=0, thread_count=1, allow_writing_files=False, random_state=0)
    ranges = {
        "depth": Range(3, 9),
        "l2_leaf_reg": log(0.1, 30),
        "random_strength": log(0.01, 10),
        "rsm": Range(0.3, 1.0),
    }
    return Booster(name, Workload(model, common | ranges), _catboost_rounds)


def scoring_for(data: Problem) -> str:
    """Log loss for classes, and the root of the mean squared error for numbers."""
    return "neg_root_mean_squared_error" if data.y.dtype.kind == "f" else "neg_log_loss"


@dataclass
class Job:
    """A booster to tune on one split. Optuna knows nothing of the limit, so its study goes on from a shorter one."""

    of: Booster
    data: Problem
    seed: int
    study: Any = None
    spent: float = 0.0

    def best_trial(self, objective: Callable[[Any], float], seconds: float) -> Any:
        """The best trial of those that start within the limit."""
        import optuna

        optuna.logging.set_verbosity(optuna.logging.ERROR)
        sampler, pruner = optuna.samplers.TPESampler(seed=self.seed), optuna.pruners.MedianPruner()
        self.study = self.study or optuna.create_study(direction="maximize", sampler=sampler, pruner=pruner)
        start = time.perf_counter()
        self.study.optimize(objective, timeout=max(seconds - self.spent, 0))
        self.spent += time.perf_counter() - start
        return self.study.best_trial


def optuna_folds(job: Job, seconds: float) -> Any:
    """TPE, with median pruning after each fold. The trial under way at the limit and the refit come on top."""
    import optuna

    of, data = job.of, job.data
    scorer = get_scorer(scoring_for(data))

    def objective(trial: Any) -> float:
        model, scores = clone(of.work.estimator).set_params(**suggest(trial, of.work)), []
        for step, (train, test) in enumerate(data.splits):
            scores.append(scorer(clone(model).fit(data.X[train], data.y[train]), data.X[test], data.y[test]))
            trial.report(float(np.mean(scores)), step)
            if trial.should_prune():
                raise optuna.TrialPruned
        return float(np.mean(scores))

    return clone(of.work.estimator).set_params(**job.best_trial(objective, seconds).params).fit(data.X, data.y)


def optuna_holdout(job: Job, seconds: float) -> Any:
    """TPE on one holdout, which stops each fit early. The refit has the rounds that the best trial stopped at."""
    of, data = job.of, job.data
    strata, scorer = None if data.y.dtype.kind == "f" else data.y, get_scorer(scoring_for(data))
    parts, ranges = (
        train_test_split(data.X, data.y, test_size=0.2, stratify=strata, random_state=job.seed),
        dict(of.work.ranges),
    )
    most: Any = ranges.pop("n_estimators")

    def objective(trial: Any) -> float:
        model = clone(of.work.estimator).set_params(
            n_estimators=most.high, **suggest(trial, of.work._replace(ranges=ranges))
        )
        trial.set_user_attr("rounds", of.rounds_after(model, *parts))
        return float(scorer(model, parts[1], parts[3]))

    best = job.best_trial(objective, seconds)
    return (
        clone(of.work.estimator).set_params(n_estimators=best.user_attrs["rounds"], **best.params).fit(data.X, data.y)
    )


def flaml(job: Job, seconds: float) -> Any:
    """FLAML's AutoML for the one library, in its own space."""
    from flaml import AutoML

    of, data = job.of, job.data
    task, metric = ("regression", "rmse") if data.y.dtype.kind == "f" else ("classification", "log_loss")
    model, name = AutoML(), "lgbm" if of.name == "lightgbm" else of.name
    model.fit(
        data.X,
        data.y,
        task=task,
        metric=metric,
        estimator_list=[name],
        time_budget=seconds,
        n_jobs=1,
        seed=job.seed,
        verbose=0,
    )
    return model


def space_of(work: Workload) -> dict[str, Any]:
    """Whole numbers on a log scale go to atsf as a sorted list."""
    spans = {name: r for name, r in work.ranges.items() if isinstance(r, Range) and r.integer and r.log}
    return work.space | {
        name: np.unique(np.geomspace(r.low, r.high, 60).round().astype(int)).tolist() for name, r in spans.items()
    }


def atsf(job: Job, seconds: float) -> Any:
    """The default search, whose limit includes the refit."""
    settings: dict[str, Any] = {"scoring": scoring_for(job.data), "max_time": seconds, "random_state": job.seed}
    return ATSFSearchCV(job.of.work.estimator, space_of(job.of.work), **settings).fit(job.data.X, job.data.y)


TUNERS = {tuner.__name__: tuner for tuner in (atsf, optuna_folds, optuna_holdout, flaml)}


def tune(job: Job, tuner: str, seconds: float) -> Case:
    """The test loss of a tuner's model, and the seconds that it took."""
    data, start = job.data, time.perf_counter() - job.spent
    model = TUNERS[tuner](job, seconds)
    took = time.perf_counter() - start
    if data.y.dtype.kind != "f":
        return {"took": took, "loss": log_loss(data.y_test, model.predict_proba(data.X_test))}
    return {"took": took, "loss": root_mean_squared_error(data.y_test, model.predict(data.X_test))}


@cache
def _job(library: str, dataset: str, seed: int, tuner: str) -> Job:
    data = problem(dataset, seed, 300 if dataset in MISLEADING else 10**9)
    return Job(booster(library, data.y.dtype.kind != "f"), data, seed)


def measure(library: str, dataset: str, seed: int, seconds: float, tuner: str) -> Case:
    """Tune on 65% of a set's rows. A job's limits must come in rising order."""
    return tune(_job(library, dataset, seed, tuner), tuner, seconds)

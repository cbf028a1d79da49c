"""Each tuner as one function: ``(workload, X, y, cv, n_candidates, seed)`` to a refitted model."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.linear_model import Lasso, LassoCV, LogisticRegressionCV, Ridge, RidgeCV
from sklearn.model_selection import HalvingRandomSearchCV, RandomizedSearchCV, check_cv, cross_val_score
from sklearn.utils import _safe_indexing

from benchmarks.splits import folds, split
from benchmarks.workloads import Range, Workload, workload


def atsf(work: Workload, X: Any, y: Any, cv: Any, n: int, seed: int, **settings: Any) -> Any:
    """ATSFSearchCV, with its defaults unless ``settings`` are given."""
    from atsf import ATSFSearchCV  # TPOT's environment uses this module without atsf

    return ATSFSearchCV(work.estimator, work.space, n_iter=n, cv=cv, random_state=seed, **settings).fit(X, y)


def random(work: Workload, X: Any, y: Any, cv: Any, n: int, seed: int, **settings: Any) -> Any:
    """RandomizedSearchCV."""
    return RandomizedSearchCV(work.estimator, work.space, n_iter=n, cv=cv, random_state=seed, **settings).fit(X, y)


def halving(work: Workload, X: Any, y: Any, cv: Any, n: int, seed: int) -> Any:
    """HalvingRandomSearchCV, with its last round on all rows."""
    search = HalvingRandomSearchCV(
        work.estimator,
        work.space,
        n_candidates=n,
        min_resources="exhaust",
        return_train_score=False,
        cv=cv,
        random_state=seed,
    )
    return search.fit(X, y)


def suggest(trial: Any, work: Workload) -> dict[str, Any]:
    """Draw a workload's parameters from an Optuna trial."""
    return {
        name: (trial.suggest_int if r.integer else trial.suggest_float)(name, r.low, r.high, log=r.log)
        if isinstance(r, Range)
        else trial.suggest_categorical(name, r)
        for name, r in work.ranges.items()
    }


def optuna(work: Workload, X: Any, y: Any, cv: Any, n: int, seed: int) -> Any:
    """Optuna's TPE, with median pruning after each fold."""
    import optuna

    splits = list(check_cv(cv).split(X, y))

    def objective(trial: Any) -> float:
        params, scores = suggest(trial, work), []
        for step, (train, test) in enumerate(splits):
            model = clone(work.estimator).set_params(**params).fit(_safe_indexing(X, train), y[train])
            scores.append(model.score(_safe_indexing(X, test), y[test]))
            trial.report(float(np.mean(scores)), step)
            if trial.should_prune():
                raise optuna.TrialPruned
        return float(np.mean(scores))

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(
        direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed), pruner=optuna.pruners.MedianPruner()
    )
    study.optimize(objective, n_trials=n)
    return clone(work.estimator).set_params(**study.best_params).fit(X, y)


def flaml(work: Workload, X: Any, y: Any, cv: Any, n: int, seed: int) -> Any:
    """FLAML's BlendSearch."""
    import optuna
    from flaml import BlendSearch, tune

    def domain(r: Any) -> Any:
        if not isinstance(r, Range):
            return tune.choice(r)
        if r.integer:
            return tune.randint(r.low, r.high + 1)
        return (tune.loguniform if r.log else tune.uniform)(r.low, r.high)

    def objective(params: dict[str, Any]) -> dict[str, float]:
        return {"score": cross_val_score(clone(work.estimator).set_params(**params), X, y, cv=cv).mean()}

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    space = {name: domain(r) for name, r in work.ranges.items()}
    searcher = BlendSearch(metric="score", mode="max", space=space, num_samples=n, seed=seed)
    best = tune.run(objective, search_alg=searcher, metric="score", mode="max", num_samples=n, verbose=0).best_config
    return clone(work.estimator).set_params(**best).fit(X, y)


def genetic(work: Workload, X: Any, y: Any, cv: Any, n: int, seed: int) -> Any:
    """GASearchCV. A generation breeds twice the population, so a fifth of ``n`` and two generations make ``n``."""
    from sklearn_genetic import GASearchCV
    from sklearn_genetic.space import Categorical, Continuous, Integer

    def domain(r: Any) -> Any:
        if not isinstance(r, Range):
            return Categorical(r, random_state=seed)
        if r.integer:
            return Integer(r.low, r.high, random_state=seed)
        return Continuous(r.low, r.high, "log-uniform" if r.log else "uniform", random_state=seed)

    space = {name: domain(r) for name, r in work.ranges.items()}
    search = GASearchCV(work.estimator, cv=cv, param_grid=space, population_size=n // 5, generations=2, verbose=False)
    return search.fit(X, y)


def path(work: Workload, X: Any, y: Any, cv: Any, n: int, seed: int) -> Any:
    """The linear model's own search, along ``n`` penalties from the same range."""
    (span,) = (r for r in work.ranges.values() if isinstance(r, Range))
    penalties = np.geomspace(span.low, span.high, n)
    if isinstance(work.estimator, Ridge | Lasso):
        return (RidgeCV if isinstance(work.estimator, Ridge) else LassoCV)(alphas=penalties, cv=cv).fit(X, y)
    return LogisticRegressionCV(Cs=penalties, cv=cv, max_iter=work.estimator.max_iter, scoring="accuracy").fit(X, y)


def leave_one_out(work: Workload, X: Any, y: Any, cv: Any, n: int, seed: int) -> Any:
    """RidgeCV by its formula for leaving one row out, which needs no folds."""
    return path(work, X, y, None, n, seed)


TUNERS: dict[str, Callable[..., Any]] = {
    f.__name__: f for f in (atsf, random, halving, optuna, flaml, genetic, path, leave_one_out)
}


@cache
def warm_up(tuner: str) -> None:
    """Run a tuner once, so that no timing includes its imports."""
    data = split("quick", 0)
    work = workload("ridge" if tuner in ("path", "leave_one_out") else "svm")
    TUNERS[tuner](work, data.X[:100], data.y[:100], folds(0), 45 if tuner == "atsf" else 15, 0)

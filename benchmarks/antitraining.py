"""Study 1: the strategies of Ditzler's anti-training slides, judged honestly and by the slides' own protocol."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from sklearn.metrics import f1_score
from sklearn.model_selection import StratifiedKFold

from atsf import NSGA2, ATSFSearchCV
from atsf.problem.jobs import Job, Portion
from atsf.problem.objectives import Objectives
from atsf.search.checks import define_problem
from atsf.search.wiring import build_evaluator
from benchmarks import automl, statistics
from benchmarks.harness import Options, mean_and_se
from benchmarks.memorization import memorization
from benchmarks.runs import Case
from benchmarks.splits import MAX_TRAIN, Split, folds, split
from benchmarks.tuners import atsf, warm_up
from benchmarks.workloads import Workload, workload
from data import SLIDES

# Means over the 30 sets of the slides' two tables: error, macro F-score, and mean rank by error without TPOT.
PUBLISHED = pd.DataFrame(
    {
        "error": [19.34, 18.33, 18.07, 17.88, 21.17, 23.39],
        "F-score": [71.68, 73.16, 74.26, 74.11, 71.05, 75.57],
        "rank": [3.7, 2.8, 2.4, 2.1, 4.1, np.nan],
    },
    index=["None", "F1", "F2", "F3", "Fmin", "TPOT"],
)


# As in the slides, every candidate is evaluated in full, and the population is 25.
_SLIDES = {"race": None, "optimizer": NSGA2(25, 25)}
STRATEGIES: dict[str, dict[str, Any]] = {
    "None": _SLIDES | {"objectives": ["error"], "sacrificial": ()},
    "F1": _SLIDES | {"objectives": ["error"], "sacrificial": ["error"]},
    "F2": _SLIDES | {"sacrificial": ["error"]},
    "F3": _SLIDES,
    "control": _SLIDES | {"objectives": ["error"], "sacrificial": ["error"]},
    **{
        f"annealing {beta}": {"race": None, "optimizer": "annealing", "sacrificial_weight": beta}
        | {"objectives": ["error"], "sacrificial": ["error"] if beta else ()}
        for beta in (0, 0.5, "auto")
    },
    "default": {},
}
UNCAPPED = "default, all rows"
OTHER_LEARNERS = {"tree": 1, "knn": 1, "logistic": 1}  # and their numbers of splits
_RESTARTS, _EVALUATIONS = 3, 20


@contextmanager
def _random_sacrifice(seed: int) -> Iterator[None]:
    """Replace the sacrificial error with a random number of the same range."""
    rng = np.random.default_rng(seed)
    with patch.object(Objectives, "on_shuffled", lambda *_: {"sacrificial_error": rng.uniform(0, 0.5)}):
        yield


def _fmin(work: Workload, data: Split, seed: int) -> Any:
    """Nelder-Mead with restarts on 10-fold cross-validation, in log space. It gets atsf's fast SVM fits too."""
    cv, rng = StratifiedKFold(10, shuffle=True, random_state=seed), np.random.default_rng(seed)
    search = ATSFSearchCV(work.estimator, work.space, cv=cv)
    problem = define_problem(search, data.X, data.y, {}, seed, seeded=True)
    evaluator = build_evaluator(search, problem, _RESTARTS * _EVALUATIONS)
    bounds = np.log([source.support() for source in work.space.values()])

    def params(point: np.ndarray) -> dict[str, float]:
        return dict(zip(work.space, np.exp(point).tolist(), strict=True))

    def error(point: np.ndarray) -> float:
        jobs = [Job(problem.space.setting(params(point)), Portion(fold)) for fold in range(10)]
        return 1 - float(np.mean([outcome.scores["score"] for outcome in evaluator.run(evaluator.batches(jobs))]))

    def descend() -> Any:
        simplex = rng.uniform(bounds[:, 0], bounds[:, 1], (3, 2))  # a small simplex would sit still on plateaus
        options = {"initial_simplex": simplex, "maxfev": _EVALUATIONS}
        return minimize(error, simplex[0], method="Nelder-Mead", bounds=bounds, options=options)

    best = min((descend() for _ in range(_RESTARTS)), key=lambda result: result.fun)
    return problem.builder.build(params(best.x)).fit(data.X, data.y)


def _on_test(model: Any, data: Split) -> tuple[float, float]:
    predicted = model.predict(data.X_test)
    return 100 * np.mean(predicted != data.y_test), 100 * f1_score(data.y_test, predicted, average="macro")


def _measure(learner: str, dataset: str, seed: int, strategy: str, n: int = 60) -> Case:
    work, data = workload(learner), split(dataset, seed, None if strategy == UNCAPPED else MAX_TRAIN)
    warm_up("atsf")
    start = time.perf_counter()
    with _random_sacrifice(seed) if strategy == "control" else nullcontext():
        if strategy == "Fmin":
            model = _fmin(work, data, seed)
        else:
            model = atsf(work, data.X, data.y, folds(seed), n, seed, **STRATEGIES.get(strategy, {}))
    seconds, honest = time.perf_counter() - start, _on_test(model, data)
    members = getattr(model, "front_", []) if learner == "svm" and strategy != UNCAPPED else []
    others = [_on_test(m.make_estimator().fit(data.X, data.y), data) for m in members if m.index != model.best_index_]
    found = dict(zip(["error", "f_score", "best_error", "best_f_score"], honest + min([honest, *others]), strict=True))
    learnt = np.nan if strategy in ("Fmin", UNCAPPED) else memorization(model, data)
    return found | {"seconds": seconds, "members": len(others) + 1, "memorization": learnt}


def _errors(runs: pd.DataFrame, column: str) -> pd.DataFrame:
    return runs.pivot_table(column, "dataset", "strategy", sort=False).dropna(axis=1)


def _overview(runs: pd.DataFrame) -> pd.DataFrame:
    paired = runs.pivot(index=["dataset", "seed"], columns="strategy", values="error")
    rows = (
        {
            "strategy": name,
            "runs": len(g),
            "error %": g.error.mean(),
            "minus None": mean_and_se(paired[name] - paired["None"]) if "None" in paired else "",
            "F-score": g.f_score.mean(),
            "memorisation %": g.memorization.mean(),
            "seconds on the first split": g.seconds[g.seed == runs.seed.min()].mean(),
        }
        for name, g in runs.groupby("strategy", sort=False)
    )
    return pd.DataFrame(rows)


def _protocols(runs: pd.DataFrame) -> pd.DataFrame:
    means = runs.groupby("strategy", sort=False).mean(numeric_only=True)
    columns = {"front size": means.members}
    for name, prefix in {"honest": "", "best on test": "best_"}.items():
        columns[f"{name}: error"], columns[f"{name}: F-score"] = means[f"{prefix}error"], means[f"{prefix}f_score"]
        columns[f"{name}: rank"] = statistics.mean_ranks(_errors(runs, f"{prefix}error"))
    table = pd.DataFrame(columns, means.index).join(PUBLISHED.add_prefix("slides: "))
    return table.rename_axis("strategy").reset_index()


def _tests(runs: pd.DataFrame) -> dict[str, pd.DataFrame]:
    tables = {}
    for name, column in {"Honest": "error", "Best on test": "best_error"}.items():
        errors = _errors(runs, column)
        title = f"{name}: Nemenyi's p-values (Friedman's p = {statistics.friedman(errors):.2g})"
        tables[title] = statistics.nemenyi(errors).rename_axis("").reset_index()
        five = errors[errors.columns.intersection(PUBLISHED.index[:5], sort=False)]
        title = f"{name}: mean ranks among the slides' five (Friedman's p = {statistics.friedman(five):.2g})"
        tables[title] = statistics.mean_ranks(five).to_frame().T
    return tables


def _with_tpot(options: Options, runs: pd.DataFrame) -> pd.DataFrame:
    """The first split, which is all that TPOT is run on."""
    cases = automl.tpot_cases(options)
    tpot = options.measure(cases, automl.measure, automl.can_run, required=False)
    if tpot.empty:
        return pd.DataFrame()
    both = pd.concat([runs, tpot.assign(strategy="TPOT")])
    both = both[(both.seed == options.first_split) & both.dataset.isin(tpot.dataset)]
    ranks = statistics.mean_ranks(_errors(both, "error"))
    return _overview(both).drop(columns="memorisation %").join(ranks.rename("rank"), on="strategy")


def run(options: Options) -> None:
    """Run every strategy on the slides' sets."""
    names = [*STRATEGIES, "Fmin", UNCAPPED]
    cases = [{"learner": "svm", **case, "strategy": name} for case in options.grid(SLIDES, 10) for name in names]
    for learner, splits in {} if options.quick else OTHER_LEARNERS.items():
        chosen = ("None", "F1", "F2", "F3", "default")
        cases += [{"learner": learner, **case, "strategy": s} for case in options.grid(SLIDES, splits) for s in chosen]
    runs = options.measure([case | {"n": 6} for case in cases] if options.quick else cases, _measure)
    tables = {f"Honest, {learner}": _overview(group) for learner, group in runs.groupby("learner", sort=False)}
    svm = runs[(runs.learner == "svm") & (runs.strategy != UNCAPPED)]
    if _errors(svm, "error").shape[1] == len(names) - 1:
        tables |= {"The two protocols, and the slides' figures": _protocols(svm)} | _tests(svm)
        tables[f"Honest, with TPOT at {automl.TPOT_SECONDS} seconds"] = _with_tpot(options, svm)
        tables["Honest error % by data set"] = _errors(svm, "error").reset_index()
        diagrams = {"Honest": _errors(svm, "error"), "Best on test": _errors(svm, "best_error")}
        statistics.draw_critical_differences(diagrams, options.path("antitraining.png"))
    options.write(tables)

"""``portfolio()`` with ``ensemble=True`` beside FLAML's AutoML and TPOT, each on one core.

TPOT pins its own dependencies, so install it in an environment of its own and run ``--only tpot`` there.
"""

import time
from functools import cache
from importlib.util import find_spec
from typing import Any

import pandas as pd
from sklearn.metrics import f1_score

from benchmarks.harness import Options, mean_and_se
from benchmarks.runs import Case
from benchmarks.splits import split
from data import SLIDES

FRAMES = ["credit_data", "attrition", "mlc_churn"]
TPOT_SECONDS = 60


def _atsf(X: Any, y: Any, seconds: float, seed: int) -> Any:
    from atsf import ATSFSearchCV, portfolio

    return ATSFSearchCV(*portfolio(), max_time=seconds, ensemble=True, random_state=seed).fit(X, y)


def _flaml(X: Any, y: Any, seconds: float, seed: int) -> Any:
    from flaml import AutoML

    if isinstance(X, pd.DataFrame):  # FLAML knows text columns by the object type
        X, y = X.astype(dict.fromkeys(X.select_dtypes("str"), object)), y.astype(object)
    model = AutoML()
    model.fit(X, y, task="classification", metric="accuracy", time_budget=seconds, n_jobs=1, seed=seed, verbose=0)
    return model


def _tpot(X: Any, y: Any, seconds: float, seed: int) -> Any:
    from tpot import TPOTClassifier

    limits = {"max_time_mins": seconds / 60, "max_eval_time_mins": seconds / 240}
    return TPOTClassifier(scorers=["accuracy"], cv=5, n_jobs=1, random_state=seed, verbose=0, **limits).fit(X, y)


SYSTEMS = {"atsf": _atsf, "flaml": _flaml, "tpot": _tpot}


@cache
def _warm_up(system: str) -> None:
    data = split("quick", 0)
    if system != "tpot":
        SYSTEMS[system](data.X, data.y, 1, 0)


def measure(dataset: str, seed: int, system: str, budget: float) -> Case:
    """One system's test figures on one split."""
    data = split(dataset, seed) if dataset not in FRAMES else split(dataset, seed, None)
    _warm_up(system)
    start = time.perf_counter()
    model = SYSTEMS[system](data.X, data.y, budget, seed)
    seconds = time.perf_counter() - start
    f_score = 100 * f1_score(data.y_test, model.predict(data.X_test), average="macro")
    return {"seconds": seconds, "error": data.error(model), "f_score": f_score}


def can_run(case: Case) -> bool:
    """Whether a case's system is installed."""
    return find_spec(case["system"]) is not None


def tpot_cases(options: Options) -> list[Case]:
    """TPOT's runs: one split of each set."""
    once = [case for case in options.grid(SLIDES, 1) if case["seed"] == options.first_split]
    return [case | {"system": "tpot", "budget": TPOT_SECONDS} for case in once if not options.quick]


def _compare(runs: pd.DataFrame) -> pd.DataFrame:
    errors = runs.pivot(index=["dataset", "seed"], columns=["system", "budget"], values="error")
    ours, rows = errors["atsf"].iloc[:, 0], []
    for (system, budget), group in runs.groupby(["system", "budget"]):
        theirs = errors[system, budget].dropna()
        rows.append(
            {
                "system": system,
                "seconds given": budget,
                "mean seconds taken": group.seconds.mean(),
                "most seconds taken": group.seconds.max(),
                "runs": len(group),
                "test error %": theirs.mean(),
                "atsf on the same splits": ours[theirs.index].mean(),
                "atsf minus this": mean_and_se(ours - theirs) if system != "atsf" else "",
            }
        )
    return pd.DataFrame(rows)


def run(options: Options) -> None:
    """Run each system for its time, and compare test errors split by split."""
    seconds, splits = 0.3 if options.quick else 5, options.grid(SLIDES + FRAMES, 3)
    cases = [case | {"system": system, "budget": seconds} for case in splits for system in ("atsf", "flaml")]
    cases += [case | {"system": "flaml", "budget": 4 * seconds} for case in tpot_cases(options)] + tpot_cases(options)
    runs = options.measure(cases, measure, can_run)
    if "atsf" in set(runs.system):
        groups = runs.groupby(runs.dataset.where(runs.dataset.isin(FRAMES), "The slides' sets"), sort=False)
        options.write({name: _compare(group) for name, group in groups})

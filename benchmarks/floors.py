"""Do floors and caps hold on large test sets, for the model that ships?

To measure 0.1.0 beside it, run ``--only 0.1.0`` with that release of the package in place of this one.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import precision_score, recall_score

import atsf
from benchmarks.harness import Options, mean_and_se
from benchmarks.runs import Case
from benchmarks.suite import Problem
from benchmarks.trust import rows_of, search_for, sets_of, taking_turns

ROWS = 800
_OTHER = {"sensitivity": "specificity", "specificity": "sensitivity", "precision": "sensitivity"}
_GAP, _CAP = "demographic_parity_difference", 0.08


def _rates(model: Any, data: Problem) -> Case:
    truth, called = data.y_test == 1, model.predict(data.X_test) == 1
    specificity, sensitivity = recall_score(truth, called, average=None)
    return {"sensitivity": sensitivity, "specificity": specificity, "precision": precision_score(truth, called)}


def _measure(kind: str, learner: str, dataset: str, seed: int, system: str) -> Case:
    """Every third run gives one floor to the search, and an ensemble gets one in each. The others are picked."""
    data = rows_of(dataset, seed, ROWS)
    found: Case = {}
    floors = {"sensitivity": 0.9, "specificity": 0.95, "precision": min(2 * np.mean(data.y == 1), 0.8)}
    search = search_for(learner, data, seed, pos_label=1, **({"calibrate": True} if kind == "calibrated" else {}))
    for i, (name, floor) in enumerate(floors.items()):
        goal, steered = atsf.Goal(**{f"min_{name}": floor}), learner == "ensemble" or seed % 9 == 3 * i
        try:
            if steered or not hasattr(search, "front_"):
                search.set_params(goal=goal if steered else None, refit=steered).fit(data.X, data.y, **data.fit_params)
            model = search if steered else search.front_.pick(goal).make_estimator().fit(data.X, data.y)
        except ValueError:  # too few rows support the floor, and the error says so
            continue
        rates = _rates(model, data)
        found |= {f"{name} held": bool(rates[name] >= floor), f"{name} other": rates[_OTHER[name]]}
    return found


def _measure_gap(learner: str, dataset: str, seed: int) -> Case:
    """The two groups are those of the column of two values that says most about the class, among the even ones."""
    data = rows_of(dataset, seed, 3 * ROWS)
    sides = np.median(data.X, axis=0) < data.X
    column = int(
        np.argmax([abs(data.y[side].mean() - data.y.mean()) if 0.2 < side.mean() < 0.8 else 0 for side in sides.T])
    )
    search = search_for(learner, data, seed, objectives=["error", _GAP], refit=False)
    front = search.fit(data.X, data.y, sensitive_features=sides[:, column]).front_
    groups, found = data.X_test[:, column] > np.median(data.X[:, column]), {}
    for name, member in {"free": front.pick(fn_cost=3), "capped": front.pick(fn_cost=3, at_most={_GAP: _CAP})}.items():
        called, estimate = member.make_estimator().fit(data.X, data.y).predict(data.X_test), member.estimate[_GAP]
        found[name] = abs(called[groups].mean() - called[~groups].mean())
    return found | {"estimate": estimate.score, "low": estimate.low, "high": estimate.high}


def _cases(options: Options) -> Iterator[Case]:
    sets, mixed = sets_of(options), ["logistic", "svm", "extra trees"]
    kinds = {name: (sets.two_classes, [name]) for name in ("logistic", "svm", "forest", "lightgbm", "ensemble", "tree")}
    kinds |= {"with groups": (["visits"], mixed), "one class among many": (sets.more_classes, mixed)}
    kinds |= {"calibrated": (sets.two_classes, mixed)}
    for kind, (datasets, names) in list(kinds.items())[: 1 if options.quick else None]:
        systems = ["atsf", *["0.1.0"] * (kind in ("logistic", "svm") and not (options.quick or options.first_split))]
        for case in taking_turns(options, datasets, names):
            yield from ({"kind": kind, **case, "system": system} for system in systems)


def _floors(runs: pd.DataFrame) -> pd.DataFrame:
    def line(kind: Any, group: pd.DataFrame) -> Case:
        found = {"kind": kind, "runs": len(group)}
        for name, other in _OTHER.items():
            if len(held := group.get(f"{name} held", pd.Series()).dropna()):
                found[f"{name} holds %"] = f"{100 * held.mean():.0f} of {len(held)}"
                found[f"{other} at the {name} floor %"] = 100 * group[f"{name} other"].mean()
        return found | {"all hold %": 100 * group.filter(like="held").stack().dropna().mean()}

    ours, old = runs[runs.system == "atsf"], runs[runs.system != "atsf"]
    groups = [*ours.groupby("kind", sort=False), ("pooled", ours)]
    return pd.DataFrame([line(*pair) for pair in groups] + [line(f"{k}, 0.1.0", g) for k, g in old.groupby("kind")])


def _gaps(runs: pd.DataFrame) -> pd.DataFrame:
    line = {"runs": len(runs), "test gap with no cap": runs.free.mean(), "with it": runs.capped.mean()}
    line |= {"estimate minus test": mean_and_se(runs.estimate - runs.capped, 3)}
    line |= {
        "below the interval's top %": 100 * (runs.capped <= runs.high).mean(),
        "below the cap %": 100 * (runs.capped <= _CAP).mean(),
        "interval covers %": 100 * runs.capped.between(runs.low, runs.high).mean(),
    }
    return pd.DataFrame([line])


def run(options: Options) -> None:
    """Train on 800 rows, and test on up to 10,000."""
    release = "atsf" if hasattr(atsf, "load") else "0.1.0"
    tables = {
        "Floors at confidence 0.9": _floors(
            options.measure(_cases(options), _measure, lambda c: c["system"] == release)
        )
    }
    if release == "atsf":
        cases = taking_turns(options, sets_of(options).two_classes, ["logistic", "tree"])
        if len(gaps := options.measure(cases, _measure_gap, required=False)):
            tables[f"A cap of {_CAP} on the gap in the share called positive"] = _gaps(gaps)
    options.write(tables)

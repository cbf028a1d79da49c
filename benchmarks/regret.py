"""Regret: the default search's test loss, less that of full cross-validation of the same candidates."""

import itertools
import zlib
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.metrics import get_scorer
from sklearn.utils.validation import has_fit_parameter

from atsf import ATSFSearchCV
from benchmarks.harness import Options, mean_and_se
from benchmarks.learners import Learner, learners
from benchmarks.runs import Case
from benchmarks.suite import QUICK, REPORT, TUNING, Problem, Sets, problem

IN_POINTS = ("accuracy", "roc_auc", "f1", "average_precision")  # the others are losses, compared in percent
ERRORS = ("neg_mean_squared_error", "neg_mean_absolute_error")
_RUNS = {"quick": 48, "slow": 14}  # on small data, for each learner
_MORE_RUNS = {
    **dict.fromkeys(("svm", "knn", "tree"), 360),
    **dict.fromkeys(("logistic", "ridge", "lasso", "elastic net"), 180),
    **dict.fromkeys(("linear svm", "sgd"), 96),
    **dict.fromkeys(("lightgbm", "xgboost", "forest", "extra trees"), 44),
}
_OTHER_STREAM = ("tree", "forest", "extra trees", "gradient boosting")  # a race's fits of these are not the estimator's
_SLOW_CANDIDATES = 16
_BLOCKS = 20  # of the test rows, from which a paired standard error comes
# learner, data set, training rows, scoring
_LARGE = [
    ("tree", "diamonds", 35_000, ERRORS[0]),
    ("tree", "letter", 13_000, "accuracy"),
    ("tree", "nassCDS", 17_000, "roc_auc"),
    ("tree", "rwm5yr", 12_000, ERRORS[1]),
    ("knn", "adult_test", 6000, "f1"),
    ("svm", "adult_test", 6000, "accuracy"),
    ("logistic", "lending_club", 6400, "average_precision"),
    ("ridge", "diamonds", 35_000, ERRORS[1]),
    ("lightgbm", "adult_test", 10_000, "neg_log_loss"),
    ("xgboost", "nassCDS", 17_000, "average_precision"),
]
_MISLEADING = [
    ("tree", "fine pattern", 6000, ERRORS[0]),
    ("knn", "fine pattern", 6000, ERRORS[1]),
    ("tree", "coarse and fine", 25_000, "accuracy"),
    ("lightgbm", "coarse and fine", 8000, "neg_log_loss"),
    ("tree", "weak signal", 8000, ERRORS[0]),
    ("lasso", "weak signal", 50_000, ERRORS[0]),
    ("logistic", "rare class", 50_000, "f1"),
    ("svm", "rare class", 400, "average_precision"),
    ("svm", "outliers", 300, ERRORS[0]),
    ("tree", "growing", 1500, ERRORS[0]),
]


def full_winner(search: Any, data: Problem, own_fits: bool) -> dict[str, Any]:
    """The candidate of a search that has the best mean score, once each has been given the splits that it lacks.

    With ``own_fits``, every split is scored afresh by the estimator's own fit.
    """
    results, scores = search.cv_results_, []
    for number, split in enumerate(data.splits):
        column = results[f"split{number}_test_score"].copy()
        if len(lacking := np.flatnonzero((np.isnan(column) | own_fits) & (results["status"] != "failed"))):
            grid = [{name: [value] for name, value in results["params"][i].items()} for i in lacking]
            rest = clone(search).set_params(param_grid=grid, cv=[split], subsample=None, sacrificial=(), refit=False)
            with suppress(ValueError):  # all of them failed
                rest.set_params(race=None if own_fits else search.race)  # on one split, a race drops nobody
                column[lacking] = rest.fit(data.X, data.y, **data.fit_params).cv_results_["mean_test_score"]
        scores.append(column)
    return dict(results["params"][int(np.nanargmax(np.mean(scores, axis=0)))])


def _test_scores(model: Any, scoring: str, data: Problem) -> np.ndarray:
    """On all test rows, and then on each block. The blocks share the classes out equally."""
    order = np.argsort(data.y_test, kind="stable") if data.y.dtype.kind != "f" else np.arange(len(data.y_test))
    parts, scorer = [order, *(order[block::_BLOCKS] for block in range(_BLOCKS))], get_scorer(scoring)
    weights = [{} if data.test_weights is None else {"sample_weight": data.test_weights[rows]} for rows in parts]
    return np.array(
        [scorer(model, data.X_test[rows], data.y_test[rows], **w) for rows, w in zip(parts, weights, strict=True)]
    )


def _measure(
    part: str, learner: str, dataset: str, rows: int, scoring: str, space: str, weighted: bool, seed: int
) -> Case:
    data, known = problem(dataset, seed, rows, weighted), learners()[learner]
    model, grid = known.search_for(scoring not in ERRORS, space == "grid")
    n_iter = 60 if space == "grid" or not known.slow else _SLOW_CANDIDATES
    search = ATSFSearchCV(model, grid, scoring=scoring, cv=data.splits, n_iter=n_iter, random_state=seed)
    results = search.fit(data.X, data.y, **data.fit_params).cv_results_
    found = {"regret": 0.0, "error": 0.0, "share of fits": results["n_splits_evaluated"].mean() / len(data.splits)}
    if (params := full_winner(search, data, learner in _OTHER_STREAM)) == search.best_params_:
        return found | {"same": True}
    other = (
        clone(search.best_estimator_)
        .set_params(**params)
        .fit(data.X, data.y, **{"sample_weight": data.weights} if weighted else {})
    )
    ours, theirs = (_test_scores(fitted, scoring, data) for fitted in (search.best_estimator_, other))
    gaps = 100 * (theirs - ours) / (1 if scoring in IN_POINTS else abs(theirs[0]))
    return found | {"regret": gaps[0], "error": pd.Series(gaps[1:]).sem(), "same": False}


def _small_cases(name: str, learner: Learner, sets: Sets, seeds: range) -> Iterator[Case]:
    """The runs take turns at the data sets; the rest of each is drawn."""
    classes = [*sets.two_classes, *sets.more_classes[learner.slow :]] * (learner.classifier is not None)
    numbers = [*sets.numbers, *["rwm5yr", "Chicago"] * (sets == REPORT)] * (learner.regressor is not None)
    for seed, dataset in zip(seeds, itertools.cycle(classes + numbers)):
        rng, model = (
            np.random.default_rng([seed, zlib.crc32(name.encode())]),
            learner.search_for(dataset in classes, False)[0],
        )
        scorings = list(IN_POINTS if dataset in sets.two_classes else ["accuracy"] if dataset in classes else ERRORS)
        scorings += ["neg_log_loss"] * hasattr(model, "predict_proba")
        yield {
            "learner": name,
            "dataset": dataset,
            "rows": 300 if learner.slow else int(rng.choice([300, 500])),
            "scoring": str(rng.choice(scorings)),
            "space": str(rng.choice(["grid", "distributions"])),
            "weighted": bool(rng.random() < 0.2) and has_fit_parameter(model, "sample_weight"),
            "seed": seed,
        }


def _cases(options: Options) -> Iterator[Case]:
    first, sets = options.first_split, QUICK if options.quick else TUNING if options.first_split else REPORT
    for name, learner in list(learners().items())[1:3] if options.quick else learners().items():
        n = 2 if options.quick else options.splits or _MORE_RUNS.get(name, _RUNS["slow" if learner.slow else "quick"])
        yield from ({"part": "small"} | case for case in _small_cases(name, learner, sets, range(first, first + n)))
    listed = {} if options.quick else {"misleading": (_MISLEADING, 4)} | ({} if first else {"large": (_LARGE, 2)})
    for part, (problems, n) in listed.items():
        for seed, (name, dataset, rows, scoring) in itertools.product(range(first, first + n), problems):
            case = {"part": part, "learner": name, "dataset": dataset, "rows": rows, "scoring": scoring}
            yield case | {"space": ("grid", "distributions")[seed % 2], "weighted": False, "seed": seed}


def _table(runs: pd.DataFrame, by: str) -> pd.DataFrame:
    def line(name: Any, group: pd.DataFrame) -> Case:
        points, percent = (group.regret[group.scoring.isin(IN_POINTS) == flag] for flag in (True, False))
        return {
            by: name,
            "runs": len(group),
            "points": mean_and_se(points) if len(points) else "",
            "% of loss": mean_and_se(percent) if len(percent) else "",
            "same winner %": 100 * group.same.mean(),
            "worse by 3 errors": int((group.regret > 3 * group.error).sum()),
            "better by 3 errors": int((group.regret < -3 * group.error).sum()),
            "real fits made %": 100 * group["share of fits"].mean(),
        }

    return pd.DataFrame([line(name, group) for name, group in [*runs.groupby(by, sort=False), ("all", runs)]])


def run(options: Options) -> None:
    """Search each problem by default, and complete the cross-validation of its candidates."""
    runs = options.measure(_cases(options), _measure)
    kinds = runs.dataset.map(
        {"rwm5yr": "groups", "Chicago": "time order", "lending_club": "rare class", "nassCDS": "rare class"}
    )
    runs["kind"] = kinds.fillna(runs.weighted.map({True: "weights", False: "plain"})).where(
        runs.part == "small", runs.part
    )
    worst = runs.nlargest(8, "regret")[["learner", "dataset", "rows", "scoring", "space", "seed", "regret", "error"]]
    tables = {f"Mean regret by {by}": _table(runs, by) for by in ("learner", "scoring", "space", "kind")}
    options.write(tables | {"The worst runs, with the paired standard error of the test set": worst})

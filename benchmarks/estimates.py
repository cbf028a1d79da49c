"""Is ``estimate_`` right on average, does its interval cover, and is ``calibrate=True`` calibrated?"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.metrics import log_loss
from sklearn.model_selection import RepeatedKFold, RepeatedStratifiedKFold

from benchmarks.harness import Options, mean_and_se
from benchmarks.runs import Case
from benchmarks.trust import rows_of, search_for, sets_of, taking_turns

ROWS = 500
_MAE, _MSE = "neg_mean_absolute_error", "neg_mean_squared_error"
_LEARNERS = {
    "accuracy": ["logistic", "svm", "tree", "knn"],
    "roc_auc": ["logistic", "svm", "tree", "knn"],
    "average_precision": ["logistic", "svm", "tree", "knn"],
    "neg_log_loss": ["logistic", "tree", "logistic", "knn"],
    _MAE: ["ridge", "svm", "tree", "knn"],
}


def _measure(splits: str, scoring: str, learner: str, dataset: str, seed: int) -> Case:
    data = rows_of(dataset, seed, 1200 if splits == "next period" else ROWS)
    if splits == "coin flips":
        rng = np.random.default_rng(seed)
        data = data._replace(y=rng.integers(2, size=len(data.y)), y_test=rng.integers(2, size=len(data.y_test)))
    search = search_for(learner, data, seed, scoring=scoring)
    if splits == "repeated":
        splitter = RepeatedKFold if data.y.dtype.kind == "f" else RepeatedStratifiedKFold
        search.set_params(cv=splitter(n_splits=4, n_repeats=2, random_state=seed))
    estimate = search.fit(data.X, data.y, **data.fit_params).estimate_
    found = {"best": search.best_score_, "estimate": estimate.score, "low": estimate.low, "high": estimate.high}
    return found | {"test": search.score(data.X_test, data.y_test)}


def _measure_calibration(learner: str, dataset: str, seed: int) -> Case:
    data = rows_of(dataset, seed, ROWS)
    search = search_for(learner, data, seed, calibrate=True).fit(data.X, data.y)
    winner = clone(search.estimator).set_params(**search.best_params_)
    winner.set_params(**dict.fromkeys(winner.get_params().keys() & {"random_state"}, seed))
    models = {"ours": search, "theirs": CalibratedClassifierCV(winner).fit(data.X, data.y)}
    return {
        name: log_loss(data.y_test[:2000], model.predict_proba(data.X_test[:2000])) for name, model in models.items()
    }


def _cases(options: Options) -> Iterator[Case]:
    sets = sets_of(options)
    kinds = [
        (splits, scoring, ["visits" + ", numbers" * (scoring == _MAE)] if splits == "grouped" else datasets, names)
        for splits in ("plain", "grouped", "repeated")
        for scoring, names in _LEARNERS.items()
        for datasets in [sets.numbers if scoring == _MAE else sets.two_classes]
    ]
    kinds += [
        ("plain, more classes", "accuracy", sets.more_classes, _LEARNERS["accuracy"]),
        ("next period", _MAE, ["calm and rough spells", *["Chicago"] * (not options.first_split)], ["ridge", "tree"]),
        ("lognormal target", _MSE, ["lognormal"], _LEARNERS[_MAE]),
        ("coin flips", "accuracy", sets.two_classes[-1:], _LEARNERS["accuracy"]),
    ]
    for splits, scoring, datasets, names in kinds[: 2 if options.quick else None]:
        runs = 300 if (splits, scoring) == ("plain", "accuracy") else 100
        yield from ({"splits": splits, "scoring": scoring} | c for c in taking_turns(options, datasets, names, runs))


def _table(runs: pd.DataFrame) -> pd.DataFrame:
    lines = []
    for (splits, scoring), own in runs.groupby(["splits", "scoring"], sort=False):
        unit = own.test.abs() / 100 if str(scoring).startswith("neg_") else 0.01
        line = {"splits": splits, "scoring": scoring, "runs": len(own)}
        line |= {f"{name} minus test": mean_and_se((own[name] - own.test) / unit) for name in ("best", "estimate")}
        covers = 100 * own.test.between(own.low, own.high).mean()
        lines.append(line | {"interval covers %": covers, "median width": ((own.high - own.low) / unit).median()})
    return pd.DataFrame(lines)


def run(options: Options) -> None:
    """Train on 500 rows, and test on up to 10,000."""
    tables = {"Estimates, in points, or for a loss in percent": _table(options.measure(_cases(options), _measure))}
    cases = taking_turns(options, sets_of(options).two_classes, ["svm", "logistic", "tree", "knn"])
    if len(runs := options.measure(cases, _measure_calibration, required=False)):
        line = {"runs": len(runs), "calibrate=True": runs.ours.mean(), "CalibratedClassifierCV": runs.theirs.mean()}
        tables["Test log loss"] = pd.DataFrame([line | {"difference": mean_and_se(runs.ours - runs.theirs, 4)}])
    options.write(tables)

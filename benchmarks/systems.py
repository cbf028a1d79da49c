"""One run of the AutoML study at working size: the systems, and the frames that they get as they are."""

import sys
import time
from collections.abc import Callable
from functools import cache, partial
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import train_test_split

from benchmarks.runs import Case
from benchmarks.splits import Split, dataset
from benchmarks.suite import _LEAKS, REPORT, TUNING

Predict = Callable[[pd.DataFrame], Any]  # gives numbers, or each class's probability


def frames(name: str, seed: int) -> Split:
    """65% of a set's rows to train on, and the rest to test on. Classes are numbered."""
    X, y = dataset(name)
    X = pd.DataFrame(X).drop(columns=_LEAKS.get(name, [])).rename(columns=str)
    if name in (*TUNING.numbers, *REPORT.numbers):
        y = np.asarray(np.log(y) if name in ("ames", "diamonds") else y, dtype=float)
        return Split(*train_test_split(X, y, test_size=0.35, random_state=seed))
    y = np.unique(np.asarray(y), return_inverse=True)[1]
    return Split(*train_test_split(X, y, test_size=0.35, stratify=y, random_state=seed))


def _as_objects(X: pd.DataFrame) -> pd.DataFrame:
    """The peers know text columns by the object type."""
    return X.astype(dict.fromkeys(X.select_dtypes(exclude=["number", "bool"]), object))


def _atsf(X: Any, y: Any, seconds: float, seed: int, folder: str, extras: bool = True) -> Predict:
    from atsf import ATSFSearchCV, portfolio

    numbers, hidden = y.dtype.kind == "f", {} if extras else {"lightgbm": None, "catboost": None}
    portfolio()  # modules that are first imported under the patch would be forgotten
    with patch.dict(sys.modules, hidden):
        pipeline, space = portfolio("regression" if numbers else "classification")
    scoring = "neg_root_mean_squared_error" if numbers else "neg_log_loss"
    search = ATSFSearchCV(pipeline, space, scoring=scoring, max_time=seconds, ensemble=True, random_state=seed)
    return search.fit(X, y).predict if numbers else search.fit(X, y).predict_proba


def _autogluon(preset: str, X: Any, y: Any, seconds: float, seed: int, folder: str) -> Predict:
    from autogluon.tabular import TabularPredictor

    numbers = y.dtype.kind == "f"
    kind = "regression" if numbers else "binary" if y.max() == 1 else "multiclass"
    model = TabularPredictor("target_", kind, "rmse" if numbers else "log_loss", folder, verbosity=0)
    # In so short a time, the trial run for stacking can leave none for the models, and the fit then fails.
    settings = {"dynamic_stacking": False, "num_stack_levels": 0} if preset == "best_quality" else {}
    data = _as_objects(X).assign(target_=y)
    model.fit(
        data, time_limit=seconds, presets=preset, num_cpus=1, num_gpus=0, raise_on_no_models_fitted=False, **settings
    )
    if not model.model_names():  # the time was up before its first model, which gives the run no loss
        return lambda new: np.nan
    model.persist()
    return lambda new: (model.predict if numbers else model.predict_proba)(_as_objects(new))


def _flaml(X: Any, y: Any, seconds: float, seed: int, folder: str) -> Predict:
    from flaml import AutoML

    numbers, model = y.dtype.kind == "f", AutoML(n_jobs=1, seed=seed, verbose=0, ensemble={"n_jobs": 1})
    task, metric = ("regression", "rmse") if numbers else ("classification", "log_loss")
    model.fit(_as_objects(X), y, task=task, metric=metric, time_budget=seconds)
    return lambda new: (model.predict if numbers else model.predict_proba)(_as_objects(new))


def _catboost(X: Any, y: Any, seconds: float, seed: int, folder: str) -> Predict:
    from catboost import CatBoostClassifier, CatBoostRegressor

    numbers, text = y.dtype.kind == "f", list(X.select_dtypes(exclude=["number", "bool"]))
    settings = {"verbose": 0, "thread_count": 1, "allow_writing_files": False, "random_state": seed}
    model = (CatBoostRegressor if numbers else CatBoostClassifier)(cat_features=text, **settings)
    filled = partial(pd.DataFrame.fillna, value=dict.fromkeys(text, "(missing)"))
    model.fit(filled(_as_objects(X)), y)
    return lambda new: (model.predict if numbers else model.predict_proba)(filled(_as_objects(new)), thread_count=1)


SYSTEMS: dict[str, Callable[..., Predict]] = {
    "atsf": _atsf,
    "autogluon medium_quality": partial(_autogluon, "medium_quality"),
    "autogluon best_quality": partial(_autogluon, "best_quality"),
    "flaml": _flaml,
    "catboost": _catboost,
}


@cache
def _warm_up(system: str) -> None:
    data = frames("quick", 0)
    with TemporaryDirectory() as folder:
        SYSTEMS[system](data.X, data.y, 0.5 if system == "flaml" else 10, 0, folder)


def measure(dataset: str, seed: int, system: str, budget: float, **options: Any) -> Case:
    """One system's test loss on one split, with the seconds that it took to fit and to predict."""
    data = frames(dataset, seed)
    if not dataset.startswith("quick"):
        _warm_up(system)
    with TemporaryDirectory() as folder:
        start = time.perf_counter()
        predict = SYSTEMS[system](data.X, data.y, budget, seed, folder, **options)
        fitted = time.perf_counter()
        answers = np.asarray(predict(data.X_test), dtype=float)
        times = {"seconds": fitted - start, "predict seconds": time.perf_counter() - fitted}
    if np.isnan(answers).all():
        return {"seconds": times["seconds"], "predict seconds": np.nan, "loss": np.nan}
    if data.y.dtype.kind == "f":
        return times | {"loss": root_mean_squared_error(data.y_test, answers)}
    return times | {"loss": log_loss(data.y_test, answers / answers.sum(axis=1, keepdims=True))}

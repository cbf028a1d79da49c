"""Checks of ATSFSearchCV's arguments that need no data."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from atsf.core.checks import require, require_race
from atsf.core.goal import Goal
from atsf.core.values import is_between, is_count, is_flag, is_number
from atsf.optimizers import get_optimizer


def _is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"


def _is_seconds(value: Any) -> bool:
    return value is None or is_between(value, 1e-9, 1e12)


def _is_list_of_params(value: Any) -> bool:
    dicts = isinstance(value, list | tuple) and all(isinstance(params, Mapping) for params in value)
    return dicts and all(isinstance(name, str) for params in value for name in params)


_RULES: dict[str, tuple[Any, str]] = {
    "goal": (lambda v: isinstance(v, Goal | None), "a Goal, such as Goal(min_sensitivity=0.9), or None"),
    "sacrificial_weight": (lambda v: _is_auto(v) or is_between(v, 0, 1e300), "'auto' or a number from 0 up"),
    "n_iter": (lambda v: _is_auto(v) or is_count(v), "'auto' or a whole number from 1"),
    "start_from": (lambda v: v is None or _is_list_of_params(v), "a list of dicts, such as [{'C': 1.0}], or None"),
    "warm_start": (is_flag, "True or False"),
    "max_time": (_is_seconds, "a number of seconds above 0, or None"),
    "fit_timeout": (_is_seconds, "a number of seconds above 0, or None"),
    "subsample": (lambda v: v is None or _is_auto(v) or is_between(v, 1e-4, 1), "'auto', a share of the rows, or None"),
    "refit": (lambda v: is_flag(v) or isinstance(v, str) or callable(v), "True, False, a metric's name or a callable"),
    "calibrate": (is_flag, "True or False"),
    "ensemble": (is_flag, "True or False"),
    "return_train_score": (is_flag, "True or False"),
    "checkpoint": (lambda v: isinstance(v, str | os.PathLike | None) and v != "", "a file's path, or None"),
    "n_jobs": (lambda v: v is None or (is_count(v, -(10**6)) and v != 0), "a whole number other than 0, or None"),
    "verbose": (lambda v: is_count(v, 0), "a whole number from 0"),
    "pre_dispatch": (lambda v: v is None or isinstance(v, str) or is_count(v), "a whole number or a string"),
    "error_score": (lambda v: is_number(v) or (isinstance(v, str) and v == "raise"), "a number or 'raise'"),
    "random_state": (
        lambda v: isinstance(v, np.random.RandomState | None) or (is_count(v, 0) and v < 2**32),
        "a whole number from 0 to 2**32 - 1, a RandomState or None",
    ),
}


def check_arguments(search: Any) -> None:
    """Refuse arguments that are wrong on their own, or together."""
    for name, (holds, expected) in _RULES.items():
        require(holds(getattr(search, name)), name, getattr(search, name), expected)
    require_race(search.race)
    get_optimizer(search.optimizer)
    if callable(search.refit) and (search.goal is not None or search.ensemble):
        raise ValueError("A callable refit chooses the model itself. Leave out goal and ensemble, or use refit=True.")

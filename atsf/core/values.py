"""Questions about single values: parameters, arguments and estimators."""

from numbers import Integral, Real
from typing import Any

import numpy as np


def is_number(value: Any) -> bool:
    """Whether a value is a real number, and not a truth value."""
    return isinstance(value, float) or (isinstance(value, Real) and not isinstance(value, bool))


def is_flag(value: Any) -> bool:
    """Whether a value is True or False."""
    return isinstance(value, bool | np.bool_)


def is_count(value: Any, least: int = 1) -> bool:
    """Whether a value is a whole number of at least ``least``."""
    return isinstance(value, Integral) and int(value) >= least


def is_size(value: Any) -> bool:
    """Whether a value is a whole number from 1, and not True, which some estimators refuse."""
    return is_count(value) and not is_flag(value)


def is_seed(value: Any) -> bool:
    """Whether a value is a whole number that scikit-learn takes as ``random_state``."""
    return is_count(value, 0) and value < 2**32


def is_between(value: Any, low: float, high: float) -> bool:
    """Whether a value is a number from ``low`` to ``high``, both included."""
    return is_number(value) and bool(low <= value <= high)


def is_plain(value: Any) -> bool:
    """Whether a value is immutable and described in full by its repr."""
    if isinstance(value, tuple):
        return all(map(is_plain, value))
    return value is None or isinstance(value, str | int | float | np.generic)


def is_same(value: Any, other: Any) -> bool:
    """Whether an estimator would read two values alike. It tells 1, 1.0 and True apart."""
    return value is other or (is_plain(value) and repr(value) == repr(other))


def is_estimator(value: Any) -> bool:
    """Whether a value is an instance with parameters."""
    return hasattr(value, "get_params") and not isinstance(value, type)


def holds_estimator(value: Any) -> bool:
    """Whether a value is an estimator, or a list with one somewhere in it, as a pipeline's ``steps`` are."""
    return any(map(holds_estimator, value)) if isinstance(value, list | tuple) else is_estimator(value)


def package_of(value: Any) -> str:
    """The top-level package that defines a class or a function."""
    return str(getattr(value, "__module__", "")).partition(".")[0]


def type_name(estimator: Any) -> str:
    """Package and class, such as ``sklearn.SVC``. It tells exact types apart without importing them."""
    return f"{package_of(type(estimator))}.{type(estimator).__name__}"


def has_callbacks(estimator: Any) -> bool:
    """Whether ``set_callbacks`` was used on an estimator. scikit-learn has no public way to ask."""
    return hasattr(estimator, "_skl_callbacks")

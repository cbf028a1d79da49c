"""A default StandardScaler, whose input checks would cost more than a whole fit of a small SVM."""

from typing import Any

import numpy as np
from sklearn import get_config

from atsf.core.values import type_name
from atsf.fitters.fold import is_clean

_DEFAULTS = {"with_mean": True, "with_std": True, "copy": True}


def is_default_scaler(step: Any) -> bool:
    """Whether a step is a StandardScaler with nothing set."""
    return type_name(step) == "sklearn.StandardScaler" and vars(step) == _DEFAULTS


def standardise(step: Any, X: Any, X_test: Any) -> tuple[np.ndarray, np.ndarray] | None:
    """Both sides, scaled to the last bit as the step would; None if it is anything else, or the data needs checks."""
    arrays_out = get_config()["transform_output"] == "default"
    if not (is_default_scaler(step) and is_clean(X) and is_clean(X_test) and arrays_out):
        return None
    n, eps = len(X), np.finfo(float).eps
    mean = X.sum(axis=0) / n
    centred = X - mean
    variance = ((centred**2).sum(axis=0) - centred.sum(axis=0) ** 2 / n) / n  # Chan, Golub and LeVeque's two passes
    constant = variance <= n * eps * variance + (n * mean * eps) ** 2
    scale = np.sqrt(np.where(constant, 1, variance))
    centred /= scale
    return centred, (X_test - mean) / scale

"""The training and test rows of one fit, and the work on them that candidates share."""

from __future__ import annotations

import copy
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from atsf.fitters.cache import Cache, T, n_bytes


def is_clean(X: Any) -> bool:
    """Whether data is already a finite float64 matrix."""
    return type(X) is np.ndarray and X.dtype == float and X.ndim == 2 and X.size > 0 and bool(np.isfinite(X).all())


def private_copy(value: Any) -> Any:
    """A copy that others' code may write to. What cannot be copied, such as an open file, is passed as it is."""
    try:
        return copy.deepcopy(value)
    except Exception:
        return value


@dataclass(frozen=True)
class Fold:
    """The data of one fit, as a step of a pipeline receives it.

    Many candidates read it, so code from outside atsf only ever gets copies, as from :meth:`training_data`.
    """

    X: Any
    y: Any
    X_test: Any
    fit_params: dict[str, Any]
    key: Hashable  # names the rows, and the steps that have transformed them
    cache: Cache
    labels_suffice: bool = False  # whether every scorer reads ``predict`` alone
    exact: bool = False  # whether scores must equal GridSearchCV's, as with race=None, and not just come very close

    @property
    def nbytes(self) -> int:
        """The memory that the fold holds."""
        return n_bytes((self.X, self.X_test, self.y))

    def training_data(self) -> tuple[Any, Any, dict[str, Any]]:
        """Copies of X, y and the fit parameters."""
        return private_copy(self.X), private_copy(self.y), {k: private_copy(v) for k, v in self.fit_params.items()}

    def shared(self, name: Hashable, build: Callable[[], T]) -> T:
        """Work that every candidate on this fold can use."""
        return self.cache.get((self.key, name), build)

    def dense(self) -> tuple[np.ndarray, np.ndarray] | None:
        """Both sides as finite float64 matrices, or None if they are anything else or too large."""
        return self.shared("dense", self._as_dense)

    def _as_dense(self) -> tuple[np.ndarray, np.ndarray] | None:
        try:
            sides = [X if is_clean(X) else check_array(X, True, dtype=float) for X in (self.X, self.X_test)]
        except (ValueError, TypeError):
            return None
        if 8 * sum(np.prod(X.shape) for X in sides) > self.cache.budget / 4:
            return None
        train, test = (X.toarray() if sparse.issparse(X) else X for X in sides)
        return (train, test) if train.shape[1] == test.shape[1] else None

    def labels(self) -> tuple[np.ndarray, np.ndarray]:
        """The sorted classes among the training rows, and each row's place among them."""
        return self.shared("labels", lambda: np.unique(np.asarray(self.y).reshape(-1), return_inverse=True))

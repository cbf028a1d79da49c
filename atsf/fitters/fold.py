"""The training and test rows of one fit, and the work on them that candidates share."""

import copy
import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array, compute_class_weight

from atsf.fitters.cache import Cache, n_bytes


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
    shuffled: bool = False  # whether the targets are shuffled, and the test rows are the training rows
    exact: bool = False  # whether scores must equal GridSearchCV's, as with race=None, and not just come very close

    @property
    def nbytes(self) -> int:
        """The memory that the fold holds."""
        return n_bytes((self.X, self.X_test, self.y))

    def training_data(self) -> tuple[Any, Any, dict[str, Any]]:
        """Copies of X, y and the fit parameters."""
        return private_copy(self.X), private_copy(self.y), {k: private_copy(v) for k, v in self.fit_params.items()}

    def shared[T](self, name: str | tuple[Any, ...], build: Callable[[], T]) -> T:
        """Work that every candidate on this fold can use."""
        return self.cache.get((self.key, name), build)

    def numbers(self) -> Any:
        """Both sides as finite float64 matrices, both dense or both sparse by rows. None if they are anything else."""
        return self.shared("numbers", self._as_numbers)

    def _as_numbers(self) -> tuple[Any, Any] | None:
        try:
            train, test = (X if is_clean(X) else check_array(X, "csr", dtype=float) for X in (self.X, self.X_test))
        except ValueError, TypeError:
            return None
        alike = train.shape[1] == test.shape[1] and sparse.issparse(train) == sparse.issparse(test)
        return (train, test) if alike and train.shape[0] == len(self.y) else None

    def dense(self) -> Any:
        """Those as dense matrices, or None if that would take too much memory."""
        sides = self.numbers()
        if sides is None or 8 * sum(math.prod(X.shape) for X in sides) > self.cache.budget / 4:
            return None
        return self.shared("dense", lambda: tuple(X.toarray() for X in sides)) if sparse.issparse(sides[0]) else sides

    def labels(self) -> tuple[np.ndarray, np.ndarray]:
        """The sorted classes among the training rows, and each row's place among them."""
        return self.shared("labels", lambda: np.unique(np.asarray(self.y).reshape(-1), return_inverse=True))

    def targets(self, classes: bool) -> np.ndarray:
        """Each training row's class number or real target, as floats."""
        return self.shared(
            ("targets", classes), lambda: np.array(self.labels()[1] if classes else self.y, dtype=float).reshape(-1)
        )

    def centred(self) -> tuple[np.ndarray, float]:
        """Real targets less their mean, beside which sums would lose digits, and that mean."""
        y = self.targets(classes=False)
        return self.shared("centred", lambda: (y - y.mean(), float(y.mean())))

    def is_unweighted(self, class_weight: Any) -> bool:
        """Whether no weights were given, for rows or for classes."""
        return class_weight is None and self.fit_params.get("sample_weight") is None

    def weights(self, class_weight: Any = None, balance_weights: bool = False) -> Any:
        """Each training row's weight times its class's. None unless all are valid and above zero.

        ``"balanced"`` evens out the classes' numbers of rows, or with ``balance_weights`` their sample weights.
        """
        key = "weights", repr(class_weight), balance_weights
        return self.shared(key, lambda: self._weights(class_weight, balance_weights))

    def _weights(self, class_weight: Any, balance_weights: bool) -> np.ndarray | None:
        given = self.fit_params.get("sample_weight")
        try:
            weights = np.ones(len(self.y)) * (1.0 if given is None else np.asarray(given, dtype=float))
            if class_weight is not None and weights.min() > 0:
                (classes, codes), counted = self.labels(), weights if balance_weights else None
                weights *= compute_class_weight(class_weight, classes=classes, y=classes[codes], sample_weight=counted)[
                    codes
                ]
        except ValueError, TypeError:  # the estimator's own fit will say what is wrong
            return None
        return weights if weights.shape == (len(self.y),) and 0 < weights.min() <= weights.max() < np.inf else None

"""The probabilistically non-dominated archive. Equation numbers are those of Fieldsend and Everson (2008)."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr

from atsf.core.checks import require
from atsf.core.values import is_between

LEAST_OF_CLASS = 20  # with fewer rows, the normal approximation to a rate fails (eq. 15)


def rate_variance(rates: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The variance of measured rates (eq. 14). A rate of 0 or 1 counts as half a row from the end, never as certain."""
    margin = 0.5 / (sizes + 1)
    smoothed = np.clip(rates, margin, 1 - margin)
    return np.asarray(smoothed * (1 - smoothed) / sizes)


def dominance(a: ArrayLike, a_sizes: ArrayLike, b: ArrayLike, b_sizes: ArrayLike) -> np.ndarray:
    """The probability that error rates ``a`` dominate ``b``, measured on independent samples of the given sizes.

    Objectives lie along the last axis. Infinite sizes make the rates exact, and the answer 0 or 1.
    """
    a, b = np.asarray(a, dtype=float), np.asarray(b, dtype=float)
    spread = np.sqrt(rate_variance(a, np.asarray(a_sizes)) + rate_variance(b, np.asarray(b_sizes)))
    m = np.divide(b - a, spread, out=np.where(a <= b, np.inf, -np.inf), where=spread > 0)  # eq. 18
    return np.asarray(ndtr(m).prod(axis=-1))  # eq. 17 and 11


def non_dominated(losses: np.ndarray) -> np.ndarray:
    """Which rows no other row dominates (eq. 4 and 6)."""
    return np.array([not ((losses <= row).all(axis=1) & (losses < row).any(axis=1)).any() for row in losses])


class Archive:
    """The entries that are not dominated with a probability above ``1 - alpha``.

    Parameters
    ----------
    alpha : float, default=0.2
        Smaller values need more evidence before an entry goes, and so keep more.
    rule : {"single", "total"}, default="single"
        Whether the probability is that of the one strongest rival (eq. 9 and 10) or the sum over all
        entries (eq. 7 and 8).

    Attributes
    ----------
    items : list
        The entries, oldest first. Iterating over the archive gives the same.
    rates, sizes : ndarray of shape (n_entries, n_objectives)
        What :meth:`add` was given for each entry.

    Examples
    --------
    >>> archive = Archive(alpha=0.2)
    >>> archive.add("first", rates=[0.10, 0.20], sizes=[100, 100])
    True
    >>> archive.add("clearly worse", rates=[0.30, 0.40], sizes=[100, 100])
    False
    >>> archive.add("worse, on little evidence", rates=[0.30, 0.40], sizes=[5, 5])
    True
    """

    def __init__(self, alpha: float = 0.2, rule: str = "single") -> None:
        require(is_between(alpha, 0, 1) and alpha < 1, "alpha", alpha, "at least 0 and below 1")
        require(rule in ("single", "total"), "rule", rule, "'single' or 'total'")
        self.alpha, self.rule = alpha, rule
        self.items: list[Any] = []
        self.rates = self.sizes = np.empty((0, 0))
        self._pressure = np.empty((0, 0))  # [i, j]: entry i dominates entry j; only the total rule needs it

    def __len__(self) -> int:
        return len(self.items)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.items)

    def add(self, item: Any, rates: ArrayLike, sizes: ArrayLike) -> bool:
        """Offer an entry with its error rates (lower is better) and the rows behind each. Return whether it got in."""
        new = np.atleast_1d(np.asarray(rates, dtype=float))
        require(new.ndim == 1 and ((new >= 0) & (new <= 1)).all(), "rates", rates, "a list of rates from 0 to 1")
        require(not self.items or len(new) == self.rates.shape[1], "rates", rates, "as long as the other entries'")
        rows = np.broadcast_to(np.asarray(sizes, dtype=float), new.shape)
        require((rows > 0).all(), "sizes", sizes, "above 0")
        held, held_rows = self.rates.reshape(-1, len(new)), self.sizes.reshape(-1, len(new))
        stay = self.admit(item, dominance(held, held_rows, new, rows), dominance(new, rows, held, held_rows))
        if stay is not None:
            self.rates, self.sizes = np.vstack([held[stay], new]), np.vstack([held_rows[stay], rows])
        return stay is not None

    def admit(self, item: Any, dominated_by: np.ndarray, dominates: np.ndarray) -> np.ndarray | None:
        """Offer an entry with probabilities worked out elsewhere, one for each of ``items``, as paired samples need.

        Return which of the old entries stay, or None if the new one is refused. Use this or :meth:`add`, not both.
        """
        limit = 1 - self.alpha
        if self.rule == "single":
            if (dominated_by > limit).any():  # eq. 9
                return None
            stay = dominates <= limit  # eq. 10
        else:
            if dominated_by.sum() > limit:  # eq. 7
                return None
            pressure = np.block([[self._pressure, dominated_by[:, None]], [dominates[None], np.zeros((1, 1))]])
            stay = pressure.sum(axis=0)[:-1] < limit  # eq. 8
            self._pressure = pressure[np.ix_([*stay, True], [*stay, True])]
        self.items = [*itertools.compress(self.items, stay.tolist()), item]
        return stay

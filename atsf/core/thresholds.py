"""Every decision threshold of a model, from its out-of-fold response."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from atsf.core.metrics import Counts, Truth


class Curve(NamedTuple):
    """Operating points from the strictest down. A row is called positive if its response is at least the threshold."""

    thresholds: np.ndarray
    tp: np.ndarray
    fp: np.ndarray

    @property
    def counts(self) -> Counts:
        """The counts at each point."""
        return Counts.binary(self.tp, self.fp, self.tp[-1], self.fp[-1])


def curve(truth: Truth, response: np.ndarray) -> Curve:
    """All operating points, each threshold halfway between two responses."""
    order = np.argsort(response)[::-1]
    ranked, weights, positive = response[order], truth.weights[order], truth.y[order] == 1
    last = np.append(ranked[1:] != ranked[:-1], True)
    levels = ranked[last].astype(float)
    halfway = np.maximum((levels[:-1] + levels[1:]) / 2, np.nextafter(levels[1:], np.inf))
    tp, fp = (np.append(0, np.cumsum(weights * members)[last]) for members in (positive, ~positive))
    return Curve(np.concatenate([[np.inf], halfway, [-np.inf]]), tp, fp)

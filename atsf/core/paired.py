"""Candidates' scores on one objective, unit by unit, and the paired comparisons that follow from them."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, stdtr


class PairedScores(NamedTuple):
    """Weighted sums of row values in each independent unit (a row, a group or a split). Higher is better."""

    sums: np.ndarray  # candidates by units
    weights: np.ndarray

    @property
    def means(self) -> np.ndarray:
        """Each candidate's score."""
        return np.asarray(self.sums.sum(axis=1) / self.weights.sum())

    def _residuals(self) -> np.ndarray:
        """Each unit's pull on each score, scaled so that their products add up to the covariance."""
        n = int(np.count_nonzero(self.weights))
        residuals = np.multiply.outer(-self.means, self.weights)
        residuals += self.sums
        residuals *= np.sqrt(n / max(n - 1, 1)) / self.weights.sum()
        return residuals

    def covariance(self) -> np.ndarray:
        """The covariance of the candidates' scores, or zeros if there is a single unit."""
        residuals = self._residuals()
        return np.asarray(residuals @ residuals.T)

    def errors(self) -> np.ndarray:
        """The standard error of each score."""
        return np.asarray(np.linalg.norm(self._residuals(), axis=1))

    def no_worse(self, slack: float) -> np.ndarray:
        """The probability that each candidate (row) is no worse than each other (column). A tie is no worse.

        So is a deficit below ``slack`` standard errors of the best score.
        """
        n, means, covariance = np.count_nonzero(self.weights), self.means, self.covariance()
        if n < 2:
            return np.full(covariance.shape, 0.5)
        own = covariance.diagonal()
        scale = np.sqrt(own[means.argmax()])
        lead = means[:, None] - means + slack * scale + 1e-12 * np.abs(means)
        spread = np.sqrt(np.maximum(own[:, None] + own - 2 * covariance, 0))
        z = np.divide(lead, spread, out=np.where(lead >= 0, np.inf, -np.inf), where=spread > 1e-7 * scale)
        # Student's distribution is slow to work out, and matters only for a few units, such as splits.
        return np.asarray(ndtr(z) if n > 12 else stdtr(n - 1, z))

"""How a model's responses move when it is fitted on more rows.

A threshold is chosen on fold models, and put on a refit. A penalty weighs less against more rows, so the refit's
responses may have another scale. The step from half of a fold's rows to all of them shows which way it goes.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit
from scipy.stats import rankdata

_KNOTS = 19  # each is the median of a tenth of the rows, and they overlap by half
# The power of the two fits' rank correlation by which a step counts. It was set on the floors benchmark's tuning sets.
_TRUST = 6


class Drift(NamedTuple):
    """How far a refit moves fold models' responses at some knots: in margins, or in the log odds of probabilities."""

    knots: np.ndarray
    shifts: np.ndarray
    in_odds: bool

    @classmethod
    def between(cls, fewer: np.ndarray, usual: np.ndarray, in_odds: bool, steps: float) -> Drift | None:
        """Takes each quantile ``steps`` times as far again as it went from ``fewer`` to ``usual``.

        Both are responses on the same rows. None if either has no spread to go by. Fits that order the rows differently
        differ by their own luck, which a refit will not carry on, so such a step counts for little.
        """
        both = np.sort(np.array([fewer, usual], dtype=float))
        if in_odds:
            if not len(inner := both[(both > 0) & (both < 1)]):
                return None
            both = logit(both.clip(inner.min(), inner.max()))
        if not ((spreads := both.std(axis=1)) > 1e-12 * np.abs(both).max()).all():
            return None
        growth = min(float(spreads[1] / spreads[0]), 4)  # a scale that grows as a power of the rows speeds up
        share = steps if abs(growth - 1) < 1e-6 else (growth**steps - 1) / (1 - 1 / growth)
        share *= max(float(np.corrcoef(rankdata([fewer, usual], axis=1))[0, 1]), 0) ** _TRUST
        width = min(max(len(usual) // 10, 9), len(usual))
        windows = np.linspace(0, len(usual) - width, _KNOTS).astype(int)[:, None] + np.arange(width)
        knots, shifts = np.median(np.array([both[1], share * (both[1] - both[0])])[:, windows], axis=2)
        knots, first = np.unique(knots, return_index=True)
        return cls(knots, np.sort(knots + shifts[first]) - knots, in_odds)

    def apply(self, responses: np.ndarray) -> np.ndarray:
        """Responses, or thresholds, as a refit would give them. Their order stays."""
        values = logit(np.clip(responses, 0, 1)) if self.in_odds else responses
        moved = values + np.interp(values, self.knots, self.shifts)
        return np.where(np.isfinite(responses), expit(moved) if self.in_odds else moved, responses)

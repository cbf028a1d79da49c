"""The sacrificial penalty: what memorising costs a finalist, in the units of the main score."""

import numpy as np

from atsf.core.paired import PairedScores

# These were set on the tuning sets of the regret and memorization benchmarks.
_WIDEST_TIE = 0.5  # the paired standard errors that the best may lead by, and still yield to one that memorises less
_WIDEST_TIE_IN_LOSS = 0.25  # a small lead in a real-valued loss holds on new rows more often than one in errors counted
_DEAREST_TIE = 0.005  # of a rate or a loss; on few rows, half a standard error can be several points
_FULL_SAVING = 0.4  # of memorisation, which earns the widest tie; a smaller one earns its share
_LEAST_SAVING = 0.05  # less than this is within the noise of one shuffle, and worth nothing
_ROBUST_TIE = 1.0  # the standard errors that the best may lead by once outliers are cut down
_OUTLIERS = 0.02  # the share of the units whose differences are cut down, for the second look at a tie


def tie_penalties(paired: PairedScores, memorization: np.ndarray, loss: float | None) -> np.ndarray:
    """Penalties under which the best score yields only to a true tie that memorises less.

    A rival ties if its paired difference from the best is small, both for its standard error and in itself. The more
    memorisation it saves, the larger the difference may be. One outlier can swell every standard error, so the tie must
    also hold once the largest differences are cut down. ``loss`` is the best one, or None if the score is a rate.
    """
    best = int(paired.means.argmax())
    differences = paired.sums[best] - paired.sums
    deficits, errors = _means_and_errors(paired._replace(sums=differences))
    widest = _WIDEST_TIE_IN_LOSS if loss is not None else _WIDEST_TIE
    earned = np.interp(memorization[best] - memorization, [_LEAST_SAVING, _FULL_SAVING], [0, 1])
    widths = earned * np.minimum(widest * errors, _DEAREST_TIE * (1 if loss is None else loss))
    robust_deficits, robust_errors = _means_and_errors(paired._replace(sums=_clipped(differences)))
    ties = (deficits < widths) & (robust_deficits < _ROBUST_TIE * robust_errors)
    credits = np.where(ties, widths, 0.0)
    return np.asarray(credits.max() - credits)


def _means_and_errors(paired: PairedScores) -> tuple[np.ndarray, np.ndarray]:
    return paired.means, paired.errors()


def _clipped(differences: np.ndarray) -> np.ndarray:
    """Each row, with the largest of its differences cut down. Those that are zero do not count."""
    sizes, n_differing = np.sort(np.abs(differences), axis=1), np.count_nonzero(differences, axis=1)
    places = sizes.shape[1] - n_differing + np.floor((1 - _OUTLIERS) * (n_differing - 1)).astype(int)
    limits = np.take_along_axis(sizes, places[:, None], axis=1)
    return np.asarray(np.clip(differences, -limits, limits))

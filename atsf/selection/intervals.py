"""Where the middle 95% of the resamples is too narrow: few rows, heavy tails, few splits, and splits that differ."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc, stdtrit

from atsf.core.goal import rows_behind
from atsf.core.metrics import GAPS, SIDED, wilson
from atsf.core.paired import PairedScores
from atsf.selection.bootstrap import resamples
from atsf.selection.choice import Choice
from atsf.selection.out_of_fold import OutOfFold

_BEYOND_CHANCE, _FAR = 1e-3, 4  # the p-value of the splits' spread, and how many times that of their rows it is
_MOST_VIEWED = 10  # classes; the view of a rate takes time cubic in their number
type Reach = tuple[float, float]  # below and above an estimate


class Spread(NamedTuple):
    """How a metric varies from split to split."""

    variance: float  # of the splits' scores
    by_chance: float  # what their rows alone would give
    n_splits: int
    n_units: int

    @property
    def is_beyond_chance(self) -> bool:
        """Whether the splits differ far more than rows drawn at random would make them."""
        ratio = self.variance / self.by_chance if self.by_chance > 0 else 0.0
        return bool(
            ratio > _FAR and fdtrc(self.n_splits - 1, max(self.n_units - self.n_splits, 1), ratio) < _BEYOND_CHANCE
        )

    def of_refit(self) -> Reach:
        """The reach of the splits' mean, and of the luck of one more fit, which is what their rows do not explain.

        A few splits often vary twice as much as their rows would have it, so only what is beyond that counts.
        """
        variance = self.variance / self.n_splits + max(self.variance / 2 - self.by_chance, 0)
        return (float(1.96 * np.sqrt(variance)),) * 2

    def one_more(self) -> Reach:
        """The reach of a further split's score."""
        variance = max(self.variance, self.by_chance) * (1 + 1 / self.n_splits)
        return (float(stdtrit(self.n_splits - 1, 0.975) * np.sqrt(variance)),) * 2


def spread_of(oof: OutOfFold, label: str, choice: Choice) -> Spread | None:
    """None unless a metric has a view, and there are several splits that stand alone."""
    rows, view = oof.rows, oof.rows.view_of(label)
    if not (view and rows.stand_alone and len(parts := rows.parts) > 1 and label not in GAPS):
        return None
    answers = rows.read_by(label, oof.finalists[choice.finalist], choice.threshold)
    if answers is None or (rows.n_classes > _MOST_VIEWED and label != "accuracy" and answers.ndim == 1):
        return None
    values, shares = rows.by_part(view, answers)
    sums = [[np.bincount(rows.units[part], own[part]) for own in (values * shares, shares)] for part in parts]
    splits = [PairedScores(own[None], weights) for own, weights in sums]
    scores, errors = np.array([(split.means[0], split.errors()[0]) for split in splits]).T
    return Spread(float(scores.var(ddof=1)), float(np.mean(errors**2)), len(parts), rows.n_units)


def reaches(oof: OutOfFold, name: str, label: str, choice: Choice, centres: dict[str, float]) -> Iterator[Reach]:
    """How far, at least, the interval of a metric must reach. ``centres`` are the estimates of all metrics."""
    if rows := _rows_behind(oof, label, centres):  # resampling gives no width to a rate of 0 or 1
        rate = float(np.clip(centres[name], 0, 1))
        yield rate - float(wilson(rate, rows, -1.96)), float(wilson(rate, rows, 1.96)) - rate
    own = name in oof.metrics and (choice.threshold is None or oof.same_at_any_threshold(name))
    if oof.is_by_split(name):
        scores = oof.paired(name).sums[choice.finalist] if own else oof.split_scores(name, *choice[:2])
        yield _of_split_scores(oof, np.asarray(scores))
    elif own and not oof.metrics[name].rate:
        yield _studentised(oof.paired(name), choice.finalist, oof.rows.seed)
    spread = spread_of(oof, "accuracy" if label == "error" else label, choice)
    if spread and (oof.rows.in_time_order or spread.is_beyond_chance):
        yield spread.one_more()
    elif spread and label not in SIDED:
        yield spread.of_refit()


def _rows_behind(oof: OutOfFold, label: str, centres: dict[str, float]) -> float:
    if oof.rows.classes and label in ("accuracy", "error"):
        return float(oof.sizes.sum())
    if not (oof.rows.has_sides and label in ("specificity", "sensitivity", "recall", "precision")):
        return 0.0
    return float(np.nan_to_num(rows_behind(label, centres["sensitivity"], centres["specificity"], oof.sizes)))


def _of_split_scores(oof: OutOfFold, scores: np.ndarray) -> Reach:
    """Student's interval. Test sets that overlap count for less (Nadeau and Bengio 2003)."""
    n, rows = len(scores), oof.rows
    if n < 2:
        return 0.0, 0.0
    real = n == len(rows.parts)  # and not the jackknife's blocks
    share = rows.repeats / n  # of the rows that one split tests on
    extra = 1.0 if rows.in_time_order else share / max(1 - share, 0.1) if rows.repeats > 1 else 0.0
    return (float(stdtrit(n - 1, 0.975) * np.std(scores, ddof=1) * np.sqrt(1 / n + extra * real)),) * 2


def _studentised(paired: PairedScores, finalist: int, seed: int) -> Reach:
    """The bootstrap-t interval. Where a few rows hold most of a loss, it reaches far towards those not yet seen."""
    draws, weights = resamples(len(paired.weights), seed), paired.weights
    residuals = paired.sums[finalist] - paired.means[finalist] * weights
    totals = np.maximum(draws @ weights, 1e-300)
    shifts = draws @ residuals / totals
    squares = draws @ residuals**2 - 2 * shifts * (draws @ (residuals * weights)) + shifts**2 * (draws @ weights**2)
    if not (usable := squares > 1e-12 * (residuals @ residuals)).any():
        return 0.0, 0.0
    low, high = np.quantile((shifts * totals)[usable] / np.sqrt(squares[usable]), [0.025, 0.975])
    error = np.sqrt(residuals @ residuals) / weights.sum()
    return float(high * error), float(-low * error)

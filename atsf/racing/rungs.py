"""The rungs that candidates climb: subsamples or a few trees first, then fold after fold."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from atsf.problem.jobs import Portion

EFFORT = 0.15  # the share of an ensemble's trees on the cheap rungs
_SMALLEST_SUBSAMPLE = 1000  # on fewer rows, the fixed cost of a fit eats up the saving
_GROWTH = 4  # from one subsample to the next
_CHEAP_FOLDS = 3  # that are run with fewer trees
_MOST_FOLD_RUNGS = 10  # with more splits, as in leave-one-out, several go on one rung, as judging takes time too
_FULL_PLACES = 3  # how many go on from the cheap rungs to real fits


class Rung(NamedTuple):
    """A step of the race."""

    new: tuple[Portion, ...]  # the fits that it adds
    judged_on: tuple[Portion, ...]  # all the fits that it is judged on
    places: int | None = None  # the most candidates that go on; None where only dominance decides

    @property
    def cheap(self) -> bool:
        """Whether its fits only imitate the real ones."""
        return self.new[0].fidelity != (1, 1)

    @property
    def subsampled(self) -> bool:
        """Whether it trains on part of the rows."""
        return self.new[0].share < 1


def _shares(subsample: str | float | None, n_train: int) -> list[float]:
    if subsample == "auto":
        return [float(_GROWTH**-k) for k in (3, 2, 1) if n_train / _GROWTH**k >= _SMALLEST_SUBSAMPLE]
    first = float(subsample or 1)
    return [first * _GROWTH**k for k in range(8) if first * _GROWTH**k < (0.5 if k else 1)]


def _by_folds(portions: list[Portion]) -> list[Rung]:
    ends = np.linspace(0, len(portions), min(len(portions), _MOST_FOLD_RUNGS) + 1).astype(int)
    return [Rung(tuple(portions[a:b]), tuple(portions[:b])) for a, b in zip(ends, ends[1:], strict=False)]


def build_rungs(
    n_splits: int, n_train: int, n_candidates: int, racing: bool, subsample: str | float | None, trees: bool, keep: int
) -> list[Rung]:
    """The rungs for one search. At least ``keep`` candidates get a place on the real fits."""
    full = [Portion(split) for split in range(n_splits)]
    if not racing:
        return [Rung(tuple(full), tuple(full))]
    places = max(keep, _FULL_PLACES)
    crowded = n_candidates >= 2 * places
    effort = EFFORT if trees and crowded else 1.0
    shares = _shares(subsample, n_train) if crowded or subsample != "auto" else []
    cheap = []
    for left, share in zip(range(len(shares) - 1, -1, -1), shares, strict=True):
        portions = (Portion(0, share, effort),)
        cheap.append(Rung(portions, portions, max(places, 4 * 3**left) if left else places))
    if not cheap and effort < 1:
        cheap = _by_folds([Portion(split, 1.0, effort) for split in range(n_splits)])[:_CHEAP_FOLDS]
        cheap[-1] = cheap[-1]._replace(places=places)
    return cheap + _by_folds(full)

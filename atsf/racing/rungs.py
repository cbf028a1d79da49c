"""The rungs that candidates climb: on large data subsamples first, and then split after split."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from atsf.problem.jobs import Portion, Portions

_SMALLEST_SUBSAMPLE = 1000  # on fewer rows, the fixed cost of a fit eats up the saving
_GROWTH = 4  # from one subsample to the next
_FEWEST_TO_SCREEN = 12  # with fewer candidates, checking the subsamples' order would take a real fit of nearly all
_SHARE_OF_CANDIDATE = 0.035  # of max_time, for all its splits
_MOST_SPLIT_RUNGS = 10  # with more splits, as in leave-one-out, several go on one rung, as judging takes time too


class Rung(NamedTuple):
    """A step of the race."""

    new: Portions  # the fits that it adds
    judged_on: Portions  # those and the earlier ones, in the order of the splits


class Rungs(NamedTuple):
    """The steps of one search's race."""

    subsamples: Portions  # smallest first
    splits: list[Rung]
    fewest: int | None = None  # splits, to which it may be cut once a fit has shown how dear they are

    @property
    def n_planned(self) -> int:
        """The number of splits that a finalist will need, if fits prove dear."""
        return self.fewest or len(self.splits[-1].judged_on)

    def cuttable_to(self, fewest: int) -> Rungs:
        """The same steps, of which so many will do."""
        return self._replace(fewest=min(fewest, len(self.splits)))

    def shortened(self, share_of_time: float) -> Rungs:
        """With fewer splits, for good, where one fit takes much of the time limit."""
        affordable = round(_SHARE_OF_CANDIDATE / max(share_of_time, 1e-9))
        return Rungs(self.subsamples, self.splits[: max(self.n_planned, affordable)])


def _shares(subsample: str | float | None, n_train: int) -> list[float]:
    if subsample == "auto":
        return [float(_GROWTH**-k) for k in (3, 2, 1) if n_train / _GROWTH**k >= _SMALLEST_SUBSAMPLE]
    first = float(subsample or 1)
    return [first * _GROWTH**k for k in range(8) if first * _GROWTH**k < (0.5 if k else 1)]


def build_rungs(train_sizes: Sequence[int], racing: bool, subsample: str | float | None, screen: bool) -> Rungs:
    """The rungs for splits with these numbers of training rows. ``"auto"`` subsamples only if ``screen`` holds."""
    full = [Portion(split) for split in range(len(train_sizes))]
    if not racing:
        return Rungs((), [Rung(tuple(full), tuple(full))])
    # The largest training sets are most like the refit, so they come first. Sizes within a tenth count as equal.
    full.sort(key=lambda portion: -round(10 * train_sizes[portion.split] / max(train_sizes)))
    shares = _shares(subsample, max(train_sizes)) if screen or subsample != "auto" else []
    ends = np.linspace(0, len(full), min(len(full), _MOST_SPLIT_RUNGS) + 1).astype(int)
    splits = [Rung(tuple(full[a:b]), tuple(sorted(full[:b]))) for a, b in itertools.pairwise(ends)]
    return Rungs(tuple(Portion(full[0].split, share) for share in shares), splits)


def worth_screening(n_candidates: int, timed: bool) -> bool:
    """Whether subsamples can save anything. Under a time limit they also tell what a real fit will cost."""
    return n_candidates >= _FEWEST_TO_SCREEN // (2 if timed else 1)

"""Who goes on: a pure function from paired scores to survivors and reasons."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from atsf.core.archive import Archive
from atsf.core.paired import PairedScores

# A deficit below this many standard errors of the final score counts as a tie. Without it, candidates that make
# almost the same predictions could never be told apart, and all of them would get every split.
_SLACK = 0.1
_TREND = 0.5  # on subsamples, how much of a candidate's last gain it is expected to gain again
_FOR_SURE = 0.99  # the probability at which a whole family counts as beaten


class Reason(StrEnum):
    """Why a candidate goes on."""

    UNDOMINATED = "no other is probably as good on every axis"
    LEADING = "it is among the best few"
    FAMILY = "it leads its model family"
    PROTECTED = "it is the untuned estimator"


class Field(NamedTuple):
    """The candidates on one rung, side by side."""

    axes: list[PairedScores]  # the main one first
    penalties: np.ndarray  # taken off the main score
    done: float = 1.0  # the share of the splits that the scores rest on
    earlier: np.ndarray | None = None  # the main scores on the last, smaller subsample
    families: Sequence[Hashable] = ()  # if given, the best of each goes on
    protected: Sequence[int] = ()


class Policy(NamedTuple):
    """How many a rung lets through."""

    drop_probability: float | None  # of being dominated; None where dominance is not to be trusted
    fewest: int = 1
    most: int | None = None  # of the undominated


class Ruling(NamedTuple):
    """The judge's answer. Candidates are numbered by their place in the field."""

    order: list[int]  # all of them, best first
    undominated: list[int]  # best first
    survivors: dict[int, Reason]
    shortfalls: np.ndarray  # how far each trails the leader


def judge(field: Field, policy: Policy) -> Ruling:
    """Rank a field, and say who goes on."""
    main, *others = field.axes
    scores = main.means - field.penalties
    if field.earlier is not None:  # small samples favour heavy regularisation, so credit those who are gaining
        scores = scores + _TREND * (main.means - field.earlier)
    order = np.lexsort((-field.axes[-1].means, -scores.round(12))).tolist()
    undominated = order
    if policy.drop_probability is not None:
        main = main._replace(sums=main.sums - np.outer(field.penalties, main.weights))
        slack = _SLACK * np.sqrt(field.done)  # the root turns an error on these splits into one on all
        dominates = np.prod([axis.no_worse(slack) for axis in (main, *others)], axis=0)
        undominated = _undominated(dominates, order, policy.drop_probability)
    survivors = (
        dict.fromkeys(field.protected, Reason.PROTECTED)
        | dict.fromkeys(_family_leaders(field.families, order, main), Reason.FAMILY)
        | dict.fromkeys(order[: policy.fewest], Reason.LEADING)
        | dict.fromkeys(undominated[: policy.most], Reason.UNDOMINATED)
    )
    return Ruling(order, undominated, survivors, np.maximum(scores[order[0]] - scores, 1e-12))


def _undominated(dominates: np.ndarray, order: list[int], drop_probability: float) -> list[int]:
    """Feed the archive best first. None can evict a better one on the main axis, so the leader always stays."""
    archive = Archive(alpha=1 - drop_probability)
    for i in order:
        archive.admit(i, dominates[archive.items, i], np.zeros(len(archive)))
    return archive.items


def _family_leaders(families: Sequence[Hashable], order: list[int], main: PairedScores) -> list[int]:
    """The best of each family that is not beaten for sure: cheap rungs are unfair to some, and blends need all."""
    if not families:
        return []
    leaders = {families[i]: i for i in reversed(order)}
    beaten = main.no_worse(0)[order[0]] if len(leaders) > 1 else np.ones(len(order))
    return [i for i in leaders.values() if beaten[i] < _FOR_SURE or main.means[i] == main.means.max()]

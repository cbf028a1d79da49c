"""Who goes on: a pure function from paired scores to survivors and reasons."""

from collections.abc import Hashable, Sequence
from enum import StrEnum
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from atsf.core.archive import Archive
from atsf.core.paired import PairedScores

# A deficit below this many standard errors of the final score counts as a tie. Without it, candidates that make
# almost the same predictions could never be told apart, and all of them would get every split.
_SLACK = 0.1
_FOR_SURE = 0.15  # "beaten for sure" leaves this share of the doubt that dropping allows: 97% at race=0.8


class Reason(StrEnum):
    """Why a candidate goes on."""

    UNDOMINATED = "no other is probably as good on every axis, and memorises no more"
    LEADING = "it is among the best few"
    CLOSE = "it is in the better part of the field, and not beaten for sure"
    FAMILY = "it leads its model family, and is not beaten for sure"
    BLEND = "a blend takes it"
    PROTECTED = "it is a starting point, an earlier finalist or the untuned estimator"


class Field(NamedTuple):
    """The candidates on one rung, side by side."""

    axes: list[PairedScores]  # the main one first
    memorization: np.ndarray  # zeros where it does not count
    penalties: np.ndarray | float = 0.0  # from a fixed sacrificial weight
    done: float = 1.0  # the share of the splits that the scores rest on
    by_split: np.ndarray | None = None  # the main axis on each split, where there are several
    families: Sequence[Hashable] = ()  # if given, the best of each goes on
    protected: Sequence[int] = ()


class Policy(NamedTuple):
    """How many a rung lets through. There is no upper limit."""

    drop_probability: float  # of being dominated
    fewest: int = 1  # so many of the best always go on
    close: int = 0  # and so many, unless they are beaten for sure
    tolerance: float = 0.0  # memorising less by no more than this is no reason to go on


class Ruling(NamedTuple):
    """The judge's answer. Candidates are numbered by their place in the field."""

    order: list[int]  # all of them, best first
    undominated: list[int]  # best first
    survivors: dict[int, Reason]
    shortfalls: np.ndarray  # how far each trails the leader


def judge(field: Field, policy: Policy) -> Ruling:
    """Rank a field, and say who goes on."""
    main, scores = field.axes[0], field.axes[0].means - field.penalties
    order = np.lexsort((field.memorization, -field.axes[-1].means, -scores.round(12))).tolist()
    slack = _SLACK * np.sqrt(field.done)  # the root turns an error on these splits into one on all
    dominates = np.prod([axis.no_worse(slack) for axis in field.axes], axis=0)
    dominates *= field.memorization[:, None] <= field.memorization + policy.tolerance
    undominated = _undominated(dominates, order, policy.drop_probability)
    doubt = _FOR_SURE * (1 - policy.drop_probability)
    in_reach = main.no_worse(0)[:, main.means.argmax()] > doubt
    if field.by_split is not None:
        close = order[: max(policy.close, 2)]
        in_reach[close] |= _in_reach_by_splits(field.by_split[close], doubt)
    family_leaders = {field.families[i]: i for i in reversed(order)}.values() if field.families else ()
    survivors = (
        dict.fromkeys(field.protected, Reason.PROTECTED)
        | {i: Reason.FAMILY for i in family_leaders if in_reach[i]}
        | {i: Reason.CLOSE for i in order[: policy.close] if in_reach[i]}
        | dict.fromkeys(order[: policy.fewest], Reason.LEADING)
        | dict.fromkeys(undominated, Reason.UNDOMINATED)
    )
    return Ruling(order, undominated, survivors, np.maximum(scores[order[0]] - scores, 1e-12))


def _in_reach_by_splits(scores: np.ndarray, doubt: float) -> np.ndarray:
    """Who is not beaten for sure, going by how these candidates' scores vary against each other from split to split.

    Test rows show only their own luck. For an unstable learner, such as a deep tree, the luck of the fit is larger.
    """
    n, n_splits = scores.shape
    residuals = scores - scores.mean(axis=0) - scores.mean(axis=1, keepdims=True) + scores.mean()
    variance = (residuals**2).sum() / max((n - 1) * (n_splits - 1), 1)
    means = scores.mean(axis=1)
    return np.asarray(means.max() - means < ndtri(1 - max(doubt, 1e-12)) * np.sqrt(2 * variance / n_splits))


def _undominated(dominates: np.ndarray, order: list[int], drop_probability: float) -> list[int]:
    """Feed the archive best first. None can evict a better one on the main axis, so the leader always stays."""
    archive = Archive(alpha=1 - drop_probability)
    nothing = np.zeros(len(order))
    for i in order:
        archive.admit(i, dominates[:, i].take(archive.items), nothing[: len(archive)])
    return archive.items

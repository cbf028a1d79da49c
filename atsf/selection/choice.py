"""Choosing a finalist, and its threshold, by a decision rule."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from atsf.core.decision_rule import MEETS_FLOORS, DecisionRule, OperatingPoint
from atsf.core.goal import Goal
from atsf.selection.out_of_fold import Finalist, OutOfFold

SHORTLIST = 3  # choosing among every threshold of every model overfits, so only the best few by AUC compete


class Choice(NamedTuple):
    """A finalist and its threshold (None for its own), with the size of the shortlist that it came from."""

    finalist: int
    threshold: float | None = None
    places: int = 0


def eligible(oof: OutOfFold, rule: DecisionRule) -> np.ndarray:
    """Which finalists are within the cap on memorisation. One whose memorisation is unknown is not."""
    memorized = [finalist.metrics.get("memorization", np.inf) for finalist in oof.finalists]
    if not (within := np.array([not rule.excess(share) for share in memorized])).any():
        raise rule.over_cap(min(memorized))
    return within


def handicaps(oof: OutOfFold, rule: DecisionRule) -> np.ndarray:
    """What is taken off each finalist's merit: any penalty, and everything if it is over the cap."""
    return np.where(eligible(oof, rule), [finalist.penalty * rule.penalises for finalist in oof.finalists], np.inf)


def shortlist(oof: OutOfFold, rule: DecisionRule, merits: np.ndarray, places: int) -> np.ndarray:
    """Which finalists offer their thresholds, given merits along the last axis.

    Those that give only labels always do: their AUC undersells them, and they have one point to overfit with.
    """
    allowed = eligible(oof, rule)
    labels_only = np.array([f.response is None and rule.metric == "ranking" for f in oof.finalists])
    order = np.argsort(np.where(allowed & ~labels_only, -merits, np.inf), axis=-1, kind="stable")
    return np.asarray(allowed & (labels_only | (np.argsort(order, axis=-1) < places)))


def choose(oof: OutOfFold, rule: DecisionRule) -> Choice:
    """The best finalist and threshold. Among equals, the earlier finalist wins."""
    if not rule.sets_threshold:
        return Choice(
            int(np.nan_to_num(oof.values(rule.metric) - handicaps(oof, rule), nan=-np.inf, neginf=-np.inf).argmax())
        )
    rule.require_rows()
    merits, first = oof.paired(rule.metric).means, SHORTLIST if rule.metric == "ranking" else 1
    points: dict[int, OperatingPoint] = {}
    for places in range(first, max(len(merits), first) + 1):  # the list grows until someone meets the floors
        for i in np.flatnonzero(shortlist(oof, rule, merits, places)).tolist():
            if i not in points:
                finalist = oof.finalists[i]
                points[i] = rule.best_point(oof.rows.truth, finalist.ranking, labels_only=finalist.response is None)
        winner = max(points, key=lambda i: (points[i].utility, merits[i]))
        if points[winner].utility > MEETS_FLOORS:
            break
    rule.require_floors(points[winner])
    return Choice(winner, points[winner].threshold, places)


def metrics_at(oof: OutOfFold, goal: Goal, finalist: Finalist, threshold: float | None) -> dict[str, float]:
    """A model's out-of-fold metrics at a threshold."""
    kept = {name: v for name, v in finalist.metrics.items() if threshold is None or oof.same_at_any_threshold(name)}
    rates = oof.rates(goal, oof.rows.truth.counts(finalist.called(threshold))) if oof.rows.classes else {}
    return {name: float(value) for name, value in rates.items()} | kept

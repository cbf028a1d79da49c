"""Choosing a finalist, and its threshold, by a decision rule."""

from typing import NamedTuple

import numpy as np

from atsf.core.decision_rule import OFFERED, UNSTEADY, DecisionRule, Given, OperatingPoint, outside
from atsf.core.metrics import is_lower_better
from atsf.core.thresholds import all_thresholds, curve, some_thresholds
from atsf.selection.out_of_fold import OutOfFold
from atsf.selection.steadiness import unsteadiness

SHORTLIST = 3  # choosing among every threshold of every model overfits, so only the best few by AUC compete
_FEW_LEVELS = 16  # for each class, where a metric must be worked out threshold by threshold


class Choice(NamedTuple):
    """A finalist and its threshold (None for its own), with the size of the shortlist that it came from.

    The threshold is on the scale of the fold models.
    """

    finalist: int
    threshold: float | None = None
    places: int = 0


def eligible(oof: OutOfFold, rule: DecisionRule) -> np.ndarray:
    """Which finalists keep to the limits that no threshold will change. One whose figure is unknown does not."""
    within = np.ones(len(oof.finalists), dtype=bool)
    for name, (low, high) in rule.goal.limits.items():
        _require_sign(oof, name, high)
        if name in rule.limits:
            continue
        unmeasured = name == "memorization" and not any(name in finalist.metrics for finalist in oof.finalists)
        values = np.full(len(within), np.inf) if unmeasured else oof.values(name)
        gaps = np.where(within, outside(values, low, high), np.inf)
        if gaps.min() > 0 and name == "memorization":
            raise rule.over_cap(float(np.nan_to_num(values[gaps.argmin()], nan=np.inf, posinf=np.inf)))
        if gaps.min() > 0:
            raise ValueError(
                f"No finalist meets {rule.goal!r}: the best attainable is {name}={values[gaps.argmin()]:.3g}. Relax "
                "the limit, or widen the space and give the limit to the search in goal=."
            )
        within &= gaps == 0
    return within


def _require_sign(oof: OutOfFold, name: str, cap: float) -> None:
    """A cap above 0 on a loss that its scorer negates would hold for every model."""
    scored = oof.key(name) in oof.metrics or name.startswith("neg_")
    if (
        scored
        and not is_lower_better(name)
        and 0 < cap < np.inf
        and (values := oof.values(name)).max() <= 0 > values.min()
    ):
        raise ValueError(f"The scorer of {name!r} gives the loss with a minus sign. Use at_least={{{name!r}: {-cap}}}.")


def handicaps(oof: OutOfFold, rule: DecisionRule) -> np.ndarray:
    """What is taken off each finalist's merit: any penalty, and everything if it is beyond a limit."""
    return np.where(eligible(oof, rule), [finalist.penalty * rule.penalises for finalist in oof.finalists], np.inf)


def shortlist(oof: OutOfFold, rule: DecisionRule, merits: np.ndarray, places: int) -> np.ndarray:
    """Which finalists offer their thresholds, given merits along the last axis.

    Those that give only labels always do: their AUC undersells them, and they have one point to overfit with.
    """
    allowed = eligible(oof, rule)
    labels_only = np.array([f.response is None and rule.metric == "ranking" for f in oof.finalists])
    order = np.argsort(np.where(allowed & ~labels_only, -merits, np.inf), axis=-1, kind="stable")
    return np.asarray(allowed & (labels_only | (np.argsort(order, axis=-1) < places)))


def offer(oof: OutOfFold, rule: DecisionRule, finalist: int, levels: int | None = None) -> tuple[np.ndarray, Given]:
    """The thresholds that a finalist offers, all or at some ``levels``, and there the values that the rule needs."""
    answers, sides = oof.finalists[finalist], oof.rows.truth.sided()
    ranking, levels = oof.rows.ranking(answers), _FEW_LEVELS if rule.must_be_given else levels
    if answers.response is None:  # it cannot call every row positive, or none
        own = {name: np.full(3, oof.values(name)[finalist]) for name in rule.must_be_given}
        return np.array([np.inf, 0.5, -np.inf]), own | {OFFERED: np.array([False, True, False])}
    thresholds = some_thresholds(sides, ranking, levels) if levels else all_thresholds(ranking)
    given = {name: np.array([_value(oof, rule, name, finalist, t) for t in thresholds]) for name in rule.must_be_given}
    for side, name in enumerate(("specificity", "sensitivity")):
        if name in rule.goal.floors and rule.goal.confidence:
            given[UNSTEADY(name)] = unsteadiness(oof.rows, ranking, side, rule.goal.floors[name], oof.sizes)
    return thresholds, given


def _value(oof: OutOfFold, rule: DecisionRule, name: str, finalist: int, threshold: float) -> float:
    if not oof.is_by_split(name):
        return oof.measured(rule.goal, finalist, threshold)[oof.key(name)]
    if (scores := oof.split_scores(name, finalist, float(threshold))) is None:
        raise ValueError(
            f"{name!r} cannot be worked out at a new threshold: its scorer needs more of the model than its answers, "
            "or it reads X or is a lambda, which a pickle does not keep. Leave it out of the goal, or pick "
            "before storing."
        )
    return float(scores.mean())


def best_point(oof: OutOfFold, rule: DecisionRule, finalist: int) -> OperatingPoint:
    """A finalist at the threshold that serves a rule best."""
    answers, (thresholds, given) = oof.finalists[finalist], offer(oof, rule, finalist)
    point = rule.best_point(curve(rule.sides(oof.rows.truth), oof.rows.ranking(answers), thresholds), given)
    return point._replace(threshold=None) if answers.response is None else point


def choose(oof: OutOfFold, rule: DecisionRule) -> Choice:
    """The best finalist and threshold. Among equals, the earlier finalist wins."""
    if not rule.sets_threshold:
        merits = np.nan_to_num(oof.values(rule.metric), nan=-1e300, neginf=-1e300)
        return Choice(int((merits - handicaps(oof, rule)).argmax()))
    rule.require_rows()
    merits, first = oof.paired(rule.metric).means, SHORTLIST if rule.metric == "ranking" else 1
    if rule.limits and rule.metric == "ranking":  # the models that rank best may be those that a limit costs most
        first = len(merits)
    points: dict[int, OperatingPoint] = {}
    for places in range(first, max(len(merits), first) + 1):  # the list grows until someone meets the floors
        listed = np.flatnonzero(shortlist(oof, rule, merits, places)).tolist()
        points |= {i: best_point(oof, rule, i) for i in listed if i not in points}
        winner = max(points, key=lambda i: (points[i].merit, merits[i]))
        if not points[winner].deficit:
            break
    rule.require_met(points[winner])
    return Choice(winner, points[winner].threshold, places)

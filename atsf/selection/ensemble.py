"""``ensemble=True``: the final model that is a weighted blend of finalists."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from atsf.core.goal import Goal
from atsf.core.stored import stamped, unstamped
from atsf.problem.dataset import Dataset
from atsf.selection.blend import Blender
from atsf.selection.choice import Choice, choose, eligible
from atsf.selection.estimate import Estimate, estimate_choice
from atsf.selection.front import Front
from atsf.selection.models import FinalModel, Member
from atsf.selection.out_of_fold import OutOfFold
from atsf.selection.shipping import sharpened, with_numbered_classes, with_sigmoids

_POOL = 32  # the best finalists that a blend may draw on; it bounds the time of the blend's estimate


class Ensemble(FinalModel):
    """A weighted blend of finalists. It has a member's figures, threshold and methods.

    Attributes
    ----------
    members : list of Member
    weights : list of float
    index : int
        The row in ``cv_results_`` of the member with the largest weight.
    """

    def __init__(
        self,
        members: list[Member],
        weights: list[float],
        pool: list[int],
        goal: Goal,
        metrics: dict[str, float],
        threshold: float | None,
        power: float = 1.0,
    ) -> None:
        super().__init__(members[0]._oof, {}, metrics, threshold)
        self.members, self.weights, self.index = members, weights, members[int(np.argmax(weights))].index
        self._pool, self._goal, self._power = pool, goal, power

    @cached_property
    def _blend(self) -> _Blend:
        shares = {member._choice.finalist: weight for member, weight in zip(self.members, self.weights, strict=True)}
        return _Blend(
            Blender(self._oof, self._pool), np.array([shares.get(i, 0.0) for i in self._pool]), self._goal, self._power
        )

    def _estimate(self) -> dict[str, Estimate]:
        blend = self._blend
        return estimate_choice(
            blend.oof, blend.rule, blend.choice, blend.blender.luck(blend.weights, self._power, blend.oof.label)
        )

    def _answers(self) -> tuple[OutOfFold, Choice]:
        return self._blend.oof, self._blend.choice

    def _as_refitted(self, responses: Any) -> Any:
        return self._blend.blender.as_refitted(self._blend.weights, responses)

    def _build(self, dataset: Dataset | None) -> tuple[Any, str]:
        from sklearn.ensemble import VotingClassifier, VotingRegressor  # which would slow down `import atsf`

        named = [(f"candidate_{member.index}", self._for_vote(member, dataset)) for member in self.members]
        if self._oof.rows.classes is None:
            return VotingRegressor(named, weights=self.weights), "predict"
        vote = VotingClassifier(named, voting="soft", weights=self.weights)
        return vote if self._power == 1 else sharpened(vote, self._power, self._oof.rows.classes), "predict_proba"

    def _for_vote(self, member: Member, dataset: Dataset | None) -> Any:
        """A member as a vote needs it: a classifier must give probabilities."""
        (estimator, method), rows = member._build(dataset), self._oof.rows
        if rows.classes is None:
            return estimator
        if method == "predict_proba":
            return with_numbered_classes(estimator, rows.classes)
        return with_sigmoids(estimator, self._blend.blender.sigmoids[member._choice.finalist], rows.classes)

    def __getstate__(self) -> dict[str, Any]:
        public = {name: getattr(self, name) for name in ("members", "weights", "metrics", "threshold")}
        return stamped(public | {"pool": self._pool, "goal": self._goal, "power": self._power})

    def __setstate__(self, state: dict[str, Any]) -> None:
        Ensemble.__init__(self, **unstamped(state))


class _Blend:
    """A blend as the one finalist of a table of its own, so that a goal applies to it as to any model."""

    def __init__(self, blender: Blender, weights: np.ndarray, goal: Goal, power: float) -> None:
        self.blender, self.weights = blender, weights
        members = [blender.oof.finalists[i].metrics for i, weight in zip(blender.pool, weights, strict=True) if weight]
        # A blend takes as long to predict as its members together. Of other figures it has the worst member's.
        kept = {name: [m.get(name, np.nan) for m in members] for name in goal.limits.keys() & members[0].keys()}
        kept = {name: values for name, values in kept.items() if blender.oof.same_at_any_threshold(name)}
        metrics = {name: (max if goal.limits[name][1] < np.inf else min)(values) for name, values in kept.items()}
        if "predict_time" in members[0]:
            metrics["predict_time"] = sum(m["predict_time"] for m in members)
        self.oof = blender.oof.with_answers([blender.answers(weights, power)._replace(metrics=metrics)])
        self.rule = self.oof.rule(goal)
        self.choice = choose(self.oof, self.rule)


def build_ensemble(front: Front, goal: Goal, costs: Sequence[float], seconds: float) -> Ensemble | None:
    """Blend the best finalists whose refits, at ``costs`` each, fit in ``seconds``.

    None if one alone is best as it is, or if the blend cannot meet the goal.
    """
    oof = front._oof
    if len(pool := _pool(oof, goal)) < 2:
        return None
    budgets = [(np.array(costs)[pool], seconds)]
    if "predict_time" in goal.limits:
        budgets.append((oof.values("predict_time")[pool], goal.limits["predict_time"][1]))
    weights = _within(blender := Blender(oof, pool), budgets)
    power = 1.0 if oof.rule(goal).sets_threshold else blender.power(weights)
    if (np.count_nonzero(weights) < 2 and power == 1) or not blender.beats_the_first(weights, power):
        return None
    try:
        blend = _Blend(blender, weights, goal, power)
    except ValueError:
        return None
    members = [front._finalists[i] for i, weight in zip(pool, weights, strict=True) if weight > 0]
    threshold = None if blend.choice.threshold is None else float(blender.as_refitted(weights, blend.choice.threshold))
    return Ensemble(
        members,
        weights[weights > 0].tolist(),
        pool,
        goal,
        blend.oof.metrics_at(goal, *blend.choice[:2]),
        threshold,
        power,
    )


def _within(blender: Blender, budgets: list[tuple[np.ndarray, float]]) -> np.ndarray:
    """Weights whose members' prices keep to each budget. The member with the least weight for its price goes first."""
    allowed = np.ones(len(blender.pool), dtype=bool)
    while (weights := blender.weights(allowed))[0] < 1 and allowed.sum() > 1:  # the winner alone is always affordable
        if (prices := next((own for own, most in budgets if own @ (weights > 0) > most), None)) is None:
            break
        allowed[np.where(weights > 0, weights / np.maximum(prices, 1e-12), np.inf).argmin()] = False
    return weights


def _pool(oof: OutOfFold, goal: Goal) -> list[int]:
    """The finalists that can be blended: a classifier needs probabilities, or margins and rows to calibrate on."""
    if oof.rows.truth is None:
        return []
    usable = eligible(oof, oof.rule(goal))
    if oof.rows.classes:
        can_calibrate = np.bincount(oof.rows.truth.y).min() / oof.rows.repeats >= 2
        usable &= [
            f.response is not None and (can_calibrate or f.response_method == "predict_proba") for f in oof.finalists
        ]
    return list(np.flatnonzero(usable)[:_POOL].tolist())

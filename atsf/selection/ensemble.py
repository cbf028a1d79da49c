"""``ensemble=True``: the final model that is a weighted blend of finalists."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from atsf.core.decision_rule import DecisionRule
from atsf.core.goal import Goal
from atsf.core.stored import stamped, unstamped
from atsf.selection.blend import Blender
from atsf.selection.choice import eligible, metrics_at
from atsf.selection.estimate import Estimate
from atsf.selection.front import Front
from atsf.selection.models import FinalModel, Member
from atsf.selection.out_of_fold import OutOfFold

_POOL = 32  # the best finalists that a blend may draw on; it bounds the time of the blend's estimate
_CALIBRATION_FOLDS = 3  # for a member that gives margins; each is one more fit at the refit


class Ensemble(FinalModel):
    """A weighted blend of finalists. It has ``metrics``, ``estimate``, ``threshold`` and ``make_estimator()``.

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
    ) -> None:
        super().__init__(members[0]._oof, {}, metrics, threshold)
        self.members, self.weights, self.index = members, weights, members[int(np.argmax(weights))].index
        self._pool, self._goal = pool, goal

    def _estimate(self) -> dict[str, Estimate]:
        return Blender(self._oof, self._pool).estimate(self._oof.rule(self._goal))

    def _build(self, as_searched: bool) -> tuple[Any, str]:
        from sklearn.ensemble import VotingClassifier, VotingRegressor  # which would slow down `import atsf`

        named = [(f"candidate_{member.index}", self._for_vote(member, as_searched)) for member in self.members]
        if self._oof.rows.classes is None:
            return VotingRegressor(named, weights=self.weights), "predict"
        return VotingClassifier(named, voting="soft", weights=self.weights), "predict_proba"

    def _for_vote(self, member: Member, as_searched: bool) -> Any:
        """A member as a vote needs it: a classifier must give probabilities, and weight classes by their numbers."""
        from sklearn.calibration import CalibratedClassifierCV

        (estimator, method), classes = member._build(as_searched), self._oof.rows.classes
        if classes is None:
            return estimator
        labels = sorted(classes.labels.tolist())
        for name, value in estimator.get_params().items():
            if name.endswith("class_weight") and isinstance(value, dict):
                estimator.set_params(
                    **{name: {labels.index(label): w for label, w in value.items() if label in labels}}
                )
        if method == "predict_proba":
            return estimator
        return CalibratedClassifierCV(estimator, cv=_CALIBRATION_FOLDS, ensemble=False)

    def __getstate__(self) -> dict[str, Any]:
        public = {name: getattr(self, name) for name in ("members", "weights", "metrics", "threshold")}
        return stamped(public | {"pool": self._pool, "goal": self._goal})

    def __setstate__(self, state: dict[str, Any]) -> None:
        Ensemble.__init__(self, **unstamped(state))


def build_ensemble(front: Front, goal: Goal, costs: Sequence[float], seconds: float) -> Ensemble | None:
    """Blend the best finalists whose refits, at ``costs`` each, fit in ``seconds``. None if one alone is best."""
    oof, rows = front._oof, front._oof.rows
    rule = oof.rule(goal)
    if len(pool := _pool(oof, rule)) < 2:
        return None
    folds = [_CALIBRATION_FOLDS if f.response_method == "decision_function" else 1 for f in oof.finalists]
    blender, prices = Blender(oof, pool), np.multiply(costs, folds)
    weights, blend = blender.blend(rows.truth.weights, rows.truth.weights)
    while len(blender.pool) > 1 and prices[blender.pool] @ (weights > 0) > seconds:
        worth = np.where(weights > 0, weights / np.maximum(prices[blender.pool], 1e-9), np.inf)
        blender.leave_out(int(worth.argmin()))
        weights, blend = blender.blend(rows.truth.weights, rows.truth.weights)
    if np.count_nonzero(weights) < 2:
        return None
    threshold = None
    if rule.sets_threshold:
        rule = replace(rule, sizes=rows.sizes(blend.response))
        rule.require_rows()
        rule.require_floors(point := rule.best_point(rows.truth, blend.response))
        threshold = point.threshold
    members = [front._finalists[i] for i, weight in zip(blender.pool, weights, strict=True) if weight > 0]
    metrics = metrics_at(oof, goal, blend, threshold)
    return Ensemble(members, weights[weights > 0].tolist(), blender.pool, goal, metrics, threshold)


def _pool(oof: OutOfFold, rule: DecisionRule) -> list[int]:
    """The finalists that can be blended: a classifier needs probabilities, or margins and rows to calibrate on."""
    if oof.rows.truth is None:
        return []
    usable = eligible(oof, rule)
    if oof.rows.classes:
        can_calibrate = oof.sizes.min() >= _CALIBRATION_FOLDS
        usable &= [
            f.response is not None and (can_calibrate or f.response_method == "predict_proba") for f in oof.finalists
        ]
    return list(np.flatnonzero(usable)[:_POOL].tolist())

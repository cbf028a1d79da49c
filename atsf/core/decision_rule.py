"""A goal as a rule for deciding: constraints, and one thing to optimise.

The race, ``pick``, each resample of an estimate and a blend all apply a goal through this one class.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from atsf.core.goal import Goal
from atsf.core.metrics import RATES, Counts, Truth, rate_view
from atsf.core.thresholds import curve

MEETS_FLOORS = -1.5  # a utility above this keeps every floor: see ``Goal.utility``


class OperatingPoint(NamedTuple):
    """One model at one threshold."""

    threshold: float | None  # None for a classifier that gives only labels
    utility: float
    counts: Counts


@dataclass(frozen=True)
class DecisionRule:
    """A goal, for one set of targets."""

    goal: Goal
    n_classes: int  # 0 where there are none
    sizes: np.ndarray | None = None  # the independent rows of each class; with None, floors get no margin

    @property
    def sets_threshold(self) -> bool:
        """Whether the rule chooses a threshold too. If not, each model keeps its own ``predict``."""
        return self.n_classes == 2 and self.goal.moves_threshold

    @property
    def metric(self) -> str:
        """The metric that models are compared by. Under a threshold it only makes the shortlist."""
        if not self.sets_threshold:
            return self.goal.maximize or "score"
        return self.goal.maximize if self.goal.maximize and self.goal.maximize not in RATES else "ranking"

    @property
    def penalises(self) -> bool:
        """Whether the sacrificial penalty counts. It is in the units of the main score, so it suits no other metric."""
        return not (self.goal.moves_threshold or self.goal.maximize)

    def excess(self, memorization: float) -> float:
        """How far a model is over the cap on memorisation; 0 if it is within it, or there is none."""
        cap = self.goal.max_memorization
        return 0.0 if cap is None else max(memorization - cap, 0.0)

    def utility(self, counts: Counts) -> np.ndarray:
        """The merit of each operating point."""
        return self.goal.utility(counts, self.sizes)

    def best_point(self, truth: Truth, response: np.ndarray, labels_only: bool = False) -> OperatingPoint:
        """The threshold on a response that serves the goal best. With ``labels_only`` there is but one point."""
        points = None if labels_only else curve(truth, response)
        counts = points.counts if points else Counts(*(part[None] for part in truth.counts(response)))
        best = int((utility := self.utility(counts)).argmax())
        at_best = Counts(*(part[best] for part in np.broadcast_arrays(*counts)))
        return OperatingPoint(float(points.thresholds[best]) if points else None, float(utility[best]), at_best)

    def view(self, truth: Truth, responses: np.ndarray) -> np.ndarray:
        """Row values of what the goal optimises, with each candidate at its own best threshold."""
        called = [row >= self.best_point(truth, row).threshold for row in responses]
        return rate_view(self.goal.value, truth, np.array(called, dtype=np.uint8))

    def require_rows(self) -> None:
        """Refuse a floor that too few rows could never support."""
        goal, sizes = self.goal, self.sizes
        for name, floor in goal.floors.items():
            assert sizes is not None
            side = "negative" if name == "specificity" else "positive"
            have, need = sizes[int(side == "positive")] + 1e-6, goal.rows_needed(floor)
            if have < need:
                perfect = Counts.binary(np.array(1.0), np.array(0.0), np.array(1.0), np.array(1.0))
                raise ValueError(
                    f"min_{name}={floor} cannot be assured with confidence {goal.confidence}: that takes at least "
                    f"{need} {side} rows, and there are {int(have)} independent ones. The best attainable floor is "
                    f"{_down(goal.assured(name, perfect, sizes))}. Add rows, or lower the floor or the confidence."
                )

    def require_floors(self, closest: OperatingPoint) -> None:
        """Refuse the goal if even the closest operating point misses a floor."""
        if closest.utility > MEETS_FLOORS:
            return
        goal, counts = self.goal, closest.counts
        attainable = ", ".join(
            f"min_{name}={_down(goal.assured(name, counts, self.sizes))} (measured: {RATES[name](counts):.3f})"
            for name in goal.floors
        )
        raise ValueError(
            f"No model and threshold meet {goal!r} with confidence {goal.confidence}. The best attainable is "
            f"{attainable}. Lower the floor or the confidence, or add rows or better features."
        )

    def over_cap(self, lowest: float) -> ValueError:
        """The error for a cap on memorisation that no candidate keeps to."""
        if np.isinf(lowest):
            return ValueError("max_memorization needs memorisation to be measured. Search with sacrificial='auto'.")
        return ValueError(
            f"No finalist keeps to max_memorization={self.goal.max_memorization}: the best attainable is "
            f"{np.ceil(lowest * 1000) / 1000:.3f}. Raise the cap, or search simpler models with the cap in goal=."
        )


def _down(value: np.ndarray) -> str:
    return f"{np.floor(value * 1000) / 1000:.3f}"

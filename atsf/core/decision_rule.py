"""A goal as a rule for deciding: constraints, and one thing to optimise.

The race, ``pick``, each resample of an estimate and a blend all apply a goal through this one class.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from atsf.core.gaps import gap
from atsf.core.goal import Goal
from atsf.core.metrics import GAPS, RATES, SIDED, Counts, Truth, rate_view
from atsf.core.thresholds import Curve, curve

_LOPSIDED = ("sensitivity", "recall", "specificity", "precision")  # with no floor, a trivial threshold maximises these
type Given = Mapping[str, np.ndarray]  # values at each threshold, of metrics that counts do not give
OFFERED = ""  # among those, says which thresholds can be chosen
# And this names the variance of a floor's rate from fit to fit, as ``Goal.assured`` takes it.
UNSTEADY = "unsteady {}".format


class OperatingPoint(NamedTuple):
    """One model at one threshold."""

    threshold: float | None  # None for a classifier that gives only labels
    deficit: float  # by how much it misses a floor or a limit; 0 if it keeps all
    value: float  # of what the rule optimises
    counts: Counts
    limited: dict[str, float]  # its value of each metric that has a limit
    assured: dict[str, float]  # the highest floor that it supports, on each rate that has one

    @property
    def merit(self) -> tuple[float, float]:
        """Sorts points, the best last."""
        return -self.deficit, self.value


@dataclass(frozen=True)
class DecisionRule:
    """A goal, for one set of targets and the metrics of one search."""

    goal: Goal
    n_classes: int  # 0 where there are none
    among_many: bool = False  # whether one of more than two classes is the positive one
    sizes: np.ndarray | None = None  # the independent rows of each side; with None, floors get no margin
    # The search's own metrics that change with the threshold, each with its name in RATES if it has one.
    moving: Mapping[str, str | None] = field(default_factory=dict)

    def _rate(self, name: str | None) -> str | None:
        return self.moving.get(name or "", name if name in RATES else None)

    def moves(self, name: str | None) -> bool:
        """Whether a metric changes with the threshold."""
        return name in self.moving or name in (*RATES, *GAPS, "error", "cost")

    @cached_property
    def sets_threshold(self) -> bool:
        """Whether the rule chooses a threshold too. If not, each model keeps its own ``predict``."""
        goal, rate = self.goal, self._rate(self.goal.maximize)
        tuned = self.moves(goal.maximize) and rate not in _LOPSIDED and (rate in SIDED or not self.among_many)
        limited = any(self.moves(name) and name not in ("score", "accuracy", "error") for name in goal.limits)
        return (self.n_classes == 2 or self.among_many) and bool(goal.floors or goal.has_costs or tuned or limited)

    @cached_property
    def criterion(self) -> str:
        """What a threshold optimises, within the floors and limits."""
        goal = self.goal
        if goal.has_costs or self.moves(goal.maximize):
            return goal.maximize or "cost"
        if not goal.floors:
            return "score" if self.moves("score") else "balanced_accuracy"
        if "sensitivity" not in goal.floors:
            return "sensitivity"
        return "balanced_accuracy" if "specificity" in goal.floors else "specificity"

    @property
    def metric(self) -> str:
        """The metric that models are compared by. Under a threshold it only makes the shortlist."""
        if not self.sets_threshold:
            return self.goal.maximize or "score"
        return self.goal.maximize if self.goal.maximize and not self.moves(self.goal.maximize) else "ranking"

    @property
    def penalises(self) -> bool:
        """Whether the sacrificial penalty counts. It is in the units of the main score, so it suits no other metric."""
        return not (self.sets_threshold or self.goal.maximize)

    @cached_property
    def limits(self) -> dict[str, tuple[float, float]]:
        """The limits that a threshold must keep to. The others only say which models may take part."""
        return {name: span for name, span in self.goal.limits.items() if self.sets_threshold and self.moves(name)}

    @cached_property
    def must_be_given(self) -> list[str]:
        """The metrics that the rule needs at each threshold, and that the counts of two sides do not give."""
        return [name for name in dict.fromkeys([self.criterion, *self.limits]) if not self._is_counted(name)]

    def _is_counted(self, name: str) -> bool:
        rate = self._rate("accuracy" if name == "error" else name)
        return name in ("cost", *GAPS) or rate in SIDED or (rate is not None and not self.among_many)

    def excess(self, memorization: float) -> float:
        """How far a model is over the cap on memorisation; 0 if it is within it, or there is none."""
        cap = self.goal.memorization_cap
        return 0.0 if cap is None else max(memorization - cap, 0.0)

    def _measure(self, name: str, points: Curve, given: Given) -> np.ndarray:
        if name in given:
            return np.broadcast_to(given[name], points.counts.hit.shape[:-1])
        if name in GAPS:
            assert points.by_group is not None
            return gap(name, points.by_group)
        if name == "error":
            return 1 - RATES["accuracy"](points.counts)
        # The race has no custom scorer's values at other thresholds, and so goes by a rate that suits any of them.
        return (self.goal.cost if name == "cost" else RATES[self._rate(name) or "balanced_accuracy"])(points.counts)

    def _value(self, points: Curve, given: Given) -> np.ndarray:
        value = self._measure(self.criterion, points, given)
        return -value / max(self.goal.fp_cost or 1, self.goal.fn_cost or 1) if self.criterion == "cost" else value

    def _assured(self, name: str, counts: Counts, given: Given) -> np.ndarray:
        return self.goal.assured(name, counts, self.sizes, float(given.get(UNSTEADY(name), 0)))

    def best_levels(self, points: Curve, given: Given) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The place of the best threshold on a curve, or on each resample's, with its deficit and its value."""
        value = self._value(points, given) + 1e-9 * RATES["balanced_accuracy"](points.counts)
        deficit = np.where(~np.isnan(value) & given.get(OFFERED, True), 0, np.inf)
        for name, floor in self.goal.floors.items():
            deficit = np.maximum(deficit, floor - self._assured(name, points.counts, given))
        for name, (low, high) in self.limits.items():
            if name in given or self._is_counted(name):
                deficit = np.maximum(deficit, outside(self._measure(name, points, given), low, high))
        deficit = np.where(deficit > 1e-12, deficit, 0)
        closest = deficit <= deficit.min(axis=-1, keepdims=True)
        best = np.where(closest, np.nan_to_num(value, nan=-1e300), -np.inf).argmax(axis=-1)[..., None]
        return best[..., 0], np.take_along_axis(deficit, best, -1)[..., 0], np.take_along_axis(value, best, -1)[..., 0]

    def best_point(self, points: Curve, given: Given) -> OperatingPoint:
        """The point of a curve that serves the goal best."""
        best, deficit, value = self.best_levels(points, given)
        counts = Counts(*(part[best] for part in np.broadcast_arrays(*points.counts)))
        limited = {name: float(self._measure(name, points, given)[best]) for name in self.limits}
        assured = {name: float(self._assured(name, counts, given)) for name in self.goal.floors}
        return OperatingPoint(float(points.thresholds[best]), float(deficit), float(value), counts, limited, assured)

    def sides(self, truth: Truth) -> Truth:
        """The rows as two sides, with their groups of people only if the rule looks at those."""
        return truth.sided() if self.limits.keys() & GAPS else truth.sided()._replace(sensitive=None)

    def view(self, truth: Truth, responses: np.ndarray) -> np.ndarray:
        """Row values of what the goal optimises, with each candidate at its own best threshold."""
        sides, rows = self.sides(truth), truth.of_positive(responses)
        called = np.array([row >= self.best_point(curve(sides, row), {}).threshold for row in rows], dtype=np.uint8)
        return rate_view(lambda counts: self._value(Curve(np.zeros(0), counts), {}), sides, called)

    def require_rows(self) -> None:
        """Refuse a floor that too few rows could never support."""
        goal, sizes = self.goal, self.sizes
        for name, floor in goal.floors.items():
            assert sizes is not None
            side = "negative" if name == "specificity" else "positive"
            have, need = sizes[int(side == "positive")] + 1e-6, goal.rows_needed(name)
            if have < need:
                perfect = Counts.binary(np.array(1.0), np.array(0.0), np.array(1.0), np.array(1.0))
                raise ValueError(
                    f"min_{name}={floor} cannot be assured with confidence {goal.confidence}: that takes at least "
                    f"{need} {side} rows, and there are {int(have)} independent ones. The best attainable floor is "
                    f"{_down(goal.assured(name, perfect, sizes))}. Add rows, or lower the floor or the confidence."
                )

    def require_met(self, closest: OperatingPoint) -> None:
        """Refuse the goal if even the closest operating point misses a floor or a limit."""
        if not closest.deficit:
            return
        goal, counts = self.goal, closest.counts
        attainable = [
            f"min_{name}={_down(closest.assured[name])} (measured: {RATES[name](counts):.3f})" for name in goal.floors
        ]
        attainable += [f"{name}={value:.3g}" for name, value in closest.limited.items()]
        sure, remedy = (
            (f" with confidence {goal.confidence}", "Lower the floor or the confidence")
            if goal.floors
            else ("", "Relax the limit")
        )
        raise ValueError(
            f"No model and threshold meet {goal!r}{sure}. The best attainable is {', '.join(attainable)}. {remedy}, or "
            "add rows or better features."
        )

    def over_cap(self, lowest: float) -> ValueError:
        """The error for a cap on memorisation that no candidate keeps to."""
        if np.isinf(lowest):
            return ValueError("max_memorization needs memorisation to be measured. Search with sacrificial='auto'.")
        return ValueError(
            f"No finalist keeps to max_memorization={self.goal.memorization_cap}: the best attainable is "
            f"{np.ceil(lowest * 1000) / 1000:.3f}. Raise the cap, or search simpler models with the cap in goal=."
        )


def outside(values: np.ndarray, low: float, high: float) -> np.ndarray:
    """How far values lie beyond some limits, as a share of the limit where that is large. What is unknown is far."""
    beyond = np.maximum(np.maximum(low - values, values - high), 0)
    scale = max(1.0, *(abs(limit) for limit in (low, high) if np.isfinite(limit)))
    return np.asarray(np.nan_to_num(beyond / scale, nan=np.inf))


def _down(value: np.ndarray | float) -> str:
    return f"{np.floor(value * 1000) / 1000:.3f}"

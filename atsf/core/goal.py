"""What a user wants of a classifier: floors, a cap, costs, or a metric."""

from __future__ import annotations

import math
from dataclasses import dataclass, fields

import numpy as np
from scipy.special import ndtri

from atsf.core.checks import require
from atsf.core.metrics import RATES, Counts, ratio, wilson
from atsf.core.values import is_between

# A floor must survive more than sampling error: the model is chosen from many, and then fitted again on all rows.
# These two widen the normal quantile for that. They were set on the tuning splits of the floors benchmark.
_REFIT_FACTOR = 1.35
_CHOICE_ALLOWANCE = 0.1
_LOPSIDED = ("sensitivity", "recall", "specificity", "precision")  # with no floor, a trivial threshold maximises these


@dataclass(frozen=True, kw_only=True, repr=False)
class Goal:
    """The trade-off to choose a model and its decision threshold by.

    Parameters
    ----------
    min_sensitivity, min_specificity, min_precision : float, optional
        Floors that should hold on new data. Under a floor on sensitivity the highest specificity wins; under the
        others, the highest sensitivity; under floors on both, the highest balanced accuracy.
    max_memorization : float, optional
        A cap on the share of shuffled labels that a model can learn, from 0 (chance) to 1 (all).
    fn_cost, fp_cost : float, optional
        The costs of a miss and of a false alarm. If one is given, the other is 1. The lowest expected cost wins.
    maximize : str, optional
        A metric, such as ``"f1"``, ``"balanced_accuracy"``, ``"roc_auc"`` or any of the search's own.
    confidence : float or None, default=0.9
        The probability with which all floors should hold on new data. With None they need only hold out of fold,
        and will then fail on new data about half of the time.

    Examples
    --------
    >>> Goal(min_sensitivity=0.9)
    Goal(min_sensitivity=0.9)
    >>> Goal(fn_cost=5, max_memorization=0.3)
    Goal(max_memorization=0.3, fn_cost=5)
    """

    min_sensitivity: float | None = None
    min_specificity: float | None = None
    min_precision: float | None = None
    max_memorization: float | None = None
    fn_cost: float | None = None
    fp_cost: float | None = None
    maximize: str | None = None
    confidence: float | None = 0.9

    def __post_init__(self) -> None:
        for name in ("min_sensitivity", "min_specificity", "min_precision", "max_memorization"):
            value = getattr(self, name)
            require(value is None or is_between(value, 0, 1), name, value, "a share from 0 to 1, such as 0.9")
        for name in ("fn_cost", "fp_cost"):
            value = getattr(self, name)
            require(value is None or is_between(value, 1e-300, 1e300), name, value, "a finite number above 0")
        sure = self.confidence
        require(sure is None or (is_between(sure, 0.5, 1) and sure < 1), "confidence", sure, "from 0.5 to below 1")
        require(isinstance(self.maximize, str | None), "maximize", self.maximize, "the name of a metric")
        require(not (self.maximize and self.has_costs), "maximize", self.maximize, "left out when costs are given")

    def __repr__(self) -> str:
        given = (f"{f.name}={getattr(self, f.name)!r}" for f in fields(self) if getattr(self, f.name) != f.default)
        return f"Goal({', '.join(given)})"

    @property
    def floors(self) -> dict[str, float]:
        """The floors that bind, by metric."""
        named = {name: getattr(self, f"min_{name}") for name in ("sensitivity", "specificity", "precision")}
        return {name: floor for name, floor in named.items() if floor}

    @property
    def has_costs(self) -> bool:
        """Whether a cost was given."""
        return self.fn_cost is not None or self.fp_cost is not None

    @property
    def one_sided(self) -> bool:
        """Whether it matters which class is positive."""
        return bool(self.floors) or self.has_costs or self.maximize in (*_LOPSIDED, "f1")

    @property
    def moves_threshold(self) -> bool:
        """Whether meeting it involves a decision threshold, given two classes."""
        return bool(self.floors) or self.has_costs or (self.maximize in RATES and self.maximize not in _LOPSIDED)

    @property
    def criterion(self) -> str:
        """What the threshold optimises, within the floors."""
        if self.has_costs or self.maximize in RATES:
            return self.maximize or "cost"
        if "sensitivity" not in self.floors:
            return "sensitivity"
        return "balanced_accuracy" if "specificity" in self.floors else "specificity"

    def cost(self, counts: Counts) -> np.ndarray:
        """The expected cost for each row."""
        errors = counts.true - counts.hit
        return ratio(
            (self.fp_cost or 1) * errors[..., 0] + (self.fn_cost or 1) * errors[..., 1], counts.true.sum(axis=-1)
        )

    def value(self, counts: Counts) -> np.ndarray:
        """The criterion, scaled to lie from -1 to 1, with higher better."""
        if self.has_costs:
            return -self.cost(counts) / max(self.fp_cost or 1, self.fn_cost or 1)
        return RATES[self.criterion](counts)

    def _z(self) -> float:
        assert self.confidence is not None
        return float(_REFIT_FACTOR * ndtri(1 - (1 - self.confidence) / len(self.floors)) + _CHOICE_ALLOWANCE)

    def assured(self, name: str, counts: Counts, sizes: np.ndarray | None) -> np.ndarray:
        """The highest floor that a rate supports: Wilson's lower bound, with continuity correction.

        ``sizes`` holds the effective numbers of negative and positive rows. With None, the rate is taken as exact.
        """
        rate = RATES[name](counts)
        if sizes is None or self.confidence is None:
            return rate
        if name == "precision":
            n = sizes[1] * RATES["sensitivity"](counts) + sizes[0] * (1 - RATES["specificity"](counts))
        else:
            n = sizes[int(name == "sensitivity")]
        n = np.maximum(n, 1e-9)
        return wilson(np.clip(rate - 0.5 / n, 0, 1), n, -self._z())

    def rows_needed(self, floor: float) -> float:
        """The fewest rows that support a floor, when every one of them is classified rightly."""
        if self.confidence is None or floor == 1:
            return 1 if self.confidence is None else math.inf
        b = self._z() * math.sqrt(floor * (1 - floor))
        return math.ceil(((b + math.sqrt(b * b + 2 * (1 - floor))) / (2 * (1 - floor))) ** 2)

    def utility(self, counts: Counts, sizes: np.ndarray | None) -> np.ndarray:
        """Higher is better. It is at least -1 where the floors hold, and otherwise below -2 by the largest deficit."""
        value = self.value(counts) + 1e-9 * RATES["balanced_accuracy"](counts)
        if not self.floors:
            return value
        deficit = np.max([floor - self.assured(name, counts, sizes) for name, floor in self.floors.items()], axis=0)
        return np.where(deficit > 1e-12, -2 - deficit, value)

"""What a user wants of a model: floors, limits, costs, or a metric."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
from scipy.special import ndtri

from atsf.core.checks import require
from atsf.core.metrics import RATES, SIDED, Counts, ratio, wilson
from atsf.core.values import is_between

# A floor must survive more than sampling error, as the model is chosen from many. So is the threshold for precision,
# which does not fall steadily. These widen the normal quantile. They were set on the floors benchmark's tuning sets.
_ALLOWANCES = {"sensitivity": 0.1, "specificity": 0.1, "precision": 0.25}
_FLOORED = tuple(_ALLOWANCES)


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
    at_most, at_least : dict, optional
        Limits on any objective or metric of the search, such as ``{"predict_time": 1e-5}``. They are judged out of
        fold, at the picked threshold. At least some sensitivity, specificity or precision is a floor, as above.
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
    at_most: Mapping[str, float] | None = field(default=None, hash=False)
    at_least: Mapping[str, float] | None = field(default=None, hash=False)

    def __post_init__(self) -> None:
        for name in ("at_most", "at_least"):
            limits = getattr(self, name)
            require(limits is None or _are_limits(limits), name, limits, "a dict from names of metrics to numbers")
        for name, floor in self._least_rates.items():
            require(is_between(floor, 0, 1), f"at_least[{name!r}]", floor, "a share from 0 to 1, such as 0.9")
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
    def _least_rates(self) -> dict[str, float]:
        named = {"sensitivity" if name == "recall" else name: value for name, value in (self.at_least or {}).items()}
        return {name: floor for name, floor in named.items() if name in _FLOORED}

    @property
    def floors(self) -> dict[str, float]:
        """The floors that bind, by metric."""
        named = {name: max(getattr(self, f"min_{name}") or 0, self._least_rates.get(name, 0)) for name in _FLOORED}
        return {name: floor for name, floor in named.items() if floor}

    @property
    def limits(self) -> dict[str, tuple[float, float]]:
        """The lowest and highest value allowed of each metric that is judged with no margin."""
        least = {name: low for name, low in (self.at_least or {}).items() if name not in (*_FLOORED, "recall")}
        most = dict(self.at_most or {})
        if self.max_memorization is not None:
            most["memorization"] = min(self.max_memorization, most.get("memorization", 1))
        return {name: (least.get(name, -math.inf), most.get(name, math.inf)) for name in least | most}

    @property
    def memorization_cap(self) -> float | None:
        """The most memorisation that is allowed, however it was given."""
        return self.limits["memorization"][1] if "memorization" in self.limits else None

    @property
    def has_costs(self) -> bool:
        """Whether a cost was given."""
        return self.fn_cost is not None or self.fp_cost is not None

    @property
    def one_sided(self) -> bool:
        """Whether it matters which class is positive."""
        return bool(self.floors) or self.has_costs or self.maximize in SIDED

    def cost(self, counts: Counts) -> np.ndarray:
        """The expected cost for each row."""
        errors = counts.true - counts.hit
        return ratio(
            (self.fp_cost or 1) * errors[..., 0] + (self.fn_cost or 1) * errors[..., 1], counts.true.sum(axis=-1)
        )

    def _z(self, name: str) -> float:
        assert self.confidence is not None
        return float(ndtri(1 - (1 - self.confidence) / len(self.floors)) + _ALLOWANCES[name])

    def assured(self, name: str, counts: Counts, sizes: np.ndarray | None, unsteadiness: float = 0.0) -> np.ndarray:
        """The highest floor that a rate supports: Wilson's lower bound, with continuity correction.

        ``sizes`` holds the effective numbers of negative and positive rows. With None, the rate is taken as exact.
        ``unsteadiness`` is the rate's variance from fit to fit, as a share of ``rate * (1 - rate)``.
        """
        rate = RATES[name](counts)
        if sizes is None or self.confidence is None:
            return rate
        n = np.maximum(rows_behind(name, RATES["sensitivity"](counts), RATES["specificity"](counts), sizes), 1e-9)
        bound = wilson(np.clip(rate - 0.5 / n, 0, 1), n, -(z := self._z(name)))
        if not unsteadiness:
            return bound
        return np.asarray(
            (rate - np.hypot(rate - bound, z * np.sqrt(unsteadiness * np.abs(rate * (1 - rate))))).clip(0)
        )

    def rows_needed(self, name: str) -> float:
        """The fewest rows that support the floor on a rate, when every one of them is classified rightly."""
        floor = self.floors[name]
        if self.confidence is None or floor == 1:
            return 1 if self.confidence is None else math.inf
        b = self._z(name) * math.sqrt(floor * (1 - floor))
        return math.ceil(((b + math.sqrt(b * b + 2 * (1 - floor))) / (2 * (1 - floor))) ** 2)


def _are_limits(limits: object) -> bool:
    return isinstance(limits, Mapping) and all(
        isinstance(name, str) and is_between(value, -1e300, 1e300) for name, value in limits.items()
    )


def rows_behind(name: str, sensitivity: Any, specificity: Any, sizes: np.ndarray) -> Any:
    """The independent rows that a rate is a share of. For precision, they are those that are called positive."""
    if name == "precision":
        return sizes[1] * sensitivity + sizes[0] * (1 - specificity)
    return sizes[int(name != "specificity")]

"""What a front keeps of its search: the finalists' out-of-fold predictions, and never X."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import asdict
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from atsf.core.checks import unknown
from atsf.core.decision_rule import DecisionRule
from atsf.core.goal import Goal
from atsf.core.metrics import (
    RATES,
    REGRESSION_VIEWS,
    RESPONSE_VIEWS,
    Counts,
    Truth,
    View,
    auc_view,
    is_lower_better,
    rate_view,
    sums_by,
)
from atsf.core.paired import PairedScores
from atsf.core.text import value_text
from atsf.problem.target import Classes, require_classes


class ScoredRows(NamedTuple):
    """The test rows of all splits, end to end."""

    classes: Classes | None
    truth: Any  # a Truth, or None where there is not one prediction for each row
    units: np.ndarray  # each row's independent unit
    n_units: int  # counting any that no scored row belongs to
    splits: np.ndarray  # each row's split
    grouped: bool
    repeats: float  # how often, on average, a row was scored
    seed: int

    @property
    def n_classes(self) -> int:
        """The number of classes, or 0."""
        return len(self.classes or ())

    def view_of(self, label: str) -> View | None:
        """The view of a metric that reads responses or real predictions, if these targets have it."""
        if self.truth is None:
            return None
        return (RESPONSE_VIEWS if self.n_classes == 2 else {} if self.classes else REGRESSION_VIEWS).get(label)

    def trivial(self, label: str) -> tuple[str, float] | None:
        """The best constant answer in words, and its value of a metric."""
        truth = self.truth
        if self.classes and label in RATES:
            values = [float(RATES[label](truth.counts(np.full(len(truth.y), k)))) for k in range(truth.n_classes)]
            return f"always predicting {value_text(self.classes.labels[np.argmax(values)])}", max(values)
        if (view := self.view_of(label)) is None:
            return None
        rows = view(truth, np.full((1, len(truth.y)), np.average(truth.y, weights=truth.weights)))[0]
        return "a constant prediction", float(np.average(rows, weights=truth.weights))

    def sizes(self, ranking: np.ndarray | None) -> np.ndarray:
        """The effective number of independent rows in each class, allowing for weights and repeats.

        Groups count by how alike their rows are in ``ranking``, the response of a model of two classes.
        """
        truth: Truth = self.truth
        totals, squares = (np.bincount(truth.y, truth.weights**power, truth.n_classes) for power in (1, 2))
        sizes = totals**2 / np.maximum(squares, 1e-300) / self.repeats
        if self.grouped and ranking is not None:
            places = auc_view(truth, ranking[None])[0]
            for label in np.flatnonzero(totals):
                weights = truth.weights * (truth.y == label) / totals[label]
                residuals = places - places @ weights
                between = (np.bincount(self.units, residuals * weights) ** 2).sum()
                sizes[label] = min(sizes[label], (residuals**2 @ weights) / between if between > 1e-20 else np.inf)
        return np.asarray(sizes)


class Finalist(NamedTuple):
    """One finalist's answers on the scored rows. Any may be None, if the estimator has no such answer."""

    metrics: dict[str, float]
    predicted: Any
    response: Any = None
    response_method: str | None = None
    penalty: float = 0.0  # for its sacrificial error
    stops: dict[str, Any] | None = None  # parameters that stop a booster where a validation set did, on average

    @property
    def ranking(self) -> np.ndarray:
        """What a threshold applies to: the response, or for a classifier that has none, its prediction."""
        return np.asarray(self.predicted if self.response is None else self.response)

    def called(self, threshold: float | None) -> np.ndarray:
        """Its predictions at a threshold, or with None its own."""
        return np.asarray(self.predicted if threshold is None else (self.ranking >= threshold).view(np.uint8))


class OwnMetric(NamedTuple):
    """One of the search's own metrics or objectives."""

    label: str  # such as "accuracy"
    paired: PairedScores  # of the finalists
    by_split: bool = False  # whether its units are splits, as for a custom scorer
    rate: str | None = None  # its name in RATES, if it follows from class counts
    reads_response: bool = False  # whether it is the same at every threshold


class OutOfFold:
    """The finalists, side by side on the same rows. The main metric is called ``"score"``.

    ``rivals`` holds the unit sums of that for candidates who were in the running, but are no finalists.
    """

    def __init__(
        self, rows: ScoredRows, finalists: list[Finalist], metrics: dict[str, OwnMetric], rivals: Any = None
    ) -> None:
        self.rows, self.finalists, self.metrics, self.rivals = rows, finalists, metrics, rivals
        self.label = metrics["score"].label
        self._derived: dict[str, PairedScores] = {}

    @cached_property
    def state(self) -> dict[str, Any]:
        """All of it as plain data. It is one object, so that a pickle holds it once for all members."""
        classes, truth = self.rows.classes, self.rows.truth
        return {
            "rows": self.rows._asdict() | {"classes": classes and asdict(classes), "truth": truth and truth._asdict()},
            "finalists": [finalist._asdict() for finalist in self.finalists],
            "metrics": {name: m._asdict() | {"paired": m.paired._asdict()} for name, m in self.metrics.items()},
            "rivals": self.rivals,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> OutOfFold:
        """The inverse of ``state``."""
        rows, classes, truth = state["rows"], state["rows"]["classes"], state["rows"]["truth"]
        found = cls(
            ScoredRows(**rows | {"classes": classes and Classes(**classes), "truth": truth and Truth(**truth)}),
            [Finalist(**finalist) for finalist in state["finalists"]],
            {name: OwnMetric(**m | {"paired": PairedScores(**m["paired"])}) for name, m in state["metrics"].items()},
            state["rivals"],
        )
        found.state = state
        return found

    def values(self, name: str) -> np.ndarray:
        """Each finalist's value of a metric."""
        if name in self.finalists[0].metrics:
            return np.array([finalist.metrics[name] for finalist in self.finalists])
        return self.paired(name).means

    def paired(self, name: str) -> PairedScores:
        """The finalists' unit sums of a metric to maximise. ``"ranking"`` is the AUC of all rows together."""
        if name in self.metrics:
            return self.metrics[name].paired
        if name not in self._derived:
            if name != "ranking":
                require_metric(name, self.metrics, self.rows.n_classes)
            self._derived[name] = derived_scores(self.rows, self.finalists, name)
        return self._derived[name]

    def is_by_split(self, name: str) -> bool:
        """Whether a metric is known only split by split."""
        return name in self.metrics and self.metrics[name].by_split

    def same_at_any_threshold(self, name: str) -> bool:
        """Whether a figure of a model holds whatever its threshold."""
        fixed = name in ("memorization", "predict_time") or name.startswith("sacrificial_")
        return fixed or (name in self.metrics and self.metrics[name].reads_response)

    @cached_property
    def sizes(self) -> np.ndarray:
        """The effective number of independent rows in each class, going by the finalist that ranks rows best."""
        by_groups = self.rows.grouped and self.rows.n_classes == 2
        return self.rows.sizes(
            self.finalists[int(self.paired("ranking").means.argmax())].ranking if by_groups else None
        )

    def rule(self, goal: Goal) -> DecisionRule:
        """A goal, as it applies to these rows."""
        require_classes(goal, self.rows.classes)
        return DecisionRule(goal, self.rows.n_classes, self.sizes if goal.floors else None)

    def rates(self, goal: Goal, counts: Counts) -> dict[str, np.ndarray]:
        """Every reported metric that follows from counts."""
        usual = ["accuracy", "sensitivity", "specificity", "precision", *RATES.keys() & {goal.maximize}]
        rates = {name: m.rate for name, m in self.metrics.items() if m.rate} | {name: name for name in usual}
        found = {name: RATES[rate](counts) for name, rate in rates.items()}
        return (
            found | {"error": 1 - found["accuracy"]} | ({"cost": goal.cost(counts)} if self.rows.n_classes == 2 else {})
        )


def derived_scores(rows: ScoredRows, finalists: list[Finalist], name: str) -> PairedScores:
    """The unit sums of a rate or of the AUC, from predictions."""
    ranked = name in ("ranking", "roc_auc")
    view: View = auc_view if ranked else partial(rate_view, RATES[name])
    inputs, weights = (f.ranking if ranked else f.predicted for f in finalists), rows.truth.weights
    sums = [sums_by(rows.units, view(rows.truth, row[None]) * weights, rows.n_units)[0] for row in inputs]
    return PairedScores(np.array(sums), np.bincount(rows.units, weights, rows.n_units))


def require_metric(name: str, own: Iterable[str], n_classes: int) -> None:
    """Refuse a name that cannot be maximised, given the search's own metrics."""
    offered = {"score", *(n for n in own if not is_lower_better(n)), *(RATES if n_classes else ())}
    if name not in (offered := offered | ({"roc_auc"} if n_classes == 2 else set())):
        raise unknown("a metric to maximize", name, offered)

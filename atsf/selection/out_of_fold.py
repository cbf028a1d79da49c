"""What a front keeps of its search: the finalists' out-of-fold predictions, and every metric that follows from them."""

from collections.abc import Collection, Iterable
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from atsf.core.checks import unknown
from atsf.core.decision_rule import DecisionRule
from atsf.core.gaps import gap, group_counts
from atsf.core.goal import Goal
from atsf.core.metrics import GAPS, RATES, Counts, Truth, auc_view, is_lower_better, rate_of, views_for
from atsf.core.paired import PairedScores
from atsf.problem.target import Classes, require_classes
from atsf.selection.rescoring import Recipe, jackknife, split_scores
from atsf.selection.scored_rows import Finalist, ScoredRows

_FEWEST_SPLITS = 3  # that show how much a score varies


class OwnMetric(NamedTuple):
    """One of the search's own metrics or objectives."""

    label: str  # such as "accuracy"
    paired: PairedScores  # of the finalists
    by_split: bool = False  # whether its units are splits, as for a custom scorer
    rate: str | None = None  # its name in RATES, if it follows from class counts
    reads_response: bool = False  # whether it is the same at every threshold


@dataclass(eq=False)
class OutOfFold:
    """The finalists, side by side on the same rows. The main metric is called ``"score"``."""

    rows: ScoredRows
    finalists: list[Finalist]
    metrics: dict[str, OwnMetric]
    rivals: Any = None  # the unit sums of the main metric for candidates who were in the running, but are no finalists
    gain: float = 0.0  # in the main metric, that the leader's learning curve promises its refit
    leverage: float = 0.0  # the share of the luck in the leader's score that has gone into that gain
    calibrated: bool = False  # whether the answers are those of calibrated models
    recipes: dict[str, Recipe] = field(default_factory=dict)  # for the metrics that are known only by split
    rescored: dict[tuple[str, int, float | None], np.ndarray] = field(default_factory=dict)  # what they have given

    def __post_init__(self) -> None:
        self.label = self.metrics["score"].label
        self._derived: dict[str, PairedScores] = {}

    @cached_property
    def state(self) -> dict[str, Any]:
        """All of it as plain data. It is one object, so that a pickle holds it once for all members."""
        classes, truth = self.rows.classes, self.rows.truth
        return {name: getattr(self, name) for name in ("rivals", "gain", "leverage", "calibrated", "rescored")} | {
            "rows": self.rows._asdict() | {"classes": classes and asdict(classes), "truth": truth and truth._asdict()},
            "finalists": [finalist._asdict() for finalist in self.finalists],
            "metrics": {name: m._asdict() | {"paired": m.paired._asdict()} for name, m in self.metrics.items()},
            "recipes": {name: recipe._asdict() for name, recipe in self.recipes.items() if recipe.can_be_stored},
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> OutOfFold:
        """The inverse of ``state``."""
        rows, classes, truth = state["rows"], state["rows"]["classes"], state["rows"]["truth"]
        parts: dict[str, Any] = {
            "rows": ScoredRows(**rows | {"classes": classes and Classes(**classes), "truth": truth and Truth(**truth)}),
            "finalists": [Finalist(**finalist) for finalist in state["finalists"]],
            "metrics": {
                n: OwnMetric(**m | {"paired": PairedScores(**m["paired"])}) for n, m in state["metrics"].items()
            },
            "recipes": {name: Recipe(**recipe) for name, recipe in state.get("recipes", {}).items()},
        }
        found = cls(**state | parts)
        found.state = state
        return found

    def key(self, name: str) -> str:
        """The name that a metric has here. The main one may be asked for by its label too."""
        return "score" if name == self.label and name not in self.finalists[0].metrics else name

    def values(self, name: str) -> np.ndarray:
        """Each finalist's value of a metric, at its own threshold; NaN where it is unknown."""
        if any(self.key(name) in finalist.metrics for finalist in self.finalists):
            return np.array([finalist.metrics.get(self.key(name), np.nan) for finalist in self.finalists])
        if name == "cost" or name in RATES:
            return np.array([self.measured(Goal(maximize=name), i, None)[name] for i in range(len(self.finalists))])
        return self.paired(name).means

    def paired(self, name: str) -> PairedScores:
        """The finalists' unit sums of a metric to maximise. ``"ranking"`` is the AUC of all rows together."""
        name, rows = self.key(name), self.rows
        if name not in self._derived:
            self._derived[name] = self._own(name) if name in self.metrics else _derived(rows, self.finalists, name)
        return self._derived[name]

    def _own(self, name: str) -> PairedScores:
        paired = self.metrics[name].paired
        if name in self.recipes and len(paired.weights) < _FEWEST_SPLITS:
            values = np.array([jackknife(self.recipes[name], self.rows, finalist) for finalist in self.finalists])
            return PairedScores(values, np.ones(values.shape[1])) if np.isfinite(values).all() else paired
        return paired

    def is_by_split(self, name: str) -> bool:
        """Whether a metric is known only split by split."""
        return self.key(name) in self.metrics and self.metrics[self.key(name)].by_split

    def same_at_any_threshold(self, name: str) -> bool:
        """Whether a figure of a model holds whatever its threshold."""
        if name in self.metrics:
            return self.metrics[name].reads_response
        return name in ("memorization", "predict_time", *views_for(2)) or name.startswith("sacrificial_")

    @cached_property
    def sizes(self) -> np.ndarray:
        """The effective number of independent rows on each side, going by the finalist that ranks rows best."""
        if not (self.rows.grouped and self.rows.has_sides):
            return self.rows.sizes(None)
        return self.rows.sizes(self.rows.ranking(self.finalists[int(self.paired("ranking").means.argmax())]))

    def rule(self, goal: Goal) -> DecisionRule:
        """A goal, as it applies to these rows."""
        rows = self.rows
        require_classes(goal, rows.classes)
        own = {*(name for f in self.finalists for name in f.metrics), *self.metrics, self.label}
        require_names(goal, own | {"memorization"}, rows.n_classes, rows.has_sides)
        moving = {name: m.rate for name, m in self.metrics.items() if not m.reads_response}
        moving |= {self.label: moving["score"]} if "score" in moving else {}
        among_many = rows.has_sides and rows.n_classes > 2
        return DecisionRule(goal, rows.n_classes, among_many, self.sizes if goal.floors else None, moving)

    def rates(self, goal: Goal, counts: Counts) -> dict[str, np.ndarray]:
        """Every reported metric that follows from counts."""
        asked = RATES.keys() & {goal.maximize, *goal.limits, *["balanced_accuracy"] * (len(goal.floors) > 1)}
        usual = ["accuracy", "sensitivity", "specificity", "precision", *sorted(asked)]
        positive = self.rows.truth.positive
        rates = {name: name for name in usual} | {name: m.rate for name, m in self.metrics.items() if m.rate}
        found = {name: rate_of(rate, counts, positive) for name, rate in rates.items()}
        cost = {"cost": goal.cost(counts.against_rest(positive))} if self.rows.has_sides else {}
        return found | {"error": 1 - found["accuracy"]} | cost

    def measured(self, goal: Goal, finalist: int, threshold: float | None) -> dict[str, float]:
        """The metrics that follow from a finalist's predictions at a threshold, over all rows together."""
        if not self.rows.classes:
            return {}
        truth, called = self.rows.truth, self.rows.called(self.finalists[finalist], threshold)
        found = self.rates(goal, truth.counts(called))
        if truth.sensitive is not None:
            found |= {name: gap(name, group_counts(truth, called)) for name in GAPS}
        return {name: float(value) for name, value in found.items()}

    def split_scores(self, name: str, finalist: int, threshold: float | None) -> np.ndarray | None:
        """A custom scorer's values at a threshold, if it can be run again."""
        key = self.key(name), finalist, threshold
        if key not in self.rescored and key[0] in self.recipes:
            self.rescored[key] = split_scores(self.recipes[key[0]], self.rows, self.finalists[finalist], threshold)
        return self.rescored.get(key)

    def metrics_at(self, goal: Goal, finalist: int, threshold: float | None) -> dict[str, float]:
        """All of a finalist's out-of-fold metrics at a threshold, with those that a goal names."""
        own = self.finalists[finalist].metrics
        found = self.measured(goal, finalist, threshold)
        found |= {name: value for name, value in own.items() if threshold is None or self.same_at_any_threshold(name)}
        for name in own.keys() - found.keys():
            if (scores := self.split_scores(name, finalist, threshold)) is not None:
                found[name] = float(scores.mean())
        for name in {goal.maximize or "score", *goal.limits} - found.keys():
            if self.key(name) in found:
                found[name] = found[self.key(name)]
            elif name not in own and self.key(name) == name and self.rows.view_of(name):
                found[name] = float(self.values(name)[finalist])
        return found

    def with_answers(self, finalists: list[Finalist]) -> OutOfFold:
        """The same rows with other answers, such as a blend's. Each metric that can be is worked out afresh."""
        new = replace(self, finalists=finalists, metrics={"score": self.metrics["score"]}, rivals=None, rescored={})
        found = {name: self._again(name, finalists) for name in self.metrics}
        if found["score"] is None:  # its scorer needs the model itself, so a usual one stands in
            label = "accuracy" if self.rows.classes else "r2"
            found["score"] = OwnMetric(label, _derived(self.rows, finalists, label), rate=RATES.get(label) and label)
        metrics = {name: metric for name, metric in found.items() if metric}
        for i, finalist in enumerate(finalists):
            kept = {name: value for name, value in finalist.metrics.items() if self.same_at_any_threshold(name)}
            means = {name: float(metric.paired.means[i]) for name, metric in metrics.items()}
            finalists[i] = finalist._replace(metrics=kept | new.measured(Goal(), i, None) | means)
        return replace(
            new, metrics=metrics, recipes={name: self.recipes[name] for name in self.recipes.keys() & metrics}
        )

    def _again(self, name: str, finalists: list[Finalist]) -> OwnMetric | None:
        metric = self.metrics[name]
        if not metric.by_split:
            return metric._replace(paired=_derived(self.rows, finalists, metric.label))
        if name not in self.recipes:
            return None
        scores = np.array([split_scores(self.recipes[name], self.rows, finalist, None) for finalist in finalists])
        return (
            metric._replace(paired=PairedScores(scores, np.ones(scores.shape[1])))
            if np.isfinite(scores).all()
            else None
        )


def _derived(rows: ScoredRows, finalists: list[Finalist], label: str) -> PairedScores:
    """The unit sums of any metric that has a view. A finalist that lacks what it reads gets NaN."""
    if label == "ranking":
        return rows.paired(lambda truth, r: auc_view(truth.sided(), r), list(map(rows.ranking, finalists)), pooled=True)
    answers, view = [rows.read_by(label, finalist) for finalist in finalists], rows.view_of(label)
    if view is None or not (known := [own for own in answers if own is not None]):
        raise ValueError(
            f"{label!r} needs probabilities, which the search does not have. Search with it in objectives."
        )
    paired = rows.paired(view, [known[0] if own is None else own for own in answers], pooled=label in RATES)
    return paired._replace(sums=np.where([[own is None] for own in answers], np.nan, paired.sums))


def derivable(n_classes: int) -> set[str]:
    """The metrics that follow from predictions, whether or not the search scored them."""
    return {*views_for(n_classes), *(RATES if n_classes else ())}


def require_names(goal: Goal, own: Iterable[str], n_classes: int, has_sides: bool) -> None:
    """Refuse a goal that names a metric which a search with its ``own`` does not have."""
    offered: Collection[str] = {
        "score",
        *own,
        *derivable(n_classes),
        *["error"] * bool(n_classes),
        *["cost"] * has_sides,
    }
    if goal.maximize and goal.maximize not in (higher := [name for name in offered if not is_lower_better(name)]):
        raise unknown("a metric to maximize", goal.maximize, higher)
    for name in goal.limits.keys() - offered:
        if name in (*GAPS, "predict_time"):
            needs = "sensitive_features= to fit" if name in GAPS else "it among the objectives"
            raise ValueError(f"A limit on {name!r} needs a search that measured it. Pass {needs}.")
        raise unknown("a metric of this search", name, offered)

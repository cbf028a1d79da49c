"""The table of out-of-fold predictions. Everything after the fitters is a function of it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from atsf.jobs import NOISE, Outcome, Trial
from atsf.metrics import RATES, Counts, Truth, View, sums_by
from atsf.objectives import Objectives
from atsf.scoring import Scoring
from atsf.space import Setting
from atsf.standing import Standing
from atsf.task import Task

PREDICTION_BUDGET = 128 * 2**20  # bytes of predictions that outlive their generation
_VALUES_AT_ONCE = 2**19
Trials = tuple[Trial, ...]


@dataclass(eq=False)
class Candidate:
    """One setting, and what is known of it."""

    setting: Setting
    point: np.ndarray | None = None
    outcomes: dict[Trial, Outcome] = field(default_factory=dict)
    status: str = "unfinished"  # or "finished", "dropped" or "failed"
    shortfall: float = 1e30  # how far it trailed the leader when it was dropped
    elapsed: float = 0.0  # seconds into the search at its last fit
    metrics: dict[str, float] = field(default_factory=dict)
    unscored: str | None = None  # why it has no mean score, though none of its fits failed
    forgotten: bool = False  # whether its predictions were let go to save memory
    sums: dict[tuple[str, Trials], np.ndarray] = field(default_factory=dict)
    _deepest: tuple[int, Trials] = (0, ())  # as of so many outcomes, which are only ever added

    @property
    def deepest(self) -> Trials:
        """Its trials of the highest fidelity."""
        if self._deepest[0] != len(self.outcomes):
            trials = sorted(trial for trial in self.outcomes if trial != NOISE)
            best = max((trial.fidelity for trial in trials), default=None)
            self._deepest = len(self.outcomes), tuple(trial for trial in trials if trial.fidelity == best)
        return self._deepest[1]

    @property
    def depth(self) -> tuple[Any, ...]:
        """Sorts candidates by how far they got."""
        trials = self.deepest
        return (*trials[0].fidelity, len(trials)) if trials and self.status != "failed" else (0, 0, 0)

    @property
    def error(self) -> str | None:
        """Why it failed."""
        errors = (o.error for trial, o in sorted(self.outcomes.items()) if o.error and trial != NOISE)
        return next(errors, self.unscored)

    @property
    def noise(self) -> dict[str, float]:
        """The sacrificial scores; empty if they are unknown."""
        return self.outcomes[NOISE].objectives if NOISE in self.outcomes else {}

    def has(self, trials: Trials) -> bool:
        """Whether it ran all of these."""
        return all(trial in self.outcomes for trial in trials)

    def joined(self, trials: Trials, confidence: bool = False) -> Any:
        """Its predictions, or confidences, on the test rows of some trials; None if any is missing."""
        parts: list[Any] = [self.outcomes[t].confidence if confidence else self.outcomes[t].predicted for t in trials]
        if any(part is None for part in parts):
            return None
        return parts[0] if len(parts) == 1 else np.concatenate(parts)


class Axis(NamedTuple):
    """An objective as the race sees it. With no view, it is known only as a score for each split."""

    name: str
    view: View | None = None
    reads_scores: bool = False
    pooled: bool = False  # whether the view needs all splits' rows together


class Table:
    """All candidates of a search, with the rows that they were scored on."""

    def __init__(self, task: Task, scoring: Scoring, objectives: Objectives) -> None:
        self.task, self.scoring, self.objectives = task, scoring, objectives
        self.candidates: list[Candidate] = []
        self.units = task.units()
        self.n_units = int(self.units.max()) + 1
        routed = task.routed.score
        self.weights = task.weights_in(routed.get(scoring.names[scoring.main]) or next(iter(routed.values())))
        self._truths: dict[Trials, tuple[Truth, np.ndarray]] = {}
        self.has_predictions = task.target.values is not None  # from every fit that did not fail
        self._failed_metrics: set[str] = set()
        self._scored: set[tuple[Trial, str]] = set()  # where some candidate has a metric's score
        self._gaps: dict[tuple[Trial, str], list[Candidate]] = {}  # and who has NaN in its place
        self.splits_stand_alone = all(self._is_enough(test) for _, test in task.splits)

    def _is_enough(self, test: np.ndarray) -> bool:
        """Whether any metric is well defined on these rows alone."""
        values, weights = self.task.target.values, self.weights[test]
        return bool(values is not None and np.count_nonzero(weights) >= 10 and np.ptp(values[test][weights > 0]) > 0)

    def record(self, candidate: Candidate, trial: Trial, outcome: Outcome) -> None:
        """Enter the outcome of a fit. A main score of NaN fails its candidate, once another has a score there."""
        candidate.outcomes[trial] = outcome
        if trial == NOISE:
            return
        if outcome.error:
            candidate.status, candidate.shortfall = "failed", math.inf
            return
        self.scoring = self.scoring.with_names_of(outcome.scores)
        self.has_predictions &= outcome.predicted is not None
        for key, name in self.scoring.names.items():
            if name not in outcome.scores:
                self._failed_metrics.add(key)
            if math.isnan(outcome.scores.get(name, math.nan)):
                self._gaps.setdefault((trial, key), []).append(candidate)
            else:
                self._scored.add((trial, key))
            for other in self._gaps.pop((trial, key), []) if (trial, key) in self._scored else ():
                other.metrics[key] = math.nan
                if key == self.scoring.main:
                    other.status, other.shortfall = "failed", math.inf
                    other.unscored = f"NaN: it has no score on split {trial.split}, where other candidates have one."

    def in_doubt(self, trials: Trials) -> bool:
        """Whether all who ran one of these trials got NaN, for no reason that its rows show."""
        gaps = (trial for trial in trials if (trial, self.scoring.main) in self._gaps)
        values = self.task.target.values
        return any(values is None or np.ptp(values[self.task.rows(trial).test]) > 0 for trial in gaps)

    def axis(self, name: str) -> Axis:
        """The axis of a metric or an objective."""
        metric = self.scoring.metrics.get(name) or self.objectives.scorers.get(name)
        viewed = metric and self.has_predictions and name not in self._failed_metrics
        return Axis(name, metric.view, metric.reads_scores) if metric and viewed else Axis(name)

    def truth(self, trials: Trials) -> tuple[Truth, np.ndarray]:
        """The test rows of some trials, end to end, and the unit of each."""
        if trials not in self._truths:
            rows = np.concatenate([self.task.rows(trial).test for trial in trials])
            values: Any = self.task.target.values
            self._truths[trials] = Truth(values[rows], self.weights[rows], self.task.target.n_classes), self.units[rows]
        return self._truths[trials]

    def split_scores(self, candidates: Sequence[Candidate], trials: Trials, name: str) -> np.ndarray:
        """Candidates by trials, for a metric or an objective that each fit scored."""
        outcomes = [[c.outcomes[trial] for trial in trials] for c in candidates]
        if name in self.scoring.names:
            return np.array([[o.scores.get(self.scoring.names[name], math.nan) for o in row] for row in outcomes])
        return np.array([[o.objectives.get(name, math.nan) for o in row] for row in outcomes])

    def standing(self, candidates: Sequence[Candidate], trials: Trials, axis: Axis) -> Standing:
        """How candidates stand on the test rows of trials that all of them ran."""
        if axis.view is None:
            scores = self.split_scores(candidates, trials, axis.name) * (-1 if axis.name == "predict_time" else 1)
            known = np.isfinite(scores)
            worst = np.where(known, scores, np.inf).min(axis=0)  # an undefined score is as bad as any on its split
            return Standing(np.where(known, scores, np.where(known.any(axis=0), worst, 0)), np.ones(len(trials)))
        parts = [(trial,) for trial in trials] if self.splits_stand_alone and not axis.pooled else [trials]
        sums, weights = np.zeros((len(candidates), self.n_units)), np.zeros(self.n_units)
        for part in parts:
            truth, units = self.truth(part)
            if truth.weights.any():
                shares = truth.weights / truth.weights.sum()  # splits count equally, as in the mean of split scores
                self._fill([c for c in candidates if (axis.name, part) not in c.sums], part, axis, shares)
                sums += [c.sums[axis.name, part] for c in candidates]
                weights += np.bincount(units, shares, self.n_units)
        return Standing(sums, weights) if weights.any() else Standing(sums[:, :1], np.ones(1))

    def _fill(self, candidates: list[Candidate], part: Trials, axis: Axis, shares: np.ndarray) -> None:
        truth, units = self.truth(part)
        step = max(_VALUES_AT_ONCE // max(len(units), truth.n_classes**3), 1)
        for chunk in (candidates[start : start + step] for start in range(0, len(candidates), step)):
            inputs = [c.joined(part, axis.reads_scores) for c in chunk]
            matrix = np.array([c.joined(part) if x is None else x for c, x in zip(chunk, inputs, strict=True)])
            assert axis.view is not None
            for c, sums in zip(chunk, sums_by(units, axis.view(truth, matrix) * shares, self.n_units), strict=True):
                c.sums[axis.name, part] = sums

    def measure(self, candidates: Sequence[Candidate]) -> None:
        """Work out candidates' metrics from the best evidence that each has."""
        groups: dict[Trials, list[Candidate]] = {}
        for candidate in candidates:
            if candidate.status != "failed":
                groups.setdefault(candidate.deepest, []).append(candidate)
        for trials, group in groups.items():
            columns = self._columns(group, trials) if trials else {}
            for i, candidate in enumerate(group):
                candidate.metrics = {name: column[i] for name, column in columns.items()} | candidate.noise

    def _columns(self, group: list[Candidate], trials: Trials) -> dict[str, list[float]]:
        columns = {}
        counted = self.has_predictions and self.task.target.classes
        if counted:
            truth = self.truth(trials)[0]
            counts = Counts(*np.array([truth.counts(c.joined(trials)) for c in group]).swapaxes(0, 1))
            columns = {name: RATES[name](counts) for name in ("accuracy", "sensitivity", "specificity", "precision")}
        timed = ["predict_time"] if "predict_time" in self.objectives.beneficial else []
        for name in (*self.objectives.scorers, *timed, *self.scoring.metrics):
            columns[name] = self._mean_score(group, trials, name)
        main = self.scoring.main
        columns.setdefault("score", columns[main])
        if counted:
            columns["error"] = 1 - columns[main if self.scoring.metrics[main].label == "accuracy" else "accuracy"]
        return {name: column.tolist() for name, column in columns.items()}

    def _mean_score(self, group: list[Candidate], trials: Trials, name: str) -> np.ndarray:
        scores = self.split_scores(group, trials, name)
        means = scores.mean(axis=1)
        if np.isnan(means).any():
            axis, known = self.axis(name), ~np.isnan(scores)
            if axis.view:
                fallback = self.standing(group, trials, axis._replace(pooled=True)).means
            else:
                fallback = np.where(known, scores, 0).sum(axis=1) / np.where(
                    known.any(axis=1), known.sum(axis=1), np.nan
                )
            # Only a split that no candidate could score is passed over.
            at_fault = (~known & [(trial, name) in self._scored for trial in trials]).any(axis=1)
            means = np.where(np.isnan(means) & ~at_fault, fallback, means)
        return np.asarray(means)

    def trim(self, by_priority: Sequence[Candidate]) -> None:
        """Keep predictions within the memory budget, for the candidates that come first."""
        used = 0
        for i, candidate in enumerate(by_priority):
            arrays = (a for o in candidate.outcomes.values() for a in (o.predicted, o.confidence))
            used += sum(array.nbytes for array in arrays if array is not None)
            if i and used > PREDICTION_BUDGET:
                candidate.forgotten = True
                for outcome in candidate.outcomes.values():
                    outcome.predicted = outcome.confidence = None

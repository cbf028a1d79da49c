"""The table of out-of-fold predictions. Everything after the fitters is a function of it."""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from atsf.core.gaps import gap, gap_view, group_counts
from atsf.core.metrics import GAPS, Counts, Truth, View, is_lower_better, rate_of, sums_by
from atsf.core.paired import PairedScores
from atsf.optimizers.base import WORST
from atsf.problem.definition import Problem
from atsf.problem.jobs import SACRIFICIAL, UNTUNED, Outcome, Portion, Portions
from atsf.problem.objectives import as_loss
from atsf.racing.candidate import WORST_SACRIFICIAL_ERROR, Candidate, Status, best_first

PREDICTION_BUDGET = 128 * 2**20  # bytes of predictions that outlive their generation
_VALUES_AT_ONCE = 2**19  # bounds the memory of a view of many candidates
_FEWEST_TEST_ROWS = 10  # on fewer, a split's AUC or F1 says too little to be compared, so splits are pooled


class Axis(NamedTuple):
    """An objective as the race sees it. With no view, it is known only as a score for each split."""

    name: str
    view: View | None = None
    reads_response: bool = False
    pooled: bool = False  # whether the view needs all splits' rows together


class Table:
    """All candidates of a search, with the rows that they were scored on."""

    def __init__(self, problem: Problem) -> None:
        self.dataset, self.objectives = problem.dataset, problem.objectives
        self.rule = problem.rule
        self.scoring = problem.scoring  # replaced by one with more names if a scorer turns out to return a dict
        self.candidates: list[Candidate] = []
        self.units = self.dataset.units()
        self.n_units = int(self.units.max()) + 1
        routed = self.dataset.routed.score
        self.weights = self.dataset.weights_in(
            routed.get(self.scoring.names[self.scoring.main]) or next(iter(routed.values()))
        )
        self.has_predictions = self.dataset.target.values is not None  # from every fit that did not fail
        self.has_responses = True  # among many classes, nothing can stand in for one that is missing
        self.splits_stand_alone = all(self._is_enough(test) for _, test in self.dataset.splits)
        self._truths: dict[Portions, tuple[Truth, np.ndarray]] = {}
        self._sums: dict[tuple[str, Portions], dict[Candidate, np.ndarray]] = defaultdict(dict)  # by axis and rows
        self._failed_metrics: set[str] = set()
        self._scored: set[tuple[Portion, str]] = set()  # where some candidate has a metric's score
        self._gaps: dict[tuple[Portion, str], list[Candidate]] = {}  # who has NaN where nobody has a score yet

    def _is_enough(self, test: np.ndarray) -> bool:
        """Whether any metric is well defined on these rows alone."""
        values, counted = self.dataset.target.values, self.weights[test] > 0
        return bool(values is not None and counted.sum() >= _FEWEST_TEST_ROWS and np.ptp(values[test][counted]) > 0)

    @property
    def n_classes(self) -> int:
        """The number of classes that predictions can be counted by, or 0."""
        return self.dataset.target.n_classes if self.has_predictions else 0

    def record(self, candidate: Candidate, portion: Portion, outcome: Outcome) -> None:
        """Enter the outcome of a fit. A main score of NaN fails its candidate, once another has a score there."""
        candidate.add(portion, outcome)
        if portion == SACRIFICIAL or outcome.error:
            return
        if candidate.setting is UNTUNED:  # it is only a baseline, so nothing about the real candidates follows from it
            if self.has_predictions and outcome.predicted is None:
                candidate.fail(portion, "It gives no predictions.")
            return
        self.scoring = self.scoring.with_names_of(outcome.scores)
        self.has_predictions &= outcome.predicted is not None
        self.has_responses &= outcome.response is not None or self.n_classes <= 2
        for key, name in self.scoring.names.items():
            if name not in outcome.scores:
                self._failed_metrics.add(key)
            if math.isnan(outcome.scores.get(name, math.nan)):
                self._gaps.setdefault((portion, key), []).append(candidate)
            else:
                self._scored.add((portion, key))
            for other in self._gaps.pop((portion, key), []) if (portion, key) in self._scored else ():
                other.metrics[key] = math.nan
                if key == self.scoring.main and portion.share == 1:
                    other.fail(
                        portion, f"NaN: it has no score on split {portion.split}, where other candidates have one."
                    )

    def in_doubt(self, portions: Portions) -> bool:
        """Whether all who ran one of these portions got NaN, for no reason that its rows show."""
        gaps = (portion for portion in portions if (portion, self.scoring.main) in self._gaps)
        values = self.dataset.target.values
        return any(values is None or np.ptp(values[self.dataset.rows(portion).test]) > 0 for portion in gaps)

    def axis(self, name: str) -> Axis:
        """The axis of a metric or an objective."""
        if name in GAPS and self.has_predictions:
            return Axis(name, partial(gap_view, name), pooled=True)
        metric = self.scoring.metrics.get(name) or self.objectives.scorers.get(name)
        viewed = metric and self.has_predictions and name not in self._failed_metrics
        if metric and viewed and (self.has_responses or not metric.reads_response):
            return Axis(name, metric.view, metric.reads_response)
        return Axis(name)

    def truth(self, portions: Portions) -> tuple[Truth, np.ndarray]:
        """The test rows of some portions, end to end, and the unit of each."""
        if portions not in self._truths:
            rows = np.concatenate([self.dataset.rows(portion).test for portion in portions])
            self._truths[portions] = self.dataset.truth(rows, self.weights), self.units[rows]
        return self._truths[portions]

    def split_scores(self, candidates: Sequence[Candidate], portions: Portions, name: str) -> np.ndarray:
        """Candidates by portions, for a metric or an objective that each fit scored."""
        outcomes = [[c.outcomes[portion] for portion in portions] for c in candidates]
        if name in self.scoring.names:
            return np.array([[o.scores.get(self.scoring.names[name], math.nan) for o in row] for row in outcomes])
        return np.array([[o.objectives.get(name, math.nan) for o in row] for row in outcomes])

    def paired(self, candidates: Sequence[Candidate], portions: Portions, axis: Axis) -> PairedScores:
        """Candidates' scores, unit by unit, on the test rows of portions that all of them ran."""
        if axis.view is None:
            scores = self.split_scores(candidates, portions, axis.name) * (-1 if self.is_minimised(axis.name) else 1)
            known = np.isfinite(scores)
            worst = np.where(known, scores, np.inf).min(axis=0)  # an undefined score is as bad as any on its split
            return PairedScores(np.where(known, scores, np.where(known.any(axis=0), worst, 0)), np.ones(len(portions)))
        parts = [(portion,) for portion in portions] if self.splits_stand_alone and not axis.pooled else [portions]
        sums, weights = np.zeros((len(candidates), self.n_units)), np.zeros(self.n_units)
        for part in parts:
            truth, units = self.truth(part)
            if truth.weights.any():
                shares = truth.weights / truth.weights.sum()  # splits count equally, as in the mean of split scores
                held = self._sums[axis.name, part]
                self._fill([c for c in candidates if c not in held], part, axis, shares)
                for line, candidate in zip(sums, candidates, strict=True):
                    line += held[candidate]
                weights += np.bincount(units, shares, self.n_units)
        return PairedScores(sums, weights) if weights.any() else PairedScores(sums[:, :1], np.ones(1))

    def is_minimised(self, name: str) -> bool:
        """A scorer is maximised, unless it is an objective on which the goal sets only a cap."""
        capped = name in self.objectives.scorers and self.rule.goal.limits.get(name, (0,))[0] == -math.inf
        return capped or is_lower_better(name)

    def can_pair(self, candidate: Candidate, portion: Portion, axis: Axis) -> bool:
        """Whether :meth:`paired` can give a candidate's scores on a portion."""
        remembered = not candidate.forgotten or axis.view is None or candidate in self._sums[axis.name, (portion,)]
        return candidate.has((portion,)) and remembered

    def _fill(self, candidates: list[Candidate], part: Portions, axis: Axis, shares: np.ndarray) -> None:
        truth, units = self.truth(part)
        step = max(_VALUES_AT_ONCE // max(len(units) * max(truth.n_classes - 1, 1), truth.n_classes**3), 1)
        for chunk in (candidates[start : start + step] for start in range(0, len(candidates), step)):
            assert axis.view is not None
            matrix = np.array([c.read_by(axis.view, axis.reads_response, part) for c in chunk])
            sums = sums_by(units, axis.view(truth, matrix) * shares, self.n_units)
            self._sums[axis.name, part].update(zip(chunk, sums, strict=True))

    def measure(self, candidates: Sequence[Candidate]) -> None:
        """Work out candidates' metrics, each from its deepest portions."""
        groups: dict[Portions, list[Candidate]] = {}
        for candidate in candidates:
            if candidate.status != Status.FAILED:
                groups.setdefault(candidate.deepest, []).append(candidate)
        for portions, group in groups.items():
            columns = self._columns(group, portions) if portions else {}
            for i, candidate in enumerate(group):
                candidate.metrics = {name: column[i] for name, column in columns.items()} | candidate.sacrificial

    def _columns(self, group: list[Candidate], portions: Portions) -> dict[str, list[float]]:
        columns = {}
        if self.n_classes:
            truth = self.truth(portions)[0]
            counts = Counts(*np.array([truth.counts(c.predictions(portions)) for c in group]).swapaxes(0, 1))
            rates = "accuracy", "sensitivity", "specificity", "precision"
            columns = {name: rate_of(name, counts, truth.positive) for name in rates}
            if truth.sensitive is not None:
                by_group = [group_counts(truth, c.predictions(portions)) for c in group]
                columns |= {name: np.array([gap(name, counts) for counts in by_group]) for name in GAPS}
        timed = ["predict_time"] if "predict_time" in self.objectives.beneficial else []
        for name in (*self.objectives.scorers, *timed, *self.scoring.metrics):
            columns[name] = self._mean_score(group, portions, name)
        main = self.scoring.main
        columns.setdefault("score", columns[main])
        if self.n_classes:
            columns["error"] = 1 - columns[main if self.scoring.metrics[main].label == "accuracy" else "accuracy"]
        return {name: column.tolist() for name, column in columns.items()}

    def _mean_score(self, group: list[Candidate], portions: Portions, name: str) -> np.ndarray:
        """The mean over splits. Where no candidate could score a split, the score of all rows together stands in."""
        scores = self.split_scores(group, portions, name)
        means, axis, known = scores.mean(axis=1), self.axis(name), ~np.isnan(scores)
        if known.all():
            return np.asarray(means)
        if axis.view:
            stand_ins = self.paired(group, portions, axis._replace(pooled=True)).means
        else:  # only its split scores are known, so average those that there are
            stand_ins = np.where(known, scores, 0).sum(axis=1) / np.where(known.any(axis=1), known.sum(axis=1), np.nan)
        at_fault = (~known & [(portion, name) in self._scored for portion in portions]).any(axis=1)
        return np.asarray(np.where(np.isnan(means) & ~at_fault, stand_ins, means))

    @property
    def beneficial_names(self) -> list[str]:
        """The metrics of ``scoring`` and the beneficial objectives, none of them twice."""
        beneficial = self.objectives.beneficial
        covered = {*beneficial, *(["accuracy"] if "error" in beneficial else [])}
        own = (name for name, metric in self.scoring.metrics.items() if not {name, metric.label} & covered)
        return [*own, *beneficial]

    def finalists(self) -> list[Candidate]:
        """The candidates that got furthest, in the order in which they came."""
        scored = [c for c in self.candidates if not c.failure and c.score > -math.inf and not c.forgotten]
        leader = best_first(scored)[:1]
        return [c for c in scored if (c.deepest, c.status) == (leader[0].deepest, leader[0].status)]

    def trim(self, by_priority: Sequence[Candidate]) -> None:
        """Keep predictions within the memory budget, for the candidates that come first."""
        used = 0
        for i, candidate in enumerate(by_priority):
            arrays = (array for o in candidate.outcomes.values() for array in (o.predicted, o.response, o.margin))
            used += sum(array.nbytes for array in arrays if array is not None)
            if i and used > PREDICTION_BUDGET:
                candidate.forgotten = True
                for outcome in candidate.outcomes.values():
                    outcome.predicted = outcome.response = outcome.margin = None


def losses(candidates: Sequence[Candidate], names: list[str]) -> np.ndarray:
    """Candidates by objectives, lower being better. What is unknown counts as the worst that it could be."""
    worst = [WORST_SACRIFICIAL_ERROR if name.startswith("sacrificial_") else WORST for name in names]
    values = np.array([[as_loss(name, c.metrics.get(name, math.nan)) for name in names] for c in candidates])
    return np.where(np.isnan(values), worst, values).reshape(len(candidates), len(names))

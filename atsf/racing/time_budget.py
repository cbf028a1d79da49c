"""``max_time``: predicts what fits will cost, and lets through only those that leave time for the refit."""

import math
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from atsf.core.values import is_count
from atsf.fitters.base import Step
from atsf.fitters.registry import fitter_for
from atsf.fitters.tree_ensembles import TreeEnsemble
from atsf.problem.definition import CALIBRATION_FOLDS, Problem
from atsf.problem.jobs import SACRIFICIAL, Portion, Portions
from atsf.racing.candidate import Candidate

_FIRST_RUNG_SHARE = 0.4  # of the free time; trying every candidate once is about this much of an unhurried search
_FIRST_RUNG_SHARE_IF_HELD = 0.6  # the stage that time is held for is in effect the last rung
_OVERDRAFT = 1.3  # a later rung may take this many times an equal share, as each has fewer candidates than the last
_MOST_FOR_ONE = 0.35  # of the free time, for all of one booster's fits and its refit
_SPARE = 0.1  # of max_time, for the untuned baseline
_AUDIT_SHARE, _APART_SHARE = 0.03, 0.25  # of max_time, for the audit: as a rule, and where splits part copies of rows
_MARGIN = 1.25  # on the predicted time of a refit
_MOMENT = 0.03  # of max_time
_DOUBT = 1.1  # times the time that is left, which the first shapes may seem to need
N_FIRST_SHAPES = 4  # the estimator's own and the usual ones; if so many give up, the quickest must do
_LEAST_POWER = 0.6  # of the rows, with which time is taken to grow; the fixed cost of a small fit hides the true one


class Turn(NamedTuple):
    """Where the race stands when it asks for fits."""

    rungs_left: int  # counting this one
    ranked: bool  # whether the candidates come best first, or merely in line
    incumbent: Candidate | None  # the one that would be refitted now
    n_splits: int  # that a candidate must run to finish
    insists: bool  # whether the first in line gets its fit however short time is, so that someone finishes


class TimeBudget:
    """The time of one search. Without a limit it lets everything through, and results never depend on it."""

    def __init__(self, problem: Problem, start: float, limit: float | None, refit: bool) -> None:
        self.problem, self.dataset, self.start, self.limit, self.refit = problem, problem.dataset, start, limit, refit
        self.reserve = 0.0  # seconds that are kept for refitting a blend
        self.audit = (_APART_SHARE if self.dataset.apart else _AUDIT_SHARE) * (limit or 0)  # kept for the audit
        self.held = 0.0  # seconds that are kept for a later stage of the search, which includes its own refit

    @property
    def elapsed(self) -> float:
        """Seconds since the search began."""
        return time.perf_counter() - self.start

    @property
    def left(self) -> float:
        """Seconds until the limit."""
        return (self.limit or math.inf) - self.elapsed

    @property
    def for_blend(self) -> float:
        """Seconds for its members' refits. The race ends when just those are left, and choosing them takes a moment."""
        return self.left + _MOMENT * (self.limit or 0)

    def free(self, best: Candidate | None, lends: bool = False) -> float:
        """Seconds that are not needed to refit a candidate, or unless it ``lends`` them, for a later stage."""
        kept = self.reserve + (0 if lends else self.held)
        return self.left - self.audit - max(kept, self.refit_cost(best) if best else 0)

    @contextmanager
    def expecting(self, seconds: float) -> Iterator[None]:
        """For fits that take so long. They may use the time for the check on copies, if it would be too short."""
        kept = self.audit
        if seconds * len(self.dataset.apart) > kept:
            self.audit = _AUDIT_SHARE * (self.limit or 0)
        try:
            yield
        finally:
            self.audit = kept

    def cost(self, candidate: Candidate, portion: Portion, typical: bool = False) -> float:
        """The predicted seconds of a job, at most or typically; 0 if the candidate has never run."""
        alike = [
            o.seconds
            for t, o in candidate.outcomes.items()
            if t != SACRIFICIAL and t.share == portion.share and not o.error
        ]
        if alike and portion != SACRIFICIAL:
            return statistics.fmean(alike) if typical else max(alike)
        return self._plain_cost(candidate, len(self.dataset.rows(portion).train), scored=True)

    @property
    def _n_refits(self) -> int:
        return self.refit * (CALIBRATION_FOLDS if self.problem.calibrate else 1)

    @property
    def refit_in_fits(self) -> float:
        """What a booster's refit takes, in fits on one split."""
        return self._n_refits * self.dataset.n / len(self.dataset.splits[0][0])

    def refit_cost(self, candidate: Candidate) -> float:
        """The predicted seconds of a fit on all rows, with a margin."""
        return (
            _MARGIN * self._n_refits * self._plain_cost(candidate, self.dataset.n, scored=False) if self.refit else 0.0
        )

    def _plain_cost(self, candidate: Candidate, rows: int, scored: bool) -> float:
        """A fit on some number of rows, from its fits so far. Only one that is scored may be a stand-in's."""
        best = {}  # rows and seconds, for each share
        for portion, outcome in sorted(candidate.outcomes.items(), key=lambda item: item[0].share):
            if portion != SACRIFICIAL and not outcome.error:
                fitting = outcome.fit_time if scored and outcome.approximate else outcome.plain_time
                seconds = fitting + scored * outcome.plain_score_time
                best[portion.share] = len(self.dataset.rows(portion).train), seconds
        if not best:
            return 0.0
        *smaller, (size, seconds) = best.values()
        if rows <= size:
            return seconds * math.sqrt(rows / size)
        if fitter_for(self.problem.learner(candidate.setting)).quadratic:
            return seconds * (rows / size) ** 2
        if not smaller or smaller[-1][0] >= size:  # far below ``rows``, most of one small fit is fixed cost
            return seconds * (rows / size) ** (1 if rows < 8 * size else _LEAST_POWER)
        fewer, quicker = smaller[-1]
        power = math.log(max(seconds / max(quicker, 1e-9), 1)) / math.log(size / fewer)
        line = seconds + (seconds - quicker) * (rows - size) / (size - fewer)
        return max(line, seconds * (rows / size) ** min(max(power, _LEAST_POWER), 2))

    def patience(self, incumbent: Candidate | None, n_splits: int) -> float:
        """The seconds after which a fit that reads its rounds must stop growing.

        The first model gets its share even if imports or reading the data took the time, or it would have a few rounds.
        """
        if self.limit is None:
            return math.inf
        free = max(self.free(incumbent), 0 if incumbent else self.limit / 2)
        return _MOST_FOR_ONE * free / (n_splits + _MARGIN * self.refit_in_fits)

    def can_spare(self, new: Candidate, best: Candidate, nearest: Candidate, portions: Portions) -> bool:
        """Whether a new candidate's fits would take only a small part of the limit.

        They are taken to cost what the best one's do, or if that is more, what the nearest's do tree for tree.
        """
        if self.limit is None:
            return True
        usual, near = (self.cost(other, portions[0], typical=True) for other in (best, nearest))
        own, theirs = self._trees(new), self._trees(nearest)
        return len(portions) * max(usual, near * (own / theirs if own and theirs else 1)) <= _SPARE * self.limit

    def _trees(self, candidate: Candidate) -> int:
        """The most trees that a candidate grows; 0 if it is no ensemble of them."""
        if not isinstance(fitter := fitter_for(learner := self.problem.learner(candidate.setting)), TreeEnsemble):
            return 0
        params = learner.get_params() | {name.rpartition("__")[2]: v for name, v in candidate.setting.params.items()}
        return size if is_count(size := fitter.size_of(Step(learner, params, lambda: learner))) else 0

    def too_slow(self, candidate: Candidate, after: float = 0.0) -> bool:
        """Whether, ``after`` so many seconds, there is no time to refit a candidate. A tenth of the limit is allowed.

        After a fit on a whole split, even one that gave up, the prediction is good enough to need no margin.
        """
        margin = _MARGIN if candidate.deepest and candidate.deepest[0].share == 1 else 1
        paced = [seconds * self.refit_in_fits for portion, seconds in candidate.gave_up.items() if portion.share == 1]
        refit = max(paced, default=self.refit_cost(candidate) / margin)
        return self.limit is not None and refit > max(self.left - after, 0.1 * self.limit)

    def cutoff(self, portion: Portion, incumbent: Candidate | None) -> float:
        """The most seconds that a booster's fit may take, so that at best there is time to refit it or the incumbent.

        Until someone has finished, a later stage that time is held for must make that fit again. Smaller trees can be
        far worse, so the first ones get the benefit of the doubt.
        """
        refit = self._n_refits * (self.dataset.n / len(self.dataset.rows(portion).train)) ** _LEAST_POWER
        if self.held and not incumbent:
            return float(_DOUBT * self.left / (2 + refit))
        return float(min(self.left / (1 + refit), self.free(incumbent, lends=True)))

    def gate(self, candidates: Sequence[Candidate], turn: Turn) -> Callable[[Any, Portion], bool]:
        """Decides which jobs start, out of those of ``candidates``, who come best first.

        A rung gets a share of the free time. The leader may overrun it, so that someone finishes. That is left to the
        later stage if time is held for one. As it takes whoever got furthest, nobody may then overtake. Starting
        points may use that time too.
        """
        if self.limit is None:
            return lambda candidate, portion: True
        incumbent, unranked = turn.incumbent, not turn.ranked and turn.rungs_left > 1
        first_share = _FIRST_RUNG_SHARE_IF_HELD if self.held else _FIRST_RUNG_SHARE
        share = first_share if unranked else min(_OVERDRAFT / turn.rungs_left, 1)
        spared = (1 - share) * self.free(incumbent or next(iter(candidates), None))
        refused: set[Candidate] = set()

        def allows(candidate: Candidate, portion: Portion) -> bool:
            if candidate.cannot_afford(portion):
                return False
            first = next((c for c in candidates if not (c.failure or c.cannot_afford(portion))), candidate)
            cost = self.cost(candidate, portion) or self.cost(incumbent or first, portion)
            margin = _MARGIN if candidate.allowance else 1  # its rounds were cut to take the time that there is
            refittable = cost + self.refit_cost(candidate) / margin <= self.left
            held = self.held and not candidate.protected
            if turn.insists and candidate is first and not (held and candidate.deepest):
                tried_enough = sum(portion in c.gave_up for c in candidates) >= N_FIRST_SHAPES
                return (refittable or not candidate.deepest) and not tried_enough
            free = self.free(incumbent or (None if unranked else first), lends=not held)
            if not (refittable and cost + max(spared, 0) <= free):
                refused.add(candidate)
            return not refused if held and turn.ranked else candidate not in refused

        return allows

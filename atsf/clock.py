"""``max_time``: predicts what fits will cost, and lets through only those that leave time for the refit."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Sequence
from typing import Any

from atsf.fitters.registry import fitter_for
from atsf.jobs import NOISE, Job, Trial
from atsf.space import Setting
from atsf.table import Candidate
from atsf.task import Task

_FIRST_RUNG_SHARE = 0.4
_BLEND_SHARE = 0.25  # of max_time, kept for refitting an ensemble
_MARGIN = 1.25  # on the predicted time of a refit


class Clock:
    """The time of one search. Without a limit it lets everything through, and results never depend on it."""

    def __init__(
        self, task: Task, learner: Callable[[Setting], Any], start: float, limit: float | None, refit: bool, blend: bool
    ) -> None:
        self.task, self.learner, self.start, self.limit, self.refit = task, learner, start, limit, refit
        self.reserve = _BLEND_SHARE * limit if limit and blend and refit else 0.0
        self.best: Candidate | None = None  # the candidate that would be refitted now

    @property
    def elapsed(self) -> float:
        """Seconds since the search began."""
        return time.perf_counter() - self.start

    @property
    def left(self) -> float:
        """Seconds until the limit."""
        return (self.limit or math.inf) - self.elapsed

    def free(self, leader: Candidate | None = None) -> float:
        """Seconds that are not needed to refit the best candidate, or until there is one, the leader."""
        best = self.best or leader
        return self.left - max(self.reserve, self.refit_cost(best) if best else 0)

    def cost(self, candidate: Candidate, trial: Trial) -> float:
        """The predicted seconds of a job; 0 if the candidate has never run."""
        alike = [o.seconds for t, o in candidate.outcomes.items() if t != NOISE and t.fidelity == trial.fidelity]
        if alike and trial != NOISE:
            return max(alike)
        return trial.effort * self._plain_cost(candidate, len(self.task.rows(trial).train), scored=True)

    def refit_cost(self, candidate: Candidate) -> float:
        """The predicted seconds of a fit on all rows, with a margin."""
        return _MARGIN * self._plain_cost(candidate, self.task.n, scored=False) if self.refit else 0.0

    def _plain_cost(self, candidate: Candidate, rows: int, scored: bool) -> float:
        """The estimator's own fit on some number of rows, from its fits so far."""
        best = {}  # for each share, the trial nearest to the real thing
        for trial in sorted(candidate.outcomes.keys() - {NOISE}, key=lambda t: t.fidelity):
            outcome = candidate.outcomes[trial]
            seconds = outcome.plain_time + scored * outcome.plain_score_time
            best[trial.share] = len(self.task.rows(trial).train), seconds
        if not best:
            return 0.0
        *smaller, (size, seconds) = best.values()
        if rows <= size:
            return seconds * math.sqrt(rows / size)
        if fitter_for(self.learner(candidate.setting)).quadratic:
            return seconds * (rows / size) ** 2
        if not smaller or smaller[-1][0] >= size:  # far below ``rows``, most of one small fit is fixed cost
            return seconds * (rows / size) ** (1 if rows < 8 * size else 0.6)
        fewer, quicker = smaller[-1]
        power = math.log(max(seconds / max(quicker, 1e-9), 1)) / math.log(size / fewer)
        line = seconds + (seconds - quicker) * (rows - size) / (size - fewer)
        return max(line, seconds * (rows / size) ** min(max(power, 0.6), 2))

    def too_slow(self, candidate: Candidate) -> bool:
        """Whether there is no time left even to refit a candidate."""
        return self.limit is not None and self.refit_cost(candidate) > max(self.left, 0.1 * self.limit)

    def gate(self, candidates: Sequence[Candidate], rungs_left: int, first: bool) -> Callable[[Job], bool]:
        """Decides which jobs start, out of those of ``candidates``, who come best first.

        A rung gets a share of the free time. The leader may overrun it, so that someone finishes.
        """
        if self.limit is None:
            return lambda job: True
        unranked = first and rungs_left > 1  # then the leader is merely the first in line
        share = _FIRST_RUNG_SHARE if unranked else min(1.3 / rungs_left, 1)
        spared = (1 - share) * self.free(candidates[0] if candidates else None)
        by_key = {c.setting.key: c for c in candidates}

        def allows(job: Job) -> bool:
            candidate = by_key.get(job.setting.key)
            if candidate is None:
                return False
            leader = next((c for c in candidates if c.status != "failed"), candidate)
            cost = self.cost(candidate, job.trial) or self.cost(self.best or leader, job.trial)
            refittable = cost + self.refit_cost(candidate) <= self.left
            if self.best is None and candidate is leader:
                return refittable or not candidate.deepest
            return refittable and cost + max(spared, 0) <= self.free(None if unranked else leader)

        return allows

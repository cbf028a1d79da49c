"""A candidate, its status, and the one order in which candidates rank."""

import math
from collections.abc import Iterable
from enum import StrEnum
from typing import Any

import numpy as np

from atsf.core.metrics import RANKING_VIEWS, View
from atsf.core.space import Setting
from atsf.optimizers.base import WORST
from atsf.problem.jobs import SACRIFICIAL, Allowance, Job, Outcome, Portion, Portions

WORST_SACRIFICIAL_ERROR = 0.5  # what an unknown sacrificial error counts as


class Status(StrEnum):
    """Where a candidate stands in the race."""

    UNFINISHED = "unfinished"
    FINISHED = "finished"  # it was scored on every split
    DROPPED = "dropped"  # it was beaten, or ran out of time
    FAILED = "failed"  # it has no score, and never will


class Candidate:
    """One setting, and what is known of it. Only its own methods change its status."""

    def __init__(self, setting: Setting, point: np.ndarray | None = None, reading: Job | None = None) -> None:
        self.setting, self.point = setting, point
        self.protected = False  # whether it gets every split, whatever its scores
        self.reading = reading  # the job that reads a booster's rounds, until it has run on a whole split
        self.allowance: Allowance | None = None  # for that job, if it has been planned
        self.outcomes: dict[Portion, Outcome] = {}
        self.gave_up: dict[Portion, float] = {}  # fits that were too slow to make, with the seconds that they needed
        self.deepest: Portions = ()  # the portions that it has run with the largest share of the rows
        self.elapsed = 0.0  # seconds into the search at its last fit
        self.metrics: dict[str, float] = {}  # from its deepest portions
        self.forgotten = False  # whether its predictions were let go to save memory
        self.shortfall = WORST  # how far it trailed the leader when it was dropped; 0 once it has finished
        self._status = Status.UNFINISHED
        self._failure: tuple[Portion, str] | None = None

    @property
    def status(self) -> Status:
        """Where it stands."""
        return self._status

    @property
    def failure(self) -> str | None:
        """Why it failed."""
        return self._failure[1] if self._failure else None

    def job(self, portion: Portion) -> Job:
        """Its fit on a portion."""
        if self.reading is None or portion == SACRIFICIAL:
            return Job(self.setting, portion)
        return self.reading._replace(portion=portion)

    def add(self, portion: Portion, outcome: Outcome) -> None:
        """Enter the outcome of a fit. Only an error on a whole split fails the candidate."""
        if self.reading and portion != SACRIFICIAL:
            self.setting = self.reading.settled(outcome.rounds).setting
            self.reading = self.reading if portion.share < 1 else None
            self.outcomes.pop(SACRIFICIAL, None)  # which had other rounds
        self.outcomes[portion] = outcome
        if portion == SACRIFICIAL or (outcome.error and portion.share < 1):
            return
        if outcome.error:
            self.fail(portion, outcome.error)
        if not self.deepest or portion.share > self.deepest[0].share:
            self.deepest = (portion,)
        elif portion.share == self.deepest[0].share:
            self.deepest = tuple(sorted({*self.deepest, portion}))

    def fail(self, portion: Portion, cause: str) -> None:
        """Rule it out for good. The earliest portion's cause is kept, whatever order workers answer in."""
        self._status, self.shortfall = Status.FAILED, math.inf
        self._failure = min(self._failure or (portion, cause), (portion, cause))

    def finish(self) -> None:
        """Note that it was scored on every split."""
        self._move(Status.FINISHED, 0.0)

    def drop(self, shortfall: float | None = None) -> None:
        """Stop it: because it trails the leader by ``shortfall``, or with None because time is short."""
        self._move(Status.DROPPED, self.shortfall if shortfall is None else shortfall)

    def resume(self) -> None:
        """Put it back in the race."""
        self._move(Status.UNFINISHED, self.shortfall)

    def _move(self, status: Status, shortfall: float) -> None:
        if self._status != Status.FAILED:
            self._status, self.shortfall = status, shortfall

    @property
    def score(self) -> float:
        """The main score, or minus infinity if there is none."""
        score = self.metrics.get("score", math.nan)
        return -math.inf if math.isnan(score) else score

    @property
    def progress(self) -> tuple[Any, ...]:
        """Sorts candidates by how far they got. Scores are comparable only where this is equal."""
        if self._status == Status.FAILED:
            return ()
        depth = (self.deepest[0].share, len(self.deepest)) if self.deepest else ()
        return self._status == Status.FINISHED, bool(depth), self._status != Status.DROPPED, depth

    @property
    def sacrificial(self) -> dict[str, float]:
        """The figures from its fit to shuffled labels; empty if they are unknown."""
        return self.outcomes[SACRIFICIAL].objectives if SACRIFICIAL in self.outcomes else {}

    @property
    def sacrificial_error(self) -> float:
        """The distance of its error on shuffled labels from chance."""
        return self.sacrificial.get("sacrificial_error", WORST_SACRIFICIAL_ERROR)

    @property
    def memorization(self) -> float:
        """The share of shuffled labels that it learns; all of them if that is unknown."""
        return self.sacrificial.get("memorization", 1.0)

    def has(self, portions: Portions) -> bool:
        """Whether it ran all of these without an error."""
        return all(portion in self.outcomes and not self.outcomes[portion].error for portion in portions)

    def cannot_afford(self, portion: Portion) -> bool:
        """Whether it gave up a fit on so many rows, or fewer."""
        return any(tried.share <= portion.share for tried in self.gave_up)

    def predictions(self, portions: Portions) -> Any:
        """Its predictions on the test rows of some portions, end to end; None if any is missing."""
        return _joined([self.outcomes[portion].predicted for portion in portions])

    def response(self, portions: Portions) -> Any:
        """Its probabilities or margins on those rows; None if any is missing."""
        return _joined([self.outcomes[portion].response for portion in portions])

    def margins(self, portions: Portions) -> Any:
        """The margins that it gave beside probabilities on those rows; None if any is missing."""
        return _joined([self.outcomes[portion].margin for portion in portions])

    def read_by(self, view: View, reads_response: bool, portions: Portions) -> Any:
        """What a view reads on those rows."""
        margins = self.margins(portions) if view in RANKING_VIEWS.values() else None
        response = margins if margins is not None else self.response(portions) if reads_response else None
        return self.predictions(portions) if response is None else response


def _joined(parts: list[Any]) -> Any:
    if any(part is None for part in parts):
        return None
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def best_first(candidates: Iterable[Candidate]) -> list[Candidate]:
    """Who leads: those that got furthest, and among them the highest score."""
    return sorted(candidates, key=lambda c: (c.progress, c.score), reverse=True)

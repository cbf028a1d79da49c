"""The race: a generation climbs the rungs together, and after each the judge says who goes on."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from atsf.core.decision_rule import DecisionRule
from atsf.core.space import Key
from atsf.problem.definition import Problem
from atsf.problem.jobs import SACRIFICIAL, Portions
from atsf.racing.axes import race_axes
from atsf.racing.candidate import Candidate, Status
from atsf.racing.judge import Field, Policy, judge
from atsf.racing.penalty import auto_beta
from atsf.racing.rungs import Rung
from atsf.racing.scheduler import Scheduler
from atsf.racing.time_budget import Turn

_AFTER_ONE_FOLD = 3  # go on in any case, as one that is perfect on the first fold would otherwise end the race


@dataclass(frozen=True)
class RaceOptions:
    """The user's say in the race."""

    drop_probability: float | None  # None for no race
    beta: float | None  # the sacrificial weight; None if it is to follow the best score's standard error
    keep: int  # how many of the best go on, dominated or not
    protected: Key | None  # of a candidate that is the untuned estimator, and so gets every split


class Race:
    """Evaluates generations, and keeps the archive of those who finished."""

    def __init__(self, problem: Problem, scheduler: Scheduler, rungs: list[Rung], options: RaceOptions) -> None:
        self.problem, self.scheduler, self.rungs, self.options = problem, scheduler, rungs, options
        self.table, self.budget = scheduler.table, scheduler.budget
        self.rule = DecisionRule(problem.goal, problem.dataset.target.n_classes)
        self.all_splits = rungs[-1].judged_on
        self.archive: list[Candidate] = []  # best first
        self.out_of_time = False

    @property
    def incumbent(self) -> Candidate | None:
        """The candidate that would be refitted if the search ended now."""
        return self.archive[0] if self.archive else None

    def run(self, generation: list[Candidate]) -> None:
        """Race a generation against itself and the archive."""
        entrants = generation
        while entrants := self._climb(entrants, generation):
            for candidate in generation:
                candidate.drop()
            for candidate in entrants:
                candidate.resume()

    def complete(self, candidate: Candidate) -> None:
        """Give one candidate every split, outside the race."""
        timed = [rung.new for rung in self.rungs if rung.subsampled] if self.budget.limit else []
        for portions in (*timed, self.all_splits):  # subsamples tell the time budget what a full fit will cost
            self._fit([candidate], portions, 1)
            if candidate.failure or not candidate.has(portions):
                return

    def _climb(self, alive: list[Candidate], generation: list[Candidate]) -> list[Candidate]:
        """Take candidates up the rungs. Return any that must start again, which repeats none of their fits.

        That is so when a leader fails, or proves too slow to refit: those that it beat were dropped for nothing.
        """
        if self.rule.goal.max_memorization is not None or self.options.beta:  # a cap or a fixed weight applies at once
            self._fit(alive, (SACRIFICIAL,), len(self.rungs) + 1, ranked=False)
            alive = self._within_cap([c for c in alive if SACRIFICIAL in c.outcomes])
        for step, rung in enumerate(self.rungs):
            self._fit_rung(alive, generation, step)
            running = [c for c in alive if not c.failure]
            if len(running) < len(alive) and any(c.status == Status.DROPPED for c in generation if c.deepest):
                return [c for c in generation if not (c.failure or self.budget.too_slow(c))]
            if running and not self.incumbent and not running[0].has(rung.new):
                self.out_of_time = True
                return []
            ran = [c for c in running if c.has(rung.new)]
            alive = [c for c in ran if not self.budget.too_slow(c)]
            if ran and not alive and not self.incumbent:
                if quicker := [c for c in generation if c.deepest and not (c.failure or self.budget.too_slow(c))]:
                    return quicker
                alive = [min(ran, key=self.budget.refit_cost)]
            for candidate in set(running) - set(alive):
                candidate.drop()
            if not alive:
                return []
            alive = self._judge(alive, step)
        if self.problem.objectives.sacrificial:
            self._fit(alive, (SACRIFICIAL,), 1)
        return []

    def _fit(
        self,
        candidates: list[Candidate],
        portions: Portions,
        rungs_left: int,
        ranked: bool = True,
        ahead: Portions = (),
    ) -> None:
        self.scheduler.fit(candidates, portions, Turn(rungs_left, ranked, self.incumbent), ahead)

    def _fit_rung(self, alive: list[Candidate], generation: list[Candidate], step: int) -> None:
        rung, rungs_left = self.rungs[step], len(self.rungs) - step
        ahead = tuple(portion for later in self.rungs[step + 1 :] if not later.subsampled for portion in later.new)
        self._fit(alive, rung.new, rungs_left, step > 0, ahead)
        if self.table.in_doubt(rung.new):  # let the others show whether the split or the candidate is at fault
            self._fit([c for c in generation if c.deepest and not c.failure], rung.judged_on, rungs_left)
        self.archive = [c for c in self.archive if not c.failure]

    def _within_cap(self, candidates: list[Candidate]) -> list[Candidate]:
        for candidate in candidates if self.options.drop_probability is not None else ():
            if excess := self.rule.excess(candidate.memorization):
                candidate.drop(1 + excess)
        return [c for c in candidates if c.status != Status.DROPPED]

    def _judge(self, alive: list[Candidate], step: int) -> list[Candidate]:
        """Those who go on, best first. On the last rung all have finished, and the archive is renewed."""
        rung, options = self.rungs[step], self.options
        rivals = [c for c in self.archive if not c.forgotten]
        policy = Policy(
            # A sharp result on a subsample says little about the full size, so there only the order counts.
            drop_probability=None if rung.subsampled else options.drop_probability or 0.8,
            fewest=max(options.keep, _AFTER_ONE_FOLD if len(rung.judged_on) == 1 else 1),
            most=rung.places,
        )
        entrants = rivals + alive
        ruling = judge(self._field(entrants, alive, step), policy)
        if step == len(self.rungs) - 1:
            for candidate in alive:
                candidate.finish()
            self.archive = [entrants[i] for i in ruling.undominated]
            return sorted(alive, key=self.table.candidates.index)
        newcomers = [i for i in ruling.order if i >= len(rivals)]
        for i in set(newcomers) - ruling.survivors.keys():
            entrants[i].drop(float(ruling.shortfalls[i]))
        return [entrants[i] for i in newcomers if i in ruling.survivors]

    def _field(self, entrants: list[Candidate], alive: list[Candidate], step: int) -> Field:
        rung, table, beta = self.rungs[step], self.table, self.options.beta or 0.0
        axes = race_axes(table, self.rule.goal, entrants, rung.judged_on[0])
        paired = [table.paired(entrants, rung.judged_on, axis) for axis in axes]
        done = len(rung.judged_on) / len(self.all_splits)
        counts = table.objectives.sacrificial and self.options.keep == 1 and self.rule.penalises
        if counts and not rung.cheap and len(rung.judged_on) > 1:  # from the second real fold, when few are left
            self._fit(alive, (SACRIFICIAL,), len(self.rungs) - step)
            if self.options.beta is None and all(SACRIFICIAL in c.outcomes for c in entrants):
                beta = auto_beta(paired[0]) * math.sqrt(done)
        before = self.rungs[step - 1].judged_on if rung.subsampled and step else None
        return Field(
            axes=paired,
            penalties=beta * np.array([c.sacrificial_error for c in entrants]),
            done=done,
            earlier=table.paired(entrants, before, axes[0]).means if before else None,
            families=[self.problem.family(c.setting) for c in entrants] if rung.cheap or self.options.keep > 1 else (),
            protected=[i for i, c in enumerate(entrants) if c.setting.key == self.options.protected],
        )

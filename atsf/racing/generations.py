"""The search's loop: ask the optimiser, race the generation, tell the optimiser."""

from __future__ import annotations

import math
import sys
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from atsf.core.space import Setting
from atsf.optimizers.base import Observations, Optimizer
from atsf.problem.jobs import UNTUNED
from atsf.racing.axes import race_axes
from atsf.racing.candidate import Candidate, Status, best_first
from atsf.racing.race import Race
from atsf.racing.table import PREDICTION_BUDGET, losses

_LEAST_GAIN, _PATIENCE = 0.1, 200  # standard errors of the score, and candidates; see ``_has_stalled``
_LARGEST_HEAT = 64  # the judge compares all pairs, so a larger generation races in parts, each against the archive


class Plan(NamedTuple):
    """Which candidates a search tries."""

    given: list[Setting]  # these come first: a whole grid, starting points, and those of an earlier search
    n_candidates: int | None  # in all; None to go on for as long as it pays
    explores: bool  # whether the optimiser's first, space-filling generation joins them


class Exploration:
    """Fills a race's table: with the given candidates, and then with an optimiser's."""

    def __init__(self, race: Race, plan: Plan, optimizer: Optimizer) -> None:
        self.race, self.table, self.plan, self.optimizer = race, race.table, plan, optimizer
        self.untuned_score: float | None = None  # of the estimator as it was given; NaN if it failed or time ran out
        self.converged = False  # whether it stopped because more search would not pay
        self._last_gain: tuple[int, float] = 0, -math.inf  # the candidates tried by then, and the score to beat next

    def run(self) -> None:
        """Race heat after heat, until the candidates or the time run out."""
        size, given_left = self._heat_size(), len(self.plan.given)
        for heat in (
            batch[start : start + size] for batch in self._generations() for start in range(0, len(batch), size)
        ):
            more, given_left = self._run_heat(heat), given_left - len(heat)
            if self.race.budget.limit:  # at the end there would be no time
                self._score_untuned()
            if not more and given_left <= 0:  # stored results take no time
                break
        self._score_untuned()

    def _heat_size(self) -> int:
        """The most candidates whose predictions fit in memory together."""
        if self.race.rungs.subsamples:  # then few of them get far
            return _LARGEST_HEAT
        dataset, blending = self.table.dataset, self.race.options.blending
        row_bytes = 8 * dataset.target.n_classes if blending and dataset.target.n_classes > 2 else 9
        size = PREDICTION_BUDGET // (row_bytes * sum(len(test) for _, test in dataset.splits))
        return int(np.clip(size, 2, _LARGEST_HEAT))

    def _run_heat(self, heat: list[Candidate]) -> bool:
        """Race some candidates, and return whether there is time for more."""
        race, table = self.race, self.table
        before = len(table.candidates)
        table.candidates += heat
        try:
            race.run(heat)
        finally:  # after Ctrl-C too
            table.candidates[before:] = [c for c in heat if c.outcomes]
            table.measure(table.candidates[before:])
        ranked = best_first(table.candidates)
        table.trim(list(dict.fromkeys([*ranked[:1], *race.archive, *ranked])))
        for candidate in heat if race.incumbent else ():
            if candidate.status == Status.UNFINISHED:  # it ran out of time, and so has lost to one that finished
                candidate.drop()
        return not race.out_of_time and len(table.candidates) > before and race.budget.free(race.incumbent) > 0

    def _score_untuned(self) -> None:
        """Score the estimator as it was given, unless that has been done."""
        if self.untuned_score is not None:
            return
        race = self.race
        untuned = next(
            (
                c
                for c in self.table.candidates
                if c.setting.key in race.options.protected and race.problem.is_untuned(c.setting)
            ),
            None,
        )
        if untuned is None or not untuned.deepest:
            untuned = Candidate(UNTUNED)
            if race.incumbent:
                race.complete(untuned)
            self.table.measure([untuned])
        self.untuned_score = untuned.metrics.get("score", math.nan) if untuned.has(race.all_splits) else math.nan

    def _generations(self) -> Iterator[list[Candidate]]:
        table, problem, seed = self.table, self.race.problem, self.table.dataset.seed
        given, n_candidates = self.plan.given, self.plan.n_candidates or sys.maxsize
        if len(given) >= n_candidates:
            yield [Candidate(setting) for setting in given]
            return
        run, rng = (
            self.optimizer.start(problem.space, np.random.default_rng([seed, 5])),
            np.random.default_rng([seed, 6]),
        )
        generation, seen = [Candidate(s, problem.point_of(s)) for s in given], {setting.key for setting in given}
        while True:
            if self.plan.explores or not generation:
                points = run.ask()[: n_candidates - len(table.candidates) - len(generation)]
                generation += [Candidate(setting, point) for point, setting in problem.space.unseen(points, seen, rng)]
            yield generation
            if not generation or len(table.candidates) >= n_candidates:
                return
            if self.plan.n_candidates is None and self._has_stalled():
                self.converged = True
                return
            placed = [c for c in generation if c.outcomes and c.point is not None]
            if placed and self.race.incumbent:  # until then there is nothing to learn from
                run.tell(_observations(self.race, placed))
            generation = []

    def _has_stalled(self) -> bool:
        """Whether the best score has not risen to speak of in many candidates, and in the later half of them."""
        race, tried = self.race, len(self.table.candidates)
        if best := race.incumbent:
            axis = race_axes(self.table, race.rule.goal, [best], race.all_splits[0])[0]
            paired = self.table.paired([best], race.all_splits, axis)
            if paired.means[0] > self._last_gain[1]:
                self._last_gain = tried, paired.means[0] + _LEAST_GAIN * paired.errors()[0]
        since = self._last_gain[0]
        return tried - since >= max(_PATIENCE, since)


def _observations(race: Race, generation: list[Candidate]) -> Observations:
    table, archive, n = race.table, [c for c in race.archive if c.point is not None], len(generation)
    both = generation + archive
    beneficial = losses(both, table.beneficial_names) if race.rule.penalises else _goal_losses(race, both)
    sacrificial = losses(both, table.objectives.sacrificial_names)
    return Observations(
        points=np.array([c.point for c in generation]),
        beneficial=beneficial[:n],
        sacrificial=sacrificial[:n],
        completeness=np.array([sum(p.share for p in c.deepest) / len(race.all_splits) for c in generation]),
        shortfall=np.array([max(c.shortfall, race.rule.excess(c.memorization)) for c in generation]),
        beta=_beta(race, race.archive[0]),
        archive_points=np.array([c.point for c in archive]),
        archive_losses=np.hstack([beneficial[n:], sacrificial[n:]]),
    )


def _beta(race: Race, best: Candidate) -> float:
    """The sacrificial weight for an optimiser that adds objectives up: by default, one standard error of the score."""
    if race.options.beta is not None:
        return race.options.beta
    return float(race.table.paired([best], best.deepest, race.table.axis(race.table.scoring.main)).errors()[0])


def _goal_losses(race: Race, candidates: list[Candidate]) -> np.ndarray:
    """Losses on the race's own axes. Under a goal, the metrics at an estimator's own threshold do not count."""
    finished = [i for i, c in enumerate(candidates) if c.status == Status.FINISHED and not c.forgotten]
    axes = race_axes(race.table, race.rule.goal, race.archive, race.all_splits[0])
    paired = [race.table.paired([candidates[i] for i in finished], race.all_splits, axis) for axis in axes]
    found = np.full((len(candidates), len(axes)), 1e30)
    found[finished] = -np.transpose([scores.means for scores in paired])
    return found

"""The search's loop: ask the optimiser, race the generation, tell the optimiser."""

from __future__ import annotations

import math
import sys
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from atsf.core.dimensions import Dimension
from atsf.core.space import Key, Setting, Space
from atsf.optimizers.base import Optimizer
from atsf.problem.jobs import UNTUNED
from atsf.racing.axes import race_axes
from atsf.racing.candidate import Candidate, Status, best_first
from atsf.racing.listed import fixed_branches, setting_of, towards
from atsf.racing.observations import observations
from atsf.racing.race import N_SLOWED, Race
from atsf.racing.rates import Rates
from atsf.racing.rounds import RoundsReader
from atsf.racing.table import PREDICTION_BUDGET

_LEAST_GAIN, _PATIENCE = 0.1, 200  # standard errors of the score, and candidates; see ``_has_stalled``
_MOST_TURNED_AWAY = 16  # candidates in a row for which there was no time, before the search ends
_LARGEST_HEAT = 64  # the judge compares all pairs, so a larger generation races in parts, each against the archive


class Plan(NamedTuple):
    """Which candidates a search tries."""

    given: list[Setting]  # these come first: a whole grid, starting points, and those of an earlier search
    n_candidates: int | None  # in all; None to go on for as long as it pays
    explores: bool  # whether the optimiser's first, space-filling generation joins them


class Exploration:
    """Fills a race's table: with the given candidates, and then with an optimiser's."""

    def __init__(self, race: Race, plan: Plan, optimizer: Optimizer, reader: RoundsReader) -> None:
        self.race, self.table, self.plan, self.optimizer = race, race.table, plan, optimizer
        self.reader, self.rates = reader, Rates.of(race, reader)
        self._turned_away = 0
        self._seen: set[Key] = set()
        self.untuned: Candidate | None = None  # the estimator as it was given, once it has had its turn
        self.converged = False  # whether it stopped because more search would not pay
        self._last_gain: tuple[int, float] = 0, -math.inf  # the candidates tried by then, and the score to beat next

    def run(self) -> None:
        """Race heat after heat, until the candidates or the time run out."""
        size, budget = self.race.heat_size or self._heat_size(), self.race.budget
        heats = (
            batch[start : start + size] for batch in self._generations() for start in range(0, len(batch) or 1, size)
        )
        self.race.hurries = self.rates is not None
        self._run_heats(heats, self.rates)
        if self.rates:
            budget.held, self.race.out_of_time = 0.0, False
            for setting in self.rates.slowed():
                if (key := self._key_of(setting)) not in self._seen and len(self.table.candidates) < self._most:
                    self._seen.add(key)
                    slowed = self._candidate(setting, None, proposed=True)
                    slowed.protected = True  # on the first split, the luck that chose its leader is against it
                    self._run_heat([slowed])
            self._run_heats(heats, None)
        self._score_untuned()

    @property
    def _most(self) -> int:
        return self.plan.n_candidates or sys.maxsize

    def _run_heats(self, heats: Iterator[list[Candidate]], rates: Rates | None) -> None:
        """Until they or the time run out, or with ``rates`` until it is the turn of slower ones."""
        budget, given_left = self.race.budget, len(self.plan.given) - len(self.table.candidates)
        while True:
            budget.held = rates.held_seconds() if rates else 0.0
            if not (heat := next(heats, None)):
                return
            more, given_left = self._run_heat(heat), given_left - len(heat)
            if budget.limit:  # at the end there would be no time
                self._score_untuned()
            if not more and given_left <= 0:  # stored results take no time
                return

    def _candidate(self, setting: Setting, point: np.ndarray | None, proposed: bool) -> Candidate:
        reading = self.reader.opened(setting, proposed)
        if (
            reading
            and point is not None
            and (read := self.reader.read_in(self.race.problem.space.branch_of(setting.params)))
        ):
            point = np.where(np.arange(len(point)) == read.column, 0.5, point)  # it plays no part
        candidate = Candidate(setting, point, reading)
        candidate.protected = setting.key in self.race.options.protected or (
            not reading and self.race.problem.is_untuned(setting)
        )
        return candidate

    def _key_of(self, setting: Setting) -> Key:
        """Equal for proposals that would be the same candidate."""
        reading = self.reader.opened(setting, proposed=True)
        return reading.setting.key if reading else setting.key

    def _heat_size(self) -> int:
        """The most candidates whose predictions fit in memory together."""
        if self.race.rungs.subsamples:  # then few of them get far
            return _LARGEST_HEAT
        dataset = self.table.dataset
        row_bytes = 1 + 8 * (dataset.target.n_classes if dataset.target.n_classes > 2 else 1)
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
        self._turned_away = 0 if len(table.candidates) > before else self._turned_away + len(heat)
        return not race.out_of_time and self._turned_away < _MOST_TURNED_AWAY and race.budget.free(race.incumbent) > 0

    def _score_untuned(self) -> None:
        """Score the estimator as it was given, unless that has been done."""
        if self.untuned:
            return
        race = self.race
        untuned = next(
            (c for c in self.table.candidates if c.protected and race.problem.is_untuned(c.setting)),
            None,
        )
        if untuned is None or not untuned.deepest:
            untuned = Candidate(UNTUNED)
            if race.incumbent and race.budget.can_spare(race.incumbent, len(race.all_splits)):
                race.complete(untuned)
            self.table.measure([untuned])
        self.untuned = untuned

    def _generations(self) -> Iterator[list[Candidate]]:
        """An empty one ends a stage. With rates to slow, the first stage leaves them their candidates."""
        table, problem, given = self.table, self.race.problem, self.plan.given
        if len(given) >= self._most:
            yield [self._candidate(setting, None, proposed=False) for setting in given]
            return
        fixed = fixed_branches(problem.space, self.reader)
        space, seed = (self.rates.space if self.rates else problem.space).without(fixed), table.dataset.seed
        run, rng = self.optimizer.start(space, np.random.default_rng([seed, 5])), np.random.default_rng([seed, 6])
        generation = [self._candidate(s, problem.point_of(s, space), proposed=False) for s in given]
        self._seen.update(map(self._key_of, given))
        told = False
        if fixed and self.plan.explores:
            yield generation + self._listed(fixed, space, self._most - len(given))
            generation = []
        for most in (self._most - min(N_SLOWED, self._most // 4), self._most) if self.rates else (self._most,):
            while generation or (len(table.candidates) < most and not self.converged):
                if self.plan.explores or not generation:
                    points = run.ask()[: max(most - len(table.candidates) - len(generation), 0)]
                    if fixed and not told:
                        points = towards(points, space, table.candidates, self.race.promising)
                    elif len(points) and not (table.candidates or given):
                        points[0] = problem.towards_untuned(points[0], space)
                    unseen = space.unseen(points, self._seen, rng, self._key_of)
                    generation += [self._candidate(setting, point, proposed=True) for point, setting in unseen]
                if not generation:
                    break
                yield generation
                self.converged = self.plan.n_candidates is None and self._has_stalled()
                placed, generation = [c for c in generation if c.outcomes and c.point is not None], []
                if placed and self.race.incumbent and len(table.candidates) < self._most:
                    run.tell(observations(self.race, placed))
                    told = True
            yield []

    def _listed(self, fixed: list[list[Dimension]], space: Space, room: int) -> list[Candidate]:
        """The candidates of the branches that hold one setting each, in their order."""
        problem, found = self.race.problem, []
        for setting in (setting_of(branch, problem.space) for branch in fixed):
            if (key := self._key_of(setting)) not in self._seen and (room := room - 1) >= 0:
                self._seen.add(key)
                found.append(self._candidate(setting, problem.point_of(setting, space), proposed=True))
        return found

    def _has_stalled(self) -> bool:
        """Whether the best score has not risen to speak of in many candidates, and in the later half of them."""
        race, tried = self.race, len(self.table.candidates)
        if best := race.incumbent:
            axis = race_axes(self.table, [best], race.all_splits[0])[0]
            paired = self.table.paired([best], race.all_splits, axis)
            if paired.means[0] > self._last_gain[1]:
                self._last_gain = tried, paired.means[0] + _LEAST_GAIN * paired.errors()[0]
        since = self._last_gain[0]
        return tried - since >= max(_PATIENCE, since)

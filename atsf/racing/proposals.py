"""Which candidates come next: the given ones, those of single settings in the space, and then the optimiser's."""

import sys
from collections import deque
from typing import NamedTuple

import numpy as np

from atsf.core.space import Key, Setting, Space
from atsf.optimizers.base import Optimizer
from atsf.racing.candidate import Candidate
from atsf.racing.listed import fixed_branches, setting_of, towards
from atsf.racing.observations import observations
from atsf.racing.race import Race
from atsf.racing.rounds import RoundsReader

# After so many candidates, each generation is asked for before the last is told, so that idle workers can start on it.
# That is so for any number of workers, since results must not depend on it.
_AHEAD_FROM = 40
_LONG = 100  # a search of so many candidates can afford that from the start


class Plan(NamedTuple):
    """Which candidates a search tries."""

    given: list[Setting]  # these come first: a whole grid, starting points, and those of an earlier search
    n_candidates: int | None  # in all; None to go on for as long as it pays
    explores: bool  # whether the optimiser's first, space-filling generation joins them

    @property
    def most(self) -> int:
        """The number of candidates that ends the search."""
        return self.n_candidates or sys.maxsize


class Proposals:
    """Gives a race its generations, and never the same candidate twice. ``space`` is the one to draw from."""

    def __init__(self, race: Race, plan: Plan, optimizer: Optimizer, reader: RoundsReader, space: Space) -> None:
        self.race, self.plan, self.reader, self.problem = race, plan, reader, race.problem
        self._seen: set[Key] = set()
        self._queue: deque[list[Candidate]] = deque()
        self._told = False
        if len(plan.given) >= plan.most:
            self._queue.append([self._candidate(setting, None, proposed=False) for setting in plan.given])
            return
        fixed, seed = fixed_branches(space, reader), race.problem.dataset.seed
        self.space, self._has_listed = space.without(fixed), bool(fixed)
        self._run = optimizer.start(self.space, np.random.default_rng([seed, 5]))
        self._rng = np.random.default_rng([seed, 6])
        first = [self._candidate(s, self.problem.point_of(s, self.space), proposed=False) for s in plan.given]
        self._seen.update(map(self._key_of, plan.given))
        for setting in (setting_of(branch, space) for branch in fixed if plan.explores):
            first += self.if_new(setting, self.problem.point_of(setting, self.space)) if len(first) < plan.most else []
        self._joins = plan.explores and not fixed  # whether the optimiser's first points join those
        self._queue.extend([first] if first else [])

    def next(self, most: int) -> list[Candidate]:
        """The next generation, up to ``most`` candidates in all. It is empty if there are no more."""
        race, n_tried = self.race, len(self.race.table.candidates)
        if len(self.plan.given) < self.plan.most:
            if not self._queue or self._joins:
                asked, self._joins = self._asked(most), False
                self._queue.append((self._queue.pop() if self._queue else []) + asked)
            while race.budget.limit and len(self._queue[0]) < race.n_workers and (more := self._asked(most)):
                self._queue[0] += more
            overlaps = not race.budget.limit and (n_tried >= _AHEAD_FROM or most >= _LONG)
            if overlaps and len(self._queue) == 1:
                self._queue.append(self._asked(most))
        generation = self._queue.popleft() if self._queue else []
        race.upcoming = self._queue[0] if self._queue else []
        self._queue = deque(filter(None, self._queue))
        return generation

    def tell(self, generation: list[Candidate]) -> None:
        """Let the optimiser learn from a generation that has raced."""
        placed = [c for c in generation if c.outcomes and c.point is not None]
        if placed and self.race.incumbent and len(self.race.table.candidates) < self.plan.most:
            self._run.tell(observations(self.race, placed))
            self._told = True

    def if_new(self, setting: Setting, point: np.ndarray | None) -> list[Candidate]:
        """A setting's candidate, unless it has been proposed."""
        if (key := self._key_of(setting)) in self._seen:
            return []
        self._seen.add(key)
        return [self._candidate(setting, point, proposed=True)]

    def _asked(self, most: int) -> list[Candidate]:
        tried = self.race.table.candidates
        if (room := most - len(tried) - sum(map(len, self._queue))) <= 0:
            return []
        points = self._run.ask()[:room]
        if self._has_listed and not self._told:
            points = towards(points, self.space, tried, self.race.promising)
        elif not self._seen:
            for i, params in enumerate(self.reader.first_shapes()[: max(len(points) // 2, 1)]):
                points[i] = self.problem.towards(points[i], self.space, params)
        unseen = self.space.unseen(points, self._seen, self._rng, self._key_of)
        return [self._candidate(setting, point, proposed=True) for point, setting in unseen]

    def _candidate(self, setting: Setting, point: np.ndarray | None, proposed: bool) -> Candidate:
        reading = self.reader.opened(setting, proposed)
        if (
            reading
            and point is not None
            and (read := self.reader.read_in(self.problem.space.branch_of(setting.params)))
        ):
            point = np.where(np.arange(len(point)) == read.column, 0.5, point)  # it plays no part
        candidate = Candidate(setting, point, reading)
        candidate.protected = setting.key in self.race.options.protected or (
            not reading and self.problem.is_untuned(setting)
        )
        return candidate

    def _key_of(self, setting: Setting) -> Key:
        """Equal for proposals that would be the same candidate."""
        reading = self.reader.opened(setting, proposed=True)
        return reading.setting.key if reading else setting.key

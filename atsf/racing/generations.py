"""The search's loop: ask the optimiser, race the generation, tell the optimiser."""

import math
from collections import deque

import numpy as np

from atsf.optimizers.base import Optimizer
from atsf.problem.jobs import UNTUNED
from atsf.racing.axes import race_axes
from atsf.racing.candidate import Candidate, Status, best_first
from atsf.racing.proposals import Plan, Proposals
from atsf.racing.race import N_SLOWED, Race
from atsf.racing.rates import Rates
from atsf.racing.rounds import RoundsReader
from atsf.racing.table import PREDICTION_BUDGET
from atsf.racing.time_budget import N_FIRST_SHAPES

_LEAST_GAIN, _PATIENCE = 0.1, 200  # standard errors of the score, and candidates; see ``_has_stalled``
_MOST_TURNED_AWAY = 16  # candidates in a row for which there was no time, before the search ends
_LARGEST_HEAT = 64  # the judge compares all pairs, so a larger generation races in parts, each against the archive


class Exploration:
    """Fills a race's table, heat by heat."""

    def __init__(self, race: Race, plan: Plan, optimizer: Optimizer, reader: RoundsReader) -> None:
        self.race, self.table, self.plan = race, race.table, plan
        self.rates = Rates(race, *ranges) if (ranges := reader.rates_and_rounds()) else None
        self.proposals = Proposals(
            race, plan, optimizer, reader, self.rates.space if self.rates else race.problem.space
        )
        self.untuned: Candidate | None = None  # the estimator as it was given, once it has had its turn
        self.converged = False  # whether it stopped because more search would not pay
        self.short_of_time = False  # whether it stopped because no further candidate could finish
        self._generation: list[Candidate] = []
        self._waiting: deque[Candidate] = deque()  # those of it who have not raced yet
        self._turned_away = 0
        self._last_gain: tuple[int, float] = 0, -math.inf  # the candidates tried by then, and the score to beat next

    def run(self) -> None:
        """Race until the candidates or the time run out. With rates to slow, a first stage leaves them their share."""
        race, most = self.race, self.plan.most
        if self.rates:
            self._run_heats(most - min(N_SLOWED, most // 4), self.rates)
            if not self._slow_leaders(most, self.rates) and self._replace_leader(self.rates):
                self._slow_leaders(most, self.rates)
        if not race.out_of_time:
            self._run_heats(most, None)
        self._score_untuned()

    def _slow_leaders(self, most: int, rates: Rates) -> bool:
        """Give the best shapes the time that was held. Return False if the first proved too slow even to refit."""
        race = self.race
        race.out_of_time = False
        for setting, allowance in rates.slowed():
            for slowed in self.proposals.if_new(setting, None) if len(self.table.candidates) < most else ():
                slowed.protected = True  # on the first split, the luck that chose its leader is against it
                slowed.allowance = allowance
                self._run_heat([slowed])
                if race.out_of_time:  # nobody has finished, and what is left is for the refit
                    self.short_of_time = True
                    return bool(slowed.outcomes) or not race.budget.too_slow(slowed)
        return True

    def _replace_leader(self, rates: Rates) -> bool:
        """Drop it, and return whether there is another. If it was alone, the usual shapes that had no turn get one."""
        best_first(self.table.candidates)[0].drop()
        if not any(c.status == Status.UNFINISHED for c in self.table.candidates):
            self._waiting = deque(c for c in self._generation[:N_FIRST_SHAPES] if not (c.outcomes or c.gave_up))
            self._run_heats(len(self.table.candidates), rates)
        return any(c.status in (Status.UNFINISHED, Status.FINISHED) for c in self.table.candidates)

    def _run_heats(self, most: int, rates: Rates | None) -> None:
        """Up to ``most`` candidates, while there is time; with ``rates``, until it is the turn of slower ones."""
        budget, size = self.race.budget, self.race.heat_size or self._heat_size()
        given_left = len(self.plan.given) - len(self.table.candidates)
        self.short_of_time = False
        while self._waiting or self._renew(most):
            budget.held = rates.held_seconds() if rates else 0.0
            if rates and given_left <= 0 and not self.race.can_grow_a_rival:
                break
            heat = [self._waiting.popleft() for _ in range(min(size, len(self._waiting)))]
            more, given_left = self._run_heat(heat), given_left - len(heat)
            if budget.limit and not (rates and rates.is_short_of_rounds):  # at the end there would be no time
                self._score_untuned()
            if not more and given_left <= 0:  # stored results take no time
                self.short_of_time = True
                break
        budget.held = 0.0

    def _renew(self, most: int) -> bool:
        """End the last generation, and return whether there is another."""
        if self._generation:
            self.converged = self.plan.n_candidates is None and self._has_stalled()
            self.proposals.tell(self._generation)
        self._generation = [] if self.converged else self.proposals.next(most)
        self._waiting.extend(self._generation)
        return bool(self._generation)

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
        """Score the estimator as it was given, on any splits that it lacks and that there is time for."""
        race, tried = self.race, (c for c in self.table.candidates if c.protected and c.deepest)
        if self.untuned is None:
            self.untuned = next((c for c in tried if race.problem.is_untuned(c.setting)), Candidate(UNTUNED))
        untuned = self.untuned
        if untuned.setting is UNTUNED and not (untuned.failure or untuned.has(race.all_splits)):
            ran = (c for c in self.table.candidates if c.deepest)  # as a rule, the first has its own settings
            if race.incumbent and race.budget.can_spare(untuned, race.incumbent, next(ran), race.all_splits):
                race.complete(untuned)
            self.table.measure([untuned])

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

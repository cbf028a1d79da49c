"""A booster's trees are shaped at a quick learning rate. The best shapes then get what is left, at a slower one."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from atsf.core.dimensions import Dimension
from atsf.core.space import Setting
from atsf.racing.candidate import Candidate, Status, best_first
from atsf.racing.race import N_SLOWED, Race
from atsf.racing.rounds import RoundsReader, ascending

_QUICK = 0.08, 0.3  # the rates to explore at, or those of the space that are nearest
_SLOWER = 3  # so many times, without a time limit
_LEAST_SLOWER = 1.5  # a smaller change gains less than it costs
_MOST_HELD = 0.45  # of max_time
_MARGIN = 1.2  # on the predicted time
_ON_TOP = 2.2  # the refit, the subsamples and the sacrificial fit, in fits on one split
_SPARE_ROUNDS = 1.15  # a slower rate is given room to turn before the most rounds that are allowed


class Rates:
    """The learning rates of a search whose rounds are read."""

    def __init__(self, race: Race, dimension: Dimension, rounds: str, most_rounds: int) -> None:
        self.race, self.name, self.rounds, self.most_rounds = race, dimension.name, rounds, most_rounds
        places = np.linspace(1e-3, 1 - 1e-3, 200)
        self.values = dimension.decode(np.tile(places[:, None], dimension.column + 1))
        rates = np.array(self.values, dtype=float)
        quick = places[(rates >= min(_QUICK[0], rates.max() / 2)) & (rates <= max(_QUICK[1], rates.min() * 2))]
        self.space = race.problem.space.narrowed(self.name, *(quick[[0, -1]] if len(quick) else places[[0, -1]]))

    @classmethod
    def of(cls, race: Race, reader: RoundsReader) -> Rates | None:
        """None unless the space has a range of rates."""
        branch, *others = race.problem.space.branches
        rounds, rate = (
            reader.read_in(branch),
            next((d for d in branch if d.name == reader.path + "learning_rate"), None),
        )
        if others or not (rounds and rate and rate.ordered and all(value > 0 for value in rate.examples())):
            return None
        return cls(race, rate, rounds.name, ascending(rounds)[-1])

    def held_seconds(self) -> float:
        """The time that slowing the leaders should be left. Until someone has finished, that comes first."""
        needs = sum(self._seconds(c) * self._slowest(c) for c in self._leaders()) if self.race.incumbent else 0.0
        return min(_MARGIN * needs, _MOST_HELD * (self.race.budget.limit or 0))

    def slowed(self) -> Iterator[Setting]:
        """Each leader in turn, at the slowest rate that there is time for by then."""
        for leader in self._leaders():
            budget, rate = self.race.budget, leader.setting.params[self.name]
            affordable = (budget.left - budget.reserve) / self._seconds(leader) if budget.limit else _SLOWER
            rates = [
                v for v in self.values if rate / min(affordable, self._slowest(leader)) <= v <= rate / _LEAST_SLOWER
            ]
            if rates:
                yield self.race.problem.space.setting(leader.setting.params | {self.name: min(rates)})

    def _leaders(self) -> list[Candidate]:
        ran = [c for c in self.race.table.candidates if c.point is not None and c.deepest and c.status != Status.FAILED]
        return best_first(ran)[:N_SLOWED]

    def _seconds(self, candidate: Candidate) -> float:
        """Of a whole evaluation at its own rate."""
        splits = self.race.all_splits
        return max(self.race.budget.cost(candidate, splits[0], typical=True), 1e-6) * (len(splits) + _ON_TOP)

    def _slowest(self, candidate: Candidate) -> float:
        """How many times slower the space lets it go."""
        params = candidate.setting.params
        return float(
            min(params[self.name] / min(self.values), self.most_rounds / (_SPARE_ROUNDS * params[self.rounds]))
        )

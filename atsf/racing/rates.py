"""A booster's trees are shaped at a quick learning rate. The best shapes then get what is left, at a slower one."""

import math
from collections.abc import Iterator

import numpy as np

from atsf.core.dimensions import Dimension
from atsf.core.space import Setting
from atsf.problem.jobs import Allowance
from atsf.racing.candidate import Candidate, Status, best_first
from atsf.racing.race import N_SLOWED, Race
from atsf.racing.rounds import ascending

_QUICK = 0.08, 0.3  # the rates to explore at, or those of the space that are nearest
_SLOWER = 3  # so many times, without a time limit
_LEAST_SLOWER = 1.5  # a smaller change gains less than it costs
_MOST_SLOWER = 8  # beyond which a slower rate gains next to nothing
_MOST_FASTER = 2  # times its rate, for a leader that could not turn in time at its own
_ABOUT_AS_LONG = 0.9  # times its seconds, in which that is worth a try
_UNFINISHED = 2.5  # times its rounds, a fit that the clock cut short is taken to need
_USUAL_SLOPE = 0.02  # of such a fit; one whose curve was steeper needs so many times more
_ROUNDS_POWER = 0.4  # of the rows, with which the best number of rounds is taken to grow
_STRETCH = 1.5  # a slower rate gains more than the last third of its rounds would, so the clock may cut those off
_FOR_EACH_SLOWED = 25  # candidates
_MOST_HELD = 0.45  # of the search's time, for slower rates
_HELD_TO_TURN = 0.67  # and for the leader, if it needs that long at its own rate
_MARGIN = 1.2  # on the predicted time
_SPARE_ROUNDS = 1.15  # a slower rate is given room to turn before the most rounds that are allowed


class Rates:
    """The learning rates of a search whose rounds are read."""

    def __init__(self, race: Race, dimension: Dimension, rounds: Dimension) -> None:
        self.race, self.name, self.rounds, self.allowed = race, dimension.name, rounds.name, ascending(rounds)
        places = np.linspace(1e-3, 1 - 1e-3, 200)
        self.values = dimension.decode(np.tile(places[:, None], dimension.column + 1))
        rates = np.array(self.values, dtype=float)
        quick = places[(rates >= min(_QUICK[0], rates.max() / 2)) & (rates <= max(_QUICK[1], rates.min() * 2))]
        self.space = race.problem.space.narrowed(self.name, *(quick[[0, -1]] if len(quick) else places[[0, -1]]))

    @property
    def is_short_of_rounds(self) -> bool:
        """Whether the best so far has yet to turn. Its time then says nothing of what a whole fit takes."""
        return not self.race.incumbent or _unfinished(self.race.incumbent) > 1

    def held_seconds(self) -> float:
        """The time that slowing the leaders should be left. Until someone has finished, they may need much."""
        limit, leaders = (self.race.budget.limit or 0) - self.race.budget.audit, self._leaders()
        if not (self.race.incumbent and leaders):
            return _HELD_TO_TURN * limit
        fits = _MARGIN * (self.race.rungs.n_planned + self.race.budget.refit_in_fits)
        to_turn = [fits * self._seconds_to_turn(c) for c in leaders]
        slowed = sum(seconds * self._slowest(c) for c, seconds in zip(leaders, to_turn, strict=True))
        return max(min(to_turn[0], _HELD_TO_TURN * limit), min(slowed, _MOST_HELD * limit))

    def slowed(self) -> Iterator[tuple[Setting, Allowance]]:
        """Each leader in turn, at the slowest rate that there is time for by then."""
        leaders = self._leaders()
        with self.race.budget.expecting(min(map(self._seconds_to_turn, leaders), default=0)):
            for leader in leaders:
                seconds, params = self._seconds_for_a_fit(), leader.setting.params
                if rates := self._worth_trying(leader, affordable := seconds / self._seconds(leader)):
                    longer = min(affordable, _unfinished(leader) * params[self.name] / min(rates))
                    setting = self.race.problem.space.setting(params | {self.name: min(rates)})
                    yield setting, Allowance(seconds, longer * params[self.rounds])

    def _seconds_for_a_fit(self) -> float:
        """If one candidate gets all the time that is left."""
        budget = self.race.budget
        return (budget.left - budget.reserve - budget.audit) / (self.race.rungs.n_planned + budget.refit_in_fits)

    def _worth_trying(self, leader: Candidate, affordable: float) -> list[float]:
        """The other rates for a fit that may take ``affordable`` times as long as the leader's.

        One that has not turned on a whole split first needs more rounds. If there is no time for those, a quicker rate
        gets further. How many it needs is only a guess, so the rate rises by the root of what is lacking.
        """
        rate, unfinished, timed = leader.setting.params[self.name], _unfinished(leader), self.race.budget.limit
        most = min(_STRETCH * affordable / unfinished if timed else _SLOWER, self._slowest(leader))
        most /= max(1, *(leader.outcomes[portion].slope / _USUAL_SLOPE for portion in leader.deepest))
        most = most if most >= 1 else max(math.sqrt(max(most, 0)), 1 / _MOST_FASTER)
        others = sorted(v for v in self.values if v != rate)
        rates = [v for v in others if rate / v <= most]
        quicker = most <= 1 / _LEAST_SLOWER and affordable >= _ABOUT_AS_LONG
        if not self.race.incumbent or quicker or (unfinished > 1 and affordable >= _LEAST_SLOWER):
            return rates or others[-1:]
        return [v for v in rates if rate / v >= _LEAST_SLOWER]

    def _leaders(self) -> list[Candidate]:
        """The longer that a search has gone on, the less its best few differ, and the more of them are worth a try."""
        ran = [c for c in self.race.table.candidates if c.point is not None and c.deepest and c.status != Status.FAILED]
        return best_first(ran)[: max(N_SLOWED, len(ran) // _FOR_EACH_SLOWED if self.race.budget.limit else 0)]

    def _seconds(self, candidate: Candidate) -> float:
        """Of one fit at its own rate."""
        return max(self.race.budget.cost(candidate, self.race.all_splits[0], typical=True), 1e-6)

    def _seconds_to_turn(self, candidate: Candidate) -> float:
        """Of such a fit on a whole split, if the clock lets it run its course."""
        return self._seconds(candidate) * _unfinished(candidate)

    def _slowest(self, candidate: Candidate) -> float:
        """How many times slower the space lets it go."""
        params = candidate.setting.params
        by_rounds = self.allowed[-1] / (_SPARE_ROUNDS * params[self.rounds] * _unfinished(candidate))
        return float(min(params[self.name] / min(self.values), by_rounds, _MOST_SLOWER))


def _unfinished(candidate: Candidate) -> float:
    """How many times its rounds a candidate is taken to need, to turn on a whole split."""
    cut_short = any(candidate.outcomes[portion].cut_short for portion in candidate.deepest)
    return (_UNFINISHED if cut_short else 1) / float(candidate.deepest[0].share ** _ROUNDS_POWER)

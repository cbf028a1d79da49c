"""Subsamples only put candidates in a queue. Fits on more rows decide how far down that queue the race must go.

A subsample favours simple models, and may show no signal at all. So each step up also takes probes from all along
the queue, and goes twice as deep as the last place from which a contender came.
"""

import itertools
from collections.abc import Callable, Sequence

import numpy as np

from atsf.core.archive import non_dominated
from atsf.core.paired import PairedScores
from atsf.problem.definition import Problem
from atsf.problem.jobs import Portions
from atsf.racing.axes import race_axes
from atsf.racing.candidate import Candidate
from atsf.racing.table import Table

_HEAD = 3  # the places that always go up
_PROBES = 4  # spread evenly over the rest, the last place included
_BANDS = 10  # of memorisation; a queue is too rough a guide for a finer trade-off
type Fit = Callable[[list[Candidate], Portions, int], None]  # candidates, portions, and the number of the wave


def contenders(paired: PairedScores, drop_probability: float) -> np.ndarray:
    """Who is not probably worse than the best. A tie is not worse, so where there is no signal that is everyone."""
    return np.asarray(paired.no_worse(0)[:, paired.means.argmax()] >= 1 - drop_probability)


def probes(length: int) -> set[int]:
    """The places in a queue that go up whatever their scores."""
    return {*range(min(_HEAD, length)), *np.linspace(0, length - 1, _PROBES + 1).round().astype(int).tolist()}


def depth(places: Sequence[int]) -> int:
    """How many of a queue must go up, given the places of those who proved to be contenders."""
    return 2 * max(places, default=0) + _HEAD


class Screen:
    """Takes one generation through the subsamples, and up to the first real fits."""

    def __init__(
        self, problem: Problem, table: Table, rivals: list[Candidate], drop_probability: float, fit: Fit
    ) -> None:
        self.problem, self.table, self.rivals = problem, table, rivals  # rivals have finished, and set the bar too
        self.drop_probability, self.fit = drop_probability, fit

    def step_up(self, queue: list[Candidate], last: Portions, portions: Portions, fewest: int) -> list[Candidate]:
        """Fit part of a queue, which ``last`` has ordered, on ``portions``. Return the queue in its new order."""
        wanted = {*probes(len(queue)), *range(fewest)} if last else range(len(queue))
        chosen = {c for i, c in enumerate(queue) if i in wanted} | self._cannot_be_judged(queue, last)
        tried: set[Candidate] = set()
        for wave in itertools.count():
            self.fit([c for c in queue if c in chosen - tried], portions, wave)
            tried |= chosen
            scored = [c for c in queue if c.has(portions) and not c.failure]
            entrants = [*scored, *(c for c in self.rivals if c.has(portions))]
            if not scored:
                chosen = {c for c in queue if not c.failure}  # there is nothing to go by yet
            else:
                paired = self._paired(entrants, portions)
                close = contenders(paired[0], self.drop_probability)
                close[np.argsort(-paired[0].means)[:_HEAD]] = True  # one fit's luck is beyond what rows can show
                chosen = set(queue[: depth([queue.index(c) for c in itertools.compress(scored, close)])])
            if chosen <= tried:
                break
        order = np.lexsort((-paired[-1].means, -paired[0].means)).tolist() if scored else []
        return [entrants[i] for i in order if i < len(scored)] + [c for c in queue if c not in scored]

    def shortfall(self, candidate: Candidate, queue: list[Candidate]) -> float | None:
        """How far a candidate trailed the best on the largest subsample that it ran."""
        if not (portions := candidate.deepest):
            return None
        means = self._paired([candidate, *(c for c in queue if c.has(portions))], portions)[0].means
        return max(float(means.max() - means[0]), 1e-12)

    def _paired(self, candidates: list[Candidate], portions: Portions) -> list[PairedScores]:
        axes = race_axes(self.table, candidates, portions[0])
        return [self.table.paired(candidates, portions, axis) for axis in axes]

    def _cannot_be_judged(self, queue: list[Candidate], last: Portions) -> set[Candidate]:
        """Those against whom the last subsample holds nothing.

        They are level with its leader, offer a trade-off or lead their family; or they failed there, or gave every
        row the same answer, as a model does that needs more rows than it got.
        """
        ran = [c for c in queue if last and last[0] in c.outcomes]
        scored = [c for c in ran if c.has(last) and not _is_constant(c, last)]
        found = set(ran) - set(scored)
        if scored:
            paired = self._paired(scored, last)
            bands = np.ceil(_BANDS * np.array([c.memorization for c in scored]))
            trade_offs = non_dominated(
                np.column_stack([np.arange(len(scored)), bands, *(-p.means for p in paired[1:])])
            )
            found.update(itertools.compress(scored, trade_offs | contenders(paired[0], self.drop_probability)))
            found.update({self.problem.family(c.setting): c for c in reversed(scored)}.values())
        return found


def _is_constant(candidate: Candidate, portions: Portions) -> bool:
    answers = candidate.response(portions)
    answers = candidate.predictions(portions) if answers is None else answers
    return answers is not None and bool((answers == answers[0]).all())

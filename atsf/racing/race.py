"""The race: a generation climbs the rungs together, and after each the judge says who goes on."""

import itertools
import math
import statistics
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from atsf.core.space import Key
from atsf.problem.definition import Problem
from atsf.problem.jobs import SACRIFICIAL, UNTUNED, Portion, Portions
from atsf.racing.axes import can_compare, race_axes
from atsf.racing.candidate import Candidate, Status, best_first
from atsf.racing.judge import Field, Policy, Ruling, judge
from atsf.racing.rungs import Rungs, worth_screening
from atsf.racing.scheduler import Scheduler
from atsf.racing.screening import Screen
from atsf.racing.time_budget import Turn

# Among dozens of candidates, one split's leader is partly lucky, and the paired probabilities overrate it. So this
# share of the field survives each further split unless it is beaten for sure. See the regret benchmark.
_CLOSE_SHARE = 0.7
_AFTER_ONE_SPLIT = 0.4  # of the field goes on in any case, as one split cannot show how much the fits themselves vary
_LARGE_DATA_TOLERANCE = 0.05  # where fits are dear, memorising less by no more than this does not earn every split
N_SLOWED = 2  # of a booster's shapes, which a later stage tries at a slower rate
_DEAR = 0.1  # of the time left


@dataclass(frozen=True)
class RaceOptions:
    """How one search races."""

    drop_probability: float | None  # None for no race
    beta: float | None  # the sacrificial weight; None if memorisation is only to decide ties
    fewest: int  # how many of the best finish, dominated or not
    n_candidates: int  # that a time limit should allow, or the race is pressed
    protected: Collection[Key]  # these get every split: starting points, and an earlier search's finalists
    hurries: bool = False  # whether a later stage, at a slower learning rate, is to give the winner


class Race:
    """Evaluates generations, and keeps the archive of those who finished."""

    def __init__(self, problem: Problem, scheduler: Scheduler, rungs: Rungs, options: RaceOptions) -> None:
        self.problem, self.scheduler, self.rungs, self.options = problem, scheduler, rungs, options
        self.table, self.budget = scheduler.table, scheduler.budget
        self.rule = problem.rule
        self.archive: list[Candidate] = []  # best first
        self.upcoming: list[Candidate] = []  # the next generation, if it is known
        self.out_of_time = False
        self._is_dear: bool | None = None  # whether the limit is too short for all the candidates' fits, once known
        self._drop_probability = options.drop_probability or 0.8  # with no race, it only marks the archive

    @property
    def all_splits(self) -> Portions:
        """Those that a candidate must run to finish."""
        return self.rungs.splits[-1].judged_on

    @property
    def n_workers(self) -> int:
        """How many fits run at once."""
        return self.scheduler.runner.workers.size

    @property
    def heat_size(self) -> int | None:
        """The most candidates that should race together, if there is such a number."""
        return None

    @property
    def incumbent(self) -> Candidate | None:
        """The candidate that would be refitted if the search ended now."""
        return self.archive[0] if self.archive else None

    @property
    def is_pressed(self) -> bool:
        """Whether time is too short to follow up anyone who is probably behind on the main score."""
        options = self.options
        drops = options.drop_probability is not None
        return bool(drops and self.budget.limit and (options.hurries or (self._is_dear and not options.beta)))

    @property
    def can_grow_a_rival(self) -> bool:
        """Whether a new booster's first fit would have the time that the incumbent's took."""
        if not (best := self.incumbent):
            return True
        seconds = self.budget.cost(best, self.all_splits[0], typical=True)
        return self.budget.patience(best, self.rungs.n_planned) >= seconds

    @property
    def promising(self) -> list[Candidate]:
        """Those whose like are worth searching for."""
        return [c for c in self.table.candidates if c.status == Status.FINISHED]

    def run(self, generation: list[Candidate]) -> None:
        """Race a generation against itself and the archive."""
        entrants = generation
        while entrants := self._climb(entrants, generation):
            for candidate in generation:
                candidate.drop()
            for candidate in entrants:
                candidate.resume()
        if not self.options.hurries:
            self._recall()

    def _recall(self) -> None:
        """Take dropped candidates further for as long as they are ahead of the leader, on the splits that they ran.

        They lost to an earlier leader, whose lead did not last.
        """
        for step, (last, rung) in enumerate(itertools.pairwise(self.rungs.splits), start=1):
            waiting = [c for c in self.table.candidates if c.status == Status.DROPPED and c.deepest == last.judged_on]
            waiting = [c for c in waiting if not (c.forgotten or self.budget.too_slow(c))]
            if not (waiting and self.incumbent) or self.incumbent.forgotten:
                continue
            axis = race_axes(self.table, [self.incumbent], last.new[0])[0]
            bar, *scores = self.table.paired([self.incumbent, *waiting], last.judged_on, axis).means.round(12)
            ahead = [c for c, score in zip(waiting, scores, strict=True) if score > bar]
            self._fit(ahead, rung.new, len(self.rungs.splits) - step)
            self.table.measure(ahead)
            if finished := [c for c in ahead if c.has(self.all_splits) and not c.failure]:
                self._judge(finished, step, len(finished))
                self.table.measure(finished)

    def complete(self, candidate: Candidate) -> None:
        """Give one candidate every split, outside the race."""
        for portion in self.rungs.subsamples if self.budget.limit else ():  # these tell what a real fit will cost
            self._fit([candidate], (portion,), 1)
            if portion not in candidate.outcomes:
                return
        self._fit([candidate], self.all_splits, 1)

    def _climb(self, alive: list[Candidate], generation: list[Candidate]) -> list[Candidate]:
        """Take candidates up the rungs. Return any that must start again, which repeats none of their fits.

        That is so when a leader fails, or proves too slow to refit: those that it beat were dropped for nothing.
        """
        alive = self._within_cap(alive)
        if self.rungs.subsamples and self._screens(alive):
            alive = self._screen(alive)
        for step, rung in enumerate(self.rungs.splits):
            if step == len(self.rungs.splits):  # it has been shortened
                break
            self._fit_rung(alive, generation, step)
            running = [c for c in alive if not c.failure]
            if step and len(running) < len(alive) and any(c.status == Status.DROPPED for c in generation):
                return [c for c in generation if not (c.failure or self.budget.too_slow(c))]
            running.sort(key=lambda c: c.cannot_afford(rung.new[0]))
            if running and not self.incumbent and not running[0].has(rung.new):
                self.out_of_time = True
                if running[0].allowance and running[0].gave_up:
                    self._fit_like_leader(running[0])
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
            alive = self._judge(alive, step, len(generation))
        return []

    def _fit(
        self,
        candidates: list[Candidate],
        portions: Portions,
        rungs_left: int,
        ranked: bool = True,
        ahead: Iterable[tuple[Candidate, Portion]] = (),
        insists: bool = True,
    ) -> None:
        turn = Turn(rungs_left, ranked, self.incumbent, self.rungs.n_planned, insists and not self.incumbent)
        self.scheduler.fit(candidates, portions, turn, ahead)

    def _fit_like_leader(self, candidate: Candidate) -> None:
        """A new rate that has no time for a whole split must do with the rows that the leader had."""
        leader = best_first(self.table.candidates)[0]
        if not self.budget.too_slow(candidate, after=self.budget.cost(leader, leader.deepest[0])):
            self._fit([candidate], leader.deepest[:1], 1)

    def _within_cap(self, candidates: list[Candidate]) -> list[Candidate]:
        """A cap on memorisation can be checked before any real fit."""
        if self.rule.goal.memorization_cap is None:
            return candidates
        self._fit(candidates, (SACRIFICIAL,), len(self.rungs.subsamples) + len(self.rungs.splits) + 1, ranked=False)
        measured = [c for c in candidates if SACRIFICIAL in c.outcomes]
        for candidate in measured if self.options.drop_probability is not None else ():
            if excess := self.rule.excess(candidate.memorization):
                candidate.drop(1 + excess)
        return [c for c in measured if c.status != Status.DROPPED]

    def _screens(self, heat: list[Candidate]) -> bool:
        """Once someone has finished, a few candidates skip the subsamples, unless a fit takes much of the time left."""
        if all(c.allowance for c in heat):  # they watch the clock
            return False
        if not self.incumbent or worth_screening(len(heat), timed=False):
            return True
        dear = self.budget.cost(self.incumbent, self.all_splits[0]) > _DEAR * self.budget.left
        return dear and not all(c.protected for c in heat)

    def _screen(self, queue: list[Candidate]) -> list[Candidate]:
        """Those who earn real fits, best first."""
        steps = [*((portion,) for portion in self.rungs.subsamples), self.rungs.splits[0].new]

        def fit(candidates: list[Candidate], portions: Portions, wave: int) -> None:
            step = steps.index(portions)
            # Each wave gets half the time of the last.
            share = (len(steps) - step + (self.rungs.fewest or len(self.rungs.splits)) - 1) * 2**wave
            # Under a time limit nobody skips a subsample, as each tells what the next fit would cost.
            insists = not any(c.has(portions) for c in queue)
            for earlier in steps[:step] if self.budget.limit else ():
                self._fit(candidates, earlier, share, insists=insists)
                candidates = [c for c in candidates if earlier[0] in c.outcomes]
            self._fit(candidates, portions, share, ranked=step > 0, insists=insists)

        rivals = [c for c in self.archive if not c.forgotten]
        screen = Screen(self.problem, self.table, rivals, self._drop_probability, fit)
        for last, portions in itertools.pairwise([(), *steps]):
            queue = screen.step_up(queue, last, portions, self.options.fewest)
            if not last and self._weighs_memorization(0, queue):
                self._fit([c for c in queue if c.deepest], (SACRIFICIAL,), 1)
            slow = [c for c in queue if self.budget.too_slow(c)]
            if any(c.deepest and c not in slow for c in queue):
                for candidate in slow:
                    candidate.drop()
            queue = [c for c in queue if c.status == Status.UNFINISHED and (c.outcomes or not self.budget.held)]
            if self._ends_short(queue, portions, slow):
                return []
        if not any(c.has(steps[-1]) for c in queue):  # time is short
            return queue
        promoted = [c for c in queue if c.has(steps[-1]) or c.protected]
        for candidate in set(queue) - set(promoted):
            candidate.drop(screen.shortfall(candidate, queue))
        return promoted

    def _ends_short(self, queue: list[Candidate], portions: Portions, slow: list[Candidate]) -> bool:
        """End the race if time let only worse candidates go up. Those that get furthest win, so they must not stay.

        A refit may seem affordable only for lack of evidence, where one of the family proved ``slow`` on more rows.
        """
        if self.budget.limit is None or self.incumbent:
            return False
        shown = {self.problem.family(c.setting): c.deepest[0].share for c in sorted(slow, key=lambda c: c.deepest)}
        scored = [c for c in queue if c.deepest and c.deepest[0].share >= shown.get(self.problem.family(c.setting), 0)]
        if not scored:
            return False
        self.table.measure(scored)
        best = max(scored, key=lambda c: c.score)
        if portions[0] in best.outcomes:
            return False
        for candidate in (c for c in queue if c.deepest != best.deepest):
            candidate.drop()
        self.out_of_time = True
        return True

    def _fit_rung(self, alive: list[Candidate], generation: list[Candidate], step: int) -> None:
        rung, *later = self.rungs.splits[step:]
        self._fit(alive, rung.new, len(later) + 1, bool(step or self.rungs.subsamples), self._ahead(alive, step))
        if self.table.in_doubt(rung.new):  # let the others show whether the split or the candidate is at fault
            self._fit([c for c in generation if c.deepest and not c.failure], rung.judged_on, len(later) + 1)
        self.archive = [c for c in self.archive if not c.failure]
        if self._is_dear is None and self.budget.limit and (ran := [c for c in alive if c.has(rung.new)]):
            share = statistics.median(self.budget.cost(c, rung.new[0]) for c in ran) / self.budget.limit
            n_fits = self.options.n_candidates * len(self.all_splits)
            self._is_dear, self.rungs = share * n_fits > 1, self.rungs.shortened(share)

    def _ahead(self, alive: list[Candidate], step: int) -> Iterator[tuple[Candidate, Portion]]:
        """Fits for idle workers, the most pressing first. Whoever has got past the first split will mostly finish."""
        shuffled = (SACRIFICIAL,) * bool(self.problem.objectives.sacrificial)
        later = [portion for rung in self.rungs.splits[step + 1 :] for portion in rung.new]
        alive = sorted(alive, key=lambda c: -self.budget.cost(c, self.all_splits[0]))  # so that they end together
        yield from itertools.product(alive, shuffled)
        yield from itertools.product(alive, later * bool(step))
        yield from itertools.product(
            self.upcoming, () if self.rungs.subsamples else (*self.rungs.splits[0].new, *shuffled)
        )
        if not any(c.protected and self.problem.is_untuned(c.setting) for c in self.table.candidates):
            yield from itertools.product([Candidate(UNTUNED)], self.all_splits)
        yield from ((c, portion) for portion in later for c in alive)
        yield from ((c, p) for p in self.all_splits for c in self.upcoming if not self.rungs.subsamples)

    def _weighs_memorization(self, step: int, alive: list[Candidate]) -> bool:
        """Whether a rung needs it. Under a time limit it waits until fewer are left."""
        early = self.budget.limit is not None and (step == 0 or self.is_pressed) and step < len(self.rungs.splits) - 1
        return bool(self.problem.objectives.sacrificial) and not early

    def _judge(self, alive: list[Candidate], step: int, n_entrants: int) -> list[Candidate]:
        """Those who go on, best first. On the last rung all have finished, and the archive is renewed."""
        rung, final = self.rungs.splits[step], step == len(self.rungs.splits) - 1
        rivals = [c for c in self.archive if not c.forgotten]
        entrants = rivals + alive
        for candidate in alive if final else ():
            candidate.finish()
        if weighs := self._weighs_memorization(step, alive):
            self._fit(alive, (SACRIFICIAL,), len(self.rungs.splits) - step, ahead=self._ahead(alive, step))
        if not final and not can_compare(self.table, rung.judged_on):
            return alive
        policy = Policy(
            self._drop_probability,
            max(self.options.fewest, math.ceil(n_entrants * _AFTER_ONE_SPLIT) * (len(rung.judged_on) == 1)),
            close=math.ceil(n_entrants * _CLOSE_SHARE ** (step + 1)),
            tolerance=_LARGE_DATA_TOLERANCE if self.rungs.subsamples else 0.0,
        )
        if self.is_pressed:
            policy = Policy(self._drop_probability, fewest=N_SLOWED if not rivals else 1)
        ruling = self._rule(entrants, rung.judged_on, self._field(entrants, rung.judged_on, weighs), policy)
        if final:
            self.archive = [entrants[i] for i in ruling.undominated]
            return alive
        newcomers = [i for i in ruling.order if i >= len(rivals)]
        for i in set(newcomers) - ruling.survivors.keys():
            entrants[i].drop(float(ruling.shortfalls[i]))
        return [entrants[i] for i in newcomers if i in ruling.survivors]

    def _rule(self, entrants: list[Candidate], portions: Portions, field: Field, policy: Policy) -> Ruling:
        return judge(field, policy)

    def _field(self, entrants: list[Candidate], portions: Portions, weighs: bool) -> Field:
        axes, options = race_axes(self.table, entrants, portions[0]), self.options
        axes = axes[:-1] if self.is_pressed and axes[-1].name == "ranking" else axes
        beta = options.beta or 0.0 if weighs and self.rule.penalises else 0.0
        several = len(portions) > 1 and self.table.splits_stand_alone and not axes[0].pooled
        by_split = [self.table.paired(entrants, (portion,), axes[0]).means for portion in portions] if several else None
        return Field(
            axes=[self.table.paired(entrants, portions, axis) for axis in axes],
            memorization=np.array([c.memorization * weighs for c in entrants]),
            penalties=beta * np.array([c.sacrificial_error for c in entrants]),
            done=len(portions) / len(self.all_splits),
            by_split=None if by_split is None else np.transpose(by_split),
            protected=[i for i, c in enumerate(entrants) if c.protected],
        )

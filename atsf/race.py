"""The race: a generation climbs the ladder together, and those who are probably dominated stop."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from atsf.archive import Archive
from atsf.clock import Clock
from atsf.goal import Goal
from atsf.jobs import NOISE, Job, Trial
from atsf.ladder import Rung
from atsf.metrics import RATES, auc_view, rate_view
from atsf.objectives import STANDARD, auto_beta
from atsf.runner import Runner
from atsf.space import Setting
from atsf.standing import Standing
from atsf.table import Axis, Candidate, Table, Trials
from atsf.thresholds import goal_view

SLACK = 0.1  # a deficit below this many standard errors of the final score is too small to pay for
_TREND = 0.5  # on subsamples, how much of a candidate's last gain it is expected to gain again
_AFTER_ONE_FOLD = 3  # go on in any case, as a perfect first fold would otherwise end the race
_FOR_SURE = 0.99
AUC = Axis("ranking", auc_view, reads_scores=True)


@dataclass
class Rules:
    """The user's say in the race."""

    confidence: float | None
    goal: Goal
    beta: float | None  # None if it is to follow the best score's standard error
    keep: int  # how many of the best go on, dominated or not
    protected: tuple[tuple[str, str], ...] | None  # the key of a candidate that is the untuned estimator


@dataclass
class Race:
    """Evaluates generations, and keeps the archive of those who finished."""

    table: Table
    runner: Runner
    ladder: list[Rung]
    rules: Rules
    clock: Clock
    can_cheapen: Callable[[Setting, float], bool]
    archive: list[Candidate] = field(default_factory=list)
    out_of_time: bool = False
    untuned: float | None = None  # the score of the estimator as it was given; NaN if it failed, or time ran out

    def run(self, generation: list[Candidate]) -> None:
        """Race a generation against itself and the archive."""
        alive = generation
        if self.rules.goal.max_memorization is not None or self.rules.beta:  # then noise has a say from the start
            self._evaluate(alive, (NOISE,), len(self.ladder) + 1, first=True)
            alive = self._within_cap([c for c in alive if NOISE in c.outcomes])
        for step, rung in enumerate(self.ladder):
            ahead = [trial for later in self.ladder[step + 1 :] if not later.subsampled for trial in later.new]
            self._evaluate(alive, rung.new, len(self.ladder) - step, step == 0, ahead)
            if self.table.in_doubt(rung.new):  # let the others show whether the split or the candidate is at fault
                self._evaluate(
                    [c for c in generation if c.deepest and not c.error], rung.evidence, len(self.ladder) - step
                )
            self.archive = [c for c in self.archive if not c.error]
            self.clock.best = self.archive[0] if self.archive else None
            running = [c for c in alive if c.status != "failed"]
            if len(running) < len(alive) and any(c.status == "dropped" for c in generation if c.deepest):
                if beaten := [c for c in generation if not (c.error or self.clock.too_slow(c))]:
                    self._run_again(beaten, generation)
                return
            if running and self.clock.best is None and not running[0].has(rung.new):
                self.out_of_time = True
                return
            ran = [c for c in running if c.has(rung.new)]
            alive = [c for c in ran if not self.clock.too_slow(c)]
            if ran and not alive and self.clock.best is None:
                if quicker := [c for c in generation if c.deepest and not (c.error or self.clock.too_slow(c))]:
                    self._run_again(quicker, generation)
                    return
                alive = [min(ran, key=self.clock.refit_cost)]
            for candidate in set(running) - set(alive):  # the clock has stopped them
                candidate.status = "dropped"
            if not alive:
                return
            if self._weighs_noise(rung):
                self._evaluate(alive, (NOISE,), len(self.ladder) - step)
            alive = self._judge(alive, step)
        self.clock.best = self.archive[0]
        if self.table.objectives.sacrificial:
            self._evaluate([c for c in generation if c.status == "finished"], (NOISE,), 1)

    def _run_again(self, quicker: list[Candidate], generation: list[Candidate]) -> None:
        """A leader failed, or proved too slow to refit, so those whom they beat come back. No fit is repeated."""
        for candidate in (c for c in generation if not c.error):
            candidate.status = "unfinished" if candidate in quicker else "dropped"
        self.run(quicker)

    def complete(self, candidate: Candidate) -> None:
        """Give one candidate every split, outside the race."""
        timed = [rung.new for rung in self.ladder if rung.subsampled] if self.clock.limit else []
        for trials in (*timed, self.ladder[-1].evidence):  # subsamples tell the clock what a full fit will cost
            self._evaluate([candidate], trials, 1)
            if candidate.error or not candidate.has(trials):
                return

    def _evaluate(
        self,
        candidates: list[Candidate],
        trials: Trials,
        rungs_left: int,
        first: bool = False,
        ahead: Sequence[Trial] = (),
    ) -> None:
        wanted = {(c, trial): self._job(c, trial) for c in candidates for trial in trials}
        by_key = {c.setting.key: c for c in candidates}
        jobs = [job for (c, _), job in wanted.items() if job.trial not in c.outcomes]
        if self.clock.limit is None:  # split by split, which shares the most work
            jobs.sort(key=lambda job: job.trial)
        spare = (job for t in ahead for c in candidates if (job := self._job(c, t)).trial not in c.outcomes)
        gate = self.clock.gate(candidates, rungs_left, first)
        for job, outcome in self.runner.run(jobs, gate, () if self.clock.limit else spare):
            candidate = by_key[job.setting.key]
            candidate.elapsed = self.clock.elapsed
            self.table.record(candidate, job.trial, outcome)
        for (candidate, trial), job in wanted.items():
            if job.trial != trial and job.trial in candidate.outcomes:
                candidate.outcomes[trial] = candidate.outcomes[job.trial]

    def _job(self, candidate: Candidate, trial: Trial) -> Job:
        """A candidate with no trees to leave out does the real fit on a cheap rung, and never again."""
        if trial.effort < 1 and not self.can_cheapen(candidate.setting, trial.effort):
            trial = trial._replace(effort=1.0)
        return Job(candidate.setting, trial)

    def _weighs_noise(self, rung: Rung) -> bool:
        """Whether memorisation counts on a rung: from the second real fold on, if it is to count in the choice."""
        goal = self.rules.goal
        counts = (
            self.table.objectives.sacrificial and self.rules.keep == 1 and not (goal.moves_threshold or goal.maximize)
        )
        return bool(counts) and not rung.cheap and len(rung.evidence) > 1

    def _within_cap(self, candidates: list[Candidate]) -> list[Candidate]:
        cap = self.rules.goal.max_memorization
        if cap is None or self.rules.confidence is None:
            return candidates
        for candidate in candidates:
            if (excess := candidate.noise.get("memorization", 1.0) - cap) > 0:
                candidate.status, candidate.shortfall = "dropped", 1 + excess
        return [c for c in candidates if c.status != "dropped"]

    def axes(self, candidates: list[Candidate], trials: Trials) -> list[Axis]:
        """What candidates are raced on, the main axis first."""
        table, goal = self.table, self.rules.goal
        two_classes = table.task.target.n_classes == 2 and table.has_predictions
        extras = [name for name in table.objectives.beneficial if name not in STANDARD]
        axes = [table.axis(name) for name in dict.fromkeys([table.scoring.main, *table.scoring.metrics, *extras])]
        if two_classes and goal.moves_threshold:
            axes[0] = Axis("goal", partial(goal_view, goal), reads_scores=True, pooled=True)
        elif goal.maximize:
            rate = RATES.get(goal.maximize)
            wanted = AUC if goal.maximize == "roc_auc" and two_classes else table.axis(goal.maximize)
            axes[0] = Axis("goal", partial(rate_view, rate)) if rate and table.has_predictions else wanted
        sided = [name for name in table.objectives.beneficial if name in STANDARD[1:]]
        if not two_classes or not (sided or goal.moves_threshold):
            return axes
        if any(c.outcomes[trials[0]].response for c in candidates):
            return axes if axes[0].view is auc_view else [*axes, AUC]
        return axes + [Axis(name, partial(rate_view, RATES[name])) for name in sided]

    def _judge(self, alive: list[Candidate], step: int) -> list[Candidate]:
        """Those who go on, best first. On the last rung all have finished, and the archive is renewed."""
        rung, final = self.ladder[step], step == len(self.ladder) - 1
        field = [c for c in self.archive if not c.forgotten] + alive
        standings = [self.table.standing(field, rung.evidence, axis) for axis in self.axes(field, rung.evidence)]
        done = math.sqrt(len(rung.evidence) / len(self.ladder[-1].evidence))  # scales an error to its final size
        beta = self.rules.beta or 0.0
        if self.rules.beta is None and self._weighs_noise(rung) and all(NOISE in c.outcomes for c in field):
            beta = auto_beta(standings[0]) * done
        penalties = beta * np.array([c.noise.get("sacrificial_error", 0.5) for c in field])
        scores = standings[0].means - penalties
        if rung.subsampled and step:  # small samples favour heavy regularisation, so credit those who are gaining
            before = self.table.standing(field, self.ladder[step - 1].evidence, self.axes(field, rung.evidence)[0])
            scores = scores + _TREND * (standings[0].means - before.means)
        second = standings[-1].means
        order = np.lexsort((-second, -scores.round(12))).tolist()
        if rung.subsampled:  # a sharp verdict on a small model says little about the large one
            kept = order
        else:
            standings[0] = standings[0]._replace(sums=standings[0].sums - np.outer(penalties, standings[0].weights))
            kept = self._undominated(np.prod([s.no_worse(SLACK * done) for s in standings], axis=0), order)
        if final:
            for candidate in alive:
                candidate.status, candidate.shortfall = "finished", 0.0
            self.archive = [field[i] for i in kept]
            return alive
        fewest = max(self.rules.keep, _AFTER_ONE_FOLD if len(rung.evidence) == 1 else 1)
        going = {*kept[: rung.places], *order[:fewest]}
        if rung.cheap or self.rules.keep > 1:
            going.update(self._family_leaders(field, order, standings[0]))
        going.update(i for i, c in enumerate(field) if c.setting.key == self.rules.protected)
        newcomers = range(len(field) - len(alive), len(field))
        for i in set(newcomers) - going:
            field[i].status, field[i].shortfall = "dropped", max(float(scores[order[0]] - scores[i]), 1e-12)
        return [field[i] for i in order if i in going and i in newcomers]

    def _family_leaders(self, field: list[Candidate], order: list[int], standing: Standing) -> list[int]:
        """The best of each family that is not beaten for sure: cheap rungs are unfair to some, and blends need all."""
        leaders = {type(self.clock.learner(field[i].setting)): i for i in reversed(order)}
        beaten = standing.no_worse(0)[order[0]] if len(leaders) > 1 else np.ones(len(field))
        return [i for i in leaders.values() if beaten[i] < _FOR_SURE or standing.means[i] == standing.means.max()]

    def _undominated(self, dominates: np.ndarray, order: list[int]) -> list[int]:
        """Feed the archive best first. None can evict a better one on the main axis, so the leader always stays."""
        archive = Archive(alpha=1 - (self.rules.confidence or 0.8))
        for i in order:
            archive.admit(i, dominates[archive.items, i], np.zeros(len(archive)))
        return archive.items

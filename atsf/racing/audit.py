"""After the race, a few more fits show how the finalists' figures carry over to a refit, and to new rows."""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np

from atsf.core.drift import Drift
from atsf.problem.jobs import SACRIFICIAL, Job, Outcome, Portion, Portions
from atsf.racing.candidate import Candidate, best_first
from atsf.racing.race import Race

_HALF = 0.5
_ENOUGH_ROWS, _MOST_SPLITS = 300, 5  # to score the leader's smaller fits on
_FLATTERED = 2  # standard errors of the score
_DECAY = 0.7  # the power of the rows with which an error that more rows would remove is taken to fall


class Growth(NamedTuple):
    """What a finalist's refit gets from its further rows."""

    drift: Drift | None = None  # of its responses
    gain: float = 0.0  # in the main score
    leverage: float = 0.0  # the share of its score on whole folds that counts in that gain


class Audit:
    """Fits each finalist on fewer rows, and where splits part copies of rows, on folds that do not."""

    def __init__(self, race: Race) -> None:
        self.race, self.table, self.dataset = race, race.table, race.table.dataset
        self.growth: dict[Candidate, Growth] = {}
        # Where copies flatter the leader, each finalist as it does on those folds; otherwise empty.
        self.apart: dict[Candidate, Candidate] = {}
        self.flattery = 0.0 if not self.dataset.apart else math.nan  # of the leader's score; NaN if it is unknown

    def run(self, smaller_fits: bool) -> None:
        """Check the leader first, as time may run out."""
        finalists = best_first(self.table.finalists())
        if not finalists or not self.table.has_predictions:
            return
        if self.dataset.apart:
            self._part_copies(finalists)
        self._grow(finalists[: int(smaller_fits)], _ENOUGH_ROWS)
        if smaller_fits and self.dataset.target.has_sides and not self.race.problem.calibrate:
            self._grow([c for c in finalists[1:] if c.outcomes[c.deepest[0]].response_method], 1)

    def _fit(self, candidates: Sequence[Candidate], portions: Portions) -> dict[tuple[Candidate, Portion], Outcome]:
        """The outcomes that there is time for, and that hold predictions."""
        budget, best = self.race.budget, self.race.incumbent or next(iter(candidates), None)
        wanted = [(c, portion) for c in candidates for portion in portions]
        found = {(c, portion): c.outcomes[portion] for c, portion in wanted if portion in c.outcomes}
        jobs = [(Job(c.setting, portion, audit=True), c) for c, portion in wanted if (c, portion) not in found]
        owners = {job.key: c for job, c in jobs}

        def allows(job: Job) -> bool:
            return not budget.limit or budget.cost(owners[job.key], job.portion) <= budget.free(best) + budget.audit

        results = self.race.scheduler.runner.run([job for job, _ in jobs], allows)
        found |= {(owners[job.key], job.portion): outcome for job, outcome in results}
        return {key: outcome for key, outcome in found.items() if not outcome.error and outcome.predicted is not None}

    def _part_copies(self, finalists: list[Candidate]) -> None:
        leader = finalists[0]
        if leader not in (apart := self._doubles([leader])):
            return
        axis = self.table.axis(self.table.scoring.main)
        both = [self.table.paired([c], c.deepest, axis) for c in (leader, apart[leader])]
        error = math.hypot(*(paired.errors()[0] for paired in both))
        if axis.view:  # then both scores rest on the same units, whose own luck cancels
            first, second = (paired.sums / paired.weights.sum() for paired in both)
            error = float(np.sqrt(len(first[0])) * np.std(first - second))
        lead = leader.score - apart[leader].score
        self.flattery = lead if lead > _FLATTERED * error else 0.0
        if self.flattery:
            self.apart = apart | self._doubles(finalists[1:])

    def _doubles(self, candidates: list[Candidate]) -> dict[Candidate, Candidate]:
        """New candidates with the same settings, scored on the folds that keep copies together."""
        outcomes, found = self._fit(candidates, self.dataset.apart), {}
        for candidate in candidates:
            if all((candidate, portion) in outcomes for portion in self.dataset.apart):
                found[candidate] = double = Candidate(candidate.setting)
                for portion in self.dataset.apart:
                    double.add(portion, outcomes[candidate, portion])
                if SACRIFICIAL in candidate.outcomes:
                    double.add(SACRIFICIAL, candidate.outcomes[SACRIFICIAL])
        self.table.measure(list(found.values()))
        return found

    def _grow(self, candidates: list[Candidate], n_rows: int) -> None:
        """Fit on part of the rows of as many splits as hold ``n_rows`` test rows. A subsample of the race's will do."""
        if not candidates or (deepest := candidates[0].deepest)[0].share < 1:
            return
        share = next((p.share for p in reversed(self.race.rungs.subsamples) if p.share <= _HALF), _HALF)
        splits = [p for rung in self.race.rungs.splits for p in rung.new if p in deepest]
        needed = np.searchsorted(np.cumsum([len(self.dataset.rows(p).test) for p in splits]), n_rows) + 1
        portions = tuple(Portion(p.split, share) for p in splits[: min(int(needed), _MOST_SPLITS)])
        outcomes = self._fit(candidates, portions)
        more = self.dataset.n / fmean(len(self.dataset.rows(p).train) for p in deepest)
        for candidate in candidates:
            if own := {p: outcomes[candidate, p] for p in portions if (candidate, p) in outcomes}:
                self.growth[candidate] = self._growth(candidate, own, min(more, 1 / share))

    def _growth(self, candidate: Candidate, smaller: dict[Portion, Outcome], more: float) -> Growth:
        """``more`` is how many times the refit's rows outnumber a fold model's."""
        name, rows, first = self.table.scoring.names[self.table.scoring.main], self.dataset.rows, next(iter(smaller))
        step = len(rows(Portion(first.split)).train) / len(rows(first).train)
        if step < 1.3 or more <= 1:  # small classes and whole groups can keep a subsample from being smaller
            return Growth()
        pairs = [(outcome, candidate.outcomes[Portion(p.split)]) for p, outcome in smaller.items()]
        gain = fmean(usual.scores.get(name, math.nan) - fewer.scores.get(name, math.nan) for fewer, usual in pairs)
        leverage = (1 - more**-_DECAY) / (step**_DECAY - 1)
        growth = Growth(None, gain * leverage, leverage) if math.isfinite(gain) else Growth()
        if not self.dataset.target.has_sides or any(o.response is None for pair in pairs for o in pair):
            return growth
        of_positive = self.table.truth(candidate.deepest)[0].of_positive
        shared = np.concatenate([np.isin(rows(Portion(p.split)).test, rows(p).test) for p in smaller])
        fewer, usual = (np.concatenate([of_positive(np.asarray(pair[i].response)) for pair in pairs]) for i in (0, 1))
        in_odds = pairs[0][1].response_method == "predict_proba"
        return growth._replace(drift=Drift.between(fewer, usual[shared], in_odds, math.log(more) / math.log(step)))

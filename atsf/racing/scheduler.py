"""Which fit starts next. It has no say in who wins."""

import math
from collections.abc import Iterable

from atsf.execution.runner import Runner
from atsf.problem.jobs import Allowance, Portion, Portions
from atsf.racing.candidate import Candidate
from atsf.racing.table import Table
from atsf.racing.time_budget import TimeBudget, Turn

_WITHIN_REACH = 1.02  # times the lowest loss so far; on one split, a smaller deficit is often luck


class Scheduler:
    """Gets candidates their fits, within the time budget, and enters the outcomes in the table."""

    def __init__(self, table: Table, runner: Runner, budget: TimeBudget) -> None:
        self.table, self.runner, self.budget = table, runner, budget

    def fit(
        self,
        candidates: list[Candidate],
        portions: Portions,
        turn: Turn,
        ahead: Iterable[tuple[Candidate, Portion]] = (),
    ) -> None:
        """Fit candidates, who come best first, on the portions that they lack. Idle workers start on ``ahead``."""
        reading = [c for c in candidates if c.reading]
        if reading and len(portions) > 1:  # the first fit settles the rounds of the others
            self.fit(reading, portions[:1], turn)
            candidates = [c for c in candidates if not c.reading]
        owners = [(c.job(portion), c) for c in candidates for portion in portions if portion not in c.outcomes]
        if reading:
            last_hope = len(candidates) == 1 and not self._has_a_model
            cutoff = math.inf if last_hope else self.budget.cutoff(portions[0], turn.incumbent)
            usual = Allowance(self.budget.patience(turn.incumbent, turn.n_splits))
            bars = self._bars(reading, portions[0])
            owners = [(job.limited(c.allowance or usual, bars.get(c, math.inf), cutoff), c) for job, c in owners]
        jobs, by_key = [job for job, _ in owners], {job.key: c for job, c in owners}
        spare = (c.job(portion) for c, portion in ahead if not (c.reading or c.failure or portion in c.outcomes))
        if self.budget.limit is None:  # split by split shares the most work; under a limit, the best must come first
            jobs.sort(key=lambda job: job.portion)
        allows = self.budget.gate(candidates, turn)
        results = self.runner.run(
            jobs, lambda job: allows(by_key.get(job.key), job.portion), () if self.budget.limit else spare
        )
        for job, outcome in results:
            if outcome.would_take:
                by_key[job.key].gave_up[job.portion] = outcome.would_take
            else:
                by_key[job.key].elapsed = self.budget.elapsed
                self.table.record(by_key[job.key], job.portion, outcome)
        if (slow := [c for c in reading if portions[0] in c.gave_up]) and not self._has_a_model:
            quickest = min(slow, key=lambda c: c.gave_up[portions[0]])
            quickest.gave_up.clear()
            self.fit([quickest], portions, turn._replace(insists=True))

    @property
    def _has_a_model(self) -> bool:
        """Whether anyone could be refitted if the search ended now."""
        return any(c.deepest and not c.failure for c in self.table.candidates)

    def _bars(self, candidates: list[Candidate], portion: Portion) -> dict[Candidate, float]:
        """The loss that each booster's curve must have a hope of reaching. Each library has its own units."""
        if self.runner.evaluator.scorekeeper.blending:  # a blend may have a use for one that trails
            return {}
        family, lowest = self.budget.problem.family, dict[str, float]()
        for other in self.table.candidates:
            if portion in other.outcomes and (loss := other.outcomes[portion].lowest):
                lowest[family(other.setting)] = min(loss, lowest.get(family(other.setting), loss))
        return {c: _WITHIN_REACH * lowest.get(family(c.setting), math.inf) for c in candidates if not c.protected}

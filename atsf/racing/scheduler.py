"""Which fit starts next. It has no say in who wins."""

from __future__ import annotations

from collections.abc import Sequence

from atsf.execution.runner import Runner
from atsf.problem.jobs import Job, Portion, Portions
from atsf.racing.candidate import Candidate
from atsf.racing.table import Table
from atsf.racing.time_budget import TimeBudget, Turn


class Scheduler:
    """Gets candidates their fits, within the time budget, and enters the outcomes in the table."""

    def __init__(self, table: Table, runner: Runner, budget: TimeBudget) -> None:
        self.table, self.runner, self.budget = table, runner, budget

    def fit(self, candidates: list[Candidate], portions: Portions, turn: Turn, ahead: Sequence[Portion] = ()) -> None:
        """Fit candidates, who come best first, on the portions that they lack. Idle workers start on ``ahead``."""
        by_key = {c.setting.key: c for c in candidates}
        jobs = [Job(c.setting, portion) for c in candidates for portion in portions if portion not in c.outcomes]
        spare = (Job(c.setting, portion) for portion in ahead for c in candidates if portion not in c.outcomes)
        if self.budget.limit is None:  # split by split shares the most work; under a limit, the best must come first
            jobs.sort(key=lambda job: job.portion)
        for job, outcome in self.runner.run(
            jobs, self.budget.gate(candidates, turn), () if self.budget.limit else spare
        ):
            candidate = by_key[job.setting.key]
            candidate.elapsed = self.budget.elapsed
            self.table.record(candidate, job.portion, outcome)

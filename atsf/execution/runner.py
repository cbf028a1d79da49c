"""Gets each job's outcome once: from work done ahead, from the checkpoint, or from the workers."""

import itertools
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any

from atsf.core.space import Setting
from atsf.execution.checkpoint import Checkpoint
from atsf.execution.evaluator import Evaluator
from atsf.execution.workers import Ahead, Gate, Results, Workers
from atsf.problem.callbacks import subtask
from atsf.problem.jobs import UNTUNED, Job, Outcome


class Runner:
    """Runs jobs, saves their outcomes, and counts their warnings."""

    def __init__(
        self,
        evaluator: Evaluator,
        workers: Workers,
        checkpoint: Checkpoint | None,
        context: Any,
        is_untuned: Callable[[Setting], bool],
    ) -> None:
        self.evaluator, self.workers, self.checkpoint = evaluator, workers, checkpoint
        self.is_untuned = is_untuned
        self.context = context  # the callbacks' context for the search, or None
        self.n_fits = 0
        self.on_fit: Callable[[], None] = lambda: None
        self.warnings: Counter[tuple[str, str]] = Counter()
        self._task_ids = itertools.count()
        self._ahead: dict[Hashable, Outcome] = {}
        self._running: set[Hashable] = set()  # the spare jobs that workers have

    def run(self, jobs: list[Job], gate: Gate, spare: Iterable[Job] = ()) -> Results:
        """Yield outcomes. Workers that would stand idle take ``spare`` jobs, which may be asked for later."""
        todo, jobs = [], list(jobs)
        while self.checkpoint and self.checkpoint.in_doubt and jobs:  # one at a time, until a repeated fit settles it
            yield from self._fit([jobs.pop(0)._replace(exact=True)], iter(()), gate)
        for job in jobs:
            if (known := self._known(job)) is None:
                todo.append(job)
            else:
                yield job, self._counted(job, known)
        unknown = (
            job for job in spare if not (job.key in self._ahead or job.key in self._running or self._is_stored(job))
        )
        yield from self._fit(todo, map(self._started, unknown), gate)

    def _fit(self, todo: list[Job], spare: Iterator[Job], gate: Gate) -> Results:
        wanted = {job.key for job in todo}
        batches = self.evaluator.batches([self._announced(job) for job in todo if job.key not in self._running])
        for job, outcome in self.workers.run(batches, gate, Ahead(wanted & self._running, spare)):
            if self.checkpoint:
                self.checkpoint.save(job, outcome)
                if outcome.rounds and job.portion.share == 1:  # for a search that inherits the candidate
                    self.checkpoint.save(job.settled(outcome.rounds), outcome)
            self._running.discard(job.key)
            if job.key in wanted:
                yield job, self._counted(job, outcome)
            else:
                self._ahead[job.key] = outcome

    def _started(self, job: Job) -> Job:
        self._running.add(job.key)
        return self._announced(job)

    def _announced(self, job: Job) -> Job:
        if self.context is None or not job.is_users:
            return job
        return job._replace(context=subtask(self.context, "candidate-split-evaluation", task_id=next(self._task_ids)))

    def _known(self, job: Job) -> Outcome | None:
        if self._ahead and job.key in self._ahead:
            return self._ahead.pop(job.key)
        stored = self.checkpoint.load(job) if self.checkpoint else None
        if self.checkpoint and stored is None and not job.curve and self.is_untuned(job.setting):
            stored = self.checkpoint.load(job._replace(setting=UNTUNED))  # in another space, it was the baseline
        return None if stored and stored.approximate and self.evaluator.scorekeeper.exact and job.is_users else stored

    def _is_stored(self, job: Job) -> bool:
        return self.checkpoint is not None and job in self.checkpoint

    def _counted(self, job: Job, outcome: Outcome) -> Outcome:
        self.n_fits += 1
        self.on_fit()
        if outcome.warnings and job.is_users:
            self.warnings.update(map(tuple, outcome.warnings))  # type: ignore[arg-type]
        return outcome

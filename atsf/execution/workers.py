"""Where jobs run: here, on remote workers, or through any other joblib backend."""

import math
import time
from collections import deque
from collections.abc import Callable, Hashable, Iterator, Set
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import NamedTuple, Protocol

import joblib

from atsf.execution.evaluator import Batch, Evaluator
from atsf.problem.jobs import Job, Outcome

type Gate = Callable[[Job], bool]  # asked just before a job starts
type Results = Iterator[tuple[Job, Outcome]]
_PARCEL_SECONDS = 0.05  # quick jobs travel together, up to about this much work; a trip takes about a millisecond
_LOCAL_SECONDS = 0.2  # of instant fits before workers are worth starting; a default search of them ends within it


class Ahead(NamedTuple):
    """Work before its time. It may outlast the call that started it, and its outcomes then come in a later one."""

    awaited: Set[Hashable] = frozenset()  # the keys of such jobs that are under way, and are needed now
    spare: Iterator[Job] = iter(())  # for workers that would stand idle


class Lost(Exception):
    """A worker gave no answer: it died, or was ended."""


class Workers(Protocol):
    """Runs batches of jobs."""

    @property
    def size(self) -> int:
        """The number of workers that are in use."""

    def run(self, batches: list[Batch], gate: Gate, ahead: Ahead) -> Results:
        """Yield the outcome of each job that the gate lets through, as it comes."""

    def close(self) -> None:
        """Stop what is running, and let go of the data."""


class Remote(Protocol):
    """Workers that each hold the evaluator."""

    def call(self, batches: list[Batch]) -> list[Outcome]:
        """Run batches on a free worker and wait, or raise Lost."""

    def close(self) -> None:
        """Stop what is running, and let go of the data."""


def _jobs(batches: list[Batch]) -> list[Job]:
    return [job for batch in batches for job in batch]


def _admitted(batches: list[Batch], gate: Gate) -> list[Batch]:
    return [jobs for batch in batches if (jobs := list(filter(gate, batch)))]


class Here:
    """In this process, one after another."""

    size = 1

    def __init__(self, evaluator: Evaluator) -> None:
        self.evaluator = evaluator

    def run(self, batches: list[Batch], gate: Gate, ahead: Ahead) -> Results:
        """Yield outcomes in the jobs' order."""
        for batch in batches:
            jobs = list(filter(gate, batch))
            yield from zip(jobs, self.evaluator.run_batch(jobs), strict=True)

    def close(self) -> None:
        """Nothing outlives the evaluator."""


class Rounds(Here):
    """Through ``joblib.Parallel``, for threads and for third parties' backends."""

    def __init__(self, evaluator: Evaluator, size: int) -> None:
        self.evaluator, self.size = evaluator, size

    def run(self, batches: list[Batch], gate: Gate, ahead: Ahead) -> Results:
        """Yield outcomes a round at a time."""
        with joblib.Parallel(self.size) as parallel:
            for start in range(0, len(batches), self.size):
                admitted = _admitted(batches[start : start + self.size], gate)
                results = parallel(joblib.delayed(self.evaluator.run)([batch]) for batch in admitted)
                for batch, outcomes in zip(admitted, results, strict=True):
                    yield from zip(batch, outcomes, strict=True)


class Threads:
    """Runs batches in the calling thread if their time goes on atsf's kernels, and otherwise passes them on."""

    def __init__(self, evaluator: Evaluator, others: Remote) -> None:
        self.evaluator, self.others = evaluator, others

    def call(self, batches: list[Batch]) -> list[Outcome]:
        """Kernels release the GIL, so a pool's threads run them side by side."""
        in_kernels = all(self.evaluator.runs_in_kernel(batch[0]) for batch in batches)
        return self.evaluator.run(batches) if in_kernels else self.others.call(batches)

    def close(self) -> None:
        """A kernel returns within moments, so only the others need stopping."""
        self.others.close()


class Pool:
    """Keeps each remote worker busy, and pins a lost worker on the one job that caused it.

    With ``singly``, batches never travel together, so that each is timed and reported on its own. With ``local``,
    the workers start lazily: instant fits run there until they have taken a moment.
    """

    def __init__(self, remote: Remote, size: int, singly: bool, local: Here | None = None) -> None:
        self.remote, self.singly, self.local = remote, singly, local
        self._size, self._local_seconds = size, 0.0
        self._threads = ThreadPoolExecutor(size)
        self._running: dict[Future[list[Outcome]], list[Job]] = {}
        self._pace: dict[float, float] = {}  # seconds for a job, by its share of the rows

    @property
    def size(self) -> int:
        """The number of workers that are in use."""
        return 1 if self.local else self._size

    def run(self, batches: list[Batch], gate: Gate, ahead: Ahead) -> Results:
        """Yield outcomes as they come."""
        waiting = deque(batches)
        while waiting and self.local:
            if self._local_seconds >= _LOCAL_SECONDS or not self.local.evaluator.is_instant(waiting[0][0]):
                self.local = None
                break
            for job, outcome in self.local.run([waiting.popleft()], gate, Ahead()):
                self._local_seconds += outcome.seconds
                yield job, outcome
        running, awaited = self._running, set(ahead.awaited)
        while waiting or awaited:
            while waiting and len(running) < self._size:
                if parcel := self._parcel(waiting, self._size - len(running), gate):
                    running[self._threads.submit(self._call, parcel)] = _jobs(parcel)
                    awaited.update(job.key for job in _jobs(parcel))
            while awaited and len(running) < self._size and (spare := next(ahead.spare, None)):
                running[self._threads.submit(self._call, [[spare]])] = [spare]
            for future in wait(running, return_when=FIRST_COMPLETED).done if awaited or waiting else ():
                jobs, outcomes = running.pop(future), future.result()
                self._pace[jobs[0].portion.share] = max(sum(o.seconds for o in outcomes) / len(jobs), 1e-5)
                awaited.difference_update(job.key for job in jobs)
                yield from zip(jobs, outcomes, strict=True)

    def _parcel(self, waiting: deque[Batch], free: int, gate: Gate) -> list[Batch]:
        pace = math.inf if self.singly else self._pace.get(waiting[0][0].portion.share, math.inf)
        count = min(int(_PARCEL_SECONDS / pace) + 1, math.ceil(len(waiting) / free))
        return _admitted([waiting.popleft() for _ in range(count)], gate)

    def _call(self, parcel: list[Batch]) -> list[Outcome]:
        start, jobs = time.perf_counter(), _jobs(parcel)
        try:
            return self.remote.call(parcel)
        except Lost as lost:
            if len(jobs) > 1:
                return [self._call([[job]])[0] for job in jobs]
            return [Outcome(error=str(lost), transient=True, fit_time=time.perf_counter() - start)]

    def close(self) -> None:
        """Stop what is running."""
        self.remote.close()
        self._threads.shutdown(wait=False, cancel_futures=True)

"""Worker processes on this machine, from loky."""

import contextlib
import multiprocessing
import os
import queue
import signal
import sys
import threading
import time
import uuid
import warnings
from concurrent.futures import BrokenExecutor, wait
from typing import Any

import joblib
from joblib.externals import loky

from atsf.execution.evaluator import Batch, Evaluator
from atsf.execution.workers import Lost
from atsf.problem.jobs import Outcome

_IDLE_SECONDS = 300  # a process ends when it has had nothing to do for this long, as joblib's do
_LOADS = 4  # loky judges growth from a process's first task, so the second load at the latest stays
type Limits = tuple[tuple[str, str], ...]  # environment variables


def thread_limits(backend: Any, size: int) -> Limits:
    """Each worker's share of the cores, by joblib's rule: its own setting, the user's variables, or an equal share."""
    chosen, share = backend.inner_max_num_threads, max(joblib.cpu_count() // size, 1)
    limits = {name: str(chosen or os.environ.get(name) or share) for name in backend.MAX_NUM_THREADS_VARS}
    # LightGBM ignores those variables, and asks joblib for the number of cores.
    outermost = limits["OMP_NUM_THREADS"].partition(",")[0]
    return *limits.items(), ("LOKY_MAX_CPU_COUNT", outermost if outermost.isdigit() else str(share))


# These run in a worker.

_held: dict[str, Evaluator] = {}  # by the name of its search
_lifelines: list[Any] = []


def _end_with_parent(parent: int, lifeline: Any) -> None:
    """Arrange for this process to end if its parent is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
    if sys.platform == "linux":
        # That thread cannot run while native code holds the interpreter's lock. So also have the kernel send SIGIO,
        # which is fatal, when the parent's end of the pipe closes.
        import fcntl

        _lifelines.append(lifeline)
        signal.signal(signal.SIGIO, signal.SIG_DFL)
        fcntl.fcntl(lifeline, fcntl.F_SETOWN, os.getpid())
        fcntl.fcntl(lifeline, fcntl.F_SETFL, fcntl.fcntl(lifeline, fcntl.F_GETFL) | os.O_ASYNC)


def _hold(held: dict[str, Evaluator]) -> None:
    _held.clear()
    _held.update(held)
    for evaluator in held.values():
        evaluator.dispatcher.load()


def _run(search: str, batches: list[Batch]) -> list[Outcome] | None:
    """None if this process is new, and has yet to be given the data."""
    if search not in _held:
        return None
    with joblib.parallel_config(backend="threading"):  # an estimator's own n_jobs starts threads, as within joblib
        return _held[search].run(batches)


class _Worker:
    """An executor of one process, so that it can be ended, or die, without harm to the others.

    loky replaces the process when it has been idle, or has grown by 300 MB.
    """

    def __init__(self, limits: Limits) -> None:
        self.search: str | None = None  # whose data it was given last
        self._pipe = multiprocessing.Pipe(duplex=False)
        options = {"initializer": _end_with_parent, "initargs": (os.getpid(), self._pipe[0])}
        self.executor = loky.ProcessPoolExecutor(1, timeout=_IDLE_SECONDS, env=dict(limits), **options)

    def kill(self) -> None:
        self.executor.shutdown(wait=False, kill_workers=True)


_spare: dict[Limits, list[_Worker]] = {}  # idle workers, kept for the next search


class Processes:
    """The worker processes of one search. Each starts when it is first needed."""

    def __init__(self, evaluator: Evaluator, size: int, limits: Limits, timeout: float | None) -> None:
        self.evaluator, self.limits, self.timeout = evaluator, limits, timeout
        self.name, self.closed = uuid.uuid4().hex, False
        self.free: queue.LifoQueue[_Worker | None] = queue.LifoQueue()
        self.busy: set[_Worker] = set()
        for _ in range(size):
            self.free.put(None)
        warnings.filterwarnings("ignore", "A worker stopped while some jobs were given")  # its successor takes over

    def call(self, batches: list[Batch]) -> list[Outcome]:
        """Run batches on a free process."""
        worker = self.free.get()
        try:
            for _ in range(_LOADS):
                worker = self._loaded(worker)
                if (outcomes := self._wait(worker, batches)) is not None:
                    return outcomes
                worker.search = None
            raise Lost("WorkerDied: the process was replaced each time that it had been given the data.")
        except Lost:
            if worker:
                worker.kill()
            worker = None
            raise
        finally:
            self.free.put(worker)

    def _loaded(self, worker: _Worker | None) -> _Worker:
        """A process that holds the data. One that died while idle is replaced, at no cost to any job."""
        for last_try in (False, True):
            worker = worker or self._spare_or_new()
            try:
                # Under a timeout, make sure first: the start of a replacement must not count against the fit.
                if worker.search != self.name or (
                    self.timeout and worker.executor.submit(_run, self.name, []).result() is None
                ):
                    worker.executor.submit(_hold, {self.name: self.evaluator}).result()
                    worker.search = self.name
                break
            except BrokenExecutor:
                if last_try:
                    raise
                worker = None
                _spare.clear()
        assert worker is not None
        return worker

    def _spare_or_new(self) -> _Worker:
        try:
            return _spare.setdefault(self.limits, []).pop()
        except IndexError:
            return _Worker(self.limits)

    def _wait(self, worker: _Worker, batches: list[Batch]) -> list[Outcome] | None:
        self.busy.add(worker)
        try:
            if self.closed:
                raise Lost("The search was stopped.")
            future = worker.executor.submit(_run, self.name, batches)
            if wait([future], self.timeout).done:
                return future.result()
        except BrokenExecutor as error:
            raise Lost("WorkerDied: the process crashed, exited or ran out of memory during the fit.") from error
        finally:
            self.busy.discard(worker)
        raise Lost(f"TimeoutError: the fit ran past fit_timeout={self.timeout}.")

    def close(self) -> None:
        """End the busy processes, and keep the idle ones without the data."""
        self.closed = True
        idle = [self.free.get() for _ in range(self.free.qsize())]
        for worker in list(self.busy):
            worker.kill()
        for worker in filter(None, idle):
            with contextlib.suppress(BrokenExecutor):
                worker.executor.submit(_hold, {})
                _spare.setdefault(self.limits, []).append(worker)

"""Jobs on a Dask cluster. A plugin takes the data to each worker once, and to any worker that joins or restarts."""

import threading
import uuid
from contextlib import suppress
from typing import Any

from distributed import KilledWorker, WorkerPlugin, get_worker

from atsf.execution.evaluator import Batch, Evaluator
from atsf.execution.workers import Lost
from atsf.problem.jobs import Outcome


class _Holder(WorkerPlugin):
    def __init__(self, evaluator: Evaluator) -> None:
        self.evaluator = evaluator


class _Parcel:
    """Keeps Dask from reading the jobs' tuples and strings as parts of a graph."""

    def __init__(self, name: str, batches: list[Batch]) -> None:
        self.name, self.batches = name, batches


def _run(parcel: _Parcel) -> list[Outcome]:
    holder: Any = get_worker().plugins[parcel.name]
    return list(holder.evaluator.run(parcel.batches))


class Cluster:
    """The workers of a ``distributed.Client``."""

    def __init__(self, client: Any, evaluator: Evaluator) -> None:
        self.client, self.name = client, f"atsf-{uuid.uuid4().hex}"
        self._running: set[Any] = set()
        self._entry = threading.Lock()  # held to start a task, and throughout one that runs alone
        self._closed = False
        client.register_plugin(_Holder(evaluator), name=self.name)

    def call(self, batches: list[Batch]) -> list[Outcome]:
        """Run batches on the cluster.

        Dask blames every task that was on a worker when it died, and gives up on each after a few such deaths. So a
        task that it gives up on runs once more with the cluster to itself, and is lost only if it kills workers then.
        """
        with self._entry:
            future = self._submit(batches)
        with suppress(KilledWorker):
            return self._result(future)
        with self._entry:
            for other in list(self._running):
                other.exception()  # waits for it to end
            try:
                return self._result(self._submit(batches))
            except KilledWorker as error:
                raise Lost("WorkerDied: every Dask worker that took this fit died.") from error

    def _submit(self, batches: list[Batch]) -> Any:
        if self._closed:
            raise Lost("The search was stopped.")
        future = self.client.submit(_run, _Parcel(self.name, batches), key=f"atsf-{uuid.uuid4().hex}")
        self._running.add(future)
        return future

    def _result(self, future: Any) -> list[Outcome]:
        try:
            return list(future.result())
        finally:
            self._running.discard(future)

    def close(self) -> None:
        """Cancel what is running, and take the data off the workers."""
        self._closed = True
        self.client.cancel(list(self._running))
        self.client.unregister_worker_plugin(self.name)

"""From ``n_jobs``, ``fit_timeout`` and joblib's active backend to the workers that run a search."""

import joblib
from joblib.parallel import get_active_backend

from atsf.execution.evaluator import Evaluator
from atsf.execution.processes import Processes, thread_limits
from atsf.execution.workers import Here, Pool, Rounds, Threads, Workers


def get_workers(evaluator: Evaluator, n_jobs: int | None, timeout: float | None, singly: bool) -> Workers:
    """Workers as the arguments ask. ``singly`` reports each fit as soon as it ends."""
    size, backend = joblib.effective_n_jobs(n_jobs), get_active_backend()[0]
    kind = type(backend).__name__
    if kind == "DaskDistributedBackend":
        if timeout is not None:
            raise ValueError("fit_timeout cannot end a fit in a Dask worker. Leave it out, or use local n_jobs.")
        from atsf.execution.dask import Cluster

        return Pool(Cluster(backend.client, evaluator), max(size, 1), singly)
    if timeout is not None:
        return Pool(Processes(evaluator, size, thread_limits(backend, size), timeout), size, singly=True)
    if size > 1 and kind in ("LokyBackend", "MultiprocessingBackend"):
        processes = Processes(evaluator, size, thread_limits(backend, size), None)
        return Pool(Threads(evaluator, processes), size, singly, Here(evaluator))
    return Here(evaluator) if size == 1 else Rounds(evaluator, size)

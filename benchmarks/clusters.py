"""Many workers, simulated on Dask's threads by fits that sleep."""

import time
from typing import Any, Self

import joblib
import numpy as np
import pandas as pd
from scipy.stats import uniform
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.model_selection import RandomizedSearchCV

from atsf import ATSFSearchCV
from benchmarks.harness import Options
from benchmarks.runs import Case

_ROWS, _CANDIDATES = 2000, 120


class Sleeper(ClassifierMixin, BaseEstimator):
    """Sleeps 0.3 to 3 seconds, as ``slowness`` says, whatever the rows. It is best where the others are near ½."""

    def __init__(
        self, slowness: float = 0.5, a: float = 0.3, b: float = 0.5, c: float = 0.5, d: float = 0.5, scale: float = 1
    ) -> None:
        self.slowness, self.a, self.b, self.c, self.d, self.scale = slowness, a, b, c, d, scale

    def fit(self, X: Any, y: Any) -> Self:
        """It learns nothing."""
        time.sleep(self.scale * 0.3 * 10**self.slowness)
        self.classes_ = np.unique(y)
        return self

    def predict(self, X: Any) -> Any:
        """The first column holds the signal, and the others add noise as far as the parameters are off."""
        return (X[:, 0] + 2 * X[:, 1:] @ (np.array([self.a, self.b, self.c, self.d]) - 0.5) > 0).astype(int)


def _measure(workers: int, parameters: int, tuner: str, seed: int, scale: float) -> Case:
    from distributed import Client, LocalCluster

    rng = np.random.default_rng(seed)
    X = rng.normal(size=(11 * _ROWS, 5))
    y = (X[:, 0] + rng.normal(size=len(X)) / 2 > 0).astype(int)
    space = dict.fromkeys(["slowness", *"abcd"][:parameters], uniform())
    kind: Any = ATSFSearchCV if tuner == "atsf" else RandomizedSearchCV
    search = kind(Sleeper(scale=scale), space, n_iter=_CANDIDATES if scale == 1 else 4, n_jobs=-1, random_state=seed)
    local = {"processes": False, "protocol": "tcp", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=1, threads_per_worker=workers, **local) as cluster,
        Client(cluster),
        joblib.parallel_config("dask"),
    ):
        start = time.perf_counter()
        search.fit(X[:_ROWS], y[:_ROWS])
        seconds = time.perf_counter() - start
    return {"seconds": seconds, "test error %": 100 * (1 - search.score(X[_ROWS:], y[_ROWS:]))}


def run(options: Options) -> None:
    """Time 120 candidates on five folds, with the refit."""
    sizes, seeds, scale = (
        ([(2, 3)], [0], 0.01) if options.quick else ([(w, p) for w in (32, 128) for p in (3, 5)], [0, 1], 1)
    )
    cases = [
        {"workers": workers, "parameters": n, "tuner": tuner, "seed": seed, "scale": scale}
        for seed in seeds
        for workers, n in sizes
        for tuner in ("atsf", "random")
    ]
    means = (
        options.measure(cases, _measure).groupby(["workers", "parameters", "tuner"])[["seconds", "test error %"]].mean()
    )
    options.write({"Means of two runs": pd.DataFrame(means).reset_index()})

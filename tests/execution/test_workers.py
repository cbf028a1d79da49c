"""Parallel runs, and fits that hang, die or are interrupted."""

import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import dask
import joblib
import psutil
import pytest
from distributed import Client, LocalCluster
from lightgbm import LGBMClassifier
from scipy.stats import randint
from sklearn.base import clone
from sklearn.exceptions import FitFailedWarning
from sklearn.model_selection import ShuffleSplit
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC

from atsf import ATSFSearchCV
from tests.helpers import SVM_SPACE, Leaky, Spy, assert_same_search, numbered, thread_counts
from tests.search.test_search import assert_as_grid_search


def outcomes(search):
    return {p["act"]: s for p, s in zip(search.cv_results_["params"], search.cv_results_["status"], strict=True)}


@pytest.mark.parametrize(("backend", "local_seconds"), [("loky", 0), ("loky", 0.002), ("loky", 60), ("threading", 0)])
def test_two_workers_give_the_serial_result(binary, monkeypatch, backend, local_seconds):
    monkeypatch.setattr("atsf.execution.workers._LOCAL_SECONDS", local_seconds)
    search = ATSFSearchCV(SVC(), SVM_SPACE, random_state=0)
    with joblib.parallel_config(backend=backend):
        parallel = clone(search).set_params(n_jobs=2).fit(*binary)
    assert_same_search(parallel, search.fit(*binary))


@pytest.mark.parametrize(
    ("act", "settings", "cause"), [("die", {"n_jobs": 2}, "WorkerDied"), ("hang", {"fit_timeout": 2}, "fit_timeout=2")]
)
def test_a_fit_that_dies_or_hangs_costs_its_candidate_alone(binary, act, settings, cause):
    search = ATSFSearchCV(Spy(), {"act": ["first", act, "last"]}, cv=2, **settings)
    with pytest.warns(FitFailedWarning, match=f"1 of 3 candidates failed.*{cause}"):
        search.fit(numbered(binary[0]), binary[1])
    assert outcomes(search) == {"first": "finished", act: "failed", "last": "finished"}


def test_an_interrupt_leaves_a_usable_search_and_still_stops_the_caller(binary):
    X, y = numbered(binary[0]), binary[1]
    search = ATSFSearchCV(Spy(), {"act": [None, "interrupt"], "depth": [1, 3]})
    with pytest.raises(KeyboardInterrupt):
        search.fit(X, y)
    assert search.best_params_["act"] is None
    assert search.score(X, y) == Spy(**search.best_params_).fit(X, y).score(X, y)
    assert "cut short" in search.summary()


def test_dask_gives_the_serial_result_though_a_worker_is_killed(binary, tmp_path):
    X, y, log = numbered(binary[0]), binary[1], tmp_path / "fits"
    space = {"depth": randint(1, 9), "leaf": randint(1, 20)}
    search = ATSFSearchCV(Spy(log=str(log), pause=0.01), space, n_iter=45, n_jobs=2, random_state=0)

    def kill_after_ten_fits(pid):
        while not log.exists() or len(log.read_text().splitlines()) < 10:
            time.sleep(0.005)
        os.kill(pid, signal.SIGKILL)

    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "local_directory": tmp_path}
    with LocalCluster(n_workers=2, threads_per_worker=1, **settings) as cluster, Client(cluster) as client:
        address, pid = client.run(os.getpid).popitem()
        threading.Thread(target=kill_after_ten_fits, args=[pid], daemon=True).start()
        with joblib.parallel_config(backend="dask"):
            on_dask = clone(search).fit(X, y)
            with pytest.raises(ValueError, match="fit_timeout cannot end a fit in a Dask worker"):
                clone(search).set_params(fit_timeout=5).fit(X, y)
        assert address not in client.nthreads()
    assert_same_search(on_dask, search.set_params(n_jobs=1, estimator__pause=0).fit(X, y))


def test_estimators_listed_in_the_space_keep_their_own_parameters_in_workers(binary):
    grid, model = {"m": [KNeighborsClassifier(k) for k in range(1, 60, 2)]}, Pipeline([("m", KNeighborsClassifier())])
    serial = assert_as_grid_search(model, grid, *binary)
    assert_same_search(
        clone(serial).set_params(fit_timeout=60, random_state=0).fit(*binary),
        serial.set_params(random_state=0).fit(*binary),
    )


def test_a_worker_that_loky_replaces_gets_its_data_again(binary, tmp_path):
    space, settings = {"act": [None, "leak", "after"]}, {"cv": ShuffleSplit(1), "race": None, "sacrificial": ()}
    search = ATSFSearchCV(Leaky(log=str(tmp_path / "pids")), space, fit_timeout=30, refit=False, **settings)
    assert set(outcomes(search.fit(numbered(binary[0]), binary[1])).values()) == {"finished"}
    assert len(set((tmp_path / "pids").read_text().split())) == 2


def test_workers_end_with_their_parent_even_in_native_code(tmp_path):
    code = """
import sys, atsf, numpy as np, tests.helpers
search = atsf.ATSFSearchCV(tests.helpers.Spy(log=sys.argv[1]), {"act": ["hang", None]}, cv=[([0, 1], [2, 3])], n_jobs=2)
search.fit(np.eye(4), np.arange(4) % 2)"""
    log = tmp_path / "fits"
    with subprocess.Popen(
        [sys.executable, "-c", code, log], cwd=Path(__file__).parents[2], stderr=subprocess.DEVNULL
    ) as parent:
        while parent.poll() is None and not (log.exists() and len(log.read_text().splitlines()) >= 2):
            time.sleep(0.01)
        children = psutil.Process(parent.pid).children()
        parent.kill()

    def alive():
        return [child for child in children if child.is_running() and child.status() != psutil.STATUS_ZOMBIE]

    for _ in range(300):
        time.sleep(0.05 * bool(alive()))
    left = alive()
    for child in left:
        child.kill()
    assert len(children) >= 2 and not left


@pytest.mark.parametrize("chosen", [None, 3])
def test_thread_limits_reach_workers_as_in_joblib(binary, monkeypatch, chosen):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    search = ATSFSearchCV(
        LGBMClassifier(n_estimators=2, verbose=-1), {}, scoring=thread_counts, refit=False, cv=2, n_jobs=2
    )
    with joblib.parallel_config("loky", inner_max_num_threads=chosen):
        results = search.fit(*binary).cv_results_
    share = chosen or max(joblib.cpu_count() // 2, 1)
    assert results["mean_test_blas"] == share >= results["mean_test_lightgbm"]


def test_on_dask_a_crash_fails_no_candidate_that_shared_its_worker(binary, tmp_path):
    space = [{"act": ["slow"], "pause": [1.0]}, {"act": ["die"]}]
    search = ATSFSearchCV(Spy(), space, cv=ShuffleSplit(1), race=None, sacrificial=(), refit=False, n_jobs=2)
    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "local_directory": tmp_path}
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0}),
        LocalCluster(n_workers=1, threads_per_worker=2, **settings) as cluster,
        Client(cluster),
        joblib.parallel_config(backend="dask"),
        pytest.warns(FitFailedWarning, match="1 of 2 candidates failed.*WorkerDied"),
    ):
        search.fit(numbered(binary[0]), binary[1])
    assert outcomes(search) == {"slow": "finished", "die": "failed"}

"""Kills a checkpointed search at random moments, and resumes it. It forks, so it runs as a process of its own."""

import os
import signal
import sys
import time
from pathlib import Path

import numpy as np
from scipy.stats import randint
from sklearn.datasets import make_classification

from atsf import NSGA2, ATSFSearchCV
from tests.helpers import Spy, assert_same_search, numbered

X, y = make_classification(150, 6, flip_y=0.1, random_state=0)


def search(folder):
    folder.mkdir(exist_ok=True)
    space, settings = {"depth": randint(1, 9), "leaf": randint(1, 20)}, {"n_iter": 12, "cv": 3, "random_state": 0}
    model = Spy(log=str(folder / "fits"))
    search = ATSFSearchCV(model, space, optimizer=NSGA2(6, 6), refit=False, checkpoint=folder / "saved", **settings)
    return search.fit(numbered(X), y)


def fits(folder):
    return (folder / "fits").read_text().splitlines() if (folder / "fits").exists() else []


def main(root, n_kills=20):
    unbroken, rng = search(root / "unbroken"), np.random.default_rng(0)
    needed, kills = fits(root / "unbroken"), 0
    for attempt in range(10 * n_kills):
        folder, fits_before_kill = root / str(attempt), rng.integers(len(needed))
        if not (child := os.fork()):
            try:
                search(folder)
            finally:
                os._exit(0)
        while len(fits(folder)) < fits_before_kill:
            time.sleep(0.001)
        time.sleep(rng.uniform(0, 0.01))  # which may land in a fit or in a commit
        os.kill(child, signal.SIGKILL)
        kills += os.WIFSIGNALED(os.waitpid(child, 0)[1])
        assert_same_search(search(folder), unbroken)
        assert set(fits(folder)) == set(needed)
        assert len(fits(folder)) <= len(needed) + 1
        if kills == n_kills:
            break
    print(kills)


if __name__ == "__main__":
    main(Path(sys.argv[1]))

"""What the studies of floors and of estimates share: learners, and rows that come in groups or in time."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from sklearn.model_selection import GroupKFold, TimeSeriesSplit
from sklearn.pipeline import Pipeline

from atsf import ATSFSearchCV
from benchmarks.harness import Options
from benchmarks.learners import learners
from benchmarks.runs import Case
from benchmarks.suite import MOST_TEST_ROWS, QUICK, REPORT, TUNING, Problem, Sets, problem

RUNS = 100
_BLENDED = "logistic", "svm", "extra trees"


def sets_of(options: Options) -> Sets:
    """The sets to report on, or from split 100 those to tune on."""
    return QUICK if options.quick else TUNING if options.first_split else REPORT


def taking_turns(options: Options, datasets: Sequence[str], names: Sequence[str], runs: int = RUNS) -> Iterator[Case]:
    """Runs that go through every pairing of a data set and a learner."""
    seeds = range(options.first_split, options.first_split + (1 if options.quick else options.splits or runs))
    for seed, (learner, dataset) in zip(seeds, itertools.cycle(itertools.product(names, datasets))):
        yield {"learner": learner, "dataset": dataset, "seed": seed}


def search_for(learner: str, data: Problem, seed: int, **settings: Any) -> Any:
    """An unfitted search over a learner's default space. ``"ensemble"`` blends three families."""
    settings = {"cv": data.splits, "random_state": seed, **settings}
    if learner != "ensemble":
        known = learners()[learner]
        return ATSFSearchCV(
            *known.search_for(data.y.dtype.kind != "f", False), n_iter=16 if known.slow else 60, **settings
        )
    pairs = [learners()[name].search_for(True, False) for name in _BLENDED]
    space = [{"model": [model]} | {f"model__{name}": v for name, v in own.items()} for model, own in pairs]
    return ATSFSearchCV(Pipeline([("model", pairs[0][0])]), space, n_iter=24, ensemble=True, **settings)


def _visits(rng: np.random.Generator, rows: int, classes: bool) -> Problem:
    """Each person has four rows, which share most of their features and much of their luck."""
    people = np.arange(rows + MOST_TEST_ROWS) // 4
    X = rng.normal(size=(people[-1] + 1, 6))[people] + 0.4 * rng.normal(size=(len(people), 6))
    y = X[:, 0] + X[:, 1] * X[:, 2] / 2 + 0.7 * rng.normal(size=people[-1] + 1)[people] + 0.4 * rng.normal(size=len(X))
    y = (y > 0.5).astype(int) if classes else y
    splits = list(GroupKFold(5).split(X[:rows], groups=people[:rows]))
    return Problem(X[:rows], X[rows:], y[:rows], y[rows:], splits, groups=people[:rows])


def _lognormal(rng: np.random.Generator, rows: int) -> Problem:
    X = rng.normal(size=(rows + MOST_TEST_ROWS, 6))
    y = np.exp(0.6 * X[:, 0] + 0.3 * X[:, 1] + 0.8 * rng.normal(size=len(X)))
    return problem("outliers", 0, rows)._replace(X=X[:rows], X_test=X[rows:], y=y[:rows], y_test=y[rows:])


def _next_period(name: str, rng: np.random.Generator, seed: int, rows: int) -> Problem:
    """The test rows are the period after the last split's, and as long."""
    size = rows // 6
    if name == "Chicago":
        data = problem(name, seed, rows)
        return data._replace(X_test=data.X_test[:size], y_test=data.y_test[:size])
    X, spells = rng.normal(size=(rows + size, 4)), rng.lognormal(0, 0.5, rows)[np.arange(rows + size) // 70]
    y = X[:, 0] + np.sin(2 * X[:, 1]) + spells * rng.normal(size=len(X))
    return Problem(X[:rows], X[rows:], y[:rows], y[rows:], list(TimeSeriesSplit(5).split(X[:rows])))


def rows_of(name: str, seed: int, rows: int) -> Problem:
    """One of the suite's sets, or a generated one."""
    rng = np.random.default_rng(seed)
    if name in ("visits", "visits, numbers"):
        return _visits(rng, rows, name == "visits")
    if name in ("Chicago", "calm and rough spells"):
        return _next_period(name, rng, seed, rows)
    return _lognormal(rng, rows) if name == "lognormal" else problem(name, seed, rows)

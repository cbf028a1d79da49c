"""Problems with large test sets: the working-size suite, and generated ones that are built to mislead a race."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification, make_friedman1
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GroupKFold, KFold, StratifiedKFold, TimeSeriesSplit, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from data import load


class Sets(NamedTuple):
    """Data sets by their kind of target."""

    two_classes: list[str]
    more_classes: list[str]
    numbers: list[str]


TUNING = Sets(
    ["wa_churn", "Caravan", "HealthInsurance", "credit_data", "magic"],
    ["hpc_data", "statlog-landsat_train"],
    ["ames", "deliveries", "concrete"],
)
REPORT = Sets(
    ["lending_club", "nassCDS", "mlc_churn", "spambase", "adult_test"],
    ["letter", "waveform-noise"],
    ["diamonds", "stackoverflow", "Wage"],
)
QUICK = Sets(["rare class"], ["rare class"], ["outliers"])
MOST_TEST_ROWS = 10_000
_LEAKS = {"nassCDS": ["injSeverity", "caseid"], "Wage": ["wage"], "Chicago": ["date"]}


class Problem(NamedTuple):
    """Standardised training and test rows, with the splits and the weights that suit them."""

    X: np.ndarray
    X_test: np.ndarray
    y: np.ndarray
    y_test: np.ndarray
    splits: list[tuple[np.ndarray, np.ndarray]]
    weights: np.ndarray | None = None
    test_weights: np.ndarray | None = None
    groups: np.ndarray | None = None

    @property
    def fit_params(self) -> dict[str, Any]:
        """What goes to ``fit``."""
        given = {"sample_weight": self.weights, "groups": self.groups}
        return {name: value for name, value in given.items() if value is not None}


def _fine_pattern(rng: np.random.Generator, n: int) -> tuple[Any, Any]:
    """No signal shows in a subsample."""
    X = rng.uniform(size=(n, 2))
    return X, np.sin(22 * X[:, 0]) * np.cos(30 * X[:, 1]) + 0.5 * rng.normal(size=n)


def _coarse_and_fine(rng: np.random.Generator, n: int) -> tuple[Any, Any]:
    """A subsample shows a clear signal, but only the part of it that simple models catch."""
    X, fine = _fine_pattern(rng, n)
    return X, (3 * (X[:, 0] - 0.5) + 1.5 * fine > 0).astype(int)


def _weak_signal(rng: np.random.Generator, n: int) -> tuple[Any, Any]:
    """The best models are so heavily regularised that they learn nothing from a subsample."""
    X = rng.normal(size=(n, 10))
    return X, 0.3 * np.sign(X[:, 0]) + 0.2 * np.sign(X[:, 1]) + rng.normal(size=n)


def _outliers(rng: np.random.Generator, n: int) -> tuple[Any, Any]:
    """A few wild targets swell every standard error, and sway whichever fold holds them."""
    X, y = make_friedman1(n, noise=0.5, random_state=int(rng.integers(2**31)))
    return X, y + 60 * (rng.random(n) < 0.004)


def _rare_class(rng: np.random.Generator, n: int) -> tuple[Any, Any]:
    """One fold holds only a handful of positives."""
    X, y = make_classification(n, 12, n_informative=6, weights=[0.95], random_state=int(rng.integers(2**31)))
    return X, y


def _growing(rng: np.random.Generator, n: int) -> tuple[Any, Any]:
    """In time order, so that the first splits are too small for the models that do best in the end."""
    X, y = make_friedman1(n, noise=2, random_state=int(rng.integers(2**31)))
    return X, y


MISLEADING: dict[str, Callable[[np.random.Generator, int], tuple[Any, Any]]] = {
    "fine pattern": _fine_pattern,
    "coarse and fine": _coarse_and_fine,
    "weak signal": _weak_signal,
    "outliers": _outliers,
    "rare class": _rare_class,
    "growing": _growing,
}


@cache
def _table(name: str) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """A set as numbers, with any groups. Of two classes, the rarer is 1."""
    X, y = load(name)
    groups = X.pop("id").to_numpy() if name == "rwm5yr" else None
    if isinstance(X, pd.DataFrame):
        X = pd.get_dummies(X.drop(columns=_LEAKS.get(name, [])), dtype=float).to_numpy(dtype=float)
    if name in (*TUNING.numbers, *REPORT.numbers, "rwm5yr", "Chicago"):
        return X, np.asarray(np.log(y) if name in ("ames", "diamonds") else y, dtype=float), groups
    codes = np.unique(np.asarray(y), return_inverse=True)[1]
    return X, np.argsort(np.argsort(-np.bincount(codes)))[codes], groups


def problem(name: str, seed: int, rows: int, weighted: bool = False) -> Problem:
    """Train on ``rows`` rows, or on 65% of a set that has too few, and test on up to 10,000 others."""
    rng = np.random.default_rng(seed)
    X, y, groups = (*MISLEADING[name](rng, rows + MOST_TEST_ROWS), None) if name in MISLEADING else _table(name)
    rows, classes = rows if name in MISLEADING else min(rows, int(0.65 * len(y))), y.dtype.kind != "f"
    cv: Any = (StratifiedKFold if classes else KFold)(5, shuffle=True, random_state=seed)
    if name in ("Chicago", "growing"):
        start = int(rng.integers(len(y) - rows - 1500)) if name == "Chicago" else 0
        train, test, cv = np.arange(start, start + rows), np.arange(start + rows, len(y)), TimeSeriesSplit(5)
    elif groups is not None:
        order = np.argsort(rng.random(groups.max() + 1)[groups], kind="stable")
        train, test, cv = order[:rows], order[rows:][groups[order[rows:]] != groups[order[rows - 1]]], GroupKFold(5)
    else:
        train, test = train_test_split(
            np.arange(len(y)), train_size=rows, stratify=y if classes else None, random_state=seed
        )
    test, groups = test[:MOST_TEST_ROWS], None if groups is None else groups[train]
    prepare = make_pipeline(SimpleImputer(strategy="median"), StandardScaler()).fit(X[train])
    weights = [rng.lognormal(0, 0.7, len(side)) if weighted else None for side in (train, test)]
    splits = list(cv.split(X[train], y[train], groups))
    X, X_test = (prepare.transform(X[side]) for side in (train, test))
    return Problem(X, X_test, y[train], y[test], splits, weights[0], weights[1], groups)

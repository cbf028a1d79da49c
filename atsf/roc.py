"""Tuning a classifier that has nothing to fit, from subsampled evaluations (Fieldsend and Everson 2008)."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.utils import check_random_state, indexable

from atsf.core.archive import LEAST_OF_CLASS, Archive, non_dominated
from atsf.core.checks import require, require_race
from atsf.core.containers import take
from atsf.core.metrics import RATES, Truth, rate_view
from atsf.core.space import Space
from atsf.core.values import is_between, is_count
from atsf.optimizers import get_optimizer
from atsf.optimizers.base import Observations
from atsf.problem.dataset import units_of
from atsf.problem.target import Classes, Target
from atsf.selection.choice import Choice
from atsf.selection.front import Front
from atsf.selection.models import Member
from atsf.selection.out_of_fold import OutOfFold, OwnMetric
from atsf.selection.scored_rows import Finalist, ScoredRows

type Classify = Callable[[dict[str, Any], Any], Any]


class _Sampler:
    """Classifies stratified bootstrap samples, and counts the rows."""

    def __init__(self, classify: Classify, X: Any, y: np.ndarray, classes: Classes, rng: np.random.Generator) -> None:
        self.classify, self.X, self.classes, self.rng = classify, X, classes, rng
        self.by_class = [np.flatnonzero(y == label) for label in (0, 1)]
        self.labels = classes.labels.tolist()

    def sizes(self, share: float | None) -> list[int]:
        """The rows of each class in a sample."""
        if share is None:
            return [len(rows) for rows in self.by_class]
        return [max(round(share * len(rows)), min(len(rows), LEAST_OF_CLASS)) for rows in self.by_class]

    def error_rates(self, params: dict[str, Any], share: float | None) -> list[float]:
        """The false positive and false negative rates on a fresh sample, or with no share on all rows."""
        sizes = self.sizes(share)
        drawn = (rows[self.rng.integers(len(rows), size=n)] for rows, n in zip(self.by_class, sizes, strict=True))
        rows = np.concatenate(self.by_class if share is None else list(drawn))
        called = self.called(params, take(self.X, rows), len(rows))
        return [called[: sizes[0]].mean(), 1 - called[sizes[0] :].mean()]

    def called(self, params: dict[str, Any], X: Any, n: int) -> np.ndarray:
        """Which rows the classifier calls positive. It may answer with labels, or with True for positive."""
        answers = np.asarray(self.classify(params, X))
        if answers.shape != (n,):
            raise ValueError(f"classify must return one prediction for each of {n} rows, not shape {answers.shape}.")
        if answers.dtype == bool and self.classes.labels.dtype != bool:
            return answers.view(np.uint8)
        positive = answers == self.labels[1]
        if not (known := positive | (answers == self.labels[0])).all():
            odd = answers[~known].tolist()[0]
            raise ValueError(
                f"classify returned {odd!r}. It must return the labels {self.labels}, or True for positive."
            )
        return np.asarray(positive).view(np.uint8)


def optimize_roc(
    classify: Classify,
    space: Any,
    X: Any,
    y: Any,
    *,
    max_samples: int,
    subsample: float | Callable[[int], float] | None = 0.2,
    race: float | None = 0.8,
    optimizer: Any = "evolution_strategy",
    pos_label: Any = None,
    callback: Callable[[int, Archive], Any] | None = None,
    random_state: Any = None,
) -> Front:
    """Find the ROC front of a classifier that has nothing to fit, such as an alarm rule or a network's weights.

    Each candidate is tried on a small bootstrap sample, and kept while it is probably not dominated. At the end the
    archive is assessed on all rows, which costs ``len(y)`` more rows for each entry, beyond ``max_samples``.

    Parameters
    ----------
    classify : callable
        ``classify(params, rows)`` returns a label for each row, or True for the positive class.
    space : dict or list of dicts
        As ``param_grid``. A :class:`RealVector` declares an unbounded vector.
    X, y
        The rows, in any container, and their two classes.
    max_samples : int
        The most rows to classify during the search.
    subsample : float, callable or None, default=0.2
        Each sample's share of the rows; each class gets at least 20. A callable gives the share from the number of
        rows classified so far. None uses all rows, undrawn.
    race : float or None, default=0.8
        An entry goes once it is dominated with this probability. None takes measured rates as exact.
    optimizer : str or optimiser, default="evolution_strategy"
    pos_label : label, optional
        As in :class:`ATSFSearchCV`.
    callback : callable, optional
        Called after each generation with the rows classified so far and the archive, whose items are parameters.
    random_state : int or RandomState, optional

    Returns
    -------
    Front
        Its figures are measured on the rows that guided the search, so they flatter a rule with many parameters.

    Examples
    --------
    >>> from scipy.stats import uniform
    >>> readings = np.random.default_rng(0).normal(size=2000) + np.repeat([0, 3], 1000)
    >>> front = optimize_roc(lambda p, rows: rows > p["limit"], {"limit": uniform(-2, 7)}, readings,
    ...                      np.repeat([0, 1], 1000), max_samples=50_000, random_state=0)
    >>> 1 < front.pick(min_sensitivity=0.9).params["limit"] < 2
    True
    """
    require(callable(classify), "classify", classify, "a function of (params, rows)")
    require(is_count(max_samples), "max_samples", max_samples, "a whole number of rows")
    require_race(race)
    X, y = indexable(X, y)
    target, searched = Target.of(y, "classifier", pos_label), Space(space)
    if target.classes is None or target.values is None or len(target.classes) != 2:
        raise ValueError(
            "optimize_roc needs one column with two classes. For one against the rest, pass y == that_class."
        )
    seed = int(check_random_state(random_state).randint(2**31))
    rng = np.random.default_rng(seed)
    sampler = _Sampler(classify, X, target.values, target.classes, rng)
    run, archive, used = get_optimizer(optimizer).start(searched, rng), Archive(1 - (race or 0.8)), 0
    while True:
        share = subsample(used) if callable(subsample) else subsample
        require(share is None or is_between(share, 1e-12, 1), "subsample", share, "a share above 0 and at most 1")
        sizes = sampler.sizes(share)
        require(
            used or max_samples >= sum(sizes), "max_samples", max_samples, f"at least one sample, {sum(sizes)} rows"
        )
        points = run.ask()[: (max_samples - used) // sum(sizes)]
        if not len(points):
            return _reassess(sampler, list(archive), target, seed)
        rates = []
        for point, params in zip(points, searched.decode(points), strict=True):
            rates.append(sampler.error_rates(params, share))
            archive.add(_Params(params, point), rates[-1], math.inf if race is None else sizes)
        used, n = used + len(points) * sum(sizes), len(points)
        held = np.array([params.point for params in archive])
        run.tell(Observations(points, np.array(rates), np.zeros((n, 0)), np.zeros(n), 0.0, held, archive.rates))
        if callback:
            callback(used, archive)


class _Params(dict[str, Any]):
    """Parameters that remember their encoded point."""

    def __init__(self, params: dict[str, Any], point: np.ndarray) -> None:
        super().__init__(params)
        self.point = point


def _reassess(sampler: _Sampler, entries: list[_Params], target: Target, seed: int) -> Front:
    """Evaluate the archive on all rows, holding predictions only for the entries that are not dominated there."""
    assert target.values is not None
    n = len(target.values)
    truth = Truth(target.values, np.ones(n), 2)
    kept: dict[tuple[float, ...], tuple[dict[str, Any], Finalist]] = {}
    for params in entries:
        called = sampler.called(params, sampler.X, n)
        counts = truth.counts(called)
        metrics = {name: float(RATES[name](counts)) for name in ("sensitivity", "specificity", "precision")}
        metrics |= {"score": float(RATES["balanced_accuracy"](counts)), "error": 1 - float(RATES["accuracy"](counts))}
        kept.setdefault((-metrics["sensitivity"], -metrics["specificity"]), (dict(params), Finalist(metrics, called)))
        kept = {key: kept[key] for key, stays in zip(kept, non_dominated(np.array(list(kept))), strict=True) if stays}
    settings, finalists = zip(*sorted(kept.values(), key=lambda pair: -pair[1].metrics["score"]), strict=True)
    units = units_of(np.arange(n), seed)
    rows = ScoredRows(
        target.classes, truth, units, int(units.max()) + 1, np.zeros(n, np.uint8), False, 1.0, seed, np.arange(n)
    )
    paired = rows.paired(partial(rate_view, RATES["balanced_accuracy"]), [finalist.predicted for finalist in finalists])
    own = dict.fromkeys(
        ("score", "balanced_accuracy"), OwnMetric("balanced_accuracy", paired, rate="balanced_accuracy")
    )
    oof = OutOfFold(rows, list(finalists), own)
    members = [Member(oof, None, params, i, Choice(i)) for i, params in enumerate(settings)]
    return Front(members, members, ["sensitivity", "specificity"])

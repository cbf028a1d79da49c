"""What boosters have in common: a fit can follow its loss on a fold's test rows, and be cut back to where it turned."""

import math
import time
from bisect import bisect_right
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import loguniform
from sklearn.base import is_classifier

from atsf.core.containers import n_rows, take
from atsf.core.values import is_between
from atsf.fitters.base import Step
from atsf.fitters.fold import Fold
from atsf.fitters.ranges import counts
from atsf.fitters.responses import Responses
from atsf.fitters.tree_ensembles import TreeEnsemble
from atsf.problem.jobs import Curve

_BEYOND = 1.2  # times the best round: a curve is flatter after its turn than before, and the refit has more rows
_NEAR = 0.9  # times the best round, from which the rounds that it has grown will do, and spare a second fit
_PATIENCE = 4  # divided by the learning rate, the rounds without a gain after which a curve has turned
_HOPE = 5  # times what the last quarter of its rounds gained, a fit may still gain; a loss that falls as 1/n gains 3
_LEAST_WINDOW = 10  # rounds
_TRIAL = 0.1  # of its cutoff, over which a fit's pace is measured


class TooSlow(Exception):
    """A fit gave up. The argument is the further seconds that its fewest rounds would have taken."""


class Held(NamedTuple):
    """The test rows that a fit watches."""

    y: Any
    weights: Any  # or None
    rows: Any = None  # their places among the fold's test rows


@dataclass
class Watcher:
    """Follows a fit's loss round by round, and says when to stop."""

    metric: str | None  # None for the booster's own
    patience: int
    deadline: float = math.inf
    bar: float = math.inf  # a fit that cannot get below this loss is not worth going on with
    fewest: int = 1  # rounds; a fit that stopped sooner would have to be made again
    expected: float = 0  # about the rounds at which it should end
    cutoff: float = math.inf  # seconds, for the fewest rounds
    lowest: list[float] = field(default_factory=list)  # the loss, by each round
    best: int = 1  # the round at which it was lowest
    lacks: float = 0.0  # seconds, once it has given up
    _start: float = field(default_factory=lambda: time.perf_counter())
    _first_round: float = 0.0  # when that ended, and with it the setting up

    def is_late(self) -> bool:
        """Whether the time is up."""
        return time.perf_counter() > self.deadline

    def stops(self, value: float, is_gain: bool) -> bool:
        """Take the next round's value, which is a loss, or a share such as AUC that should rise."""
        lowest, loss = self.lowest, 1 - value if is_gain else value
        improves = not lowest or loss < lowest[-1]
        lowest.append(loss if improves else lowest[-1])
        self.best, window = len(lowest) if improves else self.best, max(len(lowest) // 4, _LEAST_WINDOW)
        hopeless = len(lowest) > window and lowest[-1] - _HOPE * (lowest[-1 - window] - lowest[-1]) > self.bar
        if len(lowest) < self.fewest:
            return self._gives_up()
        return hopeless or len(lowest) >= self.best + self.patience or self.is_late()

    def _gives_up(self) -> bool:
        """This is decided once and early, as little would be saved later."""
        now, grown = time.perf_counter(), len(self.lowest)
        if grown == 1:
            self._first_round = now
        elif (trial := now - self._first_round) >= _TRIAL * self.cutoff:
            rest = trial / (grown - 1) * (self.fewest - grown)
            self.lacks, self.cutoff = rest * (now - self._start + rest > self.cutoff), math.inf
        return self.lacks > 0


class Reading(NamedTuple):
    """What a fit that followed its curve found."""

    rounds: int  # the allowed number that is nearest to the best
    lowest: float | None  # of its loss, where the library lets it be followed
    cut_short: bool  # whether the clock stopped it
    slope: float  # if so, the share of its loss that the last quarter of its rounds took off
    responses: Responses | None  # at that number, if it grew so many


class Turned(NamedTuple):
    """A fit that has followed its curve."""

    model: Any
    best: int
    grown: int


class Boosting(TreeEnsemble):
    """Gradient boosting, from any library."""

    default_rounds = 100
    curves: Mapping[str | None, Any] = {}  # the library's name for each curve that it can follow
    implied: Mapping[str, Any] = {}  # what the engine takes for parameters that the estimator leaves unset
    shapes: Mapping[str, tuple[Any, ...]] = {}  # middling, large and small trees, of which one suits most tables

    @property
    def rounds_names(self) -> Collection[str]:
        """The parameters that may give the number of rounds, the usual one first."""
        return (self.size_parameter,)

    def rounds_name(self, params: dict[str, Any]) -> str:
        """The one that an estimator with these parameters goes by."""
        return next((name for name in self.rounds_names if name in params), next(iter(self.rounds_names)))

    def patience(self, params: dict[str, Any]) -> int | None:
        """After how many rounds without a gain it is set to stop, given a validation set."""
        return None

    def follows(self, step: Step, metric: str | None, n_rows: int) -> bool:
        """Whether :meth:`fit_to_turn` can follow a curve."""
        return metric in self.curves

    def fit_to_turn(self, step: Step, fold: Fold, held: Held, watcher: Watcher) -> Turned:
        """Fit a step until its curve has turned."""
        raise NotImplementedError

    def read_curve(self, step: Step, fold: Fold, curve: Curve, held: Held) -> Reading:
        """Find the rounds at which a step does best on a fold's test rows."""
        y, rate = held.y, step.params.get("learning_rate", 0)
        patience = curve.patience or int(np.clip(_PATIENCE / rate if is_between(rate, 1e-9, 1) else 30, 20, 150))
        deadline = time.perf_counter() + curve.seconds
        watcher = Watcher(curve.metric, patience, deadline, curve.bar, curve.allowed[0], curve.expected, curve.cutoff)
        classes, rows = None, np.arange(n_rows(y) or 0)
        if is_classifier(step.template):  # classes go by number: LightGBM 4.7 does not encode a validation set's
            (classes, codes), y = fold.labels(), np.ravel(y)
            rows = np.flatnonzero(np.isin(y, classes))  # a class that it never saw has no curve
            fold, y = replace(fold, y=codes), np.searchsorted(classes, y)
        model, best, grown = self.fit_to_turn(step, fold, Held(take(y, rows), take(held.weights, rows), rows), watcher)
        if watcher.lacks:
            raise TooSlow(watcher.lacks)
        rounds, lowest = curve.nearest(min(round(_BEYOND * best), grown)), min(watcher.lowest, default=None)
        stopped = grown - best < patience  # by the clock or the bar, before it had turned
        cut_short = stopped and watcher.is_late()
        slope = 1 - lowest / watcher.lowest[len(watcher.lowest) * 3 // 4] if cut_short and lowest else 0.0
        if rounds > grown >= curve.allowed[0]:
            within = curve.allowed[bisect_right(curve.allowed, grown) - 1]
            rounds = within if stopped or within >= _NEAR * best else rounds
        if rounds > grown:
            return Reading(rounds, lowest, cut_short, slope, None)
        own = self.truncated(model, fold.X_test, rounds)
        answers = Responses.of_average(
            step.template, classes, own.methods["predict" if classes is None else "predict_proba"]
        )
        answers.methods |= {name: own.methods[name] for name in own.methods.keys() & {"decision_function"}}
        answers.approximate = own.approximate
        return Reading(rounds, lowest, cut_short, slope, answers)

    def rounds_space(self) -> dict[str, Any]:
        """The part of the default space that every booster has."""
        return {self.size_parameter: counts(30, 300), "learning_rate": loguniform(0.02, 0.3)}

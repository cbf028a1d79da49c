"""What goes to a worker, and what comes back."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from atsf.core.space import Key, Setting


class Portion(NamedTuple):
    """What one fit gets: a split, and a share of its training rows."""

    split: int
    share: float = 1.0


type Portions = tuple[Portion, ...]
SACRIFICIAL = Portion(-1)  # the sacrificial fit, on shuffled labels
UNTUNED = Setting({}, (("", "untuned"),))  # the estimator as it was given


class Allowance(NamedTuple):
    """What is planned for a booster's first fit."""

    seconds: float  # on a whole split
    rounds: float = 0  # about where it should end, if that is known


class Curve(NamedTuple):
    """Asks a booster's fit to choose its rounds by the split's test rows."""

    name: str  # of the parameter
    allowed: Sequence[int]  # in order
    metric: str | None  # None for the booster's own loss
    patience: int | None  # the rounds without a gain after which it has turned; None to go by the learning rate
    seconds: float = math.inf  # after which the fit stops growing
    bar: float = math.inf  # the loss that it must have a hope of reaching
    expected: float = 0  # about the rounds at which it should end, if that is known
    cutoff: float = math.inf  # seconds; it gives up if its pace shows that the fewest rounds would take longer

    def nearest(self, rounds: int) -> int:
        """The allowed number that is nearest by ratio."""
        place = bisect_left(self.allowed, rounds)
        return min(self.allowed[max(place - 1, 0) : place + 1], key=lambda allowed: abs(math.log(allowed / rounds)))


class Job(NamedTuple):
    """One fit."""

    setting: Setting
    portion: Portion
    context: Any = None  # for the callbacks of ``set_callbacks``, if there are any
    exact: bool = False  # whether it must have GridSearchCV's scores, even under a race
    curve: Curve | None = None  # with one, the setting has the most rounds that are allowed
    audit: bool = False  # whether it only checks a finalist's figures

    @property
    def is_users(self) -> bool:
        """Whether the user asked for this fit. Sacrificial fits, audits and the untuned baseline are atsf's own."""
        return not self.audit and self.portion != SACRIFICIAL and self.setting.key != UNTUNED.key

    @property
    def key(self) -> tuple[Key, Portion, bool]:
        """Equal for jobs that ask for the same fit."""
        return self.setting.key, self.portion, self.curve is not None

    def limited(self, allowance: Allowance, bar: float, cutoff: float) -> Job:
        """If it reads a curve, with limits. A user's own stopping has no bar."""
        if self.curve is None:
            return self
        bar = math.inf if self.curve.patience or not self.curve.metric else bar
        seconds = allowance.seconds * self.portion.share
        curve = self.curve._replace(seconds=seconds, bar=bar, expected=allowance.rounds, cutoff=cutoff)
        return self._replace(curve=curve)

    def settled(self, rounds: int | None) -> Job:
        """The plain job whose outcome this one gave, once it has read its rounds."""
        if self.curve is None or rounds is None:
            return self._replace(curve=None)
        name, (params, key) = self.curve.name, self.setting
        key = tuple((own, repr(rounds) if own == name else token) for own, token in key)
        return self._replace(setting=Setting(params | {name: rounds}, key), curve=None)


@dataclass
class Outcome:
    """The result of one fit, on its split's test rows."""

    scores: dict[str, float] = field(default_factory=dict)
    train_scores: dict[str, float] = field(default_factory=dict)
    objectives: dict[str, float] = field(default_factory=dict)
    predicted: np.ndarray | None = None  # class numbers, or real values
    response: np.ndarray | None = None  # the positive class's probability or margin; of many, each class's
    response_method: str | None = None
    margin: np.ndarray | None = None  # kept beside a probability, where a ranking scorer or a calibration reads it
    fit_time: float = 0.0
    score_time: float = 0.0
    plain_time: float = 0.0  # about what the estimator's own fit would take on these rows
    plain_score_time: float = 0.0  # and what scoring would take, with no work shared
    rounds: int | None = None  # as read off the curve
    lowest: float | None = None  # of that curve
    cut_short: bool = False  # whether the clock stopped it before it had turned
    slope: float = 0.0  # if so, the share of its loss that the last quarter of its rounds took off
    would_take: float = 0.0  # seconds, by its pace, if it gave up for that reason and so has no result
    stopped: dict[str, float] = field(default_factory=dict)  # what a validation set decided for a booster
    approximate: bool = (
        False  # whether the estimator's own fit might score otherwise, by its random stream or tolerance
    )
    error: str | None = None
    transient: bool = False  # whether the machine caused an error, so that another try might succeed
    warnings: list[tuple[str, str]] = field(default_factory=list)  # the category's dotted name, and the text

    @property
    def seconds(self) -> float:
        """The time that the job took."""
        return self.fit_time + self.score_time

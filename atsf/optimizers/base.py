"""The ask/tell interface. Optimisers see points in the unit cube and losses, and know nothing of scikit-learn."""

from collections.abc import Callable
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from atsf.core.space import Space

WORST = 1e30  # stands for a loss that is unknown or infinite, where arithmetic needs a number


class History(NamedTuple):
    """Every point so far, dropped or not, by the main score alone."""

    points: np.ndarray
    losses: np.ndarray  # beyond the leader's on the same splits; infinite where there is none
    completeness: np.ndarray  # the share of a full evaluation that each rests on
    seconds: np.ndarray | None  # of one fit; None without a time limit, where the clock must have no say


class Observations(NamedTuple):
    """What became of one generation. Every loss is to be minimised."""

    points: np.ndarray
    beneficial: np.ndarray  # one row for each point
    sacrificial: np.ndarray
    shortfall: np.ndarray  # 0 if evaluated in full; else how far it trailed the leader, and infinite if it failed
    beta: float  # the weight of the sacrificial losses
    archive_points: np.ndarray
    archive_losses: np.ndarray
    history: Callable[[], History] | None = None


class Run(Protocol):
    """One optimisation under way."""

    def ask(self) -> np.ndarray:
        """The next generation of points."""

    def tell(self, observations: Observations) -> None:
        """Learn from a generation. Its points may be fewer than were asked for, or moved."""


@runtime_checkable
class Optimizer(Protocol):
    """The settings of an optimiser."""

    def start(self, space: Space, rng: np.random.Generator) -> Run:
        """Begin a run that draws only from ``rng``."""

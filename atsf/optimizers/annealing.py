"""Simulated annealing on the weighted sum of the objectives."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from atsf.core.checks import require
from atsf.core.space import Space, reflect
from atsf.core.values import is_between, is_count
from atsf.optimizers.base import WORST, History, Observations, Run
from atsf.optimizers.surrogate import Surrogate

_SCREENED = 25  # neighbours that the surrogate sees, for each that it chooses


@dataclass(frozen=True)
class Annealing:
    """Minimise the sum of the beneficial losses plus ``sacrificial_weight`` times the sum of the sacrificial ones.

    Parameters
    ----------
    n_initial : int, default=16
        Space-filling points; the walk starts at the best, and their spread sets the temperature.
    n_neighbors : int, default=4
        Neighbours proposed at each step. They are evaluated together.
    step : float, default=0.25
        The first step's standard deviation, as a share of each range. It shrinks to a fifth of that.

    Examples
    --------
    >>> optimizer = Annealing(step=0.1)
    """

    n_initial: int = 16
    n_neighbors: int = 4
    step: float = 0.25

    def __post_init__(self) -> None:
        require(is_count(self.n_initial), "n_initial", self.n_initial, "a whole number from 1")
        require(is_count(self.n_neighbors), "n_neighbors", self.n_neighbors, "a whole number from 1")
        require(is_between(self.step, 1e-9, 1), "step", self.step, "above 0 and at most 1")

    def start(self, space: Space, rng: np.random.Generator) -> Run:
        """Begin a run."""
        return _Run(self, space, rng)


class _Run:
    def __init__(self, settings: Annealing, space: Space, rng: np.random.Generator) -> None:
        self.settings, self.space, self.rng = settings, space, rng
        self.point: np.ndarray | None = None
        self.losses = np.zeros(2)  # the current point's beneficial and sacrificial sums; beta may change
        self.heat = 0.0
        self.steps = 0
        self.history: Callable[[], History] | None = None
        self.surrogate = Surrogate.for_space(space)

    def ask(self) -> np.ndarray:
        if self.point is None:
            return self.space.sample(self.settings.n_initial, self.rng)
        n = self.settings.n_neighbors
        if self.surrogate is None or self.history is None:
            return self._neighbors(self.point, n)
        return self.surrogate.choose(self._neighbors(self.point, _SCREENED * n), n, self.history())

    def _neighbors(self, point: np.ndarray, n: int) -> np.ndarray:
        shape = n, self.space.n_dims
        # The step reaches its floor after ten moves, which is about what the default 60 candidates allow.
        width = self.settings.step * max(0.85**self.steps, 0.2)
        moved = reflect(point + width * self.rng.normal(size=shape))
        choices = np.where(self.rng.random(shape) < width, self.rng.random(shape), point)
        return np.where(self.space.categorical, choices, moved)

    def tell(self, observations: Observations) -> None:
        self.history = observations.history
        weights = np.array([1, observations.beta])
        losses = np.column_stack([observations.beneficial.sum(axis=1), observations.sacrificial.sum(axis=1)])
        # A dropped point has no full losses: it stands above the current point by its shortfall.
        dropped = observations.shortfall > 0
        losses[dropped] = self.losses + np.outer(np.minimum(observations.shortfall[dropped], WORST), [1, 0])
        energies = np.nan_to_num(losses @ weights, nan=np.inf)
        if self.point is None:
            if dropped.all():
                return
            gaps = np.where(dropped, observations.shortfall, energies - energies[~dropped].min())
            self.heat = float(np.median(gaps[np.isfinite(gaps)])) / 2
            best = int(np.argmin(np.where(dropped, np.inf, energies)))
        else:
            self.steps += 1
            best = int(np.argmin(energies))
            allowed_rise = -self.heat * 0.7**self.steps * math.log(1 - self.rng.random())  # Metropolis's rule
            if energies[best] - self.losses @ weights > allowed_rise:
                return
        self.point, self.losses = observations.points[best], losses[best]

"""The select and vary steps of Fieldsend and Everson's (1+1) evolution strategy (their Algorithm 1)."""

from dataclasses import dataclass

import numpy as np

from atsf.core.checks import require
from atsf.core.dimensions import from_real, to_real
from atsf.core.space import Space, reflect
from atsf.core.values import is_between, is_count
from atsf.optimizers.base import Observations, Run


@dataclass(frozen=True)
class EvolutionStrategy:
    """Copy a member of the archive and perturb it, one candidate at a time. The defaults are the paper's.

    Parameters
    ----------
    n_initial : int, default=10
        Points that seed the archive.
    mutation_rate : float, default=0.2
        The chance that each coordinate changes. At least one always does.
    width : float, default=0.8
        The scale of the Laplace noise on a :class:`~atsf.RealVector`. A bounded parameter moves by a quarter of
        this, as a share of its range.

    Examples
    --------
    >>> optimizer = EvolutionStrategy(width=0.4)
    """

    n_initial: int = 10
    mutation_rate: float = 0.2
    width: float = 0.8

    def __post_init__(self) -> None:
        require(is_count(self.n_initial), "n_initial", self.n_initial, "a whole number from 1")
        require(is_between(self.mutation_rate, 0, 1), "mutation_rate", self.mutation_rate, "from 0 to 1")
        require(is_between(self.width, 1e-9, 1e9), "width", self.width, "above 0")

    def start(self, space: Space, rng: np.random.Generator) -> Run:
        """Begin a run."""
        return _Run(self, space, rng)


class _Run:
    def __init__(self, settings: EvolutionStrategy, space: Space, rng: np.random.Generator) -> None:
        self.settings, self.space, self.rng = settings, space, rng
        self.points = self.losses = np.empty((0, 0))

    def ask(self) -> np.ndarray:
        if not len(self.points):
            return self.space.sample(self.settings.n_initial, self.rng)
        return self._vary(self._select())[None]

    def tell(self, observations: Observations) -> None:
        self.points, self.losses = observations.archive_points, observations.archive_losses

    def _select(self) -> np.ndarray:
        """The member nearest to a value drawn from the range of a random objective."""
        losses = self.losses[:, self.rng.integers(self.losses.shape[1])]
        distances = np.abs(losses - self.rng.uniform(losses.min(), losses.max()))
        return np.asarray(self.points[self.rng.choice(np.flatnonzero(distances == distances.min()))])

    def _vary(self, point: np.ndarray) -> np.ndarray:
        changes = self.rng.random(len(point)) < self.settings.mutation_rate
        if not changes.any():
            changes[self.rng.integers(len(point))] = True
        noise = self.rng.laplace(scale=self.settings.width, size=len(point))
        moved = np.where(self.space.unbounded, from_real(to_real(point) + noise), reflect(point + noise / 4))
        moved = np.where(self.space.categorical, self.rng.random(len(point)), moved)
        return np.where(changes, moved, point)

"""NSGA-II, from pymoo."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from atsf.core.checks import require
from atsf.core.space import Space
from atsf.core.values import is_count
from atsf.optimizers.base import WORST, History, Observations, Run
from atsf.optimizers.surrogate import Surrogate

_BROOD = 200


@dataclass(frozen=True)
class NSGA2:
    """NSGA-II from a space-filling start. Candidates that the race drops count as violating a constraint.

    Parameters
    ----------
    population_size : int, optional
        The size of the first generation, and of the population that breeds.
    n_offspring : int, optional
        The size of each later generation.

    Notes
    -----
    A space of up to three parameters, or of several branches, gets 40 and 20. A larger one needs more generations, so
    it gets 16, and then 8 or a quarter of the candidates so far. There a Gaussian process chooses most offspring from
    a larger brood.

    Examples
    --------
    >>> optimizer = NSGA2(population_size=25, n_offspring=25)
    """

    population_size: int | None = None
    n_offspring: int | None = None

    def __post_init__(self) -> None:
        for name, least in (("population_size", 2), ("n_offspring", 1)):
            size = getattr(self, name)
            require(size is None or is_count(size, least), name, size, f"a whole number from {least}, or None")

    def start(self, space: Space, rng: np.random.Generator) -> Run:
        """Begin a run."""
        return _Run(self, space, rng)


class _Run:
    def __init__(self, settings: NSGA2, space: Space, rng: np.random.Generator) -> None:
        self.settings, self.space, self.rng = settings, space, rng
        self.algorithm: Any = None
        self.history: Callable[[], History] | None = None
        self.surrogate = Surrogate.for_space(space)
        self.population_size = settings.population_size or (16 if self.surrogate else 40)

    def ask(self) -> np.ndarray:
        if self.algorithm is None:
            return self.space.sample(self.population_size, self.rng)
        if self.surrogate is None or self.history is None:
            return self._breed(self.settings.n_offspring or 20)
        history = self.history()
        n = self.settings.n_offspring or min(max(8, len(history.points) // 4), _BROOD // 4)
        brood = self._breed(max(_BROOD, 4 * n))
        # The rest go unscreened, as the surrogate knows nothing of the other objectives.
        return np.vstack([self.surrogate.choose(brood[n // 8 :], n - n // 8, history), brood[: n // 8]])

    def _breed(self, n: int) -> np.ndarray:
        self.algorithm.n_offsprings = n
        points = self.algorithm.ask().get("X")
        # A small step means nothing among unordered values, so those mutate by a fresh draw, about one time in seven.
        redraw = self.space.categorical & (self.rng.random(points.shape) < 0.15)
        return np.where(redraw, self.rng.random(points.shape), points)

    def tell(self, observations: Observations) -> None:
        from pymoo.core.individual import Individual  # pymoo is slow to import, and a grid never needs it
        from pymoo.core.population import Population

        # NaN could rank first.
        losses = np.nan_to_num(np.hstack([observations.beneficial, observations.sacrificial]), nan=WORST)
        violations = np.minimum(observations.shortfall, WORST)[:, None]
        self.history = observations.history
        if self.algorithm is None:
            self.algorithm = self._algorithm(losses.shape[1])
        rows = zip(observations.points, losses, violations, strict=True)
        self.algorithm.tell(infills=Population([Individual(X=x, F=f, G=g, CV=g) for x, f, g in rows]))

    def _algorithm(self, n_objectives: int) -> Any:
        from pymoo.algorithms.moo import nsga2
        from pymoo.core.problem import Problem
        from pymoo.core.termination import NoTermination
        from pymoo.operators.crossover.sbx import SBX
        from pymoo.operators.mutation.pm import PM

        # Wide operators suit a budget of tens of candidates. The space, not pymoo, removes duplicates.
        algorithm = nsga2.NSGA2(
            pop_size=self.population_size,
            crossover=SBX(eta=5, prob=0.9),
            mutation=PM(eta=8, prob=1.0, prob_var=0.5),
            eliminate_duplicates=False,
            output=None,
        )
        problem = Problem(n_var=self.space.n_dims, n_obj=n_objectives, n_ieq_constr=1, xl=0.0, xu=1.0)
        return algorithm.setup(problem, termination=NoTermination(), seed=int(self.rng.integers(2**32)))

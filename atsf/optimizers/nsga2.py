"""NSGA-II, from pymoo."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from atsf.core.checks import require
from atsf.core.space import Space
from atsf.core.values import is_count
from atsf.optimizers.base import Observations, Run


@dataclass(frozen=True)
class NSGA2:
    """NSGA-II from a space-filling start. Candidates that the race drops count as violating a constraint.

    Parameters
    ----------
    population_size : int, default=40
        The size of the first generation, and of the population that breeds.
    n_offspring : int, default=20
        The size of each later generation.

    Examples
    --------
    >>> optimizer = NSGA2(population_size=25, n_offspring=25)
    """

    population_size: int = 40
    n_offspring: int = 20

    def __post_init__(self) -> None:
        require(is_count(self.population_size, 2), "population_size", self.population_size, "a whole number from 2")
        require(is_count(self.n_offspring), "n_offspring", self.n_offspring, "a whole number from 1")

    def start(self, space: Space, rng: np.random.Generator) -> Run:
        """Begin a run."""
        return _Run(self, space, rng)


class _Run:
    def __init__(self, settings: NSGA2, space: Space, rng: np.random.Generator) -> None:
        self.settings, self.space, self.rng = settings, space, rng
        self.algorithm: Any = None

    def ask(self) -> np.ndarray:
        if self.algorithm is None:
            return self.space.sample(self.settings.population_size, self.rng)
        points = self.algorithm.ask().get("X")
        # A small step means nothing among unordered values, so those mutate by a fresh draw, about one time in seven.
        redraw = self.space.categorical & (self.rng.random(points.shape) < 0.15)
        return np.where(redraw, self.rng.random(points.shape), points)

    def tell(self, observations: Observations) -> None:
        from pymoo.core.individual import Individual  # pymoo is slow to import, and a grid never needs it
        from pymoo.core.population import Population

        losses = np.nan_to_num(
            np.hstack([observations.beneficial, observations.sacrificial]), nan=1e30
        )  # NaN can rank first
        violations = np.minimum(observations.shortfall, 1e30)[:, None]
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
            pop_size=self.settings.population_size,
            n_offsprings=self.settings.n_offspring,
            crossover=SBX(eta=5, prob=0.9),
            mutation=PM(eta=8, prob=1.0, prob_var=0.5),
            eliminate_duplicates=False,
            output=None,
        )
        problem = Problem(n_var=self.space.n_dims, n_obj=n_objectives, n_ieq_constr=1, xl=0.0, xu=1.0)
        return algorithm.setup(problem, termination=NoTermination(), seed=int(self.rng.integers(2**32)))

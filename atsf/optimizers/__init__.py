"""Optimisers, behind one ask/tell interface."""

from typing import Any

from atsf.core.checks import unknown
from atsf.optimizers.annealing import Annealing
from atsf.optimizers.base import Observations, Optimizer
from atsf.optimizers.evolution import EvolutionStrategy
from atsf.optimizers.nsga2 import NSGA2

__all__ = ["NSGA2", "Annealing", "EvolutionStrategy", "Observations", "Optimizer", "get_optimizer"]

_NAMED: dict[str, Optimizer] = {"nsga2": NSGA2(), "annealing": Annealing(), "evolution_strategy": EvolutionStrategy()}


def get_optimizer(optimizer: Any) -> Optimizer:
    """Resolve the ``optimizer`` argument."""
    if isinstance(optimizer, Optimizer) and not isinstance(optimizer, type):
        return optimizer
    if not isinstance(optimizer, str) or optimizer not in _NAMED:
        raise unknown("an optimizer", optimizer, _NAMED)
    return _NAMED[optimizer]

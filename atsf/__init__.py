"""A fast hyperparameter search for scikit-learn that returns a Pareto front, with figures that hold on new data."""

from atsf.archive import Archive
from atsf.automl import portfolio
from atsf.defaults import default_space
from atsf.dimensions import RealVector
from atsf.estimate import Estimate
from atsf.front import Front, Member
from atsf.goal import Goal
from atsf.optimizers.annealing import Annealing
from atsf.optimizers.evolution import EvolutionStrategy
from atsf.optimizers.nsga2 import NSGA2
from atsf.roc import optimize_roc
from atsf.search import ATSFSearchCV

__version__ = "0.1.0"
__all__ = [
    "NSGA2",
    "ATSFSearchCV",
    "Annealing",
    "Archive",
    "Estimate",
    "EvolutionStrategy",
    "Front",
    "Goal",
    "Member",
    "RealVector",
    "default_space",
    "optimize_roc",
    "portfolio",
]

"""A fast hyperparameter search for scikit-learn that returns a Pareto front, with figures that hold on new data."""

from atsf.core.archive import Archive
from atsf.core.dimensions import RealVector
from atsf.core.goal import Goal
from atsf.loading import load
from atsf.optimizers.annealing import Annealing
from atsf.optimizers.evolution import EvolutionStrategy
from atsf.optimizers.nsga2 import NSGA2
from atsf.presets.portfolios import portfolio
from atsf.presets.spaces import default_space
from atsf.roc import optimize_roc
from atsf.search.cv import ATSFSearchCV
from atsf.selection.ensemble import Ensemble
from atsf.selection.estimate import Estimate
from atsf.selection.front import Front
from atsf.selection.models import Member

__version__ = "0.1.0"
__all__ = [
    "NSGA2",
    "ATSFSearchCV",
    "Annealing",
    "Archive",
    "Ensemble",
    "Estimate",
    "EvolutionStrategy",
    "Front",
    "Goal",
    "Member",
    "RealVector",
    "default_space",
    "load",
    "optimize_roc",
    "portfolio",
]

# A pickle names a class by its module. With the public one there, moving code never breaks a stored search.
for _name in __all__:
    if isinstance(globals()[_name], type):
        globals()[_name].__module__ = __name__

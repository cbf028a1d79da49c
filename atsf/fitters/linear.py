"""The default spaces of linear models."""

from scipy.stats import loguniform

from atsf.fitters.base import WithSpace, both_roles
from atsf.fitters.ranges import between

FITTERS = (
    WithSpace(("sklearn.Ridge", "sklearn.RidgeClassifier"), lambda: {"alpha": loguniform(1e-3, 1e4)}),
    WithSpace(("sklearn.Lasso",), lambda: {"alpha": loguniform(1e-5, 1e2)}),
    WithSpace(("sklearn.ElasticNet",), lambda: {"alpha": loguniform(1e-5, 1e2), "l1_ratio": between(0.05, 1)}),
    WithSpace(("sklearn.LinearSVC", "sklearn.LinearSVR"), lambda: {"C": loguniform(1e-4, 1e2)}),
    WithSpace(both_roles("sklearn.SGD"), lambda: {"alpha": loguniform(1e-7, 1), "penalty": ["l2", "l1", "elasticnet"]}),
)

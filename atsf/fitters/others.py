"""Learners of which atsf knows only a default space, or how their time grows. Each is fitted by its own ``fit``."""

from scipy.stats import loguniform

from atsf.fitters.base import Fitter, WithSpace, both_roles
from atsf.fitters.ranges import counts


class KernelMatrix(Fitter):
    """Learners that work on a kernel between all pairs of rows."""

    types = ("sklearn.NuSVC", "sklearn.NuSVR", "sklearn.KernelRidge", *both_roles("sklearn.GaussianProcess"))
    quadratic = True


FITTERS = (
    KernelMatrix(),
    WithSpace(("sklearn.GaussianNB",), lambda: {"var_smoothing": loguniform(1e-11, 1)}),
    WithSpace(
        ("sklearn.MultinomialNB", "sklearn.BernoulliNB", "sklearn.ComplementNB"),
        lambda: {"alpha": loguniform(1e-3, 30)},
    ),
    WithSpace(
        both_roles("sklearn.AdaBoost"),
        lambda: {"n_estimators": counts(20, 300), "learning_rate": loguniform(0.02, 1.5)},
    ),
    WithSpace(
        both_roles("sklearn.MLP"),
        lambda: {
            "hidden_layer_sizes": [(16,), (64,), (128,), (64, 64)],
            "alpha": loguniform(1e-5, 10),
            "learning_rate_init": loguniform(3e-4, 3e-2),
        },
    ),
)

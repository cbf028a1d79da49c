"""The portfolio's model families: for each a learner, the encoding that suits it, and a space."""

from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import loguniform, randint
from sklearn import ensemble, linear_model, neural_network
from sklearn.compose import TransformedTargetRegressor
from sklearn.kernel_approximation import Nystroem
from sklearn.preprocessing import FunctionTransformer, QuantileTransformer, StandardScaler

from atsf.core.containers import n_rows
from atsf.fitters.ranges import between, counts
from atsf.presets.spaces import default_space
from atsf.problem.binding import Bound

_ROUNDS = sorted(set(np.geomspace(5, 2000, 90).round().astype(int).tolist()))  # which are read off a validation curve


class Kernel(Nystroem):
    """An RBF kernel by some of the training rows. A linear model on it is like an SVM, but gives probabilities."""

    def for_data(self, X: Any, y: Any) -> Bound:
        """With no more such rows than any fold will have."""
        most = min(self.n_components, max((n_rows(X) or 0) // 2, 1))
        return Bound(Nystroem(**self.get_params() | {"n_components": most}), [])


class Ranks(QuantileTransformer):
    """Each number becomes its rank. A column of zeros and ones stays as it is."""

    def for_data(self, X: Any, y: Any) -> Bound:
        """With no more quantiles than any fold will have rows."""
        most = min(self.n_quantiles, max((n_rows(X) or 0) // 2, 2))
        return Bound(QuantileTransformer(**self.get_params() | {"n_quantiles": most}), [])


class TwoClasses(FunctionTransformer):
    """Changes nothing, and keeps its branch to targets with two classes."""

    def for_data(self, X: Any, y: Any) -> Bound:
        """With more, CatBoost is no better than LightGBM at several times the cost, and predicts a column."""
        return Bound("passthrough" if len(set(np.ravel(y).tolist())) <= 2 else None, [])


class Family(NamedTuple):
    """One learner. Names in ``space`` that start with ``encode__`` are the encoding's."""

    model: Any
    space: dict[str, Any]
    encode: Any = "passthrough"  # what follows the standardised columns
    rounds: str | None = None

    def branch(self, params: dict[str, Any] | None = None) -> dict[str, Any]:
        """Its part of a portfolio's space, or with ``params`` that of one setting."""
        prefix = "model__regressor__" if isinstance(self.model, TransformedTargetRegressor) else "model__"
        own = self.space if params is None else {name: [value] for name, value in params.items()}
        own = own | ({self.rounds: _ROUNDS} if self.rounds else {})
        named = {name if name.startswith("encode__") else prefix + name: source for name, source in own.items()}
        return {"encode": [self.encode], "model": [self.model]} | named


def _squashed() -> FunctionTransformer:
    """Draws in outliers, and leaves the middle as it is."""
    return FunctionTransformer(np.arcsinh, feature_names_out="one-to-one")


def _lightgbm(role: str) -> Family:
    model = getattr(import_module("lightgbm"), "LGBM" + role)(
        verbose=-1, n_jobs=1, subsample_freq=1, force_col_wise=True
    )
    shape = {"num_leaves": counts(3, 128), "min_child_samples": counts(2, 100), "reg_lambda": loguniform(1e-2, 30)}
    chance = {"colsample_bytree": between(0.2, 1), "subsample": between(0.5, 1), "extra_trees": [False, True]}
    return Family(model, {"learning_rate": loguniform(0.02, 0.15)} | shape | chance, rounds="n_estimators")


def _catboost(role: str) -> Family:
    kind = getattr(import_module("catboost"), "CatBoost" + role)
    model = kind(verbose=0, thread_count=1, allow_writing_files=False, random_state=0)
    space = {"learning_rate": loguniform(0.04, 0.2), "depth": randint(3, 9), "l2_leaf_reg": loguniform(1, 30)}
    return Family(
        model, space | {"rsm": between(0.2, 1)}, TwoClasses() if role == "Classifier" else "passthrough", "iterations"
    )


def _histogram(role: str) -> Family:
    model = getattr(ensemble, "HistGradientBoosting" + role)(early_stopping=False)
    return Family(model, default_space(model) | {"learning_rate": loguniform(0.04, 0.2)}, rounds="max_iter")


def _forest(name: str) -> Callable[[str], Family]:
    space = {"max_features": between(0.1, 0.9), "min_samples_leaf": counts(1, 30)}
    return lambda role: Family(getattr(ensemble, name + role)(), space)


def _linear(encode: Callable[[], Any], space: dict[str, Any], weakest: float = 1e-2) -> Callable[[str], Family]:
    def family(role: str) -> Family:
        model = linear_model.Ridge() if role == "Regressor" else linear_model.LogisticRegression(max_iter=1000)
        return Family(model, space | {"alpha": loguniform(weakest, 3e4 * weakest)}, encode())

    return family


def _network(encode: Callable[[], Any]) -> Callable[[str], Family]:
    def family(role: str) -> Family:
        model = getattr(neural_network, "MLP" + role)(
            max_iter=1000, n_iter_no_change=3, tol=1e-3, learning_rate_init=3e-3
        )
        model = TransformedTargetRegressor(model, transformer=StandardScaler()) if role == "Regressor" else model
        return Family(model, {"hidden_layer_sizes": [(32,), (128,), (64, 64)], "alpha": loguniform(1e-3, 3)}, encode())

    return family


_FAMILIES: dict[str, Callable[[str], Family]] = {
    "lightgbm": _lightgbm,
    "catboost": _catboost,
    "histogram boosting": _histogram,
    "extra trees": _forest("ExtraTrees"),
    "forest": _forest("RandomForest"),
    "linear": _linear(_squashed, {}),
    "linear on ranks": _linear(lambda: Ranks(n_quantiles=100), {}),
    "kernel": _linear(lambda: Kernel(n_components=400), {"encode__gamma": loguniform(2e-3, 0.3)}, 2e-3),
    "network": _network(_squashed),
}
EXTRAS = "lightgbm", "catboost"


def families(regression: bool) -> dict[str, Family]:
    """By name, those whose libraries are installed."""
    role = "Regressor" if regression else "Classifier"
    return {name: make(role) for name, make in _FAMILIES.items() if name not in EXTRAS or find_spec(name)}

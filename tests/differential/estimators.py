"""Draws estimators, pipelines and grids."""

import inspect
import warnings
from functools import cache
from numbers import Integral

import numpy as np
from catboost import CatBoostClassifier, CatBoostRegressor
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import compose, decomposition, feature_selection, impute, neighbors, preprocessing
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils import all_estimators
from xgboost import XGBClassifier, XGBRegressor

try:
    from imblearn import ensemble as balanced
    from imblearn import over_sampling, under_sampling
    from imblearn.pipeline import Pipeline as SamplingPipeline
except ImportError:  # its releases lag behind scikit-learn's
    balanced = None

SHARING = "SVC", "KNeighbors", "DecisionTree", "RandomForest", "ExtraTrees", "GradientBoosting", "HistGradientBoosting"
SMALL = {"n_estimators": 6, "max_iter": 12, "random_state": 0, "hidden_layer_sizes": (4,), "n_init": 1, "cv": 2}
SMALL |= {"max_subpopulation": 20, "max_trials": 5, "n_clusters": 3, "perplexity": 5, "max_n_alphas": 10}
LEFT_ALONE = {"n_jobs", "verbose", "random_state", "cv", "cache_size", "verbose_interval", "memory"}
BOTH = {"n_estimators": [1, 4, 9], "learning_rate": [0.05, 0.6], "max_depth": [1, 3], "reg_lambda": [0, 5]}
BOOSTERS = {
    "LGBM": BOTH
    | {
        "boosting_type": ["gbdt", "dart"],
        "boosting": ["dart", "gbdt"],
        "num_iterations": [2, 7],
        "eta": [0.02, 0.4],
        "num_leaves": [2, 7],
        "colsample_bytree": [0.5, 1.0],
        "subsample": [0.6],
        "subsample_freq": [0, 1],
        "extra_trees": [True],
        "linear_tree": [True],
        "data_sample_strategy": ["goss"],
        "max_bin": [7, 63],
        "min_child_samples": [2, 500],
        "objective": [None, "binary", "multiclassova", "huber", "poisson", "regression_l1"],
    },
    "XGB": BOTH
    | {
        "booster": ["gbtree", "dart", "gblinear"],
        "one_drop": [0, 1],
        "rate_drop": [0.5],
        "eta": [0.02, 0.4],
        "subsample": [0.6, 1.0],
        "colsample_bynode": [0.5],
        "num_parallel_tree": [1, 2],
        "tree_method": ["exact", "approx", "hist"],
        "objective": ["binary:hinge", "binary:logitraw", "multi:softmax", "reg:absoluteerror", "reg:squarederror"],
    },
    "CatBoost": {"iterations": [2, 5], "depth": [1, 3], "l2_leaf_reg": [1, 30], "learning_rate": [0.1, 0.6]},
}


def choose(rng, options):
    return options[rng.integers(len(options))]


def some(rng, options, most):
    return [options[i] for i in rng.permutation(len(options))[: rng.integers(1, most + 1)]]


@cache
def kinds(role):
    return [kind for _, kind in all_estimators(role)]


def _instance(rng, kind, role):
    """One of scikit-learn's estimators, small and seeded, with any that it must wrap."""
    tree, line = (DecisionTreeClassifier, RidgeClassifier) if role == "classifier" else (DecisionTreeRegressor, Ridge)
    arguments, inner = inspect.signature(kind).parameters, tree(max_depth=3, random_state=0)
    needed = {"estimator": inner, "regressor": inner, "estimators": [("tree", inner), ("line", line(random_state=0))]}
    given = {
        name: value
        for name, value in needed.items()
        if name in arguments and (name == "estimators" or rng.random() < 0.9)
    }
    small = {name: value for name, value in SMALL.items() if name in arguments and arguments[name].default != -1}
    return kind(**given, **small)


def learner(rng, role):
    """A classifier, a regressor or a clusterer. Half are of the kinds whose fits atsf shares."""
    suffix, chance = role.capitalize(), rng.random()
    if role == "cluster":
        return _instance(rng, choose(rng, kinds(role)), role)
    if chance < 0.2:
        classifier, name = role == "classifier", choose(rng, ["LGBM", "LGBM", "XGB", "XGB", "CatBoost"])
        if name == "CatBoost":
            kind = CatBoostClassifier if classifier else CatBoostRegressor
            return kind(iterations=3, verbose=0, thread_count=1, allow_writing_files=False, random_seed=0)
        if name == "XGB":
            return (XGBClassifier if classifier else XGBRegressor)(n_estimators=5, n_jobs=1, random_state=0)
        kind = LGBMClassifier if classifier else LGBMRegressor
        return kind(n_estimators=5, min_child_samples=5, n_jobs=1, verbose=-1, random_state=0, force_row_wise=True)
    if chance < 0.23 and balanced and role == "classifier":
        return _instance(rng, choose(rng, [balanced.BalancedRandomForestClassifier, balanced.RUSBoostClassifier]), role)
    sharing = [kind for kind in kinds(role) if kind.__name__.removesuffix(suffix) in (*SHARING, "LogisticRegression")]
    while True:
        try:
            return _instance(rng, choose(rng, sharing if chance < 0.6 else kinds(role)), role)
        except TypeError:  # it needs an argument that only its user could give
            continue


def _allowed_by(constraint):
    """A few small values that meet one of scikit-learn's constraints."""
    if hasattr(constraint, "options"):
        return sorted(constraint.options, key=repr)
    if hasattr(constraint, "left"):
        values = [1, 2, 3, 5, 9] if constraint.type is Integral else [0.0, 1e-8, 0.01, 0.3, 0.7, 1.0, 2.0, 30.0]
        return [value for value in values if constraint.is_satisfied_by(value)]
    return [None] if constraint is None else [True, False] if constraint in ("boolean", bool) else []


def choices(estimator):
    """Values for each parameter, nested ones included."""
    found = next((dict(v) for k, v in BOOSTERS.items() if type(estimator).__name__.startswith(k)), {})
    params = estimator.get_params(deep=False)
    for name, constraints in getattr(estimator, "_parameter_constraints", {}).items():
        if name in params and name not in LEFT_ALONE and isinstance(constraints, list):
            unbounded = None if name in ("max_iter", "max_trials") else ...
            found[name] = [v for c in constraints for v in _allowed_by(c) if v is not unbounded and v != -1]
    for name, part in params.items():
        if name in ("estimator", "regressor", "init") and hasattr(part, "get_params"):
            found |= {f"{name}__{inner}": values for inner, values in choices(part).items()}
    return {name: values for name, values in found.items() if values}


def grid_for(rng, estimator):
    """A small grid. The parameters along which work is shared come up often."""
    options, name = choices(estimator), type(estimator).__name__
    shared = [n for n in ("n_estimators", "max_iter", "n_neighbors", "weights", "max_depth") if n in options]
    names = some(rng, sorted(options), 3) * bool(options) + (some(rng, shared, 2) if shared else [])
    grid = {name: some(rng, options[name], 3 if name in shared else 2) for name in names}
    if name == "SVC" and rng.random() < 0.8:  # enough candidates for atsf's own solver
        grid = dict(list(grid.items())[: rng.integers(2)])
        grid |= {"C": list(10 ** rng.uniform(-3, 3, 3)), "gamma": ["scale", *10 ** rng.uniform(-9, 2, 3)]}
    if name == "GradientBoostingRegressor" and rng.random() < 0.3:
        estimator.init = _instance(rng, type(estimator), "regressor")
        grid = {"init__n_estimators": [1, 8], "n_estimators": [2, 4]}
    if grid and rng.random() < 0.1:
        choose(rng, list(grid.values())).append(choose(rng, [-3, "nonsense"]))
    return grid


def doubled_in_place(X):
    if isinstance(X, np.ndarray):
        X *= 2
    return X


class Vandal(TransformerMixin, BaseEstimator):
    """Writes to all that it is given."""

    def fit(self, X, y=None, sample_weight=None):
        if sample_weight is not None:
            sample_weight[:] = 1
        return self

    def transform(self, X):
        return doubled_in_place(X)


class Keeper(TransformerMixin, BaseEstimator):
    """Has state that its clones keep, though it is no parameter."""

    def __init__(self, power=1):
        self.power = power

    def __sklearn_clone__(self):
        new = Keeper(self.power)
        new.shift = getattr(self, "shift", 0) + 1  # so a clone too many shows
        return new

    def fit(self, X, y=None):
        self.seen_ = True
        return self

    def transform(self, X):
        return X.power(self.power) if hasattr(X, "power") else np.asarray(X, dtype=float) ** self.power


def transformer(rng, X):
    """A step, and a grid for it."""
    if rng.random() < 0.25:
        # In scikit-learn 1.10, a Pipeline that is given fit parameters recurses without end on a stacking step.
        steps = [kind for kind in kinds("transformer") if not kind.__name__.startswith("Stacking")]
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            try:
                step = _instance(rng, choose(rng, steps), "regressor")
                return step, dict(list(grid_for(rng, step).items())[:1])
            except TypeError:
                pass
    pca = decomposition.PCA(random_state=0)
    union = FeatureUnion([("pca", pca), ("same", "passthrough")])
    columns = compose.ColumnTransformer([("first", preprocessing.MinMaxScaler(), [0, 1])])
    return choose(
        rng,
        [
            (preprocessing.StandardScaler(), {}),
            (preprocessing.StandardScaler(), {}),
            (preprocessing.StandardScaler(copy=False), {"with_std": [True, False]}),
            (preprocessing.FunctionTransformer(doubled_in_place), {}),
            (pca, {"n_components": [2, 3]}),
            (union, {"pca__n_components": [1, 2]}),
            (columns, {"remainder": ["drop", "passthrough"]}),
            (Pipeline([("fill", impute.SimpleImputer()), ("pca", pca)]), {"pca": ["passthrough", pca]}),
            (impute.SimpleImputer(), {"strategy": ["mean", "most_frequent"]}),
            (feature_selection.SelectKBest(), {"k": [2, 4]}),
            (FrozenEstimator(preprocessing.MaxAbsScaler().fit(X)), {}),
            (Vandal(), {}),
            (Keeper(), {"power": [1, 2]}),
            ("passthrough", {}),
        ],
    )


def _prefixed(name, grid):
    return {f"{name}__{key}": values for key, values in grid.items()}


def estimator_and_grid(rng, role, X):
    """A learner alone, or at the end of a pipeline whose steps may be swapped."""
    model = learner(rng, role)
    grid, shape = grid_for(rng, model), rng.random()
    if shape < 0.5:
        return model, grid
    drawn = {f"step{i}": transformer(rng, X) for i in range(rng.integers(3))}
    steps, kind = [(name, step) for name, (step, _) in drawn.items()], Pipeline
    grid = _prefixed("model", dict(list(grid.items())[-2:]))
    for name, (_, own) in list(drawn.items())[:1]:
        grid |= _prefixed(name, own) if rng.random() < 0.7 else {name: [None, transformer(rng, X)[0]]}
    if type(model).__name__.startswith("KNeighbors") and shape < 0.6:
        steps.append(("graph", neighbors.KNeighborsTransformer(n_neighbors=9)))
        model.set_params(metric="precomputed")
    if balanced and role == "classifier" and shape > 0.93:
        sampler = choose(rng, [over_sampling.SMOTE(k_neighbors=2), under_sampling.RandomUnderSampler()])
        steps, kind = [*steps, ("sampler", sampler.set_params(random_state=0))], SamplingPipeline
    if 0.6 < shape < 0.75:
        other = learner(rng, role)
        grid = [grid | {"model": [model]}, {"model": [other, learner(rng, role)]}]
        model = choose(rng, [model, other, "passthrough"])
    return kind([*steps, ("model", model)]), grid

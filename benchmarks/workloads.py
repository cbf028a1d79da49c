"""The estimators and spaces that the studies tune."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from scipy import stats
from sklearn import ensemble
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Lasso, LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR, LinearSVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor


@dataclass(frozen=True)
class Range:
    """A numeric range that each tuner can express in its own terms."""

    low: Any
    high: Any
    log: bool = False

    @property
    def integer(self) -> bool:
        """Whether the values are whole numbers."""
        return isinstance(self.low, int)

    def distribution(self) -> Any:
        """The range as a scipy distribution."""
        if self.integer:
            return stats.randint(self.low, self.high + 1)
        return stats.loguniform(self.low, self.high) if self.log else stats.uniform(self.low, self.high - self.low)


def log(low: float, high: float) -> Range:
    """A range that is even on a log scale."""
    return Range(float(low), float(high), log=True)


class Workload(NamedTuple):
    """An estimator, and a range or a list for each of its parameters."""

    estimator: Any
    ranges: dict[str, Range | list[Any]]

    @property
    def space(self) -> dict[str, Any]:
        """The ranges as a ``param_grid``."""
        return {name: r.distribution() if isinstance(r, Range) else r for name, r in self.ranges.items()}


def _scaled(model: Any, **ranges: Range | list[Any]) -> Workload:
    pipeline = Pipeline([("scale", StandardScaler()), ("model", model)])
    return Workload(pipeline, {f"model__{name}": r for name, r in ranges.items()})


def workload(name: str, classes: bool = True) -> Workload:
    """Build a workload by name, for classes or for numbers. The optional packages are imported only when asked for."""
    rounds = {"learning_rate": log(0.01, 0.5), "n_estimators": Range(20, 200)}
    role = "Classifier" if classes else "Regressor"
    match name:
        case "svm":
            return _scaled(SVC(), C=log(1e-2, 1e3), gamma=log(1e-4, 10))
        case "svr":
            return _scaled(SVR(), C=log(1e-2, 1e2), gamma=log(1e-4, 1), epsilon=log(1e-2, 1))
        case "ridge":
            return Workload(Ridge(), {"alpha": log(1e-3, 1e4)})
        case "lasso":
            return Workload(Lasso(), {"alpha": log(1e-4, 1)})
        case "plain logistic":  # the space that LogisticRegressionCV can search
            return Workload(LogisticRegression(max_iter=300), {"C": log(1e-4, 1e3)})
        case "knn":
            model = KNeighborsClassifier() if classes else KNeighborsRegressor()
            return _scaled(model, n_neighbors=Range(1, 40), weights=["uniform", "distance"], p=[1, 2])
        case "logistic":
            return _scaled(LogisticRegression(max_iter=300), C=log(1e-4, 1e3), class_weight=[None, "balanced"])
        case "mlp":
            return _scaled(
                MLPClassifier(max_iter=100, random_state=0),
                hidden_layer_sizes=[8, 16, 32, 64],
                alpha=log(1e-5, 10),
                learning_rate_init=log(1e-3, 1e-1),
            )
        case "tree":
            limits: dict[str, Any] = {"max_depth": Range(1, 20), "min_samples_leaf": Range(1, 30)}
            if classes:
                return Workload(DecisionTreeClassifier(random_state=0), limits | {"criterion": ["gini", "entropy"]})
            return Workload(DecisionTreeRegressor(random_state=0), limits)
        case "forest" | "extra trees":
            return Workload(
                getattr(ensemble, ("RandomForest" if name == "forest" else "ExtraTrees") + role)(random_state=0),
                {"n_estimators": Range(50, 200), "max_features": Range(0.05, 0.8), "min_samples_leaf": Range(1, 15)},
            )
        case "gradient boosting":
            return Workload(
                getattr(ensemble, "GradientBoosting" + role)(random_state=0),
                {**rounds, "max_depth": Range(1, 6), "min_samples_leaf": Range(1, 30), "subsample": Range(0.5, 1.0)},
            )
        case "boosting":
            return Workload(
                ensemble.HistGradientBoostingClassifier(random_state=0),
                {
                    "learning_rate": rounds["learning_rate"],
                    "max_iter": rounds["n_estimators"],
                    "max_leaf_nodes": Range(2, 32),
                    "min_samples_leaf": Range(2, 40),
                },
            )
        case "lightgbm":
            from lightgbm import LGBMClassifier

            model = LGBMClassifier(verbose=-1, n_jobs=1, random_state=0)
            return Workload(model, {**rounds, "num_leaves": Range(2, 32), "min_child_samples": Range(2, 40)})
        case "xgboost":
            from xgboost import XGBClassifier

            booster = XGBClassifier(n_jobs=1, random_state=0)
            return Workload(booster, {**rounds, "max_depth": Range(1, 8), "min_child_weight": log(0.1, 10)})
        case "text":
            return Workload(
                Pipeline([("tfidf", TfidfVectorizer()), ("model", LinearSVC(random_state=0))]),
                {"tfidf__min_df": [1, 3], "tfidf__sublinear_tf": [False, True], "model__C": log(1e-3, 1e2)},
            )
    raise ValueError(f"No workload is called {name!r}.")

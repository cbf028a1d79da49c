"""Every learner that has a default space, with a grid as people write one."""

from typing import Any, NamedTuple

from sklearn import ensemble, linear_model, naive_bayes, neighbors, neural_network, svm, tree
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MinMaxScaler

from atsf import default_space


class Learner(NamedTuple):
    """A classifier and a regressor, either of which may be missing."""

    classifier: Any
    regressor: Any
    grid: dict[str, Any] | None = None  # with None, powers of ten of the default space's one parameter
    slow: bool = False

    def search_for(self, classes: bool, as_grid: bool) -> tuple[Any, dict[str, Any]]:
        """The estimator and its space."""
        model = self.classifier if classes else self.regressor
        space = default_space(model)
        if not as_grid:
            return model, space
        return model, self.grid or {next(iter(space)): [10.0**power for power in range(-4, 4)]}


def _positive(model: Any) -> Pipeline:
    return Pipeline([("positive", MinMaxScaler(clip=True)), ("model", model)])


def learners() -> dict[str, Learner]:
    """By name. LightGBM and XGBoost are imported only now."""
    from lightgbm import LGBMClassifier, LGBMRegressor
    from xgboost import XGBClassifier, XGBRegressor

    forest = {"n_estimators": [10, 50, 100], "max_depth": [3, 10, None], "min_samples_leaf": [1, 5]}
    rates = {"learning_rate": [0.03, 0.1, 0.3]}
    boosting = rates | {"n_estimators": [50, 100], "max_depth": [2, 3, 6]}
    penalties = {"alpha": [1e-4, 1e-3, 0.01, 0.1, 1]}
    quiet = {"verbose": -1, "n_jobs": 1}
    return {
        "svm": Learner(svm.SVC(), svm.SVR(), {"C": [0.1, 1, 10, 100], "gamma": [1, 0.1, 0.01, 0.001]}),
        "knn": Learner(
            neighbors.KNeighborsClassifier(),
            neighbors.KNeighborsRegressor(),
            {"n_neighbors": [1, 3, 5, 7, 9, 15, 25], "weights": ["uniform", "distance"]},
        ),
        "tree": Learner(
            tree.DecisionTreeClassifier(),
            tree.DecisionTreeRegressor(),
            {"max_depth": [2, 4, 6, 10, None], "min_samples_leaf": [1, 5, 20, 100, 500]},
        ),
        "logistic": Learner(linear_model.LogisticRegression(), None),
        "linear svm": Learner(svm.LinearSVC(), svm.LinearSVR(max_iter=200)),
        "ridge": Learner(linear_model.RidgeClassifier(), linear_model.Ridge()),
        "lasso": Learner(None, linear_model.Lasso()),
        "elastic net": Learner(None, linear_model.ElasticNet(), penalties | {"l1_ratio": [0.1, 0.5, 0.9]}),
        "sgd": Learner(
            linear_model.SGDClassifier(), linear_model.SGDRegressor(), penalties | {"penalty": ["l1", "l2"]}
        ),
        "gaussian bayes": Learner(naive_bayes.GaussianNB(), None),
        "bernoulli bayes": Learner(naive_bayes.BernoulliNB(), None),
        "multinomial bayes": Learner(_positive(naive_bayes.MultinomialNB()), None),
        "complement bayes": Learner(_positive(naive_bayes.ComplementNB()), None),
        "forest": Learner(ensemble.RandomForestClassifier(50), ensemble.RandomForestRegressor(50), forest, True),
        "extra trees": Learner(ensemble.ExtraTreesClassifier(50), ensemble.ExtraTreesRegressor(50), forest, True),
        "adaboost": Learner(
            ensemble.AdaBoostClassifier(),
            ensemble.AdaBoostRegressor(),
            {"n_estimators": [25, 50, 100], "learning_rate": [0.1, 0.5, 1]},
            True,
        ),
        "gradient boosting": Learner(
            ensemble.GradientBoostingClassifier(), ensemble.GradientBoostingRegressor(), boosting, True
        ),
        "histogram boosting": Learner(
            ensemble.HistGradientBoostingClassifier(),
            ensemble.HistGradientBoostingRegressor(),
            rates | {"max_iter": [50, 100], "max_leaf_nodes": [3, 7, 31]},
            True,
        ),
        "lightgbm": Learner(LGBMClassifier(**quiet), LGBMRegressor(**quiet), boosting, True),
        "xgboost": Learner(XGBClassifier(n_jobs=1), XGBRegressor(n_jobs=1), boosting, True),
        "mlp": Learner(
            neural_network.MLPClassifier(max_iter=100),
            neural_network.MLPRegressor(max_iter=100),
            {
                "hidden_layer_sizes": [(16,), (64,), (32, 32)],
                "alpha": [1e-4, 0.01, 1],
                "learning_rate_init": [1e-3, 0.01],
            },
            True,
        ),
    }

"""A booster that a validation set stopped in the search stops at the same place without one."""

import lightgbm
import numpy as np
import pytest
import xgboost
from catboost import CatBoostClassifier
from sklearn.datasets import make_classification
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.pipeline import Pipeline

from atsf import ATSFSearchCV

X, y = make_classification(500, 5, flip_y=0.3, random_state=0)
HELD = X[300:], y[300:]
X, y = X[:300], y[:300]
LIGHT = {"n_estimators": 300, "verbose": -1, "n_jobs": 1}
CAT = {"verbose": 0, "thread_count": 1, "allow_writing_files": False, "depth": 3}


@pytest.mark.parametrize(
    "model, fit_params, rounds",
    [
        (
            lightgbm.LGBMClassifier(**LIGHT),
            {"eval_set": [HELD], "callbacks": [lightgbm.early_stopping(5, verbose=False)]},
            lambda m: m.booster_.num_trees(),
        ),
        (
            lightgbm.LGBMClassifier(**LIGHT, early_stopping_round=5),
            {"eval_set": [HELD]},
            lambda m: m.booster_.num_trees(),
        ),
        (
            xgboost.XGBClassifier(n_estimators=300, n_jobs=1, early_stopping_rounds=5),
            {"eval_set": [HELD], "verbose": False},
            lambda m: getattr(m, "best_iteration", m.get_booster().num_boosted_rounds() - 1) + 1,
        ),
        (CatBoostClassifier(200, early_stopping_rounds=5, **CAT), {"eval_set": HELD}, lambda m: m.tree_count_),
        (
            HistGradientBoostingClassifier(early_stopping=True),
            dict(zip(["X_val", "y_val"], HELD, strict=True)),
            lambda m: m.n_iter_,
        ),
    ],
)
@pytest.mark.filterwarnings("ignore:.*eval_set")  # which LightGBM 4.7 renames
def test_a_pick_grows_the_rounds_that_were_judged(model, fit_params, rounds):
    pipeline, params = Pipeline([("model", model)]), {f"model__{name}": value for name, value in fit_params.items()}
    search = ATSFSearchCV(pipeline, {}, cv=2, scoring="accuracy").fit(X, y, **params)
    folds = [
        fitted[-1] for fitted in cross_validate(pipeline, X, y, cv=2, params=params, return_estimator=True)["estimator"]
    ]
    picked = search.front_.pick(fn_cost=2).make_estimator().fit(X, y).estimator_[-1]
    assert rounds(picked) == round(np.mean(list(map(rounds, folds)))) < 100
    if isinstance(model, CatBoostClassifier):
        assert picked.learning_rate_ == pytest.approx(folds[0].learning_rate_)
    assert rounds(search.best_estimator_[-1]) == rounds(
        GridSearchCV(pipeline, {}, cv=2).fit(X, y, **params).best_estimator_[-1]
    )

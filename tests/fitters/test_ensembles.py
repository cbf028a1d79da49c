"""Trees and ensembles by the estimator's own fit."""

import numpy as np
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import ensemble
from sklearn.base import clone, is_classifier
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from xgboost import XGBClassifier, XGBRegressor

from atsf.fitters import tree
from atsf.fitters.base import Step
from tests.fitters.helpers import fold_of, shared_fit
from tests.search.test_search import assert_as_grid_search


@pytest.mark.parametrize(
    "model, name",
    [
        (XGBRegressor(n_jobs=1, one_drop=1, random_state=0), "n_estimators"),
        (LGBMRegressor(verbose=-1, n_jobs=1, boosting="dart", skip_drop=0), "n_estimators"),
        (LGBMRegressor(verbose=-1, n_jobs=1, num_iterations=9), "n_estimators"),
        (
            ensemble.GradientBoostingRegressor(
                init=ensemble.ExtraTreesRegressor(random_state=0), n_estimators=2, random_state=0
            ),
            "init__n_estimators",
        ),
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_ensembles_that_are_not_the_start_of_larger_ones_get_their_own_fits(binary, model, name):
    assert_as_grid_search(model, {name: [2, 12]}, *binary, cv=2)


@pytest.mark.parametrize(
    "model",
    [
        ensemble.RandomForestClassifier(),
        ensemble.ExtraTreesRegressor(),
        ensemble.GradientBoostingClassifier(subsample=0.7),
        ensemble.HistGradientBoostingClassifier(early_stopping=True, n_iter_no_change=1),
        ensemble.HistGradientBoostingRegressor(),
        LGBMClassifier(verbose=-1, n_jobs=1, colsample_bytree=0.6),
        LGBMRegressor(verbose=-1, n_jobs=1),
        XGBClassifier(n_jobs=1, subsample=0.7),
        XGBRegressor(n_jobs=1),
        LGBMClassifier(verbose=-1, n_jobs=1, boosting_type="dart", skip_drop=0),
    ],
    ids=lambda model: type(model).__name__,
)
def test_one_fit_scores_every_smaller_ensemble(binary, model, monkeypatch):
    size = "max_iter" if "Hist" in repr(model) else "n_estimators"
    model, fits, fit = clone(model).set_params(random_state=0, **{size: 3}), [], Step.fit
    monkeypatch.setattr(Step, "fit", lambda *args: fits.append(1) or fit(*args))
    scoring = {"scoring": ["roc_auc", "neg_log_loss", "accuracy"], "refit": "accuracy"} if is_classifier(model) else {}
    assert_as_grid_search(model, {size: [3, 12, 7]}, *binary, cv=2, **scoring)
    assert len(fits) == 2 * (3 if "dart" in repr(model) else 1)


@pytest.mark.parametrize("kind", [DecisionTreeClassifier, DecisionTreeRegressor])
def test_a_tree_is_the_estimators_own_with_or_without_its_checks(binary, kind):
    (X, y), weights = binary, np.arange(240) % 4 * 1.0
    grid = {"max_depth": [2, None], "max_features": [0.5, None]}
    for rows in (X.round(1), np.asfortranarray(X), np.where(X > 1.5, np.nan, X), X > 0):
        assert_as_grid_search(kind(random_state=0), grid, rows, y, {"sample_weight": weights})
    assert shared_fit(kind(), fold_of(X, y)) is not None
    assert shared_fit(kind(), fold_of(X * 1e39, y)) is None


@pytest.mark.parametrize("kind", [DecisionTreeClassifier, DecisionTreeRegressor])
@pytest.mark.parametrize(
    "settings", [{}, {"max_features": 0.5}, {"splitter": "random"}, {"max_leaf_nodes": 7}, {"ccp_alpha": 0.01}]
)
def test_a_tree_that_stops_short_serves_deeper_limits(binary, monkeypatch, kind, settings):
    grown, grow = [], tree._grow
    monkeypatch.setattr(tree, "_grow", lambda *args: grown.append(1) or grow(*args))
    grid = {"max_depth": [30, *range(1, 11), None], "min_samples_leaf": [2, 10]}
    assert_as_grid_search(kind(random_state=0, **settings), grid, binary[0].round(1), binary[1], cv=2)
    assert (len(grown) < 2 * 24) == ("ccp_alpha" not in settings)

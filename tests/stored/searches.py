"""The searches behind the fixtures of format 1. atsf 0.1.0 ran this file to write them; never write them again."""

import json
import pickle
from pathlib import Path

import joblib
import numpy as np
from scipy.stats import uniform
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.model_selection import GroupKFold
from sklearn.naive_bayes import GaussianNB

import atsf

HERE = Path(__file__).parent
X = np.sin(np.arange(360.0).reshape(120, 3) ** 2)
NUMBERS = X[:, 0] + X[:, 1] / 2 + np.cos(np.arange(120.0) ** 2) / 2
LABELS = np.where(NUMBERS > 0.2, "bad", "good")


def searches():
    def fit(model, grid, y, params=None, **settings):
        return atsf.ATSFSearchCV(model, grid, random_state=0, **settings).fit(X, y, **params or {})

    priors, alphas = {"priors": [[p, 1 - p] for p in (0.1, 0.3, 0.7, 0.9)]}, {"alpha": [1, 30, 900]}
    scoring = {"f": "f1", "macro": "recall_macro", "auc": "roc_auc", "mcc": "matthews_corrcoef"}
    floor, groups = atsf.Goal(min_sensitivity=0.7), {"groups": np.arange(120) // 3}
    return {
        "floor": fit(RidgeClassifier(), alphas, LABELS, groups, goal=floor, pos_label="bad", cv=GroupKFold(3)),
        "metrics": fit(
            GaussianNB(), priors, LABELS, scoring=scoring, refit="f", pos_label="bad", optimizer=atsf.NSGA2(4, 2)
        ),
        "blend": fit(GaussianNB(), priors, LABELS, ensemble=True, goal=atsf.Goal(fn_cost=2), pos_label="bad"),
        "numbers": fit(Ridge(), alphas, NUMBERS, scoring="neg_median_absolute_error", race=None),
        "rule": atsf.optimize_roc(
            lambda p, rows: rows[:, 0] > p["limit"],
            {"limit": uniform(-1, 2)},
            X,
            LABELS == "bad",
            max_samples=400,
            random_state=0,
        ),
    }


def behaviour(stored):
    """All that a user can get from a search or a front, as plain data."""
    front = getattr(stored, "front_", stored)
    models = [*front, *filter(None, [getattr(stored, name, None) for name in ("best_member_", "ensemble_")])]
    if "sensitivity" in front[0].metrics:
        models += [front.pick(fn_cost=3), front.pick(min_specificity=0.6)]
    found = {"front": repr(front), "summary": front is stored or [stored.summary(), stored.predict(X).tolist()]}
    for i, model in enumerate(models):
        found[f"model {i}"] = {
            "what": [repr(model.params), model.index, model.threshold, model.metrics],
            "estimate": {name: vars(estimate) for name, estimate in model.estimate.items()},
            "estimator": front is stored or " ".join(repr(model.make_estimator()).split()),
        }
    return json.loads(json.dumps(found), parse_float=lambda text: round(float(text), 8))


if __name__ == "__main__":
    made = searches()
    (HERE / "format-1.pickle").write_bytes(pickle.dumps(made))
    joblib.dump(made, HERE / "format-1.joblib", compress=3)
    (HERE / "format-1.json").write_text(json.dumps({name: behaviour(stored) for name, stored in made.items()}))

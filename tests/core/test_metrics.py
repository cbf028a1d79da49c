"""Rates and views, beside sklearn.metrics."""

from functools import partial

import numpy as np
import pytest
from sklearn import metrics
from sklearn.linear_model import LinearRegression
from sklearn.naive_bayes import GaussianNB

from atsf import ATSFSearchCV
from atsf.core.metrics import RATES, REGRESSION_VIEWS, RESPONSE_VIEWS, Truth, rate_view
from atsf.core.scores import REAL_SCORES, RESPONSE_SCORES

THEIRS = {
    "accuracy": metrics.accuracy_score,
    "balanced_accuracy": metrics.balanced_accuracy_score,
    "matthews_corrcoef": metrics.matthews_corrcoef,
    "sensitivity": metrics.recall_score,
    "specificity": partial(metrics.recall_score, pos_label=0),
    **{
        name + suffix: partial(getattr(metrics, f"{name}_score"), average=suffix[1:] or "binary")
        for name in ("f1", "recall", "precision", "jaccard")
        for suffix in ("", "_macro", "_weighted")
    },
    "roc_auc": metrics.roc_auc_score,
    "average_precision": metrics.average_precision_score,
    "r2": metrics.r2_score,
    "neg_log_loss": metrics.log_loss,
    "neg_brier_score": metrics.brier_score_loss,
    **{name: getattr(metrics, name[4:]) for name in REGRESSION_VIEWS if name != "r2"},
}


@pytest.mark.parametrize("name", [*RATES, *RESPONSE_VIEWS, *REGRESSION_VIEWS])
def test_a_view_has_the_metric_as_its_mean_and_the_jackknife_as_its_spread(name):
    rng, n = np.random.default_rng(0), 300
    k = 4 if name.endswith(("macro", "weighted", "corrcoef")) else 2
    y, weights = rng.integers(k, size=n), rng.uniform(0.5, 2, n)
    if name in RATES:
        view, answers = partial(rate_view, RATES[name]), np.where(rng.random(n) < 0.5, y, rng.integers(k, size=n))
    else:
        view, answers = (RESPONSE_VIEWS | REGRESSION_VIEWS)[name], (0.1 + 0.3 * y + 0.5 * rng.random(n)).round(1)

    def theirs(weights):
        return (-1 if name.startswith("neg_") else 1) * THEIRS[name](y, answers, sample_weight=weights)

    values = view(Truth(y, weights, k), answers[None])[0]
    assert np.average(values, weights=weights) == pytest.approx(theirs(weights))
    for row in range(4):
        rest = weights * (np.arange(n) != row)
        pseudo = (weights.sum() * theirs(weights) - rest.sum() * theirs(rest)) / weights[row]
        assert values[row] == pytest.approx(pseudo, abs=0.05)


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_scores_under_a_race_are_scikit_learns(n_classes):
    rng = np.random.default_rng(0)
    X, weights = rng.integers(4, size=(120, 2)), rng.uniform(0.5, 2, 120)  # few distinct rows, so that responses tie
    y = X[:, 0] + rng.normal(size=120)
    y = np.array(list("bac"))[np.digitize(y, [1.2, 2.5][: n_classes - 1])] if n_classes else y
    names = list({0: REAL_SCORES, 2: RESPONSE_SCORES, 3: ["neg_log_loss"]}[n_classes])
    model = GaussianNB() if n_classes else LinearRegression()
    for positive, fit_params in zip("ab", [{}, {"sample_weight": weights}], strict=True):
        settings = {"scoring": names, "refit": False, "pos_label": positive if n_classes == 2 else None}
        quick, own = (ATSFSearchCV(model, {}, race=race, **settings).fit(X, y, **fit_params) for race in (0.8, None))
        for name in names:
            np.testing.assert_allclose(*(s.cv_results_[f"mean_test_{name}"] for s in (quick, own)), rtol=1e-12)

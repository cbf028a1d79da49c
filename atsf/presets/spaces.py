"""Sound search spaces for common estimators."""

from __future__ import annotations

from typing import Any

from sklearn.pipeline import Pipeline

from atsf.core.values import is_estimator
from atsf.fitters.registry import fitter_for


def default_space(estimator: Any) -> dict[str, Any]:
    """A sound ``param_grid`` for a common estimator, or for a pipeline that ends in one.

    It knows scikit-learn's SVMs, linear models, k-NN, naive Bayes, trees, forests, boosting and MLPs, and LightGBM,
    XGBoost and CatBoost. The ranges for SVMs, linear models and MLPs suit standardised features.

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn.preprocessing import StandardScaler
    >>> from sklearn.svm import SVC
    >>> sorted(default_space(make_pipeline(StandardScaler(), SVC())))
    ['svc__C', 'svc__gamma']
    """
    if isinstance(estimator, Pipeline):
        step, last = estimator.steps[-1]
        return {f"{step}__{name}": source for name, source in default_space(last).items()}
    if is_estimator(estimator) and (space := fitter_for(estimator).default_space(estimator.get_params(deep=False))):
        return space
    example = next(iter(getattr(estimator, "get_params", dict)()), "alpha")
    raise ValueError(
        f"There is no default space for {estimator!r}. Write one as a dict from names in its get_params() to lists "
        f"or scipy distributions, such as {{{example!r}: [first, second]}} or {{'alpha': loguniform(1e-4, 1)}}."
    )

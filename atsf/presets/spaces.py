"""Sound search spaces for common estimators."""

from typing import Any

from sklearn.pipeline import Pipeline

from atsf.core.values import is_estimator, type_name
from atsf.fitters.registry import fitter_for
from atsf.problem.builder import last_step

_WRAPPED = {"sklearn.CalibratedClassifierCV": "estimator", "sklearn.TransformedTargetRegressor": "regressor"}
_COUNTING: dict[str, Any] = {"ngram_range": [(1, 1), (1, 2)], "min_df": [1, 2]}
_WEIGHTING = {"sublinear_tf": [False, True]}
_TEXT: dict[str, dict[str, Any]] = {
    "sklearn.CountVectorizer": _COUNTING,
    "sklearn.TfidfTransformer": _WEIGHTING,
    "sklearn.TfidfVectorizer": _COUNTING | _WEIGHTING,
}


def default_space(estimator: Any) -> dict[str, Any]:
    """A sound ``param_grid`` for a common estimator, or for a pipeline that ends in one.

    It knows scikit-learn's SVMs, linear models, k-NN, naive Bayes, trees, forests, boosting and MLPs, and LightGBM,
    XGBoost and CatBoost. The ranges for SVMs, linear models and MLPs suit standardised features. It looks through
    ``CalibratedClassifierCV`` and ``TransformedTargetRegressor``, and searches a pipeline's TF-IDF steps too.

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn.preprocessing import StandardScaler
    >>> from sklearn.svm import SVC
    >>> sorted(default_space(make_pipeline(StandardScaler(), SVC())))
    ['svc__C', 'svc__gamma']
    """
    if space := _space_of(estimator):
        return space
    estimator = last_step(estimator)
    example = next(iter(getattr(estimator, "get_params", dict)()), "alpha")
    raise ValueError(
        f"There is no default space for {estimator!r}. Write one as a dict from names in its get_params() to lists "
        f"or scipy distributions, such as {{{example!r}: [first, second]}} or {{'alpha': loguniform(1e-4, 1)}}."
    )


def _space_of(estimator: Any) -> dict[str, Any] | None:
    if isinstance(estimator, Pipeline):
        *prefix, (step, last) = estimator.steps
        text = {key: values for name, part in prefix for key, values in _under(name, _text_space(part)).items()}
        return (space := _space_of(last)) and text | _under(step, space)
    if inner := _WRAPPED.get(type_name(estimator)):
        return (space := _space_of(getattr(estimator, inner))) and _under(inner, space)
    return fitter_for(estimator).default_space(estimator.get_params(deep=False)) if is_estimator(estimator) else None


def _text_space(transformer: Any) -> dict[str, Any]:
    """For a step that counts words, or any such within a transformer. Characters keep their own range of n-grams."""
    parts = {"": transformer} | (transformer.get_params() if is_estimator(transformer) else {})
    return {
        f"{path}__{name}".removeprefix("__"): list(values)
        for path, part in parts.items()
        for name, values in _TEXT.get(type_name(part), {}).items()
        if name != "ngram_range" or part.analyzer == "word"
    }


def _under(step: str, space: dict[str, Any]) -> dict[str, Any]:
    return {f"{step}__{name}": source for name, source in space.items()}

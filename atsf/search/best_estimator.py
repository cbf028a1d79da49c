"""The methods and attributes that a fitted search passes on to its best estimator."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

from sklearn.base import BaseEstimator, MetaEstimatorMixin
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from atsf.problem.routing import router, score_params


def _model(search: Any, wanted: str) -> Any:
    if not search.refit:
        raise AttributeError(
            f"{wanted} needs a fitted model, but this search has refit=False. Search with refit=True, or use "
            "best_member_.make_estimator().fit(X, y)."
        )
    return getattr(search, "best_estimator_", search.estimator)


def _delegated(name: str) -> Any:
    def method(self: Any, X: Any) -> Any:
        check_is_fitted(self, "best_estimator_")
        return getattr(self.best_estimator_, name)(X)

    method.__name__, method.__doc__ = name, f"Call ``{name}`` on ``best_estimator_``."
    return available_if(lambda self: getattr(_model(self, name), name) is not None)(method)


def _forwarded(name: str) -> Any:
    def read(self: Any) -> Any:
        _model(self, name)
        check_is_fitted(self, "best_estimator_")
        return getattr(self.best_estimator_, name)

    return property(read, doc=f"``{name}`` of ``best_estimator_``.")


class BestEstimatorMixin(MetaEstimatorMixin, BaseEstimator):
    """Behaves as ``best_estimator_`` once fitted."""

    predict = _delegated("predict")
    predict_proba = _delegated("predict_proba")
    predict_log_proba = _delegated("predict_log_proba")
    decision_function = _delegated("decision_function")
    score_samples = _delegated("score_samples")
    transform = _delegated("transform")
    inverse_transform = _delegated("inverse_transform")
    classes_ = _forwarded("classes_")
    n_features_in_ = _forwarded("n_features_in_")
    feature_names_in_ = _forwarded("feature_names_in_")

    def score(self, X: Any, y: Any = None, **params: Any) -> float:
        """Score ``best_estimator_`` by the main metric of ``scoring``."""
        model = _model(self, "score")
        check_is_fitted(self, "best_estimator_")
        several = isinstance(self.scorer_, dict)
        scorer = self.scorer_[self._main] if several else self.scorer_
        data = (X,) if y is None else (X, y)
        value = scorer(model, *data, **score_params(self, self._main if several else "score", params))
        return float(value[self._main] if isinstance(value, Mapping) else value)

    def get_metadata_routing(self) -> Any:
        """Routes to the estimator's ``fit``, the splitter and the scorers."""
        return router(self)

    def __sklearn_tags__(self) -> Any:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator)
        tags.estimator_type = inner.estimator_type
        tags.classifier_tags, tags.regressor_tags = deepcopy(inner.classifier_tags), deepcopy(inner.regressor_tags)
        tags.input_tags.pairwise, tags.input_tags.sparse = inner.input_tags.pairwise, inner.input_tags.sparse
        tags.input_tags.allow_nan = inner.input_tags.allow_nan
        return tags

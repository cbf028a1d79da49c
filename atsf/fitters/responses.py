"""What a fitter gives back: a model's answers on the test rows, with or without the model."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy.special import expit, softmax
from sklearn.utils import get_tags

from atsf.fitters.fold import private_copy

_METHODS = ("predict", "predict_proba", "predict_log_proba", "decision_function")  # all that make_scorer can ask for


class Responses:
    """The output of each response method on the test rows, worked out at most once.

    It stands in for the model before scikit-learn's scorers, which only call those methods.
    """

    approximate = False  # whether they are only as good as the estimator's own, and perhaps not the same

    def __init__(self, estimator: Any, classes: Any, methods: dict[str, Callable[[], Any]]) -> None:
        self.estimator, self.classes_, self.methods = estimator, classes, methods
        self._answers: dict[str, Any] = {}

    @classmethod
    def of_model(cls, model: Any, X: Any, **options: Any) -> Responses:
        """The answers of a fitted model. Each call gets a copy of X, as some models transform it in place."""

        def call(name: str) -> Any:
            return getattr(model, name)(private_copy(X), **options)

        methods: dict[str, Any] = {name: partial(call, name) for name in _METHODS if hasattr(model, name)}
        return cls(model, getattr(model, "classes_", None), methods)

    @classmethod
    def of_average(cls, estimator: Any, classes: np.ndarray | None, average: Callable[[], np.ndarray]) -> Responses:
        """The answers of a model that averages targets: a regressor's mean, or class shares and the largest of them."""
        if classes is None:
            return cls(estimator, None, {"predict": average})
        found: list[np.ndarray] = []

        def shares() -> np.ndarray:
            found[:] = found or [average()]
            return found[0]

        methods: dict[str, Any] = {"predict": lambda: classes[shares().argmax(axis=1)], "predict_proba": shares}
        if hasattr(type(estimator), "predict_log_proba"):
            methods["predict_log_proba"] = lambda: np.log(shares())
        return cls(estimator, classes, methods)

    @classmethod
    def of_margins(
        cls, estimator: Any, classes: np.ndarray, margins: np.ndarray, zero_is_second: bool = False
    ) -> Responses:
        """The answers of a classifier that has one margin for two classes, or else one for each class."""

        def predict() -> np.ndarray:
            second = margins[:, 0] >= 0 if zero_is_second else margins[:, 0] > 0
            return classes[second.view(np.uint8) if margins.shape[1] == 1 else margins.argmax(axis=1)]

        def shares() -> np.ndarray:
            if margins.shape[1] > 1:
                return np.asarray(softmax(margins, axis=1))
            second = expit(margins)
            return np.concatenate([1 - second, second], axis=1)

        methods = {"predict": predict, "decision_function": lambda: margins[:, 0] if len(classes) == 2 else margins}
        if hasattr(type(estimator), "predict_proba"):
            methods |= {"predict_proba": shares, "predict_log_proba": lambda: np.log(shares())}
        return cls(estimator, classes, methods)

    def predicting_most_probable(self) -> Responses:
        """Read a classifier's ``predict`` off its probabilities, which saves a pass over the test rows."""
        if "predict_proba" not in self.methods:
            return self
        own = self.methods["predict"]

        def predict() -> Any:
            shares = self.answer("predict_proba")
            highest = np.count_nonzero(shares == shares.max(axis=1, keepdims=True), axis=1)
            clear = shares.shape[1] == len(self.classes_) and (highest == 1).all()  # rounding can hide a small lead
            return self.classes_[shares.argmax(axis=1)] if clear else own()

        self.methods["predict"] = predict
        return self

    def among(self, kept: np.ndarray) -> Responses:
        """The responses for some of the classes only."""

        def answer(method: str) -> Any:
            values = self.answer(method)
            if method == "predict_proba":
                shares = np.maximum(values[:, kept], 1e-15)
                return shares / shares.sum(axis=1, keepdims=True)
            values = values if method == "predict" else values[:, kept]
            return values[:, 1] - values[:, 0] if method == "decision_function" and kept.sum() == 2 else values

        return Responses(self.estimator, np.asarray(self.classes_)[kept], {m: partial(answer, m) for m in self.methods})

    def answer(self, method: str) -> Any:
        """What one method returns. Callers must not write to it."""
        if method not in self._answers:
            self._answers[method] = self.methods[method]()
        return self._answers[method]

    def scored(self, scorer: Any, data: tuple[Any, ...], params: dict[str, Any]) -> Any:
        """A scorer's value. If it misses a method, the error names the estimator and not this stand-in."""
        try:
            return scorer(self, *data, **params)
        except AttributeError as error:
            raise AttributeError(str(error).replace(type(self).__name__, type(self.estimator).__name__)) from error

    def __getattr__(self, name: str) -> Any:
        if name not in self.__dict__.get("methods", ()):
            raise AttributeError(f"{type(self.__dict__.get('estimator')).__name__} has no {name}")

        def method(X: Any) -> Any:
            return private_copy(self.answer(name))

        method.__name__ = name  # scorers go by the name
        return method

    def __sklearn_tags__(self) -> Any:
        return get_tags(self.estimator)

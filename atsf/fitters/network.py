"""Under a race, a lean loop stands in for the multi-layer perceptron. It draws the same random numbers."""

import itertools
import math
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning

from atsf.core.values import is_between, is_seed, is_size
from atsf.fitters.base import StandIn, Step, both_roles, one_of
from atsf.fitters.fold import Fold
from atsf.fitters.responses import Responses

_USUAL_BATCH = 200
_OWN_SECONDS = 2e-4  # about what scikit-learn takes on top, for each batch


class _Layers:
    """Each layer's weights are a matrix of outputs by inputs, with the biases last. All lie in one vector."""

    def __init__(self, sizes: Sequence[int], tanh: bool, rng: np.random.RandomState) -> None:
        shapes = [(outputs, inputs + 1) for inputs, outputs in itertools.pairwise(sizes)]
        ends = np.cumsum([math.prod(shape) for shape in shapes])
        self.tanh, self.vectors = tanh, np.zeros((3, ends[-1]))  # weights, their gradient, and 1 where it is no bias
        self.weights, self.slopes, penalised = (
            [part.reshape(shape) for part, shape in zip(np.split(vector, ends[:-1]), shapes, strict=True)]
            for vector in self.vectors
        )
        for own, mask, (outputs, inputs) in zip(self.weights, penalised, shapes, strict=True):
            bound = math.sqrt(6 / (inputs - 1 + outputs))  # Glorot and Bengio 2010
            own[:], mask[:, :-1] = rng.uniform(-bound, bound, (inputs, outputs)).T, 1
        self._memory: dict[int, list[np.ndarray]] = {}

    def forward(self, X: np.ndarray) -> list[np.ndarray]:
        """Each layer's values, as units by rows. X ends in a column of ones."""
        if len(X) not in self._memory:
            self._memory[len(X)] = [np.ones((len(own) + 1, len(X))) for own in self.weights[:-1]]
        values = [X.T, *self._memory[len(X)]]
        for own, given, out in zip(self.weights, values, values[1:], strict=False):
            units = np.dot(own, given, out[:-1])
            np.tanh(units, units) if self.tanh else np.maximum(units, 0, out=units)
        return [*values, np.dot(self.weights[-1], values[-1])]

    def backward(self, values: list[np.ndarray], errors: np.ndarray) -> None:
        """Fill in the gradient, from that of the last layer's values."""
        for layer in range(len(self.weights) - 1, -1, -1):
            np.dot(errors, values[layer].T, self.slopes[layer])
            if layer:
                units, errors = values[layer][:-1], np.dot(self.weights[layer][:, :-1].T, errors)
                errors *= 1 - units * units if self.tanh else units > 0


def _expected(scores: np.ndarray, classes: bool) -> np.ndarray:
    if not classes or len(scores) == 1:
        return np.asarray(expit(scores)) if classes else scores
    powers = np.exp(scores - scores.max(axis=0))
    return np.asarray(powers / powers.sum(axis=0))


def _row_losses(expected: np.ndarray, targets: np.ndarray, classes: bool) -> np.ndarray:
    if not classes:
        return np.asarray((expected[0] - targets[0]) ** 2 / 2)
    own = 1 - np.abs(expected[0] - targets[0]) if len(targets) == 1 else (expected * targets).sum(axis=0)
    return np.asarray(-np.log(np.maximum(own, np.finfo(float).eps)))


class _Training:
    """Adam (Kingma and Ba 2015), until the training loss stops falling."""

    def __init__(self, step: Step, layers: _Layers) -> None:
        self.params, self.classes, self.layers, self.n_steps = step.params, step.classifies, layers, 0
        self._moments, self._decays = np.zeros((2, layers.vectors.shape[1])), (0.9, 0.999)
        self._penalties = self.params["alpha"] * layers.vectors[2]

    def run(self, X: np.ndarray, targets: np.ndarray, weights: np.ndarray, rng: np.random.RandomState) -> None:
        params, order, lowest, idle = self.params, np.arange(len(X)), math.inf, 0
        for _ in range(params["max_iter"]):
            order = order[rng.permutation(len(X))]
            loss = self._epoch(X.take(order, 0), targets.take(order, 1), weights.take(order))
            idle, lowest = idle + 1 if loss > lowest - params["tol"] else 0, min(loss, lowest)
            if idle > params["n_iter_no_change"]:
                return
        warnings.warn(f"The network had not converged in max_iter={params['max_iter']} epochs.", ConvergenceWarning, 1)

    def _epoch(self, X: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> float:
        size = _USUAL_BATCH if self.params["batch_size"] == "auto" else int(self.params["batch_size"])
        (point, gradient, _), expected, shares, penalty = self.layers.vectors, targets.copy(), weights.copy(), 0.0
        for rows in (slice(start, start + size) for start in range(0, len(X), size)):
            values, total = self.layers.forward(X[rows]), weights[rows].sum()
            expected[:, rows] = own = _expected(values[-1], self.classes)
            self.layers.backward(values, (own - targets[:, rows]) * weights[rows])
            gradient += (pull := self._penalties * point)
            gradient /= total
            shares[rows] *= own.shape[1] / total
            penalty += pull @ point / 2 * own.shape[1] / total
            self._move(point, gradient)
        return float(_row_losses(expected, targets, self.classes) @ shares + penalty) / len(X)

    def _move(self, point: np.ndarray, gradient: np.ndarray) -> None:
        (mean, square), (first, second) = self._moments, self._decays
        self.n_steps += 1
        mean += (1 - first) * (gradient - mean)
        square += (1 - second) * (gradient * gradient - square)
        rate = self.params["learning_rate_init"] * math.sqrt(1 - second**self.n_steps) / (1 - first**self.n_steps)
        point -= rate * mean / (np.sqrt(square) + 1e-8)


class Network(StandIn):
    """MLPClassifier and MLPRegressor, trained by Adam without early stopping."""

    types = both_roles("sklearn.MLP")
    allowed: Any = {
        "hidden_layer_sizes": lambda sizes: all(map(is_size, sizes if isinstance(sizes, tuple | list) else [sizes])),
        "activation": one_of("tanh"),
        "alpha": lambda alpha: is_between(alpha, 0, 1e100),
        "batch_size": is_size,
        "learning_rate": one_of("invscaling", "adaptive"),  # which Adam ignores
        "learning_rate_init": lambda rate: is_between(rate, 1e-300, 1e100),
        "max_iter": is_size,
        "n_iter_no_change": is_size,
        "tol": lambda tol: is_between(tol, 0, 1e100),
        "random_state": is_seed,
    }

    def suits(self, step: Step, fold: Fold) -> bool:
        """Finite numbers that are held densely, weights above zero, and more than one class."""
        dense = fold.numbers() is not None and isinstance(fold.numbers()[0], np.ndarray)
        return dense and fold.weights() is not None and not (step.classifies and len(fold.labels()[0]) < 2)

    def fit(self, step: Step, fold: Fold) -> Responses | None:
        """None if it diverges."""
        X, X_test = fold.shared("with ones", lambda: tuple(np.c_[X, np.ones(len(X))] for X in fold.numbers()))
        classes, targets = fold.labels()[0] if step.classifies else None, fold.targets(step.classifies)[None]
        if classes is not None and len(classes) > 2:
            targets = 1.0 * (targets == np.arange(len(classes))[:, None])
        rng, hidden = np.random.RandomState(step.params["random_state"]), np.ravel(step.params["hidden_layer_sizes"])
        layers = _Layers([X.shape[1] - 1, *map(int, hidden), len(targets)], step.params["activation"] == "tanh", rng)
        with np.errstate(all="ignore"):
            (training := _Training(step, layers)).run(X, targets, fold.weights(), rng)
            own = _expected(layers.forward(X_test)[-1], step.classifies)
        fold.cache.saved += _OWN_SECONDS * training.n_steps
        answers = own[0] if classes is None else own.T if len(own) > 1 else np.column_stack([1 - own[0], own[0]])
        return Responses.of_average(step.template, classes, lambda: answers) if np.isfinite(own).all() else None


FITTERS = (Network(),)

"""Generated data, for the shapes that the catalogue lacks."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.datasets import make_classification
from sklearn.feature_extraction.text import TfidfVectorizer


def documents(n: int = 1500, vocabulary: int = 8000) -> tuple[Any, Any]:
    """Documents of 60 words from Zipf's law, tilted a little by the class."""
    rng = np.random.default_rng(0)
    words = np.array([f"w{i}" for i in range(vocabulary)])
    odds = np.exp(0.22 * rng.normal(size=(2, vocabulary))) / np.arange(5, vocabulary + 5)
    odds /= odds.sum(axis=1, keepdims=True)
    y = rng.integers(2, size=n)
    return [" ".join(rng.choice(words, 60, p=odds[label])) for label in y], y


def clusters(n: int, features: int = 20) -> tuple[Any, Any]:
    """Two classes of four clusters each, with 3% of the labels redrawn."""
    X, y = make_classification(n, features, n_informative=10, n_clusters_per_class=4, flip_y=0.03, random_state=0)
    return X, y


def wide(n: int) -> tuple[Any, Any]:
    """2,000 columns, of which 20 bear on the class and 80 more repeat those."""
    X, y = make_classification(n, 2000, n_informative=20, n_redundant=80, class_sep=2, random_state=0)
    return X, y


def word_weights(n: int) -> tuple[Any, Any]:
    """Documents as a sparse matrix of 8,000 columns."""
    texts, y = documents(n)
    return TfidfVectorizer().fit_transform(texts), y


GENERATED: dict[str, Callable[[int], tuple[Any, Any]]] = {
    "documents": documents,
    "clusters": clusters,
    "wide": wide,
    "sparse": word_weights,
}

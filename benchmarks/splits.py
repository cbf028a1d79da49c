"""The rows that every study trains and tests on."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from sklearn.datasets import make_classification
from sklearn.model_selection import StratifiedKFold, train_test_split

from data import load

MAX_TRAIN = 1000  # of the slides' sets, only ozone, ringnorm and titanic have more training rows


class Split(NamedTuple):
    """Training and test rows of one data set."""

    X: Any
    X_test: Any
    y: Any
    y_test: Any

    def error(self, model: Any) -> float:
        """Test error, in percent."""
        return float(100 * np.mean(model.predict(self.X_test) != self.y_test))


@cache
def dataset(name: str) -> tuple[Any, Any]:
    """A set from the catalogue, or a small generated one for a quick run."""
    if name.startswith("quick"):
        return make_classification(400, 6, n_informative=4, random_state=len(name))
    return load(name)


def split(name: str, seed: int, max_train: int | None = MAX_TRAIN) -> Split:
    """A stratified 80/20 split. Training rows beyond ``max_train`` join the test rows."""
    X, y = dataset(name)
    size = min(int(0.8 * len(y)), max_train or len(y))
    strata = None if np.asarray(y).dtype.kind == "f" else y
    return Split(*train_test_split(X, y, train_size=size, stratify=strata, random_state=seed))


def folds(seed: int) -> StratifiedKFold:
    """The folds that every tuner gets."""
    return StratifiedKFold(5, shuffle=True, random_state=seed)

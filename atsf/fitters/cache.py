"""The memory in which one worker keeps shared work."""

import time
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
from scipy import sparse

MEMORY_BUDGET = 512 * 2**20  # bytes of shared work that each worker may hold


def n_bytes(value: Any) -> int:
    """Roughly the memory that a value holds."""
    if isinstance(value, tuple):
        return sum(map(n_bytes, value))
    if hasattr(value, "nbytes"):
        return int(value.nbytes)
    if sparse.issparse(value):
        return 12 * int(value.nnz)
    return 8 * (int(np.prod(value.shape)) if hasattr(value, "shape") else len(value) if isinstance(value, list) else 1)


class Cache:
    """Holds the most recently used values, within a budget of bytes."""

    def __init__(self, budget: int = MEMORY_BUDGET) -> None:
        self.budget, self.used = budget, 0
        self.saved = 0.0  # seconds that the estimators' own fits would have taken on top, so far
        self._held: OrderedDict[Hashable, tuple[Any, int, float]] = OrderedDict()  # with bytes and seconds

    def peek(self, key: Hashable) -> Any:
        """The value under a key, or None."""
        return self._held[key][0] if key in self._held else None

    def get[T](self, key: Hashable, build: Callable[[], T]) -> T:
        """The value under a key, built if it is not held."""
        if (held := self._held.get(key)) is not None:
            self._held.move_to_end(key)
            self.saved += held[2]
            return held[0]
        start = time.perf_counter()
        value = build()
        if (size := n_bytes(value)) <= self.budget:
            self._held[key] = value, size, time.perf_counter() - start
            self.used += size
            while self.used > self.budget:
                self.used -= self._held.popitem(last=False)[1][1]
        return value

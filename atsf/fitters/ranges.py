"""The pieces that default spaces are made of."""

from typing import Any

import numpy as np
from scipy.stats import uniform


def counts(low: int, high: int) -> list[int]:
    """Whole numbers, evenly spread on a log scale."""
    return sorted(set(np.geomspace(low, high, 24).round().astype(int).tolist()))


def between(low: float, high: float) -> Any:
    """Real numbers, evenly spread."""
    return uniform(low, high - low)

"""Rows of data, in whatever container they came."""

from collections.abc import Sized
from typing import Any

import numpy as np
from sklearn.utils import _safe_indexing  # public and documented, despite its name


def n_rows(data: Any) -> int | None:
    """The length of anything that has rows."""
    if getattr(data, "shape", None) is not None:
        return int(data.shape[0]) if data.shape else None
    return len(data) if isinstance(data, Sized) and not isinstance(data, str | dict) else None


def take(data: Any, rows: np.ndarray) -> Any:
    """Some rows of data, in the container that it came in."""
    if data is None:
        return None
    return data[rows] if type(data) is np.ndarray else _safe_indexing(data, rows)

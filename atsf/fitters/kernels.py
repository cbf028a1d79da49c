"""Compiling with Numba."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from numba import njit

_OPTIONS = {"nogil": True, "fastmath": True, "error_model": "numpy"}


def compiled(signature: str) -> Callable[[Any], Any]:
    """Compile a function now. The code is cached on disk if that can be done, and otherwise kept in memory."""

    def decorate(function: Any) -> Any:
        try:
            return njit(signature, cache=True, **_OPTIONS)(function)
        except Exception:  # no folder can be written, the disk is full, or a cached file is damaged
            return njit(signature, **_OPTIONS)(function)

    return decorate

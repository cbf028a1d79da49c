"""Compiling with Numba. Kernels release the GIL and allocate nothing: their callers give them their memory."""

from collections.abc import Callable
from typing import Any

from numba import njit, typeof

from atsf.fitters.kernels import version

# With no allocation there are no references to count, which would cost more than the work on a small node.
_OPTIONS = {"nogil": True, "fastmath": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def helper(function: Any) -> Any:
    """A function that only kernels call."""
    return njit(function, no_cpython_wrapper=True, **_OPTIONS)


def inlined(function: Any) -> Any:
    """A helper whose code is copied to where it is called."""
    return njit(function, no_cpython_wrapper=True, forceinline=True, **_OPTIONS)


def merged(function: Any) -> Any:
    """A helper that is never compiled on its own. Each that is compiles all its own helpers again, which takes time."""
    return njit(function, inline="always", **_OPTIONS)


def compiled(*example: Any) -> Callable[[Any], Any]:
    """Compile a function now, for arguments like these. The code is cached on disk if that can be done."""

    def decorate(function: Any) -> Any:
        signature = tuple(map(typeof, example))
        function.__qualname__ += f"_{version()}"
        try:
            return njit([signature], cache=True, **_OPTIONS)(function)
        except Exception:  # no folder can be written, the disk is full, or a cached file is damaged
            return njit([signature], **_OPTIONS)(function)

    return decorate

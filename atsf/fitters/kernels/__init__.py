"""Compiled code. Importing a module compiles its kernels, or loads them from the cache, so fitters do so late."""

import sys
import zlib
from functools import cache
from pathlib import Path

_FOLDER = Path(__file__).parent


@cache
def version() -> str:
    """Part of each kernel's name in the cache. Numba itself would miss a change in a file that a kernel imports."""
    return f"{zlib.crc32(b''.join(path.read_bytes() for path in sorted(_FOLDER.glob('*.py')))):x}"


def is_compiled(module: str) -> bool:
    """Whether a module is known to need no compiling: it is loaded, or cached in the usual place."""
    pattern = f"__pycache__/{module}.*_{version()}-*.py{sys.version_info.major}{sys.version_info.minor}.nbi"
    return f"{__name__}.{module}" in sys.modules or any(_FOLDER.glob(pattern))

"""Errors and warnings from fits: how they are recorded, and which errors are the machine's and not the candidate's."""

from __future__ import annotations

import inspect
import re
import sys
import warnings
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager

# Native libraries report a lack of memory in errors of their own types, so their text is all that there is to go by.
TRANSIENT_TEXT = re.compile(
    r"^(\w*MemoryError|TimeoutError|WorkerDied|OSError)|bad.alloc|out of memory|(cannot|unable to|failed to) allocate",
    re.IGNORECASE,
)


def error_text(error: BaseException) -> str:
    """An error's type and message."""
    return f"{type(error).__name__}: {error}"


def is_transient(error: BaseException | None) -> bool:
    """Whether an error, or its cause, came from the machine: its memory, its time, its disk or its network."""
    if error is None:
        return False
    own = isinstance(error, MemoryError | OSError | BrokenExecutor) or TRANSIENT_TEXT.search(error_text(error))
    return bool(own) or is_transient(error.__cause__ or error.__context__)


@contextmanager
def recording(found: list[tuple[str, str]]) -> Iterator[None]:
    """Collect the distinct warnings of a block, in place of showing them."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        yield
    found.extend(dict.fromkeys((f"{w.category.__module__}.{w.category.__name__}", str(w.message)) for w in caught))


def reissue(counts: Counter[tuple[str, str]]) -> None:
    """Give one warning for each category that fits raised, with its count and its commonest text."""
    for name in dict.fromkeys(name for name, _ in counts):
        texts = Counter({text: count for (kind, text), count in counts.items() if kind == name})
        module, _, attribute = name.rpartition(".")
        category = getattr(sys.modules.get(module), "__dict__", {}).get(attribute)  # a stored name imports nothing
        if not (isinstance(category, type) and issubclass(category, Warning)) or inspect.isfunction(category.__init__):
            category = UserWarning
        text = f"{texts.total()} {attribute}(s) during the search's fits. The commonest: {texts.most_common(1)[0][0]}"
        warnings.warn(text, category, stacklevel=4)

"""Errors and warnings from fits: how they are recorded, and which errors are the machine's and not the candidate's."""

import inspect
import re
import sys
import threading
import warnings
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack, contextmanager
from typing import Any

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


class _Recorder:
    """Python's warning filters are global. They stay changed while any thread records, and each gets its own."""

    def __init__(self) -> None:
        self._lock, self._undo = threading.Lock(), ExitStack()
        self._caught: dict[int, list[list[tuple[str, str]]]] = {}  # for each thread, its nested blocks' warnings
        self._show_others = warnings.showwarning

    def begin(self) -> None:
        with self._lock:
            if not self._caught:
                self._undo.enter_context(warnings.catch_warnings(action="always"))
                self._show_others, warnings.showwarning = warnings.showwarning, self._show
            self._caught.setdefault(threading.get_ident(), []).append([])

    def end(self) -> list[tuple[str, str]]:
        with self._lock:
            caught = (blocks := self._caught[threading.get_ident()]).pop()
            if not blocks:
                del self._caught[threading.get_ident()]
            if not self._caught:
                self._undo.close()
        return caught

    def _show(self, message: Any, category: type[Warning], *where: Any, **more: Any) -> None:
        # A thread that an estimator started has no block, and its warnings go to any that is open.
        blocks = self._caught.get(threading.get_ident())
        if blocks is None and threading.current_thread() is not threading.main_thread():
            blocks = next(iter(list(self._caught.values())), None)
        if blocks:
            blocks[-1].append((f"{category.__module__}.{category.__name__}", str(message)))
        else:
            self._show_others(message, category, *where, **more)


_RECORDER = _Recorder()


@contextmanager
def recording(found: list[tuple[str, str]]) -> Iterator[None]:
    """Collect the distinct warnings of a block, in place of showing them."""
    _RECORDER.begin()
    try:
        yield
    finally:
        found.extend(dict.fromkeys(_RECORDER.end()))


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

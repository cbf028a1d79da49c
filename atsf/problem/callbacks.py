"""scikit-learn's ``set_callbacks``. The tasks have GridSearchCV's names and nesting."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

from atsf.core.values import has_callbacks

type Watch = Callable[[Any], AbstractContextManager[Any]]


@dataclass
class Hooks:
    """Calls the callbacks of one search. A context of None stands for a search that has none."""

    search: Any  # None without callbacks, so that it is not sent to workers
    metadata: tuple[dict[str, Any], ...]  # for the beginning of a task, and for its end

    @classmethod
    def of(cls, search: Any, metadata: tuple[dict[str, Any], ...]) -> Hooks:
        """The hooks of a search."""
        return cls(search if has_callbacks(search) else None, metadata)

    def root(self) -> Any:
        """Set the callbacks up, and return the context of the whole ``fit``."""
        if self.search is None:
            return None
        return self.search._init_callback_context(max_subtasks=1 + bool(self.search.refit))

    @contextmanager
    def task(self, context: Any, X: Any = None, y: Any = None, cut: Callable[[Any], Any] = dict) -> Iterator[Watch]:
        """Announce a task and its end. Yields what passes the callbacks on to a model while it is fitted.

        ``cut`` reduces the metadata to the task's rows.
        """
        if context is None:
            yield nullcontext
            return
        begin, end = (cut(metadata) or None if X is not None else None for metadata in self.metadata)
        announce = cache(partial(context.call_on_fit_task_begin, estimator=self.search, X=X, y=y, metadata=begin))

        @contextmanager
        def watch(model: Any) -> Iterator[None]:
            with context.propagate_callback_context(model) if hasattr(model, "set_callbacks") else nullcontext():
                announce()
                yield

        # A model that is passed a callback announces its own fit to it. So a task with no subtasks waits to see
        # whether a model is fitted, and is otherwise announced as it ends.
        if context.max_subtasks != 0:
            announce()
        try:
            yield watch
        finally:
            announce()
            context.call_on_fit_task_end(estimator=self.search, X=X, y=y, metadata=end)


def subtask(context: Any, name: str, **options: Any) -> Any:
    """The context of a task within another."""
    return None if context is None else context.subcontext(task_name=name, **options)

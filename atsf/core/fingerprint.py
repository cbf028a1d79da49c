"""Digests of data, estimators and callables, which stay the same from one process to the next."""

import hashlib
import inspect
import random
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from types import CodeType, ModuleType
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from atsf.core.values import is_estimator, is_plain, package_of

KNOWN_BY_NAME = ("sklearn", "numpy", "scipy", "pandas")  # their functions keep their meaning as their code changes
_DEEPEST = 40
_UNFITTED_STATE = ("_metadata_request", "_skl_callbacks", "_parent_callback_ctx")  # none of these changes a fit


def fingerprint(value: Any) -> str:
    """A SHA-256 digest of a value's content."""
    return Fingerprinter().digest(value)


class Fingerprinter:
    """Walks a value down to its numbers and text. Use each for one value."""

    met_bytecode = False  # whose digest changes with the release of Python

    def __init__(self) -> None:
        self._met: dict[int, tuple[Any, str]] = {}  # each with its digest; holding it keeps others from taking its id

    def digest(self, value: Any, depth: int = 0) -> str:
        """The digest, in hexadecimal."""
        digest = hashlib.sha256()
        for part in self._parts(value, depth):
            digest.update(part.encode(errors="backslashreplace") + b"\0" if isinstance(part, str) else part)
        return digest.hexdigest()

    def _parts(self, value: Any, depth: int) -> Iterator[str | bytes]:
        if isinstance(value, np.ndarray) and value.dtype.kind not in "OUT" and not self.has_parts(value):
            yield f"{value.dtype.str}{value.shape}"
            rows = np.atleast_1d(value)
            yield from (rows[start : start + 4096].tobytes() for start in range(0, len(rows), 4096))
        elif isinstance(value, bytes) or (is_plain(value) and not isinstance(value, tuple)):
            yield repr(value.item() if isinstance(value, np.generic) else value)
        elif depth < _DEEPEST:
            yield "("
            for part in self._content(value):
                yield from self.of_part(part, depth + 1)
            yield ")"

    def of_part(self, part: Any, depth: int) -> Iterable[str | bytes]:
        """A part of a compound value. Each object is walked once, however often it is met, or if it holds itself."""
        if is_plain(part):
            return self._parts(part, depth)
        if id(part) not in self._met:
            self._met[id(part)] = part, "itself"
            self._met[id(part)] = part, self.digest(part, depth)
        return [self._met[id(part)][1]]

    def has_parts(self, array: np.ndarray) -> bool:
        """Whether an array's bytes will not do: records have padding between their fields."""
        return array.dtype.names is not None

    def _content(self, value: Any) -> Any:
        """What a compound value is made of."""
        if isinstance(value, list | tuple):
            return value
        if isinstance(value, Mapping):
            return sorted(value.items(), key=lambda item: repr(item[0]))
        if isinstance(value, set | frozenset):
            return sorted(value, key=repr)
        if isinstance(value, np.ndarray):
            return value.shape, value.ravel().tolist()
        if sparse.issparse(value):
            rows = value.tocsr().sorted_indices()
            return rows.shape, rows.data, rows.indices.astype(np.int64), rows.indptr.astype(np.int64)
        if isinstance(value, type):
            return self.of_class(value)
        return self.of_table(value) if hasattr(type(value), "__array__") else self.of_object(value)

    def of_class(self, kind: type) -> Any:
        """A class's name, and the code of the methods that the user wrote."""
        own = (base for base in kind.__mro__ if not _is_installed(base.__module__))
        methods = [(name, _code_of(member)) for base in own for name, member in sorted(vars(base).items())]
        return package_of(kind), kind.__qualname__, *(pair for pair in methods if pair[1] and "annotate" not in pair[0])

    def of_table(self, table: Any) -> Any:
        """A frame or a column: its values, its types, with their levels, and its index."""
        labels = np.asarray(table.index) if package_of(type(table)) == "pandas" and hasattr(table, "iloc") else None
        if hasattr(table, "columns"):
            columns = table.items() if hasattr(table, "iloc") else ((name, table[name]) for name in table.columns)
            return labels, [(name, self._of_column(column)) for name, column in columns]
        return labels, self._of_column(table)

    def _of_column(self, column: Any) -> Any:
        dtype = getattr(column, "dtype", None)
        return np.asarray(column), str(dtype), getattr(dtype, "categories", None), getattr(dtype, "ordered", None)

    def of_object(self, value: Any) -> Any:
        """Anything that is no container."""
        if value is check_random_state(None) or value is random.random.__self__:  # type: ignore[attr-defined]
            return ("global random state",)
        if isinstance(value, ModuleType):
            return (value.__name__,)
        if isinstance(value, CodeType):
            self.met_bytecode = True
            return value.co_code, value.co_names, value.co_consts
        if isinstance(value, property):
            return (value.fget,)
        if isinstance(value, partial):
            return value.func, value.args, value.keywords
        if inspect.isfunction(value):
            return self._of_function(value)
        if inspect.ismethod(value) or inspect.isbuiltin(value):
            return getattr(value, "__func__", value.__name__), value.__self__
        return self._of_estimator(value) if is_estimator(value) else _of_instance(value)

    def _of_estimator(self, estimator: Any) -> Any:
        """Its type, its parameters and, as for a frozen step, what it has learnt."""
        params = estimator.get_params(deep=False)
        state = {k: v for k, v in getattr(estimator, "__dict__", {}).items() if k not in (*params, *_UNFITTED_STATE)}
        output = state.pop("_sklearn_output_config", None)
        learnt = _of_instance(estimator) if state and _is_fitted(estimator) else None
        return type(estimator), changed_params(estimator), output, learnt

    def _of_function(self, function: Any) -> Any:
        """Its code, its defaults, what it closes over and, for the user's own, the globals that it reads."""
        if package_of(function) in KNOWN_BY_NAME and "<locals>" not in function.__qualname__:
            return (function.__name__,)
        closure = []
        for cell in function.__closure__ or ():
            try:
                closure.append(cell.cell_contents)
            except ValueError:  # a variable that has not been assigned yet
                closure.append(None)
        names, installed = _names_in(function.__code__), _is_installed(function.__globals__.get("__name__"))
        read = [] if installed else [function.__globals__[name] for name in names if name in function.__globals__]
        attributes = [_attributes(holder, names, set()) for holder in (*closure, *read)]
        defaults = function.__defaults__, function.__kwdefaults__, vars(function)
        return function.__qualname__, function.__code__, defaults, closure, read, attributes


def _is_fitted(estimator: Any) -> bool:
    try:
        check_is_fitted(estimator)
    except NotFittedError, TypeError, AttributeError:  # the last two for what has parameters, but is no estimator
        return False
    return True


def changed_params(estimator: Any) -> dict[str, Any]:
    """The parameters that are not at their defaults. Those that are get added and renamed by releases."""
    defaults = {name: repr(p.default) for name, p in inspect.signature(type(estimator)).parameters.items()}
    return {
        name: value for name, value in estimator.get_params(deep=False).items() if repr(value) != defaults.get(name)
    }


def _of_instance(value: Any) -> Any:
    """What pickle would store of an object, and what its methods read if the user wrote them."""
    kind = type(value)
    if package_of(kind) == "scipy" and hasattr(value, "rvs"):  # each holds the global random state, or a copy of it
        law = getattr(value, "dist", value)
        shape = {k: v for k, v in vars(value).items() if isinstance(v, np.ndarray | tuple | float | int) or k == "kwds"}
        return kind, getattr(law, "name", None), shape, getattr(law, "xk", None), getattr(law, "pk", None)
    if hasattr(value, "__wrapped__"):  # as by a cache, whose own state changes with use
        return kind, value.__wrapped__
    try:
        reduced = value.__reduce_ex__(4)
    except Exception:  # such as an open file or a lock
        reduced = None, None, getattr(value, "__dict__", None) or re.sub(r" at 0x\w+", "", repr(value))
    state = reduced if isinstance(reduced, str) else [list(p) if isinstance(p, Iterator) else p for p in reduced[1:]]
    own = (vars(base) for base in kind.__mro__ if not _is_installed(base.__module__) and not is_estimator(value))
    members = [{k: v for k, v in members.items() if _is_behaviour(k, v)} for members in own]
    return kind, state, members


def _is_behaviour(name: str, member: Any) -> bool:
    return name == "__call__" or not (name.startswith(("__", "_abc_")) or inspect.ismemberdescriptor(member))


def _attributes(holder: Any, names: list[str], met: set[int]) -> list[Any]:
    """The values that code may read from one of the user's modules or classes, as in ``settings.costs``."""
    module = (
        holder.__name__ if isinstance(holder, ModuleType) else holder.__module__ if isinstance(holder, type) else None
    )
    if module is None or _is_installed(module) or id(holder) in met:
        return []
    values = [inspect.getattr_static(holder, name, None) for name in names]
    return [(value, _attributes(value, names, met | {id(holder)})) for value in values]


def _names_in(code: CodeType) -> list[str]:
    inner = (name for constant in code.co_consts if isinstance(constant, CodeType) for name in _names_in(constant))
    return sorted({*code.co_names, *inner})


def _code_of(member: Any) -> CodeType | None:
    function = member.fget if isinstance(member, property) else getattr(member, "__func__", member)
    return function.__code__ if inspect.isfunction(function) else None


def _is_installed(module: str | None) -> bool:
    """Whether a module belongs to Python or to an installed package, and so not to the user's own project."""
    path = getattr(sys.modules.get(module or ""), "__file__", None) or ""
    top = (module or "").partition(".")[0]
    return top in sys.stdlib_module_names or top == "atsf" or "site-packages" in path or "dist-packages" in path

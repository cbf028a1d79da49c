"""Opening a checkpoint of format 1, whose digests covered less, and which kept the fits that the machine had lost."""

import inspect
import json
import re
import sqlite3
from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np

from atsf.core.fingerprint import KNOWN_BY_NAME, Fingerprinter, changed_params
from atsf.core.values import is_estimator, is_plain, package_of, type_name
from atsf.execution.failures import TRANSIENT_TEXT


class Format1Fingerprinter(Fingerprinter):
    """The digests of format 1. ``blind`` tells whether the value held anything of consequence that they pass over."""

    blind = False

    def of_part(self, part: Any, depth: int) -> Iterable[str | bytes]:
        """Written out in full each time."""
        return self._parts(part, depth)

    def has_parts(self, array: np.ndarray) -> bool:
        """Records went by their bytes."""
        return False

    def of_class(self, kind: type) -> Any:
        """By name alone."""
        return package_of(kind), kind.__qualname__

    def of_table(self, table: Any) -> Any:
        """By values alone."""
        return ((name, table[name]) for name in table.columns) if hasattr(table, "columns") else (np.asarray(table),)

    def of_object(self, value: Any) -> Any:
        """Estimators by their parameters, and functions by their code and their plain constants."""
        if isinstance(value, range):
            return value
        if isinstance(value, np.random.RandomState):
            return value.get_state()
        if is_estimator(value):
            self.blind |= type_name(value) == "sklearn.FrozenEstimator"
            return type(value), changed_params(value)
        if hasattr(value, "dist") and hasattr(value, "kwds"):
            return (
                value.dist.name,
                value.args,
                value.kwds,
                getattr(value.dist, "xk", None),
                getattr(value.dist, "pk", None),
            )
        if isinstance(value, partial):
            return value.func, value.args, value.keywords
        if inspect.isfunction(value) and package_of(value) not in KNOWN_BY_NAME:
            return self._of_users_function(value)
        if hasattr(value, "__name__"):
            self.blind |= inspect.ismethod(value)
            return (value.__name__,)
        return type(value), vars(value) if hasattr(value, "__dict__") else re.sub(r" at 0x\w+", "", repr(value))

    def _of_users_function(self, function: Any) -> Any:
        code, closure = function.__code__, [cell.cell_contents for cell in function.__closure__ or ()]
        held = (*(function.__defaults__ or ()), *closure)
        read = [function.__globals__[name] for name in code.co_names if name in function.__globals__]
        missed = (*read, *(value for value in held if not is_plain(value)))
        self.blind |= any(not inspect.ismodule(value) and package_of(value) not in KNOWN_BY_NAME for value in missed)
        self.met_bytecode = True
        return function.__qualname__, code.co_code, code.co_names, list(filter(is_plain, (*code.co_consts, *held)))


def forget_lost_fits(db: sqlite3.Connection) -> None:
    """Delete the outcomes whose error came from the machine, so that they are tried again."""
    rows = db.execute("SELECT job, fields FROM outcomes").fetchall()
    lost = [(job,) for job, fields in rows if TRANSIENT_TEXT.search(json.loads(fields)["error"] or "")]
    db.executemany("DELETE FROM outcomes WHERE job = ?", lost)

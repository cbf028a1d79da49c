"""The names under which jobs are stored, and the way back from a name to its setting."""

import ast
import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np
from sklearn.base import clone

from atsf.core.fingerprint import fingerprint
from atsf.core.space import Key, Setting, Space
from atsf.problem.jobs import UNTUNED, Job

_NUMPY_SCALAR = re.compile(r"np\.(u?int\d+|float\d+|str_)\((.*)\)")


class JobNames:
    """Within a search, a listed object goes by its place in the space. On disk it goes by its content."""

    def __init__(self, space: Space) -> None:
        self.space = space
        self._digests = {token: fingerprint(clone(value, safe=False)) for token, value in space.objects.items()}
        self._objects = {self._digests[token]: value for token, value in space.objects.items()}

    def of(self, job: Job) -> str:
        """A job's name."""
        key = job.setting.key + ((("", f"curve {fingerprint(tuple(job.curve))}"),) if job.curve else ())
        return self._name(key, (*job.portion, 1.0))  # the format has a place for a share of the trees

    def renamed(self, name: str) -> str:
        """The name of a job that format 1 stored for the same space, with listed objects going by their places."""
        return self._name(*ast.literal_eval(name))

    def _name(self, key: Key, portion: tuple[Any, ...]) -> str:
        return repr((tuple((name, self._digests.get(token, token)) for name, token in key), portion))

    def settings(self, names: Iterable[str]) -> list[Setting]:
        """The distinct settings of some jobs, those with the most jobs first.

        One with an object that the space does not list cannot be rebuilt, and is left out.
        """
        found, counts = [], Counter(ast.literal_eval(name)[0] for name in names)
        for key in sorted(counts, key=lambda key: (-counts[key], key)):
            try:
                if key != UNTUNED.key:
                    found.append(self.space.setting({name: self._value(token) for name, token in key}))
            except ValueError, SyntaxError:
                continue
        return found

    def _value(self, token: str) -> Any:
        if token in self._objects:
            return self._objects[token]
        if scalar := _NUMPY_SCALAR.fullmatch(token):
            return getattr(np, scalar[1])(self._value(scalar[2]))
        value = float(token) if token in ("inf", "-inf", "nan") else ast.literal_eval(token)
        if repr(value) != token:  # a digest may happen to read as a number
            raise ValueError(token)
        return value

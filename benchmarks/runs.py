"""Stored runs. Each carries a digest of the code that made it, so that none is reused after that code has changed."""

import ast
import hashlib
import inspect
import json
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

Case = dict[str, Any]
_ROOT = Path(__file__).parents[1]
_SHARED = tuple(_ROOT / "benchmarks" / f"{name}.py" for name in ("generated", "splits", "suite", "tuners", "workloads"))
_WITHOUT_PEERS = (_ROOT / "benchmarks" / "learners.py",)


class Run(NamedTuple):
    """One measurement."""

    case: Case
    code: str
    result: Case

    @property
    def key(self) -> str:
        """Equal for runs of one case."""
        return json.dumps(self.case, sort_keys=True)


def uses_atsf(case: Case) -> bool:
    """Whether a case runs atsf, and not one of its peers."""
    return all(case.get(column, "atsf") == "atsf" for column in ("tuner", "system", "method"))


def code_digest(function: Callable[..., Case], atsf: bool) -> str:
    """Of a measuring function's module, the modules that studies share and, if the case runs it, atsf."""
    return _code_digest(inspect.getfile(function), atsf)


@cache
def _code_digest(study: str, atsf: bool) -> str:
    ours = sorted((_ROOT / "atsf").rglob("*.py")) + list(_WITHOUT_PEERS)
    return digest_of((Path(study), *_SHARED, *(ours if atsf else ())))


def digest_of(paths: Iterable[Path]) -> str:
    """A short digest of some Python files, less their comments, docstrings and layout."""
    digest = hashlib.sha256()
    for path in paths:
        tree = ast.parse(path.read_bytes())
        for node in ast.walk(tree):
            if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
                node.value.value = None
        digest.update(ast.unparse(tree).encode())
    return digest.hexdigest()[:12]


def read_runs(path: Path) -> list[Run]:
    """The runs in a file, if it exists. A kill may have cut a line short."""
    lines = path.read_text(encoding="utf-8").splitlines() if path.exists() else []
    return [Run(*json.loads(line)) for line in lines if line.endswith("}]")]


def append_run(path: Path, run: Run) -> None:
    """Add a run to a log."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a", encoding="utf-8") as file:
        file.write("\n" + json.dumps(run, default=float))


def write_runs(path: Path, runs: Iterable[Run]) -> None:
    """Replace a file with some runs, one to a line."""
    path.write_text("".join(json.dumps(run, default=float) + "\n" for run in runs), encoding="utf-8")

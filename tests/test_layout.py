"""Imports run down the stages, and never in a circle."""

import ast
import graphlib
from pathlib import Path

import atsf

ROOT = Path(atsf.__file__).parents[1]
STAGES = [
    "core",
    "problem",
    "optimizers",
    "fitters",
    "execution",
    "racing",
    "selection",
    "reports",
    "presets",
    "search",
    "roc",
    "loading",
    "__init__",
]
FILES = {".".join(path.relative_to(ROOT).with_suffix("").parts): path for path in ROOT.glob("atsf/**/*.py")}


def imported_by(path):
    """The package's modules that a file imports, anywhere in it."""
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            assert not getattr(node, "level", 0), f"{path} has a relative import"
            for alias in node.names:
                name = f"{node.module}.{alias.name}" if isinstance(node, ast.ImportFrom) else alias.name
                parent = name.rpartition(".")[0]
                yield from [m for m in (name, f"{name}.__init__", parent, f"{parent}.__init__") if m in FILES][:1]


IMPORTS = {module: set(imported_by(path)) for module, path in FILES.items()}


def test_no_import_runs_upward():
    def stage(module):
        return STAGES.index(module.split(".")[1])

    assert [(a, b) for a, imports in IMPORTS.items() for b in imports if stage(b) > stage(a)] == []


def test_there_is_no_circle():
    assert len(list(graphlib.TopologicalSorter(IMPORTS).static_order())) == len(FILES)


def test_the_top_holds_few_modules():
    assert len(list(ROOT.glob("atsf/*.py"))) <= 6

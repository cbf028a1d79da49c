"""Opening a stored search. Pickles of format 1, from atsf 0.1.0, name internal classes, and are converted here."""

import os
import sys
import threading
from collections import namedtuple
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from types import MethodType, ModuleType
from typing import Any

import joblib
import numpy as np

from atsf.core.archive import Archive
from atsf.core.dimensions import RealVector
from atsf.core.goal import Goal
from atsf.optimizers.annealing import Annealing
from atsf.optimizers.evolution import EvolutionStrategy
from atsf.optimizers.nsga2 import NSGA2
from atsf.search.cv import ATSFSearchCV
from atsf.selection.ensemble import Ensemble
from atsf.selection.estimate import Estimate
from atsf.selection.front import Front
from atsf.selection.models import Member

_OLD_MODULES = (
    *("archive", "ensemble", "estimate", "evidence", "front", "goal", "choice", "metrics", "recipe", "search", "space"),
    *("standing", "summary", "target", "optimizers.annealing", "optimizers.evolution", "optimizers.nsga2"),
)
_UNCHANGED = ATSFSearchCV, Estimate, Goal, Archive, RealVector, NSGA2, Annealing, EvolutionStrategy
_swapping = threading.Lock()


def load(path: str | os.PathLike[str]) -> Any:
    """Open a file that pickle or joblib wrote, with a search, a front or a member in it, from any release of atsf.

    Like any pickle, the file can run code, so open only those that you trust. Store the result again, and plain
    ``pickle.load`` or ``joblib.load`` will open it from then on.

    Examples
    --------
    >>> search = load("search.joblib")  # doctest: +SKIP
    """
    with _swapping, _old_modules():
        return joblib.load(path)


@contextmanager
def _old_modules() -> Iterator[None]:
    """Let the names in a pickle of format 1 be found, for as long as it is being read."""
    stand_in = ModuleType("atsf 0.1.0")
    vars(stand_in).update({kind.__name__: kind for kind in _UNCHANGED} | _OLD_NAMES)
    present = {f"atsf.{name}": sys.modules.get(f"atsf.{name}") for name in _OLD_MODULES}
    sys.modules.update(dict.fromkeys(present, stand_in))
    try:
        yield
    finally:
        for name, module in present.items():
            del sys.modules[name]
            sys.modules.update({name: module} if module else {})


class _Record:
    """Holds the attributes of an internal object. The pickle also names two methods, but only for their owners."""

    def __getattr__(self, name: str) -> Any:
        if name in ("build", "estimate"):
            return MethodType(_unused, self)
        raise AttributeError(name)


class _Evidence(_Record):
    @cached_property
    def state(self) -> dict[str, Any]:
        """As ``OutOfFold.state`` has it."""
        own = {name: s for name, s in self.standings.items() if name in ("score", self.label, *self.metrics[0])}
        sizes = [len(s.weights) for name, s in own.items() if name not in self.by_split]
        rows = {name: getattr(self, name) for name in ("units", "grouped", "repeats", "seed")}
        rows["splits"] = self.splits if len(self.splits) else np.zeros_like(self.units)  # not every pickle has them
        rows |= {"classes": self.classes and vars(self.classes), "truth": self.truth and self.truth._asdict()}
        penalties = self.penalties + np.zeros(len(self.finalists))
        return {
            "rows": rows | {"n_units": max([int(self.units.max(initial=0)) + 1, *sizes])},
            "finalists": [
                {
                    "metrics": m,
                    "predicted": p.predicted,
                    "response": p.confidence,
                    "response_method": p.response,
                    "penalty": penalty,
                }
                for p, m, penalty in zip(self.finalists, self.metrics, penalties.tolist(), strict=True)
            ],
            "metrics": {name: self._metric(name, paired) for name, paired in own.items()},
            "rivals": self.rivals,
        }

    def _metric(self, name: str, paired: Any) -> dict[str, Any]:
        rate = self.rates.get(name)
        return {
            "label": self.label if name == "score" else name,
            "paired": paired._asdict(),
            "by_split": name in self.by_split,
            "rate": rate and rate(),
            "reads_response": name in self.of_scores,
        }


def _convert(stand_in: Any, state: dict[str, Any]) -> None:
    """Turn a stand-in into the public class that it derives from, with a state of the present format."""
    stand_in.__class__ = type(stand_in).__base__
    stand_in.__setstate__(state)


class _Member(Member):
    def __setstate__(self, old: dict[str, Any]) -> None:
        evidence, *chosen = old["_estimate"].args  # a finalist's number, or a goal and its choice
        goal, choice = chosen if len(chosen) == 2 else (None, _Choice(chosen[0], None, 0))
        recipe = old["_build"] and old["_build"].func.__self__
        builder = recipe and {"estimator": recipe.estimator, "seed": recipe.seed}
        private = {"goal": goal, "choice": choice._asdict(), "builder": builder, "out_of_fold": evidence.state}
        _convert(self, {name: old[name] for name in ("params", "metrics", "index")} | private)


class _Ensemble(Ensemble):
    def __setstate__(self, old: dict[str, Any]) -> None:
        blender, public = old["_estimate"].__self__, ("members", "weights", "metrics", "threshold")
        _convert(self, {name: old[name] for name in public} | {"pool": blender.pool, "goal": blender.goal})


class _Front(Front):
    def __setstate__(self, old: dict[str, Any]) -> None:
        members = {"finalists": old["_finalists"], "members": old["_members"], "winner": old["_marked"]}
        _convert(self, members | {"objectives": old["objectives"]})


class _Facts(dict[str, Any]):
    __setstate__ = dict.update


def _unused(*arguments: Any) -> None:
    """Stands in for a function that is only named, and no longer called."""


_Choice = namedtuple("_Choice", "finalist threshold places")
_OLD_NAMES: dict[str, Any] = {
    **{kind.__name__[1:]: kind for kind in (_Evidence, _Member, _Ensemble, _Front, _Facts, _Choice)},
    **dict.fromkeys(("Classes", "Predictions", "Recipe", "_Blender"), _Record),
    **dict.fromkeys(("estimate_finalist", "estimate_choice", "_vote"), _unused),
    "Truth": namedtuple("Truth", "y weights n_classes"),
    "Standing": namedtuple("Standing", "sums weights"),
    # Rates were stored as functions. Called with nothing, each of these gives the rate's name.
    "accuracy": partial(str, "accuracy"),
    "_balanced_accuracy": partial(str, "balanced_accuracy"),
    "_matthews": partial(str, "matthews_corrcoef"),
    **{"_recalls": "recall", "_precisions": "precision", "_f1s": "f1", "_specificities": "specificity"},
    **{"_positive": "{}".format, "_macro": "{}_macro".format, "_weighted": "{}_weighted".format},
}

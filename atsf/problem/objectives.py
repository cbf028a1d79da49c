"""The ``objectives`` and ``sacrificial`` arguments."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from atsf.core.checks import require, unknown
from atsf.core.metrics import GAPS, RATES, Truth, is_lower_better
from atsf.core.scores import r2
from atsf.problem.scoring import Metric, as_metric, named_metric
from atsf.problem.target import Target

STANDARD = ("error", "sensitivity", "specificity")
_SACRIFICIAL = (*STANDARD, "f1_macro")
_RESERVED = ("score", "params", "status", "memorization", "threshold", "cost", "predict_time", *STANDARD, *GAPS)


def _names(argument: str, value: Any) -> list[str]:
    names = [value] if isinstance(value, str) else value
    listed = isinstance(names, list | tuple) and all(isinstance(name, str) for name in names)
    require(listed, argument, value, "'auto' or a list of names")
    return list(dict.fromkeys(names))


class Objectives:
    """The beneficial and sacrificial objectives of one search."""

    def __init__(self, objectives: Any, sacrificial: Any, target: Target, limited: Iterable[str]) -> None:
        """``limited`` are further objectives: what the goal sets limits on, and nothing else would measure."""
        self.target = target
        self.scorers: dict[str, Metric] = {}  # the objectives that each fit must score
        if isinstance(objectives, Mapping):
            for name, scorer in objectives.items():
                require(name not in _RESERVED, "objectives", name, "a name of your own, as this one is taken")
                self.scorers[name] = as_metric(name, scorer, target)
            self.beneficial = list(objectives)
        elif isinstance(objectives, str) and objectives == "auto":
            self.beneficial = list(STANDARD) if target.classes else []
        else:
            self.beneficial = _names("objectives", objectives)
        self.added = [name for name in limited if name not in self.beneficial]
        self.beneficial += self.added
        for name in self.beneficial:
            if name in STANDARD and not target.classes:
                raise ValueError(f"The objective {name!r} needs classes. Use 'auto', or the name of a scorer.")
            if name not in (*STANDARD, *GAPS, "predict_time", *self.scorers):
                self.scorers[name] = named_metric(name, target)
        possible = _SACRIFICIAL if target.classes else ("error",) if target.regression else ()
        auto = isinstance(sacrificial, str) and sacrificial == "auto"
        self.sacrificial = list(possible[:3]) if auto else _names("sacrificial", sacrificial)
        for name in self.sacrificial:
            if name not in possible:
                raise unknown("a sacrificial objective for this kind of target", name, possible or ["()"])

    @property
    def sacrificial_names(self) -> list[str]:
        """The names of the sacrificial objectives among a candidate's metrics."""
        return [f"sacrificial_{name}" for name in self.sacrificial]

    def on_shuffled(self, y: Any, predicted: Any) -> dict[str, float]:
        """The distance of each metric from chance on shuffled targets, and ``memorization``.

        For a regressor the error term is half of R², so that it spans 0 to ½ as a classifier's does.
        """
        classes = self.target.classes
        if classes is None:
            learnt = _explained(*(np.asarray(values, dtype=float).reshape(len(y), -1).T for values in (y, predicted)))
            return {"memorization": learnt, "sacrificial_error": learnt / 2}
        chance = 1 / len(classes)
        codes = classes.encode(y)
        counts = Truth(codes, np.ones(len(y)), len(classes)).counts(classes.encode_answers(predicted, codes)[0])
        gain = float(RATES["balanced_accuracy"](counts)) - chance  # the labels are balanced to within a row
        terms = {"memorization": max(gain, 0) / (1 - chance), "sacrificial_error": abs(gain)}
        for name in set(self.sacrificial) - {"error"}:
            expected = 1 - chance if name == "specificity" else chance
            terms[f"sacrificial_{name}"] = abs(expected - float(RATES[name](counts)))
        return terms


def _explained(targets: np.ndarray, predicted: np.ndarray) -> float:
    """The mean R² of some outputs, from 0 to 1. A constant target has nothing to memorise."""
    if not np.isfinite(predicted).all():
        raise ValueError("Some predictions are not finite.")
    shares = [r2(Truth(y, np.ones(len(y)), 0), answers) for y, answers in zip(targets, predicted, strict=True)]
    return min(max(sum(share for share in shares if not math.isnan(share)) / len(shares), 0.0), 1.0)


def as_loss(name: str, value: float) -> float:
    """An objective's value, turned so that lower is better."""
    return value if is_lower_better(name) else 1 - value

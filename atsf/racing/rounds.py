"""Boosting rounds are not guessed. A candidate's first fit reads them off its validation curve, for all its splits."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from atsf.core.dimensions import Dimension
from atsf.core.goal import Goal
from atsf.core.space import Setting
from atsf.core.values import is_size
from atsf.fitters.dispatch import Dispatcher
from atsf.fitters.registry import fitter_for
from atsf.fitters.tree_ensembles import Boosting
from atsf.problem.builder import last_step, last_step_path
from atsf.problem.definition import Problem
from atsf.problem.jobs import Curve, Job, Portion

# The curve that stands for each score. Accuracy itself is too rough to show where a fit has turned.
_CURVES = {
    **dict.fromkeys(("neg_log_loss", "accuracy"), "log loss"),
    **dict.fromkeys(("r2", "neg_mean_squared_error", "neg_root_mean_squared_error"), "squared error"),
    "neg_mean_absolute_error": "absolute error",
    "roc_auc": "auc",
}
_CLASS_WEIGHTS = ("class_weight", "class_weights", "auto_class_weights", "scale_pos_weight", "is_unbalance")


class RoundsReader:
    """Says which candidates have their rounds read, and among which values.

    That is so for a booster that is set to stop early. Under a race it is so too where an optimiser would otherwise
    choose the rounds, if a curve stands for the score. A validation set of the user's own rules out both.
    """

    def __init__(self, problem: Problem, dispatcher: Dispatcher, may_choose: bool) -> None:
        self.problem, self.dispatcher = problem, dispatcher
        learner, self.path = last_step(problem.builder.estimator), last_step_path(problem.builder.estimator)
        fitter, label = fitter_for(learner), problem.scoring.label
        alone = all(type(last_step(variant)) is type(learner) for variant in problem.variants)
        plain = all(name.endswith("sample_weight") for name in problem.dataset.routed.fit)
        self.fitter = fitter if isinstance(fitter, Boosting) and alone and plain else None
        self.params: dict[str, Any] = learner.get_params() if self.fitter else {}
        self.label, self.metric = label, _CURVES.get(label)
        self.dimension: Dimension | None = None  # of the rounds, if they are read in place of being searched
        self.allowed: Sequence[int] = ()
        if self.fitter and may_choose and self.metric and problem.goal == Goal() and len(problem.space.branches) == 1:
            names = [self.path + name for name in self.fitter.rounds_names]
            found = next((dim for dim in problem.space.branches[0] if dim.name in names), None)
            if found and len(values := found.values() or ()) > 1 and all(map(is_size, found.examples())):
                self.dimension = found
                self.allowed = _ascending(values)

    def opened(self, setting: Setting, proposed: bool) -> Job | None:
        """The job that reads a setting's rounds, on any portion. None if it keeps those that it has."""
        if self.fitter is None:
            return None
        own = {name.removeprefix(self.path): v for name, v in setting.params.items() if name.startswith(self.path)}
        params = self.params | own
        patience, name = self.fitter.patience(params), self.fitter.rounds_name(params)
        weighted = self.label == "accuracy" and any(params.get(name) for name in _CLASS_WEIGHTS)
        if proposed and self.dimension and not weighted:
            allowed = self.allowed
        elif patience and is_size(most := params.get(name) or self.fitter.default_rounds):
            allowed = range(1, most + 1)
        else:
            return None
        stops = self.fitter.stopping_at({"rounds": allowed[-1]}, params)
        changes = {
            self.path + key: v for key, v in stops.items() if key == name or (patience and v is not params.get(key))
        }
        longest = self.problem.space.setting(dict(sorted((setting.params | changes).items())))
        curve = Curve(self.path + name, allowed, None if weighted else self.metric, patience)
        return Job(longest, Portion(0), curve=curve) if self.dispatcher.reads_curve(longest, curve) else None


def _ascending(values: Sequence[int]) -> Sequence[int]:
    if isinstance(values, range):
        return values if values.step > 0 else values[::-1]
    ordered = sorted(map(int, values))
    return whole if ordered == list(whole := range(ordered[0], ordered[-1] + 1)[: len(ordered) + 1]) else tuple(ordered)

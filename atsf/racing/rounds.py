"""Boosting rounds are not guessed. A candidate's first fit reads them off its validation curve, for all its splits."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from atsf.core.dimensions import Dimension
from atsf.core.goal import Goal
from atsf.core.space import Key, Setting
from atsf.core.values import is_size
from atsf.fitters.boosting import Boosting
from atsf.fitters.dispatch import Dispatcher
from atsf.fitters.registry import fitter_for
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
    choose the rounds, if a curve stands for the score. Among several branches, each of which gets few candidates, the
    booster's usual loss stands for any score. A validation set of the user's own rules all this out.
    """

    def __init__(self, problem: Problem, dispatcher: Dispatcher, may_choose: bool) -> None:
        self.problem, self.dispatcher, self.path = problem, dispatcher, last_step_path(problem.builder.estimator)
        plain = problem.dataset.routed.only_weighs
        self._reads = plain and any(isinstance(fitter_for(last_step(v)), Boosting) for v in problem.variants)
        several = len(problem.space.branches) > 1
        usual = "log loss" if problem.dataset.target.classes else "squared error"
        self.metric = _CURVES.get(problem.scoring.label, usual if several else None)
        self._chooses = may_choose and self.metric is not None and (several or problem.goal == Goal())
        self._rounds: dict[tuple[Dimension, ...], Dimension | None] = {}
        self._opened: dict[tuple[Key, Dimension | None], Job | None] = {}
        self._ascending = cache(ascending)

    def rounds_in(self, branch: list[Dimension]) -> Dimension | None:
        """A branch's range of rounds, if it has one."""
        if (key := tuple(branch)) not in self._rounds:
            self._rounds[key] = self._find_rounds(branch)
        return self._rounds[key]

    def _find_rounds(self, branch: list[Dimension]) -> Dimension | None:
        varied = (dim for dim in branch if dim.name.startswith(self.path) and len(dim.values() or ()) > 1)
        learner = (
            self.problem.learner(Setting({dim.name: dim.examples()[0] for dim in branch}, ())) if self._reads else None
        )
        names = fitter.rounds_names if isinstance(fitter := fitter_for(learner), Boosting) else ()
        named = (dim for dim in varied if dim.name.removeprefix(self.path) in names)
        return next((dim for dim in named if all(map(is_size, dim.examples()))), None)

    def read_in(self, branch: list[Dimension] | None) -> Dimension | None:
        """That range, if the rounds are read in place of being searched."""
        return self.rounds_in(branch) if self._chooses and branch else None

    def rates_and_rounds(self) -> tuple[Dimension, Dimension] | None:
        """Those two ranges, in a space of one branch that has both, and whose rounds are read."""
        branch, *others = self.problem.space.branches
        rounds = self.read_in(branch)
        rates = next((dim for dim in branch if dim.name == self.path + "learning_rate"), None)
        if others or not (rounds and rates and rates.ordered and all(value > 0 for value in rates.examples())):
            return None
        return rates, rounds

    def first_shapes(self) -> list[dict[str, Any]]:
        """Changes to the estimator's own settings: none, and where rounds are read, those that an expert would try."""
        learner = last_step(self.problem.builder.estimator)
        if not isinstance(fitter := fitter_for(learner), Boosting):
            return [{}]
        given = learner.get_params()
        own = {name: value for name, value in fitter.implied.items() if given.get(name) is None}
        shapes = zip(*fitter.shapes.values(), strict=True) if self.read_in(self.problem.space.branches[0]) else ()
        changes = [own, *(own | dict(zip(fitter.shapes, shape, strict=True)) for shape in shapes)]
        return [{self.path + name: value for name, value in change.items()} for change in changes]

    def opened(self, setting: Setting, proposed: bool) -> Job | None:
        """The job that reads a setting's rounds, on any portion. None if it keeps those that it has."""
        if not self._reads:
            return None
        dimension = self.read_in(self.problem.space.branch_of(setting.params)) if proposed else None
        shape = tuple(pair for pair in setting.key if not dimension or pair[0] != dimension.name)
        if job := self._opened.get((shape, dimension)):
            return job
        if (setting.key, dimension) not in self._opened:
            self._opened[setting.key, dimension] = job = self._open(setting, dimension)
            if dimension and job and job.curve and job.curve.allowed is self._ascending(dimension):
                self._opened[shape, dimension] = job  # it serves whatever rounds are drawn
        return self._opened[setting.key, dimension]

    def _open(self, setting: Setting, dimension: Dimension | None) -> Job | None:
        if not isinstance(fitter := fitter_for(learner := self.problem.learner(setting)), Boosting):
            return None
        own = {name.removeprefix(self.path): v for name, v in setting.params.items() if name.startswith(self.path)}
        params = learner.get_params() | own
        patience, name = fitter.patience(params), fitter.rounds_name(params)
        weighted = self.problem.scoring.label == "accuracy" and any(params.get(name) for name in _CLASS_WEIGHTS)
        if dimension and dimension.name == self.path + name and not weighted:
            allowed = self._ascending(dimension)
        elif patience and is_size(most := params.get(name) or fitter.default_rounds):
            allowed = range(1, most + 1)
        else:
            return None
        stops = fitter.stopping_at({"rounds": allowed[-1]}, params)
        changes = {
            self.path + key: v for key, v in stops.items() if key == name or (patience and v is not params.get(key))
        }
        longest = self.problem.space.setting(dict(sorted((setting.params | changes).items())))
        curve = Curve(self.path + name, allowed, None if weighted else self.metric, patience)
        return Job(longest, Portion(0), curve=curve) if self.dispatcher.reads_curve(longest, curve) else None


def ascending(dimension: Dimension) -> Sequence[int]:
    """The values of a range of rounds."""
    if isinstance(values := dimension.values() or (), range):
        return values if values.step > 0 else values[::-1]
    ordered = sorted(map(int, values))
    return whole if ordered == list(whole := range(ordered[0], ordered[-1] + 1)[: len(ordered) + 1]) else tuple(ordered)

"""One search's problem, checked and complete."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from atsf.core.decision_rule import DecisionRule
from atsf.core.goal import Goal
from atsf.core.space import Setting, Space
from atsf.core.values import is_same
from atsf.problem.builder import Builder, last_step
from atsf.problem.dataset import Dataset
from atsf.problem.objectives import Objectives
from atsf.problem.scoring import Scoring

CALIBRATION_FOLDS = 5  # of a calibrated model, as in CalibratedClassifierCV


@dataclass(frozen=True)
class Problem:
    """What to search, on what data, and by what to judge it. No later stage changes any of it."""

    builder: Builder
    space: Space
    variants: list[Any]  # the estimator with each part that the space can swap in
    dataset: Dataset
    scoring: Scoring
    objectives: Objectives
    goal: Goal
    starts: list[Setting]  # from ``start_from``
    calibrate: bool
    as_grid_search: bool  # whether it promises GridSearchCV's answer, having no race and no sacrificial objective
    readings: list[str]  # how any column is reinterpreted

    @cached_property
    def rule(self) -> DecisionRule:
        """The goal, as the race applies it."""
        target, scoring = self.dataset.target, self.scoring
        own = self.objectives.scorers | scoring.metrics | {"score": scoring.metrics[scoring.main]}
        moving = {name: m.label if m.rate else None for name, m in own.items() if m.rate or m.reads_labels_only}
        return DecisionRule(self.goal, target.n_classes, target.positive is not None, moving=moving)

    def learner(self, setting: Setting) -> Any:
        """An estimator of the type that a candidate ends in, looking through a TransformedTargetRegressor."""
        estimator = self.builder.estimator
        if isinstance(estimator, Pipeline):
            estimator = setting.params.get(*estimator.steps[-1])
        return getattr(step := last_step(estimator), "regressor", step)

    def family(self, setting: Setting) -> str:
        """A candidate's model family: the name of its learner's class."""
        return type(self.learner(setting)).__name__

    def point_of(self, setting: Setting, space: Space) -> np.ndarray | None:
        """Where a setting lies in a space, if it does. What it leaves out is as the estimator has it."""
        for branch in space.branches:
            given = {dim.name: self._given_params[dim.name] for dim in branch if dim.name in self._given_params}
            if (point := space.encode(given | setting.params)) is not None:
                return point
        return None

    def towards(self, point: np.ndarray, space: Space, params: dict[str, Any]) -> np.ndarray:
        """A point of a space with one branch, moved to some values wherever the space has them or near.

        Where none is given, it is moved to the estimator's own.
        """
        moved, params = point.copy(), self._given_params | params
        for dim in space.branches[0] if len(space.branches) == 1 else ():
            if dim.name in params and (place := dim.nearest(params[dim.name])) is not None:
                moved[dim.column : dim.column + dim.width] = place
        return moved

    def is_untuned(self, setting: Setting) -> bool:
        """Whether a setting leaves the estimator as it was given."""
        given = self._given_params
        return all(name in given and is_same(v, given[name]) for name, v in setting.params.items())

    @cached_property
    def _given_params(self) -> dict[str, Any]:
        return dict(self.builder.estimator.get_params())

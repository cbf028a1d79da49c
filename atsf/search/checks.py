"""From a search's arguments and data to its problem. Every refusal comes here, before any fit."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import get_tags

from atsf.core.decision_rule import DecisionRule
from atsf.core.goal import Goal
from atsf.core.space import Space
from atsf.presets.portfolios import reading_any_labels
from atsf.problem.builder import Builder
from atsf.problem.dataset import Dataset
from atsf.problem.definition import Problem
from atsf.problem.objectives import Objectives
from atsf.problem.routing import route, routing_enabled, with_own_score
from atsf.problem.scoring import Scoring, own_scorer, positive_for
from atsf.problem.target import Target, require_classes
from atsf.search.variants import find_variants
from atsf.selection.out_of_fold import require_metric


def drop_probability(search: Any) -> float | None:
    """``race``, but None under a callable refit: that reads every mean score, so all must rest on the same splits."""
    return None if callable(search.refit) else search.race


def promises_grid_searchs_answer(search: Any, objectives: Objectives) -> bool:
    """Whether there is neither a race nor a sacrificial objective."""
    return drop_probability(search) is None and not objectives.sacrificial


def define_problem(search: Any, X: Any, y: Any, params: dict[str, Any], seed: int, seeded: bool) -> Problem:
    """Check and gather what a search is about. With ``seeded``, the estimator and the splitter get the seed too."""
    space, builder = (
        Space(search.param_grid),
        Builder(reading_any_labels(search.estimator, X), seed if seeded else None),
    )
    starts = [space.setting(dict(sorted(params.items()))) for params in search.start_from or ()]
    variants = find_variants(builder, space)
    if starts:
        variants += find_variants(builder, Space([{name: [v] for name, v in s.params.items()} for s in starts]))
    if search.scoring is None:
        own_scorer(variants)
    tags = get_tags(variants[0])
    unstated = search.pos_label is None and tags.estimator_type == "classifier"
    target = Target.of(y, tags.estimator_type, positive_for(search.scoring, y) if unstated else search.pos_label)
    objectives = Objectives(search.objectives, search.sacrificial, target)
    scoring = Scoring.of(search.scoring, search.refit, variants, target, tuple(objectives.scorers))
    dataset = Dataset(X, y, target, routed := route(search, scoring, params), tags.input_tags.pairwise, seed)
    scoring = with_own_score(scoring, search, routed)
    problem = Problem(builder, space, variants, dataset, scoring, objectives, search.goal or Goal(), starts)
    _check_goal(problem, callable(search.scoring))
    if search.ensemble:
        _check_ensemble(dataset)
    # GridSearchCV stratifies by the estimator as it was given, even if its last step is only a placeholder.
    exact = promises_grid_searchs_answer(search, objectives)
    as_given = exact and (search.scoring is not None or hasattr(search.estimator, "score"))
    dataset.split(search.cv, is_classifier(search.estimator if as_given else variants[0]), seeded)
    if not exact:
        dataset.require_two_classes_in_training()
    return problem


def _check_goal(problem: Problem, names_unknown: bool) -> None:
    goal, target = problem.goal, problem.dataset.target
    require_classes(goal, target.classes)
    if goal.maximize and not names_unknown:
        require_metric(goal.maximize, [*problem.scoring.metrics, *problem.objectives.scorers], target.n_classes)
    sizes = np.bincount(target.values) if goal.floors and target.values is not None else None
    rule = DecisionRule(goal, target.n_classes, sizes)
    rule.require_rows()
    if goal.max_memorization is not None and not problem.objectives.sacrificial:
        raise rule.over_cap(np.inf)


def _check_ensemble(dataset: Dataset) -> None:
    if dataset.target.values is None:
        raise ValueError("ensemble=True needs a classifier or a regressor, and one column of targets.")
    if not routing_enabled() and (names := dataset.routed.fit.keys() - {"sample_weight"}):
        raise ValueError(f"An ensemble passes on {sorted(names)} only with set_config(enable_metadata_routing=True).")

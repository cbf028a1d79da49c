"""From a search's arguments and data to its problem. Every refusal comes here, before any fit."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import get_scorer_names
from sklearn.utils import get_tags

from atsf.core.goal import Goal
from atsf.core.metrics import GAPS, RATES
from atsf.core.space import Space
from atsf.problem.binding import bind, bind_space
from atsf.problem.builder import Builder
from atsf.problem.dataset import Dataset
from atsf.problem.definition import Problem
from atsf.problem.objectives import Objectives
from atsf.problem.routing import route, routing_enabled, with_own_score
from atsf.problem.scoring import Scoring, own_scorer, positive_for, scorer_specs
from atsf.problem.target import Target, require_classes
from atsf.search.variants import find_variants
from atsf.selection.out_of_fold import require_names


def drop_probability(search: Any) -> float | None:
    """``race``, but None under a callable refit: that reads every mean score, so all must rest on the same splits."""
    return None if callable(search.refit) else search.race


def define_problem(search: Any, X: Any, y: Any, params: dict[str, Any], seed: int, seeded: bool) -> Problem:
    """Check and gather what a search is about. With ``seeded``, the estimator and the splitter get the seed too."""
    estimator, readings = bind(search.estimator, X, y)
    space, builder = Space(bind_space(search.param_grid, X, y)), Builder(estimator, seed if seeded else None)
    starts = [space.setting(dict(sorted(params.items()))) for params in search.start_from or ()]
    variants = find_variants(builder, space)
    if starts:
        variants += find_variants(builder, Space([{name: [v] for name, v in s.params.items()} for s in starts]))
    if search.scoring is None:
        own_scorer(variants)
    tags = get_tags(variants[0])
    unstated = search.pos_label is None and tags.estimator_type == "classifier"
    target = Target.of(y, tags.estimator_type, positive_for(search.scoring, y) if unstated else search.pos_label)
    objectives = Objectives(
        search.objectives, search.sacrificial, target, _to_measure(goal := search.goal or Goal(), search)
    )
    scoring = Scoring.of(search.scoring, search.refit, variants, target, tuple(objectives.scorers))
    dataset = Dataset(X, y, target, routed := route(search, scoring, params), tags.input_tags.pairwise, seed)
    scoring = with_own_score(scoring, search, routed)
    exact = drop_probability(search) is None and not objectives.sacrificial
    problem = Problem(
        builder, space, variants, dataset, scoring, objectives, goal, starts, search.calibrate, exact, readings
    )
    _check_goal(problem, callable(search.scoring))
    if search.calibrate:
        _check_calibration(problem)
    if search.ensemble:
        _check_ensemble(dataset)
    # GridSearchCV stratifies by the estimator as it was given, even if its last step is only a placeholder.
    as_given = exact and (search.scoring is not None or hasattr(search.estimator, "score"))
    dataset.split(search.cv, is_classifier(search.estimator if as_given else variants[0]), seeded, exact)
    if not exact:
        dataset.require_two_classes_in_training()
    return problem


def _to_measure(goal: Goal, search: Any) -> list[str]:
    """What a goal names that each fit must measure, so that the race can keep the candidates that serve it."""
    scored = [*(scorer_specs(search.scoring) or [search.scoring])]
    known = {*get_scorer_names(), *GAPS, "predict_time"} - RATES.keys() if goal.maximize or goal.limits else set()
    return [name for name in (goal.maximize, *goal.limits) if name and name in known and name not in scored]


def _check_goal(problem: Problem, names_unknown: bool) -> None:
    goal, dataset, target, objectives = problem.goal, problem.dataset, problem.dataset.target, problem.objectives
    require_classes(goal, target.classes)
    if (gaps := [name for name in objectives.beneficial if name in GAPS]) and dataset.sensitive is None:
        raise ValueError(f"{gaps[0]!r} is a gap between groups of people. Pass sensitive_features= to fit.")
    if dataset.sensitive is not None and not target.has_sides:
        raise ValueError("sensitive_features needs a classifier with two classes, or pos_label for one among many.")
    if not names_unknown:
        own = [*problem.scoring.metrics, problem.scoring.label, *objectives.beneficial, *objectives.sacrificial_names]
        require_names(goal, [*own, "memorization"], target.n_classes, target.has_sides)
    if goal.floors:
        sides = dataset.truth(np.arange(dataset.n), np.ones(dataset.n)).sided().y
        replace(problem.rule, sizes=np.bincount(sides)).require_rows()
    if goal.memorization_cap is not None and not objectives.sacrificial:
        raise problem.rule.over_cap(np.inf)


def _check_calibration(problem: Problem) -> None:
    target = problem.dataset.target
    if target.classes is None or target.values is None or np.bincount(target.values).min() < 2:
        raise ValueError("calibrate=True needs a classifier, one column of labels, and two rows or more of each class.")
    if not any(hasattr(v, method) for v in problem.variants for method in ("predict_proba", "decision_function")):
        raise ValueError("calibrate=True needs a classifier that has predict_proba or decision_function.")


def _check_ensemble(dataset: Dataset) -> None:
    if dataset.target.values is None:
        raise ValueError("ensemble=True needs a classifier or a regressor, and one column of targets.")
    if not routing_enabled() and (names := [n for n in dataset.routed.fit if not n.endswith("sample_weight")]):
        raise ValueError(f"An ensemble passes on {sorted(names)} only with set_config(enable_metadata_routing=True).")

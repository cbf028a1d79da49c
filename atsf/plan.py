"""Turns a search's arguments and data into the parts that run it. Every refusal comes here, before any fit."""

from __future__ import annotations

import time
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import clone, is_classifier
from sklearn.utils import check_random_state, get_tags

from atsf.arguments import check_arguments
from atsf.backends import get_workers
from atsf.callbacks import Hooks, subtask
from atsf.checkpoint import Checkpoint
from atsf.choice import over_cap, require_classes, require_rows
from atsf.clock import Clock
from atsf.evaluator import Evaluator
from atsf.evidence import require_metric
from atsf.fitters.base import SearchSize
from atsf.fitters.dispatch import Dispatcher
from atsf.goal import Goal
from atsf.ladder import build_ladder
from atsf.objectives import Objectives
from atsf.optimizers import get_optimizer
from atsf.race import Race, Rules
from atsf.recipe import Recipe
from atsf.routing import route, routing_enabled, with_own_score
from atsf.runner import Runner
from atsf.scorekeeper import Scorekeeper
from atsf.scoring import Scoring, own_scorer, positive_for
from atsf.space import Setting, Space
from atsf.table import Table
from atsf.target import Target
from atsf.task import Task
from atsf.values import is_plain
from atsf.variants import find_variants

ENSEMBLE_FINALISTS = 16  # with ensemble=True, this many of each generation's best finish; half under max_time


class Plan:
    """The checked parts of one call to ``fit``."""

    def __init__(self, search: Any, X: Any, y: Any, params: dict[str, Any]) -> None:
        self.start, self.search = time.perf_counter(), search
        check_arguments(search)
        self.goal: Goal = search.goal or Goal()
        self.optimizer, self.space = get_optimizer(search.optimizer), Space(search.param_grid)
        self.grid = self.space.grid(search.n_iter)
        self.n_candidates = len(self.grid) if self.grid else search.n_iter
        self.checkpoint = None if search.checkpoint is None else Checkpoint(search.checkpoint)
        seed = self._seed()
        seeded = search.random_state is not None or self.checkpoint is not None
        self.recipe = Recipe(search.estimator, seed if seeded else None)
        self.variants = find_variants(self.recipe, self.space)
        tags = get_tags(self.variants[0])
        self.own_scorer = own_scorer(self.variants) if search.scoring is None else None
        unstated = search.pos_label is None and tags.estimator_type == "classifier"
        target = Target.of(y, tags.estimator_type, positive_for(search.scoring, y) if unstated else search.pos_label)
        self.objectives = Objectives(search.objectives, search.sacrificial, target)
        self.scoring = Scoring.of(search.scoring, search.refit, self.variants, target, tuple(self.objectives.scorers))
        routed = route(search, self.scoring, params)
        self.scoring, self.hooks = with_own_score(self.scoring, search, routed), Hooks.of(search, routed.hooks)
        self.task = Task(X, y, target, routed, tags.input_tags.pairwise, seed)
        self._check_wishes()
        # A callable refit reads every candidate's mean score, so all of them must rest on the same splits.
        self.confidence = None if callable(search.refit) else search.race
        self.as_grid_search = self.confidence is None and not self.objectives.sacrificial
        # GridSearchCV goes by the estimator as it was given, even if its last step is only a placeholder.
        as_given = self.as_grid_search and (search.scoring is not None or hasattr(search.estimator, "score"))
        self.task.split(search.cv, is_classifier(search.estimator if as_given else self.variants[0]), seeded)
        if not self.as_grid_search:
            self.task.require_two_classes_in_training()
        self.table = Table(self.task, self.scoring, self.objectives)
        size = SearchSize(self.task.n, self.n_candidates, search.max_time)
        self.dispatcher = Dispatcher(self.recipe, self.variants, routed.fit, size, target.values is not None)
        self.beta = None if isinstance(search.sacrificial_weight, str) else float(search.sacrificial_weight)
        self.beta = self.beta if self.objectives.sacrificial else 0.0

    def _seed(self) -> int:
        given = self.search.random_state
        if given is None and self.checkpoint and self.checkpoint.seed is not None:
            return self.checkpoint.seed
        return int(given if is_plain(given) and given is not None else check_random_state(given).randint(2**31))

    def _check_wishes(self) -> None:
        """Refuse a goal, an objective or an ensemble that this task cannot serve."""
        goal, target, own = self.goal, self.task.target, self.scoring.metrics
        require_classes(goal, target.classes)
        if goal.maximize and not callable(self.search.scoring):
            require_metric(goal.maximize, [*own, *self.objectives.scorers], target.classes)
        if goal.floors and target.values is not None:
            require_rows(goal, np.bincount(target.values))
        if goal.max_memorization is not None and not self.objectives.sacrificial:
            raise over_cap(goal, np.inf)
        if self.search.ensemble and target.values is None:
            raise ValueError("ensemble=True needs a classifier or a regressor, and one column of targets.")
        if (
            self.search.ensemble
            and not routing_enabled()
            and (names := self.task.routed.fit.keys() - {"sample_weight"})
        ):
            raise ValueError(
                f"An ensemble passes on {sorted(names)} only with set_config(enable_metadata_routing=True)."
            )

    def untuned(self) -> Setting | None:
        """The setting of a whole grid that leaves the estimator as it is."""
        given = self.recipe.estimator.get_params() if self.grid else {}
        for setting in self.grid or ():
            if all(is_plain(v) and k in given and repr(v) == repr(given[k]) for k, v in setting.params.items()):
                return setting
        return None

    def kind_of(self, setting: Setting) -> str:
        """A candidate's model family: the class of its last step."""
        return type(self.dispatcher.learner(setting)).__name__

    def evaluator(self) -> Evaluator:
        """What runs the fits."""
        search = self.search
        scorekeeper = Scorekeeper(
            self.task,
            self.scoring,
            self.objectives,
            exact=self.confidence is None,
            train_scores=search.return_train_score,
            all_confidences=search.ensemble,
            raise_errors=search.error_score == "raise",
        )
        return Evaluator(self.task, self.dispatcher, scorekeeper, self.hooks)

    def _identity(self) -> dict[str, Any]:
        """What a stored outcome depends on."""
        search, task = self.search, self.task
        return {
            "data (X)": task.X,
            "data (y)": None if task.y is None else np.asarray(task.y) if task.target.values is not None else task.y,
            "fit parameters": [task.routed.fit, task.routed.split],
            "estimator": clone(search.estimator),  # what an earlier fit left in it has no bearing
            "space (param_grid)": [
                [(dim.name, _unfitted(dim.source)) for dim in branch] for branch in self.space.branches
            ],
            "splits (cv)": task.splits,
            "scoring": [search.scoring, task.routed.score, search.return_train_score],
            "objectives": [search.objectives, self.objectives.sacrificial],
            "pos_label": task.target.classes and task.target.classes.labels.tolist(),
            "ensemble": search.ensemble and task.target.n_classes > 2,
            "scikit-learn settings (set_config)": [get_config()["transform_output"]],
        }

    @contextmanager
    def race(self, context: Any) -> Iterator[Race]:
        """A race with its workers and its checkpoint, which are released at the end."""
        search, task, evaluator = self.search, self.task, self.evaluator()
        keep = ENSEMBLE_FINALISTS // (2 if search.max_time else 1) if search.ensemble else 1
        trees = not evaluator.scorekeeper.needs_model and self.dispatcher.has_imitations
        n_train = max(len(train) for train, _ in task.splits)
        racing = self.confidence is not None
        ladder = build_ladder(len(task.splits), n_train, self.n_candidates, racing, search.subsample, trees, keep)
        untuned = self.untuned()
        rules = Rules(self.confidence, self.goal, self.beta, keep, untuned.key if untuned else None)
        clock = Clock(task, self.dispatcher.learner, self.start, search.max_time, bool(search.refit), search.ensemble)
        if search.max_time or search.n_jobs not in (None, 1):
            self.dispatcher.load()  # or a compilation would be taken for the cost of a fit
        with ExitStack() as stack:
            stack.enter_context(warnings.catch_warnings())  # fits in threads can leave its settings mixed up
            workers = get_workers(evaluator, search.n_jobs, search.fit_timeout, singly=self.checkpoint is not None)
            stack.enter_context(closing(workers))
            if self.checkpoint:
                stack.enter_context(self.checkpoint.open(task.seed, self._identity()))
            n_fits = None if racing or not self.grid else len(self.grid) * len(task.splits)
            context = subtask(context, "search", max_subtasks=n_fits, sequential_subtasks=False)
            stack.enter_context(self.hooks.task(context))
            runner = Runner(evaluator, workers, self.checkpoint, context)
            yield Race(self.table, runner, ladder, rules, clock, evaluator.can_cheapen)


def _unfitted(source: Any) -> Any:
    return [clone(value, safe=False) for value in source] if isinstance(source, list) else source

"""Puts together the parts that run one call to ``fit``."""

import math
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import clone
from sklearn.utils import check_random_state

from atsf.core.space import Setting
from atsf.core.values import is_count
from atsf.execution.backends import get_workers
from atsf.execution.checkpoint import SPACE, Checkpoint
from atsf.execution.evaluator import Evaluator
from atsf.execution.runner import Runner
from atsf.execution.scorekeeper import Scorekeeper
from atsf.fitters.base import INSTANT_ROWS, SearchSize
from atsf.fitters.dispatch import Dispatcher
from atsf.fitters.registry import fitter_for
from atsf.optimizers import get_optimizer
from atsf.problem.builder import last_step
from atsf.problem.callbacks import Hooks, subtask
from atsf.problem.definition import Problem
from atsf.problem.jobs import Job, Portion
from atsf.racing.blend_race import BlendRace
from atsf.racing.generations import Exploration
from atsf.racing.proposals import Plan
from atsf.racing.race import Race, RaceOptions
from atsf.racing.rounds import RoundsReader
from atsf.racing.rungs import Rungs, build_rungs, worth_screening
from atsf.racing.scheduler import Scheduler
from atsf.racing.table import Table
from atsf.racing.time_budget import TimeBudget
from atsf.search.checks import drop_probability

# With ensemble=True, this many of each generation's best finish; half as many under max_time. The ensembles benchmark
# gained nothing from blending 8.
_ENSEMBLE_FINALISTS = 16
USUAL_CANDIDATES = 60  # for n_iter="auto", without max_time
_AMPLE_CANDIDATES = 100  # for n_iter="auto", with max_time
_FEWEST_FINALISTS = 3  # a winner, and runners-up to compare it with
_ENOUGH_TEST_ROWS = 1000  # beyond these, or twice as many for a blend, short time is better spent on more candidates
_INSTANT_FINALISTS = 6  # where a fit takes about a millisecond


def choose_seed(random_state: Any, checkpoint: Checkpoint | None) -> int:
    """The search's seed. A checkpoint supplies the one that it was started with, unless the user gives one."""
    if not is_count(random_state, 0) and checkpoint and checkpoint.seed is not None:
        return checkpoint.seed
    return int(random_state if is_count(random_state, 0) else check_random_state(random_state).randint(2**31))


def build_evaluator(search: Any, problem: Problem, n_candidates: int) -> Evaluator:
    """What runs the fits."""
    dataset = problem.dataset
    scorekeeper = Scorekeeper(
        dataset,
        problem.scoring,
        problem.objectives,
        exact=drop_probability(search) is None,
        train_scores=search.return_train_score,
        blending=search.ensemble,
        calibrating=search.calibrate,
        raise_errors=search.error_score == "raise",
    )
    dispatcher = Dispatcher(problem, SearchSize(dataset.n, n_candidates, search.max_time), racing=not scorekeeper.exact)
    return Evaluator(dataset, dispatcher, scorekeeper, Hooks.of(search, dataset.routed.hooks))


@contextmanager
def open_exploration(
    search: Any, problem: Problem, checkpoint: Checkpoint | None, start: float, context: Any
) -> Iterator[Exploration]:
    """A search that is ready to run. Its workers and its checkpoint are released at the end.

    ``start`` is the time at which ``fit`` was called, and ``context`` is that of its callbacks.
    """
    wanted = USUAL_CANDIDATES if isinstance(search.n_iter, str) else search.n_iter
    optimizer, grid = get_optimizer(search.optimizer), problem.space.grid(wanted)
    n_candidates, racing = len(grid) if grid else wanted, drop_probability(search) is not None
    evaluator = build_evaluator(search, problem, n_candidates)
    reader = RoundsReader(problem, evaluator.dispatcher, may_choose=racing and grid is None)
    budget = TimeBudget(problem, start, search.max_time, bool(search.refit))
    if search.max_time or search.n_jobs not in (None, 1):
        evaluator.dispatcher.load()  # or a compilation would be taken for the cost of a fit
    with ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings())  # fits in threads can leave its settings mixed up
        workers = get_workers(evaluator, search.n_jobs, search.fit_timeout, singly=search.checkpoint is not None)
        stack.enter_context(closing(workers))
        if checkpoint:
            stack.enter_context(
                checkpoint.open(
                    problem.dataset.seed,
                    _identity(search, problem),
                    problem.space,
                    not (search.max_time or search.warm_start),
                )
            )
        plan = _plan(search, problem, grid, checkpoint)
        options = _race_options(search, problem, checkpoint, reader, plan)
        n_fits = plan.n_candidates * len(problem.dataset.splits) if grid and plan.n_candidates and not racing else None
        context = subtask(context, "search", max_subtasks=n_fits, sequential_subtasks=False)
        stack.enter_context(evaluator.hooks.task(context))
        scheduler = Scheduler(
            Table(problem), Runner(evaluator, workers, checkpoint, context, problem.is_untuned), budget
        )
        rungs = _rungs(search, problem, n_candidates, options)
        race = (BlendRace if search.ensemble else Race)(problem, scheduler, rungs, options)
        yield Exploration(race, plan, optimizer, reader)


def _rungs(search: Any, problem: Problem, n_candidates: int, options: RaceOptions) -> Rungs:
    racing, splits = options.drop_probability is not None, problem.dataset.splits
    screen = worth_screening(n_candidates, bool(search.max_time))
    rungs = build_rungs([len(train) for train, _ in splits], racing, search.subsample, screen)
    if not (racing and search.cv is None and search.max_time):
        return rungs
    weighs_many = search.ensemble and not options.hurries  # a lone booster's blend has few members
    return rungs.cuttable_to(math.ceil(_ENOUGH_TEST_ROWS * (2 if weighs_many else 1) / len(splits[0][1])))


def _plan(search: Any, problem: Problem, grid: list[Setting] | None, checkpoint: Checkpoint | None) -> Plan:
    inherited, new_space = (checkpoint.inherited, checkpoint.is_new_space) if checkpoint else ([], True)
    first = [*problem.starts, *inherited] if grid is None else [*grid, *problem.starts, *inherited]
    given = list({setting.key: setting for setting in first}.values())
    if grid:
        return Plan(given, len(given), explores=False)
    if not isinstance(search.n_iter, str):
        if inherited and new_space and search.n_iter <= len(given):
            text = f"n_iter={search.n_iter} counts the {len(given)} earlier candidates, so the new space goes untried."
            warnings.warn(f"{text} Raise n_iter, or set it to 'auto'.", stacklevel=5)
        return Plan(given, max(search.n_iter, len(given)), new_space)
    return Plan(given, None if search.max_time else USUAL_CANDIDATES + len(given) * new_space, new_space)


def _race_options(
    search: Any, problem: Problem, checkpoint: Checkpoint | None, reader: RoundsReader, plan: Plan
) -> RaceOptions:
    protected, splits = list(problem.starts), range(len(problem.dataset.splits))
    if checkpoint:  # earlier finalists have nothing left to fit
        protected += [s for s in checkpoint.inherited if all(Job(s, Portion(split)) in checkpoint for split in splits)]
    beta = None if isinstance(search.sacrificial_weight, str) else float(search.sacrificial_weight)
    return RaceOptions(
        drop_probability=drop_probability(search),
        beta=beta if problem.objectives.sacrificial else 0.0,
        fewest=_fewest_finalists(search, problem),
        n_candidates=plan.n_candidates or _AMPLE_CANDIDATES,
        protected={setting.key for setting in protected},
        hurries=reader.rates_and_rounds() is not None,
    )


def _fewest_finalists(search: Any, problem: Problem) -> int:
    if search.ensemble:
        return _ENSEMBLE_FINALISTS // (2 if search.max_time else 1)
    instant = all(fitter_for(last_step(variant)).instant for variant in problem.variants)
    return _INSTANT_FINALISTS if instant and problem.dataset.n <= INSTANT_ROWS else _FEWEST_FINALISTS


def _identity(search: Any, problem: Problem) -> dict[str, Any]:
    """What a stored outcome depends on, by the names that an error gives to the user."""
    dataset, target = problem.dataset, problem.dataset.target
    return {
        "data (X)": dataset.X,
        "data (y)": dataset.y if target.values is None else np.asarray(dataset.y),
        "fit parameters": [dataset.routed.fit, dataset.routed.split],
        "estimator": clone(search.estimator),  # what an earlier fit left in it has no bearing
        SPACE: [[(dim.name, _unfitted(dim.source)) for dim in branch] for branch in problem.space.branches],
        "splits (cv)": dataset.splits,
        "scoring": [search.scoring, dataset.routed.score, search.return_train_score],
        "objectives": [
            search.objectives,
            problem.objectives.sacrificial,
            *problem.objectives.added,
            *["calibrate"] * search.calibrate,
        ],
        "pos_label": target.classes and target.classes.labels.tolist(),
        "ensemble": (search.ensemble or search.calibrate or target.has_sides) and target.n_classes > 2,
        "scikit-learn settings (set_config)": [get_config()["transform_output"]],
    }


def _unfitted(source: Any) -> Any:
    return [clone(value, safe=False) for value in source] if isinstance(source, list) else source

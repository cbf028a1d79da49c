"""ATSFSearchCV."""

import math
import time
from collections import Counter
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.callback import CallbackSupportMixin, with_callbacks
from sklearn.utils.validation import check_is_fitted

from atsf.core.goal import Goal
from atsf.core.stored import stamped, unstamped
from atsf.core.text import html_table, labelled_lines
from atsf.execution.checkpoint import Checkpoint
from atsf.execution.failures import recording, reissue
from atsf.execution.stores import File, Memory
from atsf.problem.callbacks import Hooks, subtask
from atsf.problem.dataset import Dataset
from atsf.problem.scoring import own_scorer, scorer_specs
from atsf.racing.audit import Audit
from atsf.racing.generations import Exploration
from atsf.racing.race import Race
from atsf.reports.facts import NEWER_FACTS, gather_facts
from atsf.reports.history import History
from atsf.reports.progress import progress_bar
from atsf.reports.results import cv_results, with_winner
from atsf.reports.summary import summary_rows
from atsf.reports.trouble import no_winner, warn_of_trouble
from atsf.search.arguments import check_arguments
from atsf.search.best_estimator import BestEstimatorMixin
from atsf.search.checks import define_problem
from atsf.search.wiring import choose_seed, open_exploration
from atsf.selection.ensemble import build_ensemble
from atsf.selection.estimate import Estimate
from atsf.selection.finalists import Finalists, find_finalists
from atsf.selection.front import led_by
from atsf.selection.models import Member
from atsf.selection.shipping import fit_final


class ATSFSearchCV(BestEstimatorMixin, CallbackSupportMixin):
    """Search hyperparameters by a race, and keep a Pareto front to pick from. Use it as you would GridSearchCV.

    Parameters
    ----------
    estimator : estimator or pipeline
    param_grid : dict or list of dicts
        For each parameter a list, an array or a distribution. A sorted list of numbers is searched as a range.
    scoring : str, callable, list or dict, optional
        What "best" means, as in GridSearchCV. With several metrics, ``refit`` names the main one (otherwise it is
        the first), and the others join the front.
    goal : Goal, optional
        Replaces the main score in racing and choosing, and sets the threshold that ``predict`` uses.
    pos_label : label, optional
        The positive class. Of two, it is by default 1 or True where the labels are such, and otherwise the rarer; a
        one-sided goal or scorer then needs it stated. Among many, it is the one that a goal sets against the rest.
    objectives : "auto", list of str or dict of scorers, default="auto"
        Beneficial objectives: ``"error"``, ``"sensitivity"``, ``"specificity"`` (these three by default, for a
        classifier), ``"predict_time"``, any scorer's name, and with ``sensitive_features``
        ``"demographic_parity_difference"`` or ``"equalized_odds_difference"``.
    sacrificial : "auto" or list of str, default="auto"
        Metrics whose distance from chance on shuffled labels is minimised: the same three, or ``"f1_macro"``.
        ``()`` turns them off.
    sacrificial_weight : "auto" or float, default="auto"
        With a number, the winner minimises the main loss plus this times the sacrificial error. Under ``"auto"``, the
        best score wins, unless a finalist that memorises less ties with it, within half a paired standard error.
    optimizer : str or optimiser, default="nsga2"
        ``"nsga2"``, ``"annealing"``, ``"evolution_strategy"``, or an :class:`NSGA2`, :class:`Annealing` or
        :class:`EvolutionStrategy`.
    n_iter : "auto" or int, default="auto"
        Distinct candidates, counting those of an earlier fit. A finite grid that fits is tried whole. ``"auto"`` is
        60, or under ``max_time`` as many as still pay.
    max_time : float, optional
        Seconds for the search and the refit. Results then depend on the machine.
    cv : int, splitter or iterable, optional
        As in GridSearchCV, but a regression file that is sorted by its target gets shuffled folds by default.
    race : float or None, default=0.8
        A candidate may be dropped once one that memorises no more dominates it with this probability. With None,
        each gets every split.
    subsample : "auto", float or None, default="auto"
        The share of the training rows by which candidates are first put in order. ``"auto"`` subsamples from
        4,000 rows.
    refit : bool, str or callable, default=True
        As in GridSearchCV. A callable turns the race off, so that it compares like with like.
    ensemble : bool, default=False
        Predict with a weighted blend of finalists.
    calibrate : bool, default=False
        Give calibrated probabilities, from any classifier. Thresholds are then in those units.
    fit_timeout : float, optional
        Seconds for one fit and its scoring. Fits then run in worker processes, so that one can be ended.
    checkpoint : path, optional
        A file to save each result to, and to resume from.
    start_from : list of dict, optional
        Parameters to start from, inside the space or not. Each gets every split, can win, and seeds the optimiser.
    warm_start : bool, default=False
        Keep every result, so that the next ``fit`` on the same data goes on from them. The space may change.
    n_jobs, error_score, return_train_score
        As in GridSearchCV.
    verbose : int, default=0
        From 1, show a progress bar.
    pre_dispatch : int or str, default="2*n_jobs"
        Accepted for GridSearchCV's sake. A worker is only ever given one batch at a time.
    random_state : int or RandomState, optional
        Seeds the search, and each ``random_state`` left at None in the estimator and the splitter.

    Attributes
    ----------
    cv_results_ : dict of arrays
        GridSearchCV's columns, each objective, and ``status``, ``failure``, ``n_splits_evaluated``, ``n_samples``,
        ``effort``, ``elapsed``, ``memorization``, ``in_archive`` and ``on_front``.
    best_estimator_, best_params_, best_index_, best_score_, scorer_, n_splits_, refit_time_, multimetric_
        As in GridSearchCV. ``best_score_`` flatters the winner, having chosen it.
    estimate_ : Estimate
        The score to expect on new data, with a 95% interval. Under a goal, it is of what the goal optimises.
    front_ : Front
    best_member_ : Member
        The winner.
    ensemble_ : Ensemble or None
        The blend that ``best_estimator_`` is, if one was asked for and beat each of its members.

    Examples
    --------
    >>> from scipy.stats import randint
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.neighbors import KNeighborsClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> search = ATSFSearchCV(KNeighborsClassifier(), {"n_neighbors": randint(1, 30)}, random_state=0).fit(X, y)
    >>> search.estimate_.score > 0.9
    True
    """

    def __init__(
        self,
        estimator: Any,
        param_grid: Any,
        *,
        scoring: Any = None,
        goal: Goal | None = None,
        pos_label: Any = None,
        objectives: Any = "auto",
        sacrificial: Any = "auto",
        sacrificial_weight: float | str = "auto",
        optimizer: Any = "nsga2",
        n_iter: int | str = "auto",
        max_time: float | None = None,
        cv: Any = None,
        race: float | None = 0.8,
        subsample: float | str | None = "auto",
        refit: Any = True,
        ensemble: bool = False,
        calibrate: bool = False,
        fit_timeout: float | None = None,
        checkpoint: Any = None,
        start_from: Any = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
        verbose: int = 0,
        pre_dispatch: int | str = "2*n_jobs",
        error_score: float | str = np.nan,
        return_train_score: bool = False,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.param_grid = param_grid
        self.scoring = scoring
        self.goal = goal
        self.pos_label = pos_label
        self.objectives = objectives
        self.sacrificial = sacrificial
        self.sacrificial_weight = sacrificial_weight
        self.optimizer = optimizer
        self.n_iter = n_iter
        self.max_time = max_time
        self.cv = cv
        self.race = race
        self.subsample = subsample
        self.refit = refit
        self.ensemble = ensemble
        self.calibrate = calibrate
        self.fit_timeout = fit_timeout
        self.checkpoint = checkpoint
        self.start_from = start_from
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.pre_dispatch = pre_dispatch
        self.error_score = error_score
        self.return_train_score = return_train_score
        self.random_state = random_state

    @with_callbacks
    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Search, choose and refit.

        After Ctrl-C the best candidate so far is refitted, and the interrupt is raised again. After a goal that
        cannot be met, ``cv_results_`` and ``front_`` are kept, so that another can be picked.

        Parameters
        ----------
        X, y
            Passed to the estimator as they are.
        **params
            ``groups``, ``sample_weight`` and other metadata, as in GridSearchCV. ``sensitive_features`` gives each
            row's group of people. It never reaches the estimator.
        """
        start, interrupt = time.perf_counter(), None
        check_arguments(self)
        checkpoint = self._checkpoint()
        seeded = self.random_state is not None or checkpoint is not None
        problem = define_problem(self, X, y, params, choose_seed(self.random_state, checkpoint), seeded)
        hooks = Hooks.of(self, problem.dataset.routed.hooks)
        with hooks.task(context := hooks.root(), X, y):
            with (
                open_exploration(self, problem, checkpoint, start, context) as exploration,
                progress_bar(exploration.race, exploration.plan.n_candidates, self.verbose > 0),
            ):
                audit = Audit(exploration.race)
                try:
                    exploration.run()
                    audit.run(smaller_fits=problem.rule.sets_threshold or not problem.as_grid_search)
                except KeyboardInterrupt as error:
                    interrupt = error
            self._kept = checkpoint.store.contents if checkpoint and isinstance(checkpoint.store, Memory) else b""
            try:
                self._conclude(exploration, audit, hooks, context)
            finally:
                if interrupt:
                    raise interrupt
        return self

    def _checkpoint(self) -> Checkpoint | None:
        if self.checkpoint is not None:
            return Checkpoint(File(self.checkpoint))
        return Checkpoint(Memory(getattr(self, "_kept", b""))) if self.warm_start else None

    def _conclude(self, exploration: Exploration, audit: Audit, hooks: Hooks, context: Any) -> None:
        race, problem = exploration.race, exploration.race.problem
        finalists = find_finalists(audit)
        if finalists is None:
            raise no_winner(race.table.candidates, race.rule)
        self._keep_results(race, finalists)
        warn_of_trouble(race.table.candidates, self.cv_results_)
        self._keep_winner(problem.goal, problem.as_grid_search and bool(audit.apart))
        costs = [race.budget.refit_cost(candidate) for candidate in finalists.utilities] if self.ensemble else []
        self.ensemble_ = (
            build_ensemble(self.front_, problem.goal, costs, race.budget.for_blend) if self.ensemble else None
        )
        caught = self._refit(problem.dataset, hooks, context) if self.refit else []
        self._facts = gather_facts(exploration, audit, finalists, self.best_member_)
        reissue(race.scheduler.runner.warnings + Counter(caught))

    def _keep_results(self, race: Race, finalists: Finalists) -> None:
        for name in [name for name in vars(self) if name.endswith("_") or name == "_facts"]:  # an earlier fit's
            delattr(self, name)
        error_score, scoring = math.nan if isinstance(self.error_score, str) else self.error_score, race.table.scoring
        self.cv_results_ = cv_results(race.table, finalists, race.archive, error_score, self.return_train_score)
        self.front_, self.n_splits_ = finalists.front, len(race.table.dataset.splits)
        self.multimetric_, self._main = scoring.multimetric, scoring.names[scoring.main]
        scorers = {name: metric.scorer for name, metric in scoring.scorers.items()}
        single = own_scorer(race.problem.variants) if self.scoring is None else scorers.get("score")
        self.scorer_ = scorers if scorer_specs(self.scoring) else single

    def _keep_winner(self, goal: Goal, despite_copies: bool) -> None:
        """With ``despite_copies``, GridSearchCV's winner stands, though a pick would go by other folds."""
        by_user, first = callable(self.refit), despite_copies and goal == Goal()
        winner = self._chosen_by_refit() if by_user else self.front_._finalists[0] if first else self.front_.pick(goal)
        self.front_ = led_by(self.front_, winner)
        rank = None if by_user else f"rank_test_{self._main}"
        self.cv_results_ = with_winner(self.cv_results_, self.front_, winner.index, rank)
        self.best_member_, self.best_index_, self.best_params_ = winner, winner.index, winner.params
        self.best_score_ = float(self.cv_results_[f"mean_test_{self._main}"][winner.index])

    def _chosen_by_refit(self) -> Member:
        index = self.refit(self.cv_results_)
        if not isinstance(index, Integral):
            raise TypeError(f"refit returned {index!r}, which is not an integer. It must return a row of cv_results_.")
        for member in self.front_._finalists:
            if member.index == int(index):
                return member
        raise IndexError(f"refit returned {index}, which is out of range or not the row of a finished candidate.")

    def _refit(self, dataset: Dataset, hooks: Hooks, context: Any) -> list[tuple[str, str]]:
        """Fit the final model, and return its warnings."""
        caught: list[tuple[str, str]] = []
        start, model = time.perf_counter(), (self.ensemble_ or self.best_member_)._assemble(dataset)
        task = hooks.task(subtask(context, "refit-with-best-params"), dataset.X, dataset.y)
        with task as watch, watch(model), recording(caught):
            self.best_estimator_ = fit_final(model, dataset.X, dataset.y, dataset.routed)
        self.refit_time_ = time.perf_counter() - start
        return caught

    @property
    def estimate_(self) -> Estimate:
        """What to expect on new data: of the score, or under a goal of what that optimises."""
        check_is_fitted(self, "best_member_")
        estimates = (self.ensemble_ or self.best_member_).estimate
        return next(estimates[name] for name in (self._measure, "score", "accuracy") if name in estimates)

    @property
    def _measure(self) -> str:
        oof = self.front_._oof
        rule = oof.rule(self._facts["goal"])
        return oof.key(rule.criterion if rule.sets_threshold and rule.metric == "ranking" else rule.metric)

    def summary(self) -> str:
        """One screen of plain words: the winner, and how far to trust it."""
        check_is_fitted(self, "_facts")
        return labelled_lines(summary_rows(self))

    def plot_progress(self, ax: Any = None) -> Any:
        """Draw each candidate's score against time, with the best so far. Return the matplotlib axes.

        A dropped candidate ran fewer splits, so it is drawn as far from the winner as it was on those.
        """
        from atsf.reports import plots

        return plots.progress(self._history(), ax)

    def plot_parameters(self, *names: str) -> Any:
        """Draw the score against each parameter, or against those named. Return an array of matplotlib axes."""
        from atsf.reports import plots

        return plots.parameters(self._history(), names)

    def _history(self) -> History:
        check_is_fitted(self, "best_member_")
        return History.of(self.cv_results_, self._main, self.best_index_, self.front_._oof.label)

    def __getstate__(self) -> dict[str, Any]:
        return stamped(super().__getstate__())

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = {"start_from": None, "warm_start": False, "calibrate": False} | unstamped(state)  # which format 1 lacks
        super().__setstate__(state | ({"_facts": NEWER_FACTS | dict(state["_facts"])} if "_facts" in state else {}))

    # scikit-learn offers no public way to replace its diagram in a notebook, so these two override its own methods.
    def _repr_mimebundle_(self, **kwargs: Any) -> dict[str, str]:
        bundle = dict(super()._repr_mimebundle_(**kwargs))
        return bundle | ({"text/html": self._repr_html_()} if "text/html" in bundle else {})

    def _repr_html_inner(self) -> str:
        if not hasattr(self, "_facts"):
            return str(super()._repr_html_inner())
        return html_table(list(map(list, summary_rows(self))), type(self).__name__, False) + self.front_._repr_html_()

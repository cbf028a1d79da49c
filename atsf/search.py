"""ATSFSearchCV: wires the parts, and shows the results."""

from __future__ import annotations

import math
import time
import warnings
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import FitFailedWarning
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.utils.validation import check_is_fitted

from atsf.callbacks import CallbackSupportMixin, subtask, with_callbacks
from atsf.choice import over_cap
from atsf.delegate import Delegate
from atsf.estimate import Estimate
from atsf.explore import explore
from atsf.failures import recording, reissue
from atsf.front import Member
from atsf.goal import Goal
from atsf.plan import Plan
from atsf.progress import progress_bar
from atsf.race import Race
from atsf.recipe import fit_model
from atsf.results import cv_results, on_front, put_first
from atsf.routing import routing_enabled
from atsf.scoring import scorer_specs
from atsf.summary import facts_of, summary_rows
from atsf.task import Task
from atsf.text import html_table, labelled_lines, params_text
from atsf.values import is_count
from atsf.verdict import Verdict, decide


class ATSFSearchCV(Delegate, CallbackSupportMixin):
    """Search hyperparameters by a race, and keep a Pareto front to pick from. Use it as you would GridSearchCV.

    Parameters
    ----------
    estimator : estimator or pipeline
    param_grid : dict or list of dicts
        For each parameter a list, an array or a scipy distribution. A sorted list of numbers is searched as a range.
    scoring : str, callable, list or dict, optional
        What "best" means, as in GridSearchCV. With several metrics, ``refit`` names the main one (otherwise it is
        the first), and the others join the front.
    goal : Goal, optional
        Replaces the main score in racing and choosing, and sets the threshold that ``predict`` uses.
    pos_label : label, optional
        The positive one of two classes. By default 1 or True where the labels are such, and otherwise the rarer
        class; a one-sided goal or scorer then needs it stated.
    objectives : "auto", list of str or dict of scorers, default="auto"
        Beneficial objectives: ``"error"``, ``"sensitivity"``, ``"specificity"`` (these three by default, for a
        classifier), ``"predict_time"``, or any scorer's name.
    sacrificial : "auto" or list of str, default="auto"
        Metrics whose distance from chance on shuffled labels is minimised: the same three, or ``"f1_macro"``.
        ``()`` turns them off.
    sacrificial_weight : "auto" or float, default="auto"
        The winner minimises the main loss plus this times the sacrificial error. Under ``"auto"``, memorising
        everything costs 1.5 standard errors of the best score, so it decides only where the data cannot.
    optimizer : str or optimiser, default="nsga2"
        ``"nsga2"``, ``"annealing"``, ``"evolution_strategy"``, or an :class:`NSGA2`, :class:`Annealing` or
        :class:`EvolutionStrategy`.
    n_iter : int, default=60
        Distinct candidates. A finite grid that fits is tried whole.
    max_time : float, optional
        Seconds for the search and the refit. Results then depend on the machine.
    cv : int, splitter or iterable, optional
        As in GridSearchCV.
    race : float or None, default=0.8
        A candidate is dropped once it is dominated with this probability. With None, each gets every split.
    subsample : "auto", float or None, default="auto"
        The share of the training rows on the race's first rung. ``"auto"`` subsamples from 4,000 rows.
    refit : bool, str or callable, default=True
        As in GridSearchCV. A callable turns the race off, so that it compares like with like.
    ensemble : bool, default=False
        Predict with a weighted blend of finalists.
    fit_timeout : float, optional
        Seconds for one fit and its scoring. Fits then run in worker processes, so that one can be ended.
    checkpoint : path, optional
        A file to save each result to, and to resume from.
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
        The score to expect on new data, with a 95% interval.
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
        n_iter: int = 60,
        max_time: float | None = None,
        cv: Any = None,
        race: float | None = 0.8,
        subsample: float | str | None = "auto",
        refit: Any = True,
        ensemble: bool = False,
        fit_timeout: float | None = None,
        checkpoint: Any = None,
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
        self.fit_timeout = fit_timeout
        self.checkpoint = checkpoint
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
            ``groups``, ``sample_weight`` and other metadata, as in GridSearchCV.
        """
        plan, interrupt = Plan(self, X, y, params), None
        with plan.hooks.task(context := plan.hooks.root(), X, y):
            with plan.race(context) as race, progress_bar(race, plan.n_candidates, self.verbose > 0):
                try:
                    explore(race, plan.space, plan.grid, plan.optimizer, self.n_iter)
                except KeyboardInterrupt as error:
                    interrupt = error
            try:
                self._conclude(plan, race, context)
            finally:
                if interrupt:
                    raise interrupt
        return self

    def _conclude(self, plan: Plan, race: Race, context: Any) -> None:
        verdict = decide(plan.table, plan.recipe, plan.beta, plan.as_grid_search)
        _report_failures(plan, verdict)
        assert verdict is not None
        self._keep_results(plan, race, verdict)
        _warn_of_gaps(self.cv_results_)
        self._keep_winner(plan.goal)
        self.ensemble_ = self._blend(plan, race, verdict)
        if self.refit:
            caught: list[tuple[str, str]] = []
            start, model = time.perf_counter(), (self.ensemble_ or self.best_member_).make_estimator()
            refit = plan.hooks.task(subtask(context, "refit-with-best-params"), plan.task.X, plan.task.y)
            with refit as watch, watch(model), recording(caught):
                self.best_estimator_ = _refit(model, plan.task)
            self.refit_time_ = time.perf_counter() - start
            race.runner.warnings.update(caught)
        self._facts = facts_of(plan, race, verdict, self.best_params_)
        reissue(race.runner.warnings)

    def _keep_results(self, plan: Plan, race: Race, verdict: Verdict) -> None:
        for name in [name for name in vars(self) if name.endswith("_") or name == "_facts"]:  # an earlier fit's
            delattr(self, name)
        error_score = math.nan if isinstance(self.error_score, str) else self.error_score
        self.cv_results_ = cv_results(plan.table, verdict, race.archive, error_score, self.return_train_score)
        self.front_, self.n_splits_ = verdict.front, len(plan.task.splits)
        scoring = plan.table.scoring
        self.multimetric_, self._main = scoring.multimetric, scoring.names[scoring.main]
        scorers = {name: metric.scorer for name, metric in plan.scoring.scorers.items()}
        single = plan.own_scorer or scorers.get("score")
        self.scorer_ = scorers if scorer_specs(self.scoring) else single

    def _keep_winner(self, goal: Goal) -> None:
        results, rank = self.cv_results_, f"rank_test_{self._main}"
        winner = self._chosen_by_refit() if callable(self.refit) else self.front_.pick(goal)
        self.front_._crown(winner)
        results[rank] = results[rank] if callable(self.refit) else put_first(results[rank], winner.index)
        results["on_front"] = on_front(self.front_, len(results[rank]))
        self.best_member_, self.best_index_, self.best_params_ = winner, winner.index, winner.params
        self.best_score_ = float(results[f"mean_test_{self._main}"][winner.index])

    def _chosen_by_refit(self) -> Member:
        index = self.refit(self.cv_results_)
        if not is_count(index, -(2**62)):
            raise TypeError(f"refit returned {index!r}, which is not an integer. It must return a row of cv_results_.")
        for member in self.front_._finalists:
            if member.index == index:
                return member
        raise IndexError(f"refit returned {index}, which is out of range or not the row of a finished candidate.")

    def _blend(self, plan: Plan, race: Race, verdict: Verdict) -> Any:
        if not self.ensemble:
            return None
        from atsf.ensemble import build_ensemble  # sklearn.ensemble is slow to import

        costs = [race.clock.refit_cost(candidate) for candidate in verdict.finalists]
        return build_ensemble(self.front_, plan.goal, costs, race.clock.left)

    @property
    def estimate_(self) -> Estimate:
        """The score to expect on new data, corrected for the winner's having been chosen from many."""
        check_is_fitted(self, "best_member_")
        estimates = (self.ensemble_ or self.best_member_).estimate
        goal = self._facts.goal  # a custom scorer has no value at a threshold or for a blend, so another stands in
        names = "score", goal.maximize or (goal.target if goal.moves_threshold else ""), "accuracy", "r2"
        return next(estimates[name] for name in names if name in estimates)

    def summary(self) -> str:
        """One screen of plain words: the winner, and how far to trust it."""
        check_is_fitted(self, "_facts")
        return labelled_lines(summary_rows(self))

    def plot_progress(self, ax: Any = None) -> Any:
        """Draw each candidate's score against time, with the best so far. Return the matplotlib axes."""
        from atsf import plots

        check_is_fitted(self, "best_member_")
        return plots.progress(plots.History.of(self), ax)

    def plot_parameters(self, *names: str) -> Any:
        """Draw the score against each parameter, or against those named. Return an array of matplotlib axes."""
        from atsf import plots

        check_is_fitted(self, "best_member_")
        return plots.parameters(plots.History.of(self), names)

    def _repr_mimebundle_(self, **kwargs: Any) -> dict[str, str]:
        bundle = dict(super()._repr_mimebundle_(**kwargs))
        return bundle | ({"text/html": self._repr_html_()} if "text/html" in bundle else {})

    def _repr_html_inner(self) -> str:
        if not hasattr(self, "_facts"):
            return str(super()._repr_html_inner())
        return html_table(list(map(list, summary_rows(self))), type(self).__name__, False) + self.front_._repr_html_()


def _refit(model: Any, task: Task) -> Any:
    """Fit on all rows. Without metadata routing a threshold's wrapper passes nothing on, so go round it."""
    if type(model) is not FixedThresholdClassifier or not task.routed.fit or routing_enabled():
        return fit_model(model, task.X, task.y, task.routed.fit)
    model.estimator_ = fit_model(clone(model.estimator), task.X, task.y, task.routed.fit)
    for name in ("n_features_in_", "feature_names_in_"):
        if hasattr(model.estimator_, name):
            setattr(model, name, getattr(model.estimator_, name))
    return model


def _warn_of_gaps(results: dict[str, Any]) -> None:
    """Warn of mean scores that are not finite, unless a failed fit, which has its own warning, explains them."""
    unexplained = np.array([not cause or cause.startswith("NaN") for cause in results["failure"]])
    for side in ("test", "train"):
        means = [column for name, column in results.items() if name.startswith(f"mean_{side}_")]
        gaps = ~np.isfinite(means).all(axis=0) & unexplained & (results["n_samples"] > 0)
        if gaps.any():
            rows = np.flatnonzero(gaps).tolist()
            text = f"One or more of the {side} scores are non-finite, in rows {rows} of cv_results_. Check scoring."
            warnings.warn(text, stacklevel=5)


def _report_failures(plan: Plan, verdict: Verdict | None) -> None:
    """Warn once if some candidates failed, and raise if none is left."""
    candidates = plan.table.candidates
    failed = [c for c in candidates if c.error]
    first = f"The first, {params_text(failed[0].setting.params)}, failed with {failed[0].error}" if failed else ""
    if verdict is not None:
        if any(c.error != c.unscored for c in failed):
            text = f"{len(failed)} of {len(candidates)} candidates failed; see cv_results_['failure']. {first}"
            warnings.warn(text, FitFailedWarning, stacklevel=4)
    elif failed:
        raise ValueError(f"All {len(failed)} candidates failed. Use error_score='raise' for a traceback. {first}")
    elif plan.goal.max_memorization is not None and not any(c.deepest for c in candidates):
        raise over_cap(plan.goal, min((c.noise.get("memorization", np.inf) for c in candidates), default=np.inf))
    else:
        raise ValueError("No candidate got a finite score. Check that scoring suits these targets and splits.")

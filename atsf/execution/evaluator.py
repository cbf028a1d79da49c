"""Runs jobs: fits, and has the answers scored. This is what a worker holds."""

import threading
import time
from collections.abc import Hashable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any

from sklearn import config_context, get_config
from sklearn.utils import get_tags

from atsf.core.containers import take
from atsf.execution.failures import error_text, is_transient, recording
from atsf.execution.scorekeeper import Scorekeeper
from atsf.fitters.boosting import Held, TooSlow
from atsf.fitters.cache import Cache
from atsf.fitters.dispatch import Dispatcher
from atsf.fitters.fold import Fold
from atsf.fitters.registry import fitter_for
from atsf.fitters.responses import Responses
from atsf.problem.builder import last_step
from atsf.problem.callbacks import Hooks, Watch
from atsf.problem.dataset import Dataset, Rows
from atsf.problem.jobs import SACRIFICIAL, Job, Outcome

type Batch = list[Job]  # jobs on one fold that can share a fit, in the order in which they must run


@dataclass
class Evaluator:
    """Everything that a fit needs. It goes to each worker once."""

    dataset: Dataset
    dispatcher: Dispatcher
    scorekeeper: Scorekeeper
    hooks: Hooks
    config: dict[str, Any] = field(default_factory=get_config)
    _caches: dict[int, Cache] = field(default_factory=dict)  # one for each thread

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_caches": {}}

    def is_instant(self, job: Job) -> bool:
        """Whether a job would be over before it could reach another process."""
        return not self.scorekeeper.needs_model and self.dispatcher.is_instant(job.setting)

    def runs_in_kernel(self, job: Job) -> bool:
        """Whether a job's time goes on atsf's own compiled code, which needs no process to itself."""
        return not self.scorekeeper.needs_model and self.dispatcher.runs_in_kernel(job.setting)

    def batches(self, jobs: list[Job]) -> list[Batch]:
        """Put together the jobs that one fit can serve, the largest first."""
        found: dict[Hashable, list[tuple[int, Job]]] = {}
        for job in jobs:
            key, size = (job.key, 0) if job.curve or self.fits_whole(job) else self.dispatcher.batch_of(job.setting)
            found.setdefault((job.portion, key), []).append((size, job))
        return [[job for _, job in sorted(batch, key=lambda pair: -pair[0])] for batch in found.values()]

    def run(self, batches: list[Batch]) -> list[Outcome]:
        """Run batches in a worker, under the caller's scikit-learn settings."""
        with config_context(**self.config):
            return [outcome for batch in batches for outcome in self.run_batch(batch)]

    def run_batch(self, batch: Batch) -> Iterator[Outcome]:
        """Yield each job's outcome. A failure is an outcome too, unless errors are to be raised."""
        fits = _Fits(self, self._caches.setdefault(threading.get_ident(), Cache()))
        for i, job in enumerate(batch):
            outcome, start = Outcome(), time.perf_counter()
            with recording(outcome.warnings):
                try:
                    fits.run(batch[i:], outcome)
                except TooSlow as slow:
                    outcome.would_take, outcome.transient = time.perf_counter() - start + slow.args[0], True
                except Exception as error:
                    if self.scorekeeper.raise_errors and job.is_users and job.portion.share == 1:
                        raise
                    outcome.error, outcome.transient = error_text(error), outcome.transient or is_transient(error)
                    outcome.fit_time, fits = time.perf_counter() - start, _Fits(self, fits.cache)
            yield outcome

    def fits_whole(self, job: Job) -> bool:
        """Whether a job shares no work, because its scorers need the model itself."""
        return self.scorekeeper.needs_model and job.portion != SACRIFICIAL


class _Fits:
    """The fits of one batch. After an error, a new one takes over the rest."""

    def __init__(self, evaluator: Evaluator, cache: Cache) -> None:
        self.evaluator, self.cache = evaluator, cache
        self._answers: Iterator[Responses] | None = None
        self._watch: Watch  # that of the job under way

    def run(self, remaining: Batch, outcome: Outcome) -> None:
        """Fit and score the first of the remaining jobs."""
        evaluator, cache, job = self.evaluator, self.cache, remaining[0]
        dataset, keeper = evaluator.dataset, evaluator.scorekeeper
        start, saved, rows = time.perf_counter(), cache.saved, dataset.rows(job.portion)
        pairwise = (
            dataset.square and get_tags(evaluator.dispatcher.builder.build(job.setting.params)).input_tags.pairwise
        )
        key = job.portion.split, job.portion.share, pairwise, keeper.exact or job.exact
        fold = cache.get(key, lambda: self._fold(rows, key))
        if job.context is None:
            self._watch = nullcontext
            responses = self._fit(remaining, fold, outcome)
        else:
            X, y, _ = fold.training_data()
            with evaluator.hooks.task(
                job.context, X, y, lambda given: dataset.sliced(given, rows.train)
            ) as self._watch:
                responses = self._fit(remaining, fold, outcome)
        fitted = time.perf_counter()
        outcome.fit_time, outcome.approximate = fitted - start, responses.approximate
        outcome.plain_time, saved = outcome.fit_time + cache.saved - saved, cache.saved
        if job.portion == SACRIFICIAL:
            outcome.objectives = keeper.objectives.on_shuffled(fold.y, responses.answer("predict"))
            return
        if not (dataset.routed.only_weighs or job.curve):
            model = last_step(responses.estimator)
            outcome.stopped = fitter_for(model).stopped_at(model, dataset.routed.fit)
        try:
            keeper.score(responses, fold.X_test, rows.test, outcome)
            outcome.score_time = time.perf_counter() - fitted
            outcome.plain_score_time = outcome.score_time + cache.saved - saved
        finally:
            if keeper.train_scores:
                keeper.score_training_rows(responses.estimator, fold.X, rows.train, outcome)

    def _fit(self, remaining: Batch, fold: Fold, outcome: Outcome) -> Responses:
        dispatcher, dataset, job = self.evaluator.dispatcher, self.evaluator.dataset, remaining[0]
        if job.curve:
            test = dataset.rows(job.portion).test
            held = Held(take(dataset.y, test), self.evaluator.scorekeeper.weights_on(test))
            outcome.rounds, outcome.lowest, outcome.cut_short, outcome.slope, responses = dispatcher.read_curve(
                job.setting, fold, job.curve, held
            )
            if responses and not self.evaluator.fits_whole(job):
                return responses
            remaining = [job := job.settled(outcome.rounds)]
        if self.evaluator.fits_whole(job):
            return dispatcher.fit_whole(job.setting, fold, self._watch)
        if self._answers is None:
            settings = [later.setting for later in remaining]
            watched = any(later.context for later in remaining)
            self._answers = dispatcher.fit(settings, fold, (lambda model: self._watch(model)) if watched else None)
        return next(self._answers)

    def _fold(self, rows: Rows, key: tuple[int, float, bool, bool]) -> Fold:
        dataset, (*_, pairwise, exact) = self.evaluator.dataset, key
        y = take(dataset.y, rows.train) if rows.shuffled is None else rows.shuffled
        X, X_test = (dataset.features(side, rows.train, pairwise) for side in (rows.train, rows.test))
        keeper, real = self.evaluator.scorekeeper, rows.shuffled is None
        wants = keeper.labels_suffice or not real, not real, exact and real
        return Fold(X, y, X_test, dataset.sliced(dataset.routed.fit, rows.train), key, self.cache, *wants)

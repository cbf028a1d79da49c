"""Hands each candidate to the fitter that claims it, and otherwise to the estimator's own fit."""

import time
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from atsf.core.space import Key, Setting
from atsf.core.values import is_estimator, type_name
from atsf.fitters import pipeline
from atsf.fitters.base import INSTANT_ROWS, Fitter, SearchSize, StandIn, Step
from atsf.fitters.boosting import Boosting, Held, Reading
from atsf.fitters.fold import Fold
from atsf.fitters.registry import OWN_FIT, fitter_for, stand_in_for
from atsf.fitters.responses import Responses
from atsf.fitters.scaler import is_default_scaler
from atsf.problem.builder import last_step
from atsf.problem.definition import Problem
from atsf.problem.jobs import Curve


class _Route(NamedTuple):
    """How one candidate is fitted."""

    step: Step
    steps: list[tuple[str, Any]] | None  # the pipeline that ``step`` ends, if its prefix is shared
    prefix: list[pipeline.Link]
    fitter: Fitter = OWN_FIT
    stand_in: StandIn | None = None  # goes first, on the folds that suit it
    instant: bool = False


class Dispatcher:
    """Decides how the candidates of one search are fitted.

    Where the targets are not one column, only pipelines' prefixes are shared.
    """

    def __init__(self, problem: Problem, size: SearchSize, racing: bool) -> None:
        builder, variants, fit_params = problem.builder, problem.variants, list(problem.dataset.routed.fit)
        self.builder, self.fit_params, self.size = builder, fit_params, size
        apart = pipeline.clones_afresh(variants)
        self._pipeline = apart and pipeline.is_plain_pipeline(builder.estimator, fit_params)
        learners = list(map(last_step, variants)) if apart and problem.dataset.target.values is not None else []
        self._known = {type_name(learner): fitter_for(learner) for learner in learners}
        offered = {type_name(learner): found for learner in learners if racing and (found := stand_in_for(learner))}
        n_kernels = len({fitter.kernel for fitter in (*self._known.values(), *offered.values())} - {None})
        each = size._replace(max_time=size.max_time and size.max_time / max(n_kernels, 1))
        # These are settled here, once, so that every worker does the same.
        self._fitters = {name: fitter for name, fitter in self._known.items() if fitter.repays(each)}
        self._stand_ins = {name: fitter for name, fitter in offered.items() if fitter.repays(each)}
        self._last = last_step(builder.estimator)
        self._last_params = self._last.get_params(deep=False) if is_estimator(self._last) else {}
        self._routes: dict[Key, _Route] = {}
        self._batches: dict[Key, tuple[Hashable, int]] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_routes": {}, "_batches": {}}

    def load(self) -> None:
        """Import or compile what the fitters need."""
        for fitter in (*self._fitters.values(), *self._stand_ins.values()):
            fitter.load()

    def is_instant(self, setting: Setting) -> bool:
        """Whether a candidate's fits are known to take about a millisecond, and not to crash."""
        route = self._route(setting)
        return route.instant and self.size.n_rows <= INSTANT_ROWS and _is_ours(route.prefix)

    def runs_in_kernel(self, setting: Setting) -> bool:
        """Whether a candidate's time goes on compiled code of atsf's, which threads can run side by side."""
        route = self._route(setting)
        return (route.stand_in or route.fitter).kernel is not None and _is_ours(route.prefix)

    def batch_of(self, setting: Setting) -> tuple[Hashable, int]:
        """A key that is equal for candidates that one fit can serve, and this candidate's size among them."""
        if (found := self._batches.get(setting.key)) is None:
            route = self._route(setting)
            fitter = route.stand_in or route.fitter
            found = self._batches[setting.key] = self._batch_key(setting, fitter), fitter.size_of(route.step)
        return found

    def _batch_key(self, setting: Setting, fitter: Fitter) -> Hashable:
        route = self._route(setting)
        shared = [
            f"{route.steps[-1][0]}__{name}" if route.steps else name for name in fitter.shared_parameters(route.step)
        ]
        return type(fitter), *shared, *(item for item in setting.key if item[0] not in shared)

    def fit(self, settings: Sequence[Setting], fold: Fold, watch: Callable[[Any], Any] | None) -> Iterator[Responses]:
        """The answers of one batch of candidates on a fold's test rows, each when it is asked for."""
        route = self._route(settings[0])
        fold = self._prepared(route, fold)
        steps = [self._route(setting).step for setting in settings]
        steps = [step._replace(watch=watch) for step in steps] if watch else steps
        stands_in = _stands_in(route, fold)
        if route.stand_in and stands_in:
            answers = route.stand_in.fit_batch(steps, fold)
        elif route.stand_in:
            answers = self._regrouped(route.fitter, settings, steps, fold)
        else:
            answers = route.fitter.fit_batch(steps, fold)
        for step, responses in zip(steps, answers, strict=True):
            if responses and (stands_in or (route.fitter.kernel and not fold.exact)):
                responses.approximate = True
            yield responses or step.responses(fold)

    def _regrouped(
        self, fitter: Fitter, settings: Sequence[Setting], steps: Sequence[Step], fold: Fold
    ) -> Iterator[Responses | None]:
        """A stand-in's batch, split into those of a fitter that shares less."""
        keys = [self._batch_key(setting, fitter) for setting in settings]
        answers = {
            key: fitter.fit_batch([step for step, own in zip(steps, keys, strict=True) if own == key], fold)
            for key in keys
        }
        for i, key in enumerate(keys):
            yield next(answers[key] if key in keys[i + 1 :] else answers.pop(key))  # which lets its model go

    def reads_curve(self, setting: Setting, curve: Curve) -> bool:
        """Whether a candidate is a booster that can follow this curve, and be cut back along it."""
        route = self._route(setting)
        by_label = any(isinstance(value, dict) for value in route.step.params.values())  # as class weights are
        return (
            isinstance(route.fitter, Boosting)
            and not by_label
            and route.fitter.follows(route.step, curve.metric, self.size.n_rows)
        )

    def read_curve(self, setting: Setting, fold: Fold, curve: Curve, held: Held) -> Reading:
        """The rounds at which such a candidate does best on a fold's test rows, and if it grew so many, its answers."""
        route, start = self._route(setting), time.perf_counter()
        fold, stand_in = self._prepared(route, fold), route.stand_in
        follows = isinstance(stand_in, Boosting) and stand_in.follows(route.step, curve.metric, self.size.n_rows)
        fitter = stand_in if follows and _stands_in(route, fold) else route.fitter
        assert isinstance(fitter, Boosting)
        curve = curve._replace(cutoff=curve.cutoff - (time.perf_counter() - start))  # the rows have been binned by now
        return fitter.read_curve(route.step, fold, curve, held)

    def _prepared(self, route: _Route, fold: Fold) -> Fold:
        """The fold as it reaches a candidate's last step."""
        return pipeline.through_prefix(self.builder, route.prefix, route.steps[-1][0], fold) if route.steps else fold

    def fit_whole(self, setting: Setting, fold: Fold, watch: Callable[[Any], Any]) -> Responses:
        """The answers of a candidate's whole estimator, which they hold, for scorers that need the model itself."""
        step = Step(self.builder.estimator, {}, partial(self.builder.build, setting.params), watch)
        return step.responses(fold)

    def _route(self, setting: Setting) -> _Route:
        if (route := self._routes.get(setting.key)) is None:
            route = self._routes[setting.key] = self._find_route(setting)
        return route

    def _find_route(self, setting: Setting) -> _Route:
        template, own, fit_params, steps = self.builder.estimator, setting.params, self.fit_params, None
        if self._pipeline and (steps := pipeline.separate_steps(template, setting)):
            name, template = steps[-1]
            own, fit_params = pipeline.own_params(name, own), list(pipeline.own_params(name, dict.fromkeys(fit_params)))
        step = Step(template, own, partial(self.builder.build, own, template))
        route, kind = _Route(step, steps, pipeline.links(steps[:-1], setting) if steps else []), type_name(template)
        if kind not in self._known:
            return route
        params = self._last_params if template is self._last else template.get_params(deep=False)  # which is slow
        step, known, stand_in = step._replace(params=params | own), self._known[kind], self._stand_ins.get(kind)
        if known.claims(step, fit_params):
            route = route._replace(step=step, fitter=self._fitters.get(kind, OWN_FIT), instant=known.instant)
        if stand_in and stand_in.claims(step, fit_params):
            route = route._replace(step=step, stand_in=stand_in, instant=stand_in.instant)
        return route


def _stands_in(route: _Route, fold: Fold) -> bool:
    return route.stand_in is not None and not fold.exact and route.stand_in.suits(route.step, fold)


def _is_ours(prefix: list[pipeline.Link]) -> bool:
    return all(is_default_scaler(link.step) and not link.params for link in prefix)

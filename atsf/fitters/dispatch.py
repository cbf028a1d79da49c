"""Hands each candidate to the fitter that claims it, and otherwise to the estimator's own fit."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from atsf.core.space import Key, Setting
from atsf.core.values import is_estimator, type_name
from atsf.fitters import pipeline
from atsf.fitters.base import INSTANT_ROWS, Fitter, SearchSize, Step
from atsf.fitters.fold import Fold
from atsf.fitters.registry import OWN_FIT, fitter_for
from atsf.fitters.responses import Responses
from atsf.fitters.scaler import is_default_scaler
from atsf.problem.builder import last_step
from atsf.problem.definition import Problem


class _Route(NamedTuple):
    """How one candidate is fitted."""

    fitter: Fitter
    step: Step
    steps: list[tuple[str, Any]] | None = None  # the pipeline that ``step`` ends, if its prefix is shared
    instant: bool = False


class Dispatcher:
    """Decides how the candidates of one search are fitted.

    Where the targets are not one column, only pipelines' prefixes are shared.
    """

    def __init__(self, problem: Problem, size: SearchSize) -> None:
        builder, variants, fit_params = problem.builder, problem.variants, list(problem.dataset.routed.fit)
        self.builder, self.fit_params, self.size = builder, fit_params, size
        one_output = problem.dataset.target.values is not None
        apart = pipeline.clones_afresh(variants)
        self._pipeline = apart and pipeline.is_plain_pipeline(builder.estimator, fit_params)
        self._known = {type_name(step): fitter_for(step) for step in map(last_step, variants) if apart and one_output}
        # This is settled here, once, so that every worker does the same.
        self._fitters = {name: fitter for name, fitter in self._known.items() if fitter.repays(size)}
        self._last = last_step(builder.estimator)
        self._last_params = self._last.get_params(deep=False) if is_estimator(self._last) else {}
        self._routes: dict[Key, _Route] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_routes": {}}

    def load(self) -> None:
        """Import or compile what the fitters need."""
        for fitter in self._fitters.values():
            fitter.load()

    def is_instant(self, setting: Setting) -> bool:
        """Whether a candidate's fits are known to take about a millisecond, and not to crash."""
        route = self._route(setting)
        prefix = [step for _, step in route.steps or ()][:-1]
        return route.instant and self.size.n_rows <= INSTANT_ROWS and all(map(is_default_scaler, prefix))

    def batch_of(self, setting: Setting) -> tuple[Hashable, int]:
        """A key that is equal for candidates that one fit can serve, and this candidate's size among them."""
        fitter, step, steps, _ = self._route(setting)
        if fitter.size_parameter is None:
            return setting.key, 0
        name = f"{steps[-1][0]}__{fitter.size_parameter}" if steps else fitter.size_parameter
        return (name, *(item for item in setting.key if item[0] != name)), fitter.size_of(step)

    def fit(self, settings: Sequence[Setting], fold: Fold, watch: Callable[[Any], Any]) -> Iterator[Responses]:
        """The answers of one batch of candidates on a fold's test rows, each when it is asked for."""
        fitter, _, prefix, _ = self._route(settings[0])
        if prefix:
            fold = pipeline.through_prefix(self.builder, prefix, settings[0], fold)
        steps = [self._route(setting).step._replace(watch=watch) for setting in settings]
        for step, responses in zip(steps, fitter.fit_batch(steps, fold), strict=True):
            yield responses or step.responses(fold)

    def fit_whole(self, setting: Setting, fold: Fold, watch: Callable[[Any], Any]) -> Responses:
        """The answers of a candidate's whole estimator, which they hold, for scorers that need the model itself."""
        step = Step(self.builder.estimator, {}, partial(self.builder.build, setting.params), watch)
        return step.responses(fold)

    def _route(self, setting: Setting) -> _Route:
        if setting.key not in self._routes:
            self._routes[setting.key] = self._find_route(setting)
        return self._routes[setting.key]

    def _find_route(self, setting: Setting) -> _Route:
        template, own, fit_params, steps = self.builder.estimator, setting.params, self.fit_params, None
        if self._pipeline and (steps := pipeline.separate_steps(template, setting)):
            name, template = steps[-1]
            own, fit_params = pipeline.own_params(name, own), list(pipeline.own_params(name, dict.fromkeys(fit_params)))
        step = Step(template, own, partial(self.builder.build, own, template))
        if fitter := self._known.get(type_name(template)):
            params = self._last_params if template is self._last else template.get_params(deep=False)  # which is slow
            described = step._replace(params=params | own)
            if fitter.claims(described, fit_params):
                return _Route(self._fitters.get(type_name(template), OWN_FIT), described, steps, fitter.instant)
        return _Route(OWN_FIT, step, steps)

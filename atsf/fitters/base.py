"""The fitter protocol: all that atsf knows of one learner. The base class knows nothing, and serves any estimator."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple

from sklearn.base import ClassifierMixin

from atsf.core.values import is_plain, is_same
from atsf.fitters import kernels
from atsf.fitters.fold import Fold
from atsf.fitters.responses import Responses
from atsf.problem.builder import fit_model

INSTANT_ROWS = 1000
_ROWS_THAT_REPAY = 1000  # on so many rows, even a few candidates repay the third of a second that Numba takes to load
_FEWEST_SECONDS = 15  # a shorter max_time could go largely on compiling
type Allowed = Mapping[str, Callable[[Any], bool]]  # for each parameter, a test of its value


class Step(NamedTuple):
    """A candidate's estimator, or the last step of its pipeline, described without building it."""

    template: Any  # of the right type, but with other parameters; never fitted
    params: dict[str, Any]  # every parameter, as the candidate has it
    build: Callable[[], Any]  # gives a new estimator
    watch: Callable[[Any], AbstractContextManager[Any]] = nullcontext  # entered around the estimator's own fit

    @property
    def classifies(self) -> bool:
        """Whether it is one of scikit-learn's classifiers."""
        return isinstance(self.template, ClassifierMixin)

    def fit(self, fold: Fold) -> Any:
        """A new estimator, fitted by its own ``fit``."""
        model = self.build()
        with self.watch(model):
            return fit_model(model, *fold.training_data())

    def responses(self, fold: Fold) -> Responses:
        """That estimator's answers on the fold's test rows."""
        return Responses.of_model(self.fit(fold), fold.X_test)


class SearchSize(NamedTuple):
    """How much work a search has ahead of it."""

    n_rows: int
    n_candidates: int
    max_time: float | None


class Fitter:
    """Fits one kind of learner. A subclass overrides what it knows better, and is listed in ``registry.py``.

    Sharing work must never change a score, so a fitter gets only the steps that it :meth:`claims`.
    """

    types: tuple[str, ...] = ()  # exact types, as ``type_name`` gives them; a subclass may fit in any other way
    allowed: Allowed = {}  # the parameters that may leave their defaults, and the values that are reproduced
    fit_params: Collection[str] = ("sample_weight",)  # the arguments of ``fit`` that are reproduced
    size_parameter: str | None = None  # one fit serves every smaller value of this parameter
    quadratic = False  # whether the time of a fit grows with the square of the rows
    instant = False  # whether a fit on INSTANT_ROWS takes about a millisecond, and cannot crash the process
    kernel: str | None = None  # the module of ``kernels`` that does the work
    fewest_candidates = 12  # that repay loading the kernel

    def default_space(self, params: dict[str, Any]) -> dict[str, Any] | None:
        """A sound space for an estimator that has these parameters."""
        return None

    def parameter_names(self, estimator: Any) -> Collection[str] | None:
        """Every name that ``set_params`` can be given, where ``get_params`` lists only some."""
        return None

    def stopped_at(self, model: Any, fit_params: Collection[str]) -> dict[str, float]:
        """What a validation set among the fit parameters decided for a fitted booster: its ``rounds``, at least."""
        return {}

    def stopping_at(self, found: dict[str, float], params: dict[str, Any]) -> dict[str, Any]:
        """What to set on an estimator with these parameters, so that it stops there with no validation set."""
        return {}

    def claims(self, step: Step, fit_params: Collection[str]) -> bool:
        """Whether each parameter of a step is at its default, or at a value that is known to be reproduced."""
        if not self.allowed or any(name not in self.fit_params for name in fit_params):
            return False
        defaults = _defaults(step.template.__class__)
        return all(
            value is defaults.get(name, defaults)
            or (name in self.allowed and self.allowed[name](value))
            or (name in defaults and is_same(value, defaults[name]))
            for name, value in step.params.items()
        )

    def size_of(self, step: Step) -> Any:
        """A step's value of ``size_parameter``."""
        return step.params[self.size_parameter] if self.size_parameter else 1

    def shared_parameters(self, step: Step) -> Collection[str]:
        """The parameters in which the steps of one batch may differ."""
        return (self.size_parameter,) if self.size_parameter else ()

    def repays(self, size: SearchSize) -> bool:
        """Whether a search is large enough to repay loading the kernel, or the first time compiling it.

        Only under a time limit, where results depend on the machine anyway, does it matter what is already compiled.
        """
        if self.kernel is None:
            return True
        in_time = size.max_time is None or size.max_time >= _FEWEST_SECONDS or kernels.is_compiled(self.kernel)
        return in_time and (size.n_candidates >= self.fewest_candidates or size.n_rows >= _ROWS_THAT_REPAY)

    def load(self) -> None:
        """Import the kernel, so that no fit is timed with its compilation."""
        if self.kernel:
            import_module(f"{kernels.__name__}.{self.kernel}")

    def fit(self, step: Step, fold: Fold) -> Responses | None:
        """A step's answers on the fold's test rows, or None to leave it to the estimator's own fit after all."""
        return step.responses(fold)

    def fit_batch(self, steps: Sequence[Step], fold: Fold) -> Iterator[Responses | None]:
        """The answers of steps that differ only in shared parameters, the largest first, each when it is asked for."""
        return (self.fit(step, fold) for step in steps)


class StandIn(Fitter):
    """Fits a learner by code of atsf's own, under a race only.

    Its answers are those of the estimator's own fit with another random stream, or to within the solver's tolerance.
    The estimator is never called, so ``allowed`` must check every value.
    """

    def suits(self, step: Step, fold: Fold) -> bool:
        """Whether it can fit a step, and so its whole batch, on a fold. If not, the learner's usual fitter does."""
        return True


class WithSpace(Fitter):
    """A learner of which only a default space is known."""

    def __init__(self, types: tuple[str, ...], space: Callable[[], dict[str, Any]]) -> None:
        self.types, self._space = types, space

    def default_space(self, params: dict[str, Any]) -> dict[str, Any]:
        """A new space each time, as users may edit it."""
        return self._space()


@cache
def _defaults(kind: type) -> dict[str, Any]:
    return dict(kind().get_params(deep=False))


def is_data(value: Any) -> bool:
    """Whether a value holds only numbers and text, and so runs no code of the user's during a fit."""
    if isinstance(value, dict):
        return is_data(list(value.items()))
    return all(map(is_data, value)) if isinstance(value, list | tuple | set) else is_plain(value)


def is_class_weight(value: Any) -> bool:
    """Whether a value is ``"balanced"``, or a dict of plain weights."""
    return (isinstance(value, str) and value == "balanced") or (type(value) is dict and is_data(value))


def any_data(names: str) -> Allowed:
    """Allow any numbers or text for some parameters. For fitters that leave their checking to the estimator."""
    return dict.fromkeys(names.split(), is_data)


def one_of(*values: Any) -> Callable[[Any], bool]:
    """Allow a few values."""
    return lambda value: any(is_same(value, allowed) for allowed in values)


def both_roles(*stems: str) -> tuple[str, ...]:
    """The names of a learner's classifier and regressor."""
    return tuple(stem + role for stem in stems for role in ("Classifier", "Regressor"))

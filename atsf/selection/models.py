"""Final models: what a search or a pick hands to the user."""

from __future__ import annotations

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any

from sklearn.base import clone
from sklearn.model_selection import FixedThresholdClassifier

from atsf.core.goal import Goal
from atsf.core.stored import stamped, unstamped
from atsf.core.text import params_text
from atsf.problem.builder import Builder, fit_model
from atsf.problem.dataset import Dataset
from atsf.problem.routing import routing_enabled
from atsf.selection.choice import Choice, metrics_at
from atsf.selection.estimate import Estimate, estimate_choice, estimate_finalist
from atsf.selection.out_of_fold import OutOfFold

_SHOWN = ("score", "sensitivity", "specificity", "memorization")


class FinalModel(ABC):
    """A model that can be fitted for use, with its threshold and the figures that describe it."""

    def __init__(
        self, oof: OutOfFold, params: dict[str, Any], metrics: dict[str, float], threshold: float | None
    ) -> None:
        self._oof, self.params, self.metrics, self.threshold = oof, params, metrics, threshold

    @cached_property
    def estimate(self) -> dict[str, Estimate]:
        """What to expect on new data, by metric."""
        return self._estimate()

    @abstractmethod
    def _estimate(self) -> dict[str, Estimate]: ...

    @abstractmethod
    def _build(self, as_searched: bool) -> tuple[Any, str | None]:
        """A new estimator with no threshold, and the method that a threshold applies to."""

    def make_estimator(self) -> Any:
        """A new, unfitted scikit-learn estimator for this model. It runs without atsf.

        A booster that a validation set stopped early in the search gets the number of rounds at which it did so.
        """
        return self._assemble(as_searched=False)

    def _assemble(self, as_searched: bool) -> Any:
        """With ``as_searched``, for a fit that gets the search's fit parameters, and so any validation set."""
        estimator, method = self._build(as_searched)
        if self.threshold is None or self._oof.rows.classes is None:
            return estimator
        positive = self._oof.rows.classes.positive
        return FixedThresholdClassifier(estimator, threshold=self.threshold, pos_label=positive, response_method=method)

    def __repr__(self) -> str:
        shown = {name: self.metrics[name] for name in _SHOWN if name in self.metrics}
        threshold = {} if self.threshold is None else {"threshold": self.threshold}
        return f"{type(self).__name__}({params_text(self.params | threshold)}; {params_text(shown)})"


class Member(FinalModel):
    """One model of a front, with its decision threshold.

    Attributes
    ----------
    params : dict
    threshold : float or None
        Rows whose probability or margin for the positive class is at least this are called positive. None is the
        estimator's own rule.
    metrics : dict of float
        Out-of-fold figures. They flatter a member that was chosen for them; ``estimate`` does not.
    estimate : dict of Estimate
        What to expect on new data, with 95% intervals, worked out on first use.
    index : int
        The member's row in ``cv_results_``.
    """

    def __init__(
        self,
        oof: OutOfFold,
        builder: Builder | None,
        params: dict[str, Any],
        index: int,
        choice: Choice,
        goal: Goal | None = None,
    ) -> None:
        finalist = oof.finalists[choice.finalist]
        metrics = finalist.metrics if goal is None else metrics_at(oof, goal, finalist, choice.threshold)
        if goal and goal.maximize and goal.maximize not in metrics:
            metrics[goal.maximize] = float(oof.values(goal.maximize)[choice.finalist])
        super().__init__(oof, params, metrics, choice.threshold)
        self.index, self._builder, self._choice = index, builder, choice
        self._goal = goal  # what chose it; None for one that is merely on the front

    def _estimate(self) -> dict[str, Estimate]:
        if self._goal is None:
            return estimate_finalist(self._oof, self._choice.finalist)
        return estimate_choice(self._oof, self._oof.rule(self._goal), self._choice)

    def _build(self, as_searched: bool) -> tuple[Any, str | None]:
        if self._builder is None:
            raise TypeError("A member from optimize_roc has nothing to fit. Call classify(member.params, rows).")
        finalist = self._oof.finalists[self._choice.finalist]
        return self._builder.build(
            self.params | ({} if as_searched else finalist.stops or {})
        ), finalist.response_method

    def __getstate__(self) -> dict[str, Any]:
        builder = self._builder and {"estimator": self._builder.estimator, "seed": self._builder.seed}
        public = {"params": self.params, "metrics": self.metrics, "index": self.index, "goal": self._goal}
        return stamped(public | {"out_of_fold": self._oof.state, "builder": builder, "choice": self._choice._asdict()})

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = unstamped(state)
        self._choice, self._goal, self.index = Choice(**state["choice"]), state["goal"], state["index"]
        self._builder = state["builder"] and Builder(**state["builder"])
        oof = OutOfFold.from_state(state["out_of_fold"])
        super().__init__(oof, state["params"], state["metrics"], self._choice.threshold)


def fit_final(model: Any, dataset: Dataset) -> Any:
    """Fit the estimator of a final model on all rows."""
    X, y, params = dataset.X, dataset.y, dataset.routed.fit
    if type(model) is not FixedThresholdClassifier or not params or routing_enabled():
        return fit_model(model, X, y, params)
    # Without metadata routing, a threshold's wrapper passes no parameter on. So fit what it wraps.
    model.estimator_ = fit_model(clone(model.estimator), X, y, params)
    for name in ("n_features_in_", "feature_names_in_"):
        if hasattr(model.estimator_, name):
            setattr(model, name, getattr(model.estimator_, name))
    return model

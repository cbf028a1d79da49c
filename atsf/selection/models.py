"""Final models: what a search or a pick hands to the user."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any

import numpy as np

from atsf.core.goal import Goal
from atsf.core.stored import stamped, unstamped
from atsf.core.text import as_read, params_text
from atsf.problem.builder import Builder
from atsf.problem.dataset import Dataset
from atsf.selection.choice import Choice
from atsf.selection.estimate import Estimate, estimate_choice, estimate_finalist
from atsf.selection.out_of_fold import OutOfFold
from atsf.selection.shipping import calibrating, with_threshold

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
    def _answers(self) -> tuple[OutOfFold, Choice]:
        """Where its out-of-fold answers are."""

    @abstractmethod
    def _build(self, dataset: Dataset | None) -> tuple[Any, str | None]:
        """A new estimator with no threshold, and the method that a threshold applies to."""

    def make_estimator(self) -> Any:
        """A new, unfitted scikit-learn estimator for this model. It runs without atsf.

        A booster that a validation set stopped early in the search gets the number of rounds at which it did so.
        """
        return self._assemble(None)

    def _assemble(self, dataset: Dataset | None) -> Any:
        """With a ``dataset``, for a fit on the search's own rows and fit parameters, and so with any validation set."""
        (estimator, method), classes = self._build(dataset), self._oof.rows.classes
        return (
            estimator
            if self.threshold is None or not classes
            else with_threshold(estimator, method, self.threshold, classes)
        )

    def predictions(self) -> Any:
        """Its out-of-fold answers, as a pandas DataFrame with a line for each time that a row was scored.

        The columns are ``row`` (its place in X), ``split``, ``truth``, ``prediction`` and ``score``. The score is the
        probability or margin of the positive class, on the scale of ``threshold`` where there is one; with no positive
        class, that of the predicted one. It is NaN where the search kept none.
        """
        import pandas as pd

        oof, choice = self._answers()
        rows, own = oof.rows, oof.finalists[choice.finalist]
        if rows.truth is None or rows.numbers is None:
            raise ValueError(
                "The search kept no row's prediction: it has several targets, or none, or is from atsf 0.1.0."
            )
        truth, called = rows.truth.y, rows.called(own, choice.threshold)
        score = np.full(len(truth), np.nan)
        if own.response is not None:
            score = rows.ranking(own) if rows.has_sides else own.response[np.arange(len(called)), called]
            score = score if choice.threshold is None else self._as_refitted(score)
        if rows.classes:
            truth, called = rows.classes.labels[truth], rows.classes.labels[called]
        frame = {"row": rows.numbers, "split": rows.splits, "truth": truth, "prediction": called, "score": score}
        return pd.DataFrame(frame).sort_values(["row", "split"], ignore_index=True)

    @abstractmethod
    def _as_refitted(self, responses: Any) -> Any:
        """Fold models' responses, or a threshold on them, on the scale of the model that ships."""

    def plot_calibration(self, ax: Any = None) -> Any:
        """Draw how often the positive class occurs at each predicted probability, out of fold. Return the axes."""
        from atsf.selection import model_plots

        return model_plots.calibration(*self._answers(), ax)

    def plot_precision_recall(self, ax: Any = None) -> Any:
        """Draw precision against recall at every threshold, out of fold, with this one marked. Return the axes."""
        from atsf.selection import model_plots

        return model_plots.precision_recall(*self._answers(), ax)

    def __repr__(self) -> str:
        shown = {name: self.metrics[name] for name in _SHOWN if name in self.metrics}
        label, sign = as_read(self._oof.label)
        shown = {label: -shown.pop("score")} | shown if sign < 0 and "score" in shown else shown
        threshold = {} if self.threshold is None else {"threshold": self.threshold}
        return f"{type(self).__name__}({params_text(self.params | threshold)}; {params_text(shown)})"


class Member(FinalModel):
    """One model of a front, with its decision threshold.

    Attributes
    ----------
    params : dict
    threshold : float or None
        Rows whose probability or margin for the positive class is at least this are called positive. It is on
        the scale of ``make_estimator()``, fitted on as many rows as the search had. None is the estimator's own rule.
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
        metrics = oof.finalists[choice.finalist].metrics if goal is None else oof.metrics_at(goal, *choice[:2])
        super().__init__(oof, params, metrics, _shipped(oof, choice))
        self.index, self._builder, self._choice = index, builder, choice
        self._goal = goal  # what chose it; None for one that is merely on the front

    def _estimate(self) -> dict[str, Estimate]:
        if self._goal is None:
            return estimate_finalist(self._oof, self._choice.finalist)
        return estimate_choice(self._oof, self._oof.rule(self._goal), self._choice)

    def _answers(self) -> tuple[OutOfFold, Choice]:
        return self._oof, self._choice

    def _as_refitted(self, responses: Any) -> Any:
        return self._oof.finalists[self._choice.finalist].as_refitted(responses)

    def _build(self, dataset: Dataset | None) -> tuple[Any, str | None]:
        if self._builder is None:
            raise TypeError("A member from optimize_roc has nothing to fit. Call classify(member.params, rows).")
        finalist = self._oof.finalists[self._choice.finalist]
        estimator = self._builder.build(self.params | ({} if dataset else finalist.stops or {}))
        if self._oof.calibrated:
            estimator = calibrating(estimator, self._oof.rows, dataset)
        return estimator, finalist.response_method

    def __getstate__(self) -> dict[str, Any]:
        builder = self._builder and {"estimator": self._builder.estimator, "seed": self._builder.seed}
        public = {"params": self.params, "metrics": self.metrics, "index": self.index, "goal": self._goal}
        return stamped(public | {"out_of_fold": self._oof.state, "builder": builder, "choice": self._choice._asdict()})

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = unstamped(state)
        self._choice, self._goal, self.index = Choice(**state["choice"]), state["goal"], state["index"]
        self._builder = state["builder"] and Builder(**state["builder"])
        oof = OutOfFold.from_state(state["out_of_fold"])
        super().__init__(oof, state["params"], state["metrics"], _shipped(oof, self._choice))


def _shipped(oof: OutOfFold, choice: Choice) -> float | None:
    return None if choice.threshold is None else float(oof.finalists[choice.finalist].as_refitted(choice.threshold))

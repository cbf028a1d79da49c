"""The Pareto front."""

from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any, overload

from atsf.core.checks import require, unknown
from atsf.core.goal import Goal
from atsf.core.stored import stamped, unstamped
from atsf.core.text import as_read, html_table, params_text, text_table
from atsf.problem.objectives import STANDARD
from atsf.selection.choice import choose
from atsf.selection.models import Member


class Front(Sequence[Member]):
    """The candidates that no other beats on every objective, best first. All were evaluated in full.

    Attributes
    ----------
    objectives : list of str
        The metrics that the front trades off.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> from atsf import ATSFSearchCV
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> search = ATSFSearchCV(DecisionTreeClassifier(), {"max_depth": [2, 4]}, random_state=0).fit(X, y)
    >>> member = search.front_.pick(min_sensitivity=0.9)
    >>> member.metrics["sensitivity"] > 0.9
    True
    """

    def __init__(
        self, finalists: list[Member], members: list[Member], objectives: list[str], winner: Member | None = None
    ) -> None:
        self._finalists, self._members, self.objectives, self._winner = finalists, members, objectives, winner
        self._oof = finalists[0]._oof

    def __getstate__(self) -> dict[str, Any]:
        members = {"finalists": self._finalists, "members": self._members, "winner": self._winner}
        return stamped(members | {"objectives": self.objectives})

    def __setstate__(self, state: dict[str, Any]) -> None:
        Front.__init__(self, **unstamped(state))

    def __len__(self) -> int:
        return len(self._members)

    @overload
    def __getitem__(self, index: int) -> Member: ...
    @overload
    def __getitem__(self, index: slice) -> list[Member]: ...
    def __getitem__(self, index: int | slice) -> Member | list[Member]:
        return self._members[index]

    def pick(self, goal: Goal | None = None, **terms: Any) -> Member:
        """Choose a model and its threshold from the stored out-of-fold predictions, with no new fit.

        Every finalist takes part, since one whose own threshold is poor may still rank rows best.

        Parameters
        ----------
        goal : Goal, optional
        **terms
            The arguments of :class:`Goal`, such as ``min_sensitivity=0.9`` or ``fn_cost=5``.

        Raises
        ------
        ValueError
            If the goal cannot be met. The message gives the best attainable value.
        """
        require(isinstance(goal, Goal | None), "goal", goal, "a Goal")
        names = [term.name for term in fields(Goal)]
        for name in terms.keys() - names:
            raise unknown("a term of a goal", name, names)
        goal = replace(goal or Goal(), **terms)
        choice = choose(self._oof, self._oof.rule(goal))
        finalist = self._finalists[choice.finalist]
        return Member(self._oof, finalist._builder, finalist.params, finalist.index, choice, goal)

    def to_frame(self) -> Any:
        """A pandas DataFrame of each member's parameters and metrics, indexed by its row in ``cv_results_``."""
        import pandas as pd

        index = [member.index for member in self]
        params = pd.DataFrame([member.params for member in self], index, dtype=object).add_prefix("param_")
        return params.infer_objects().join(pd.DataFrame([member.metrics for member in self], index))

    def plot(self, x: str | None = None, y: str | None = None, *, pick: Member | None = None, ax: Any = None) -> Any:
        """Draw the front, and return the matplotlib axes.

        Parameters
        ----------
        x, y : str, optional
            Two of the members' metrics, such as ``"memorization"`` and ``"error"``. By default it is the score
            against an objective that you added. With none, two classes are drawn in ROC space, and anything else as
            the score against memorisation.
        pick : Member, optional
            The member to mark; by default the search's winner.
        ax : matplotlib axes, optional
        """
        from atsf.selection import front_plots

        pick = pick or self._winner
        usual = (*STANDARD, "score", self._oof.label, y)
        added = [name for name in self.objectives if name not in usual and not name.startswith("sacrificial_")]
        if x is None and y is None and self._oof.rows.has_sides and not added:
            return front_plots.roc(self._oof, self._members, pick, ax)
        others = [name for name in (*added, "memorization", *self.objectives) if name in self[0].metrics and name != y]
        return front_plots.trade_off(
            self._finalists, self._members, x or (others or ["score"])[0], y or "score", pick, ax
        )

    def _rows(self) -> list[list[Any]]:
        beneficial = [name for name in self.objectives if not name.startswith("sacrificial_")]
        names = [name for name in (*beneficial, "memorization") if any(name in m.metrics for m in self)]
        read = [as_read(self._oof.label if name == "score" else name) for name in names]
        header = [f"{label} (s/row)" if label == "predict_time" else label for label, _ in read]
        signs = dict(zip(names, (sign for _, sign in read), strict=True))
        lines = [
            [signs[n] * m.metrics[n] if n in m.metrics else "?" for n in names] + [params_text(m.params)] for m in self
        ]
        return [[*header, "params"], *lines]

    def __repr__(self) -> str:
        return f"Front of {len(self)} member(s), with out-of-fold figures\n{text_table(self._rows())}"

    def _repr_html_(self) -> str:
        return html_table(self._rows(), f"Front of {len(self)} member(s), with out-of-fold figures")


def led_by(front: Front, winner: Member) -> Front:
    """A front whose first member is a search's winner. With a threshold of its own, it is the best for its goal."""
    others = [member for member in front if member.index != winner.index]
    belongs = winner.threshold is not None or len(others) < len(front)
    return Front(front._finalists, [winner, *others] if belongs else others, front.objectives, winner)

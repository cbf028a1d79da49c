"""What candidates are raced on."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np

from atsf.core.archive import LEAST_OF_CLASS
from atsf.core.decision_rule import DecisionRule
from atsf.core.goal import Goal
from atsf.core.metrics import RATES, auc_view, rate_view
from atsf.problem.jobs import Portion, Portions
from atsf.problem.objectives import STANDARD
from atsf.racing.candidate import Candidate
from atsf.racing.table import Axis, Table

_AUC = Axis("ranking", auc_view, reads_response=True)


def race_axes(table: Table, goal: Goal, candidates: Sequence[Candidate], portion: Portion) -> list[Axis]:
    """The axes for candidates that have all run ``portion``, the main one first."""
    rule, beneficial = DecisionRule(goal, table.n_classes), table.objectives.beneficial
    names = [*table.scoring.metrics, *(name for name in beneficial if name not in STANDARD)]
    axes = [_main_axis(table, rule), *(table.axis(name) for name in dict.fromkeys(names) if name != table.scoring.main)]
    sided = [name for name in beneficial if name in ("sensitivity", "specificity")]
    if table.n_classes != 2 or not (sided or rule.sets_threshold):
        return axes
    # A threshold can trade sensitivity for specificity later, so what counts for both is how well rows are ranked.
    if any(c.outcomes[portion].response_method for c in candidates):
        return axes if axes[0].view is auc_view else [*axes, _AUC]
    return axes + [Axis(name, partial(rate_view, RATES[name])) for name in sided]


def _main_axis(table: Table, rule: DecisionRule) -> Axis:
    name = rule.goal.maximize
    if rule.sets_threshold:
        return Axis("goal", rule.view, reads_response=True, pooled=True)
    if name in RATES and table.n_classes:
        return Axis("goal", partial(rate_view, RATES[name]))
    return _AUC if name == "roc_auc" and table.n_classes == 2 else table.axis(name or table.scoring.main)


def can_compare(table: Table, goal: Goal, portions: Portions) -> bool:
    """Whether some test rows are enough to drop a candidate by.

    Where training sets grow, as in time order, each split is a problem of its own, and one says little of the others.
    Of two classes, every score but accuracy hangs on the rarer. A handful of its rows give no standard error to trust:
    a candidate that finds none of three seems to have an F1 of exactly zero.
    """
    sizes = [len(train) for train, _ in table.dataset.splits]
    if len(portions) == 1 and 2 * min(sizes) <= max(sizes):
        return False
    if table.n_classes != 2 or (
        DecisionRule(goal, 2).penalises and table.scoring.metrics[table.scoring.main].label == "accuracy"
    ):
        return True
    return bool(np.bincount(table.truth(portions)[0].y, minlength=2).min() >= LEAST_OF_CLASS)

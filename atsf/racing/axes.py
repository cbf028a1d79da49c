"""What candidates are raced on."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from atsf.core.archive import LEAST_OF_CLASS
from atsf.core.metrics import RATES, Truth, auc_view, rate_of, rate_view
from atsf.problem.jobs import Portion, Portions
from atsf.problem.objectives import STANDARD
from atsf.racing.candidate import Candidate
from atsf.racing.table import Axis, Table


def _ranking_view(truth: Truth, responses: np.ndarray) -> np.ndarray:
    return auc_view(truth.sided(), truth.of_positive(responses))


_RANKING = Axis("ranking", _ranking_view, reads_response=True)


def race_axes(table: Table, candidates: Sequence[Candidate], portion: Portion) -> list[Axis]:
    """The axes for candidates that have all run ``portion``, the main one first."""
    rule, beneficial = table.rule, table.objectives.beneficial
    names = [*table.scoring.metrics, *(name for name in beneficial if name not in STANDARD)]
    axes = [_main_axis(table), *(table.axis(name) for name in dict.fromkeys(names) if name != table.scoring.main)]
    sided = [name for name in beneficial if name in ("sensitivity", "specificity")]
    if not (_has_thresholds(table) and (sided or rule.sets_threshold)):
        return axes
    # A threshold can trade sensitivity for specificity later, so what counts for both is how well rows are ranked.
    if any(c.outcomes[portion].response_method for c in candidates):
        return axes if axes[0].view in (auc_view, _ranking_view) else [*axes, _RANKING]
    return axes + [Axis(name, partial(rate_view, RATES[name])) for name in sided]


def _has_thresholds(table: Table) -> bool:
    return table.has_predictions and table.has_responses and table.dataset.target.has_sides


def _main_axis(table: Table) -> Axis:
    rule, name = table.rule, table.rule.goal.maximize
    if rule.sets_threshold and _has_thresholds(table):
        return Axis("goal", rule.view, reads_response=True, pooled=True)
    if name in RATES and table.n_classes:
        return Axis("goal", partial(rate_view, partial(rate_of, name, positive=table.dataset.target.positive)))
    return table.axis(name if name in (*table.scoring.metrics, *table.objectives.scorers) else table.scoring.main)


def can_compare(table: Table, portions: Portions) -> bool:
    """Whether some test rows are enough to drop a candidate by.

    Where training sets grow, as in time order, each split is a problem of its own, and one says little of the others.
    Of two classes, every score but accuracy hangs on the rarer. A handful of its rows give no standard error to trust:
    a candidate that finds none of three seems to have an F1 of exactly zero.
    """
    sizes = [len(train) for train, _ in table.dataset.splits]
    if len(portions) == 1 and 2 * min(sizes) <= max(sizes):
        return False
    if not _has_thresholds(table) or (
        table.rule.penalises and (table.n_classes > 2 or table.scoring.label == "accuracy")
    ):
        return True
    return bool(np.bincount(table.truth(portions)[0].sided().y, minlength=2).min() >= LEAST_OF_CLASS)

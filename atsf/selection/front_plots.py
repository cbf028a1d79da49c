"""Pictures of a front. Each function draws on matplotlib axes and returns them."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from atsf.core.checks import unknown
from atsf.core.drawing import BLUE, GREY, STAR, axes_or_new, bounds, labelled
from atsf.core.metrics import RATES
from atsf.core.text import axis_text, value_text
from atsf.core.thresholds import curve, some_thresholds
from atsf.selection.models import Member
from atsf.selection.out_of_fold import OutOfFold


def roc(oof: OutOfFold, members: Sequence[Member], pick: Member | None, ax: Any) -> Any:
    """The members in ROC space with 95% intervals, and the curve of the finalist that ranks best."""
    ax, (negatives, positives) = axes_or_new(ax), oof.sizes
    ax.plot([0, 1], [0, 1], ":", color=GREY, linewidth=1)
    soft = [i for i, found in enumerate(oof.finalists) if found.response is not None]
    if soft:
        auc = oof.paired("ranking").means
        best = max(soft, key=auc.__getitem__)
        truth, ranking = oof.rows.truth.sided()._replace(sensitive=None), oof.rows.ranking(oof.finalists[best])
        counts = curve(truth, ranking, some_thresholds(truth, ranking, 500)).counts
        fpr, tpr = 1 - RATES["specificity"](counts), RATES["sensitivity"](counts)
        ax.plot(fpr, tpr, color=BLUE, linewidth=1.3, label=f"every threshold of the best ranker (AUC {auc[best]:.3f})")
        ax.fill_between(
            fpr, *bounds(tpr, positives), color=BLUE, alpha=0.12, linewidth=0, label="95% band of its sensitivity"
        )
    fpr, tpr = np.array([(1 - m.metrics["specificity"], m.metrics["sensitivity"]) for m in members]).T
    errors = {"xerr": abs(bounds(fpr, negatives) - fpr), "yerr": abs(bounds(tpr, positives) - tpr)}
    ax.errorbar(
        fpr,
        tpr,
        **errors,
        fmt="o",
        ms=4,
        color="#22313f",
        ecolor=GREY,
        elinewidth=0.7,
        label="front, with 95% intervals",
    )
    if pick:
        ax.scatter(1 - pick.metrics["specificity"], pick.metrics["sensitivity"], label="pick", **STAR)
    ax.set(xlim=(-0.01, 1.01), ylim=(-0.01, 1.01))
    assert oof.rows.classes is not None
    return labelled(
        ax, "1 − specificity", f"sensitivity to class {value_text(oof.rows.classes.positive)}", "lower right"
    )


def trade_off(
    finalists: Sequence[Member], members: Sequence[Member], x: str, y: str, pick: Member | None, ax: Any
) -> Any:
    """The finalists on two metrics."""
    known, oof = {name for member in finalists for name in member.metrics}, finalists[0]._oof
    x, y = oof.key(x), oof.key(y)
    (x_text, x_sign), (y_text, y_sign) = (axis_text(oof.label if name == "score" else name) for name in (x, y))
    for name in {x, y} - known:
        raise unknown("a metric of this front", name, known)
    ax, on_front = axes_or_new(ax), {member.index for member in members}
    layers = [
        ([m for m in finalists if m.index not in on_front], {"color": GREY, "s": 18, "label": "other finalists"}),
        (members, {"color": BLUE, "s": 32, "label": "front"}),
        ([pick] if pick else [], STAR | {"label": "pick"}),
    ]
    for shown, style in layers:
        if shown:
            ax.scatter(
                *([sign * m.metrics.get(name, math.nan) for m in shown] for name, sign in ((x, x_sign), (y, y_sign))),
                **style,
            )
    return labelled(ax, x_text, y_text)

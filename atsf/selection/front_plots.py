"""Pictures of a front. Each function draws on matplotlib axes and returns them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from atsf.core.checks import unknown
from atsf.core.drawing import BLUE, GREY, STAR, axes_or_new, labelled
from atsf.core.metrics import wilson
from atsf.core.text import value_text
from atsf.core.thresholds import curve
from atsf.selection.models import Member
from atsf.selection.out_of_fold import OutOfFold


def _bounds(rates: np.ndarray, rows: float) -> np.ndarray:
    return np.array([wilson(np.clip(rates, 0, 1), rows, z) for z in (-1.96, 1.96)])


def roc(oof: OutOfFold, members: Sequence[Member], pick: Member | None, ax: Any) -> Any:
    """The members in ROC space with 95% intervals, and the curve of the finalist that ranks best."""
    ax, (negatives, positives) = axes_or_new(ax), oof.sizes
    ax.plot([0, 1], [0, 1], ":", color=GREY, linewidth=1)
    soft = [i for i, found in enumerate(oof.finalists) if found.response is not None]
    if soft:
        auc = oof.paired("ranking").means
        best = max(soft, key=auc.__getitem__)
        points = curve(oof.rows.truth, oof.finalists[best].ranking)
        shown = np.unique(np.linspace(0, len(points.tp) - 1, 2000).astype(int))
        fpr, tpr = points.fp[shown] / points.fp[-1], points.tp[shown] / points.tp[-1]
        ax.plot(fpr, tpr, color=BLUE, linewidth=1.3, label=f"every threshold of the best ranker (AUC {auc[best]:.3f})")
        ax.fill_between(
            fpr, *_bounds(tpr, positives), color=BLUE, alpha=0.12, linewidth=0, label="95% band of its sensitivity"
        )
    fpr, tpr = np.array([(1 - m.metrics["specificity"], m.metrics["sensitivity"]) for m in members]).T
    errors = {"xerr": abs(_bounds(fpr, negatives) - fpr), "yerr": abs(_bounds(tpr, positives) - tpr)}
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
    known = {name for member in finalists for name in member.metrics}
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
            ax.scatter(*([m.metrics.get(name, math.nan) for m in shown] for name in (x, y)), **style)
    return labelled(ax, x, y)

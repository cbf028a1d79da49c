"""Pictures. Each function draws on matplotlib axes and returns them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import matplotlib.pyplot as plt
import numpy as np

from atsf.checks import unknown
from atsf.evidence import Evidence
from atsf.metrics import wilson
from atsf.text import value_text
from atsf.thresholds import curve
from atsf.values import is_number

if TYPE_CHECKING:
    from atsf.front import Member

_BLUE, _GREY, _RED = "#1f6fb2", "#9aa3ab", "#d1495b"
_STAR = {"marker": "*", "s": 260, "color": _RED, "edgecolor": "white", "zorder": 5, "clip_on": False}


def _axes(ax: Any) -> Any:
    return plt.subplots(figsize=(6, 4.5), layout="constrained")[1] if ax is None else ax


def _finish(ax: Any, x: str, y: str, legend: str | None = "best") -> Any:
    """Label the axes. Names come from users, so a dollar sign in one is not mathematics."""
    ax.set_xlabel(x, parse_math=False)
    ax.set_ylabel(y, parse_math=False)
    ax.spines[["top", "right"]].set_visible(False)
    if legend:
        ax.legend(loc=legend, fontsize="small")
    return ax


def _bounds(rates: np.ndarray, rows: float) -> np.ndarray:
    return np.array([wilson(np.clip(rates, 0, 1), rows, z) for z in (-1.96, 1.96)])


def roc(evidence: Evidence, members: Sequence[Member], pick: Member | None, ax: Any) -> Any:
    """The members in ROC space with 95% intervals, and the curve of the finalist that ranks best."""
    ax, (negatives, positives) = _axes(ax), evidence.sizes
    ax.plot([0, 1], [0, 1], ":", color=_GREY, linewidth=1)
    soft = [i for i, found in enumerate(evidence.finalists) if found.confidence is not None]
    if soft:
        auc = evidence.standing("ranking").means
        best = max(soft, key=auc.__getitem__)
        points = curve(evidence.truth, evidence.scores(best))
        shown = np.unique(np.linspace(0, len(points.tp) - 1, 2000).astype(int))
        fpr, tpr = points.fp[shown] / points.fp[-1], points.tp[shown] / points.tp[-1]
        ax.plot(fpr, tpr, color=_BLUE, linewidth=1.3, label=f"every threshold of the best ranker (AUC {auc[best]:.3f})")
        ax.fill_between(
            fpr, *_bounds(tpr, positives), color=_BLUE, alpha=0.12, linewidth=0, label="95% band of its sensitivity"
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
        ecolor=_GREY,
        elinewidth=0.7,
        label="front, with 95% intervals",
    )
    if pick:
        ax.scatter(1 - pick.metrics["specificity"], pick.metrics["sensitivity"], label="pick", **_STAR)
    ax.set(xlim=(-0.01, 1.01), ylim=(-0.01, 1.01))
    assert evidence.classes is not None
    return _finish(
        ax, "1 − specificity", f"sensitivity to class {value_text(evidence.classes.positive)}", "lower right"
    )


def trade_off(
    finalists: Sequence[Member], members: Sequence[Member], x: str, y: str, pick: Member | None, ax: Any
) -> Any:
    """The finalists on two metrics."""
    known = {name for member in finalists for name in member.metrics}
    for name in {x, y} - known:
        raise unknown("a metric of this front", name, known)
    ax, on_front = _axes(ax), {member.index for member in members}
    layers = [
        ([m for m in finalists if m.index not in on_front], {"color": _GREY, "s": 18, "label": "other finalists"}),
        (members, {"color": _BLUE, "s": 32, "label": "front"}),
        ([pick] if pick else [], _STAR | {"label": "pick"}),
    ]
    for shown, style in layers:
        if shown:
            ax.scatter(*([m.metrics.get(name, math.nan) for m in shown] for name in (x, y)), **style)
    return _finish(ax, x, y)


@dataclass
class History:
    """The part of a search's results that shows its course."""

    results: dict[str, Any]
    scores: np.ndarray
    winner: int
    label: str

    @classmethod
    def of(cls, search: Any) -> History:
        """Read a fitted search."""
        results = search.cv_results_
        return cls(results, results[f"mean_test_{search._main}"], search.best_index_, search.front_._evidence.label)

    def scatter(self, ax: Any, x: np.ndarray) -> None:
        """Draw each candidate that has an ``x`` by its status."""
        status, placed = self.results["status"], ~np.isnan(x)
        early, finished = placed & np.isin(status, ["dropped", "unfinished"]), placed & (status == "finished")
        if early.any():
            ax.scatter(
                x[early], self.scores[early], s=16, facecolor="none", edgecolor=_GREY, label="dropped (partial score)"
            )
        ax.scatter(x[finished], self.scores[finished], s=26, color=_BLUE, label="finished")
        ax.scatter(x[self.winner], self.scores[self.winner], label="winner", **_STAR)


def progress(history: History, ax: Any) -> Any:
    """Scores against the time at which each was settled."""
    ax, times = _axes(ax), history.results["elapsed"]
    history.scatter(ax, times)
    finished = np.flatnonzero(history.results["status"] == "finished")
    if len(order := finished[np.argsort(times[finished])]):
        best = np.fmax.accumulate(history.scores[order])
        ax.step(
            [*times[order], times.max()], [*best, best[-1]], where="post", color=_BLUE, label="best finished so far"
        )
    ax.set_xlim(left=0)
    return _finish(ax, "seconds", history.label)


def parameters(history: History, names: Sequence[str]) -> Any:
    """One panel for each parameter that varied."""
    columns = {name[6:]: column for name, column in history.results.items() if name.startswith("param_")}
    for name in set(names) - columns.keys():
        raise unknown("a parameter of this search", name, columns)
    names = (
        names or [name for name, c in columns.items() if len(set(map(value_text, c.compressed()))) > 1] or list(columns)
    )
    if not names:
        raise ValueError("This search has no parameters to plot.")
    width = min(len(names), 3)
    height = math.ceil(len(names) / width)
    grid = plt.subplots(
        height, width, figsize=(4 * width, 3.3 * height), sharey=True, squeeze=False, layout="constrained"
    )[1]
    for ax in grid.flat[len(names) :]:
        ax.remove()
    for i, (ax, name) in enumerate(zip(grid.flat, names, strict=False)):
        history.scatter(ax, _positions(ax, columns[name]))
        _finish(ax, name, "" if i % width else history.label, None if i else "best")
    return grid.ravel()[: len(names)]


def _positions(ax: Any, column: Any) -> np.ndarray:
    """Where each candidate lies along a parameter's axis, which is set up to match; NaN where it is inactive."""
    values, x = column.compressed(), np.full(len(column), np.nan)
    if all(map(is_number, values)):
        places = values.astype(float)
        if places.min() > 0 and places.max() > 20 * places.min() and np.median(places) < places.max() / 4:
            ax.set_xscale("log")
    else:
        labels, places = np.unique([value_text(value)[:28] for value in values], return_inverse=True)
        places = places + np.resize(np.linspace(-0.15, 0.15, 7), len(places))  # spread out, so that none hides another
        slant = {"rotation": 25, "ha": "right"} if sum(map(len, labels)) > 30 else {}
        ax.set_xticks(range(len(labels)), labels, parse_math=False, **slant)
    x[~np.ma.getmaskarray(column)] = places
    return x

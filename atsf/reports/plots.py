"""Pictures of a search's course. Each function draws on matplotlib axes and returns them."""

import math
from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np

from atsf.core.checks import unknown
from atsf.core.drawing import BLUE, GREY, STAR, axes_or_new, labelled
from atsf.core.text import value_text
from atsf.core.values import is_number
from atsf.reports.history import History


def _scatter(history: History, ax: Any, x: np.ndarray) -> None:
    """Draw each candidate that has an ``x`` by its status."""
    status, placed, scores = history.results["status"], ~np.isnan(x), history.scores
    early, finished = placed & np.isin(status, ["dropped", "unfinished"]), placed & (status == "finished")
    if (shown := early & ~np.isnan(scores)).any():
        label = "dropped, by its gap to the winner"
        ax.scatter(x[shown], scores[shown], s=16, facecolor="none", edgecolor=GREY, label=label)
    if (shown := early & np.isnan(scores)).any():
        edge = np.full(shown.sum(), 0.5 - 0.485 * history.sign)
        style = {"color": GREY, "label": "dropped on a subsample"}
        ax.plot(x[shown], edge, "|", transform=ax.get_xaxis_transform(), **style)
    ax.scatter(x[finished], scores[finished], s=26, color=BLUE, label="finished")
    ax.scatter(x[history.winner], scores[history.winner], label="winner", **STAR)


def progress(history: History, ax: Any) -> Any:
    """Scores against the time at which each was settled."""
    ax, times = axes_or_new(ax), history.results["elapsed"]
    _scatter(history, ax, times)
    finished = np.flatnonzero(history.results["status"] == "finished")
    if len(order := finished[np.argsort(times[finished])]):
        best = history.sign * np.fmax.accumulate(history.sign * history.scores[order])
        ax.step([*times[order], times.max()], [*best, best[-1]], where="post", color=BLUE, label="best finished so far")
    ax.set_xlim(left=0)
    return labelled(ax, "seconds", history.label)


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
        _scatter(history, ax, _positions(ax, columns[name]))
        labelled(ax, name, "" if i % width else history.label, None if i else "best")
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

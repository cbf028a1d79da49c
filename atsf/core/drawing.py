"""The look that all plots share. Import it only to draw, as matplotlib is slow to import."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np

from atsf.core.metrics import wilson

BLUE, GREY, RED = "#1f6fb2", "#9aa3ab", "#d1495b"
STAR = {"marker": "*", "s": 260, "color": RED, "edgecolor": "white", "zorder": 5, "clip_on": False}


def axes_or_new(ax: Any) -> Any:
    """The given axes, or those of a new figure."""
    return plt.subplots(figsize=(6, 4.5), layout="constrained")[1] if ax is None else ax


def bounds(rates: np.ndarray, rows: Any) -> np.ndarray:
    """The two ends of each rate's 95% interval."""
    return np.array([wilson(np.clip(rates, 0, 1), rows, z) for z in (-1.96, 1.96)])


def labelled(ax: Any, x: str, y: str, legend: str | None = "best") -> Any:
    """Label the axes. Names come from users, so a dollar sign in one is not mathematics."""
    ax.set_xlabel(x, parse_math=False)
    ax.set_ylabel(y, parse_math=False)
    ax.spines[["top", "right"]].set_visible(False)
    if legend:
        ax.legend(loc=legend, fontsize="small")
    return ax

"""Figures 3 to 7 of Fieldsend and Everson, from our runs."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.stats import mannwhitneyu

from benchmarks.harness import Options


def _label(share: Any) -> str:
    return share if isinstance(share, str) else f"{share:.0%} samples"


def _growth(runs: pd.DataFrame, rows: np.ndarray, side: str) -> Any:
    sets = runs.groupby("dataset", sort=False)
    layout = {"height_ratios": [3, 1], "sharex": True, "squeeze": False, "layout": "constrained"}
    figure, axes = plt.subplots(2, len(sets), figsize=(3.4 * len(sets), 4.6), **layout)
    for (top, bottom), (name, ours) in zip(axes.T, sets, strict=True):
        areas = {share: np.array(list(group[side])) for share, group in ours.groupby("share", sort=False)}
        for i, (share, own) in enumerate(areas.items()):
            style = (
                {"color": "black", "linestyle": "--"} if isinstance(share, str) else {"color": plt.cm.viridis(i / 5)}
            )
            top.plot(rows / 1000, own.mean(axis=0), label=_label(share), **style)
            wins = sum(mannwhitneyu(own, other, alternative="greater").pvalue < 0.05 for other in areas.values())
            bottom.step(rows / 1000, wins + 0.06 * (i - 2.5), where="mid", linewidth=1, **style)
        top.set_title(name)
        bottom.set(xlabel="thousands of rows classified", ylim=(-0.4, 5.4))
    axes[0, 0].set_ylabel(f"mean {side} AUC")
    axes[1, 0].set_ylabel("others beaten\n(p < 0.05)")
    axes[0, 0].legend(fontsize="small")
    return figure


def _archives(runs: pd.DataFrame, rows: np.ndarray) -> Any:
    first = runs[(runs.dataset == runs.dataset.iloc[0]) & runs.pictures.map(bool) & ~runs.share.isin([0.6, 0.8])]
    views = [(0, "train", f"{rows[0]:,} rows"), (1, "train", f"{rows[-1]:,} rows"), (1, "test", f"{rows[-1]:,} rows")]
    figure, axes = plt.subplots(3, 4, figsize=(11, 8.4), sharex=True, sharey=True, layout="constrained")
    for line, (stop, side, when) in zip(axes, views, strict=True):
        for ax, run in zip(line, first.itertuples(), strict=False):
            held, true = (np.array(run.pictures[stop][key]) for key in ("held", side))
            ax.scatter(
                true[:, 0], 1 - true[:, 1], s=26, facecolor="none", edgecolor="#d1495b", label=f"on all {side} rows"
            )
            ax.scatter(held[:, 0], 1 - held[:, 1], s=6, color="#1f6fb2", label="as the archive holds it")
            ax.set_title(f"{_label(run.share)}, {when}", fontsize="medium")
        line[0].legend(loc="lower right", fontsize="small")
    figure.supxlabel("false positive rate")
    figure.supylabel("true positive rate")
    return figure


def draw(runs: pd.DataFrame, rows: np.ndarray, options: Options) -> None:
    """Save the growth of training AUC (figure 3) and test AUC (6), and one run's archives (4, 5 and 7)."""
    figures = {side: _growth(runs, rows, side) for side in ("train", "test")} | {"archives": _archives(runs, rows)}
    for name, figure in figures.items():
        figure.savefig(options.path(f"roc-{name}.png"), dpi=80)
        plt.close(figure)

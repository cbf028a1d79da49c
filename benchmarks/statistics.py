"""Comparing strategies over many data sets, after Demšar (2006). Tables have data sets as rows; lower is better."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import stats


def mean_ranks(table: pd.DataFrame) -> pd.Series:
    """Each strategy's mean rank; ties share their ranks."""
    return table.round(9).rank(axis=1).mean()


def friedman(table: pd.DataFrame) -> float:
    """The p-value that all strategies rank alike."""
    return float(stats.friedmanchisquare(*table.round(9).to_numpy().T).pvalue)


def _rank_error(table: pd.DataFrame) -> float:
    n, k = table.shape
    return float(np.sqrt(k * (k + 1) / (12 * n)))


def nemenyi(table: pd.DataFrame) -> pd.DataFrame:
    """Two-sided p-values for each pair, corrected for the number of pairs."""
    ranks = mean_ranks(table).to_numpy()
    p = stats.studentized_range.sf(np.abs(ranks[:, None] - ranks) / _rank_error(table), len(ranks), np.inf)
    return pd.DataFrame(p, table.columns, table.columns)


def critical_difference(table: pd.DataFrame) -> float:
    """The gap in mean rank that Nemenyi's test finds significant at 0.05."""
    return float(stats.studentized_range.ppf(0.95, table.shape[1], np.inf) * _rank_error(table))


def draw_critical_differences(tables: dict[str, pd.DataFrame], path: Path) -> None:
    """One diagram for each table. A bar joins strategies that the test cannot tell apart."""
    figure, axes = plt.subplots(len(tables), figsize=(8, 3.4 * len(tables)), layout="constrained", squeeze=False)
    for ax, (title, table) in zip(axes.flat, tables.items(), strict=True):
        ranks, gap = mean_ranks(table).sort_values(), critical_difference(table)
        k, values = len(ranks), ranks.to_numpy()
        ends = [int(np.searchsorted(values, rank + gap, side="right")) - 1 for rank in values]
        cliques = [(i, end) for i, end in enumerate(ends) if end > i and (i == 0 or end > ends[i - 1])]
        for level, (first, last) in enumerate(cliques, start=1):
            ax.plot(values[[first, last]], [-0.4 * level] * 2, color="black", linewidth=4, solid_capstyle="round")
        for i, (name, rank) in enumerate(ranks.items()):
            left = i < k / 2
            depth, edge = -0.4 * len(cliques) - 1 - (i if left else k - 1 - i), 0.8 if left else k + 0.2
            ax.plot([rank, rank, edge], [0, depth, depth], color="#1f6fb2", linewidth=1, clip_on=False)
            ax.text(edge, depth, f" {name} ({rank:.1f}) ", ha="right" if left else "left", va="center")
        ax.set(xlim=(1, k), xticks=range(1, k + 1), yticks=[], ylim=(None, 0))
        ax.set_title(f"{title}: mean rank (critical difference {gap:.1f})")
        ax.xaxis.tick_top()
        ax.spines[["left", "right", "bottom"]].set_visible(False)
    figure.savefig(path, dpi=90)
    plt.close(figure)

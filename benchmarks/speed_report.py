"""The speed study's tables and figure. Each comparison uses the splits that both tuners ran."""

from __future__ import annotations

from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd

from benchmarks.harness import geometric_mean, mean_and_se
from benchmarks.runs import Case

CLOSE = 0.3  # points of test error within which a tuner counts as equal to random search


def _by_tuner(runs: pd.DataFrame) -> list[Case]:
    table = runs.pivot(index=["dataset", "seed"], columns="tuner", values=["seconds", "error"])
    seconds, error = table["seconds"], table["error"]
    if not {"atsf", "random"} <= set(error):
        return []
    return [
        {
            "workload": runs.row.iloc[0],
            "tuner": tuner,
            "runs": int(error[tuner].count()),
            "seconds": geometric_mean(seconds[tuner]),
            "times atsf's": geometric_mean(seconds[tuner] / seconds["atsf"]),
            "test error %": error[tuner].mean(),
            "minus random's": mean_and_se(error[tuner] - error["random"]) if tuner != "random" else "",
            "atsf minus this": mean_and_se(error["atsf"] - error[tuner]) if tuner != "atsf" else "",
        }
        for tuner in runs.tuner.unique()
    ]


def _curves(runs: pd.DataFrame) -> pd.DataFrame:
    """Mean error and time of each tuner at each number of candidates, on the splits that all of them ran."""
    table = runs.pivot(index=["dataset", "seed"], columns=["tuner", "candidates"], values=["seconds", "error"]).dropna()
    columns = {"seconds": table["seconds"].apply(geometric_mean), "error": table["error"].mean(), "runs": len(table)}
    return pd.DataFrame(columns).sort_index(level="candidates", sort_remaining=False)


def _at_equal_error(row: str, curves: pd.DataFrame) -> list[Case]:
    bar = curves.error["random"].iloc[-1] + CLOSE
    quickest = curves.seconds[curves.error <= bar].groupby("tuner").min()
    return [
        {"workload": row, "tuner": tuner, "runs": own.runs.iloc[0]}
        | {f"error at {n}": error for (_, n), error in own.error.items()}
        | {"seconds": quickest.get(tuner), "times atsf's": (quickest / quickest.get("atsf", float("nan"))).get(tuner)}
        for tuner, own in curves.groupby("tuner", sort=False)
    ]


def _draw(curves: dict[str, pd.DataFrame], path: Path) -> None:
    figure, axes = plt.subplots(1, len(curves), figsize=(4.6 * len(curves), 3.8), layout="constrained", squeeze=False)
    for ax, (row, table) in zip(axes.flat, curves.items(), strict=True):
        for tuner, own in table.groupby("tuner", sort=False):
            ax.plot(own.seconds, own.error, "o-", label=tuner, linewidth=2.5 if tuner == "atsf" else 1)
        budgets = ", ".join(map(str, table.index.unique("candidates")))
        ax.set(xscale="log", xlabel=f"seconds, at {budgets} candidates", title=f"{row} ({table.runs.iloc[0]} runs)")
    axes[0, 0].set_ylabel("mean test error %")
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside right center")
    figure.savefig(path, dpi=90)
    plt.close(figure)


def tables(runs: pd.DataFrame, figure: Path) -> dict[str, pd.DataFrame]:
    """Compare the tuners at the full number of candidates, and at equal error. Draw error against time."""
    most, rows = runs.candidates.max(), runs.groupby("row", sort=False)
    full = [line for _, group in rows for line in _by_tuner(group[group.candidates == most])]
    curves = {row: _curves(g) for row, g in rows if g.candidates.nunique() > 1 and "random" in set(g.tuner)}
    if curves:
        _draw(curves, figure)
    equal = [line for row, table in curves.items() for line in _at_equal_error(row, table)]
    return {
        f"At {most} candidates (seconds and ratios are geometric means)": pd.DataFrame(full),
        f"The least time that ends within {CLOSE} points of random search at {most} candidates": pd.DataFrame(equal),
    }

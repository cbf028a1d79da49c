"""Boosting at working size: test loss against time, beside Optuna and FLAML."""

from collections.abc import Iterator
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from benchmarks.boosting_runs import TUNERS, measure
from benchmarks.harness import Options, mean_and_se
from benchmarks.runs import Case
from benchmarks.suite import REPORT, TUNING

SECONDS = (4, 20, 100)
_BASE = "optuna_folds", 20  # every loss is given against this one's


def _cases(options: Options, libraries: dict[str, slice]) -> Iterator[Case]:
    sets = [name for kind in (TUNING if options.first_split else REPORT) for name in kind]
    for library, part in libraries.items():
        if options.quick:
            case = {"library": library, "dataset": "outliers", "seed": 0, "seconds": 0.1}
            yield from (case | {"tuner": tuner} for tuner in ("atsf", "optuna_holdout"))
            continue
        for seconds in SECONDS:
            for case in options.grid(sets[part], 2):
                yield from ({"library": library, **case, "seconds": seconds, "tuner": t} for t in TUNERS)


def _table(runs: pd.DataFrame) -> pd.DataFrame:
    losses = 100 * np.log(runs.pivot(index=["dataset", "seed"], columns=["tuner", "seconds"], values="loss"))
    base, lines = losses.get(_BASE, losses.iloc[:, 0]), []
    for (seconds, tuner), own in runs.groupby(["seconds", "tuner"]):
        gaps = (losses.get(("atsf", seconds), np.nan) - losses[tuner, seconds]).dropna()
        line = {"limit, s": seconds, "tuner": tuner, "runs": len(own), "took, s": own.took.mean()}
        line["loss, %"] = (losses[tuner, seconds] - base).mean()
        if tuner != "atsf" and len(gaps):
            line |= {
                "atsf minus this, %": mean_and_se(gaps),
                "median": gaps.median(),
                "atsf wins": str((gaps < 0).sum()),
            }
        lines.append(line)
    return pd.DataFrame(lines)


def _draw(tables: dict[str, pd.DataFrame], path: Path) -> None:
    figure, axes = plt.subplots(1, len(tables), figsize=(4.6 * len(tables), 3.8), layout="constrained", squeeze=False)
    for ax, (library, table) in zip(axes.flat, tables.items(), strict=True):
        for tuner, own in table.groupby("tuner"):
            ax.plot(own["took, s"], own["loss, %"], "o-", label=tuner, linewidth=2.5 if tuner == "atsf" else 1)
        ax.set(xscale="log", xlabel="seconds taken, with the refit", title=library)
    axes[0, 0].set_ylabel("test loss, % above Optuna's on folds at 20 s")
    axes[0, 0].legend()
    figure.savefig(path, dpi=90)
    plt.close(figure)


def compare(options: Options, libraries: dict[str, slice]) -> None:
    """Give each tuner each time limit, on each library's sets. Losses are compared by the logarithm of their ratio."""
    runs = options.measure(_cases(options, libraries), measure)
    tables = {str(library): _table(own) for library, own in runs.groupby("library", sort=False)}
    _draw(tables, options.path(f"{options.study}.png"))
    options.write(
        {f"{library}: test loss against Optuna's on folds at 20 s": table for library, table in tables.items()}
    )


def run(options: Options) -> None:
    """LightGBM, on every set."""
    compare(options, {"lightgbm": slice(None)})

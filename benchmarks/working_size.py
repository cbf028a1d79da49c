"""``portfolio()`` with ``ensemble=True`` at working size, beside AutoGluon, FLAML and untuned CatBoost.

AutoGluon pins its own dependencies, so install it in an environment of its own, and run this study there too.
"""

from importlib.util import find_spec

import numpy as np
import pandas as pd

from benchmarks.harness import Options, mean_and_se
from benchmarks.runs import Case
from benchmarks.suite import REPORT, TUNING
from benchmarks.systems import SYSTEMS, measure

SECONDS = 30
_PLAIN = "atsf without extras"


def _can_run(case: Case) -> bool:
    return find_spec(case["system"].split()[0]) is not None


def _against_peers(runs: pd.DataFrame, losses: pd.DataFrame, ours: str) -> pd.DataFrame:
    """A set is won if the mean over its splits is lower."""
    lines = []
    for system, own in runs.groupby("system", sort=False):
        line = {"system": system, "runs": len(own), "seconds": own.seconds.mean(), "most seconds": own.seconds.max()}
        line |= {"seconds to predict": own["predict seconds"].mean()}
        if system != ours and len(gaps := (losses[ours] - losses[system]).dropna()):
            waits = runs[runs.system == ours].set_index(["dataset", "seed"])["predict seconds"]
            line |= {"atsf's on the same runs": waits[gaps.index].mean()}
            by_set = gaps.groupby("dataset").mean()
            won = f"{(by_set < 0).sum()} of {len(by_set)}"
            line |= {"mean gap, %": mean_and_se(gaps), "median gap, %": by_set.median(), "sets won": won}
        lines.append(line)
    return pd.DataFrame(lines)


def run(options: Options) -> None:
    """Give each system the same frames and time. Losses are compared by the logarithm of their ratio."""
    splits = options.grid([name for kind in (TUNING if options.first_split else REPORT) for name in kind], 2)
    systems, seconds = (["atsf"], 1) if options.quick else (list(SYSTEMS), SECONDS)
    cases = [case | {"system": system, "budget": seconds} for case in splits for system in systems]
    cases += [case | {"system": "atsf", "budget": seconds, "extras": False} for case in splits if not options.quick]
    runs = options.measure(cases, measure, _can_run)
    runs["system"] = runs.system.where(runs.extras.isna(), _PLAIN) if "extras" in runs else runs.system
    losses = runs.pivot(index=["dataset", "seed"], columns="system", values="loss")
    tables = {
        f"Test loss of {ours}, less each system's": _against_peers(runs, 100 * np.log(losses), ours)
        for ours in ("atsf", _PLAIN)
        if ours in losses
    }
    by_set = losses.groupby("dataset").mean().map("{:.4g}".format).reset_index()
    options.write(tables | {"Test log loss or RMSE": by_set})

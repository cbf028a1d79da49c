"""The speed study's tables. Each comparison uses the splits that both tuners ran."""

import pandas as pd

from benchmarks.harness import geometric_mean, mean_and_se
from benchmarks.runs import Case

_SHAPES = ("wide", "sparse")


def _by_tuner(name: Case, runs: pd.DataFrame) -> list[Case]:
    table = runs.pivot(index=["dataset", "seed"], columns="tuner", values=["seconds", "error"]).astype(float)
    seconds, error = table["seconds"], table["error"]
    if "atsf" not in seconds:
        return []
    return [
        name
        | {
            "peer": peer,
            "runs": int(seconds[peer].count()),
            "of them sampled": int((seconds[peer].notna() & error[peer].isna()).sum()) or "",
            "atsf, s": geometric_mean(seconds["atsf"][seconds[peer].notna()]),
            "peer, s": geometric_mean(seconds[peer]),
            "times faster": geometric_mean(seconds[peer] / seconds["atsf"]),
            "least": (seconds[peer] / seconds["atsf"]).min(),
            "atsf's error minus the peer's": mean_and_se(error["atsf"] - error[peer]) if error[peer].count() else "",
        }
        for peer in sorted(set(seconds) - {"atsf"}, key=lambda peer: (peer != "random", peer))
    ]


def tables(runs: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """atsf beside each peer, for each size of data and each shape."""
    shapes = runs.dataset.where(runs.dataset.isin(_SHAPES), "").map(lambda shape: shape and f", {shape}")
    titles = runs.rows.map("{:,} training rows".format) + shapes
    return {
        f"{title} (seconds and ratios are geometric means)": pd.DataFrame(
            [
                line
                for learner, own in part.groupby("learner", sort=False)
                for line in _by_tuner({"learner": learner}, own)
            ]
        )
        for title, part in runs.groupby(titles, sort=False)
    }

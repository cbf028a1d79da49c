"""A search's course, with every candidate's score on one footing."""

from typing import Any, NamedTuple

import numpy as np

from atsf.core.text import as_read


class History(NamedTuple):
    """What the pictures of a search draw."""

    results: dict[str, Any]
    scores: np.ndarray  # as people read them; NaN for a candidate that ran no whole split
    winner: int
    label: str
    sign: int  # -1 where lower is better

    @classmethod
    def of(cls, results: dict[str, Any], main: str, winner: int, label: str) -> History:
        """Some splits are easier than others, so a candidate that lacks any is placed by its gap to the winner."""
        splits = np.array(
            [v for name, v in results.items() if name.startswith("split") and name.endswith(f"_test_{main}")]
        )
        gaps, means, status = splits - splits[:, [winner]], results[f"mean_test_{main}"], results["status"]
        shared = np.count_nonzero(~np.isnan(gaps), axis=0)
        placed = means[winner] + np.nansum(gaps, axis=0) / np.where(shared, shared, np.nan)
        if not shared.any():  # time ran out on the subsamples
            placed = np.where(results["n_samples"] == results["n_samples"][winner], means, np.nan)
        scores = np.where(status == "finished", means, placed)
        name, sign = as_read(label)
        return cls(results, sign * scores, winner, name, sign)

"""``cv_results_``."""

import math
from collections.abc import Callable, Collection
from functools import partial
from typing import Any

import numpy as np

from atsf.core.values import is_flag, is_number
from atsf.problem.jobs import Portion
from atsf.racing.candidate import Candidate
from atsf.racing.table import Table
from atsf.selection.finalists import Finalists
from atsf.selection.front import Front


def _ranks(keys: list[Any]) -> np.ndarray:
    """Rank 1 for the highest key, with equal keys sharing their best rank."""
    first: dict[Any, int] = {}
    for rank, key in enumerate(sorted(keys, reverse=True), start=1):
        first.setdefault(key, rank)
    return np.array([first[key] for key in keys], dtype=np.int32)


def _param_column(candidates: list[Candidate], name: str) -> np.ma.MaskedArray[Any, Any]:
    values = {i: c.setting.params[name] for i, c in enumerate(candidates) if name in c.setting.params}
    numeric = all(map(is_number, values.values())) or all(map(is_flag, values.values()))
    data = np.zeros(len(candidates), dtype=np.array(list(values.values())).dtype if numeric else object)
    for i, value in values.items():
        data[i] = value
    return np.ma.MaskedArray(data, mask=[i not in values for i in range(len(candidates))])


def _mean_and_std(rows: list[list[float]]) -> tuple[np.ndarray, np.ndarray]:
    """Of rows of unequal length, passing over what is NaN."""
    width = max(map(len, rows))
    values = np.array([row + [math.nan] * (width - len(row)) for row in rows]).reshape(len(rows), width)
    known = ~np.isnan(values)
    counts = np.where(known.any(axis=1), known.sum(axis=1), np.nan)
    means = np.where(known, values, 0).sum(axis=1) / counts
    with np.errstate(invalid="ignore"):  # an error_score may be infinite
        return means, np.sqrt((np.where(known, values - means[:, None], 0) ** 2).sum(axis=1) / counts)


def cv_results(
    table: Table, finalists: Finalists, archive: list[Candidate], error_score: float, train_scores: bool
) -> dict[str, Any]:
    """GridSearchCV's columns, and the race's."""
    candidates, dataset = table.candidates, table.dataset
    full = [Portion(split) for split in range(len(dataset.splits))]
    results: dict[str, Any] = {}
    for name in ("fit_time", "score_time"):
        times = [[getattr(c.outcomes[portion], name) for portion in c.deepest] for c in candidates]
        results[f"mean_{name}"], results[f"std_{name}"] = _mean_and_std(times)
    for name in dict.fromkeys(name for c in candidates for name in c.setting.params):
        results[f"param_{name}"] = _param_column(candidates, name)
    results["params"] = [c.setting.params for c in candidates]
    for key, name in table.scoring.names.items():
        for side in ("test", "train") if train_scores else ("test",):
            columns = _score_columns(
                candidates, full, partial(_read, name, side, error_score), key if side == "test" else None
            )
            results |= {f"{prefix}_{side}_{name}": column for prefix, column in columns.items()}
        utilities = finalists.utilities if key == table.scoring.main else {}
        merits = [
            utilities.get(c, mean) for c, mean in zip(candidates, results[f"mean_test_{name}"].tolist(), strict=True)
        ]
        results[f"rank_test_{name}"] = _ranks(list(map(partial(_rank_key, utilities), candidates, merits, strict=True)))
    objectives = [name for name in table.beneficial_names if name in table.objectives.beneficial]
    for name in (*objectives, *table.objectives.sacrificial_names, "memorization"):
        results[name] = np.array([c.metrics.get(name, math.nan) for c in candidates])
    return results | {
        "status": np.array([c.status.value for c in candidates], dtype=object),
        "failure": np.array([c.failure for c in candidates], dtype=object),
        "n_splits_evaluated": np.array([sum(portion in c.outcomes for portion in full) for c in candidates]),
        "n_samples": np.array([len(dataset.rows(c.deepest[-1]).train) if c.deepest else 0 for c in candidates]),
        "effort": np.array([1.0 if c.deepest else math.nan for c in candidates]),
        "elapsed": np.array([c.elapsed for c in candidates]),
        "in_archive": np.array([c in archive for c in candidates]),
        "on_front": _on_front(finalists.front, len(candidates)),
    }


def _score_columns(
    candidates: list[Candidate], full: list[Portion], read: Callable[[Any], float], metric: str | None
) -> dict[str, np.ndarray]:
    """One metric on one side: each split, the mean and the spread.

    Where no candidate could score a split, the table has a mean without it, among the metrics as ``metric``.
    """
    columns = {f"split{p.split}": np.array([read(c.outcomes.get(p)) for c in candidates]) for p in full}
    rows = [[read(c.outcomes[portion]) for portion in c.deepest] for c in candidates]
    measured = [math.nan if c.failure or not metric else c.metrics.get(metric, math.nan) for c in candidates]
    means = np.array([np.mean(row) if row and math.isnan(m) else m for row, m in zip(rows, measured, strict=True)])
    return columns | {"mean": means, "std": np.where(np.isnan(means), np.nan, _mean_and_std(rows)[1])}


def _rank_key(finalists: Collection[Candidate], candidate: Candidate, merit: float) -> tuple[Any, ...]:
    """As ``best_first`` has it, but with the finalists' penalties, and all who have no score last together."""
    return (candidate.progress, candidate in finalists, merit) if merit > -math.inf and not candidate.failure else ()


def _on_front(front: Front, n_candidates: int) -> np.ndarray:
    return np.isin(np.arange(n_candidates), [member.index for member in front])


def _read(name: str, side: str, error_score: float, outcome: Any) -> float:
    if outcome is None:
        return math.nan
    return float((outcome.scores if side == "test" else outcome.train_scores).get(name, error_score))


def with_winner(results: dict[str, Any], front: Front, winner: int, rank: str | None) -> dict[str, Any]:
    """The results once the winner is known: it is on the front, and first in the column ``rank``."""
    results = results | {"on_front": _on_front(front, len(results["params"]))}
    if rank and results[rank][winner] != 1:
        results[rank] = _ranks([(i == winner, -place) for i, place in enumerate(results[rank].tolist())])
    return results

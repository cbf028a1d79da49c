"""``cv_results_``."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from atsf.front import Front
from atsf.jobs import Trial
from atsf.table import Candidate, Table
from atsf.values import is_flag, is_number
from atsf.verdict import Verdict, beneficial_names, sacrificial_names

_LAST = ((), 0.0)  # the sort key of a candidate that has no score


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
    table: Table, verdict: Verdict, archive: list[Candidate], error_score: float, train_scores: bool
) -> dict[str, Any]:
    """GridSearchCV's columns, and the race's."""
    candidates, task, scoring = table.candidates, table.task, table.scoring
    deepest = [c.deepest for c in candidates]
    outcomes = [[c.outcomes[trial] for trial in trials] for c, trials in zip(candidates, deepest, strict=True)]
    results: dict[str, Any] = {}
    for name in ("fit_time", "score_time"):
        results[f"mean_{name}"], results[f"std_{name}"] = _mean_and_std(
            [[getattr(o, name) for o in row] for row in outcomes]
        )
    for name in dict.fromkeys(name for c in candidates for name in c.setting.params):
        results[f"param_{name}"] = _param_column(candidates, name)
    results["params"] = [c.setting.params for c in candidates]
    full = [Trial(split) for split in range(len(task.splits))]
    finalists = set(verdict.finalists)
    tiers = [(c.status != "failed", c in finalists or c.status == "finished", c.depth) for c in candidates]
    for key, name in scoring.names.items():
        for side in ("test", "train") if train_scores else ("test",):
            read: Callable[[Any], float] = partial(_read, name, side, error_score)
            for trial in full:
                results[f"split{trial.split}_{side}_{name}"] = np.array(
                    [read(c.outcomes.get(trial)) for c in candidates]
                )
            _, stds = _mean_and_std([list(map(read, row)) for row in outcomes])
            plain = np.array([np.mean(list(map(read, row)) or math.nan) for row in outcomes])
            if side == "test":  # where no candidate could score a split, the table has a mean without it
                stand_ins = np.array([math.nan if c.error else c.metrics.get(key, math.nan) for c in candidates])
                plain = np.where(np.isnan(stand_ins), plain, stand_ins)
            means, stds = plain, np.where(np.isnan(plain), np.nan, stds)
            results[f"mean_{side}_{name}"], results[f"std_{side}_{name}"] = means, stds
        merits = np.nan_to_num(results[f"mean_test_{name}"], nan=-np.inf, neginf=-np.inf).tolist()
        if key == scoring.main:
            merits = [
                verdict.utility(c) if c in finalists else merit - verdict.beta
                for c, merit in zip(candidates, merits, strict=True)
            ]
        results[f"rank_test_{name}"] = _ranks(
            [(tier, merit) if merit > -np.inf and tier[0] else _LAST for tier, merit in zip(tiers, merits, strict=True)]
        )
    objectives = [name for name in beneficial_names(table) if name in table.objectives.beneficial]
    for name in (*objectives, *sacrificial_names(table), "memorization"):
        results[name] = np.array([c.metrics.get(name, math.nan) for c in candidates])
    return results | {
        "status": np.array([c.status for c in candidates], dtype=object),
        "failure": np.array([c.error for c in candidates], dtype=object),
        "n_splits_evaluated": np.array([sum(trial in c.outcomes for trial in full) for c in candidates]),
        "n_samples": np.array([len(task.rows(trials[-1]).train) if trials else 0 for trials in deepest]),
        "effort": np.array([trials[0].effort if trials else math.nan for trials in deepest]),
        "elapsed": np.array([c.elapsed for c in candidates]),
        "in_archive": np.array([c in archive for c in candidates]),
        "on_front": on_front(verdict.front, len(candidates)),
    }


def on_front(front: Front, n_candidates: int) -> np.ndarray:
    """Which candidates are members of the front."""
    return np.isin(np.arange(n_candidates), [member.index for member in front])


def _read(name: str, side: str, error_score: float, outcome: Any) -> float:
    if outcome is None:
        return math.nan
    return float((outcome.scores if side == "test" else outcome.train_scores).get(name, error_score))


def put_first(ranks: np.ndarray, winner: int) -> np.ndarray:
    """Ranks with the winner at 1, and everyone that it passed moved down."""
    return ranks if ranks[winner] == 1 else _ranks([(i == winner, -rank) for i, rank in enumerate(ranks.tolist())])

"""From the table to the front: who the finalists are, and which of them no other dominates."""

from __future__ import annotations

import math
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from atsf.core.archive import non_dominated
from atsf.fitters.registry import fitter_for
from atsf.problem.builder import Builder, last_step, last_step_path
from atsf.problem.jobs import Portions
from atsf.racing.candidate import Candidate, best_first
from atsf.racing.penalty import tie_penalties
from atsf.racing.table import Table, losses
from atsf.selection.choice import Choice
from atsf.selection.front import Front
from atsf.selection.models import Member
from atsf.selection.out_of_fold import Finalist, OutOfFold, OwnMetric, ScoredRows


class Finalists(NamedTuple):
    """The candidates that got furthest, before any goal is applied."""

    utilities: dict[Candidate, float]  # the main score less the sacrificial penalty, best first
    portions: Portions  # what they were judged on: every split, unless the search was cut short
    front: Front


def find_finalists(table: Table, builder: Builder, beta: float | None, as_grid_search: bool) -> Finalists | None:
    """Rank the finalists and find the front. None if no candidate has a score."""
    scored = [c for c in table.candidates if not c.failure and c.score > -math.inf and not c.forgotten]
    if not scored:
        return None
    leader = best_first(scored)[0]
    finalists = [c for c in scored if c.deepest == leader.deepest and c.status == leader.status]
    penalties = dict(zip(finalists, _penalties(table, finalists, beta).tolist(), strict=True))
    sacrificial = table.objectives.sacrificial_names
    names = list(dict.fromkeys(table.beneficial_names + ["sacrificial_error"] * bool(sacrificial) + sacrificial))
    on_front = dict(zip(finalists, non_dominated(losses(finalists, names).round(12)), strict=True))
    digits = 400 if as_grid_search else 12  # GridSearchCV lets rounding error break a tie, and then takes the first
    finalists.sort(
        key=lambda c: (-round(c.score - penalties[c], digits), not (on_front[c] or as_grid_search), c.memorization)
    )
    oof = _out_of_fold(table, builder, finalists, penalties, leader.deepest)
    index = {candidate: i for i, candidate in enumerate(table.candidates)}
    members = [Member(oof, builder, c.setting.params, index[c], Choice(i)) for i, c in enumerate(finalists)]
    front = Front(members, [member for member, c in zip(members, finalists, strict=True) if on_front[c]], names)
    return Finalists({c: c.score - penalties[c] for c in finalists}, leader.deepest, front)


def _penalties(table: Table, finalists: list[Candidate], beta: float | None) -> np.ndarray:
    if beta is not None:
        return beta * np.array([c.sacrificial_error for c in finalists])
    metric = table.scoring.metrics[table.scoring.main]
    if metric.rate and metric.label != "accuracy":  # it hangs on the rare class, which smoother models call less often
        return np.zeros(len(finalists))
    paired = table.paired(finalists, finalists[0].deepest, table.axis(table.scoring.main))
    label, best = metric.label, float(paired.means.max())
    is_loss = table.dataset.target.regression or label.startswith("neg_") or not 0 <= best <= 1
    loss = abs((label in ("r2", "explained_variance")) - best) if is_loss else None
    return tie_penalties(paired, np.array([c.memorization for c in finalists]), loss)


def _out_of_fold(
    table: Table, builder: Builder, finalists: list[Candidate], penalties: dict[Candidate, float], portions: Portions
) -> OutOfFold:
    answers = [
        Finalist(
            c.metrics,
            c.predictions(portions),
            c.response(portions),
            c.outcomes[portions[0]].response_method,
            penalties[c],
            _stops(builder, c, portions),
        )
        for c in finalists
    ]
    scoring, metrics = table.scoring, {}
    for name, metric in (table.objectives.scorers | scoring.metrics | {"score": scoring.metrics[scoring.main]}).items():
        axis = table.axis(scoring.main if name == "score" else name)
        paired, rate = table.paired(finalists, portions, axis), metric.label if metric.rate else None
        metrics[name] = OwnMetric(metric.label, paired, axis.view is None, rate, metric.reads_response)
    return OutOfFold(_scored_rows(table, portions), answers, metrics, _rivals(table, finalists, portions))


def _stops(builder: Builder, candidate: Candidate, portions: Portions) -> dict[str, Any] | None:
    found = [stopped for portion in portions if (stopped := candidate.outcomes[portion].stopped)]
    if not found:
        return None
    whole, means = builder.build(candidate.setting.params), {name: fmean(f[name] for f in found) for name in found[0]}
    params = fitter_for(learner := last_step(whole)).stopping_at(means, learner.get_params())
    return {last_step_path(whole) + name: value for name, value in params.items()}


def _scored_rows(table: Table, portions: Portions) -> ScoredRows:
    dataset = table.dataset
    tests = [dataset.rows(portion).test for portion in portions]
    rows = np.concatenate(tests)
    return ScoredRows(
        classes=dataset.target.classes if table.has_predictions else None,
        truth=table.truth(portions)[0] if table.has_predictions else None,
        units=table.units[rows],
        n_units=table.n_units,
        splits=np.repeat(np.arange(len(portions), dtype=np.int32), list(map(len, tests))),
        grouped=dataset.groups is not None,
        repeats=len(rows) / np.count_nonzero(np.bincount(rows)),
        seed=dataset.seed,
    )


def _rivals(table: Table, finalists: list[Candidate], portions: Portions) -> np.ndarray | None:
    """The dropped candidates' unit sums. On a split that one never ran, it borrows from one who did."""
    axis, share = table.axis(table.scoring.main), portions[0].share
    dropped = (c for c in table.candidates if not c.failure and c.deepest and c not in finalists)
    rivals = [c for c in dropped if c.deepest[0].share == share and table.can_pair(c, c.deepest[0], axis)]
    if not rivals or not (table.splits_stand_alone or axis.view is None):
        return None
    parts, rng = [], np.random.default_rng([table.dataset.seed, 7])
    for portion in portions:
        known = table.paired(finalists, (portion,), axis).sums
        part, ran = np.zeros((len(rivals), known.shape[1])), np.zeros(len(rivals), dtype=bool)
        if ours := [i for i, c in enumerate(rivals) if table.can_pair(c, portion, axis)]:
            part[ours], ran[ours] = table.paired([rivals[i] for i in ours], (portion,), axis).sums, True
        part[~ran] = rng.choice(np.vstack([known, part[ran]]), np.count_nonzero(~ran))
        parts.append(part)
    return np.asarray(np.hstack(parts) if axis.view is None else sum(parts))

"""From the table to the front: who the finalists are, and which of them no other dominates."""

from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from atsf.core.archive import non_dominated
from atsf.core.containers import take
from atsf.fitters.registry import fitter_for
from atsf.problem.builder import Builder, last_step, last_step_path
from atsf.problem.jobs import Portions
from atsf.problem.scoring import Metric
from atsf.racing.audit import Audit, Growth
from atsf.racing.candidate import Candidate
from atsf.racing.penalty import tie_penalties
from atsf.racing.table import Table, losses
from atsf.selection.calibration import calibrated
from atsf.selection.choice import Choice
from atsf.selection.front import Front
from atsf.selection.models import Member
from atsf.selection.out_of_fold import OutOfFold, OwnMetric
from atsf.selection.rescoring import Recipe, try_out
from atsf.selection.scored_rows import Finalist, ScoredRows


class Finalists(NamedTuple):
    """The candidates that got furthest, before any goal is applied."""

    utilities: dict[Candidate, float]  # the main score less the sacrificial penalty, best first
    portions: Portions  # what they were judged on: every split, unless the search was cut short
    front: Front


def find_finalists(audit: Audit) -> Finalists | None:
    """Rank the finalists and find the front. None if no candidate has a score."""
    table, builder, beta = audit.table, audit.race.problem.builder, audit.race.options.beta
    as_grid_search = audit.race.problem.as_grid_search
    if not (finalists := table.finalists()):
        return None
    # Where copies of rows flatter the scores, figures and picks come from the folds that keep them together.
    judged = {c: audit.apart.get(c, c) for c in finalists if c in audit.apart or not audit.apart}
    ranked = {c: c for c in judged} if as_grid_search else judged
    penalties = dict(zip(judged, _penalties(table, list(ranked.values()), beta).tolist(), strict=True))
    sacrificial = table.objectives.sacrificial_names
    names = list(dict.fromkeys(table.beneficial_names + ["sacrificial_error"] * bool(sacrificial) + sacrificial))
    on_front = dict(zip(judged, non_dominated(losses(list(judged.values()), names).round(12)), strict=True))
    digits = 400 if as_grid_search else 12  # GridSearchCV lets rounding error break a tie, and then takes the first
    utilities = {c: ranked[c].score - penalties[c] for c in judged}
    ties = {c: (not (on_front[c] or as_grid_search), c.memorization * _simpler_wins_ties(table)) for c in judged}
    finalists = sorted(judged, key=lambda c: (-round(utilities[c], digits), ties[c]))
    answers = [answers_of(judged[c], builder, penalties[c], audit.growth.get(c)) for c in finalists]
    oof = out_of_fold(table, [judged[c] for c in finalists], answers)
    _, oof.gain, oof.leverage = next(iter(audit.growth.values()), Growth())
    oof = calibrated(oof, table.dataset.routed.plain_weights) if audit.race.problem.calibrate else oof
    index = {candidate: i for i, candidate in enumerate(table.candidates)}
    members = [Member(oof, builder, c.setting.params, index[c], Choice(i)) for i, c in enumerate(finalists)]
    front = Front(members, [member for member, c in zip(members, finalists, strict=True) if on_front[c]], names)
    return Finalists({c: utilities[c] for c in finalists}, finalists[0].deepest, front)


def _simpler_wins_ties(table: Table) -> bool:
    """Not where the score hangs on the rare class, which smoother models call less often."""
    return not table.scoring.metrics[table.scoring.main].rate or table.scoring.label == "accuracy"


def _penalties(table: Table, finalists: list[Candidate], beta: float | None) -> np.ndarray:
    if beta is not None:
        return beta * np.array([c.sacrificial_error for c in finalists])
    if not _simpler_wins_ties(table):
        return np.zeros(len(finalists))
    paired = table.paired(finalists, finalists[0].deepest, table.axis(table.scoring.main))
    label, best = table.scoring.label, float(paired.means.max())
    is_loss = table.dataset.target.regression or label.startswith("neg_") or not 0 <= best <= 1
    loss = abs((label in ("r2", "explained_variance")) - best) if is_loss else None
    return tie_penalties(paired, np.array([c.memorization for c in finalists]), loss)


def answers_of(candidate: Candidate, builder: Builder, penalty: float = 0.0, growth: Growth | None = None) -> Finalist:
    """A candidate's answers on its deepest portions."""
    portions = candidate.deepest
    return Finalist(
        candidate.metrics,
        candidate.predictions(portions),
        candidate.response(portions),
        candidate.outcomes[portions[0]].response_method,
        penalty,
        _stops(builder, candidate, portions),
        candidate.margins(portions),
        growth.drift[:] if growth and growth.drift else None,
    )


def out_of_fold(
    table: Table, finalists: list[Candidate], answers: list[Finalist], with_rivals: bool = True
) -> OutOfFold:
    """Some candidates that ran the same portions, side by side."""
    scoring, portions, metrics = table.scoring, finalists[0].deepest, {}
    rows = _scored_rows(table, portions)
    recipes: dict[str, Recipe] = {}
    for name, metric in (table.objectives.scorers | scoring.metrics | {"score": scoring.metrics[scoring.main]}).items():
        axis = table.axis(scoring.main if name == "score" else name)
        paired = table.paired(finalists, portions, axis)
        rate = metric.label if metric.rate else None
        fixed = metric.reads_response
        if axis.view is None:
            paired = paired._replace(sums=-paired.sums) if table.is_minimised(axis.name) else paired
        if axis.view is None and table.has_predictions and not rate:
            recipe, fixed = try_out(_recipe(table, axis.name, metric, portions), rows, answers[0], paired.sums[0, 0])
            recipes |= {name: recipe} if recipe else {}
        metrics[name] = OwnMetric(metric.label, paired, axis.view is None, rate, fixed)
    return OutOfFold(
        rows, answers, metrics, _rivals(table, finalists, portions) if with_rivals else None, recipes=recipes
    )


def _recipe(table: Table, name: str, metric: Metric, portions: Portions) -> Recipe:
    dataset, key = table.dataset, table.scoring.names.get(name, name)
    if metric.scorer is None:  # one of the scores that a single callable returns
        metric, params = table.scoring.scorers["score"], dataset.routed.score["score"]
    else:
        params = dataset.routed.score[key] if name in table.scoring.names else dataset.routed.for_objective(metric)
    tests = [dataset.rows(portion).test for portion in portions]
    X = [take(dataset.X, test) for test in tests] if metric.needs_model else None
    return Recipe(
        metric.scorer, key, [take(dataset.y, t) for t in tests], [dataset.sliced(params, t) for t in tests], X
    )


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
        grouped=dataset.groups is not None or dataset.copies is not None,
        repeats=len(rows) / np.count_nonzero(np.bincount(rows)),
        seed=dataset.seed,
        numbers=rows.astype(np.min_scalar_type(dataset.n)),
        stand_alone=table.splits_stand_alone,
        in_time_order=dataset.in_time_order,
        has_groups=dataset.groups is not None,
        apart=portions == dataset.apart,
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

"""From the table to the front: who the finalists are, which of them dominate, and how all candidates rank."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from atsf.archive import non_dominated
from atsf.evidence import Evidence, Predictions
from atsf.front import Front, Member
from atsf.objectives import as_loss, auto_beta
from atsf.recipe import Recipe
from atsf.table import Candidate, Table, Trials


def beneficial_names(table: Table) -> list[str]:
    """The beneficial objectives and the metrics of ``scoring``, none of them twice."""
    beneficial = table.objectives.beneficial
    covered = {*beneficial, *(["accuracy"] if "error" in beneficial else [])}
    return [
        *(name for name, metric in table.scoring.metrics.items() if not {name, metric.label} & covered),
        *beneficial,
    ]


def sacrificial_names(table: Table) -> list[str]:
    """The names of the sacrificial objectives among a candidate's metrics."""
    return [f"sacrificial_{name}" for name in table.objectives.sacrificial]


def losses(candidates: list[Candidate], names: list[str]) -> np.ndarray:
    """Candidates by objectives. What is unknown counts as the worst that it could be."""
    worst = [0.5 if name.startswith("sacrificial_") else 1e30 for name in names]
    values = np.array([[as_loss(name, c.metrics.get(name, math.nan)) for name in names] for c in candidates])
    return np.where(np.isnan(values), worst, values).reshape(len(candidates), len(names))


def beta_for(table: Table, best: Candidate) -> float:
    """The automatic sacrificial weight, given the best candidate."""
    return auto_beta(table.standing([best], best.deepest, table.axis(table.scoring.main)))


def score_of(candidate: Candidate) -> float:
    """The main score, or minus infinity if there is none."""
    score = candidate.metrics.get("score", math.nan)
    return -math.inf if math.isnan(score) else score


@dataclass
class Verdict:
    """The outcome of a search, before any goal is applied."""

    front: Front
    finalists: list[Candidate]  # best first
    trials: Trials  # what the finalists were judged on: every split, unless the search was cut short
    beta: float

    def utility(self, candidate: Candidate) -> float:
        """The main score, less the weighted sacrificial error."""
        return _utility(candidate, self.beta)


def _utility(candidate: Candidate, beta: float) -> float:
    return score_of(candidate) - beta * candidate.noise.get("sacrificial_error", 0.5)


def decide(table: Table, recipe: Recipe, beta: float | None, as_grid_search: bool) -> Verdict | None:
    """Rank the finalists and find the front. None if no candidate has a score."""
    scored = [c for c in table.candidates if c.status != "failed" and score_of(c) > -math.inf and not c.forgotten]
    if not scored:
        return None
    leader = max(scored, key=lambda c: (c.status == "finished", c.status != "dropped", c.depth, score_of(c)))
    trials = leader.deepest
    finalists = [c for c in scored if c.deepest == trials and c.status == leader.status]
    if beta is None:
        beta = beta_for(table, leader)
    beta = beta if table.objectives.sacrificial else 0.0
    noise = (
        list(dict.fromkeys(["sacrificial_error", *sacrificial_names(table)])) if table.objectives.sacrificial else []
    )
    names = beneficial_names(table) + noise
    on_front = dict(zip(finalists, non_dominated(losses(finalists, names).round(12)), strict=True))
    digits = 400 if as_grid_search else 12  # GridSearchCV lets rounding error break a tie, and then takes the first
    finalists.sort(key=lambda c: (-round(_utility(c, beta), digits), not (on_front[c] or as_grid_search)))
    index = {candidate: i for i, candidate in enumerate(table.candidates)}
    members = [
        Member(c.setting.params, c.metrics, index[c], _build=partial(recipe.build, c.setting.params)) for c in finalists
    ]
    evidence = _evidence(table, finalists, trials, beta)
    front = Front(evidence, members, [i for i, c in enumerate(finalists) if on_front[c]], names)
    return Verdict(front, finalists, trials, beta)


def _evidence(table: Table, finalists: list[Candidate], trials: Trials, beta: float) -> Evidence:
    task, scoring = table.task, table.scoring
    tests = [task.rows(trial).test for trial in trials]
    rows = np.concatenate(tests)
    metrics = table.objectives.scorers | scoring.metrics | {"score": scoring.metrics[scoring.main]}
    axes = {name: table.axis(scoring.main if name == "score" else name) for name in metrics}
    return Evidence(
        classes=task.target.classes if table.has_predictions else None,
        truth=table.truth(trials)[0] if table.has_predictions else None,
        units=table.units[rows],
        splits=np.repeat(np.arange(len(trials), dtype=np.int32), list(map(len, tests))),
        grouped=task.groups is not None,
        repeats=len(rows) / np.count_nonzero(np.bincount(rows)),
        finalists=[
            Predictions(c.joined(trials), c.joined(trials, True), c.outcomes[trials[0]].response) for c in finalists
        ],
        metrics=[c.metrics for c in finalists],
        seed=task.seed,
        label=metrics["score"].label,
        penalties=beta * losses(finalists, ["sacrificial_error"])[:, 0],
        standings={name: table.standing(finalists, trials, axis) for name, axis in axes.items()},
        by_split=frozenset(name for name, axis in axes.items() if axis.view is None),
        rates={name: metric.rate for name, metric in metrics.items() if metric.rate},
        of_scores=frozenset(name for name, metric in metrics.items() if metric.reads_scores),
        rivals=_rivals(table, finalists, trials),
    )


def _rivals(table: Table, finalists: list[Candidate], trials: Trials) -> np.ndarray | None:
    """The dropped candidates' unit sums. On a split that one never ran, it borrows from one who did."""
    axis = table.axis(table.scoring.main)
    rivals = [
        c
        for c in table.candidates
        if c.status != "failed" and c.deepest and c.deepest[0].share == trials[0].share and c not in finalists
        if not c.forgotten or (axis.name, trials[:1]) in c.sums
    ]
    if not rivals or not (table.splits_stand_alone or axis.view is None):
        return None
    efforts = [c.deepest[0].effort for c in rivals]
    parts, rng = [], np.random.default_rng([table.task.seed, 7])
    for trial in trials:
        known = table.standing(finalists, (trial,), axis).sums
        part, ran = np.zeros((len(rivals), known.shape[1])), np.zeros(len(rivals), dtype=bool)
        for effort in set(efforts):
            theirs = trial._replace(effort=effort)
            if ours := [i for i, c in enumerate(rivals) if efforts[i] == effort and theirs in c.outcomes]:
                part[ours], ran[ours] = table.standing([rivals[i] for i in ours], (theirs,), axis).sums, True
        part[~ran] = rng.choice(np.vstack([known, part[ran]]), np.count_nonzero(~ran))
        parts.append(part)
    return np.asarray(np.hstack(parts) if axis.view is None else sum(parts))

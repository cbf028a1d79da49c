"""What an optimiser is told of a generation."""

from functools import partial

import numpy as np

from atsf.optimizers.base import WORST, History, Observations
from atsf.racing.axes import race_axes
from atsf.racing.candidate import Candidate, Status
from atsf.racing.race import Race
from atsf.racing.table import losses


def observations(race: Race, generation: list[Candidate]) -> Observations:
    """For candidates that have points. The race must have an incumbent."""
    table, archive, n = race.table, [c for c in race.archive if c.point is not None], len(generation)
    both = generation + archive
    beneficial = losses(both, table.beneficial_names) if race.rule.penalises else _goal_losses(race, both)
    sacrificial = losses(both, table.objectives.sacrificial_names)
    return Observations(
        points=np.array([c.point for c in generation]),
        beneficial=beneficial[:n],
        sacrificial=sacrificial[:n],
        shortfall=np.array([max(c.shortfall, race.rule.excess(c.memorization)) for c in generation]),
        beta=_beta(race, race.archive[0]),
        archive_points=np.array([c.point for c in archive]),
        archive_losses=np.hstack([beneficial[n:], sacrificial[n:]]),
        history=partial(_history, race) if race.rule.goal.maximize is None and race.rule.penalises else None,
    )


def _history(race: Race) -> History:
    """A dropped candidate ran fewer splits than the leader, so it is compared with the leader on those."""
    table, leader = race.table, race.archive[0]
    placed = [c for c in table.candidates if c.point is not None]
    deficits = np.full(len(placed), np.inf)
    for i, candidate in enumerate(placed):
        if candidate.deepest and not candidate.failure and leader.has(candidate.deepest):
            ours, theirs = table.split_scores([candidate, leader], candidate.deepest, table.scoring.main)
            deficits[i] = np.nan_to_num(np.mean(theirs - ours), nan=np.inf)
    seconds = [race.budget.cost(c, race.all_splits[0], typical=True) for c in placed] if race.budget.limit else None
    completeness = [sum(portion.share for portion in c.deepest) / len(race.all_splits) for c in placed]
    return History(
        np.array([c.point for c in placed]),
        deficits,
        np.array(completeness),
        None if seconds is None else np.array(seconds),
    )


def _beta(race: Race, best: Candidate) -> float:
    """The sacrificial weight for an optimiser that adds objectives up: by default, one standard error of the score."""
    if race.options.beta is not None:
        return race.options.beta
    return float(race.table.paired([best], best.deepest, race.table.axis(race.table.scoring.main)).errors()[0])


def _goal_losses(race: Race, candidates: list[Candidate]) -> np.ndarray:
    """Losses on the race's own axes. Under a goal, the metrics at an estimator's own threshold do not count."""
    finished = [i for i, c in enumerate(candidates) if c.status == Status.FINISHED and not c.forgotten]
    axes = race_axes(race.table, race.archive, race.all_splits[0])
    paired = [race.table.paired([candidates[i] for i in finished], race.all_splits, axis) for axis in axes]
    found = np.full((len(candidates), len(axes)), WORST)
    found[finished] = -np.transpose([scores.means for scores in paired])
    return found

"""The search's loop: ask the optimiser, race the generation, tell the optimiser."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from atsf.jobs import UNTUNED
from atsf.optimizers.base import Feedback, Optimizer
from atsf.race import Race
from atsf.space import Key, Setting, Space
from atsf.table import PREDICTION_BUDGET, Candidate
from atsf.verdict import beneficial_names, beta_for, losses, sacrificial_names, score_of

_LARGEST_HEAT = 64  # a larger generation races in parts, each against the archive so far


def explore(race: Race, space: Space, grid: list[Setting] | None, optimizer: Optimizer, n_iter: int) -> None:
    """Fill the race's table: with the whole of ``grid``, or else with the optimiser's candidates."""
    table = race.table
    row_bytes = 9 if table.task.target.n_classes <= 2 or race.rules.keep == 1 else 8 * table.task.target.n_classes
    size = PREDICTION_BUDGET // (row_bytes * sum(len(test) for _, test in table.task.splits))
    heat = _LARGEST_HEAT if race.ladder[0].subsampled else int(np.clip(size, 2, _LARGEST_HEAT))
    generations = [[Candidate(s) for s in grid]] if grid else _generations(race, space, optimizer, n_iter)
    for part in (batch[start : start + heat] for batch in generations for start in range(0, len(batch), heat)):
        more = _run_heat(race, part)
        if race.clock.limit and race.untuned is None:  # at the end there would be no time
            _score_untuned(race)
        if not more:
            break
    if race.untuned is None:
        _score_untuned(race)


def _score_untuned(race: Race) -> None:
    """Score the estimator as it was given, unless the race has done so."""
    untuned = next((c for c in race.table.candidates if c.setting.key == race.rules.protected), None)
    if untuned is None or not untuned.deepest:
        untuned = Candidate(UNTUNED)
        if race.clock.best:
            race.complete(untuned)
        race.table.measure([untuned])
    race.untuned = untuned.metrics.get("score", math.nan) if untuned.has(race.ladder[-1].evidence) else math.nan


def _run_heat(race: Race, heat: list[Candidate]) -> bool:
    """Race some candidates, and return whether there is time for more."""
    table = race.table
    before = len(table.candidates)
    table.candidates += heat
    try:
        race.run(heat)
    finally:  # after Ctrl-C too
        table.candidates[before:] = [c for c in heat if c.outcomes]
        table.measure(table.candidates[before:])
    ranked = sorted(table.candidates, key=lambda c: (c.status == "finished", c.depth, score_of(c)), reverse=True)
    table.trim(list(dict.fromkeys([*ranked[:1], *race.archive, *ranked])))
    if race.clock.best:  # with a time limit, a candidate that merely ran out of it has lost to one that finished
        for candidate in heat:
            candidate.status = "dropped" if candidate.status == "unfinished" else candidate.status
    return not race.out_of_time and len(table.candidates) > before and race.clock.free() > 0


def _generations(race: Race, space: Space, optimizer: Optimizer, n_iter: int) -> Iterator[list[Candidate]]:
    table = race.table
    run = optimizer.start(space, np.random.default_rng([table.task.seed, 5]))
    rng = np.random.default_rng([table.task.seed, 6])
    seen: set[Key] = set()
    while True:
        points = run.ask()[: n_iter - len(table.candidates)]
        generation = [Candidate(setting, point) for point, setting in space.unseen(points, seen, rng)]
        yield generation
        if not generation or len(table.candidates) >= n_iter:
            return
        if any(c.status == "finished" for c in table.candidates):  # until then there is nothing to learn from
            run.tell(_feedback(race, [c for c in generation if c.outcomes]))


def _feedback(race: Race, generation: list[Candidate]) -> Feedback:
    table, rules, archive = race.table, race.rules, race.archive
    both = generation + archive
    if rules.goal.moves_threshold or rules.goal.maximize:  # then the hard predictions' metrics are beside the point
        trials = race.ladder[-1].evidence
        finished = [i for i, c in enumerate(both) if c.status == "finished" and not c.forgotten]
        axes = race.axes(archive, trials)
        beneficial = np.full((len(both), len(axes)), 1e30)
        beneficial[finished] = -np.transpose(
            [table.standing([both[i] for i in finished], trials, a).means for a in axes]
        )
    else:
        beneficial = losses(both, beneficial_names(table))
    sacrificial, n = losses(both, sacrificial_names(table)), len(generation)
    cap = rules.goal.max_memorization
    over = [0 if cap is None else max(c.noise.get("memorization", 1.0) - cap, 0) for c in generation]
    return Feedback(
        points=np.array([c.point for c in generation]),
        beneficial=beneficial[:n],
        sacrificial=sacrificial[:n],
        shortfall=np.maximum([c.shortfall for c in generation], over),
        beta=beta_for(table, archive[0]) if rules.beta is None else rules.beta,
        archive_points=np.array([c.point for c in archive]),
        archive_losses=np.hstack([beneficial[n:], sacrificial[n:]]),
    )

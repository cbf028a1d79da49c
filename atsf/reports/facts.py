"""What a summary needs beyond a search's public results. It is gathered while the search's parts are at hand."""

import math
from dataclasses import replace
from typing import Any, TypedDict

import numpy as np

from atsf.core.dimensions import Dimension, Listed
from atsf.core.goal import Goal
from atsf.core.space import Setting, Space
from atsf.problem.builder import last_step
from atsf.problem.dataset import Dataset
from atsf.problem.jobs import Portions
from atsf.racing.audit import Audit
from atsf.racing.candidate import Candidate
from atsf.racing.generations import Exploration
from atsf.racing.race import Race
from atsf.selection.choice import choose
from atsf.selection.estimate import gain_over
from atsf.selection.finalists import Finalists, answers_of, out_of_fold
from atsf.selection.models import Member


class Facts(TypedDict):
    """Plain data, as it is stored with the search."""

    goal: Goal
    untuned: float  # NaN if it failed, or time ran out
    edges: list[str]
    families: list[str]  # the model family of each finalist
    n_fits: int
    seconds: float
    cut_short: str | None  # what the finalists were judged on, if not on every split
    converged: bool  # whether it ended early, as more search would not pay
    unused: float  # the share of max_time that was left, if that was too little for another candidate
    stunted: bool  # whether the clock stopped the winner's rounds before its loss had turned
    gains: list[tuple[dict[str, Any], tuple[float, float, float] | None]]  # over each starting point, with an interval
    untuned_at_goal: dict[str, float]  # its metrics under the same goal; empty if it cannot meet it
    shuffled: bool  # whether the folds were, as the rows are sorted by their target
    copies: float  # the share of the rows that are copies, if splits part them
    flattery: float  # what those add to the score; NaN if there was no time to tell
    readings: list[str]  # of the columns that were reinterpreted


# For a search that was stored without them.
NEWER_FACTS: dict[str, Any] = {
    "converged": False,
    "unused": 0.0,
    "stunted": False,
    "gains": [],
    "untuned_at_goal": {},
    "shuffled": False,
    "copies": 0.0,
    "flattery": 0.0,
    "readings": [],
}


def gather_facts(exploration: Exploration, audit: Audit, finalists: Finalists, winner: Member) -> Facts:
    """The facts of a search that has ended."""
    race, problem = exploration.race, exploration.race.problem
    several = len({type(last_step(variant)) for variant in problem.variants}) > 1
    untuned, copies = exploration.untuned, problem.dataset.copies
    untuned = untuned if untuned and untuned.has(race.all_splits) and not (untuned.failure or audit.apart) else None
    candidate, budget = list(finalists.utilities)[winner._choice.finalist], race.budget
    stunted = any(candidate.outcomes[portion].cut_short for portion in candidate.deepest)
    rounds = exploration.proposals.reader.read_in(problem.space.branch_of(winner.params)) if stunted else None
    return Facts(
        goal=problem.goal,
        untuned=untuned.metrics.get("score", math.nan) if untuned else math.nan,
        edges=_edges(problem.space, winner.params, rounds),
        families=[problem.family(c.setting) for c in finalists.utilities] if several else [],
        n_fits=race.scheduler.runner.n_fits,
        seconds=budget.elapsed,
        cut_short=None
        if _is_whole(finalists.portions, problem.dataset)
        else _described(finalists.portions, problem.dataset),
        converged=exploration.converged,
        unused=budget.left / budget.limit if budget.limit and exploration.short_of_time else 0.0,
        stunted=stunted,
        gains=[(start.params, _gain(finalists, winner, start)) for start in problem.starts],
        untuned_at_goal=_at_goal(race, untuned) if untuned and problem.goal != Goal() and not untuned.forgotten else {},
        shuffled=problem.dataset.shuffled,
        copies=0.0 if copies is None else 1 - len(np.unique(copies)) / len(copies),
        flattery=audit.flattery,
        readings=problem.readings,
    )


def _at_goal(race: Race, untuned: Candidate) -> dict[str, float]:
    """Its memorisation is not measured, so a cap on that is left out."""
    goal = race.problem.goal
    caps = {name: cap for name, cap in (goal.at_most or {}).items() if name != "memorization"}
    goal = replace(goal, max_memorization=None, at_most=caps)
    oof = out_of_fold(race.table, [untuned], [answers_of(untuned, race.problem.builder)], with_rivals=False)
    try:
        return oof.metrics_at(goal, *choose(oof, oof.rule(goal))[:2])
    except ValueError:
        return {}


def _gain(finalists: Finalists, winner: Member, start: Setting) -> tuple[float, float, float] | None:
    keys = [c.setting.key for c in finalists.utilities]
    return gain_over(winner._oof, winner._choice.finalist, keys.index(start.key)) if start.key in keys else None


def _is_whole(portions: Portions, dataset: Dataset) -> bool:
    return len(portions) == len(dataset.splits) and portions[0].share == 1


def _described(portions: Portions, dataset: Dataset) -> str:
    text = f"{len(portions)} of {len(dataset.splits)} splits"
    return text + f", with {len(dataset.rows(portions[0]).train):,} training rows" * (portions[0].share < 1)


def _edge(dim: Dimension, value: Any) -> str | None:
    low, high = dim.ends(value)
    low = low and not (value == 0 or (value == 1 and isinstance(value, int | np.integer)))  # nothing lies below those
    return f"{dim.name} is at the {'low' if low else 'high'} end" if low or high else None


def _edges(space: Space, params: dict[str, Any], by_clock: Dimension | None) -> list[str]:
    """The parameters that sit at an end of their range, in every branch that could have given them.

    One that the clock has set is left out, as a wider range would not help it.
    """
    branches = [branch for branch in space.branches if {dim.name for dim in branch} == params.keys()]
    ours = [b for b in branches if all(d.encode(params[d.name]) is not None for d in b if isinstance(d, Listed))]
    found = [[_edge(dim, params[dim.name]) for dim in branch if dim is not by_clock] for branch in ours or branches]
    return [edge for edge in found[0] if edge and all(edge in other for other in found)] if found else []

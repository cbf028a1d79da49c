"""What a summary needs beyond a search's public results. It is gathered while the search's parts are at hand."""

from __future__ import annotations

import math
from typing import Any, TypedDict

import numpy as np

from atsf.core.dimensions import Dimension, Listed
from atsf.core.goal import Goal
from atsf.core.space import Setting, Space
from atsf.problem.builder import last_step
from atsf.problem.dataset import Dataset
from atsf.problem.jobs import Portions
from atsf.racing.generations import Exploration
from atsf.selection.estimate import gain_over
from atsf.selection.finalists import Finalists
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
    gains: list[tuple[dict[str, Any], tuple[float, float, float] | None]]  # over each starting point, with an interval


NEWER_FACTS: dict[str, Any] = {"converged": False, "gains": []}  # for a search that was stored without them


def gather_facts(exploration: Exploration, finalists: Finalists, winner: Member) -> Facts:
    """The facts of a search that has ended."""
    race, problem = exploration.race, exploration.race.problem
    several = len({type(last_step(variant)) for variant in problem.variants}) > 1
    return Facts(
        goal=problem.goal,
        untuned=math.nan if exploration.untuned_score is None else exploration.untuned_score,
        edges=_edges(problem.space, winner.params),
        families=[problem.family(c.setting) for c in finalists.utilities] if several else [],
        n_fits=race.scheduler.runner.n_fits,
        seconds=race.budget.elapsed,
        cut_short=None if finalists.portions == race.all_splits else _described(finalists.portions, problem.dataset),
        converged=exploration.converged,
        gains=[(start.params, _gain(finalists, winner, start)) for start in problem.starts],
    )


def _gain(finalists: Finalists, winner: Member, start: Setting) -> tuple[float, float, float] | None:
    keys = [c.setting.key for c in finalists.utilities]
    return gain_over(winner._oof, winner._choice.finalist, keys.index(start.key)) if start.key in keys else None


def _described(portions: Portions, dataset: Dataset) -> str:
    text = f"{len(portions)} of {len(dataset.splits)} splits"
    return text + f", with {len(dataset.rows(portions[0]).train):,} training rows" * (portions[0].share < 1)


def _edge(dim: Dimension, value: Any) -> str | None:
    low, high = dim.ends(value)
    low = low and not (value == 0 or (value == 1 and isinstance(value, int | np.integer)))  # nothing lies below those
    return f"{dim.name} is at the {'low' if low else 'high'} end" if low or high else None


def _edges(space: Space, params: dict[str, Any]) -> list[str]:
    """The parameters that sit at an end of their range, in every branch that could have given them."""
    branches = [branch for branch in space.branches if {dim.name for dim in branch} == params.keys()]
    ours = [b for b in branches if all(d.encode(params[d.name]) is not None for d in b if isinstance(d, Listed))]
    found = [[_edge(dim, params[dim.name]) for dim in branch] for branch in ours or branches]
    return [edge for edge in found[0] if edge and all(edge in other for other in found)] if found else []

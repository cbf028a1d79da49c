"""Branches of a space that hold one setting each. They are tried first, and show which others are worth searching."""

from collections.abc import Sequence

import numpy as np

from atsf.core.dimensions import Dimension
from atsf.core.space import Setting, Space
from atsf.core.values import is_estimator
from atsf.racing.candidate import Candidate
from atsf.racing.rounds import RoundsReader


def fixed_branches(space: Space, reader: RoundsReader) -> list[list[Dimension]]:
    """Those that vary in nothing but a booster's rounds, if there are others to search."""
    if len(space.branches) == 1:
        return []
    varied = [[dim for dim in branch if len(dim.values() or ()) != 1] for branch in space.branches]
    fixed = [b for b, dims in zip(space.branches, varied, strict=True) if not dims or dims == [reader.rounds_in(b)]]
    return fixed if len(fixed) < len(space.branches) else []


def setting_of(branch: list[Dimension], space: Space) -> Setting:
    """Its one setting, with the middle of any range of rounds."""
    return space.setting({dim.name: values[len(values) // 2] for dim in branch if (values := dim.values())})


def towards(points: np.ndarray, space: Space, tried: Sequence[Candidate], promising: Sequence[Candidate]) -> np.ndarray:
    """Points moved, in turn, to the branches whose estimators did well or have not been tried."""

    def has_tried(candidates: Sequence[Candidate], branch: list[Dimension]) -> bool:
        parts = [(dim.name, dim.examples()) for dim in branch if any(map(is_estimator, dim.examples()))]
        return any(
            all(any(c.setting.params.get(name) is v for v in values) for name, values in parts) for c in candidates
        )

    wanted = [
        i for i, branch in enumerate(space.branches) if has_tried(promising, branch) or not has_tried(tried, branch)
    ]
    if not wanted:
        return points
    return np.column_stack([(np.resize(wanted, len(points)) + 0.5) / len(space.branches), points[:, 1:]])

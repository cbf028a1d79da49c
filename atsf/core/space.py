"""From a ``param_grid`` to points in the unit cube, and back."""

import copy
import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from atsf.core.dimensions import Dimension, Listed, Narrowed, Vector, dimension, from_real
from atsf.core.fingerprint import fingerprint
from atsf.core.values import is_plain

type Key = tuple[tuple[str, str], ...]
_EDGE = 1e-9  # keeps quantiles finite, and inside a discrete support


class Setting(NamedTuple):
    """Parameter values, and a key that is equal for equal values in any process."""

    params: dict[str, Any]
    key: Key


class Space:
    """A search space. Each dict is a branch with coordinates of its own; with several, coordinate 0 chooses."""

    def __init__(self, param_grid: Any) -> None:
        grids = [param_grid] if isinstance(param_grid, Mapping) else param_grid
        if not isinstance(grids, Sequence) or not grids or not all(isinstance(g, Mapping) for g in grids):
            raise TypeError(f"The space must be a dict or a list of dicts, such as {{'C': [1, 10]}}: {param_grid!r}.")
        self.branches: list[list[Dimension]] = []
        kinds = ["choice"] * (len(grids) > 1)
        for grid in grids:
            self.branches.append([])
            for name in sorted(grid, key=str):
                dim = dimension(name, grid[name], len(kinds))
                self.branches[-1].append(dim)
                kinds += ["real" if isinstance(dim, Vector) else "range" if dim.ordered else "choice"] * dim.width
        self.n_dims = max(len(kinds), 1)
        self.categorical = np.array(kinds or ["range"]) == "choice"
        self.unbounded = np.array(kinds or ["range"]) == "real"
        listed = (v for branch in self.branches for d in branch if isinstance(d, Listed) for v in d.examples())
        self.objects = {f"#{i}": value for i, value in enumerate(listed) if not is_plain(value)}
        self._objects = {id(value): token for token, value in self.objects.items()}

    def narrowed(self, name: str, low: float, high: float) -> Space:
        """A copy in which one parameter keeps to a stretch of its coordinate."""
        space = copy.copy(self)
        space.branches = [[Narrowed(dim, low, high) if dim.name == name else dim for dim in b] for b in self.branches]
        return space

    def without(self, branches: list[list[Dimension]]) -> Space:
        """A copy that never draws from some of the branches."""
        space = copy.copy(self)
        space.branches = [branch for branch in self.branches if not any(branch is other for other in branches)]
        return space

    def branch_of(self, params: dict[str, Any]) -> list[Dimension] | None:
        """The first branch that can give these parameters."""
        if len(self.branches) == 1:
            return self.branches[0]
        return None if (point := self.encode(params)) is None else self.branches[int(point[0] * len(self.branches))]

    def sample(self, n: int, rng: np.random.Generator) -> np.ndarray:
        """The first ``n`` points of a scrambled Sobol sequence, with normal draws for real vectors."""
        points = from_real(rng.normal(size=(n, self.n_dims)))
        if bounded := int(np.sum(~self.unbounded)):
            sobol = stats.qmc.Sobol(bounded, seed=rng)
            points[:, ~self.unbounded] = sobol.random_base2(math.ceil(math.log2(n)))[:n]
        return points

    def decode(self, points: np.ndarray) -> list[dict[str, Any]]:
        """The parameters at each point."""
        points = np.clip(points, _EDGE, 1 - _EDGE)
        branch_of = (points[:, 0] * len(self.branches)).astype(int)
        decoded: list[dict[str, Any]] = [{} for _ in points]
        for branch in set(branch_of.tolist()):
            rows = np.flatnonzero(branch_of == branch)
            for dim in self.branches[branch]:
                for row, value in zip(rows, dim.decode(points[rows]), strict=True):
                    decoded[row][dim.name] = value
        return decoded

    def encode(self, params: dict[str, Any]) -> np.ndarray | None:
        """A point that gives these parameters, or None if they lie outside the space."""
        for number, branch in enumerate(self.branches):
            if {dim.name for dim in branch} != params.keys():
                continue
            point = np.full(self.n_dims, 0.5)
            point[0] = (number + 0.5) / len(self.branches)
            for dim in branch:
                if (coordinates := dim.encode(params[dim.name])) is None:
                    break
                point[dim.column : dim.column + dim.width] = coordinates
            else:
                return point
        return None

    def setting(self, params: dict[str, Any]) -> Setting:
        """Give parameters their key."""
        return Setting(params, tuple((name, self._token(value)) for name, value in params.items()))

    def _token(self, value: Any) -> str:
        """A listed object goes by its place in the space, and a drawn one by its content, which a repr may omit."""
        if is_plain(value):
            return repr(value)
        return self._objects.get(id(value)) or (repr(value) if _is_short(value) else fingerprint(value))

    def grid(self, limit: int) -> list[Setting] | None:
        """Every distinct setting in GridSearchCV's order, or None if there are more than ``limit``."""
        choices = [[dim.values() for dim in branch] for branch in self.branches]
        if any(values is None for branch in choices for values in branch):
            return None
        found: dict[Key, Setting] = {}
        for branch, values in zip(self.branches, choices, strict=True):
            for combination in itertools.product(*(itertools.islice(v or (), 10 * limit) for v in values)):
                setting = self.setting({dim.name: v for dim, v in zip(branch, combination, strict=True)})
                found.setdefault(setting.key, setting)
                if len(found) > limit:
                    return None
        return list(found.values())

    def unseen(
        self,
        points: np.ndarray,
        seen: set[Key],
        rng: np.random.Generator,
        key_of: Callable[[Setting], Key] = attrgetter("key"),
    ) -> Iterator[tuple[np.ndarray, Setting]]:
        """Decode points, moving each that repeats a setting to a new one close by. Adds the keys to ``seen``."""
        used_up = False  # once a search of the whole space has found nothing, the other points are not moved
        for point, params in zip(points, self.decode(points), strict=True):
            for moved, values in itertools.chain([(point, params)], () if used_up else self._around(point, rng)):
                setting = self.setting(values)
                if (key := key_of(setting)) not in seen:
                    seen.add(key)
                    yield moved, setting
                    break
            else:
                used_up = True

    def _around(self, point: np.ndarray, rng: np.random.Generator) -> Iterator[tuple[np.ndarray, dict[str, Any]]]:
        """Points ever further from one, up to anywhere in the space."""
        for n, width in ((8, 0.1), (32, 0.3), (1024, 3.0)):
            moved = reflect(point + width * rng.normal(size=(n, self.n_dims)))
            yield from zip(moved, self.decode(moved), strict=True)


def reflect(points: np.ndarray) -> np.ndarray:
    """Fold points back into the unit cube."""
    return np.asarray(1 - np.abs(1 - points % 2))


def _is_short(value: Any) -> bool:
    """Whether a value is a list, a dict or an array whose repr shows every entry."""
    if isinstance(value, np.ndarray):
        return value.dtype != object and "..." not in repr(value)
    return type(value) in (list, dict) and is_plain(tuple(value.items() if type(value) is dict else value))

"""The kinds of value that a space can hold for one parameter, and how coordinates from 0 to 1 stand for them."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence, Set
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats

from atsf.core.values import is_number, package_of

_LONGEST_LIST = 10_000  # a longer range of whole numbers is never written out
_NEAR_END = 0.03  # the share of a distribution, at each end, that counts as its edge


@dataclass(frozen=True)
class RealVector:
    """An unbounded real vector in a space, such as a network's weights. It starts from standard normal draws.

    Parameters
    ----------
    size : int
        The length of the vector.

    Examples
    --------
    >>> space = {"weights": RealVector(41)}
    """

    size: int


def to_real(u: np.ndarray) -> np.ndarray:
    """Decode coordinates of a :class:`RealVector`."""
    return np.tan(np.pi * (u - 0.5))


def from_real(x: np.ndarray) -> np.ndarray:
    """Encode coordinates of a :class:`RealVector`."""
    return np.asarray(np.arctan(x) / np.pi + 0.5)


class Dimension(ABC):
    """One parameter of one branch of a space. Its coordinates start at ``column``."""

    width = 1  # the number of coordinates
    ordered = True  # whether nearby coordinates give similar values

    def __init__(self, name: str, source: Any, column: int) -> None:
        self.name, self.source, self.column = name, source, column

    @abstractmethod
    def decode(self, points: np.ndarray) -> list[Any]:
        """This parameter's value at each point."""

    def encode(self, value: Any) -> np.ndarray | None:
        """The coordinates of a value, or None if no coordinates give it."""
        return None

    def nearest(self, value: Any) -> np.ndarray | None:
        """The coordinates of a value, or in a range of numbers those of about the nearest."""
        if (place := self.encode(value)) is not None or not (self.ordered and self.width == 1 and is_number(value)):
            return place
        places = np.linspace(0.01, 0.99, 50)
        values = np.array(self.decode(np.tile(places[:, None], self.column + 1)), dtype=float)
        return places[[np.abs(values - value).argmin()]]

    def values(self) -> Sequence[Any] | None:
        """Every value, or None if there is no end to them."""
        return None

    def examples(self) -> Sequence[Any]:
        """Some values, for the checks that come before any fit."""
        return self.decode(np.tile([[0.25], [0.5], [0.75]], self.column + self.width))

    def ends(self, value: Any) -> tuple[bool, bool]:
        """Whether a value lies at the low end of a range, and whether at the high end."""
        return False, False


class Listed(Dimension):
    """A list of values. Numbers in order count as a range, and anything else as unordered choices."""

    def __init__(self, name: str, source: Any, column: int) -> None:
        endless = isinstance(source, range) and len(source) > _LONGEST_LIST
        super().__init__(name, source if endless else list(source), column)
        values = self.examples()
        if not values:
            raise ValueError(f"The list for {name!r} is empty. Give it a value, or leave the parameter out.")
        self.ordered = all(map(is_number, values)) and values in (sorted(values), sorted(values)[::-1])

    def decode(self, points: np.ndarray) -> list[Any]:
        """Each value has an equal share of the coordinate."""
        return [self.source[i] for i in (points[:, self.column] * len(self.source)).astype(int)]

    def encode(self, value: Any) -> np.ndarray | None:
        """The middle of a value's share."""
        if isinstance(self.source, range):
            places = [self.source.index(value)] if value in self.source else []
        else:
            places = [i for i, listed in enumerate(self.source) if _same(listed, value)]
        return np.array([(places[0] + 0.5) / len(self.source)]) if places else None

    def values(self) -> Sequence[Any]:
        """The list."""
        return self.source

    def examples(self) -> Sequence[Any]:
        """The list, or the ends of a long range."""
        return [self.source[0], self.source[-1]] if isinstance(self.source, range) else self.source

    def ends(self, value: Any) -> tuple[bool, bool]:
        """A list of two has nothing but ends, so they are not worth a mention."""
        ranged = self.ordered and len(self.source) > 2
        return ranged and value == min(self.examples()), ranged and value == max(self.examples())


def _same(listed: Any, value: Any) -> bool:
    """Estimators read 1, 1.0 and True differently, so these do not count as the same."""
    if is_number(listed) and is_number(value):
        return bool(listed == value) and isinstance(listed, int | np.integer) == isinstance(value, int | np.integer)
    return listed is value or (isinstance(value, str | tuple) and isinstance(listed, str | tuple) and listed == value)


class Quantiles(Dimension):
    """One of SciPy's distributions of a single number. The coordinate is the quantile."""

    def __init__(self, name: str, source: Any, column: int) -> None:
        super().__init__(name, source, column)
        if np.isnan(source.ppf(0.5)):
            raise ValueError(f"The distribution of {name!r} has invalid arguments. Check the order of its bounds.")
        self._law = getattr(source, "dist", source)
        self._discrete = isinstance(self._law, stats.rv_discrete)
        # A discrete distribution that was built from a table of values may hold fractions.
        self._whole = self._discrete and np.asarray(source.rvs(random_state=0)).dtype.kind in "iu"

    def _at(self, quantiles: np.ndarray) -> list[Any]:
        return list(self.source.ppf(quantiles).astype(int if self._whole else float).tolist())

    def decode(self, points: np.ndarray) -> list[Any]:
        """The value at each quantile."""
        return self._at(points[:, self.column])

    def _shares(self, value: Any) -> tuple[float, float]:
        """The share of the distribution that lies below a value, and the share that lies at or below it."""
        upto = float(self.source.cdf(value))
        return upto - float(self.source.pmf(value) if self._discrete else 0), upto

    def encode(self, value: Any) -> np.ndarray | None:
        """The quantile of a value that the distribution can give."""
        low, high = self.source.support()
        if not (is_number(value) and low <= value <= high) or (self._discrete and not self.source.pmf(value)):
            return None
        return np.array([np.mean(self._shares(value))])

    def values(self) -> Sequence[Any] | None:
        """The values of a bounded discrete distribution."""
        if not (self._discrete and np.isfinite(support := self.source.support()).all()):
            return None
        if hasattr(self._law, "pk"):
            shares = self._law.pk
            return self._at((shares.cumsum() - shares / 2)[shares > 0])
        whole = range(int(support[0]), int(support[1]) + 1)
        if len(whole) > _LONGEST_LIST:
            return whole
        return [v for v, p in zip(whole, self.source.pmf(np.array(whole) + support[0] % 1), strict=True) if p]

    def ends(self, value: Any) -> tuple[bool, bool]:
        """By the share of the distribution that lies beyond the value."""
        below, upto = self._shares(value) if is_number(value) else (0.5, 0.5)
        return below < _NEAR_END, upto > 1 - _NEAR_END


class Narrowed(Dimension):
    """A stretch of another dimension's coordinate."""

    def __init__(self, whole: Dimension, low: float, high: float) -> None:
        super().__init__(whole.name, whole.source, whole.column)
        self._whole, self._low, self._span = whole, low, max(high - low, 1e-9)

    def decode(self, points: np.ndarray) -> list[Any]:
        """As the whole has them."""
        return self._whole.decode(self._low + self._span * points)

    def encode(self, value: Any) -> np.ndarray | None:
        """None for a value outside the stretch."""
        place = self._whole.encode(value)
        return (
            None if place is None or not 0 <= place[0] - self._low <= self._span else (place - self._low) / self._span
        )


class Draws(Dimension):
    """Anything else with an ``rvs`` method. The coordinate seeds the draw."""

    ordered = False

    def decode(self, points: np.ndarray) -> list[Any]:
        """One draw for each point, from a RandomState as in RandomizedSearchCV."""
        return [self.source.rvs(random_state=np.random.RandomState(int(u * 2**32))) for u in points[:, self.column]]


class Vector(Dimension):
    """A :class:`RealVector`."""

    def __init__(self, name: str, source: RealVector, column: int) -> None:
        super().__init__(name, source, column)
        self.width = source.size

    def decode(self, points: np.ndarray) -> list[Any]:
        """One array for each point."""
        return list(to_real(points[:, self.column : self.column + self.width]))

    def encode(self, value: Any) -> np.ndarray | None:
        """One coordinate for each entry."""
        return from_real(np.asarray(value)) if np.shape(value) == (self.width,) else None


def _draws_its_quantiles(source: Any) -> bool:
    """Whether ``ppf`` is known to give what ``rvs`` would: single numbers, drawn by SciPy's own code."""
    law = getattr(source, "dist", source)
    if not isinstance(law, stats.rv_continuous | stats.rv_discrete) or "rvs" in vars(source):
        return False
    users_classes = (kind for part in (source, law) for kind in type(part).__mro__ if package_of(kind) != "scipy")
    return not any(vars(kind).keys() & {"rvs", "_rvs"} for kind in users_classes) and np.ndim(source.ppf(0.5)) == 0


def dimension(name: Any, source: Any, column: int) -> Dimension:
    """The dimension for one entry of a ``param_grid``."""
    if not isinstance(name, str):
        raise TypeError(f"Parameter names must be strings, not {name!r}.")
    if isinstance(source, RealVector):
        return Vector(name, source, column)
    if hasattr(source, "rvs"):
        return (Quantiles if _draws_its_quantiles(source) else Draws)(name, source, column)
    if isinstance(source, str | Mapping | Set) or not isinstance(source, Collection):
        raise TypeError(f"{name!r} needs a list or a distribution, not {source!r}. Write one value as [{source!r}].")
    return Listed(name, source, column)

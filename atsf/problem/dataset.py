"""The data of one search, and the rows that each portion gets."""

import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.model_selection import KFold, check_cv
from sklearn.utils import _safe_indexing, check_array, indexable

from atsf.core.containers import n_rows, take
from atsf.core.metrics import Truth
from atsf.core.values import is_count
from atsf.problem.jobs import SACRIFICIAL, Portion, Portions
from atsf.problem.layout import find_copies, is_sorted
from atsf.problem.routing import Routed, routing_enabled
from atsf.problem.target import Target

SACRIFICIAL_ROWS = 600  # the most rows that a sacrificial fit gets, so that it stays cheap on large data
# A subsampled fit is scored on this many rows, if its split has them: an error is then good to a point.
_LEAST_TEST_ROWS = 4000
_LEAST_OF_CLASS = 10  # in a subsample; enough for the inner folds and neighbours that estimators and samplers need
_MOST_GROUPS = 100  # of people
_APART_FOLDS = 5
_MOST_UNITS = 1000  # bounds the cost of comparisons and of the bootstrap; a standard error from so many is good to 2%


@dataclass(frozen=True)
class Rows:
    """The rows of one portion."""

    train: np.ndarray
    test: np.ndarray
    shuffled: Any = None  # shuffled targets, which stand in for y on both sides


class Dataset:
    """X and y as the user gave them, with their splits and routed metadata."""

    def __init__(self, X: Any, y: Any, target: Target, routed: Routed, pairwise: bool, seed: int) -> None:
        self.X, self.y = indexable(X, y)
        if not n_rows(self.X):
            raise ValueError(f"X has 0 sample(s), or is no table (got {type(X).__name__}). Pass one row for each case.")
        self.n: int = n_rows(self.X) or 0
        self.target, self.routed, self.seed = target, routed, seed
        self.square = getattr(self.X, "shape", None) == (self.n, self.n)
        if pairwise and not self.square:
            raise ValueError(f"A precomputed kernel or distance matrix must be a square array, not {np.shape(X)}.")
        self.groups = self._numbered("groups", routed.split.get("groups"))
        self.sensitive = self._numbered("sensitive_features", routed.sensitive)
        if self.sensitive is not None and not 1 <= self.sensitive.max() < _MOST_GROUPS:
            raise ValueError(
                f"sensitive_features makes {self.sensitive.max() + 1} group(s), and gaps need 2 to {_MOST_GROUPS}. "
                "Pass each row's group, and cut a number such as age into bands."
            )
        for params in (routed.fit, *routed.score.values()):
            self.weights_in(params)
        self.splits: list[tuple[np.ndarray, np.ndarray]] = []
        self.shuffled = False  # whether the default folds were shuffled, as the rows are sorted by their target
        self.copies: np.ndarray | None = None  # equal for copies of a row, if splits part many of them
        self._apart: list[tuple[np.ndarray, np.ndarray]] = []  # further splits, which keep copies together
        self._rows: dict[tuple[int, float], Rows] = {}

    def _numbered(self, name: str, groups: Any) -> np.ndarray | None:
        if groups is None:
            return None
        if n_rows(groups) != self.n:
            raise ValueError(f"{name} has {n_rows(groups)} entries for {self.n} rows. Give one for each row.")
        labels = np.asarray(groups).reshape(self.n, -1)  # several columns make a group of each combination
        try:
            columns = [np.unique(column, return_inverse=True)[1] for column in labels.T]
        except TypeError:  # labels of mixed types cannot be sorted
            columns = [np.unique(column.astype(str), return_inverse=True)[1] for column in labels.T]
        return (
            columns[0]
            if len(columns) == 1
            else np.unique(np.transpose(columns), axis=0, return_inverse=True)[1].ravel()
        )

    def weights_in(self, params: dict[str, Any]) -> np.ndarray:
        """The ``sample_weight`` among some parameters, checked, or ones."""
        given = params.get("sample_weight")
        if given is None or np.isscalar(given):
            return np.ones(self.n)
        weights = check_array(given, ensure_2d=False, dtype=float, input_name="sample_weight")
        if weights.shape != (self.n,):
            raise ValueError(f"sample_weight has shape {weights.shape} for {self.n} rows. Give one for each row.")
        if not weights.any():
            raise ValueError("Every sample_weight is zero. At least one weight must be non-zero.")
        return np.asarray(weights)

    def split(self, cv: Any, classifier: bool, seeded: bool, exact: bool) -> None:
        """Draw the splits once, calling the splitter as GridSearchCV does. With ``exact``, they are always its."""
        numbers = self.target.values if self.target.regression and not exact else None
        default = cv is None or is_count(cv, 2)
        if default and numbers is not None and is_sorted(numbers):
            cv, self.shuffled = KFold(cv or 5, shuffle=True, random_state=self.seed), True
        splitter = check_cv(cv, self.y, classifier=classifier)
        state = getattr(splitter, "__dict__", {}).get("random_state", 0)
        if seeded and state is None:
            splitter = copy.copy(splitter)
            vars(splitter)["random_state"] = self.seed
        elif isinstance(state, np.random.RandomState):
            splitter = copy.deepcopy(splitter)  # so that a second fit draws the same splits
        params = self.routed.split if routing_enabled() else {"groups": None} | self.routed.split
        try:
            drawn = list(splitter.split(self.X, self.y, **params))
            promised = (
                splitter.get_n_splits(self.X, self.y, **params) if hasattr(splitter, "get_n_splits") else len(drawn)
            )
        except ValueError as error:
            raise ValueError(f"cv cannot split these rows. {error}{self._rarest()}") from error
        if drawn and promised != len(drawn):
            raise ValueError(f"cv gave {len(drawn)} splits, but its get_n_splits says {promised}. Make the two agree.")
        everything = np.arange(self.n)
        self.splits = [(everything[np.asarray(a)], everything[np.asarray(b)]) for a, b in drawn if len(a) and len(b)]
        if not drawn or len(self.splits) < len(drawn):
            raise ValueError(
                "cv gave no splits, or an empty one. Pass a number, a splitter or a list, not a used iterator."
            )
        if default and not exact and self.target.values is not None and self.target.n_classes > 2:
            self._train_on(np.flatnonzero(np.bincount(self.target.values)[self.target.values] == 1))
        self._keep_copies_apart()

    def _train_on(self, rows: np.ndarray) -> None:
        """The only row of a class cannot be predicted by a model that never saw it, so every split trains on it."""
        if len(rows):
            moved = ((np.union1d(train, rows), np.setdiff1d(test, rows)) for train, test in self.splits)
            self.splits = [(train, test) for train, test in moved if len(test)]

    def _keep_copies_apart(self) -> None:
        """Where the splits part copies of rows, deal the rows into folds that do not."""
        values = self.target.values
        if values is None or self.square or self.in_time_order or (copies := find_copies(self.X, values)) is None:
            return
        if not any(np.isin(copies[test], copies[train]).any() for train, test in self.splits[:_APART_FOLDS]):
            return
        owners = copies if self.groups is None else _linked(copies, self.groups)
        strata = np.zeros(owners.max() + 1)
        strata[owners] = values if self.target.classes else 0
        order = np.lexsort((np.random.default_rng([self.seed, 8]).random(len(strata)), strata))
        folds = (np.argsort(order) % _APART_FOLDS)[owners]
        if len(strata) >= _APART_FOLDS:
            self.copies = owners
            self._apart = [(np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in range(_APART_FOLDS)]

    @property
    def apart(self) -> Portions:
        """The portions that keep copies together, if there is a need for any."""
        return tuple(Portion(len(self.splits) + k) for k in range(len(self._apart)))

    @cached_property
    def in_time_order(self) -> bool:
        """Whether each split is tested on rows that come after those that it trains on."""
        return all(train.max() < test.min() for train, test in self.splits)

    def truth(self, rows: np.ndarray, weights: np.ndarray) -> Truth:
        """The targets of some rows. ``weights`` are those of all rows."""
        target = self.target
        assert target.values is not None
        return Truth(target.values, weights, target.n_classes, target.positive, self.sensitive).part(rows)

    def require_two_classes_in_training(self) -> None:
        """Refuse a split from which a classifier could learn nothing."""
        for number, (train, _) in enumerate(self.splits):
            if self.target.classes and self.target.values is not None and np.ptp(self.target.values[train]) == 0:
                raise ValueError(
                    f"Split {number} would train on one class only.{self._rarest()} Collect more rows of it, or "
                    "choose a cv that leaves some in every training set."
                )

    def _rarest(self) -> str:
        if self.target.classes is None or self.target.values is None:
            return ""
        counts = np.bincount(self.target.values)
        return (
            f" The rarest class, {self.target.classes.labels.tolist()[counts.argmin()]!r}, has {counts.min()} row(s)."
        )

    def rows(self, portion: Portion) -> Rows:
        """The rows of a portion. A smaller share of a split is part of each larger one."""
        key = portion.split, portion.share
        if key not in self._rows:
            self._rows[key] = self._sacrificial_rows() if portion == SACRIFICIAL else self._portion_rows(portion)
        return self._rows[key]

    def _portion_rows(self, portion: Portion) -> Rows:
        extra = portion.split - len(self.splits)
        train, test = self.splits[portion.split] if extra < 0 else self._apart[extra]
        if portion.share == 1:
            return Rows(train, test)
        size = round(portion.share * len(train))
        return Rows(self._subsample(train, size), self._subsample(test, max(size, _LEAST_TEST_ROWS)))

    def _subsample(self, rows: np.ndarray, size: int) -> np.ndarray:
        """About ``size`` of the rows, in their order: each class in its share, and groups whole."""
        if size >= len(rows):
            return rows
        rng = np.random.default_rng([self.seed, 1])
        owners = rows if self.groups is None else self.groups[rows]
        draws = rng.random(owners.max() + 1)[owners]
        classes = self.target.values if self.target.classes else None
        strata = np.zeros(len(rows)) if classes is None else classes[rows]
        chosen = np.zeros(len(rows), dtype=bool)
        for stratum in np.unique(strata):
            ours = np.sort(draws[strata == stratum])
            count = min(len(ours), max(round(len(ours) * size / len(rows)), _LEAST_OF_CLASS))
            chosen |= (strata == stratum) & (draws <= ours[count - 1])
        return rows[np.isin(owners, owners[chosen])]

    def _sacrificial_rows(self) -> Rows:
        rng = np.random.default_rng([self.seed, 2])
        train = max((train for train, _ in self.splits), key=len)
        size = max(SACRIFICIAL_ROWS, _LEAST_OF_CLASS * self.target.n_classes)
        rows = np.sort(rng.permutation(train)[:size])
        if self.target.classes is None:
            return Rows(rows, rows, take(self.y, rng.permutation(rows)))
        return Rows(rows, rows, rng.permutation(np.resize(np.sort(self.target.classes.labels), len(rows))))

    def features(self, rows: np.ndarray, train: np.ndarray, pairwise: bool) -> Any:
        """Rows of X; for a precomputed matrix, only the columns of the training rows."""
        X = take(self.X, rows)
        return _safe_indexing(X, train, axis=1) if pairwise else X

    def sliced(self, params: dict[str, Any], rows: np.ndarray) -> dict[str, Any]:
        """Parameters, with those that have a value for each row cut down to ``rows``."""
        return {k: take(indexable(v)[0], rows) if n_rows(v) == self.n else v for k, v in params.items()}

    def units(self) -> np.ndarray:
        """The independent unit of each row, for errors and the bootstrap: itself, or its group and its copies."""
        owners = next(found for found in (self.copies, self.groups, np.arange(self.n)) if found is not None)
        return units_of(owners, self.seed)


def _linked(copies: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Equal for rows that a chain of copies and groups connects."""
    from scipy.sparse import coo_array, csgraph

    size = copies.max() + groups.max() + 2
    links = coo_array((np.ones(len(copies)), (copies, copies.max() + 1 + groups)), shape=(size, size))
    return np.asarray(csgraph.connected_components(links, directed=False)[1][copies])


def units_of(owners: np.ndarray, seed: int) -> np.ndarray:
    """Deal many independent owners at random into a bounded number of blocks, which are just as independent."""
    if owners.max() < _MOST_UNITS:
        return owners
    return np.asarray(np.random.default_rng([seed, 3]).permutation(owners.max() + 1)[owners] % _MOST_UNITS)

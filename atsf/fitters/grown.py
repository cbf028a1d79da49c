"""Under a race, one compiled grower stands in for trees, forests and gradient boosting.

It follows scikit-learn's rules with a random stream of its own, which also breaks ties between equally good splits.
"""

import math
import time
from collections.abc import Collection, Iterator, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from scipy.special import logit

from atsf.core.values import is_between, is_count, is_flag, is_seed, is_size
from atsf.fitters import bags
from atsf.fitters.base import StandIn, Step, both_roles, is_class_weight, one_of
from atsf.fitters.columns import Columns, sorted_columns
from atsf.fitters.fold import Fold
from atsf.fitters.kernels.tree_memory import CUT, Rules, Work, known_splits, workspace
from atsf.fitters.responses import Responses

_CUTS = ("max_depth", "min_samples_split", "min_impurity_decrease", "ccp_alpha")  # these only cut a tree back
_WIDEST_WEIGHTS = 1e8  # from the lightest row to the heaviest; beyond it, sums by subtraction lose the light ones
_OWN_FACTOR, _OWN_SECONDS = 11, 5e-4  # about what a tree of scikit-learn's takes: so many times ours, and so much more


def _is_share(value: Any, highest: float = 1.0) -> bool:
    return isinstance(value, float) and is_between(value, 1e-300, highest)


class Grown(StandIn):
    """A decision tree, which is a forest of one tree that sees every row."""

    types = both_roles("sklearn.DecisionTree")
    kernel = "trees"
    instant = True
    allowed: Any = {
        "criterion": one_of("entropy", "log_loss"),
        "splitter": one_of("random"),
        "max_depth": lambda depth: depth is None or is_count(depth),
        "min_samples_split": lambda size: is_count(size, 2) or _is_share(size),
        "min_samples_leaf": lambda size: is_count(size) or _is_share(size, 0.999),
        "min_weight_fraction_leaf": lambda share: is_between(share, 0, 0.5),
        "max_features": lambda size: one_of("sqrt", "log2", None)(size) or is_count(size) or _is_share(size),
        "max_leaf_nodes": lambda leaves: is_count(leaves, 2),
        "min_impurity_decrease": lambda gain: is_between(gain, 0, 1e200),
        "ccp_alpha": lambda alpha: is_between(alpha, 0, 1e200),
        "class_weight": is_class_weight,
        "random_state": is_seed,
    }

    def claims(self, step: Step, fit_params: Collection[str]) -> bool:
        """Some values are allowed only beside others. Friedman's criterion has the usual splits, but other gains."""
        params = step.params
        return (
            super().claims(step, fit_params)
            and (step.classifies or not _uses_entropy(params))
            and (
                params["criterion"] != "friedman_mse"
                or not (params["min_impurity_decrease"] or params["max_leaf_nodes"])
            )
            and (params.get("bootstrap") or params.get("max_samples") is None)
        )

    def shared_parameters(self, step: Step) -> Collection[str]:
        """With a limit on the leaves, what one branch may not have goes to another, so nothing is only a cut."""
        return (*super().shared_parameters(step), *(() if step.params["max_leaf_nodes"] else _CUTS))

    def suits(self, step: Step, fold: Fold) -> bool:
        """Finite numbers, more than one class, and weights that leave no tree without rows."""
        if sorted_columns(fold, _is_random(step)) is None:
            return False
        if step.classifies and len(fold.labels()[0]) < 2:
            return False
        weights = self._weights(step, fold)
        if weights is None or weights.min() * _WIDEST_WEIGHTS < weights.max():
            return False
        n_features, n_draws = step.params["max_features"], step.params.get("max_samples")
        return not (is_count(n_features, fold.numbers()[0].shape[1] + 1) or is_count(n_draws, len(weights) + 1))

    def _weights(self, step: Step, fold: Fold) -> np.ndarray | None:
        return fold.weights(step.params.get("class_weight"), balance_weights=False)

    def _bags(self, step: Step, fold: Fold, weights: np.ndarray, block: int) -> np.ndarray:
        return weights[None]

    def fit_batch(self, steps: Sequence[Step], fold: Fold) -> Iterator[Responses]:
        """Grow the most trees that any step wants, and take each step's answers on the way."""
        start = time.perf_counter()
        sums = self._grow(steps, fold)
        seconds = time.perf_counter() - start
        fold.cache.saved -= seconds
        for step, total in zip(steps, sums, strict=True):
            own = self._own_factor(len(total)) * seconds / self.size_of(steps[0])
            fold.cache.saved += self.size_of(step) * (_OWN_SECONDS + own)
            yield self._responses(step, fold, total)

    def _own_factor(self, n_outputs: int) -> float:
        return _OWN_FACTOR

    def _start(self, step: Step, fold: Fold, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The targets, and what each output's sum starts at. Two classes need only one output."""
        if not step.classifies:
            return fold.centred()[0], np.zeros(1)
        n_classes = len(fold.labels()[0])
        return fold.targets(classes=True), np.zeros(n_classes if n_classes > 2 else 1)

    def _grow(self, steps: Sequence[Step], fold: Fold) -> list[np.ndarray]:
        """For each step, the sum of its trees' answers: outputs by test rows."""
        from atsf.fitters.kernels.trees import add_trees

        first, sizes = steps[0], [self.size_of(step) for step in steps]
        columns, weights = sorted_columns(fold, _is_random(first)), self._weights(first, fold)
        assert columns is not None and weights is not None
        n, rules = len(weights), _rules(first, fold, columns)
        y, start = self._start(first, fold, weights)
        work, known = self._memory(first, fold, columns, rules, len(start))
        # The grower's gains are in nats, and with two classes half of Gini's.
        unit = math.log(2) if rules.entropy else 0.5 if rules.classes and len(start) == 1 and not rules.rate else 1.0
        cuts = [_cut(step.params, n, rules.min_leaf, unit) for step in steps]
        slots = {cut: slot for slot, cut in enumerate(dict.fromkeys(cuts))}
        out = np.empty((len(slots), len(start), columns.values.shape[1]))
        found: dict[int, np.ndarray] = {}
        block, done = bags.trees_at_once(n), 0
        out[:] = start[:, None]
        for stop in sorted({*sizes, *range(block, sizes[0], block)}):
            if done % block == 0:
                drawn = self._bags(first, fold, weights, done // block)
            wanted = _table_of({cut: slots[cut] for cut, size in zip(cuts, sizes, strict=True) if size >= stop})
            add_trees(columns, rules, work, known, wanted, y, drawn[done % block :][: stop - done], done, out)
            found |= {i: out[slots[cuts[i]], :, n:].copy() for i, size in enumerate(sizes) if size == stop}
            done = stop
        return [found[i] for i in range(len(steps))]

    def _memory(
        self, step: Step, fold: Fold, columns: Columns, rules: Rules, n_outputs: int
    ) -> tuple[Work, np.ndarray]:
        """Single trees that differ only in their limits have many nodes in common, so they remember their splits."""
        shape, labels = (1, n_outputs) if rules.rate else (n_outputs, 1), fold.targets(rules.classes)
        work = fold.shared(
            ("tree memory", rules.random, shape), lambda: workspace(columns, labels * rules.classes, *shape)
        )
        if self.size_parameter:
            return work, known_splits(0)
        key = "known splits", rules._replace(min_leaf=0, max_leaves=0), repr(step.params.get("class_weight"))
        return work, fold.shared(key, lambda: known_splits(len(labels)))

    def _responses(self, step: Step, fold: Fold, total: np.ndarray) -> Responses:
        mean = total / self.size_of(step)
        if not step.classifies:
            return Responses.of_average(step.template, None, lambda: mean[0] + fold.centred()[1])
        shares = np.concatenate([1 - mean, mean]) if len(mean) == 1 else mean
        return Responses.of_average(step.template, fold.labels()[0], lambda: np.maximum(shares.T, 0))


class GrownForest(Grown):
    """Random forests and extra trees."""

    types = both_roles("sklearn.RandomForest", "sklearn.ExtraTrees")
    size_parameter = "n_estimators"
    instant = False
    fewest_candidates = 3
    allowed = Grown.allowed | {
        "n_estimators": is_size,
        "bootstrap": is_flag,
        "max_samples": lambda size: is_size(size) or _is_share(size),
        "class_weight": lambda weights: is_class_weight(weights) or one_of("balanced_subsample")(weights),
        "n_jobs": lambda n_jobs: isinstance(n_jobs, Integral) and n_jobs != 0,
    }

    def _own_factor(self, n_outputs: int) -> float:
        """Beyond two classes the grower sums several outputs, and loses half of its lead."""
        return _OWN_FACTOR / min(n_outputs, 2)

    def _weights(self, step: Step, fold: Fold) -> np.ndarray | None:
        by_class = step.params.get("class_weight")
        if by_class == "balanced_subsample":
            by_class = None if step.params["bootstrap"] else "balanced"
        return fold.weights(by_class, balance_weights=True)

    def _bags(self, step: Step, fold: Fold, weights: np.ndarray, block: int) -> np.ndarray:
        params = step.params
        if not params["bootstrap"]:
            return np.tile(weights, (bags.trees_at_once(len(weights)), 1))
        size = bags.n_draws(params["max_samples"], weights)
        by_class = params.get("class_weight")
        seed = params["random_state"] or 0
        return fold.shared(
            ("bootstraps", size, repr(by_class), seed, block),
            lambda: bags.bootstraps(
                fold, weights, size, by_class == "balanced_subsample", np.random.default_rng([seed, block])
            ),
        )


class GrownBoosting(Grown):
    """GradientBoosting, on squared error or log loss."""

    types = both_roles("sklearn.GradientBoosting")
    size_parameter = "n_estimators"
    instant = False
    fewest_candidates = 3
    allowed = Grown.allowed | {
        "criterion": one_of(),
        "n_estimators": is_size,
        "learning_rate": lambda rate: is_between(rate, 1e-300, 1),
        "subsample": lambda share: is_between(share, 1e-300, 1),
    }

    def shared_parameters(self, step: Step) -> Collection[str]:
        """Each tree depends on how the earlier ones were cut."""
        return ("n_estimators",)

    def _start(self, step: Step, fold: Fold, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return fold.targets(step.classifies), first_scores(step, fold, weights)

    def _bags(self, step: Step, fold: Fold, weights: np.ndarray, block: int) -> np.ndarray:
        n, seed = len(weights), step.params["random_state"] or 0
        turns = fold.shared(("turns", seed, block), lambda: bags.turns(n, np.random.default_rng([seed, block])))
        return np.asarray((turns < max(int(step.params["subsample"] * n), 1)) * weights)

    def _responses(self, step: Step, fold: Fold, total: np.ndarray) -> Responses:
        if not step.classifies:
            return Responses.of_average(step.template, None, lambda: total[0])
        return Responses.of_margins(step.template, fold.labels()[0], total.T, zero_is_second=True)


def first_scores(step: Step, fold: Fold, weights: np.ndarray) -> np.ndarray:
    """What boosting predicts before any tree: the mean, the log odds of two classes, or a score for each of more."""
    if not step.classifies:
        return np.array([weights @ fold.targets(classes=False) / weights.sum()])
    shares = np.bincount(fold.labels()[1], weights) / weights.sum()
    return np.asarray(logit(shares[1:]) if len(shares) == 2 else np.log(shares) - np.log(shares).mean())


def _uses_entropy(params: dict[str, Any]) -> bool:
    return params["criterion"] in ("entropy", "log_loss")


def _is_random(step: Step) -> bool:
    return step.params.get("splitter") == "random" or type(step.template).__name__.startswith("ExtraTrees")


def _rules(step: Step, fold: Fold, columns: Columns) -> Rules:
    params, (p, n) = step.params, columns.ranks.shape
    return Rules(
        min_leaf=_rows(params["min_samples_leaf"], n),
        min_weight_share=float(params["min_weight_fraction_leaf"]),
        max_features=_n_features(params["max_features"], p),
        max_leaves=int(params["max_leaf_nodes"] or 0),
        random=_is_random(step),
        entropy=_uses_entropy(params),
        whole_weights=fold.is_unweighted(params.get("class_weight")),
        rate=float(params.get("learning_rate", 0)),
        classes=step.classifies,
        seed=int(params["random_state"] or 0),
    )


def _table_of(slots: dict[tuple[Any, ...], int]) -> np.ndarray:
    """Some cuts, led by one that cuts no more than any of them."""
    depths, min_splits, min_gains, alphas = zip(*slots, strict=True)
    loosest = max(depths), min(min_splits), min(min_gains), max(alphas), 0
    return np.array([loosest, *((*cut, slot) for cut, slot in slots.items())], CUT)


def _rows(size: Any, n: int) -> int:
    return int(size) if isinstance(size, Integral) else math.ceil(size * n)


def _n_features(size: Any, p: int) -> int:
    if isinstance(size, str):
        return max(int(math.sqrt(p) if size == "sqrt" else math.log2(p)), 1)
    return p if size is None else int(size) if isinstance(size, Integral) else max(int(size * p), 1)


def _cut(params: dict[str, Any], n: int, min_leaf: int, unit: float) -> tuple[Any, ...]:
    min_split = max(_rows(params["min_samples_split"], n), 2 * min_leaf)
    return (
        min(params["max_depth"] or n, n),
        min_split,
        unit * params["min_impurity_decrease"],
        unit * params["ccp_alpha"],
    )


FITTERS = (Grown(), GrownForest(), GrownBoosting())

"""Which settings should ``portfolio()`` try first? It orders a pool by worth to a blend, on the tuning sets alone.

The two lists that it prints are those of ``atsf/presets/starts.py``.
"""

from typing import Any

import numpy as np
import pandas as pd

from atsf import ATSFSearchCV, portfolio
from atsf.core.blending import Blending
from atsf.core.metrics import Truth
from atsf.presets.families import EXTRAS, families
from benchmarks.harness import Options
from benchmarks.runs import Case
from benchmarks.suite import TUNING
from benchmarks.systems import frames

_LENGTH, _MOST_HELD, _SMALL = 14, 5000, 500
_KINDS = {"histogram boosting": "lightgbm", "extra trees": "forest", "linear on ranks": "linear"}
_OVERHEAD = 0.15  # seconds that any candidate costs, beside its fits


def _settings(family: str, names: str, *values: tuple[Any, ...]) -> list[tuple[str, dict[str, Any]]]:
    return [(family, dict(zip(names.split(), own, strict=True))) for own in values]


POOL = [
    *_settings(
        "lightgbm",
        "learning_rate num_leaves min_child_samples colsample_bytree subsample reg_lambda extra_trees",
        (0.1, 4, 20, 0.5, 0.8, 1.0, False),
        (0.1, 6, 5, 0.3, 0.7, 10.0, True),
        (0.06, 12, 20, 0.4, 0.8, 1.0, False),
        (0.1, 16, 5, 0.7, 1.0, 3.0, True),
        (0.06, 31, 10, 0.6, 0.8, 3.0, False),
        (0.1, 48, 3, 0.8, 0.9, 1.0, True),
        (0.04, 24, 5, 0.2, 0.7, 1.0, False),
        (0.06, 96, 5, 0.5, 0.8, 1.0, False),
    ),
    *_settings(
        "catboost", "learning_rate depth l2_leaf_reg rsm", (0.15, 4, 3.0, 0.5), (0.1, 6, 3.0, 0.3), (0.12, 7, 5.0, 0.8)
    ),
    *_settings(
        "histogram boosting",
        "learning_rate max_leaf_nodes min_samples_leaf max_features l2_regularization",
        (0.15, 4, 20, 0.3, 1.0),
        (0.1, 12, 10, 0.2, 3.0),
        (0.1, 31, 10, 0.4, 1.0),
    ),
    *_settings("extra trees", "max_features min_samples_leaf", (0.3, 1), (0.7, 1), (0.5, 5)),
    *_settings("forest", "max_features min_samples_leaf", (0.2, 1), (0.3, 8)),
    *_settings("linear", "alpha", (1.0,), (30.0,)),
    *_settings("linear on ranks", "alpha", (0.3,), (5.0,)),
    *_settings("kernel", "encode__gamma alpha", (None, 0.05), (None, 0.5), (0.01, 0.02), (0.15, 0.02)),
    *_settings("network", "hidden_layer_sizes alpha", ((32,), 0.3), ((128,), 0.01), ((128,), 1.0), ((64, 64), 0.1)),
]


def _fit(start: int, dataset: str, seed: int, rows: int) -> tuple[np.ndarray, np.ndarray, float]:
    """One setting's answers on a set's held rows, their targets, and the seconds of its fit."""
    data, (family, params) = frames(dataset, seed), POOL[start]
    numbers, n = data.y.dtype.kind == "f", int(0.8 * min(rows, len(data.y)))
    X, y = pd.concat([data.X, data.X_test])[: n + _MOST_HELD], np.concatenate([data.y, data.y_test])[: n + _MOST_HELD]
    known, pipeline = families(numbers)[family], portfolio("regression" if numbers else "classification")[0]
    known = known._replace(encode="passthrough") if family == "catboost" else known  # so that it runs on every set
    search = ATSFSearchCV(pipeline, [known.branch(params), known.branch()], n_iter=1, refit=False, random_state=seed)
    search.set_params(
        scoring="neg_root_mean_squared_error" if numbers else "neg_log_loss", sacrificial=(), subsample=None
    )
    search.set_params(cv=[(np.arange(n), np.arange(n, len(y)))], max_time=60).fit(X, y)
    own, truth = search.front_._oof.finalists[0], search.front_._oof.rows.truth
    return own.predicted if numbers else own.response, truth.y, search.cv_results_["mean_fit_time"][0]


class _Problem:
    """One set's answers. Weights are chosen on a third of its held rows, and scored on the others."""

    def __init__(self, n_starts: int, dataset: str, seed: int, rows: int) -> None:
        outputs, targets, self.seconds = zip(*(_fit(i, dataset, seed, rows) for i in range(n_starts)), strict=True)
        self.outputs, self.y, self.numbers = np.array(outputs), targets[0], targets[0].dtype.kind == "f"
        truth = Truth(self.y[::3], np.ones(len(self.y[::3])), 0 if self.numbers else int(self.y.max()) + 1)
        self.blending = Blending(truth, list(self.outputs[:, ::3]), "r2" if self.numbers else "neg_log_loss")

    def loss(self, chosen: list[int]) -> float:
        """The logarithm of the loss of the blend of some settings."""
        scored, weights = (
            np.arange(len(self.y)) % 3 > 0,
            self.blending.weights(np.isin(range(len(self.outputs)), chosen)),
        )
        mixed, y = np.tensordot(weights, self.outputs, 1)[scored], self.y[scored]
        if self.numbers:
            return float(np.log(np.mean((mixed - y) ** 2)) / 2)
        own = mixed[np.arange(len(y)), y] if mixed.ndim == 2 else np.where(y, mixed, 1 - mixed)
        return float(np.log(-np.log(own.clip(1e-15)).mean()))


def _kind(start: int) -> str:
    family = POOL[start][0]
    return _KINDS.get(family, family)


def _in_order(problems: list[_Problem], allowed: list[int]) -> list[Case]:
    """Each next setting is the one that gains most for the root of its time. The first is simply the best.

    Other data may favour any kind of model, so each kind gets one place before any gets a second. The first
    must suit every target, which CatBoost does not.
    """
    seconds, last = np.mean([p.seconds for p in problems], axis=0), np.inf
    lines: list[Case] = []
    chosen: list[int] = []
    for _ in range(min(_LENGTH, len(allowed))):
        new = [i for i in allowed if _kind(i) not in map(_kind, chosen)] or [i for i in allowed if i not in chosen]
        new = new if chosen else [i for i in new if POOL[i][0] != "catboost"]
        losses = {i: np.mean([p.loss([*chosen, i]) for p in problems]) for i in new}
        worth = {i: (last - loss) / np.sqrt(seconds[i] + _OVERHEAD) if chosen else -loss for i, loss in losses.items()}
        chosen.append(best := max(worth, key=worth.__getitem__))
        gain, last = 100 * (last - losses[best]) if lines else np.nan, float(losses[best])
        lines.append(
            {"family": POOL[best][0], "setting": str(POOL[best][1]), "gain, %": gain, "seconds": seconds[best]}
        )
    return lines


def _measure(sets: list[Case], n_starts: int) -> Case:
    """The answers are too large to store, so all fits make one run."""
    problems = [_Problem(n_starts, **case, rows=rows) for case in sets for rows in (10**9, _SMALL)]
    plain = [i for i in range(n_starts) if POOL[i][0] not in EXTRAS]
    return {"STARTS": _in_order(problems, list(range(n_starts))), "STARTS_WITHOUT_EXTRAS": _in_order(problems, plain)}


def run(options: Options) -> None:
    """Fit every setting of the pool once on each tuning set, whole and cut down to 500 rows."""
    sets = options.grid([name for kind in TUNING for name in kind], 1)[: 1 if options.quick else None]
    found = options.measure([{"sets": sets, "n_starts": 2 if options.quick else len(POOL)}], _measure).iloc[0]
    options.write({name: pd.DataFrame(found[name]) for name in ("STARTS", "STARTS_WITHOUT_EXTRAS")})

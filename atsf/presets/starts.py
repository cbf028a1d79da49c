"""The settings that ``portfolio()`` tries first, in order of worth. ``python -m benchmarks starts`` finds them."""

from typing import Any

type Start = tuple[str, dict[str, Any]]  # a family, and its parameters
STARTS: tuple[Start, ...] = (
    (
        "lightgbm",
        {
            "learning_rate": 0.1,
            "num_leaves": 16,
            "min_child_samples": 5,
            "colsample_bytree": 0.7,
            "subsample": 1.0,
            "reg_lambda": 3.0,
            "extra_trees": True,
        },
    ),
    ("catboost", {"learning_rate": 0.15, "depth": 4, "l2_leaf_reg": 3.0, "rsm": 0.5}),
    ("extra trees", {"max_features": 0.7, "min_samples_leaf": 1}),
    ("linear", {"alpha": 1.0}),
    ("network", {"hidden_layer_sizes": (64, 64), "alpha": 0.1}),
    ("kernel", {"encode__gamma": 0.15, "alpha": 0.02}),
    (
        "lightgbm",
        {
            "learning_rate": 0.06,
            "num_leaves": 12,
            "min_child_samples": 20,
            "colsample_bytree": 0.4,
            "subsample": 0.8,
            "reg_lambda": 1.0,
            "extra_trees": False,
        },
    ),
    ("linear on ranks", {"alpha": 5.0}),
    (
        "histogram boosting",
        {
            "learning_rate": 0.1,
            "max_leaf_nodes": 31,
            "min_samples_leaf": 10,
            "max_features": 0.4,
            "l2_regularization": 1.0,
        },
    ),
    ("kernel", {"encode__gamma": None, "alpha": 0.05}),
    ("catboost", {"learning_rate": 0.12, "depth": 7, "l2_leaf_reg": 5.0, "rsm": 0.8}),
    ("kernel", {"encode__gamma": 0.01, "alpha": 0.02}),
    (
        "lightgbm",
        {
            "learning_rate": 0.1,
            "num_leaves": 48,
            "min_child_samples": 3,
            "colsample_bytree": 0.8,
            "subsample": 0.9,
            "reg_lambda": 1.0,
            "extra_trees": True,
        },
    ),
    (
        "histogram boosting",
        {
            "learning_rate": 0.1,
            "max_leaf_nodes": 12,
            "min_samples_leaf": 10,
            "max_features": 0.2,
            "l2_regularization": 3.0,
        },
    ),
)
STARTS_WITHOUT_EXTRAS: tuple[Start, ...] = (
    (
        "histogram boosting",
        {
            "learning_rate": 0.1,
            "max_leaf_nodes": 12,
            "min_samples_leaf": 10,
            "max_features": 0.2,
            "l2_regularization": 3.0,
        },
    ),
    ("linear", {"alpha": 1.0}),
    ("extra trees", {"max_features": 0.7, "min_samples_leaf": 1}),
    ("network", {"hidden_layer_sizes": (64, 64), "alpha": 0.1}),
    ("kernel", {"encode__gamma": None, "alpha": 0.5}),
    ("linear on ranks", {"alpha": 5.0}),
    (
        "histogram boosting",
        {
            "learning_rate": 0.1,
            "max_leaf_nodes": 31,
            "min_samples_leaf": 10,
            "max_features": 0.4,
            "l2_regularization": 1.0,
        },
    ),
    ("linear on ranks", {"alpha": 0.3}),
    ("extra trees", {"max_features": 0.3, "min_samples_leaf": 1}),
    ("forest", {"max_features": 0.3, "min_samples_leaf": 8}),
    ("network", {"hidden_layer_sizes": (128,), "alpha": 0.01}),
    ("kernel", {"encode__gamma": 0.15, "alpha": 0.02}),
    ("extra trees", {"max_features": 0.5, "min_samples_leaf": 5}),
    ("linear", {"alpha": 30.0}),
)

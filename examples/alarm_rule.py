"""Tune a hand-written alarm rule on 500,000 rows, trying each candidate on 1% of them."""

from typing import Any

import numpy as np
from scipy.stats import loguniform, uniform

from atsf import optimize_roc


def encounters(n: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Noisy readings of distance, closing speed and height gap for pairs of drones, and which pairs came too close."""
    rng = np.random.default_rng(seed)
    true = np.column_stack([rng.uniform(0, 900, n), rng.uniform(1, 30, n), rng.exponential(40, n)])
    conflict = (true[:, 0] / true[:, 1] < 10) & (true[:, 2] < 15)
    return true + rng.normal(0, [40, 2, 6], (n, 3)), conflict


def alarm(params: dict[str, Any], rows: np.ndarray) -> np.ndarray:
    """Sound if two drones are at about one height, and near or closing fast."""
    distance, speed, gap = rows.T
    return (gap < params["gap"]) & (distance < params["near"] + params["seconds"] * speed)


space = {"gap": uniform(0, 60), "near": uniform(-100, 400), "seconds": loguniform(1, 40)}
front = optimize_roc(alarm, space, *encounters(500_000, 0), max_samples=1_500_000, subsample=0.01, random_state=0)
member = front.pick(min_sensitivity=0.95)
print(f"{len(front)} rules on the front. For 95% of conflicts: {member}")

rows, conflict = encounters(500_000, 1)
sounded = alarm(member.params, rows)
print(f"On new rows it catches {sounded[conflict].mean():.1%}, with {sounded[~conflict].mean():.1%} false alarms.")

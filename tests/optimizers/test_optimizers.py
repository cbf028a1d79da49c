import numpy as np
import pytest
from scipy.stats import uniform

from atsf import NSGA2, Annealing, EvolutionStrategy
from atsf.core.space import Space
from atsf.optimizers.base import Observations


def minimise(optimizer, beta=0.0):
    """Points asked for, on a bowl at 0.7 with a sacrificial pull to 0.1; points near 0 fail."""
    run = optimizer.start(Space({name: uniform() for name in "abcd"}), np.random.default_rng(0))
    asked = np.empty((0, 4))
    while len(asked) < 300:
        points = run.ask()
        assert ((points >= 0) & (points <= 1)).all()
        asked = np.vstack([asked, points])
        near, far = (((points - centre) ** 2).sum(axis=1, keepdims=True) for centre in (0.7, 0.1))
        best = asked[[((asked - 0.7) ** 2).sum(axis=1).argmin()]]
        failed = np.where(points[:, 0] < 0.05, np.inf, 0)
        run.tell(
            Observations(
                points, near, far[:, : int(beta > 0)], np.ones(len(points)), failed, beta, best, np.zeros((1, 1))
            )
        )
    return asked


@pytest.mark.parametrize("optimizer", [NSGA2(20, 10), Annealing(), EvolutionStrategy()], ids=repr)
def test_an_optimiser_closes_in(optimizer):
    distances = np.linalg.norm(minimise(optimizer) - 0.7, axis=1)
    assert distances.min() < 0.08 and np.median(distances[-50:]) < 0.25  # random points lie 0.7 away


def test_annealing_minimises_the_weighted_sum():
    np.testing.assert_allclose(minimise(Annealing(), beta=1.0)[-40:].mean(axis=0), 0.4, atol=0.06)

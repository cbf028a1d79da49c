from functools import partial

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.stats import uniform

from atsf import NSGA2, Annealing, EvolutionStrategy
from atsf.core.space import Space
from atsf.optimizers.base import History, Observations
from atsf.optimizers.surrogate import Surrogate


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
        run.tell(Observations(points, near, far[:, : int(beta > 0)], failed, beta, best, np.zeros((1, 1))))
    return asked


@pytest.mark.parametrize("optimizer", [NSGA2(20, 10), Annealing(), EvolutionStrategy()], ids=repr)
def test_an_optimiser_closes_in(optimizer):
    distances = np.linalg.norm(minimise(optimizer) - 0.7, axis=1)
    assert distances.min() < 0.08 and np.median(distances[-50:]) < 0.25  # random points lie 0.7 away


def test_annealing_minimises_the_weighted_sum():
    np.testing.assert_allclose(minimise(Annealing(), beta=1.0)[-40:].mean(axis=0), 0.4, atol=0.06)


@pytest.mark.parametrize("optimizer", [NSGA2(), Annealing()], ids=repr)
def test_screening_by_the_history_closes_in_sooner_on_many_parameters(optimizer):
    def best_loss(seed, screened):
        rng, space = np.random.default_rng(seed), Space({name: uniform() for name in "abcdefghij"})
        run, asked = optimizer.start(space, rng), np.empty((0, 10))
        while len(asked) < 64:
            asked = np.vstack([asked, points := run.ask()])
            losses, n = (asked - 0.7) ** 2 @ 0.6 ** np.arange(10), len(points)
            history = partial(History, asked, losses, np.ones(len(asked)), None) if screened else None
            run.tell(Observations(points, losses[-n:, None], np.zeros((n, 0)), np.zeros(n), 0.0, asked, asked, history))
        return losses.min()

    assert np.mean([np.log(best_loss(seed, True) / best_loss(seed, False)) for seed in range(6)]) < np.log(0.85)


def test_the_surrogates_gradient_is_that_of_its_misfit():
    points, surrogate = np.random.default_rng(0).random((20, 4)), Surrogate(np.array([False, True, False, False]))
    data = surrogate._gaps(points, points), points[:, 0] - 0.5, 1 + points[:, 1]
    numeric = approx_fprime(surrogate.usual + 0.3, lambda scales: surrogate._misfit(scales, *data)[0])
    np.testing.assert_allclose(surrogate._misfit(surrogate.usual + 0.3, *data)[1], numeric, atol=1e-4)


def test_among_equally_good_points_the_surrogate_prefers_cheap_ones():
    rng, space = np.random.default_rng(0), Space({name: uniform() for name in "abcd"})
    points, pool = space.sample(64, rng), rng.random((300, 4))
    history = History(points, (points[:, 0] - 0.5) ** 2, np.ones(64), np.exp(6 * points[:, 1]))
    assert Surrogate(space.categorical).choose(pool, 6, history)[:, 1].mean() < 0.4
    free = Surrogate(space.categorical).choose(pool, 6, history._replace(seconds=None))
    assert free[:, 1].mean() > 0.4

"""A Gaussian process of the results so far. It only screens what an optimiser proposes."""

import numpy as np
from scipy import linalg, optimize
from scipy.special import ndtri
from scipy.stats import rankdata

from atsf.core.space import Space
from atsf.optimizers.base import History

_FEWEST_DIMS, _MOST_DIMS = 4, 40
_MOST_POINTS = 160  # the best half and the latest half; the time grows with the cube
_OPTIMISM = 1.0  # in standard deviations of the prediction
_PRICE = 0.15  # of a fit that takes e times as long, in standard deviations of the results
_STEPS = 12  # of L-BFGS on the scales, from where the last generation left them
_PRIOR = 1.0  # the spread of the logarithms of the scales


class Surrogate:
    """Learns the ranks of the losses, so that a few terrible candidates do not set the scale."""

    def __init__(self, categorical: np.ndarray) -> None:
        self.categorical = categorical
        self.usual = np.log([*np.full(len(categorical), 4 / len(categorical)), 1.0, 0.1])  # relevances, signal, noise
        self.scales = self.usual

    @classmethod
    def for_space(cls, space: Space) -> Surrogate | None:
        """None where it does not help: on a few parameters every strategy ties, and branches share no coordinates."""
        suited = _FEWEST_DIMS <= space.n_dims <= _MOST_DIMS and len(space.branches) == 1 and not space.unbounded.any()
        return cls(space.categorical) if suited else None

    def choose(self, pool: np.ndarray, n: int, history: History) -> np.ndarray:
        """The ``n`` most promising points of a pool. Each that is chosen makes those near it less so."""
        latest = np.arange(len(history.points))[-_MOST_POINTS // 2 :]
        kept = np.union1d(np.argsort(history.losses, kind="stable")[: _MOST_POINTS // 2], latest)
        points, ranks = history.points[kept], ndtri((rankdata(history.losses[kept]) - 0.5) / len(kept))
        gaps, doubts = self._gaps(points, points), 1 / np.sqrt(np.maximum(history.completeness[kept], 0.05))
        bounds = optimize.Bounds(self.usual - 5, self.usual + 4)
        self.scales = optimize.minimize(
            self._misfit,
            self.scales,
            (gaps, ranks, doubts),
            "L-BFGS-B",
            True,
            bounds=bounds,
            options={"maxfun": _STEPS},
        ).x
        relevances, (signal, noise) = np.exp(self.scales[:-2]), np.exp(self.scales[-2:])
        root = linalg.cholesky(signal * _matern(gaps @ relevances)[0] + np.diag(noise * doubts), lower=True)
        shared = linalg.solve_triangular(root, signal * _matern(self._gaps(points, pool) @ relevances)[0], lower=True)
        values = ranks
        if history.seconds is not None:
            costs = np.log(np.maximum(history.seconds[kept], 1e-6))
            values = ranks + _PRICE * (costs - costs.mean())
        means, chosen = linalg.solve_triangular(root, values, lower=True) @ shared, []
        for _ in range(n):
            variances = np.maximum(signal - (shared**2).sum(axis=0), 0)
            chosen.append(best := int(np.argmin(means - _OPTIMISM * np.sqrt(variances))))
            with_best = signal * _matern(self._gaps(pool[[best]], pool) @ relevances)[0][0] - shared[:, best] @ shared
            shared, means[best] = np.vstack([shared, with_best / np.sqrt(variances[best] + noise)]), np.inf
        return pool[chosen]

    def _gaps(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """Squared differences along each coordinate. Those among unordered values count for more."""
        gaps = (a[:, None] - b) ** 2
        gaps[..., self.categorical] *= 4
        return np.asarray(gaps)

    def _misfit(
        self, scales: np.ndarray, gaps: np.ndarray, ranks: np.ndarray, doubts: np.ndarray
    ) -> tuple[float, np.ndarray]:
        """Minus the logarithm of the scales' posterior, and its gradient (Rasmussen and Williams 2006, eq. 5.9)."""
        relevances, (signal, noise) = np.exp(scales[:-2]), np.exp(scales[-2:])
        kernel, slope = _matern(gaps @ relevances)
        factor = linalg.cho_factor(signal * kernel + np.diag(noise * doubts), check_finite=False)
        inverse = linalg.cho_solve(factor, np.eye(len(ranks)), check_finite=False)
        weights, offsets = inverse @ ranks, (scales - self.usual) / _PRIOR
        pull = (inverse - np.outer(weights, weights)) / 2
        by_relevance = signal * relevances * np.tensordot(pull * slope, gaps)
        gradient = np.array([*by_relevance, signal * (pull * kernel).sum(), noise * pull.diagonal() @ doubts])
        return ranks @ weights / 2 + np.log(
            factor[0].diagonal()
        ).sum() + offsets @ offsets / 2, gradient + offsets / _PRIOR


def _matern(squared: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Matérn's kernel of order 5/2 at squared distances, and its derivative by them."""
    distance = np.sqrt(5 * squared)
    decay = np.exp(-distance)
    return (1 + distance + distance**2 / 3) * decay, -5 / 6 * (1 + distance) * decay

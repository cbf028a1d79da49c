import numpy as np
import pytest

from atsf.core.drift import Drift

USUAL = np.random.default_rng(0).normal(size=300)


def test_a_scale_that_grows_with_the_rows_is_carried_on():
    drift = Drift.between(USUAL / 2, USUAL, in_odds=False, steps=np.log2(1.25))
    assert drift.apply(np.array([-1.0, 0, 1])) == pytest.approx([-1.25, 0, 1.25], abs=0.01)


@pytest.mark.parametrize("scale", [0.1, 1, 30])
def test_a_smaller_fit_that_merely_fell_otherwise_moves_no_threshold(scale):
    fewer = scale * (np.random.default_rng(1).normal(size=300) + USUAL / 2) - 20
    assert Drift.between(fewer, USUAL, False, np.log2(1.25)).apply(np.zeros(1)) == pytest.approx(0, abs=0.15)

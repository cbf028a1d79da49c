import numpy as np
import pytest
from scipy.stats import ttest_rel

from atsf.core.paired import PairedScores


def test_the_paired_probability_is_that_of_a_paired_t_test():
    rows = np.random.default_rng(0).normal(size=(2, 8))
    found = PairedScores(np.vstack([rows, rows[0]]), np.ones(8)).no_worse(slack=0)
    assert found[0, 1] == pytest.approx(ttest_rel(*rows, alternative="less").pvalue)
    assert found[0, 2] == found[2, 0] == 1  # a tie is no worse

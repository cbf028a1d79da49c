"""The archive on cases worked by hand from Fieldsend and Everson's equations."""

import math

import numpy as np
import pytest

from atsf import Archive
from atsf.core.archive import dominance, non_dominated


def test_probability_of_dominance():
    # Variances (eq. 14): 0.2 * 0.8 / 100 + 0.3 * 0.7 / 100 = 0.0037, and 0.1 * 0.9 / 50 + 0.2 * 0.8 / 200 = 0.0026.
    # So m (eq. 18) is 1.6440 and 1.9612, the terms (eq. 17) are 0.94991 and 0.97507, and their product is 0.92623.
    assert dominance([0.2, 0.1], [100, 50], [0.3, 0.2], [100, 200]) == pytest.approx(0.92623, abs=1e-5)
    assert dominance([0.2, 0.1], 100, [0.2, 0.1], 30) == 0.25
    assert 0.5 < dominance([0.0], 5, [1.0], 1) < 1  # rates of 0 and 1 are not certain


@pytest.mark.parametrize("rule, held", [("single", "abcde"), ("total", "abcd")])
def test_only_the_total_rule_adds_up_small_probabilities(rule, held):
    archive = Archive(0.2, rule)
    for name in "abcde":  # equal entries dominate each other with 1/4, and four of those exceed 0.8
        archive.add(name, [0.2, 0.2], 100)
    assert "".join(archive) == held


@pytest.mark.parametrize("rule, held", [("single", "abce"), ("total", "e")])
def test_a_newcomer_evicts_by_each_rule(rule, held):
    archive = Archive(0.2, rule)
    for name in "abc":
        archive.add(name, [0.3, 0.3], 100)
    assert archive.add("e", [0.26, 0.26], 100)  # dominates each with 0.54, beside 0.5 from its two equals
    assert "".join(archive) == held
    assert archive.add("f", [0.05, 0.05], 100) and list(archive) == ["f"] and archive.rates.tolist() == [[0.05, 0.05]]


def test_exact_rates_give_the_plain_pareto_set():
    points, archive = np.random.default_rng(0).random((200, 2)), Archive()
    for i, point in enumerate(points):
        archive.add(i, point, math.inf)
    order = np.argsort(points[:, 0])
    staircase = order[points[order, 1] == np.minimum.accumulate(points[order, 1])]
    assert list(archive) == sorted(staircase) == np.flatnonzero(non_dominated(points)).tolist()


@pytest.mark.parametrize("rates, sizes", [([1.5], 10), ([np.nan], 10), ([0.1], 0)])
def test_bad_entries_are_refused(rates, sizes):
    with pytest.raises(ValueError, match="not valid"):
        Archive().add("a", rates, sizes)

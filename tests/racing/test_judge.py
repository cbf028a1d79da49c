"""Tables of scores in, and survivors out."""

import numpy as np
import pytest

from atsf.core.paired import PairedScores
from atsf.racing.judge import Field, Policy, Reason, judge
from atsf.racing.penalty import tie_penalties
from atsf.racing.rungs import build_rungs
from atsf.racing.screening import contenders, depth, probes

N = 400


def behind(*deficits, shared=0.0):
    """Candidates that trail a leader by so many paired standard errors. ``shared`` is noise that all of them have."""
    rows = np.zeros((len(deficits) + 1, N))
    for i, deficit in enumerate(deficits, start=1):
        noise = np.random.default_rng(i).choice([-1.0, 1.0], N)
        rows[i] = (noise - noise.mean()) / noise.std(ddof=1) - deficit / np.sqrt(N)
    return PairedScores(rows + shared * np.resize([-1, 1], N), np.ones(N))


def ruling(main, *others, memorization=None, policy=None, **more):
    memorization = np.zeros(len(main.sums)) if memorization is None else np.array(memorization)
    return judge(Field([main, *others], memorization, **more), policy or Policy(0.8))


@pytest.mark.parametrize("probability, survivors", [(0.6, {0, 1}), (0.8, {0, 1, 2}), (0.95, {0, 1, 2, 3})])
def test_a_candidate_stops_once_it_is_behind_with_the_given_probability(probability, survivors):
    found = ruling(behind(0.1, 0.7, 1.4, 5), policy=Policy(probability))
    assert found.survivors == dict.fromkeys(survivors, Reason.UNDOMINATED)
    assert found.order == [0, 1, 2, 3, 4]
    np.testing.assert_allclose(found.shortfalls[1:], np.array([0.1, 0.7, 1.4, 5]) / 20)


def test_a_deficit_that_is_tiny_beside_the_scores_own_error_is_a_tie():
    assert set(ruling(behind(0.1, shared=20)).survivors) == {0}
    assert set(ruling(behind(0.1, shared=20), done=0.04).survivors) == {0, 1}


def test_the_best_on_another_axis_goes_on():
    assert set(ruling(behind(5, 6), behind(5, -5)).survivors) == {0, 2}


@pytest.mark.parametrize("tolerance, survivors", [(0, {0, 1, 3}), (0.05, {0, 3})])
def test_only_one_that_memorises_no_more_can_stop_a_candidate(tolerance, survivors):
    policy = Policy(0.8, tolerance=tolerance)
    assert set(ruling(behind(5, 9, 14), memorization=[0.5, 0.48, 0.49, 0.1], policy=policy).survivors) == survivors


def test_of_equal_candidates_the_one_that_memorises_less_leads():
    same = PairedScores(np.tile(behind(1).sums[1], (2, 1)), np.ones(N))
    assert ruling(same, memorization=[0.9, 0.2]).undominated == [1]


def test_each_other_reason_to_go_on():
    field, policy = behind(1.0, 1.2, 1.5, 1.7, 4, 5, 6), Policy(0.8, fewest=2, close=3)
    found = ruling(field, policy=policy, families="aaaabcaa", protected=[7]).survivors
    assert found == {0: Reason.UNDOMINATED, 1: Reason.LEADING, 2: Reason.CLOSE, 4: Reason.FAMILY, 7: Reason.PROTECTED}
    assert set(ruling(field, policy=Policy(0.8, close=8)).survivors) == {0, 1, 2, 3, 4}


def test_a_fixed_weight_reorders_the_field():
    assert ruling(behind(1), penalties=np.array([0.1, 0.0])).order == [1, 0]


@pytest.mark.parametrize("swing, survivors", [(0.01, {0}), (0.5, {0, 1})])
def test_a_lead_is_not_sure_where_the_fits_vary_from_split_to_split(swing, survivors):
    by_split = np.array([[0, 0, 0], [swing, 0, -swing]]) - [[0], [0.25]]
    assert set(ruling(behind(5), policy=Policy(0.8, close=2), by_split=by_split).survivors) == survivors


@pytest.mark.parametrize(
    "deficit, memorization, loss, winner",
    [
        (0.4, [1.0, 0.1], None, 1),
        (0.6, [1.0, 0.1], None, 0),  # no tie
        (0.4, [1.0, 0.1], 1, 0),
        (0.2, [1.0, 0.1], 1, 1),
        (0.2, [1.0, 0.1], 1e-4, 0),  # a tie for its standard error, but too large a share of the loss
        (0.4, [0.5, 0.3], None, 0),  # too little saved for so wide a tie
        (0.1, [0.5, 0.3], None, 1),
        (0.01, [0.5, 0.47], None, 0),
        (0.01, [0.1, 1.0], None, 0),
    ],
)
def test_the_penalty_decides_only_ties(deficit, memorization, loss, winner):
    paired = behind(deficit, shared=30)
    paired = paired._replace(sums=paired.sums / 100)
    assert np.argmax(paired.means - tie_penalties(paired, np.array(memorization), loss)) == winner


def test_one_outlier_does_not_turn_a_clear_lead_into_a_tie():
    paired = behind(6)
    paired.sums[1, 0] += 110  # which leaves a lead of a tenth of a standard error
    assert paired.means.argmax() == 0 and not tie_penalties(paired, np.array([1.0, 0.0]), 1e9).any()


def test_a_queue_is_probed_to_its_end_and_followed_twice_as_far_as_its_last_contender():
    assert probes(41) == {0, 1, 2, 10, 20, 30, 40}
    assert (depth([0, 1]), depth([0, 10])) == (5, 23)
    assert contenders(behind(0.5, 1.2, 0.0), 0.8).tolist() == [True, True, False, True]


@pytest.mark.parametrize(
    "sizes, order, shares",
    [([399, 400, 400], [0, 1, 2], []), ([100, 200, 300], [2, 1, 0], []), ([8000, 16_000], [1, 0], [1 / 16, 1 / 4])],
)
def test_the_largest_splits_come_first(sizes, order, shares):
    rungs = build_rungs(sizes, True, "auto", screen=True)
    assert [rung.new[0].split for rung in rungs.splits] == order
    assert list(rungs.subsamples) == [(order[0], share) for share in shares]

"""Choices among finalists whose responses are written out."""

import numpy as np
import pytest
from sklearn.model_selection import RepeatedStratifiedKFold
from sklearn.svm import SVC, LinearSVC

from atsf import ATSFSearchCV, Goal
from atsf.core.metrics import Truth
from atsf.problem.target import Classes
from atsf.selection.choice import Choice, choose
from atsf.selection.estimate import estimate_choice
from atsf.selection.out_of_fold import OutOfFold, OwnMetric
from atsf.selection.scored_rows import Finalist, ScoredRows
from tests.helpers import SVM_SPACE

Y = np.repeat([0, 1], 100)


def ranking(clean, mixed):
    """On top are ``clean`` positives, then ``mixed`` negatives, and then the other positives."""
    response = np.where(Y, 2.0, 0.0)
    response[:mixed], response[100 : 100 + clean] = 3, 4
    return response


def out_of_fold(*responses):
    rows = ScoredRows(Classes(np.arange(2), True), Truth(Y, np.ones(200), 2), np.arange(200), 200, Y, False, 1.0, 0)
    finalists = [Finalist({}, (r > 1).view(np.uint8), r, "decision_function") for r in responses]
    return OutOfFold(
        rows,
        finalists,
        {"score": OwnMetric("accuracy", rows.paired(rows.view_of("accuracy"), [f.predicted for f in finalists]))},
    )


# Their AUCs fall from first to last, while the positives that they find with no false alarm rise.
FINALISTS = out_of_fold(ranking(0, 10), ranking(10, 15), ranking(30, 25), ranking(60, 60))


@pytest.mark.parametrize(
    "goal, finalist",
    [
        (Goal(fn_cost=9), 0),
        (Goal(fp_cost=99), 2),  # the last would be cheaper, but only the best three by AUC compete
        (Goal(min_precision=1, min_sensitivity=0.5, confidence=None), 3),  # unless none of them meets the floors
    ],
)
def test_the_shortlist(goal, finalist):
    assert choose(FINALISTS, FINALISTS.rule(goal)).finalist == finalist


def test_floors_share_the_confidence():
    two, one = Goal(min_sensitivity=0.9, min_specificity=0.5), Goal(min_sensitivity=0.9, confidence=0.95)
    needs = [goal.rows_needed("sensitivity") for goal in (two, one, Goal(min_sensitivity=0.9))]
    assert needs[0] == needs[1] > needs[2]


def test_repeated_splits_add_no_rows_to_a_floor(binary):
    search = ATSFSearchCV(LinearSVC(), {"C": [1]}, cv=RepeatedStratifiedKFold(n_splits=3, n_repeats=4)).fit(*binary)
    with pytest.raises(ValueError, match=f"there are {binary[1].sum()} independent"):
        search.front_.pick(min_sensitivity=0.99)


def test_dropped_candidates_compete_in_the_estimate():
    rng = np.random.default_rng(0)
    search = ATSFSearchCV(SVC(), SVM_SPACE, refit=False, random_state=0).fit(rng.normal(size=(120, 6)), Y[40:160])
    oof = search.front_._oof
    assert len(oof.rivals) == np.sum(search.cv_results_["status"] == "dropped")
    alone = OutOfFold(oof.rows, oof.finalists, oof.metrics)
    assert estimate_choice(alone, alone.rule(Goal()), Choice(0))["score"].score > search.estimate_.score

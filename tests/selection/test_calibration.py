"""``calibrate=True``, and a model's table and pictures."""

import numpy as np
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.metrics import precision_score
from sklearn.model_selection import GroupKFold, RepeatedKFold, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import LinearSVC, LinearSVR

from atsf import ATSFSearchCV, Goal


@pytest.mark.parametrize("data", ["binary", "multiclass"])
def test_a_calibrated_winner_is_scikit_learns(data, request):
    X, y = request.getfixturevalue(data)
    search = ATSFSearchCV(LinearSVC(), {"C": [0.01, 1]}, calibrate=True).fit(X, y)
    theirs = CalibratedClassifierCV(LinearSVC(**search.best_params_)).fit(X, y)
    np.testing.assert_allclose(search.predict_proba(X), theirs.predict_proba(X))
    table = search.best_member_.predictions()
    assert search.best_member_.metrics["score"] == pytest.approx(np.mean(table.truth == table.prediction))


def test_a_calibrated_threshold_is_a_risk_and_groups_stay_whole(binary):
    (X, y), groups = binary, np.arange(240) // 4
    search = ATSFSearchCV(LinearSVC(), {"C": [1e-3]}, calibrate=True, goal=Goal(fn_cost=3), cv=GroupKFold())
    assert search.fit(X, y, groups=groups).best_member_.threshold == pytest.approx(1 / 4, abs=0.12)
    assert ((search.predict_proba(X)[:, 1] >= search.best_member_.threshold) == search.predict(X)).all()
    assert not any(np.isin(groups[test], groups[train]).any() for train, test in search.best_estimator_.estimator.cv)


def test_what_cannot_be_calibrated_is_refused(binary):
    with pytest.raises(ValueError, match="needs a classifier"):
        ATSFSearchCV(LinearSVR(), {}, calibrate=True).fit(*binary)
    with pytest.raises(ValueError, match="margins, not probabilities"):
        ATSFSearchCV(LinearSVC(), {}).fit(*binary).best_member_.plot_calibration()


def test_the_table_has_each_scored_row_and_the_pictures_draw_it(binary):
    X, y = binary
    member = ATSFSearchCV(GaussianNB(), {}).fit(X, y).best_member_
    table = member.predictions()
    assert list(table) == ["row", "split", "truth", "prediction", "score"]
    np.testing.assert_allclose(table.score, cross_val_predict(GaussianNB(), X, y, method="predict_proba")[:, 1])
    promised, found = member.plot_calibration().containers[0][0].get_data()
    assert (promised.mean(), found.mean()) == pytest.approx((table.score.mean(), y.mean()), abs=0.01)
    assert member.plot_precision_recall().collections[-1].get_offsets()[0, 1] == precision_score(y, table.prediction)
    twice = ATSFSearchCV(GaussianNB(), {}, cv=RepeatedKFold(n_repeats=2)).fit(X, y).best_member_.predictions()
    assert list(twice.row) == list(np.repeat(range(240), 2))

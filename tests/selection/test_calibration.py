"""``calibrate=True``, and a model's table and pictures."""

import numpy as np
import pytest
from sklearn import config_context
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_classification
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import precision_score
from sklearn.model_selection import GroupKFold, RepeatedKFold, RepeatedStratifiedKFold, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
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


def test_one_class_among_many_is_calibrated_on_whole_groups(multiclass):
    (X, y), groups = multiclass, np.arange(len(multiclass[1])) // 4
    settings = {"calibrate": True, "goal": Goal(fn_cost=3), "pos_label": y[0], "cv": GroupKFold()}
    search = ATSFSearchCV(LinearSVC(), {"C": [1e-3]}, **settings).fit(X, y, groups=groups)
    shares = search.predict_proba(X)[:, list(search.classes_).index(y[0])]
    assert ((shares >= search.best_member_.threshold) == (search.predict(X) == y[0])).all()


def test_calibration_keeps_copies_together_where_they_flatter_the_model(binary):
    order = np.random.default_rng(0).permutation(480) % 240
    for model, flattered in (KNeighborsClassifier(1), True), (GaussianNB(), False):
        X, y = binary[0][order], binary[1][order]
        folds = ATSFSearchCV(model, {}, calibrate=True, random_state=0).fit(X, y).best_estimator_.cv
        assert not any(np.isin(order[test], order[train]).any() for train, test in folds) if flattered else folds == 5


def test_a_calibrated_pick_from_rows_with_copies_needs_no_groups(binary):
    X, y = (np.concatenate([part, part]) for part in binary)
    member = ATSFSearchCV(LinearSVC(), {}, calibrate=True).fit(X, y).best_member_
    theirs = CalibratedClassifierCV(LinearSVC()).fit(X, y)
    assert member.make_estimator().fit(X, y).predict_proba(X) == pytest.approx(theirs.predict_proba(X), abs=1e-4)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("goal", [None, Goal(fn_cost=3)])
@pytest.mark.parametrize("way", ["pipeline", "routed"])
def test_weights_reach_the_calibration_as_well_as_the_model(binary, way, goal):
    (X, y), weights = binary, 1.0 + 4 * binary[1]
    theirs = CalibratedClassifierCV(LinearSVC()).fit(X, y, sample_weight=weights)
    with config_context(enable_metadata_routing=way == "routed"):
        model = make_pipeline(LinearSVC()) if way == "pipeline" else LinearSVC().set_fit_request(sample_weight=True)
        model = model if way == "pipeline" else model.set_score_request(sample_weight=True)
        search = ATSFSearchCV(model, {}, calibrate=True, goal=goal).fit(X, y, sample_weight=weights)
    assert search.predict_proba(X) == pytest.approx(theirs.predict_proba(X), abs=1e-4)


def test_an_alias_reaches_the_model_inside_a_threshold(binary):
    (X, y), weights = binary, 1.0 + 4 * binary[1]
    with config_context(enable_metadata_routing=True):
        model = LinearSVC().set_fit_request(sample_weight="importance").set_score_request(sample_weight=False)
        search = ATSFSearchCV(model, {}, goal=Goal(fn_cost=3)).fit(X, y, importance=weights)
    assert search.best_estimator_.estimator_.coef_ == pytest.approx(LinearSVC().fit(X, y, weights).coef_, abs=1e-4)


def test_out_of_fold_probabilities_have_the_shipped_models_tails():
    X, y = make_classification(3300, class_sep=3, flip_y=0, n_clusters_per_class=1, random_state=0)
    cv = RepeatedStratifiedKFold(n_repeats=2, random_state=0)
    search = ATSFSearchCV(LinearSVC(), {}, calibrate=True, cv=cv).fit(X[:300], y[:300])
    promised = search.best_member_.predictions().query("truth == 0").score.median()
    assert np.median(search.predict_proba(X[300:][y[300:] == 0])[:, 1]) == pytest.approx(promised, rel=0.5)


def test_weights_that_only_the_fit_asks_for_weigh_the_thresholds_calibration_too():
    X, y = make_classification(1500, class_sep=0.6, random_state=0)
    with config_context(enable_metadata_routing=True):
        model = LinearSVC().set_fit_request(sample_weight=True).set_score_request(sample_weight=False)
        search = ATSFSearchCV(model, {}, calibrate=True).fit(X, y, sample_weight=1.0 + 4 * y)
    assert search.best_member_.predictions().score.mean() == pytest.approx(
        search.predict_proba(X)[:, 1].mean(), abs=0.02
    )


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("model", [ExtraTreesClassifier(10, random_state=0), LogisticRegression(), LinearSVC()])
def test_out_of_fold_probabilities_pass_through_the_shipped_models_sigmoids(model, n_classes):
    X, y = make_classification(300, 6, n_informative=4, n_classes=n_classes, flip_y=0, random_state=0)
    kept = np.concatenate([np.flatnonzero(y == label)[:60] for label in range(n_classes)])  # whole fifths of each
    X, y, settings = X[kept], y[kept], {"calibrate": True, "race": None, "pos_label": 1}
    table = ATSFSearchCV(model, {}, **settings).fit(X, y).best_member_.predictions().query("split == 0")
    folds = CalibratedClassifierCV(model).fit(X, y).calibrated_classifiers_
    for fold in folds:
        fold.estimator = folds[0].estimator
    theirs = np.mean([fold.predict_proba(X[table.row])[:, 1] for fold in folds], axis=0)
    np.testing.assert_allclose(table.score, theirs, atol=0.01)

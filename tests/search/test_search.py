"""ATSFSearchCV beside GridSearchCV, and the promises of its results."""

import pickle
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from scipy.stats import loguniform, randint
from sklearn import config_context
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.datasets import make_multilabel_classification, make_regression
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.metrics import accuracy_score, f1_score, make_scorer, recall_score, roc_auc_score
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, LeaveOneOut, cross_val_predict, cross_validate
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

from atsf import NSGA2, ATSFSearchCV, Goal
from tests.helpers import SEEN, SVM_SPACE, TREE_SPACE, Spy, assert_same_search, numbered

TREE = DecisionTreeClassifier(random_state=0)
DEPTHS = {"max_depth": [1, 2, 4, 8], "min_samples_leaf": [1, 10]}


def assert_as_grid_search(estimator, grid, X, y=None, params=None, **settings):
    ours = ATSFSearchCV(estimator, grid, race=None, sacrificial=(), **settings).fit(X, y, **(params or {}))
    theirs = GridSearchCV(estimator, grid, **settings).fit(X, y, **(params or {}))
    assert theirs.cv_results_.keys() <= ours.cv_results_.keys()
    assert ours.cv_results_["params"] == theirs.cv_results_["params"]
    for key, column in theirs.cv_results_.items():
        if key.startswith(("split", "rank", "mean_test")):
            np.testing.assert_array_equal(ours.cv_results_[key], column, err_msg=key)
        elif "_test_" in key or "_train_" in key:
            np.testing.assert_allclose(ours.cv_results_[key], column, err_msg=key, atol=1e-12)
    assert ours.best_index_ == theirs.best_index_
    assert ours.best_score_ == getattr(theirs, "best_score_", ours.best_score_)
    assert not ours.refit or ours.score(X, y) == theirs.score(X, y)
    assert ours.summary()
    return ours


def both_scores(model, X, y):
    return {"leaves": -model.get_n_leaves(), "right": model.score(X, y)}


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"scoring": "roc_auc", "return_train_score": True},
        {"scoring": "neg_log_loss"},
        {"scoring": ["f1", "matthews_corrcoef"], "refit": "matthews_corrcoef"},
        {"scoring": {"a": "average_precision", "b": make_scorer(f1_score, average="macro")}, "refit": "b"},
        {"scoring": both_scores, "refit": "right"},
        {"scoring": lambda model, X, y: model.get_depth() % 3},
        {"refit": lambda results: 3},
    ],
)
def test_equals_grid_search_for_each_kind_of_scoring(binary, settings):
    assert_as_grid_search(TREE, DEPTHS, *binary, **settings)


def test_equals_grid_search_with_weights_and_groups(binary):
    rng = np.random.default_rng(0)
    params = {"sample_weight": rng.uniform(0.1, 3, 240), "groups": rng.integers(12, size=240)}
    assert_as_grid_search(TREE, DEPTHS, *binary, params=params, cv=GroupKFold(4))


def test_equals_grid_search_for_each_kind_of_target(multiclass):
    assert_as_grid_search(TREE, DEPTHS, *multiclass, scoring="f1_macro")
    assert_as_grid_search(TREE, DEPTHS, *make_multilabel_classification(100, random_state=0))
    for targets in (1, 3):
        data = make_regression(100, 5, n_targets=targets, noise=30, random_state=0)
        assert_as_grid_search(Ridge(), {"alpha": [0.1, 10, 100]}, *data)
    assert_as_grid_search(KMeans(n_init=1, random_state=0), {"n_clusters": [2, 3]}, multiclass[0])
    assert_as_grid_search(PCA(), {"n_components": [1, 3]}, multiclass[0])


def test_equals_grid_search_for_each_kind_of_input(binary):
    X, y = binary
    assert_as_grid_search(SVC(kernel="precomputed"), {"C": [0.01, 1]}, X @ X.T, y)
    texts = [" ".join(f"w{j}{value > 0}" for j, value in enumerate(row)) for row in X]
    text_grid = {"tfidfvectorizer__ngram_range": [(1, 1), (1, 2)], "multinomialnb__alpha": [0.1, 30]}
    assert_as_grid_search(make_pipeline(TfidfVectorizer(), MultinomialNB()), text_grid, texts, list(y))


def test_equals_grid_search_on_an_imbalanced_learn_pipeline(binary):
    imblearn = pytest.importorskip("imblearn", reason="its releases lag behind scikit-learn's", exc_type=ImportError)
    resampling = imblearn.pipeline.make_pipeline(imblearn.over_sampling.SMOTE(random_state=0), TREE)
    assert_as_grid_search(resampling, {"smote__k_neighbors": [1, 5]}, *binary)


@pytest.mark.parametrize("model, space", [(TREE, TREE_SPACE), (SVC(), SVM_SPACE)])
@pytest.mark.parametrize("container", [pd.DataFrame, pl.DataFrame, sparse.csr_array, np.ndarray.tolist])
def test_data_as_users_hold_it_gives_the_same_result(binary, container, model, space):
    X, y = binary
    search = ATSFSearchCV(model, space, n_iter=20, random_state=0)
    labels = pd.Series(np.array(["no", "yes"])[y], index=np.arange(240)[::-1])
    assert_same_search(clone(search).fit(X, y), clone(search).fit(container(X), labels))


@parametrize_with_checks(
    [
        ATSFSearchCV(model, {"alpha": [0.1, 1.0]}, cv=2, error_score="raise", random_state=0)
        for model in (Ridge(), RidgeClassifier())
    ],
    expected_failed_checks=lambda _: {"check_supervised_y_2d": "as for GridSearchCV"},
)
@pytest.mark.filterwarnings("ignore")
def test_estimator_checks(estimator, check):
    check(estimator)


def test_routing_reaches_the_splitter_the_fit_and_the_scorer_when_nested(binary):
    X, y = numbered(binary[0]), binary[1]
    weights, groups = 1.0 + np.arange(240) % 5, np.arange(240) % 12
    with config_context(enable_metadata_routing=True):
        model = Spy().set_fit_request(sample_weight=True)
        scorer = make_scorer(accuracy_score).set_score_request(sample_weight=True)
        settings = {"cv": GroupKFold(3), "scoring": scorer}
        nested = {"cv": GroupKFold(2), "params": {"groups": groups, "sample_weight": weights}}
        ours = cross_validate(
            ATSFSearchCV(model, {"depth": [1, 3]}, race=None, sacrificial=(), **settings), X, y, **nested
        )
        records = list(SEEN)
        theirs = cross_validate(GridSearchCV(model, {"depth": [1, 3]}, **settings), X, y, **nested)
    np.testing.assert_array_equal(ours["test_score"], theirs["test_score"])
    for record in records:
        np.testing.assert_array_equal(record["w"], weights[record["train"]])
        assert not set(groups[record["train"]]) & set(groups[record["test"]])


@pytest.mark.parametrize("optimizer", ["nsga2", "annealing", "evolution_strategy", NSGA2(8, 4)])
def test_a_seed_fixes_the_result_and_leaves_global_state_alone(binary, optimizer):
    state = np.random.get_state()[1].copy(), np.random.get_state()[2]
    model = DecisionTreeClassifier(max_features=2)
    search = ATSFSearchCV(model, TREE_SPACE, cv=KFold(shuffle=True), optimizer=optimizer, n_iter=45, random_state=3)
    first, second = clone(search).fit(*binary), clone(search).set_params(n_jobs=2).fit(*binary)
    assert_same_search(first, second)
    np.testing.assert_array_equal(first.predict(binary[0]), second.predict(binary[0]))
    assert len({tuple(p.items()) for p in first.cv_results_["params"]}) == 45
    assert (np.random.get_state()[1] == state[0]).all() and np.random.get_state()[2] == state[1]


def test_values_keep_their_type_and_inactive_columns_are_masked(binary):
    features = ["sqrt", 0.5, 1, None]
    space = [{"clf": [TREE], "clf__max_features": features}, {"clf": [SVC()], "clf__C": loguniform(1, 10)}]
    pipeline = Pipeline([("scale", StandardScaler()), ("clf", "passthrough")])
    search = ATSFSearchCV(pipeline, space, n_iter=16, random_state=0).fit(*binary)
    frame = pd.DataFrame(search.cv_results_)
    assert sorted(map(repr, frame.param_clf__max_features[frame.param_clf__C.isna()])) == sorted(map(repr, features))
    assert not hasattr(TREE, "tree_") and space[1]["clf"][0].C == 1 and pipeline.steps[1][1] == "passthrough"
    assert "Families" in search.summary()


def test_a_small_space_is_fitted_once_and_ends(binary):
    X = numbered(binary[0])
    space = [{"depth": randint(1, 4)}, {"depth": [2, 2, 5]}]
    search = ATSFSearchCV(Spy(depth=2), space, sacrificial=(), refit=False, random_state=0).fit(X, binary[1])
    assert sorted(p["depth"] for p in search.cv_results_["params"]) == [1, 2, 3, 5]
    fits = [(record["params"], tuple(record["train"])) for record in SEEN]
    assert len(fits) == len(set(fits))
    with pytest.raises(AttributeError, match="predict"):
        search.predict(X)


@pytest.mark.parametrize("error_score", [np.nan, 99])
def test_failed_candidates_never_win(binary, error_score):
    with pytest.warns(FitFailedWarning, match="1 of 3 candidates") as caught:
        search = ATSFSearchCV(TREE, {"max_depth": [-10, 3, 10]}, error_score=error_score).fit(*binary)
    assert len(caught) == 1
    results = search.cv_results_
    assert (results["status"][0], results["rank_test_score"][0], results["on_front"][0]) == ("failed", 3, False)
    np.testing.assert_equal(results["mean_test_score"][0], error_score)


def test_a_whole_generation_may_fail_but_not_every_candidate(binary):
    with pytest.warns(FitFailedWarning):
        search = ATSFSearchCV(TREE, {"max_depth": randint(-40, 4)}, n_iter=43, optimizer=NSGA2(2, 2), random_state=1)
        assert search.fit(*binary).best_params_["max_depth"] > 0
    assert list(search.cv_results_["status"][:2]) == ["failed", "failed"]
    with pytest.raises(ValueError, match="All 2 candidates failed.*max_depth"):
        ATSFSearchCV(TREE, {"max_depth": [-1, -2]}).fit(*binary)
    with pytest.raises(RuntimeError, match="asked to fail"):
        ATSFSearchCV(Spy(), {"act": [None, "raise"]}, error_score="raise").fit(*binary)


@pytest.mark.parametrize(
    "settings, message",
    [
        ({"param_grid": {"dept": [1]}}, "Did you mean 'depth'"),
        ({"param_grid": {"depth": 3}}, r"Write one value as \[3\]"),
        ({"param_grid": {"depth": []}}, "empty"),
        ({"param_grid": {"depth": loguniform(10, 1)}}, "order of its bounds"),
        ({"estimator": Spy}, "instance"),
        ({"scoring": "acuracy"}, "Did you mean 'accuracy'"),
        ({"scoring": ["f1", "recall"]}, "refit=True"),
        ({"optimizer": "nsga"}, "Did you mean 'nsga2'"),
        ({"objectives": ["eror"]}, "not a scorer"),
        ({"sacrificial": ["roc_auc"]}, "not a sacrificial objective"),
        ({"pos_label": 7}, r"classes \[0, 1\]"),
        ({"goal": Goal(maximize="f2")}, "not a metric to maximize"),
        ({"goal": Goal(min_sensitivity=0.999)}, r"at least \d+ positive rows"),
        ({"goal": Goal(max_memorization=0.1), "sacrificial": ()}, "sacrificial='auto'"),
        ({"cv": 200}, "rarest class, 1, has"),
        *(
            ({name: -1.5}, name)
            for name in ("n_iter", "race", "subsample", "max_time", "n_jobs", "goal", "fit_timeout")
        ),
    ],
)
def test_a_bad_argument_is_refused_before_any_fit(binary, settings, message):
    X = numbered(binary[0])
    with pytest.raises((ValueError, TypeError), match=message):
        ATSFSearchCV(**{"estimator": Spy(), "param_grid": {"depth": [1, 2]}} | settings).fit(X, binary[1])
    assert not SEEN


def test_a_missing_method_is_blamed_on_the_estimator(binary):
    with pytest.raises(ValueError, match="SVC has none of .* predict_proba"):
        ATSFSearchCV(SVC(), {"C": [1]}, scoring="neg_log_loss").fit(*binary)


@pytest.mark.filterwarnings("ignore:The least populated class")
def test_bad_labels_are_refused_by_name(binary):
    search = ATSFSearchCV(TREE, DEPTHS)
    with pytest.raises(ValueError, match="'odd', has 1 row"):
        search.fit(binary[0], ["odd"] + ["usual"] * 239)
    with pytest.raises(ValueError, match="missing label"):
        search.fit(binary[0], pd.Series(["a", "b", None] * 80))


def test_one_sided_scoring_on_text_labels_needs_the_positive_class(binary):
    X, y = binary[0], np.array(["good", "bad"])[binary[1]]
    with pytest.raises(ValueError, match=r"pos_label.*\['bad', 'good'\]"):
        ATSFSearchCV(TREE, DEPTHS, scoring="recall").fit(X, y)
    search = ATSFSearchCV(TREE, DEPTHS, scoring="recall", pos_label="bad").fit(X, y)
    scores = cross_validate(search.best_estimator_, X, y, scoring=make_scorer(recall_score, pos_label="bad"))
    assert search.best_score_ == pytest.approx(scores["test_score"].mean())
    assert search.score(X, y) == recall_score(y, search.predict(X), pos_label="bad")


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning")
def test_a_score_that_no_split_defines_comes_from_pooled_predictions(binary):
    X, y = binary[0][:40], binary[1][:40]
    search = ATSFSearchCV(RidgeClassifier(), {"alpha": [1, 50]}, scoring="roc_auc", cv=LeaveOneOut()).fit(X, y)
    margins = cross_val_predict(search.best_estimator_, X, y, cv=LeaveOneOut(), method="decision_function")
    assert search.best_score_ == pytest.approx(roc_auc_score(y, margins))


def test_warnings_from_workers_come_once_with_a_count(binary):
    model, space = MLPClassifier(max_iter=2), {"hidden_layer_sizes": [(5,), (5, 5)]}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        search = ATSFSearchCV(model, space, race=None, n_jobs=2).fit(*binary)
    assert [(w.category, str(w.message)[:3]) for w in caught] == [(ConvergenceWarning, "11 ")]
    assert list(pd.DataFrame(search.cv_results_).param_hidden_layer_sizes) == [(5,), (5, 5)]


def test_a_pickle_works_and_holds_no_rows(binary):
    X, y = binary
    search = ATSFSearchCV(TREE, TREE_SPACE, n_iter=10, random_state=0).fit(X, y)
    stored = pickle.dumps(search)
    assert not any(value.tobytes() in stored for value in X[:, 0])
    assert pickle.loads(stored).front_.pick(fn_cost=3).estimate == search.front_.pick(fn_cost=3).estimate


def test_memorization_is_accuracy_on_balanced_shuffled_labels(binary):
    X = numbered(binary[0])
    search = ATSFSearchCV(Spy(), {"depth": [1, 4, None]}, race=None, random_state=0).fit(X, binary[1])
    noise = [record for record in SEEN if (record["y"] != binary[1][record["train"]]).any()]
    assert len({(tuple(r["train"]), tuple(r["y"])) for r in noise}) == 1 and noise[0]["y"].mean() == 0.5
    rows, labels = X[noise[0]["train"]], noise[0]["y"]
    accuracies = np.array([Spy(depth).fit(rows, labels).score(rows, labels) for depth in (1, 4, None)])
    np.testing.assert_allclose(search.cv_results_["memorization"], 2 * accuracies - 1)
    np.testing.assert_allclose(search.cv_results_["sacrificial_error"], accuracies - 0.5)


def test_the_sacrificial_weight_trades_error_for_memorization():
    X, y = make_regression(200, 2, noise=1, random_state=0)
    search = ATSFSearchCV(DecisionTreeRegressor(), {"max_depth": [1, 3, None]}, random_state=0)
    assert search.set_params(sacrificial_weight=0).fit(X, y).best_member_.metrics["memorization"] == 1
    assert search.set_params(sacrificial_weight=1).fit(X, y).best_params_ == {"max_depth": 3}


def test_added_objectives_keep_their_best_candidates_in_the_race(binary):
    objectives = {"small": lambda model, X, y: -model.get_n_leaves()}
    search = ATSFSearchCV(TREE, DEPTHS, objectives=objectives, sacrificial=()).fit(*binary)
    assert max(member.metrics["small"] for member in search.front_) == -2
    assert search.front_.pick(maximize="small").params["max_depth"] == 1
    timed = ATSFSearchCV(KNeighborsClassifier(), {"n_neighbors": [1, 9]}, objectives=["roc_auc", "predict_time"])
    assert (timed.fit(*binary).front_.to_frame()[["roc_auc", "predict_time"]] > 0).all(axis=None)


def test_a_default_search_drops_most_candidates_and_shows_progress(binary, capsys):
    search = ATSFSearchCV(SVC(), SVM_SPACE, random_state=0, verbose=1).fit(*binary)
    assert search.cv_results_["in_archive"].sum() < 30 and search.cv_results_["n_splits_evaluated"].sum() < 220
    assert "00:00 left, 60 candidates" in capsys.readouterr().err


def test_a_scorer_may_be_annotated_with_a_type_that_is_never_imported(binary):
    def scorer(model: Unimported, X, y, sample_weight=None):  # noqa: F821
        return model.score(X, y, sample_weight)

    settings, weights = {"cv": KFold(2)}, {"sample_weight": 1.0 + np.arange(240) % 3}
    ours = ATSFSearchCV(RidgeClassifier(), {"alpha": [1]}, scoring=scorer, **settings).fit(*binary, **weights)
    theirs = GridSearchCV(RidgeClassifier(), {"alpha": [1]}, scoring="accuracy", **settings).fit(*binary, **weights)
    assert ours.best_score_ == pytest.approx(theirs.best_score_)

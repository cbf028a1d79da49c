import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import ParameterSampler
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils import all_estimators
from xgboost import XGBClassifier, XGBRegressor

from atsf import ATSFSearchCV, default_space, portfolio
from tests.helpers import Spy


def known_estimators():
    for _, kind in all_estimators(["classifier", "regressor"]):
        try:
            default_space(kind())
        except (TypeError, ValueError, FutureWarning):
            continue
        yield kind()


KNOWN = [*known_estimators(), SVC(kernel="poly"), LGBMClassifier(verbose=-1), LGBMRegressor(verbose=-1)]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("model", [*KNOWN, XGBClassifier(), XGBRegressor()], ids=lambda model: type(model).__name__)
def test_a_default_space_holds_settings_that_the_estimator_takes(binary, model):
    X, y = abs(binary[0][:60]), binary[1][:60]
    for params in ParameterSampler(default_space(model), 1, random_state=0):
        assert params.keys() <= model.get_params().keys()
        assert np.isfinite(clone(model).set_params(**params).fit(X, y).score(X, y))


def test_default_spaces_follow_pipelines_and_refuse_the_unknown():
    assert len(KNOWN) > 30
    assert set(default_space(make_pipeline(make_pipeline(StandardScaler(), SVC())))) == {
        "pipeline__svc__C",
        "pipeline__svc__gamma",
    }
    with pytest.raises(ValueError, match=r"no default space for Spy.*\{'act': \[first, second\]\}"):
        default_space(Spy())


# scikit-learn 1.7 cannot read the column names of a recent polars frame.
POLARS = hasattr(StandardScaler().fit(pl.DataFrame({"a": [1.0]})), "feature_names_in_")


def messy(n, seed):
    """Each kind of column carries part of the signal."""
    rng = np.random.default_rng(seed)
    number, colour, flag = rng.normal(size=n), rng.choice(["red", "blue", f"new {seed}"], n), rng.random(n) < 0.5
    signal = number + 2 * (colour == "red") - 2 * flag
    frame = pd.DataFrame(
        {
            "number": np.where(rng.random(n) < 0.05, np.nan, number),
            "colour": pd.Series(colour).mask(rng.random(n) < 0.05),
            "flag": flag,
            "unsure flag": pd.array(np.where(rng.random(n) < 0.2, None, flag), "boolean"),
            "count": pd.array(np.where(rng.random(n) < 0.2, None, rng.integers(9, size=n)), "Int64"),
            "grade": pd.Categorical(rng.choice([1, 2, None], n)),
            "mixed": pd.Series(rng.choice(np.array([1, "one", None]), n), dtype=object),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.choice([1, 50, np.nan], n), "D"),
            "name": [f"name {i}" for i in rng.integers(5000, size=n)],
            "constant": 1,
            "empty": np.nan,
        }
    )
    return frame, signal


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_the_portfolio_takes_a_frame_as_users_hold_it(task):
    (X, y), (X_new, y_new) = messy(200, 0), messy(200, 1)
    if task == "classification":
        y, y_new = (np.where(values > 0, "high", "low") for values in (y, y_new))
    search = ATSFSearchCV(*portfolio(task), n_iter=10, cv=3, ensemble=True, random_state=0).fit(X, y)
    assert "failed" not in search.cv_results_["status"]
    assert len({type(params["model"]) for params in search.cv_results_["params"]}) == 5
    assert search.score(X_new, y_new) > 0.8
    assert "Families" in search.summary()
    assert b"atsf" not in pickle.dumps(search.best_estimator_)


def test_the_portfolio_prepares_every_container_alike():
    frame, signal = messy(100, 0)
    frame, y, prepare = frame[["number", "colour", "flag"]], signal > 0, portfolio()[0][:-1]
    expected = prepare.fit_transform(frame, y)
    polars = pl.DataFrame({name: [None if pd.isna(v) else v for v in frame[name].tolist()] for name in frame})
    frames = *[polars] * POLARS, frame.convert_dtypes(), frame.astype(object), frame.set_axis([7, 0, 1], axis=1)
    for X in (*frames, frame.to_numpy(), frame.to_numpy().tolist()):
        np.testing.assert_allclose(prepare.fit_transform(X, y), expected)


def test_the_portfolio_refuses_a_sparse_matrix(binary):
    with pytest.raises(ValueError, match="sparse matrix"):
        ATSFSearchCV(*portfolio(), n_iter=2).fit(sparse.csr_matrix(binary[0]), binary[1])


def test_a_rows_preparation_does_not_depend_on_its_batch():
    frame, signal = messy(100, 0)
    prepare = portfolio()[0][:-1].fit(frame, signal > 0)
    whole = prepare.transform(frame)
    for i in range(12):
        np.testing.assert_allclose(prepare.transform(frame.iloc[[i]]), whole[[i]])
    np.testing.assert_allclose(prepare.transform(frame.astype({"day": "datetime64[ms]"})), whole)
    sparse_row = pd.DataFrame([dict.fromkeys(frame, None)])
    assert np.isfinite(prepare.transform(sparse_row)).all()


@pytest.mark.parametrize("container", [pd.DataFrame, *[pl.DataFrame] * POLARS])
def test_the_portfolio_reads_columns_by_name(container):
    rng = np.random.default_rng(0)
    columns = {"age": rng.normal(size=80), "size": rng.normal(size=80), "town": rng.choice(["a", "b"], 80).tolist()}
    model = portfolio()[0].fit(container(columns), columns["age"] > 0)
    expected = model.predict_proba(container(columns))
    for other in (dict(reversed(columns.items())), {"id": np.arange(80)} | columns):
        np.testing.assert_array_equal(model.predict_proba(container(other)), expected)
    with pytest.raises(ValueError, match="missing.*age"):
        model.predict(container({"row" if name == "age" else name: column for name, column in columns.items()}))


@pytest.mark.parametrize(
    "labels",
    [
        range(3),
        [2020, 1990, 5],
        pd.date_range("2020", periods=3),
        pd.MultiIndex.from_tuples(zip("aab", "xyx", strict=True)),
    ],
)
def test_a_search_of_the_portfolio_reads_columns_by_any_label(labels):
    values = np.random.default_rng(0).normal(size=(80, 3))
    X = pd.DataFrame(values, columns=labels)
    search = ATSFSearchCV(*portfolio(), n_iter=1, cv=2, random_state=0).fit(X, values[:, 0] > 0)
    wider = pd.concat([X.iloc[:, ::-1], X.iloc[:, :1].rename(columns=lambda _: "id")], axis=1)
    assert search.score(X, values[:, 0] > 0) > 0.8
    np.testing.assert_array_equal(search.best_estimator_.predict(wider), search.predict(X))
    with pytest.raises(KeyError, match="not in index"):
        search.predict(wider.drop(columns=X.columns[:1]))
    assert b"atsf" not in pickle.dumps(search.best_estimator_)

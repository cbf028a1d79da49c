"""The portfolio, on frames as people have them."""

import datetime
import decimal
import io
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import skops.io
from scipy import sparse
from sklearn.base import clone
from sklearn.inspection import permutation_importance

from atsf import ATSFSearchCV, Goal, portfolio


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
    assert len({type(params["model"]) for params in search.cv_results_["params"]}) >= 4
    assert search.score(X_new, y_new) > 0.8
    assert "Families" in search.summary()
    assert b"atsf" not in pickle.dumps(search.best_estimator_)


def test_the_portfolio_prepares_every_container_alike():
    frame, signal = messy(100, 0)
    frame, y, prepare = frame[["number", "colour", "flag"]], signal > 0, portfolio()[0][:-1]
    expected = prepare.fit_transform(frame, y)
    polars = pl.DataFrame({name: [None if pd.isna(v) else v for v in frame[name].tolist()] for name in frame})
    frames = polars, frame.convert_dtypes(), frame.astype(object), frame.set_axis([7, 0, 1], axis=1)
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


@pytest.mark.parametrize("container", [pd.DataFrame, pl.DataFrame])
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
def test_the_portfolio_reads_columns_by_any_label(labels):
    values = np.random.default_rng(0).normal(size=(80, 3))
    X = pd.DataFrame(values, columns=labels)
    wider, y = pd.concat([X.iloc[:, ::-1], X.iloc[:, :1].rename(columns=lambda _: "id")], axis=1), values[:, 0] > 0
    search = ATSFSearchCV(*portfolio(), n_iter=1, cv=2, random_state=0)
    for model in (portfolio()[0].fit(X, y), search.fit(X, y).best_estimator_):
        assert model.score(X, y) > 0.8
        np.testing.assert_array_equal(model.predict(wider), model.predict(X))
        with pytest.raises(KeyError, match="not in index"):
            model.predict(wider.drop(columns=X.columns[:1]))
        assert b"atsf" not in pickle.dumps(model)
        np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict(wider), model.predict(X))


def saved_and_read(frame, **options):
    return pd.read_csv(io.StringIO(frame.to_csv(index=False, **options)), sep=options.get("sep", ","))


def clean(n=120):
    rng = np.random.default_rng(0)
    days = pd.Timestamp("2021-03-01") + pd.to_timedelta(rng.integers(700, size=n), "D")
    amount = np.where(np.arange(n) % 17, (3000 * rng.random(n)).round(2), np.nan)
    return pd.DataFrame({"amount": amount, "day": days, "town": rng.choice(["a", "b"], n), "z": rng.normal(size=n)})


def written(form, missing):
    return lambda X: X.assign(amount=[missing if np.isnan(v) else form(v) for v in X.amount])


AS_HELD = {
    **{f"marker {marker!r}": written(str, marker) for marker in (" ", "?", "-", "#DIV/0!", "n/a", "   ")},
    "objects": written(float, None),
    "decimals": written(lambda v: decimal.Decimal(str(v)), None),
    "infinite": written(float, np.inf),
    "dates as text": lambda X: X.assign(day=X.day.dt.strftime("%d/%m/%Y")),
    "dates as objects": lambda X: X.assign(day=[datetime.date(d.year, d.month, d.day) for d in X.day]),
    "saved": saved_and_read,
    "identifiers": lambda X: X.assign(key=[f"C-{i:05}" for i in range(len(X))], customer_id=np.arange(len(X))),
}


@pytest.mark.parametrize("name", AS_HELD)
def test_a_frame_as_it_is_held_gives_what_the_clean_one_gives(name):
    X, y = clean(), np.arange(120) % 2
    prepare = portfolio()[0][0]
    expected = clone(prepare).fit_transform(X, y)
    np.testing.assert_allclose(prepare.fit_transform(AS_HELD[name](X), y), expected)
    np.testing.assert_allclose(prepare.transform(AS_HELD[name](X)[::-1].iloc[:, ::-1]), expected[::-1])


@pytest.mark.parametrize(
    "held, message",
    [
        (written("${:,.2f}".format, ""), "commas between thousands"),
        (written(lambda v: f"{v:.2f}".replace(".", ","), ""), "commas as decimal points"),
        (written(str, "see notes"), "'see notes' as missing"),
    ],
)
def test_numbers_that_might_be_something_else_are_read_and_named(held, message):
    X, y = clean()[["amount"]], np.arange(120) % 2
    with pytest.warns(UserWarning, match=f"Column 'amount' is read as numbers, with {message}"):
        found = portfolio()[0][0].fit_transform(held(X), y)
    np.testing.assert_allclose(found, portfolio()[0][0].fit_transform(X, y))


def test_dates_that_could_be_read_either_way_are_named():
    X = pd.DataFrame({"sold": [f"{1 + i % 12:02}/{1 + i % 11:02}/2020" for i in range(60)]})
    with pytest.warns(UserWarning, match="Column 'sold' is read as dates.*fits too"):
        portfolio()[0][0].fit(X, np.arange(60) % 2)


def test_codes_keep_their_meaning_whatever_type_a_later_file_gives_them():
    X, y = pd.DataFrame({"code": ["01", "2", "X", "30"] * 10}), np.arange(40) % 2
    prepare = portfolio()[0][0].fit(X, y)
    expected = prepare.transform(pd.DataFrame({"code": ["01", "30", None]}))
    np.testing.assert_array_equal(prepare.transform(pd.DataFrame({"code": [1.0, 30.0, np.nan]})), expected)
    assert expected.sum(axis=1).tolist() == [1, 1, 0]


def test_calendar_parts_and_words_carry_signal_and_the_summary_says_how_columns_were_read():
    rng = np.random.default_rng(0)
    days, good = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=500), "D"), rng.random(500) < 0.5
    notes = [f"order {i} was {('late', 'fine')[int(g)]} for {rng.choice(list('abcdef'))}" for i, g in enumerate(good)]
    X, y = (
        pd.DataFrame({"sold": days.astype(str), "note": notes, "id": range(500)}),
        1.0 * good + (days.day_of_week > 4),
    )
    search = ATSFSearchCV(*portfolio("regression"), n_iter=3, cv=2, random_state=0).fit(X[:300], y[:300])
    assert search.score(X[300:], y[300:]) > 0.9
    assert "'sold': dates; 'note': free text, by its words; 'id': an identifier, left out" in search.summary()


@pytest.mark.filterwarnings("ignore:The least populated class")
@pytest.mark.parametrize("scoring", ["neg_log_loss", "roc_auc_ovr", "f1_macro"])
def test_classes_of_one_or_two_rows_work_with_any_scorer(scoring):
    X = np.random.default_rng(0).normal(size=(150, 2))
    y = np.where(X[:, 0] > 0, "up", "down").astype(object)
    y[[3, 40, 77]] = "pair", "pair", "single"
    search = ATSFSearchCV(*portfolio(), scoring=scoring, n_iter=4, ensemble=True, random_state=0).fit(X, y)
    assert np.isfinite(search.cv_results_["split0_test_score"]).all() and np.isfinite(search.estimate_.score)
    assert search.predict_proba(X).shape == (150, 4)


@pytest.mark.parametrize("goal", [None, Goal(fn_cost=2)])
def test_plain_weights_reach_every_member_of_a_blend(goal):
    X = np.random.default_rng(0).normal(size=(400, 3))
    trusted = np.arange(400) % 5 < 2
    y = (X[:, 0] + X[:, 1] ** 2 > 1) == trusted
    search = ATSFSearchCV(*portfolio(), n_iter=8, cv=2, ensemble=True, goal=goal, random_state=0)
    assert search.fit(X, y, sample_weight=np.where(trusted, 1, 0.01)).ensemble_
    assert search.score(X[trusted], y[trusted]) > 0.85


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_every_family_gives_a_model_that_ships(task):
    X, signal = messy(150, 0)
    (pipeline, space), y = portfolio(task), signal if task == "regression" else signal > 0
    for branch in {repr((branch["model"], branch["encode"])): branch for branch in space[::-1]}.values():
        scoring = "r2" if task == "regression" else "neg_log_loss"
        search = ATSFSearchCV(
            pipeline, [branch, space[-1]], scoring=scoring, n_iter=1, cv=2, sacrificial=(), random_state=0
        )
        model = search.fit(X[["number", "colour"]], y).best_estimator_
        assert len(model[:-1].get_feature_names_out()) == model[:-1].transform(X).shape[1]
        assert b"atsf" not in pickle.dumps(search.best_member_.make_estimator())


def test_a_blend_works_with_skops_and_permutation_importance():
    X, signal = messy(150, 0)
    pipeline, space = portfolio("regression")
    plain = [branch for branch in space if type(branch["model"][0]).__module__.startswith("sklearn")]
    model = ATSFSearchCV(pipeline, plain, n_iter=3, cv=2, ensemble=True, random_state=0).fit(X, signal).best_estimator_
    stored = skops.io.dumps(model)
    untrusted = skops.io.get_untrusted_types(data=stored)
    assert not [name for name in untrusted if "atsf" in name]
    np.testing.assert_array_equal(skops.io.loads(stored, untrusted).predict(X), model.predict(X))
    importances = permutation_importance(model, X, signal, n_repeats=1, random_state=0).importances_mean
    assert importances[0] > 0.1 > abs(importances[-2])

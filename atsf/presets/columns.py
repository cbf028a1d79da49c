"""From a frame as people have it to standardised numbers, by steps from scikit-learn and pandas alone."""

import re
import warnings
from collections.abc import Iterable, Iterator
from functools import partial
from operator import attrgetter, itemgetter, methodcaller
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import KFold
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler, TargetEncoder

from atsf.presets.kinds import MARKERS, MOST_LEVELS, Column, Kind, read_column
from atsf.problem.binding import Bound

_CALENDAR = "month", "day", "day_of_week", "hour"
_TOPICS = 30  # the columns that free text becomes
_PLAIN_CODES = {r"^\s+|\s+$": "", r"^(-?)0*(\d+)(\.0+)?$": r"\1\2"}  # a file that holds only digits reads "01" as 1.0
type Entry = tuple[str, Any, Any]


def _call(method: str, *args: Any) -> FunctionTransformer:
    """A frame's method as a step. skops cannot store keyword arguments here, so all go by position."""
    return FunctionTransformer(methodcaller(method, *args), feature_names_out="one-to-one")


def _each_column(function: Any, *args: Any) -> FunctionTransformer:
    return _call("apply", function, 0, False, None, args)


def _as_array(dtype: type, missing: Any) -> FunctionTransformer:
    return _call("to_numpy", dtype, False, missing)


def _substituted(changes: Iterable[tuple[str, str]]) -> list[FunctionTransformer]:
    return [_call("map", partial(re.sub, *change), "ignore") for change in changes]


def _scaled(*steps: Any) -> Pipeline:
    """Some steps that give a frame of numbers, and then what every number gets."""
    gaps = dict.fromkeys(("nan", "posinf", "neginf"), np.nan)
    return make_pipeline(
        *steps,
        _as_array(float, np.nan),
        FunctionTransformer(np.nan_to_num, kw_args=gaps, feature_names_out="one-to-one"),
        SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True),
        StandardScaler(),
    )


def _unmarked(columns: list[Column], usual: tuple[str, ...] = MARKERS) -> list[FunctionTransformer]:
    """Takes out the markers that some columns had, and the usual ones, which a later file may have."""
    markers = sorted({*usual, *(marker for column in columns for marker in column.markers)})
    return [_call("replace", markers, np.nan)] if markers else []


def _as_text() -> list[FunctionTransformer]:
    """Straight to text, the category 1 would read "1.0" in any batch that has a missing value."""
    return [_call("astype", object), _call("astype", "string")]


def _levels(columns: list[Column], regression: bool) -> Iterator[tuple[str, Pipeline]]:
    """Common levels get a column each. Target encoding keeps the signal of a column that has many."""
    text = *_as_text(), *_unmarked(columns, ())
    text = *text, *_substituted(_PLAIN_CODES.items() if columns[0].form else ()), _as_array(object, "(missing)")
    one_hot = OneHotEncoder(max_categories=MOST_LEVELS + 2, handle_unknown="infrequent_if_exist", sparse_output=False)
    yield "levels", make_pipeline(*text, one_hot)
    if columns[0].kind == Kind.MANY_LEVELS:
        folds = KFold(5, shuffle=True, random_state=0)
        means = TargetEncoder(target_type="continuous" if regression else "auto", cv=folds)
        yield "means", make_pipeline(*text, means, StandardScaler())


def _dates(columns: list[Column]) -> Iterator[tuple[str, Pipeline]]:
    parsed = *_unmarked(columns), _each_column(pd.to_datetime, "raise", False, False, True, columns[0].form)  # in UTC
    yield "time", _scaled(*parsed, _call("astype", "datetime64[s, UTC]"))  # in seconds, whatever the unit was
    for part in _CALENDAR:
        yield part, _scaled(*parsed, _each_column(attrgetter(f"dt.{part}")))


def _language(text: pd.Series) -> Pipeline:
    words = TfidfVectorizer(max_features=5000, sublinear_tf=True, token_pattern=r"\w+")
    n_topics = int(np.clip(len(clone(words).fit(text.dropna().astype(str)[:2000]).vocabulary_) // 2, 1, _TOPICS))
    steps = *_as_text(), _call("fillna", ""), FunctionTransformer(np.ravel, feature_names_out="one-to-one"), words
    return make_pipeline(*steps, TruncatedSVD(n_topics, random_state=0), StandardScaler())


def _steps(columns: list[Column], frame: pd.DataFrame, regression: bool) -> Iterator[tuple[str, Pipeline]]:
    """For some columns that are read alike, each way in which they are encoded."""
    kind, form = columns[0].kind, columns[0].form
    if kind == Kind.NUMBER:
        yield "numbers", _scaled(*_unmarked(columns))
    elif kind == Kind.WRITTEN_NUMBER:
        yield "numbers", _scaled(*_as_text(), *_substituted(form), _each_column(pd.to_numeric, "coerce"))
    elif kind == Kind.DURATION:
        yield "seconds", _scaled(_each_column(pd.to_timedelta), _call("astype", "timedelta64[s]"))
    elif kind == Kind.DATE:
        yield from _dates(columns)
    elif kind == Kind.LANGUAGE:
        yield columns[0].name.replace("__", "_"), _language(frame[columns[0].name])
    elif kind != Kind.IDENTIFIER:
        yield from _levels(columns, regression)


def _encoder(columns: list[Column], frame: pd.DataFrame, regression: bool) -> ColumnTransformer:
    groups: dict[Any, list[Column]] = {}
    for column in columns:
        groups.setdefault(
            (column.kind.value, repr(column.form), column.name * (column.kind == Kind.LANGUAGE)), []
        ).append(column)
    entries: dict[str, Entry] = {}
    for _, group in sorted(groups.items()):
        for name, steps in _steps(group, frame, regression):
            name = name if name not in entries else f"{name} {len(entries)}"
            entries[name] = name, steps, [column.name for column in group]
    if not entries:
        raise ValueError(f"Every column is an identifier: {[column.name for column in columns]}. Pass some features.")
    return ColumnTransformer(list(entries.values()))


def _by_name(X: Any) -> list[Any]:
    """Steps that give a pandas frame, with the training frame's columns under names that are strings."""
    labels = list(getattr(X, "columns", ()))
    # Unlike pd.DataFrame, this refuses a sparse matrix, and names the columns of an array.
    frame = FunctionTransformer(feature_names_out="one-to-one").set_output(transform="pandas")
    # That would also relabel a new frame's columns by position, so first pick those of the training frame by name.
    picked = ColumnTransformer([], remainder=frame, verbose_feature_names_out=False).set_output(transform="pandas")
    if all(isinstance(label, str) for label in labels):
        return [picked]
    # scikit-learn goes by position unless labels are strings.
    steps = pd.DataFrame, itemgetter(labels), methodcaller("to_numpy")
    return [*(FunctionTransformer(step) for step in steps), picked]


class Columns(TransformerMixin, BaseEstimator):
    """Decides how to read each column, and then is the plain pipeline that does so.

    A search decides once, from all rows and no labels, so that every fold and every model reads them alike.
    """

    def __init__(self, regression: bool = False) -> None:
        self.regression = regression

    def for_data(self, X: Any, y: Any = None) -> Bound:
        """The pipeline for a table, with a note on each column that it reinterprets."""
        frame = make_pipeline(*_by_name(X)).fit_transform(X).infer_objects()
        columns = [read_column(str(name), values) for name, values in frame.items()]
        labels = dict(zip(frame, getattr(X, "columns", range(frame.shape[1])), strict=True))
        for column in (column for column in columns if column.doubt):
            warnings.warn(f"Column {labels[column.name]!r} {column.doubt}.", stacklevel=2)
        steps = make_pipeline(*_by_name(X), _encoder(columns, frame, self.regression))
        return Bound(steps, [f"{labels[column.name]!r}: {column.note}" for column in columns if column.note])

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit the pipeline for these rows."""
        self.fit_transform(X, y)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Target encodings are cross-fitted."""
        self.steps_ = self.for_data(X).estimator
        return self.steps_.fit_transform(X, y)

    def transform(self, X: Any) -> Any:
        """Standardised numbers."""
        return self.steps_.transform(X)

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """Each has the name of the column that it came from."""
        return self.steps_.get_feature_names_out(input_features)

    def __reduce_ex__(self, protocol: Any) -> Any:
        """Once fitted, it is stored as its pipeline, which loads without atsf."""
        return (itemgetter(0), ([self.steps_],)) if hasattr(self, "steps_") else super().__reduce_ex__(protocol)

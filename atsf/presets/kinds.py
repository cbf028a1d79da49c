"""What each column of a frame holds, whatever type it came with. skrub finds the markers, numbers and dates in text."""

import re
from enum import Enum, auto
from typing import Any, NamedTuple

import pandas as pd
from pandas.api import types

# What spreadsheets and statistics packages write for a missing value. skrub knows further ones.
MARKERS = (
    *("", " ", "?", "-", "--", ".", "NA", "N/A", "n/a", "n.a.", "na", "NaN", "nan", "null", "NULL", "missing"),
    *("#N/A", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!"),
)
MOST_LEVELS = 12  # that get a column each and nothing else; cross-fitting would only add noise to so few
_FEWEST_VALUES = 20  # distinct ones, before a column is taken for measurements, for language or for identifiers
_MOSTLY = 0.8
_FEWEST_WORDS = 3  # on average, in language
_IDENTIFIER = re.compile(r"(?i:(^|[\W_])id|^unnamed: 0|^index|^rownames)$|[a-z]I[Dd]$")
_SYMBOLS = r"[\s$€£¥%<>']"
_GROUPING_POINT = r"\.(?=\d{3}(\.\d{3})*,)"  # only before a decimal comma, as a later file may be read as numbers
_THOUSANDS = r"[-+]?(\d{1,3}(,\d{3})+|\d*)(\.\d*)?"


class Kind(Enum):
    """How a column is read."""

    NUMBER = auto()
    WRITTEN_NUMBER = auto()  # with units or separators, or among words that are no known markers
    DATE = auto()
    DURATION = auto()
    FEW_LEVELS = auto()
    MANY_LEVELS = auto()
    LANGUAGE = auto()
    IDENTIFIER = auto()


class Column(NamedTuple):
    """One column, as it is read."""

    name: str
    kind: Kind
    note: str = ""  # how it was reinterpreted
    doubt: str = ""  # what else it might be, and how to say so
    markers: tuple[str, ...] = ()  # for missing values
    form: Any = None  # a date's format, the replacements that leave a bare number, or whether levels have digits


def read_column(name: str, values: pd.Series) -> Column:
    """Decide how to read a column."""
    if types.is_datetime64_any_dtype(values):
        return Column(name, Kind.DATE, form="ISO8601")
    if types.is_timedelta64_dtype(values):
        return Column(name, Kind.DURATION)
    known = values.dropna()
    if _IDENTIFIER.search(name) and len(known) >= _FEWEST_VALUES and known.is_unique and not _has_fractions(known):
        return Column(name, Kind.IDENTIFIER, "an identifier, left out")
    if types.is_numeric_dtype(values):
        infinite = types.is_float_dtype(values) and (known.abs() == float("inf")).any()
        return Column(name, Kind.NUMBER, "infinities as missing" * bool(infinite))
    if isinstance(values.dtype, pd.CategoricalDtype):
        return _as_levels(name, known.astype(object).astype("string"))
    if types.infer_dtype(known) in ("boolean", "empty"):
        return Column(name, Kind.NUMBER)
    text = known.astype("string")
    distinct = text.drop_duplicates()
    if len(words := distinct[~distinct.str.strip().isin(MARKERS)]) and words.str.contains(r"\d").mean() < 0.5:
        return _as_words(name, text)
    return _parsed(name, distinct) or _as_words(name, text)


def _has_fractions(values: pd.Series) -> bool:
    return bool(types.is_float_dtype(values) and (values % 1).any())


def _parsed(name: str, distinct: pd.Series) -> Column | None:
    """As numbers or dates, if that is what these values are."""
    import skrub  # which takes seconds

    cleaner = skrub.Cleaner(null_strings=list(MARKERS), drop_null_fraction=None)
    missing = cleaner.fit_transform(distinct.to_frame("values"))["values"].isna()
    markers, text = tuple(distinct[missing]), distinct[~missing].str.strip().reset_index(drop=True)
    gaps = f", with {', '.join(map(repr, markers[:3]))} as missing" * bool(markers)
    if _accepts(skrub.ToFloat(), text):
        return Column(name, Kind.NUMBER, "numbers" + gaps, markers=markers)
    for parser in (skrub.ToDatetime(), skrub.ToDatetime(format="ISO8601")):
        if _accepts(parser, text) and (column := _as_dates(name, text, parser.format_)):
            return column._replace(note=column.note + gaps, markers=markers)
    return _as_written_numbers(name, text) if len(text) > _FEWEST_VALUES else None


def _accepts(parser: Any, text: pd.Series) -> bool:
    try:
        return bool(parser.fit_transform(text).notna().all())
    except ValueError:
        return False


def _as_dates(name: str, text: pd.Series, form: str) -> Column | None:
    if form.startswith("%Y-%m-%d") or form == "ISO8601":
        return Column(name, Kind.DATE, "dates", form="ISO8601")
    swapped = form.translate(str.maketrans("dm", "md"))
    either = (
        "%d" in form and "%m" in form and pd.to_datetime(text, format=swapped, errors="coerce", utc=True).notna().all()
    )
    doubt = (
        f"is read as dates of the form {form}, but {swapped} fits too. Convert it with pandas.to_datetime(format=...)"
    )
    return Column(name, Kind.DATE, f"dates of the form {form}", doubt * bool(either), form=form)


def _as_written_numbers(name: str, text: pd.Series) -> Column | None:
    bare = text.str.replace(_SYMBOLS, "", regex=True)
    with_commas = bare[bare.str.fullmatch(r"[-+\d.]*,[\d.,]*")]
    decimal_comma = not with_commas.str.fullmatch(_THOUSANDS).all()
    changes = ((_SYMBOLS, ""), (_GROUPING_POINT, ""), (",", ".")) if decimal_comma else ((_SYMBOLS, ""), (",", ""))
    for pattern, replacement in changes[1:]:
        bare = bare.str.replace(pattern, replacement, regex=True)
    if (failed := pd.to_numeric(bare, errors="coerce").isna()).mean() > 1 - _MOSTLY:
        return None
    doubts = [f"{', '.join(map(repr, text[failed][:3]))} as missing"] * bool(failed.any())
    if len(with_commas):
        doubts.append("commas as decimal points" if decimal_comma else "commas between thousands")
    doubt = f"is read as numbers, with {' and '.join(doubts)}. If that is wrong, convert it with pandas.to_numeric, or "
    doubt += "if it holds codes, with astype('category')"
    note = ", with ".join(["numbers", *doubts]) if doubts else "numbers, without their symbols"
    return Column(name, Kind.WRITTEN_NUMBER, note, doubt * bool(doubts), form=changes)


def _as_words(name: str, text: pd.Series) -> Column:
    distinct = text.drop_duplicates()
    if len(distinct) > _FEWEST_VALUES and distinct.str.count(r"\w+").mean() >= _FEWEST_WORDS:
        spoken = distinct.str.contains(r"[^\W\d]{2} ").mean() > 0.5
        if spoken and len(distinct) > len(text) / 10:
            return Column(name, Kind.LANGUAGE, "free text, by its words")
    if len(distinct) > max(_FEWEST_VALUES, 0.98 * len(text)):
        return Column(name, Kind.IDENTIFIER, "an identifier, left out", _if_dates(distinct))
    return _as_levels(name, text)._replace(doubt=_if_dates(distinct) if len(distinct) > _FEWEST_VALUES else "")


def _if_dates(distinct: pd.Series) -> str:
    dated = distinct.str.match(r"\s*\d{1,4}[-/.]\w{1,3}[-/.]\d{2,4}(\D|$)").mean() > _MOSTLY
    return "looks like dates, but no one format fits all, so it is not read as such. Use pandas.to_datetime" * bool(
        dated
    )


def _as_levels(name: str, text: pd.Series) -> Column:
    distinct = text.drop_duplicates()
    kind = Kind.FEW_LEVELS if distinct.str.strip().nunique() <= MOST_LEVELS else Kind.MANY_LEVELS
    markers = tuple(distinct[distinct.str.strip().isin(MARKERS)])
    return Column(name, kind, markers=markers, form=bool(distinct.str.contains(r"^\s|\s$|^-?[\d.]+$").any()))

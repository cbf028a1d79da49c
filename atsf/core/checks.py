"""Errors that give the value, the cause and the remedy."""

import difflib
from collections.abc import Iterable
from typing import Any

from atsf.core.values import is_between


def require(condition: Any, name: str, value: Any, expected: str) -> None:
    """Refuse an argument unless ``condition`` holds."""
    if not condition:
        raise ValueError(f"{name}={value!r} is not valid: it must be {expected}.")


def require_race(race: Any) -> None:
    """Check the probability at which a candidate counts as dominated."""
    require(race is None or is_between(race, 0.5, 1), "race", race, "a probability from 0.5 to 1, or None")


def unknown(what: str, name: Any, valid: Iterable[str]) -> ValueError:
    """The error for a name that does not exist, with the nearest one that does."""
    valid = sorted(valid)
    lowered = {v.lower(): v for v in valid}
    nearest = [v for v in valid if v.endswith(f"__{name}")] or [
        lowered[match] for match in difflib.get_close_matches(str(name).lower(), lowered, n=1, cutoff=0)
    ]
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return ValueError(f"{name!r} is not {what}.{hint} The choices are: {', '.join(valid)}.")

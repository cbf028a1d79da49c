"""The version of what a pickle of a search, a front or a member holds: plain data and public names."""

from typing import Any

FORMAT = 2
_KEY = "_atsf_format"


def stamped(state: dict[str, Any]) -> dict[str, Any]:
    """An object's state, with the format."""
    return state | {_KEY: FORMAT}


def unstamped(state: dict[str, Any]) -> dict[str, Any]:
    """A stored state, if this release can read it."""
    if state.get(_KEY, FORMAT) > FORMAT:
        raise ValueError(f"This was stored in format {state[_KEY]}, and this atsf reads up to {FORMAT}. Upgrade atsf.")
    return {name: value for name, value in state.items() if name != _KEY}

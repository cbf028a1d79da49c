"""ATSFSearchCV, its checks and its wiring."""

from pickle import UnpicklingError


def __getattr__(name: str) -> None:
    if name == "ATSFSearchCV":  # the first name in a search that 0.1.0 pickled
        raise UnpicklingError("This search was stored by atsf 0.1.0. Open it with atsf.load(path), and store it again.")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

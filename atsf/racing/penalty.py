"""The sacrificial penalty: what memorising costs a candidate, in the units of the main score."""

from __future__ import annotations

from atsf.core.paired import PairedScores
from atsf.racing.candidate import Candidate
from atsf.racing.table import Table

_BETA_ERRORS = 3.0  # the sacrificial error that this multiplies is at most ½; set by the memorization benchmark


def auto_beta(paired: PairedScores) -> float:
    """The sacrificial weight at which memorising everything costs 1.5 standard errors of the best score."""
    return _BETA_ERRORS * paired.error_of_best()


def beta_for(table: Table, best: Candidate, given: float | None) -> float:
    """The sacrificial weight: the given one, or else the automatic one for the best candidate."""
    return auto_beta(table.paired([best], best.deepest, table.axis(table.scoring.main))) if given is None else given

"""What the user is told of candidates that failed or have no score."""

import warnings
from typing import Any

import numpy as np
from sklearn.exceptions import FitFailedWarning

from atsf.core.decision_rule import DecisionRule
from atsf.core.text import params_text
from atsf.racing.candidate import Candidate

_CALLER = 4  # the stack level of the code that called ``fit``


def _first_failure(failed: list[Candidate]) -> str:
    return f"The first, {params_text(failed[0].setting.params)}, failed with {failed[0].failure}"


def no_winner(candidates: list[Candidate], rule: DecisionRule) -> ValueError:
    """The error for a search in which no candidate has a score."""
    if failed := [c for c in candidates if c.failure]:
        return ValueError(
            f"All {len(failed)} candidates failed. Use error_score='raise' for a traceback. {_first_failure(failed)}"
        )
    if rule.goal.memorization_cap is not None and not any(c.deepest for c in candidates):
        return rule.over_cap(min((c.sacrificial.get("memorization", np.inf) for c in candidates), default=np.inf))
    return ValueError("No candidate got a finite score. Check that scoring suits these targets and splits.")


def warn_of_trouble(candidates: list[Candidate], results: dict[str, Any]) -> None:
    """Warn once of failed fits, and once of mean scores that are not finite though no fit failed."""
    broke = np.array([any(c.outcomes[portion].error for portion in c.deepest) for c in candidates])
    if broke.any():
        failed = [c for c in candidates if c.failure]
        text = f"{len(failed)} of {len(candidates)} candidates failed; see cv_results_['failure']. "
        text += _first_failure(failed)
        warnings.warn(text, FitFailedWarning, stacklevel=_CALLER)
    for side in ("test", "train"):
        means = [column for name, column in results.items() if name.startswith(f"mean_{side}_")]
        if (gaps := ~np.isfinite(means).all(axis=0) & ~broke & (results["n_samples"] > 0)).any():
            rows = np.flatnonzero(gaps).tolist()
            text = f"One or more of the {side} scores are non-finite, in rows {rows} of cv_results_. Check scoring."
            warnings.warn(text, stacklevel=_CALLER)

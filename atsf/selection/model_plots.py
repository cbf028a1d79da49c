"""Pictures of one model's out-of-fold answers. Each function draws on matplotlib axes and returns them."""

from typing import Any

import numpy as np

from atsf.core.drawing import BLUE, GREY, STAR, axes_or_new, bounds, labelled
from atsf.core.goal import Goal, rows_behind
from atsf.core.metrics import RATES
from atsf.core.text import value_text
from atsf.core.thresholds import curve, some_thresholds
from atsf.selection.choice import Choice
from atsf.selection.out_of_fold import OutOfFold

_ROWS_IN_BIN, _MOST_BINS = 40, 10


def _positive(oof: OutOfFold, choice: Choice) -> tuple[np.ndarray, str]:
    """The positive class's responses, and its name."""
    rows, finalist = oof.rows, oof.finalists[choice.finalist]
    if not (rows.classes and rows.has_sides) or finalist.response is None:
        raise ValueError(
            "This picture needs probabilities or margins for two classes, or pos_label for one among many."
        )
    return rows.ranking(finalist), f"class {value_text(rows.classes.positive)}"


def calibration(oof: OutOfFold, choice: Choice, ax: Any) -> Any:
    """The share of positive rows in bins of equal size, with 95% intervals."""
    (shares, name), truth = _positive(oof, choice), oof.rows.truth.sided()
    if oof.finalists[choice.finalist].response_method != "predict_proba":
        raise ValueError("This model gives margins, not probabilities. Search with calibrate=True.")
    ax, n_rows = axes_or_new(ax), oof.sizes.sum()
    edges = np.quantile(shares, np.linspace(0, 1, int(np.clip(n_rows // _ROWS_IN_BIN, 3, _MOST_BINS)) + 1)[1:-1])
    bins = np.unique(np.searchsorted(edges, shares), return_inverse=True)[1]
    totals, promised, found = (np.bincount(bins, truth.weights * values) for values in (1, shares, truth.y))
    promised = (promised / totals.clip(1e-300))[totals > 0]
    found = (found / totals.clip(1e-300))[totals > 0]
    totals = totals[totals > 0]
    limits = bounds(found, n_rows * totals / totals.sum())
    top = min(1.05 * max(limits.max(), promised.max()), 1.01)
    ax.plot([0, top], [0, top], ":", color=GREY, label="calibrated")
    ax.errorbar(
        promised,
        found,
        abs(limits - found),
        fmt="o-",
        color=BLUE,
        elinewidth=0.8,
        label="out of fold, with 95% intervals",
    )
    return labelled(ax, f"predicted probability of {name}", f"share of rows in {name}", "upper left")


def precision_recall(oof: OutOfFold, choice: Choice, ax: Any) -> Any:
    """Every threshold, with a 95% band that widens where few rows are called positive."""
    ranking, name = _positive(oof, choice)
    truth = oof.rows.truth.sided()._replace(sensitive=None)
    ax = axes_or_new(ax)
    counts = curve(truth, ranking, some_thresholds(truth, ranking, 500)[1:]).counts
    recall, precision, specificity = (RATES[rate](counts) for rate in ("sensitivity", "precision", "specificity"))
    called = rows_behind("precision", recall, specificity, oof.sizes)
    ax.axhline(precision[-1], linestyle=":", color=GREY, label="calling rows at random")
    ax.step(recall, precision, where="pre", color=BLUE, linewidth=1.3, label="every threshold, with a 95% band")
    ax.fill_between(recall, *bounds(precision, called), step="pre", color=BLUE, alpha=0.12, linewidth=0)
    own = oof.measured(Goal(), choice.finalist, choice.threshold)
    ax.scatter(own["sensitivity"], own["precision"], label="this model", **STAR)
    ax.set(xlim=(-0.01, 1.01), ylim=(-0.01, 1.01))
    return labelled(ax, f"recall (sensitivity) of {name}", "precision", "lower left")

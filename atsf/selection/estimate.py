"""What to expect on new data: scores corrected for the choice among many, and for the refit's further rows."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import stdtrit

from atsf.core.decision_rule import DecisionRule
from atsf.core.goal import Goal
from atsf.core.metrics import GAPS, RANKING_VIEWS, RATES, precision_view
from atsf.core.text import as_read
from atsf.selection.bootstrap import Bootstrap, Samples, best_inside, held_out
from atsf.selection.choice import Choice, handicaps
from atsf.selection.intervals import reaches
from atsf.selection.out_of_fold import OutOfFold

_WORST_CHOICE = 3  # standard errors of the score
_MOST_GAIN = 0.1  # of the loss; that much goes with a quarter more rows if the loss falls with the root of their number
_SHARES = (*RATES, *RANKING_VIEWS, *GAPS, "error")  # the metrics that lie from 0 to 1, but for Matthews's


@dataclass(frozen=True)
class Estimate:
    """The value to expect on new data, with a 95% interval. It is NaN if there are too few independent rows.

    The figures have the scorer's sign. As text, an error such as ``"neg_log_loss"`` is positive, and has its name.

    Attributes
    ----------
    score, low, high : float
    metric : str
        What is estimated.
    """

    score: float
    low: float
    high: float
    metric: str

    def __str__(self) -> str:
        name, sign = as_read(self.metric)
        low, high = sorted([sign * self.low, sign * self.high])
        return f"{name} " * (sign < 0) + f"{sign * self.score:.3g} (95% interval {low:.3g} to {high:.3g})"


def _mean(values: np.ndarray) -> float:
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else np.nan


def _corrected(oof: OutOfFold, rule: DecisionRule, choice: Choice) -> Samples:
    samples, seed = Bootstrap(oof, rule).repeating(choice), oof.rows.seed
    if rule.sets_threshold or oof.key(rule.metric) != "score":
        return samples
    paired, scores = oof.paired("score"), samples["score"]
    if oof.rivals is not None and oof.rivals.shape[1] == len(paired.weights) and not rule.goal.limits:
        # Choosing among finalists alone flatters, as they are themselves a choice. Letting every dropped candidate
        # back in is too harsh, as the race would stop most of them again. Half of the resamples do each.
        taken, field = handicaps(oof, rule), paired._replace(sums=np.vstack([paired.sums, oof.rivals]))
        taken = np.append(taken, np.full(len(oof.rivals), np.median(taken)))  # their own penalties are mostly unknown
        scores[::2] = held_out(field, best_inside(field, taken, seed), seed)[::2]
    # A resample that leaves out a rival's few disasters would choose it, as the search with all rows never would.
    own = held_out(paired, choice.finalist, seed)
    scores = np.maximum(scores, own - _WORST_CHOICE * paired.errors()[choice.finalist])
    # Two neighbouring rows each train the model that predicts the other, so their luck counts twice. Without signal
    # that doubles the variance of a cross-validated score, and the optimism grows by the root of two.
    optimism, no_signal = max(paired.means[choice.finalist] - _mean(scores), 0), _lack_of_signal(oof, scores)
    gain = _gain(oof, scores, optimism)
    return samples | {"score": scores - no_signal * (np.sqrt(2) - 1) * optimism + (1 - no_signal) * gain}


def _lack_of_signal(oof: OutOfFold, scores: np.ndarray) -> float:
    """1 at the trivial score, and fading to 0 as a score stands clear of it."""
    trivial, mean = oof.rows.trivial(oof.label), _mean(scores)
    spread = np.sqrt(_mean((scores - mean) ** 2))
    return float(np.exp(-((max(mean - trivial[1], 0) / spread) ** 2) / 4)) if trivial and spread > 0 else 0.0


def _gain(oof: OutOfFold, scores: np.ndarray, optimism: float = 0.0) -> float:
    """What the refit's further rows add. A score with no known best value is left as it is.

    The winner was chosen on whole folds, so its ``optimism`` makes its learning curve look steeper than it is.
    """
    best = 0.0 if oof.label.startswith("neg_") else 1.0 if oof.label in (*_SHARES, "r2") else np.nan
    most = float(np.nan_to_num(_MOST_GAIN * abs(best - _mean(scores))))
    return float(np.clip(oof.gain - oof.leverage * optimism, -most, most))


def estimate_choice(oof: OutOfFold, rule: DecisionRule, choice: Choice, luck: float = 0.0) -> dict[str, Estimate]:
    """Estimates for what a rule chooses. ``luck`` is taken off the main score, for any choice made before."""
    samples = _corrected(oof, rule, choice)
    return _summarise(oof, samples | ({"score": samples["score"] - luck} if "score" in samples else {}), choice)


def estimate_finalist(oof: OutOfFold, finalist: int) -> dict[str, Estimate]:
    """Estimates for a finalist that no rule chose: its own, moved by as much as the winner's are corrected."""
    rule = oof.rule(Goal())
    best = int(np.nan_to_num(oof.values("score") - handicaps(oof, rule), nan=-np.inf).argmax())
    bootstrap, corrected = Bootstrap(oof, rule), _corrected(oof, rule, Choice(best))
    own, winner = bootstrap.keeping(finalist), bootstrap.keeping(best)
    return _summarise(oof, {name: own[name] + _mean(corrected[name] - winner[name]) for name in own}, Choice(finalist))


def gain_over(oof: OutOfFold, winner: int, other: int) -> tuple[float, float, float]:
    """How far the winner's score lies above another finalist's, with a 95% interval from their paired differences.

    The winner was chosen for its score, so the lead is lowered by what such a choice gains by luck in the resamples.
    """
    paired, seed = oof.paired("score"), oof.rows.seed
    lead = paired._replace(sums=paired.sums[[winner]] - paired.sums[[other]])
    chosen = best_inside(paired, handicaps(oof, oof.rule(Goal())), seed)
    gain = min(lead.means[0], _mean(held_out(paired, chosen, seed) - held_out(paired, other, seed))) * (winner != other)
    reach = stdtrit(max(np.count_nonzero(paired.weights) - 1, 1), 0.975) * lead.errors()[0]
    return float(gain), float(gain - reach), float(lead.means[0] + reach)


def _small_sample_bias(oof: OutOfFold, label: str, choice: Choice) -> float:
    """Average precision is higher on a split's few rows than on many."""
    if label != "average_precision" or not oof.rows.view_of(label):
        return 0.0
    answers = [oof.rows.read_by(label, oof.finalists[choice.finalist])]
    own, fair = (oof.rows.paired(partial(precision_view, own_vote=vote), answers).means[0] for vote in (True, False))
    return float(own - fair)


def _summarise(oof: OutOfFold, samples: Samples, choice: Choice) -> dict[str, Estimate]:
    """The mean and the middle 95% of each metric's resamples, widened where that is known to be too narrow."""
    if oof.label == "accuracy" and "accuracy" in samples and "score" in samples:
        samples = samples | {"accuracy": samples["score"], "error": 1 - samples["score"]}
    found, centres = {}, {name: _mean(values) for name, values in samples.items()}
    for name, values in samples.items():
        label, known, centre = oof.label if name == "score" else name, values[~np.isnan(values)], centres[name]
        figures, computed = np.full(3, np.nan), oof.metrics[name].label if name in oof.metrics else name
        if len(known):
            low, high = np.quantile(known, [0.025, 0.975])
            below, above = np.max(
                [(centre - low, high - centre), *reaches(oof, name, computed, choice, centres)], axis=0
            )
            below = max(below, above) if name in GAPS else below  # on few rows a gap is never near 0, though it may be
            doubt = abs(_gain(oof, values)) if name == "score" else 0.0  # a learning curve is rough
            figures = centre + np.array([0, -below - doubt, above + doubt]) - _small_sample_bias(oof, computed, choice)
        if not oof.is_by_split(name) or computed.startswith("neg_"):
            figures = figures.clip(*_range_of(computed))
        found[name] = Estimate(float(figures[0]), float(figures[1]), float(figures[2]), label)
    return found


def _range_of(label: str) -> tuple[float, float]:
    if label in _SHARES:
        return -1 if label == "matthews_corrcoef" else 0, 1
    return -np.inf, 0 if label.startswith("neg_") else 1 if label == "r2" else np.inf

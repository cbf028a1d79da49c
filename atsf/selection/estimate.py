"""Scores corrected for the choice among many: bootstrap bias correction (Tsamardinos et al. 2018).

Each resample of the rows repeats the choice, and the choice is scored on the rows that the resample left out.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import expit, stdtrit

from atsf.core.decision_rule import DecisionRule
from atsf.core.goal import Goal
from atsf.core.metrics import RATES, Counts, sums_by, wilson
from atsf.core.paired import PairedScores
from atsf.selection.choice import Choice, handicaps, shortlist
from atsf.selection.out_of_fold import OutOfFold

N_RESAMPLES = 400  # ten of them lie beyond each end of the interval
_LEVELS = 120  # thresholds for each class that a resample chooses among
Samples = dict[str, np.ndarray]


@dataclass(frozen=True)
class Estimate:
    """The value to expect on new data, with a 95% interval. It is NaN if there are too few independent rows.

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
        return f"{self.score:.3g} (95% interval {self.low:.3g} to {self.high:.3g})"


def resamples(n_units: int, seed: int, n: int = N_RESAMPLES) -> np.ndarray:
    """How often each resample draws each unit."""
    draws = np.random.default_rng([seed, 4]).integers(n_units, size=(n, n_units))
    return sums_by(draws, np.ones(1), n_units)


def _means(paired: PairedScores, draws: np.ndarray) -> np.ndarray:
    """Resamples by candidates; NaN where a resample holds no weight."""
    totals = draws @ paired.weights
    return np.asarray(draws @ paired.sums.T / np.where(totals > 0, totals, np.nan)[:, None])


def _tally(units: np.ndarray, labels: np.ndarray, weights: np.ndarray, size: int, n_units: int) -> sparse.csr_array:
    """Weights by label and unit. Times a resample's draws, it gives the weight of each label."""
    return sparse.csr_array((weights, (labels, units)), shape=(size, n_units))


class _Bootstrap:
    """Resamples of the units of the metric that a rule goes by."""

    def __init__(self, oof: OutOfFold, rule: DecisionRule) -> None:
        self.oof, self.rule, self.paired = oof, rule, oof.paired(rule.metric)
        self.by_split = oof.is_by_split(rule.metric)
        self.units = oof.rows.splits if self.by_split else oof.rows.units
        self.inside = resamples(len(self.paired.weights), oof.rows.seed)
        self.outside = (self.inside == 0).astype(float)

    def best_inside(self, rivals: bool) -> tuple[np.ndarray, PairedScores]:
        """Each resample's choice when thresholds stay as they are."""
        paired, taken = self.paired, handicaps(self.oof, self.rule)
        if rivals:  # their own penalties are mostly unknown
            paired = paired._replace(sums=np.vstack([paired.sums, self.oof.rivals]))
            taken = np.append(taken, np.full(len(self.oof.rivals), np.median(taken)))
        return np.nan_to_num(_means(paired, self.inside) - taken, nan=-np.inf).argmax(axis=1), paired

    def held_out(self, chosen: np.ndarray, counts: Counts | None = None) -> Samples:
        """Each resample's metrics for its chosen finalist, on the rows that it left out.

        ``counts`` are those at each resample's threshold, where the rule sets one.
        """
        oof, samples = self.oof, {}
        for name in dict.fromkeys([*oof.metrics, self.rule.metric]):
            comparable = name != "ranking" and oof.is_by_split(name) == self.by_split
            if comparable and (counts is None or name == self.rule.metric or oof.same_at_any_threshold(name)):
                samples[name] = _means(oof.paired(name), self.outside)[np.arange(len(chosen)), chosen]
        if oof.rows.classes:
            samples = defined_rates(oof, self.rule.goal, counts or self._own_counts(chosen)) | samples
        return samples

    def _own_counts(self, chosen: np.ndarray) -> Counts:
        truth, size = self.oof.rows.truth, self.inside.shape[1]
        found = np.zeros((3, len(chosen), truth.n_classes))
        for i in np.unique(chosen):
            called, ours = self.oof.finalists[i].predicted, chosen == i
            pairs = (truth.y, truth.weights * (called == truth.y)), (truth.y, truth.weights), (called, truth.weights)
            for part, (labels, weights) in zip(found, pairs, strict=True):
                part[ours] = (_tally(self.units, labels, weights, truth.n_classes, size) @ self.outside[ours].T).T
        return Counts(*found)

    def with_thresholds(self, places: int) -> Samples:
        """Repeat the choice of model and threshold in each resample."""
        oof, rule, n = self.oof, self.rule, len(self.inside)
        listed = shortlist(oof, rule, np.nan_to_num(_means(self.paired, self.inside)), places)
        best, chosen, found = np.full(n, -np.inf), np.zeros(n, dtype=int), np.zeros((4, n))
        for i in np.flatnonzero(listed.any(axis=0)).tolist():
            ours, tally = np.flatnonzero(listed[:, i]), self._by_level(i)
            utility = rule.utility(Counts.binary(*_cumulative(tally, self.inside[ours])))
            if oof.finalists[i].response is None:  # it cannot call every row positive, or none
                utility[:, [0, 2]] = -np.inf
            better = utility.max(axis=1) > best[ours]
            ours, level = ours[better], utility[better].argmax(axis=1)
            best[ours], chosen[ours] = utility[better].max(axis=1), i
            tp, fp, positives, negatives = _cumulative(tally, self.outside[ours])
            line = np.arange(len(ours))
            found[:, ours] = tp[line, level], fp[line, level], positives[:, 0], negatives[:, 0]
        return self.held_out(chosen, Counts.binary(*found))

    def _by_level(self, finalist: int) -> sparse.csr_array:
        """Tally a finalist's rows by class and by level of response. Levels are finest in each class's tails."""
        truth, response = self.oof.rows.truth, self.oof.finalists[finalist].ranking.astype(float)
        edges = np.array([0.5])
        if self.oof.finalists[finalist].response is not None:
            ranked, cuts = np.unique(response), []
            for ours in filter(len, (np.sort(response[truth.y == label]) for label in (0, 1))):
                reach = np.log(2 * len(ours))
                cuts.append(ours[(len(ours) * expit(np.linspace(-reach, reach, _LEVELS))).astype(int)])
            at = np.searchsorted(ranked, np.concatenate(cuts))
            edges = ranked[np.unique(np.clip([at, at + 1], 1, len(ranked) - 1))]
        size = len(edges) + 2  # level 0 stays empty: it is the point where nothing is called positive
        level = size - 1 - np.searchsorted(edges, response, side="right")
        return _tally(self.units, level + size * truth.y.astype(int), truth.weights, 2 * size, self.inside.shape[1])


def _cumulative(tally: sparse.csr_array, draws: np.ndarray) -> tuple[np.ndarray, ...]:
    """True and false positives at each level, and the classes' totals, for each resample."""
    fp, tp = (part.cumsum(axis=1) for part in np.split((tally @ draws.T).T, 2, axis=1))
    return tp, fp, tp[:, -1:], fp[:, -1:]


def defined_rates(oof: OutOfFold, goal: Goal, counts: Counts) -> Samples:
    """Rates for each resample, NaN where it holds no row that could measure one."""
    samples = {n: np.where(counts.true.sum(axis=-1) > 0, v, np.nan) for n, v in oof.rates(goal, counts).items()}
    if oof.rows.n_classes == 2:
        bases = {"sensitivity": counts.true[:, 1], "specificity": counts.true[:, 0], "precision": counts.called[:, 1]}
        samples |= {name: np.where(rows > 1e-12, samples[name], np.nan) for name, rows in bases.items()}
    return samples


def _chosen_samples(oof: OutOfFold, rule: DecisionRule, choice: Choice) -> Samples:
    bootstrap = _Bootstrap(oof, rule)
    if rule.sets_threshold:
        return bootstrap.with_thresholds(choice.places)
    samples = bootstrap.held_out(bootstrap.best_inside(rivals=False)[0])
    if rule.metric == "score" and oof.rivals is not None and rule.goal.max_memorization is None:
        # Choosing among finalists alone flatters, as they are themselves a choice. Letting every dropped candidate
        # back in is too harsh, as the race would stop most of them again. Half of the resamples do each.
        chosen, paired = bootstrap.best_inside(rivals=True)
        samples["score"][::2] = _means(paired, bootstrap.outside)[np.arange(len(chosen)), chosen][::2]
    if rule.metric == "score":
        samples["score"] = samples["score"] - _unseen_optimism(oof, samples["score"], choice.finalist)
    return samples


def _unseen_optimism(oof: OutOfFold, scores: np.ndarray, finalist: int) -> float:
    """What resampling misses where there is no signal.

    Two neighbouring rows each train the model that predicts the other, so their luck counts twice. Without signal
    that doubles the variance of a cross-validated score, and the optimism grows by the root of two. The allowance
    fades as the score stands clear of the trivial one.
    """
    trivial, mean = oof.rows.trivial(oof.label), _mean(scores)
    spread = np.sqrt(_mean((scores - mean) ** 2))
    if trivial is None or not spread > 0:
        return 0.0
    optimism = max(oof.paired("score").means[finalist] - mean, 0)
    return float((np.sqrt(2) - 1) * optimism * np.exp(-((max(mean - trivial[1], 0) / spread) ** 2) / 4))


def estimate_choice(oof: OutOfFold, rule: DecisionRule, choice: Choice) -> dict[str, Estimate]:
    """Estimates for what a rule chooses."""
    return summarise(oof, _chosen_samples(oof, rule, choice))


def estimate_finalist(oof: OutOfFold, finalist: int) -> dict[str, Estimate]:
    """Estimates for a finalist that no rule chose: its own, moved by as much as the winner's are corrected."""
    rule = oof.rule(Goal())
    bootstrap, corrected = _Bootstrap(oof, rule), _chosen_samples(oof, rule, Choice(0))
    own, winner = (bootstrap.held_out(np.full(N_RESAMPLES, i)) for i in (finalist, 0))
    return summarise(oof, {name: own[name] + _mean(corrected[name] - winner[name]) for name in own})


def gain_over(oof: OutOfFold, winner: int, other: int) -> tuple[float, float, float]:
    """How far the winner's score lies above another finalist's, with a 95% interval from their paired differences.

    The winner was chosen for its score, so the lead is lowered by what such a choice gains by luck in the resamples.
    """
    paired, bootstrap = oof.paired("score"), _Bootstrap(oof, oof.rule(Goal()))
    lead = paired._replace(sums=paired.sums[[winner]] - paired.sums[[other]])
    chosen, held_out = bootstrap.best_inside(rivals=False)[0], _means(paired, bootstrap.outside)
    gain = min(lead.means[0], _mean(held_out[np.arange(len(chosen)), chosen] - held_out[:, other])) * (winner != other)
    reach = stdtrit(max(np.count_nonzero(paired.weights) - 1, 1), 0.975) * lead.errors()[0]
    return float(gain), float(gain - reach), float(lead.means[0] + reach)


def _mean(values: np.ndarray) -> float:
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else np.nan


def summarise(oof: OutOfFold, samples: Samples) -> dict[str, Estimate]:
    """The mean and the middle 95% of each metric's resamples."""
    if oof.label == "accuracy" and "accuracy" in samples and "score" in samples:
        samples = samples | {"accuracy": samples["score"], "error": 1 - samples["score"]}
    found = {}
    for name, values in samples.items():
        label, known = oof.label if name == "score" else name, values[~np.isnan(values)]
        figures = [_mean(known), *np.quantile(known, [0.025, 0.975])] if len(known) else [np.nan] * 3
        if rows := _rows_behind(oof, label):
            figures[1:] = _at_least_binomial(np.clip(figures, 0, 1), rows)
        if label in (*RATES, "roc_auc", "error"):
            figures = list(np.clip(figures, -1 if label == "matthews_corrcoef" else 0, 1))
        found[name] = Estimate(float(figures[0]), float(figures[1]), float(figures[2]), label)
    return found


def _rows_behind(oof: OutOfFold, label: str) -> float:
    if oof.rows.classes and label in ("accuracy", "error"):
        return float(oof.sizes.sum())
    sides = {"specificity": 0, "sensitivity": 1, "recall": 1, "precision": 1}
    return float(oof.sizes[sides[label]]) if oof.rows.n_classes == 2 and label in sides else 0.0


def _at_least_binomial(figures: np.ndarray, rows: float) -> tuple[float, float]:
    """Resampling gives no width to a rate of 0 or 1, so widen an interval to Wilson's."""
    rate, low, high = figures
    return min(low, float(wilson(rate, rows, -1.96))), max(high, float(wilson(rate, rows, 1.96)))

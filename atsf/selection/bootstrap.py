"""Resamples that repeat a choice, and score it on the rows that they left out (Tsamardinos et al. 2018)."""

from functools import partial

import numpy as np
from scipy import sparse

from atsf.core.decision_rule import DecisionRule
from atsf.core.gaps import gap, group_cells, n_groups, of_cells
from atsf.core.metrics import GAPS, Counts, sums_by
from atsf.core.paired import PairedScores
from atsf.core.thresholds import sweep
from atsf.selection.choice import Choice, handicaps, offer, shortlist
from atsf.selection.out_of_fold import OutOfFold

N_RESAMPLES = 400  # ten of them lie beyond each end of the interval
_LEVELS = 120  # thresholds for each class that a resample chooses among
type Samples = dict[str, np.ndarray]


def resamples(n_units: int, seed: int, n: int = N_RESAMPLES) -> np.ndarray:
    """How often each resample draws each unit."""
    draws = np.random.default_rng([seed, 4]).integers(n_units, size=(n, n_units))
    return sums_by(draws, np.ones(1), n_units)


def means(paired: PairedScores, draws: np.ndarray) -> np.ndarray:
    """Resamples by candidates; NaN where a resample holds no weight."""
    totals = draws @ paired.weights
    return np.asarray(draws @ paired.sums.T / np.where(totals > 0, totals, np.nan)[:, None])


def best_inside(paired: PairedScores, taken: np.ndarray, seed: int) -> np.ndarray:
    """Each resample's best candidate, once something is ``taken`` off each one's score."""
    scores = means(paired, resamples(len(paired.weights), seed))
    return np.asarray((np.nan_to_num(scores, nan=-1e300) - taken).argmax(axis=1))


def held_out(paired: PairedScores, chosen: np.ndarray | int, seed: int) -> np.ndarray:
    """The score of each resample's chosen candidate, on the units that it left out."""
    return np.asarray(means(paired, resamples(len(paired.weights), seed) == 0)[np.arange(N_RESAMPLES), chosen])


class Bootstrap:
    """Resamples of the scored rows' units. Metrics that are known only by split resample the splits."""

    def __init__(self, oof: OutOfFold, rule: DecisionRule) -> None:
        self.oof, self.rule, self.seed = oof, rule, oof.rows.seed
        self.inside = resamples(oof.rows.n_units, self.seed)

    def repeating(self, choice: Choice) -> Samples:
        """Every metric, with the choice made again in each resample that has the units of the metric it goes by."""
        oof, rule, kept = self.oof, self.rule, np.full(N_RESAMPLES, choice.finalist)
        if rule.sets_threshold:
            return self._by_rows(*self._with_thresholds(choice)) | self._by_splits(kept, choice)
        chosen = best_inside(oof.paired(rule.metric), handicaps(oof, rule), self.seed)
        by_rows, by_splits = (kept, chosen) if oof.is_by_split(rule.metric) else (chosen, kept)
        return self._by_rows(by_rows, None) | self._by_splits(by_splits, choice)

    def keeping(self, finalist: int) -> Samples:
        """Every metric of one finalist."""
        kept = np.full(N_RESAMPLES, finalist)
        return self._by_rows(kept, None) | self._by_splits(kept, Choice(finalist))

    def _by_rows(self, chosen: np.ndarray, thresholds: np.ndarray | None) -> Samples:
        oof, goal = self.oof, self.rule.goal
        named = (name for name in (goal.maximize, *goal.limits) if name and name not in GAPS and oof.rows.view_of(name))
        names = [name for name in dict.fromkeys([*oof.metrics, *map(oof.key, named)]) if not oof.is_by_split(name)]
        names = [name for name in names if thresholds is None or oof.same_at_any_threshold(name)]
        counted = self._counted(chosen, np.full(N_RESAMPLES, np.nan) if thresholds is None else thresholds)
        return counted | {name: held_out(oof.paired(name), chosen, self.seed) for name in names}

    def _by_splits(self, chosen: np.ndarray, choice: Choice) -> Samples:
        oof, samples = self.oof, {}
        for name in filter(oof.is_by_split, oof.metrics):
            if choice.threshold is None or oof.same_at_any_threshold(name):
                samples[name] = held_out(oof.paired(name), chosen, self.seed)
            elif (scores := oof.split_scores(name, choice.finalist, choice.threshold)) is not None:
                samples[name] = held_out(PairedScores(scores[None], np.ones(len(scores))), 0, self.seed)
                samples[name] -= self._luck_of_threshold(name, choice) if name == oof.key(self.rule.criterion) else 0
        return samples

    def _luck_of_threshold(self, name: str, choice: Choice) -> float:
        """What a custom score gains by having chosen the threshold, going by resamples of the splits."""
        tried = [
            self.oof.split_scores(name, choice.finalist, float(t))
            for t in offer(self.oof, self.rule, choice.finalist)[0]
        ]
        scores = np.array([own for own in tried if own is not None and np.isfinite(own).all()])
        paired = PairedScores(scores, np.ones(scores.shape[1]))
        honest = held_out(paired, best_inside(paired, np.zeros(len(scores)), self.seed), self.seed)
        return max(float(paired.means.max() - np.nanmean(honest)), 0.0) if scores.shape[1] > 1 else 0.0

    def _tally(self, labels: np.ndarray, size: int, draws: np.ndarray, weights: np.ndarray | float = 1.0) -> np.ndarray:
        """Resamples by labels: the weight of the rows that have each."""
        rows = self.oof.rows
        by_unit = sparse.coo_array((weights * rows.truth.weights, (labels, rows.units)), shape=(size, rows.n_units))
        return np.asarray(((by_unit.toarray() if size < 100 else by_unit.tocsr()) @ draws.T).T)

    def _counted(self, chosen: np.ndarray, thresholds: np.ndarray) -> Samples:
        """Rates and gaps on the rows left out. A threshold of NaN is the finalist's own."""
        rows, truth, left_out = self.oof.rows, self.oof.rows.truth, (self.inside == 0).astype(float)
        if not rows.classes:
            return {}
        size, models = truth.n_classes, list(zip(chosen.tolist(), map(repr, thresholds.tolist()), strict=True))
        found, cells = np.zeros((3, N_RESAMPLES, size)), np.zeros((N_RESAMPLES, 4 * n_groups(truth)))
        found[1] = self._tally(truth.y, size, left_out)
        for model in dict.fromkeys(models):
            ours = np.array([other == model for other in models])
            called = rows.called(self.oof.finalists[model[0]], None if model[1] == "nan" else float(model[1]))
            found[0, ours] = self._tally(truth.y, size, left_out[ours], called == truth.y)
            found[2, ours] = self._tally(called, size, left_out[ours])
            if truth.sensitive is not None:
                cells[ours] = self._tally(group_cells(truth, called), cells.shape[1], left_out[ours])
        gaps = {name: gap(name, of_cells(cells)) for name in GAPS} if truth.sensitive is not None else {}
        return self._defined_rates(Counts(*found)) | gaps

    def _defined_rates(self, counts: Counts) -> Samples:
        """Rates for each resample, NaN where it holds no row that could measure one."""
        rates = self.oof.rates(self.rule.goal, counts)
        bases = dict.fromkeys(rates, counts.true.sum(axis=-1))
        if self.oof.rows.has_sides:
            _, true, called = counts.against_rest(self.oof.rows.truth.positive)
            bases |= {"sensitivity": true[:, 1], "specificity": true[:, 0], "precision": called[:, 1]}
        return {name: np.where(bases[name] > 1e-12, values, np.nan) for name, values in rates.items()}

    def _with_thresholds(self, choice: Choice) -> tuple[np.ndarray, np.ndarray]:
        """Each resample's choice of finalist and threshold."""
        oof, rule, paired = self.oof, self.rule, self.oof.paired(self.rule.metric)
        # Where another finalist's thresholds would have to be scored one by one, the shortlist stays as it was.
        fixed = oof.is_by_split(rule.metric) or rule.must_be_given
        merits = np.tile(paired.means, (N_RESAMPLES, 1)) if fixed else means(paired, self.inside)
        listed = shortlist(oof, rule, np.nan_to_num(merits, nan=-1e300), choice.places)
        deficits, values = np.full(N_RESAMPLES, np.inf), np.full(N_RESAMPLES, -np.inf)
        chosen, thresholds = np.full(N_RESAMPLES, choice.finalist), np.full(N_RESAMPLES, choice.threshold, dtype=float)
        for i in np.flatnonzero(listed.any(axis=0)).tolist():
            ours = np.flatnonzero(listed[:, i])
            offered, given = offer(oof, rule, i, _LEVELS // (1 + 2 * bool(rule.limits)))
            ranking, tally = oof.rows.ranking(oof.finalists[i]), partial(self._tally, draws=self.inside[ours])
            level, deficit, value = rule.best_levels(sweep(rule.sides(oof.rows.truth), ranking, offered, tally), given)
            better = (deficit < deficits[ours]) | ((deficit == deficits[ours]) & (value > values[ours]))
            ours = ours[better]
            deficits[ours], values[ours], chosen[ours] = deficit[better], value[better], i
            thresholds[ours] = np.nan if oof.finalists[i].response is None else offered[level[better]]
        return chosen, thresholds

"""``summary()``: the winner, and how far to trust it, in plain words."""

from __future__ import annotations

import math
from collections import Counter
from typing import Any

import numpy as np

from atsf.core.goal import Goal
from atsf.core.text import params_text, value_text
from atsf.selection.estimate import Estimate
from atsf.selection.models import FinalModel

_IGNORED = 0.2  # a model that finds less than this share of the rare class gets a note


def _classes(search: Any) -> str:
    oof = search.front_._oof
    shares = np.bincount(oof.rows.truth.y, minlength=len(oof.rows.classes)) / len(oof.rows.truth.y)
    if oof.rows.n_classes != 2:
        rarest = value_text(oof.rows.classes.labels[shares.argmin()])
        return f"{len(shares)} classes; the rarest, {rarest}, is {shares.min():.1%} of the rows"
    assumed = "" if oof.rows.classes.stated else " (taken as the rarer one; set pos_label to choose)"
    return f"the positive class is {value_text(oof.rows.classes.positive)}, {shares[1]:.1%} of the rows{assumed}"


def _families(search: Any) -> str | None:
    """Which families' best finalists lie within two standard errors of the leader."""
    names = search._facts["families"]
    if not names:
        return None
    paired = search.front_._oof.paired("score")
    means, covariance = paired.means, paired.covariance()
    top = int(means.argmax())
    errors = np.sqrt(np.maximum(covariance.diagonal() + covariance[top, top] - 2 * covariance[top], 0))
    close = dict.fromkeys(names[i] for i in np.argsort(-means) if means[top] - means[i] <= 2 * errors[i])
    if len(close) == 1:
        return f"{names[top]} leads; the others trailed it or were dropped"
    return f"the data can't tell apart {', '.join(close)}"


def _gain(search: Any, start: dict[str, Any], gain: tuple[float, float, float] | None) -> str:
    if gain is None:
        return "it failed, or did not finish"
    if params_text(start) == params_text(search.best_params_) and not any(gain):
        return "this is the winner"
    return (
        f"the winner gains {gain[0]:+.3g} in {search.front_._oof.label} (95% interval {gain[1]:+.3g} to {gain[2]:+.3g})"
    )


def _notes(search: Any, model: FinalModel, trivial: tuple[str, float] | None) -> list[str]:
    facts, estimate, notes = search._facts, search.estimate_, []
    goal = facts["goal"]
    if facts["cut_short"]:
        notes.append(f"The search was cut short: the finalists were judged on {facts['cut_short']}.")
    if facts["converged"]:
        notes.append("The search ended before max_time: the best score had stopped rising, so more would not pay.")
    if trivial and not goal.moves_threshold and not estimate.low > trivial[1]:
        notes.append("Nothing beat the trivial baseline by more than chance could explain.")
    if goal == Goal() and model is search.best_member_ and search.best_score_ < facts["untuned"]:
        notes.append("The winner does not beat the untuned estimator. Consider keeping that, or widening the space.")
    oof = search.front_._oof
    if oof.rows.n_classes == 2 and goal == Goal():
        rare = int(np.mean(oof.rows.truth.y) <= 0.5)
        name = ("specificity", "sensitivity")[rare]
        if (found := model.metrics[name]) < _IGNORED:
            label = value_text(oof.rows.classes.labels[rare])
            how = (
                f"never predicts the rare class, {label}" if found == 0 else f"finds only {found:.0%} of class {label}"
            )
            notes.append(
                f"The winner {how}. If that class matters, use goal=Goal(min_{name}=0.8) or "
                f"goal=Goal({('fp', 'fn')[rare]}_cost=5), or give the same terms to front_.pick()."
            )
    if model.threshold is not None and math.isinf(model.threshold):
        label = value_text(oof.rows.classes.labels[int(model.threshold < 0)])
        notes.append(f"The goal is best met by predicting {label} for every row. Relax it, or improve the model.")
    if facts["edges"]:
        notes.append(f"At the edge of the space, where a wider range may do better: {'; '.join(facts['edges'])}.")
    return notes


def summary_rows(search: Any) -> list[tuple[str, str]]:
    """The summary, as labels and their text."""
    facts, winner, oof = search._facts, search.best_member_, search.front_._oof
    model, estimate, trivial = search.ensemble_ or winner, search.estimate_, oof.rows.trivial(search.estimate_.metric)
    goal = facts["goal"]
    rows = [("Winner", params_text(winner.params) or "the estimator as given")]
    if search.ensemble_:
        shares = zip(search.ensemble_.members, search.ensemble_.weights, strict=True)
        blend = ", ".join(f"{weight:.0%} candidate {member.index}" for member, weight in shares)
        rows.append(("Ensemble", f"predicts with {blend}; the figures below are the blend's"))
    elif search.ensemble:
        rows.append(("Ensemble", "none: no blend beat the best single model, or there was no time for one"))
    if goal != Goal():
        threshold = "the estimator's own threshold" if model.threshold is None else f"threshold {model.threshold:.4g}"
        rows.append(("Goal", f"{goal!r}, with {threshold}" if oof.rows.n_classes == 2 else repr(goal)))
    seen = model.metrics.get("score" if estimate is model.estimate.get("score") else estimate.metric, math.nan)
    rows.append(("Expect", f"{estimate.metric} {estimate} on new data; it scored {seen:.3g} in the search"))
    shown = ("cost",) * goal.has_costs + ("sensitivity", "specificity", "precision") * (oof.rows.n_classes == 2)
    others: list[Estimate] = [model.estimate[name] for name in shown if name != estimate.metric]
    rows += [("", f"{other.metric} {other}") for other in others if not math.isnan(other.score)]
    if oof.rows.classes:
        rows.append(("Classes", _classes(search)))
    if "memorization" in winner.metrics:
        rows.append(
            (
                "Memorisation",
                f"the winner learns {winner.metrics['memorization']:.0%} of shuffled targets (0% is chance)",
            )
        )
    untuned = "was not scored" if math.isnan(facts["untuned"]) else f"has {oof.label} {facts['untuned']:.3g}"
    rows.append(("Baselines", f"the untuned estimator {untuned}"))
    if trivial:
        rows.append(("", f"the trivial baseline, {trivial[0]}, has {estimate.metric} {trivial[1]:.3g}"))
    if goal.has_costs:
        costs = (goal.cost(oof.rows.truth.counts(np.full(len(oof.rows.truth.y), k))) for k in (0, 1))
        rows.append(("", f"the cheaper constant answer has cost {min(map(float, costs)):.3g}"))
    rows += [
        ("Start", f"{params_text(params) or 'as given'}: {_gain(search, params, gain)}")
        for params, gain in facts["gains"]
    ]
    if families := _families(search):
        rows.append(("Families", families))
    status = Counter(search.cv_results_["status"])
    tally = f"{status['finished']} finished, {status['dropped']} dropped, {status['failed']} failed"
    work = f"{len(search.front_)} on the front; {facts['n_fits']} fits in {facts['seconds']:.3g} s"
    rows.append(("Candidates", f"{status.total()} tried: {tally}; {work}"))
    return rows + [("Note", note) for note in _notes(search, model, trivial)]

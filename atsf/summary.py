"""``summary()``: the winner, and how far to trust it, in plain words."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from atsf.dimensions import Dimension, Listed
from atsf.estimate import Estimate
from atsf.front import Member
from atsf.goal import Goal
from atsf.plan import Plan
from atsf.race import Race
from atsf.recipe import last_step
from atsf.space import Space
from atsf.text import params_text, value_text
from atsf.verdict import Verdict


@dataclass
class Facts:
    """What a summary needs beyond the search's public results."""

    goal: Goal
    untuned: float  # NaN if it failed, or time ran out
    edges: list[str]
    families: list[str]  # the model family of each finalist
    n_fits: int
    seconds: float
    cut_short: str | None  # what the finalists were judged on, if not on every split


def _edge(dim: Dimension, value: Any) -> str | None:
    low, high = dim.ends(value)
    low = low and not (value == 0 or (value == 1 and isinstance(value, int | np.integer)))  # nothing lies below those
    return f"{dim.name} is at the {'low' if low else 'high'} end" if low or high else None


def facts_of(plan: Plan, race: Race, verdict: Verdict, params: dict[str, Any]) -> Facts:
    """Gather the facts while the search's parts are at hand."""
    trials, cut_short, families = verdict.trials, None, []
    if trials != race.ladder[-1].evidence:
        cut_short = f"{len(trials)} of {len(plan.task.splits)} splits"
        cut_short += f", with {len(plan.task.rows(trials[0]).train):,} training rows" * (trials[0].share < 1)
        cut_short += ", with fewer trees" * (trials[0].effort < 1)
    if len({type(last_step(variant)) for variant in plan.variants}) > 1:
        families = [plan.kind_of(c.setting) for c in verdict.finalists]
    untuned = math.nan if race.untuned is None else race.untuned
    return Facts(
        plan.goal, untuned, _edges(plan.space, params), families, race.runner.n_fits, race.clock.elapsed, cut_short
    )


def _edges(space: Space, params: dict[str, Any]) -> list[str]:
    """The parameters that sit at an end of their range, in every branch that could have given them."""
    branches = [branch for branch in space.branches if {dim.name for dim in branch} == params.keys()]
    ours = [b for b in branches if all(d.encode(params[d.name]) is not None for d in b if isinstance(d, Listed))]
    found = [[_edge(dim, params[dim.name]) for dim in branch] for branch in ours or branches]
    return [edge for edge in found[0] if edge and all(edge in other for other in found)] if found else []


def _classes(search: Any) -> str:
    evidence = search.front_._evidence
    shares = np.bincount(evidence.truth.y, minlength=len(evidence.classes)) / len(evidence.truth.y)
    if not evidence.two_classes:
        rarest = value_text(evidence.classes.labels[shares.argmin()])
        return f"{len(shares)} classes; the rarest, {rarest}, is {shares.min():.1%} of the rows"
    assumed = "" if evidence.classes.stated else " (taken as the rarer one; set pos_label to choose)"
    return f"the positive class is {value_text(evidence.classes.positive)}, {shares[1]:.1%} of the rows{assumed}"


def _families(search: Any) -> str | None:
    """Which families' best finalists lie within two standard errors of the leader."""
    names = search._facts.families
    if not names:
        return None
    standing = search.front_._evidence.standing("score")
    means, covariance = standing.means, standing.covariance()
    top = int(means.argmax())
    errors = np.sqrt(np.maximum(covariance.diagonal() + covariance[top, top] - 2 * covariance[top], 0))
    close = dict.fromkeys(names[i] for i in np.argsort(-means) if means[top] - means[i] <= 2 * errors[i])
    if len(close) == 1:
        return f"{names[top]} leads; the others trailed it or were dropped"
    return f"the data can't tell apart {', '.join(close)}"


def _notes(search: Any, model: Member, trivial: tuple[str, float] | None) -> list[str]:
    facts, estimate, notes = search._facts, search.estimate_, []
    if facts.cut_short:
        notes.append(f"The search was cut short: the finalists were judged on {facts.cut_short}.")
    if trivial and not facts.goal.moves_threshold and not estimate.low > trivial[1]:
        notes.append("Nothing beat the trivial baseline by more than chance could explain.")
    if facts.goal == Goal() and model is search.best_member_ and search.best_score_ < facts.untuned:
        notes.append("The winner does not beat the untuned estimator. Consider keeping that, or widening the space.")
    evidence = search.front_._evidence
    if evidence.two_classes and facts.goal == Goal():
        rare = int(np.mean(evidence.truth.y) <= 0.5)
        name = ("specificity", "sensitivity")[rare]
        if (found := model.metrics[name]) < 0.2:
            label = value_text(evidence.classes.labels[rare])
            how = (
                f"never predicts the rare class, {label}" if found == 0 else f"finds only {found:.0%} of class {label}"
            )
            notes.append(
                f"The winner {how}. If that class matters, use goal=Goal(min_{name}=0.8) or "
                f"goal=Goal({('fp', 'fn')[rare]}_cost=5), or give the same terms to front_.pick()."
            )
    if model.threshold is not None and math.isinf(model.threshold):
        label = value_text(evidence.classes.labels[int(model.threshold < 0)])
        notes.append(f"The goal is best met by predicting {label} for every row. Relax it, or improve the model.")
    if facts.edges:
        notes.append(f"At the edge of the space, where a wider range may do better: {'; '.join(facts.edges)}.")
    return notes


def summary_rows(search: Any) -> list[tuple[str, str]]:
    """The summary, as labels and their text."""
    facts, winner, evidence = search._facts, search.best_member_, search.front_._evidence
    model, estimate, trivial = search.ensemble_ or winner, search.estimate_, evidence.trivial(search.estimate_.metric)
    rows = [("Winner", params_text(winner.params) or "the estimator as given")]
    if search.ensemble_:
        shares = zip(search.ensemble_.members, search.ensemble_.weights, strict=True)
        blend = ", ".join(f"{weight:.0%} candidate {member.index}" for member, weight in shares)
        rows.append(("Ensemble", f"predicts with {blend}; the figures below are the blend's"))
    elif search.ensemble:
        rows.append(("Ensemble", "none: no blend beat the best single model, or there was no time for one"))
    if facts.goal != Goal():
        threshold = "the estimator's own threshold" if model.threshold is None else f"threshold {model.threshold:.4g}"
        rows.append(("Goal", f"{facts.goal!r}, with {threshold}" if evidence.two_classes else repr(facts.goal)))
    seen = model.metrics.get("score" if estimate is model.estimate.get("score") else estimate.metric, math.nan)
    rows.append(("Expect", f"{estimate.metric} {estimate} on new data; it scored {seen:.3g} in the search"))
    shown = ("cost",) * facts.goal.has_costs + ("sensitivity", "specificity", "precision") * evidence.two_classes
    others: list[Estimate] = [model.estimate[name] for name in shown if name != estimate.metric]
    rows += [("", f"{other.metric} {other}") for other in others if not math.isnan(other.score)]
    if evidence.classes:
        rows.append(("Classes", _classes(search)))
    if "memorization" in winner.metrics:
        rows.append(
            (
                "Memorisation",
                f"the winner learns {winner.metrics['memorization']:.0%} of shuffled targets (0% is chance)",
            )
        )
    untuned = "was not scored" if math.isnan(facts.untuned) else f"has {evidence.label} {facts.untuned:.3g}"
    rows.append(("Baselines", f"the untuned estimator {untuned}"))
    if trivial:
        rows.append(("", f"the trivial baseline, {trivial[0]}, has {estimate.metric} {trivial[1]:.3g}"))
    if facts.goal.has_costs:
        costs = (facts.goal.cost(evidence.truth.counts(np.full(len(evidence.truth.y), k))) for k in (0, 1))
        rows.append(("", f"the cheaper constant answer has cost {min(map(float, costs)):.3g}"))
    if families := _families(search):
        rows.append(("Families", families))
    status = Counter(search.cv_results_["status"])
    tally = f"{status['finished']} finished, {status['dropped']} dropped, {status['failed']} failed"
    effort = f"{len(search.front_)} on the front; {facts.n_fits} fits in {facts.seconds:.3g} s"
    rows.append(("Candidates", f"{status.total()} tried: {tally}; {effort}"))
    return rows + [("Note", note) for note in _notes(search, model, trivial)]

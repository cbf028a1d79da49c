"""``summary()``: the winner, and how far to trust it, in plain words."""

import math
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from atsf.core.goal import Goal
from atsf.core.metrics import GAPS
from atsf.core.text import as_read, params_text, value_text
from atsf.problem.objectives import STANDARD
from atsf.reports.notes import notes_on
from atsf.selection.choice import best_point
from atsf.selection.estimate import Estimate
from atsf.selection.models import FinalModel

_LITTLE, _MUCH = 0.2, 0.7  # of shuffled targets
type Rows = list[tuple[str, str]]


def _classes(search: Any) -> str:
    oof = search.front_._oof
    shares = np.bincount(oof.rows.truth.y, minlength=len(oof.rows.classes)) / len(oof.rows.truth.y)
    if (chosen := oof.rows.classes.chosen) is not None:
        positive = value_text(oof.rows.classes.positive)
        return f"{len(shares)} classes; the positive one is {positive}, {shares[chosen]:.1%} of the rows"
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


def _members(search: Any) -> str:
    """Those of the blend, the heaviest first, with their families where there are several."""
    names, blend, parts = search._facts["families"], search.ensemble_, []
    for member, weight in sorted(zip(blend.members, blend.weights, strict=True), key=lambda pair: -pair[1]):
        family = f" ({names[member._choice.finalist]})" if names else ""
        parts.append(f"{weight:.0%} candidate {member.index}{family}")
    return ", ".join(parts)


def _gain(search: Any, start: dict[str, Any], gain: tuple[float, float, float] | None) -> str:
    if gain is None:
        return "it failed, or did not finish"
    if params_text(start) == params_text(search.best_params_) and not any(gain):
        return "this is the winner"
    label = as_read(search.front_._oof.label)[0]
    return f"the winner gains {gain[0]:+.3g} in {label} (95% interval {gain[1]:+.3g} to {gain[2]:+.3g})"


def _figure(label: str, value: float) -> str:
    name, sign = as_read(label)
    return f"{name} {sign * value:.3g}" + " seconds per row" * (name == "predict_time")


def _named(estimate: Estimate) -> str:
    return str(estimate) if estimate.metric.startswith("neg_") else f"{estimate.metric} {estimate}"


def _expected(search: Any, model: FinalModel) -> Rows:
    """The goal's own measure, and then what else the user asked about."""
    goal, estimates, lead, oof = search._facts["goal"], model.estimate, search.estimate_, search.front_._oof
    seen = model.metrics.get(next(name for name, estimate in estimates.items() if estimate is lead), math.nan)
    rows = [("Expect", f"{_named(lead)} on new data; it scored {as_read(lead.metric)[1] * seen:.3g} in the search")]
    added = [name for name in search.front_.objectives if name not in STANDARD and not name.startswith("sacrificial_")]
    sided = ["cost"] * goal.has_costs + ["sensitivity", "specificity", "precision"] * oof.rows.has_sides
    shown = {lead.metric, "memorization"}
    for name in map(oof.key, [*sided, *goal.limits, *added, *(GAPS if GAPS[0] in estimates else ()), "score"]):
        label = estimates[name].metric if name in estimates else name
        if label not in shown and name in estimates and not math.isnan(estimates[name].score):
            rows.append(("", _named(estimates[name])))
        elif label not in shown and name in model.metrics and name not in estimates:
            rows.append(("", _figure(label, model.metrics[name])))
        shown.add(label)
    return rows


def _margin(search: Any, model: FinalModel) -> Rows:
    """What it costs to have the floors hold on new data, and not merely out of fold."""
    goal, (oof, choice) = search._facts["goal"], model._answers()
    if not (goal.floors and goal.confidence) or choice.threshold is None:
        return []
    rule = oof.rule(replace(goal, confidence=None))
    name = oof.key(rule.criterion)
    bare = oof.metrics_at(goal, choice.finalist, best_point(oof, rule, choice.finalist).threshold)
    (label, sign), cost = as_read(oof.label if name == "score" else name), abs(bare[name] - model.metrics[name])
    text = (
        f"holding the floor with confidence {goal.confidence} costs {cost:.2g} in {label}: with confidence=None it "
        f"would score {sign * bare[name]:.3g}, and the floor would fail on new data about half of the time"
    )
    return [("Margin", text)]


def _memorisation(share: float) -> str:
    if share < _LITTLE:
        meaning = "so it has little room to fit noise"
    elif share < _MUCH:
        meaning = "so it has some room to fit noise, which the figures above allow for"
    else:
        meaning = (
            "so it can store its training rows. That is usual for forests and boosting and the figures above allow for "
            "it, but leaks between folds would flatter it. front_.pick(max_memorization=...) gives a simpler model"
        )
    return f"the winner learns {share:.0%} of shuffled targets (0% is chance), {meaning}"


def _baselines(search: Any, trivial: tuple[str, float] | None) -> Rows:
    facts, oof, label = search._facts, search.front_._oof, search.estimate_.metric
    goal, truth = facts["goal"], oof.rows.truth
    if math.isnan(facts["untuned"]):
        untuned = "was not scored"
    elif search._measure in facts["untuned_at_goal"]:
        untuned = f"has {_figure(label, facts['untuned_at_goal'][search._measure])} at the same goal"
    else:
        untuned = (
            f"has {_figure(oof.label, facts['untuned'])}" if goal == Goal() else "has no figure that meets the goal"
        )
    rows = [("Baselines", f"the untuned estimator {untuned}")]
    if trivial and not goal.floors:
        rows.append(("", f"the trivial baseline, {trivial[0]}, has {_figure(label, trivial[1])}"))
    if goal.has_costs:
        costs = (goal.cost(truth.sided().counts(np.full(len(truth.y), k))) for k in (0, 1))
        rows.append(("", f"the cheaper constant answer has cost {min(map(float, costs)):.3g}"))
    return rows


def summary_rows(search: Any) -> Rows:
    """The summary, as labels and their text."""
    facts, winner, oof = search._facts, search.best_member_, search.front_._oof
    model, goal, trivial = search.ensemble_ or winner, facts["goal"], oof.rows.trivial(search.estimate_.metric)
    rows = [("Winner", params_text(winner.params) or "the estimator as given")]
    if search.ensemble_:
        rows.append(("Ensemble", f"predicts with {_members(search)}; the figures below are the blend's"))
    elif search.ensemble:
        rows.append(("Ensemble", "none: no blend beat the best single model, or there was no time for one"))
    if goal != Goal():
        threshold = "the estimator's own threshold" if model.threshold is None else f"threshold {model.threshold:.4g}"
        rows.append(("Goal", f"{goal!r}, with {threshold}" if oof.rows.has_sides else repr(goal)))
    rows += _expected(search, model) + _margin(search, model)
    if oof.rows.classes:
        rows.append(("Classes", _classes(search)))
    if facts["readings"]:
        rows.append(("Columns", "; ".join(facts["readings"])))
    if "memorization" in winner.metrics:
        rows.append(("Memorisation", _memorisation(winner.metrics["memorization"])))
    rows += _baselines(search, trivial)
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
    return rows + [("Note", note) for note in notes_on(search, model, trivial)]

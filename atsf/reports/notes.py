"""The notes that end a summary: what may be wrong, and what to do about it."""

import math
from typing import Any

import numpy as np

from atsf.core.goal import Goal
from atsf.core.text import as_read, value_text
from atsf.selection.intervals import spread_of
from atsf.selection.models import FinalModel

_UNUSED = 0.2  # of max_time
_IGNORED = 0.2  # a model that finds less than this share of the rare class gets a note


def _on_rows(search: Any, model: FinalModel) -> list[str]:
    """On how the rows are arranged."""
    facts, (oof, choice), notes = search._facts, model._answers(), []
    if facts["shuffled"]:
        notes.append(
            "The rows are sorted by their target, so the folds were shuffled. If they are in time order, pass "
            "cv=TimeSeriesSplit()."
        )
    if facts["flattery"]:
        effect = (
            "There was no time to tell how far that flatters the figures."
            if math.isnan(facts["flattery"])
            else f"That flatters {as_read(oof.label)[0]} by {facts['flattery']:.2g} in cv_results_, so the figures "
            "above come from folds that keep copies together."
        )
        notes.append(
            f"{facts['copies']:.0%} of the rows are duplicates, and copies of a row lie on both sides of a split. "
            f"{effect} Drop the copies, or use cv=GroupKFold() with one group for each distinct row."
        )
    if (spread := spread_of(oof, oof.label, choice)) and spread.is_beyond_chance:
        remedy = (
            "The errors move together in time, and the interval is for one further period."
            if oof.rows.in_time_order
            else "The rows may be sorted, grouped or in time order, and the interval allows for that. Use "
            "KFold(shuffle=True) for sorted rows, GroupKFold for groups, or TimeSeriesSplit for time."
        )
        notes.append(f"The folds' scores differ far beyond chance. {remedy}")
    return notes


def _on_time(facts: Any) -> list[str]:
    """On why the search ended when it did."""
    notes = []
    if facts["cut_short"]:
        notes.append(f"The search was cut short: the finalists were judged on {facts['cut_short']}.")
    if facts["converged"]:
        notes.append("The search ended before max_time: the best score had stopped rising, so more would not pay.")
    elif facts["unused"] > _UNUSED:
        notes.append(
            f"The search left {facts['unused']:.0%} of max_time: that was too little for another candidate's fits and "
            "its refit, so more search would not pay."
        )
    if facts["stunted"]:
        notes.append("max_time stopped the winner's rounds before its loss had turned. A longer limit may do better.")
    return notes


def notes_on(search: Any, model: FinalModel, trivial: tuple[str, float] | None) -> list[str]:
    """Every note that applies."""
    facts, estimate, notes = search._facts, search.estimate_, _on_rows(search, model) + _on_time(search._facts)
    goal = facts["goal"]
    if trivial and model.threshold is None and not estimate.low > trivial[1]:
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
        label, how = value_text(oof.rows.classes.positive), "every row" if model.threshold < 0 else "no row"
        notes.append(f"The goal is best met by predicting {label} for {how}. Relax it, or improve the model.")
    if facts["edges"]:
        notes.append(f"At the edge of the space, where a wider range may do better: {'; '.join(facts['edges'])}.")
    return notes

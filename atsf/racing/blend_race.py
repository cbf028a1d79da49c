"""The race for ``ensemble=True``: a candidate goes on for what it adds to the blend."""

import itertools
from collections import Counter
from typing import Any

import numpy as np

from atsf.core.blending import Blending
from atsf.problem.jobs import Portions
from atsf.racing.candidate import Candidate, Status
from atsf.racing.judge import Field, Policy, Reason, Ruling
from atsf.racing.race import Race

_CHEAP = 0.02  # of max_time; a candidate whose further fits take no more goes on for the usual reasons too
_FULL_PRICE = 0.7  # of max_time, for refitting members whose weights add up to 1
_CHANCES = 3  # for a family whose candidates prove too dear
_DEAREST = 0.8  # of the free time, for all of one candidate's fits and its refit


class BlendRace(Race):
    """Under a time limit candidates come one by one, and time is kept for refitting those that the blend holds."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.members: list[Candidate] = []  # of the blend of those who finished
        self._too_dear: Counter[str] = Counter()  # candidates, by family

    @property
    def _goes_singly(self) -> bool:
        """A lone booster's shapes race as usual, since the blend rests on the few that a later stage slows."""
        return self.budget.limit is not None and not self.options.hurries

    @property
    def heat_size(self) -> int | None:
        """One at a time, so that the first in line finish before the time is up."""
        return 1 if self._goes_singly else None

    @property
    def is_pressed(self) -> bool:
        """A blend has a use for those who trail, if they are cheap."""
        return self.options.hurries and super().is_pressed

    @property
    def promising(self) -> list[Candidate]:
        """The blend's members."""
        return self.members or super().promising

    def _blended(self, candidates: list[Candidate], portions: Portions) -> list[Candidate]:
        """Those of them, and of the present members, that a blend takes, if their weight is worth their refit."""
        pool = [c for c in dict.fromkeys([*self.members, *candidates]) if not (c.forgotten or c.failure)]
        classes = self.table.n_classes > 0
        pool = [
            c for c in pool if not classes or all(c.outcomes[p].response_method == "predict_proba" for p in portions)
        ]
        if not (pool and self.table.has_predictions):
            return []
        outputs = [c.response(portions) if classes else c.predictions(portions) for c in pool]
        blending = Blending(self.table.truth(portions)[0], outputs, self.table.scoring.label)
        allowed = np.ones(len(pool), bool)
        prices = np.array([self.budget.refit_cost(c) for c in pool]) / (self.budget.limit or np.inf)
        while True:
            weights = blending.weights(allowed)
            debts = np.where(weights > 0, prices - _CHEAP - _FULL_PRICE * weights, 0)
            if debts.max() <= 0 or np.count_nonzero(weights) == 1:
                return list(itertools.compress(pool, weights))
            allowed[debts.argmax()] = False

    def _is_cheap(self, candidate: Candidate) -> bool:
        seconds = self.budget.cost(candidate, self.all_splits[0], typical=True) * len(self.all_splits)
        return self.budget.limit is None or seconds <= _CHEAP * self.budget.limit

    def _screen(self, queue: list[Candidate]) -> list[Candidate]:
        """Under a time limit, the smallest subsample only tells what a fit will cost. A booster watches the clock."""
        if not self._goes_singly:
            return super()._screen(queue)
        family, known = self.problem.family, [c for c in self.table.candidates if c.has(self.rungs.splits[0].new)]
        quick = {family(c.setting) for c in known} - {family(c.setting) for c in known if not self._is_cheap(c)}
        queue = [c for c in queue if c.protected or self._too_dear[family(c.setting)] < _CHANCES]
        self._fit([c for c in queue if not c.reading and family(c.setting) not in quick], self.rungs.subsamples[:1], 1)
        for candidate in queue if self.incumbent else ():
            fits = self.budget.cost(candidate, self.all_splits[0]) * len(self.all_splits)
            if fits + self.budget.refit_cost(candidate) > _DEAREST * self.budget.free(self.incumbent):
                candidate.drop()
                self._too_dear[family(candidate.setting)] += 1
        return [c for c in queue if c.status == Status.UNFINISHED]

    def _screens(self, heat: list[Candidate]) -> bool:
        return self._goes_singly or super()._screens(heat)

    def _weighs_memorization(self, step: int, alive: list[Candidate]) -> bool:
        """It decides nothing about a blend, so under a time limit it is measured at the end, and only where cheap."""
        last = step == len(self.rungs.splits) - 1 and (not self.incumbent or all(map(self._is_cheap, alive)))
        return super()._weighs_memorization(step, alive) and (self.budget.limit is None or last)

    def _rule(self, entrants: list[Candidate], portions: Portions, field: Field, policy: Policy) -> Ruling:
        ruling = super()._rule(
            entrants, portions, field._replace(families=[self.problem.family(c.setting) for c in entrants]), policy
        )
        blended = self._blended(entrants, portions)
        if portions == self.all_splits:
            self.members = blended
            self.budget.reserve = sum(map(self.budget.refit_cost, blended)) if self.budget.limit else 0.0
        usual = {
            i: why
            for i, why in ruling.survivors.items()
            if i == ruling.order[0] or entrants[i].protected or self._is_cheap(entrants[i])
        }
        return ruling._replace(survivors=usual | {i: Reason.BLEND for i, c in enumerate(entrants) if c in blended})

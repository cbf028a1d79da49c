"""What every study shares: options, resumable runs, and writing results."""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from tqdm import tqdm

from benchmarks.runs import Case, Run, append_run, code_digest, read_runs, uses_atsf, write_runs

RESULTS, SCRATCH = Path(__file__).with_name("results"), Path(__file__).with_name("scratch")


def mean_and_se(values: Any, digits: int = 2) -> str:
    """Paired differences, as their mean and its standard error."""
    values = pd.Series(values).dropna()
    return f"{values.mean():+.{digits}f}" + (f" ±{values.sem():.{digits}f}" if len(values) > 1 else "")


def geometric_mean(values: Any) -> float:
    """The geometric mean of the values that are present."""
    return float(np.exp(np.log(pd.Series(values).dropna()).mean()))


@dataclass
class Options:
    """The command line of one study."""

    study: str
    datasets: list[str] | None
    splits: int | None
    first_split: int
    only: list[str]
    redo: bool
    report: bool
    quick: bool
    out: Path | None
    _shown: dict[str, Run] = field(default_factory=dict)  # the runs behind this call's tables
    _missing: int = 0  # the cases that have no run among them

    def grid(self, datasets: Sequence[str], splits: int) -> list[Case]:
        """Data sets by splits: the study's own, unless the command line says otherwise."""
        if self.quick:
            datasets, splits = ["quick", "quick-too"], 1
        seeds = range(self.first_split, self.first_split + (self.splits or splits))
        return [{"dataset": name, "seed": seed} for seed in seeds for name in self.datasets or datasets]

    @property
    def _runs_file(self) -> str:
        return f"{self.study}.runs.jsonl"

    @property
    def _is_whole(self) -> bool:
        """Whether the study has the size at which it is published."""
        return self.out is not None or not (self.quick or self.datasets or self.splits or self.first_split)

    def path(self, name: str) -> Path:
        """A file for the output. It is among the published results only if every case of the study has a run."""
        published = self._is_whole and not self._missing
        folder = (self.out or RESULTS) if published else self.out / "scratch" if self.out else SCRATCH
        folder.mkdir(parents=True, exist_ok=True)
        return folder / name

    def measure(
        self,
        cases: Iterable[Case],
        function: Callable[..., Case],
        can_run: Callable[[Case], bool] = bool,
        required: bool = True,
    ) -> pd.DataFrame:
        """Call ``function(**case)`` for each selected case that has no run by the present code. Return all runs.

        With ``--report``, return the published runs, whatever code made them. Unless they are ``required``, cases
        that cannot run here do not hold up the tables. Call this before :meth:`path`.
        """
        keyed = {json.dumps(case, sort_keys=True): case for case in cases}
        log = (self.out / "scratch" if self.out else SCRATCH) / f"{self.study}{'-quick' * self.quick}.log.jsonl"
        published = read_runs((self.out or RESULTS) / self._runs_file)
        code = {key: code_digest(function, uses_atsf(case)) for key, case in keyed.items()}
        if self.report and self._is_whole:
            done = {run.key: run for run in published}
        else:
            done = {run.key: run for run in published + read_runs(log) if run.code == code.get(run.key)}
        wanted = [key for key, case in keyed.items() if self._selects(case) and can_run(case)]
        todo = [key for key in wanted if self.redo or key not in done]
        for key in tqdm(todo, desc=self.study, disable=None if todo else True):
            done[key] = Run(keyed[key], code[key], function(**keyed[key]))
            append_run(log, done[key])
        if required and not keyed.keys() & done.keys():
            raise SystemExit(
                "No run is stored or selected, so nothing was written. Check --only, or leave out --report."
            )
        self._shown |= {key: done[key] for key in keyed if key in done}
        self._missing += sum(required or can_run(keyed[key]) for key in keyed.keys() - done.keys())
        return pd.DataFrame([case | done[key].result for key, case in keyed.items() if key in done])

    def _selects(self, case: Case) -> bool:
        words = {str(value) for value in case.values()}
        return not self.report and all(words & set(choice.split(",")) for choice in self.only)

    def write(self, tables: dict[str, pd.DataFrame]) -> None:
        """Print the study's tables, and save them as Markdown with the runs behind them."""
        parts = [f"# `python -m benchmarks {self.study}`"]
        for title, table in tables.items():
            if not len(table):
                continue
            shown = table.map(lambda v: "" if pd.isna(v) else _number(v) if isinstance(v, float) else v)
            parts += [f"## {title}", shown.to_markdown(index=False, disable_numparse=True)]
        text = "\n\n".join(parts) + "\n"
        self.path(f"{self.study}.md").write_text(text, encoding="utf-8")
        write_runs(self.path(self._runs_file), self._shown.values())
        print(text)
        if self._missing:
            print(f"{self._missing} case(s) have no run by the present code, so this went to {self.path('')} only.")


def _number(value: float) -> str:
    return f"{value:.2g}" if abs(value) < 0.1 else f"{value:.2f}"

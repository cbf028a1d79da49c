"""Outcomes on disk, in SQLite: JSON and plain arrays, one transaction for each fit.

A resumed search replays its seeded course from the start, and finds the stored outcomes in place of fitting. Where that
course cannot be followed again, as after a change of space, it *inherits* the stored candidates.
"""

import io
import itertools
import json
import sqlite3
import sys
import warnings
import zlib
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from atsf.core.fingerprint import Fingerprinter
from atsf.core.space import Setting, Space
from atsf.execution.checkpoint_format_1 import Format1Fingerprinter, forget_lost_fits
from atsf.execution.job_names import JobNames
from atsf.execution.stores import APPLICATION_ID, File, is_locked
from atsf.problem.jobs import Job, Outcome

FORMAT = 2
SPACE = "space (param_grid)"  # the one part of a search that may change
_COURSE, _PYTHON = "course", "python"
_MOST_UNSAVED = 100  # outcomes held back while the file cannot be written
_ARRAYS = ("predicted", "response")  # in the columns "predicted" and "confidence"
_COLUMNS = "job, fields, predicted, confidence"
_SCHEMA = (
    "CREATE TABLE search (name TEXT PRIMARY KEY, value TEXT NOT NULL)",
    "CREATE TABLE outcomes (job TEXT PRIMARY KEY, fields TEXT NOT NULL, predicted BLOB, confidence BLOB, crc INTEGER)",
    f"PRAGMA application_id = {int.from_bytes(APPLICATION_ID)}",
)


class _Course(NamedTuple):
    """How the latest search began."""

    n_inherited: int = 0  # of the jobs, oldest first
    new_space: bool = True
    replays: bool = True


class Checkpoint:
    """One search's stored outcomes. Making this object changes nothing; :meth:`open` creates the file or checks it."""

    def __init__(self, store: File) -> None:
        self.store = store
        self.inherited: list[Setting] = []
        self.is_new_space = True  # whether the inherited candidates came from another space
        self._names: JobNames
        self._db: Any = None
        self._identity: dict[str, str] = {}  # the stored seed and digests
        self._format = FORMAT
        self._stored: dict[str, str] = {}  # each job's name, oldest first, and the name that the file has for it
        self._is_other_format_1_space = False
        self._unsaved: list[tuple[Any, ...]] = []
        self._to_confirm: tuple[dict[str, str], list[str]] | None = None  # see ``_confirm``
        if self.store.exists():
            with self.store.explaining_errors(), closing(self._connect()):
                self._read_identity()

    @property
    def seed(self) -> int | None:
        """The seed of the stored search, if there is one."""
        return int(self._identity["seed"]) if self._identity else None

    @contextmanager
    def open(self, seed: int, parts: dict[str, Any], space: Space, replays: bool) -> Iterator[None]:
        """Take the file for one search, or refuse it if a part of the search differs from the stored one.

        ``replays`` says whether the search would take the same course each time.
        """
        walkers = {name: Fingerprinter() for name in parts}
        identity = {"seed": str(seed), _PYTHON: sys.implementation.cache_tag}
        identity |= {name: walker.digest(parts[name]) for name, walker in walkers.items()}
        self._names = JobNames(space)
        with ExitStack() as stack:
            with self.store.explaining_errors():
                stack.enter_context(self.store.sole_use())
                stack.enter_context(closing(self._connect()))
                self._read_identity()
                if not self._identity:
                    self._write_identity(identity, _SCHEMA)
                self._verify()
                if self._format == 1:
                    self._open_format_1(identity, parts)
                else:
                    self._to_confirm = identity, self._compare(identity, walkers)
                if self._to_confirm and not (self._to_confirm[1] and self._stored):
                    self._adopt(identity)
                self._inherit(identity[SPACE], replays)
            try:
                yield
            finally:
                self._flush()
                self.store.keep(self._db)

    def _inherit(self, space: str, replays: bool) -> None:
        """Settle which stored candidates enter the search. The file notes them, so a resumed search has the same."""
        course = _Course(*json.loads(self._identity.get(_COURSE, "[]")))
        changed = self._identity[SPACE] != space if self._format == FORMAT else self._is_other_format_1_space
        if changed or self._format == 1 or not (replays and course.replays):
            course = _Course(len(self._stored), changed, replays)
            if self._format == FORMAT:
                self._write_identity(self._identity | {SPACE: space, _COURSE: json.dumps(course)}, ())
        self.inherited = self._names.settings(itertools.islice(self._stored, course.n_inherited))
        self.is_new_space = course.new_space or not self.inherited

    def _connect(self) -> sqlite3.Connection:
        self._db = self.store.connect()
        self._db.create_function("crc", 4, _crc)
        self._db.execute("PRAGMA trusted_schema = OFF")
        return self._db

    def _read_identity(self) -> None:
        if not self._db.execute("SELECT 1 FROM sqlite_master").fetchone() and not self.store.exists():
            return  # new, or killed before its first commit
        if self._db.execute("PRAGMA application_id").fetchone()[0] != int.from_bytes(APPLICATION_ID):
            raise self.store.unreadable("it belongs to another program")
        self._format = self._db.execute("PRAGMA user_version").fetchone()[0]
        if self._format not in (1, FORMAT):
            raise ValueError(
                f"{self.store.path} has checkpoint format {self._format}, and this atsf reads up to {FORMAT}. "
                "Upgrade atsf."
            )
        self._identity = dict(self._db.execute("SELECT name, value FROM search"))
        if not str(self._identity.get("seed")).isdigit():
            raise self.store.unreadable("its seed is missing")

    def _write_identity(self, identity: dict[str, str], statements: tuple[str, ...]) -> None:
        with self._db:
            for statement in ("BEGIN IMMEDIATE", *statements, f"PRAGMA user_version = {FORMAT}"):
                self._db.execute(statement)
            self._db.executemany("INSERT OR REPLACE INTO search VALUES (?, ?)", identity.items())
        self._identity, self._format = identity, FORMAT

    def _verify(self) -> None:
        """Read the whole file now, so that damage is found before any fit, and learn which jobs it holds."""
        if (found := self._db.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
            raise self.store.unreadable(" ".join(found.split()))
        altered = f"SELECT 1 FROM outcomes WHERE crc IS NOT crc({_COLUMNS})"
        if self._format == FORMAT and self._db.execute(altered).fetchone():
            raise self.store.unreadable("a stored result does not match its checksum")
        with self._db:
            self._db.execute("BEGIN IMMEDIATE")  # fails if another program is writing
        self._stored = {job: job for (job,) in self._db.execute("SELECT job FROM outcomes ORDER BY rowid")}

    def _require_same(self, others: list[str]) -> None:
        if others:
            what = "seed (random_state)" if "seed" in others else ", ".join(others)  # a seed changes other parts too
            raise ValueError(self.store.refusal(what))

    def _compare(self, digests: dict[str, str], walkers: Mapping[str, Fingerprinter]) -> list[str]:
        """Refuse the parts that differ. Return those that may differ only in the Python that compiled them."""
        others = [name for name in ("seed", *walkers) if name != SPACE and digests[name] != self._identity.get(name)]
        moved = self._identity.get(_PYTHON) != sys.implementation.cache_tag
        recompiled = [name for name in walkers if moved and name in others and walkers[name].met_bytecode]
        self._require_same([name for name in others if name not in recompiled])
        return recompiled

    def _open_format_1(self, identity: dict[str, str], parts: dict[str, Any]) -> None:
        walkers = {name: Format1Fingerprinter() for name in parts if name in self._identity}
        digests = {"seed": identity["seed"]} | {name: walker.digest(parts[name]) for name, walker in walkers.items()}
        recompiled = self._compare(digests, walkers)
        self._is_other_format_1_space = digests[SPACE] != self._identity[SPACE]
        if not self._is_other_format_1_space:
            self._stored = {self._names.renamed(job): job for job in self._stored}
        elif any("'#" in job for job in self._stored):  # only the old space can say which objects those were
            self._require_same([SPACE])
        self._to_confirm = identity, [name for name, walker in walkers.items() if walker.blind or name in recompiled]

    def _confirm(self, job: Job, outcome: Outcome) -> None:
        """Where digests cannot tell if a callable has changed, one stored fit is repeated, and compared."""
        assert self._to_confirm is not None
        stored = self.load(job)
        if stored is None or stored.error or outcome.error or not outcome.scores:
            return
        (identity, blind), ours, theirs = self._to_confirm, *(o.scores | o.objectives for o in (outcome, stored))
        names = ours.keys() - {"predict_time"}
        same = all(np.isclose(ours[name], theirs.get(name, np.inf), equal_nan=True) for name in names)
        self._require_same([] if same else blind)
        with self.store.explaining_errors():
            self._adopt(identity)

    def _adopt(self, identity: dict[str, str]) -> None:
        """The stored search is this one. Note its digests as they are now."""
        if self._format == 1:
            self._upgrade(identity)
        elif identity[_PYTHON] != self._identity.get(_PYTHON):
            self._write_identity(identity | {n: v for n, v in self._identity.items() if n in (SPACE, _COURSE)}, ())
        self._to_confirm = None

    def _upgrade(self, identity: dict[str, str]) -> None:
        with self._db:
            self._db.executemany("UPDATE OR REPLACE outcomes SET job = ? WHERE job = ?", self._stored.items())
            forget_lost_fits(self._db)
        (n_jobs,) = self._db.execute("SELECT count(*) FROM outcomes").fetchone()  # 0.1.0 took another course
        identity = identity | {_COURSE: json.dumps(_Course(n_jobs, self._is_other_format_1_space))}
        checksums = "ALTER TABLE outcomes ADD COLUMN crc INTEGER", f"UPDATE outcomes SET crc = crc({_COLUMNS})"
        self._write_identity(identity, checksums)
        self._verify()

    def __contains__(self, job: Job) -> bool:
        return self._names.of(job) in self._stored

    @property
    def in_doubt(self) -> bool:
        """Whether a stored fit must be repeated and saved before any other is loaded."""
        return self._to_confirm is not None

    def load(self, job: Job) -> Outcome | None:
        """The stored outcome of a job."""
        if job not in self:
            return None
        try:
            _, fields, *blobs = self._db.execute(
                f"SELECT {_COLUMNS} FROM outcomes WHERE job = ?", (self._stored[self._names.of(job)],)
            ).fetchone()
        except sqlite3.OperationalError:  # another program has locked the file since, so fit again
            return None
        arrays = (blob and np.load(io.BytesIO(blob), allow_pickle=False) for blob in blobs)
        named = json.loads(fields)
        with_margin = named.pop("margin", False)
        outcome = Outcome(response_method=named.pop("response"), **named, **dict(zip(_ARRAYS, arrays, strict=True)))
        if with_margin and outcome.response is not None:
            outcome.response, outcome.margin = outcome.response
        return outcome

    def save(self, job: Job, outcome: Outcome) -> None:
        """Store an outcome, unless the machine spoilt it. If the disk refuses, the next save tries again."""
        if self._to_confirm:
            self._confirm(job, outcome)
        if outcome.transient:
            return
        if outcome.margin is not None and outcome.response is not None:  # the two share a column of the table
            outcome = replace(outcome, response=np.stack([outcome.response, outcome.margin]))
        named = {
            name: value for name, value in vars(outcome).items() if name not in (*_ARRAYS, "transient", "would_take")
        }
        named |= {"response": named.pop("response_method"), "margin": outcome.margin is not None}
        fields = json.dumps(named)
        row = (self._names.of(job), fields, *(_blob(getattr(outcome, name)) for name in _ARRAYS))
        was_failing = bool(self._unsaved)
        self._unsaved = [*self._unsaved[-_MOST_UNSAVED:], (*row, _crc(*row))]
        if (error := self._flush()) and not was_failing:
            remedy = "close the program that has locked it" if is_locked(error) else "free some space"
            warnings.warn(f"Cannot save to {self.store.path} ({error}). The search goes on; {remedy}.", stacklevel=2)

    def _flush(self) -> sqlite3.Error | None:
        if self._unsaved and not self.in_doubt:
            try:
                with self._db:
                    self._db.executemany("INSERT OR REPLACE INTO outcomes VALUES (?, ?, ?, ?, ?)", self._unsaved)
            except sqlite3.OperationalError as error:
                self._db.execute("PRAGMA busy_timeout = 0")  # one wait is enough
                return error
            self._unsaved = []
        return None


def _crc(*cells: str | bytes | None) -> int:
    return zlib.crc32(b"".join(cell if isinstance(cell, bytes) else str(cell).encode() for cell in cells))


def _blob(array: np.ndarray | None) -> bytes | None:
    if array is None:
        return None
    file = io.BytesIO()
    np.save(file, array, allow_pickle=False)
    return file.getvalue()

"""``warm_start``: a checkpoint that lives in the search itself."""

from __future__ import annotations

import sqlite3
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from atsf.execution.checkpoint import Checkpoint


class KeptInMemory(Checkpoint):
    """A checkpoint as bytes. ``contents`` is brought up to date when the search ends."""

    def __init__(self, contents: bytes) -> None:
        self.contents = contents
        super().__init__("of warm_start")

    def _exists(self) -> bool:
        return bool(self.contents)

    def _database(self) -> sqlite3.Connection:
        database = sqlite3.connect(":memory:")
        if self.contents:
            database.deserialize(self.contents)
        return database

    def _sole_use(self) -> AbstractContextManager[Any]:
        return nullcontext()

    def _close(self) -> None:
        self.contents = self._db.serialize()

    def _refusal(self, what: str) -> str:
        return (
            f"warm_start=True goes on from an earlier fit, which had different {what}. Restore that, or set "
            "warm_start=False to start afresh. The earlier results were kept."
        )

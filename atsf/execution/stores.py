"""Where a checkpoint's database lies: in a file, or for ``warm_start`` in the search itself."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

APPLICATION_ID = b"atsf"  # at byte 68 of a SQLite file
_WAIT_SECONDS = 5  # for another program's lock; a backup or a viewer's query is over by then


class File:
    """A file that one search at a time may use."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser()

    def exists(self) -> bool:
        """Whether it holds anything."""
        return self.path.exists() and (self.path.is_dir() or self.path.stat().st_size > 0)

    def connect(self) -> sqlite3.Connection:
        """Open it."""
        return sqlite3.connect(self.path, timeout=_WAIT_SECONDS)

    def keep(self, database: sqlite3.Connection) -> None:
        """Called as a search ends. A file already has all that was committed."""

    @contextmanager
    def sole_use(self) -> Iterator[None]:
        """Hold a lock on a file beside the checkpoint. The system releases it if this process is killed."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        path = Path(f"{self.path.resolve()}.lock")
        with closing(sqlite3.connect(path, timeout=0)) as lock:
            try:
                lock.execute("PRAGMA journal_mode = OFF")
                lock.execute("BEGIN EXCLUSIVE")
            except sqlite3.OperationalError as error:
                if not is_locked(error):
                    raise
                raise BlockingIOError(
                    f"Another search is using the checkpoint {self.path}. Wait for it to end, or give each search a "
                    "path of its own. Inside cross_validate, leave checkpoint out."
                ) from None
            try:
                yield
            finally:
                with suppress(OSError):
                    path.unlink()

    @contextmanager
    def explaining_errors(self) -> Iterator[None]:
        """Give the database's errors their cause and remedy."""
        try:
            yield
        except BlockingIOError:
            raise
        except (sqlite3.Error, OSError) as error:
            if is_locked(error):
                raise OSError(
                    f"The checkpoint {self.path} is locked by another program, such as a database viewer. Close that, "
                    "and run the search again. Nothing is lost."
                ) from error
            if getattr(error, "sqlite_errorname", "").startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR")):
                raise self.unreadable(str(error)) from error
            cause = "it is a folder" if self.path.is_dir() else error
            raise OSError(
                f"Cannot write the checkpoint {self.path} ({cause}). Check its folder's permissions and free space, or "
                "choose another path."
            ) from error

    def unreadable(self, cause: str) -> ValueError:
        """The error for a file that is damaged, or another program's."""
        with self.path.open("rb") as file:
            header = file.read(72)
        cut_short = len(header) < 72 and header.startswith(b"SQLite format 3")
        if header[68:] != APPLICATION_ID and not cut_short:
            return ValueError(f"{self.path} is not an atsf checkpoint ({cause}). Choose another path.")
        return ValueError(
            f"The checkpoint {self.path} is damaged ({cause}). Restore it from a copy, or delete it to start afresh. "
            "The file was left as it was."
        )

    def refusal(self, what: str) -> str:
        """The message for a search that differs from the stored one."""
        return (
            f"The checkpoint {self.path} belongs to a search with different {what}. Restore that to resume, or "
            "choose another path. The file was left as it was."
        )


class Memory(File):
    """The same as bytes, which are brought up to date when the search ends."""

    def __init__(self, contents: bytes) -> None:
        super().__init__("of warm_start")
        self.contents = contents

    def exists(self) -> bool:
        """Whether an earlier fit left anything."""
        return bool(self.contents)

    def connect(self) -> sqlite3.Connection:
        """Open a copy."""
        database = sqlite3.connect(":memory:")
        if self.contents:
            database.deserialize(self.contents)
        return database

    def keep(self, database: sqlite3.Connection) -> None:
        """Take the copy's contents."""
        self.contents = database.serialize()

    @contextmanager
    def sole_use(self) -> Iterator[None]:
        """No other search can reach it."""
        yield

    def refusal(self, what: str) -> str:
        """In the terms of ``warm_start``."""
        return (
            f"warm_start=True goes on from an earlier fit, which had different {what}. Restore that, or set "
            "warm_start=False to start afresh. The earlier results were kept."
        )


def is_locked(error: Exception) -> bool:
    """Whether an error says that another program holds the database."""
    return getattr(error, "sqlite_errorname", "").startswith(("SQLITE_BUSY", "SQLITE_LOCKED"))

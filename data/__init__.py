"""The benchmark data sets: a catalogue and a loader. No rows are kept in the project."""

import csv
import hashlib
import io
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.request import urlopen

import pandas as pd

_UCI = "https://raw.githubusercontent.com/gditzler/UA-ECE-523-Sp2018/fa2aefe3a6a2dad798ca8575c371616e51570380/data"
_R = "https://raw.githubusercontent.com/vincentarelbundock/Rdatasets/1dcc2bf5f955cc1224a3e1307256e1fe86b68dae/csv"
SOURCES = {"uci": _UCI} | {
    name: f"{_R}/{name}" for name in ("AER", "COUNT", "DAAG", "ISLR", "MASS", "ggplot2", "modeldata")
}


@dataclass(frozen=True)
class Entry:
    """One row of the catalogue."""

    name: str
    source: str
    shape: tuple[int, int]
    target: str  # empty where the file has no header and the class comes last
    in_slides: bool
    sha256: str

    @property
    def path(self) -> Path:
        """Where the file lies, below the data folder."""
        return Path("frames" if self.target else "uci") / f"{self.name}.csv"


def _read_catalogue() -> dict[str, Entry]:
    lines = Path(__file__).with_name("catalogue.tsv").read_text(encoding="utf-8").splitlines()
    return {
        r["name"]: Entry(
            r["name"], r["source"], (int(r["rows"]), int(r["features"])), r["target"], r["slides"] == "1", r["sha256"]
        )
        for r in csv.DictReader(lines, delimiter="\t")
    }


CATALOGUE = _read_catalogue()
SLIDES = [name for name, entry in CATALOGUE.items() if entry.in_slides]


def _checked(content: bytes, entry: Entry, origin: object) -> bytes:
    if hashlib.sha256(content).hexdigest() != entry.sha256:
        raise ValueError(f"{origin} does not match the catalogue's checksum for {entry.name!r}. Fetch a fresh copy.")
    return content


def _content(entry: Entry) -> bytes:
    folder = os.environ.get("ATSF_DATA")
    path = Path(folder or Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "atsf") / entry.path
    if not folder and not path.exists():
        url = f"{SOURCES[entry.source]}/{entry.name}.csv"
        with urlopen(url, timeout=60) as response:
            content = _checked(response.read(), entry, url)
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".part")
        partial.write_bytes(content)
        partial.replace(path)
    return _checked(path.read_bytes(), entry, path)


def load(name: str) -> tuple[Any, Any]:
    """Return ``(X, y)``: arrays for a UCI set, a frame and a series for the others.

    Files come from the folder named by ``ATSF_DATA`` if that is set, and otherwise from a download cache.
    """
    if name not in CATALOGUE:
        raise ValueError(f"No data set is called {name!r}. The catalogue has: {', '.join(CATALOGUE)}.")
    entry = CATALOGUE[name]
    file = io.BytesIO(_content(entry))
    if entry.target:
        frame = pd.read_csv(file, index_col=0)
        return frame.drop(columns=entry.target), frame[entry.target]
    table = pd.read_csv(file, header=None).to_numpy(dtype=float)
    return table[:, :-1].copy(), table[:, -1].astype(int)

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import randint
from sklearn.base import clone
from sklearn.exceptions import FitFailedWarning
from sklearn.metrics import make_scorer
from sklearn.tree import DecisionTreeClassifier

from atsf import ATSFSearchCV
from atsf.core.space import Space
from atsf.execution import checkpoint, stores
from atsf.execution.checkpoint import Checkpoint
from tests.helpers import SEEN, Spy, assert_same_search, numbered

SPACE = {"depth": randint(3, 9), "leaf": randint(1, 20)}


@pytest.fixture
def data(binary):
    return numbered(binary[0]), binary[1]


@pytest.fixture
def search(tmp_path):
    return ATSFSearchCV(Spy(), SPACE, n_iter=10, refit=False, checkpoint=tmp_path / "saved", random_state=0)


def fits_of(search, data):
    SEEN.clear()
    search.fit(*data)
    return [(seen["params"], seen["train"].sum(), seen["y"].tobytes()) for seen in SEEN]


def test_twenty_kills_change_nothing_and_repeat_only_the_fit_under_way(tmp_path):
    command = [sys.executable, "-m", "tests.execution.kills", tmp_path]
    assert subprocess.check_output(command, cwd=Path(__file__).parents[2], timeout=200).strip() == b"20"


@pytest.mark.parametrize("seed", [0, None])
def test_a_finished_search_replays_without_a_fit(search, data, seed):
    first = clone(search.set_params(random_state=seed)).fit(*data)
    assert fits_of(search, data) == []
    assert_same_search(search, first)


def test_raising_n_iter_continues(search, data):
    before = fits_of(search, data)
    assert set(before).isdisjoint(fits_of(search.set_params(n_iter=45), data))
    assert_same_search(search, clone(search).set_params(checkpoint=None).fit(*data))


def test_another_search_is_refused_by_name_and_the_file_is_kept(search, data):
    X, y = data
    saved = search.fit(X, y).checkpoint.read_bytes()
    for name, settings, rows in [
        (r"data \(X\)", {}, (X + np.eye(240, 9), y)),
        (r"data \(y\)", {}, (X, 1 - y)),
        ("estimator", {"estimator": Spy(pause=1e-6)}, data),
        ("seed", {"random_state": 1}, data),
        ("splits", {"cv": 3}, data),
        ("scoring", {"scoring": "f1"}, data),
    ]:
        with pytest.raises(ValueError, match=f"different {name}"):
            clone(search).set_params(**settings).fit(*rows)
    assert search.checkpoint.read_bytes() == saved
    assert not any(value.tobytes() in saved for value in X[:20, 1:].flat)


def test_a_file_that_is_no_checkpoint_of_ours_is_refused_and_kept(search, data):
    search.checkpoint.write_text("my notes")
    with pytest.raises(ValueError, match="not an atsf checkpoint"):
        search.fit(*data)
    assert search.checkpoint.read_text() == "my notes"
    search.checkpoint.unlink()
    with closing(sqlite3.connect(search.fit(*data).checkpoint)) as db:
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(ValueError, match="format 99.*Upgrade atsf"):
        search.fit(*data)


def test_a_full_disk_costs_neither_the_search_nor_what_was_saved(search, data, monkeypatch):
    connect = Checkpoint._connect
    with monkeypatch.context() as patch, pytest.warns(UserWarning, match="Cannot save.*full"):
        patch.setattr(Checkpoint, "_connect", lambda self: connect(self).execute("PRAGMA max_page_count=9").connection)
        all_fits = fits_of(first := clone(search), data)
    assert 0 < len(fits_of(search, data)) < len(all_fits)
    assert_same_search(search, first)


def format_1_search(path):
    """The search that wrote the fixture. Never write it again: later formats get fixtures of their own."""
    X = numbered(np.sin(np.arange(120.0).reshape(60, 2)).round(3))
    search = ATSFSearchCV(Spy(), {"depth": [1, 2, 3]}, cv=3, race=None, refit=False, checkpoint=path, random_state=0)
    return search.fit(X, (X[:, 1] * X[:, 2] > 0.2).astype(np.int64))


def test_format_1_opens_whole(tmp_path):
    resumed = format_1_search(shutil.copy(Path(__file__).with_name("checkpoint-format-1.sqlite"), tmp_path))
    assert {len(fit["train"]) for fit in SEEN} == {20, 21}  # only the audit's, on half of a fold
    assert_same_search(resumed, format_1_search(None))
    assert_same_search(format_1_search(resumed.checkpoint), resumed)  # now as format 2


def priced_search(path, costs):
    """With costs of [[0, 1], [5, 0]], and "act" raising MemoryError, 0.1.0 wrote the second fixture."""
    X, costs = numbered(np.sin(np.arange(120.0).reshape(60, 2)).round(3)), np.array(costs)
    scoring = make_scorer(Priced(costs).mean)
    search = ATSFSearchCV(
        Spy(),
        {"depth": [1, 2], "act": [None, "hungry"]},
        scoring=scoring,
        cv=2,
        race=None,
        sacrificial=(),
        refit=False,
        checkpoint=path,
        random_state=0,
    )
    return search.fit(X, (X[:, 1] * X[:, 2] > 0.2).astype(np.int64))


class Priced:
    def __init__(self, costs):
        self.costs = costs

    def mean(self, truth, predicted):
        return -self.costs[truth, predicted].mean()


def test_format_1_is_checked_by_a_fit_where_its_digests_are_blind_and_loses_the_machines_failures(tmp_path):
    path = Path(shutil.copy(Path(__file__).with_name("checkpoint-format-1-priced.sqlite"), tmp_path))
    saved = path.read_bytes()
    with pytest.raises(ValueError, match="different scoring"):
        priced_search(path, [[0, 5], [1, 0]])
    assert path.read_bytes() == saved
    resumed = priced_search(path, [[0, 1], [5, 0]])
    assert len(SEEN) == 1 + 4
    assert_same_search(resumed, priced_search(None, [[0, 1], [5, 0]]))


def test_an_edited_cost_matrix_is_refused(search, data):
    costs = np.array([[0, 1], [5, 0]])
    search.set_params(scoring=make_scorer(lambda truth, predicted: -costs[truth, predicted].mean())).fit(*data)
    assert fits_of(search, data) == []
    costs[1, 0] = 6
    with pytest.raises(ValueError, match="different scoring"):
        search.fit(*data)


def test_a_scorer_that_another_python_compiled_is_checked_by_a_fit(search, data):
    def as_if_by_another_python():
        with closing(sqlite3.connect(search.checkpoint)) as db, db:
            db.execute("UPDATE search SET value = 'other' WHERE name IN ('python', 'scoring')")

    search.set_params(scoring=make_scorer(lambda truth, said: np.mean(truth == said))).fit(*data)
    scores = search.cv_results_["mean_test_score"]
    as_if_by_another_python()
    assert len(fits_of(search, data)) == 1
    np.testing.assert_array_equal(search.cv_results_["mean_test_score"], scores)
    assert fits_of(search, data) == []
    as_if_by_another_python()
    with pytest.raises(ValueError, match="different scoring"):
        search.set_params(scoring=make_scorer(lambda truth, said: np.mean(truth != said))).fit(*data)


def test_a_frames_types_belong_to_its_identity(search, binary):
    X = pd.DataFrame(binary[0].round().astype(int))
    search.set_params(estimator=DecisionTreeClassifier(), param_grid={}).fit(X, binary[1])
    with pytest.raises(ValueError, match=r"different data \(X\)"):
        search.fit(X.astype({0: "category"}), binary[1])


def test_only_fits_that_the_machine_lost_are_tried_again(search, data, monkeypatch):
    search.set_params(param_grid={"act": [None, "hungry", "raise"]}, race=None, sacrificial=(), estimator__log=None)
    monkeypatch.setenv("SHORT_OF_MEMORY", "1")
    with pytest.warns(FitFailedWarning, match="2 of 3 candidates failed.*MemoryError"):
        search.fit(*data)
    monkeypatch.delenv("SHORT_OF_MEMORY")
    with pytest.warns(FitFailedWarning, match="1 of 3 candidates failed.*asked to fail"):
        assert len(fits_of(search, data)) == 5
    assert list(search.cv_results_["status"]) == ["finished", "finished", "failed"]


def test_a_locked_file_is_called_locked(search, data, monkeypatch):
    monkeypatch.setattr(stores, "_WAIT_SECONDS", 0.01)
    for lock in ("BEGIN EXCLUSIVE", "BEGIN IMMEDIATE"):
        with closing(sqlite3.connect(search.fit(*data).checkpoint)) as viewer:
            viewer.execute(lock)
            with pytest.raises(OSError, match="locked by another program"):
                search.fit(*data)


def test_a_second_search_on_one_file_is_turned_away(search, data):
    with (
        Checkpoint(stores.File(search.checkpoint)).open(0, {checkpoint.SPACE: {}}, Space({}), True),
        pytest.raises(OSError, match="Another search is using"),
    ):
        search.fit(*data)
    assert [path.name for path in search.checkpoint.parent.iterdir()] == ["saved"]


@pytest.mark.parametrize(
    "damage",
    [
        lambda saved: saved[: len(saved) // 2],
        lambda saved: saved[:50],
        lambda saved: saved[:8192] + bytes(4096) + saved[12288:],
        lambda saved: saved.replace(b'"score": 0.', b'"score": 9.'),
    ],
)
def test_a_damaged_file_is_called_damaged_and_kept(search, data, damage):
    search.checkpoint.write_bytes(damaged := damage(search.fit(*data).checkpoint.read_bytes()))
    with pytest.raises(ValueError, match="is damaged"):
        search.fit(*data)
    assert search.checkpoint.read_bytes() == damaged

import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from benchmarks import harness, statistics
from benchmarks.__main__ import STUDIES, main
from benchmarks.antitraining import PUBLISHED
from benchmarks.harness import RESULTS, Options
from benchmarks.roc import area
from benchmarks.runs import code_digest, digest_of
from data import SLIDES

SLOW = {"antitraining", "automl", "million", "other_boosters", "roc"}


@pytest.mark.parametrize("study", [pytest.param(s, marks=[pytest.mark.slow] * (s in SLOW)) for s in STUDIES])
def test_a_study_runs_at_its_smallest_size_and_reports_from_stored_runs(study, tmp_path):
    main([study, "--quick", "--out", str(tmp_path)])
    report = tmp_path / f"{study}.md"
    first = report.read_text(encoding="utf-8")
    report.unlink()
    shutil.rmtree(tmp_path / "scratch")  # as in a fresh clone
    main([study, "--quick", "--report", "--out", str(tmp_path)])
    assert report.read_text(encoding="utf-8") == first
    assert first.count("\n|") >= 3


def toy_study(folder, only=()):
    """Run a study of two tuners, and return those that were measured."""
    options, measured = Options("toy", None, None, 0, list(only), False, False, False, folder), []

    def measure(tuner):
        measured.append(tuner)
        return {"seconds": 1.0}

    options.write({"Times": options.measure([{"tuner": "atsf"}, {"tuner": "peer"}], measure)})
    return measured


def test_a_partial_run_leaves_the_published_table_alone_and_changed_code_is_measured_again(tmp_path, monkeypatch):
    assert toy_study(tmp_path, ["peer"]) == ["peer"] and not (tmp_path / "toy.md").exists()
    assert toy_study(tmp_path) == ["atsf"] and toy_study(tmp_path) == []
    published = [(tmp_path / name).read_text() for name in ("toy.md", "toy.runs.jsonl")]
    monkeypatch.setattr(
        harness, "code_digest", lambda function, atsf: "edited" if atsf else code_digest(function, atsf)
    )
    assert toy_study(tmp_path, ["peer"]) == []
    assert [(tmp_path / name).read_text() for name in ("toy.md", "toy.runs.jsonl")] == published
    assert toy_study(tmp_path) == ["atsf"] and "edited" in (tmp_path / "toy.runs.jsonl").read_text()


def test_a_digest_follows_code_and_not_its_comments(tmp_path):
    digests = []
    for number, source in enumerate(['"""One."""\nx = 1', '"""Two."""\nx = 1  # why', '"""One."""\nx = 2']):
        (path := tmp_path / f"{number}.py").write_text(source)
        digests.append(digest_of((path,)))
    assert digests[0] == digests[1] != digests[2]


@pytest.mark.parametrize("runs", sorted(RESULTS.glob("*.runs.jsonl")), ids=lambda path: path.name)
def test_a_published_table_follows_from_its_runs(runs, tmp_path):
    study = Path(shutil.copy(runs, tmp_path)).name.partition(".")[0]
    main([study, "--report", "--out", str(tmp_path)])
    assert (tmp_path / f"{study}.md").read_bytes() == (RESULTS / f"{study}.md").read_bytes()


def test_the_statistics_on_a_case_worked_by_hand():
    table = pd.DataFrame({"a": [1, 1, 1, 2], "b": [2, 2, 3, 1], "c": [3, 3, 2, 3]})
    assert statistics.mean_ranks(table).tolist() == [1.25, 2, 2.75]
    assert statistics.friedman(table) == pytest.approx(np.exp(-4.5 / 2))  # 4.5 on two degrees of freedom
    assert statistics.critical_difference(table) == pytest.approx(2.343 * np.sqrt(3 * 4 / (6 * 4)), abs=1e-3)
    assert statistics.nemenyi(table).loc["a", "c"] == pytest.approx(0.0855, abs=1e-3)


def test_the_published_table_gives_the_slides_mean_ranks():
    path = Path(os.environ.get("ATSF_DATA", "data")).parent / "papers" / "anti-training-tables.csv"
    if not path.exists():
        pytest.skip("the slides' table is not ours to ship")
    table = pd.read_csv(path).query("metric == 'error'").set_index("dataset")
    assert sorted(table.index) == sorted(SLIDES)
    ranks = statistics.mean_ranks(table[PUBLISHED.index[:5]])
    np.testing.assert_allclose(ranks, PUBLISHED["rank"][:5], atol=0.051)
    np.testing.assert_allclose(table[PUBLISHED.index].mean(), PUBLISHED["error"], atol=0.005)


def test_the_area_under_a_staircase():
    assert area(np.array([[0.5, 0.0], [0.0, 0.5], [0.6, 0.6]])) == 0.75

"""Stored searches."""

import json
import pickle
import pickletools
import re
import sys

import joblib
import numpy as np
import pytest

import atsf
from tests.stored.searches import HERE, behaviour, searches

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


def modules_named(stored):
    texts = (text for _, text, _ in pickletools.genops(pickle.dumps(stored)) if isinstance(text, str))
    return {text for text in texts if text.split(".")[0] == "atsf"}


def assert_kept(found, expected):
    """What was stored is as it was. Estimates and new picks are worked out by today's method, from the same rows."""
    assert found.keys() == expected.keys()
    assert re.findall(r"\d+\.\d+", found["front"]) == re.findall(r"\d+\.\d+", expected["front"])
    assert found["summary"] is True or found["summary"][1] == expected["summary"][1]
    models = [name for name in found if name.startswith("model")]
    for name in models[: -1 if "sensitivity" in found["model 0"]["what"][3] else None]:  # the last keeps a floor
        assert (found[name]["what"], found[name]["estimator"]) == (expected[name]["what"], expected[name]["estimator"])
        for metric, estimate in expected[name]["estimate"].items():
            width = estimate["high"] - estimate["low"]
            assert found[name]["estimate"][metric]["score"] == pytest.approx(
                estimate["score"], abs=np.nan_to_num(width) / 8, nan_ok=True
            )


@pytest.mark.parametrize("name", ["format-1.pickle", "format-1.joblib"])
def test_what_the_first_release_stored_keeps_its_models_and_figures(name):
    modules = dict(sys.modules)
    loaded = atsf.load(HERE / name)
    assert {k: v for k, v in sys.modules.items() if "atsf" in k} == {k: v for k, v in modules.items() if "atsf" in k}
    expected = json.loads((HERE / "format-1.json").read_text())
    assert modules_named(loaded) == {"atsf"}
    for version in (loaded, pickle.loads(pickle.dumps(loaded))):
        for name, stored in version.items():
            assert_kept(behaviour(stored), expected[name])


def test_plain_pickle_says_how_to_open_format_1():
    with pytest.raises(pickle.UnpicklingError, match=r"atsf\.load"):
        pickle.loads((HERE / "format-1.pickle").read_bytes())


def test_a_search_is_stored_as_plain_data_and_public_names(tmp_path):
    made = searches()
    assert modules_named(made) == {"atsf"}
    joblib.dump(made, tmp_path / "stored")
    for load in (joblib.load, atsf.load):
        assert list(map(behaviour, load(tmp_path / "stored").values())) == list(map(behaviour, made.values()))


def test_a_stored_portfolio_names_only_these_modules(binary):
    """Stored searches need the classes in them, so moving one takes a migration."""
    search = atsf.ATSFSearchCV(*atsf.portfolio(), n_iter=2, cv=2).fit(*binary)
    assert modules_named(search) == {"atsf", "atsf.presets.columns", "atsf.presets.families"}
    assert modules_named(search.best_estimator_) == set()


def test_a_later_format_is_refused(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("atsf.core.stored.FORMAT", 99)
        stored = pickle.dumps(atsf.ATSFSearchCV(None, {}))
    with pytest.raises(ValueError, match="format 99.*Upgrade atsf"):
        pickle.loads(stored)

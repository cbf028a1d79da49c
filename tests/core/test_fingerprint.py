"""What a checkpoint's digests notice, and what they pass over."""

import functools
import random
import subprocess
import sys
import types

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import fbeta_score, make_scorer
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

from atsf.core.fingerprint import fingerprint


def defined(source, value):
    """What some code of the user's calls ``f``, with ``V`` standing for a value."""
    module = types.ModuleType("settings")
    module.cost = value
    names = {"__name__": "script", "np": np, "functools": functools, "settings": module}
    exec(source.replace("V", str(value)), names)
    return names["f"]


@pytest.mark.parametrize(
    "source",
    [
        "costs = np.array([V])\ndef f(): return costs",
        "costs = {'miss': V}\ndef g(): return costs\ndef f(): return [g() for _ in 'ab']",
        "def g(costs): return lambda: costs\nf = g([V])",
        "def f(costs=[V]): return costs",
        "def f(*, cost=V): return cost",
        "def f(): return map(lambda x: V * x, [])",
        "def f(n): return f(n - 1) * V",
        "def f(): return settings.cost",
        "def f(): return f.cost\nf.cost = V",
        "class Costs: miss = V\ndef f(): return Costs.miss",
        "class Scorer:\n def __call__(self): return V\nf = Scorer()",
        "cost = V\nclass Scorer:\n def __call__(self): return cost\nf = Scorer()",
        "class Scorer:\n def score(self): return self.cost\ns = Scorer(); s.cost = V; f = s.score",
        "class Scorer: __slots__ = ['cost']\nf = Scorer(); f.cost = V",
        "cost = V\n@functools.cache\ndef f(): return cost",
        "cost = V\nf = np.vectorize(lambda: cost)",
        "f = functools.partial(max, [V])",
        "f = {'miss': V}.get",
        "class Model:\n def get_params(self, deep): return {}\n def fit(self): return V\nf = Model()",
    ],
)
def test_all_that_a_callable_reads_counts(source):
    assert fingerprint(defined(source, 1)) == fingerprint(defined(source, 1)) != fingerprint(defined(source, 2))


@pytest.mark.parametrize(
    "make",
    [
        lambda k: FrozenEstimator(DecisionTreeRegressor(random_state=0).fit([[0], [1]], [0, k])),
        lambda k: StandardScaler().set_output(transform=["default", "pandas"][k - 1]),
        lambda k: make_scorer(fbeta_score, beta=k),
        lambda k: pd.DataFrame({"a": [1, 2]}, dtype=["int64", "Int64"][k - 1]),
        lambda k: pd.DataFrame({"a": pd.Categorical(["x"], ["x", "y"][:: (-1) ** k])}),
        lambda k: pd.DataFrame({"a": [1]}, [k]),
        lambda k: pl.DataFrame({"a": ["x"]}, {"a": [pl.String, pl.Categorical][k - 1]}),
        lambda k: stats.rv_discrete(values=([1, 2 + k], [0.5, 0.5])),
        lambda k: stats.uniform(0, k),
    ],
)
def test_learnt_state_types_and_arguments_count(make):
    assert fingerprint(make(1)) == fingerprint(make(1)) != fingerprint(make(2))


def test_global_random_state_does_not_count():
    def digests():
        draws = np.random.rand, random.random
        values = [lambda: draws, stats.uniform, stats.dirichlet([1, 1]), stats.rv_discrete(values=([1], [1]))]
        return [fingerprint(value) for value in (*values, *clone(values[1:], safe=False))]

    before = digests()
    np.random.rand(), random.random()
    assert digests() == before


def test_objects_that_all_refer_to_each_other_are_walked_once():
    def tangle(last):
        nodes = [types.SimpleNamespace(value=value) for value in (*range(11), last)]
        for node in nodes:
            node.others = nodes
        return fingerprint(nodes[0])

    assert tangle(1) == tangle(1) != tangle(2)


def test_another_process_has_the_same_digest():
    code = """
import atsf, atsf.core.fingerprint, sklearn.tree as t
tree = t.DecisionTreeRegressor().set_params(random_state=0).fit([[0], [1]], [0, 1])
print(atsf.core.fingerprint.fingerprint([atsf.portfolio(), lambda x: x in {"a", "b", "c"} and tree]))"""
    assert len({subprocess.check_output([sys.executable, "-c", code]) for _ in range(2)}) == 1

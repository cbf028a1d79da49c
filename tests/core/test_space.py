import numpy as np
import pandas as pd
import pytest
from scipy import stats

from atsf import RealVector
from atsf.core.space import Space

SPACE = Space(
    [
        {"kind": ["a"], "rate": stats.loguniform(1e-3, 1), "depth": stats.randint(1, 9), "share": [1, 1.0, None]},
        {"kind": ["b"], "weights": RealVector(2), "seed": range(2**31)},
    ]
)


def test_encoding_undoes_decoding():
    for params in SPACE.decode(SPACE.sample(32, np.random.default_rng(0))):
        for name, value in SPACE.decode(SPACE.encode(params)[None])[0].items():
            assert type(value) is type(params[name]) and value == pytest.approx(params[name])


@pytest.mark.parametrize("change", [{"kind": "b"}, {"rate": 2.0}, {"depth": 2.5}, {"share": True}, {"other": 1}])
def test_parameters_outside_the_space_have_no_point(change):
    inside = {"kind": "a", "rate": 0.1, "depth": 2, "share": 1}
    assert SPACE.encode(inside) is not None and SPACE.encode(inside | change) is None


class Rounded:
    """It has the quantiles of what it wraps, but draws whole numbers."""

    ppf = staticmethod(stats.uniform(1, 3).ppf)

    def rvs(self, random_state=None):
        return int(random_state.uniform(1, 4))


@pytest.mark.parametrize(
    "source, holds",
    [
        (Rounded(), lambda v: type(v) is int and v in (1, 2, 3)),
        (stats.rv_discrete(values=([0.1, 2.5], [0.5, 0.5])), lambda v: v in (0.1, 2.5)),
        (stats.rv_discrete(values=([1, 7], [0.5, 0.5]))(loc=1), lambda v: type(v) is int and v in (2, 8)),
        (stats.poisson(3), lambda v: type(v) is int),
        (stats.uniform, lambda v: 0 < v < 1),
        (stats.uniform([0, 5], 1), lambda v: 0 < v[0] < 1 < 5 < v[1] < 6),
        (stats.dirichlet([1, 1, 1]), lambda v: v.sum() == pytest.approx(1)),
        (stats.rv_histogram(([1, 1], [3, 4, 5])), lambda v: 3 < v < 5),
        (range(2**40), lambda v: type(v) is int),
        (pd.Series([3, 4], index=[9, 8]), lambda v: v in (3, 4)),
    ],
)
def test_every_kind_of_distribution_gives_what_it_would_draw(source, holds):
    space = Space({"p": source})
    decoded = space.decode(space.sample(16, np.random.default_rng(0)))
    assert all(holds(params["p"]) for params in decoded + [setting.params for setting in space.grid(9) or ()])
    assert len({space.setting(params).key for params in decoded}) > 1


def test_drawn_values_that_print_alike_are_told_apart():
    space, values = Space({}), np.zeros((2, 2000))
    values[1, 1000] = 1
    assert space.setting({"p": values[0]}).key != space.setting({"p": values[1]}).key

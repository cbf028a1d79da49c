import numpy as np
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

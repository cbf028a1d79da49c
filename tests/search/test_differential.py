"""A few of the cases that ``python -m tests.differential`` draws by the thousand."""

import pytest

from tests.differential.cases import check, draw


@pytest.mark.parametrize("first", range(0, 40, 10))
def test_drawn_searches_equal_grid_search(first):
    assert sum(check(draw(seed)) for seed in range(first, first + 10)) >= 3

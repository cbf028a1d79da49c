"""Distances between all pairs of rows, from the differences themselves, so that equal rows are exactly zero apart."""

import numpy as np

from atsf.fitters.columns import LANES
from atsf.fitters.kernels.compiling import compiled
from atsf.fitters.kernels.lanes import absolute, load, minus, plus, spread, store, times


@compiled(np.empty((2, 2, LANES)), np.empty((2, 2)), True, np.empty((2, 2)))
def fill_distances(blocks: np.ndarray, rows: np.ndarray, squared: bool, out: np.ndarray) -> None:
    """Sums of squared or absolute differences, from each of ``rows`` to each row in blocks by columns by lanes."""
    for b in range(len(blocks)):
        block = blocks[b]
        for i in range(0, len(rows), 2):  # two at a time, as one sum alone would wait on its own last addition
            j = min(i + 1, len(rows) - 1)
            first = second = spread(0.0)
            for c in range(rows.shape[1]):
                values = load(block, c * LANES)
                a, z = minus(values, spread(rows[i, c])), minus(values, spread(rows[j, c]))
                first = plus(first, times(a, a) if squared else absolute(a))
                second = plus(second, times(z, z) if squared else absolute(z))
            store(out[i], b * LANES, first)
            store(out[j], b * LANES, second)

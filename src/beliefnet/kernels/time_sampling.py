"""Discrete variables drawn forward through time."""

from typing import Any

import numpy as np

from beliefnet.kernels.compile import kernel


@kernel(borrows=True)
def draw_steps(
    spans: Any, tables: Any, links: Any, cumulative: Any, firsts: Any, start: int, chances: Any,
    codes: Any,
) -> None:  # fmt: skip
    """Fill `codes` from step `start`, with a row of uniform `chances` for each step.

    `spans` gives the tables of later slices and of the first. A table is (line, states, start in
    `cumulative`, first link, end link); a link is (line, lag, stride).
    """
    for step in range(start, start + len(chances)):
        first, end = spans[np.int64(firsts[step]), 0], spans[np.int64(firsts[step]), 1]
        for table in range(first, end):
            row = tables[table, 2]
            for link in range(tables[table, 3], tables[table, 4]):
                row += codes[links[link, 0], step - links[link, 1]] * links[link, 2]
            low, high = 0, tables[table, 1] - 1
            chance = chances[step - start, table - first] * cumulative[row + high]
            while low < high:
                middle = (low + high) // 2
                if cumulative[row + middle] > chance:
                    high = middle
                else:
                    low = middle + 1
            codes[tables[table, 0], step] = low

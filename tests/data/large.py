"""A table to learn from in pieces, and how to compare what was learned."""

import numpy as np
import polars as pl

import beliefnet as bn

NETWORK = bn.Network(
    [
        bn.Table("a", ["no", "yes"], [0.6, 0.4]),
        bn.Table("b", ["x", "y", "z"], [0.2, 0.3, 0.5]),
        bn.Table(
            "c",
            ["no", "yes"],
            np.dstack([p := [[0.9, 0.5, 0.2], [0.4, 0.1, 0.8]], 1 - np.array(p)]),
            ["a", "b"],
        ),
        bn.Table("d", ["no", "yes"], [[0.8, 0.2], [0.3, 0.7]], ["c"]),
    ]
)


def table(length, blanks=0.0):
    frame, rng = NETWORK.sample(length).cast(pl.String), np.random.default_rng(1)
    return frame.select(
        pl.when(pl.Series(rng.random(length) >= blanks)).then(pl.col(name))
        for name in frame.columns
    )


def assert_same(found, expected):
    assert set(found.arcs) == set(expected.arcs) != set()
    for name in expected.variables:
        np.testing.assert_allclose(found.table(name), expected.table(name), atol=1e-9)

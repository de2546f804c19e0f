"""Tables with blanks."""

import numpy as np
import polars as pl


def blanked(cases, share, seed=0, names=None):
    """Each cell of the named columns is blank with probability `share`, which may be by row."""
    rng = np.random.default_rng([seed, 1])  # apart from the stream that drew the cases
    return cases.with_columns(
        pl.when(pl.Series(rng.random(len(cases)) >= share)).then(pl.col(name)).alias(name)
        for name in names or cases.columns
    )

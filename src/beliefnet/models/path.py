"""An explanation with one value a step."""

from itertools import groupby, islice

import numpy as np

from beliefnet.core.text import aligned
from beliefnet.models.explanation import Explanation

_MOST_SHOWN = 12


class Path(Explanation):
    """`values[name]` is an array with a label or a number for each row of the table."""

    def __str__(self) -> str:
        lines = [(name, _outline(values)) for name, values in self.values.items()]
        return f"log joint {self.log_joint:.6g}\n{aligned(lines, '  ')}"


def _outline(values: np.ndarray) -> str:
    """The first few runs of equal values."""
    texts = (f"{value:.4g}" if isinstance(value, float) else value for value in values)
    runs = [(text, sum(1 for _ in run)) for text, run in islice(groupby(texts), _MOST_SHOWN)]
    shown = ", ".join(text if count == 1 else f"{text} × {count:,}" for text, count in runs)
    left = len(values) - sum(count for _, count in runs)
    return f"{shown} and {left:,} more steps" if left else shown

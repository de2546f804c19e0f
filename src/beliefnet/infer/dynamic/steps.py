"""The steps that a dynamic network runs over. Loading a model imports this, but no kernel."""

from collections.abc import Callable
from functools import cache, cached_property

import numpy as np

from beliefnet.core.types import Codes, Flags, Floats, Indexes

PREVIOUS = "[t-1]"


class ImpossibleStep(Exception):
    """The first step, counted through all sequences, whose observations have probability zero."""

    def __init__(self, step: int) -> None:
        self.step = step


class Steps:
    """Sequences end to end, one line a variable as in `Rows`."""

    def __init__(self, codes: Codes, numbers: Floats, firsts: Flags) -> None:
        """`firsts` marks where a sequence starts."""
        self.codes, self.numbers, self.firsts = codes, numbers, firsts
        found = bytearray(2 * (len(codes) + len(numbers)))
        _cover()(codes, numbers, found)
        # Whether some step has one, for each line of codes and then of numbers.
        self.has_value, self.has_blank = bytes(found[::2]), bytes(found[1::2])

    def __len__(self) -> int:
        return len(self.firsts)

    @cached_property
    def starts(self) -> Indexes:
        return self.firsts.nonzero()[0]

    def extended(self, other: "Steps") -> "Steps":
        return Steps(
            np.concatenate([self.codes, other.codes], axis=1),
            np.concatenate([self.numbers, other.numbers], axis=1),
            np.concatenate([self.firsts, other.firsts]),
        )


@cache
def _cover() -> Callable[..., None]:
    from beliefnet.kernels.time_setup import cover

    return cover

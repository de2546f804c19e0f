"""The one interface between scores and searches."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import zip_longest
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from beliefnet.core.types import Flags, Floats, Indexes


class Families(NamedTuple):
    """A batch of children with their parents, by position in the schema."""

    children: Indexes
    parents: Indexes  # families x any width, each line padded with -1

    @classmethod
    def of(cls, children: Sequence[int], parents: Sequence[Sequence[int]]) -> "Families":
        places = [*zip_longest(*parents, fillvalue=-1), [-1] * len(parents)]
        return cls(np.array(children, dtype=np.int64), np.array(places, dtype=np.int64).T.copy())

    def take(self, which: slice | Indexes | Flags) -> "Families":
        return Families(self.children[which], self.parents[which])


class FamilyScore(Protocol):
    def neighbours(self, families: Families, wanted: Flags) -> Floats:
        """Log scores, families x variables like `wanted`, with no structure prior.

        At the child's own position is the family's score; at a parent's, the score without that
        parent; elsewhere, the score with that variable as one more parent. Entries that are not
        wanted mean nothing. A family that is too large to be of use scores -inf.
        """


def own_scores(score: FamilyScore, families: Families, variables: int) -> Floats:
    wanted = families.children[:, None] == np.arange(variables)
    return score.neighbours(families, wanted)[wanted]


@lru_cache(8)
def random_words(lines: int, count: int) -> Indexes:
    """Always the same, and not to be changed. Their exclusive ors serve as keys of sets."""
    return np.random.default_rng(0).integers(0, 2**63, (lines, count))


def grown(array: NDArray[Any], length: int) -> NDArray[Any]:
    result = np.empty((length, *array.shape[1:]), dtype=array.dtype)
    result[: len(array)] = array
    return result

"""The one interface between scores and searches."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from beliefnet.core.types import Flags, Floats, Indexes


class Families(NamedTuple):
    """A batch of children with their parents, by position in the schema."""

    children: Indexes
    parents: Indexes  # families x any width, each line padded with -1

    @classmethod
    def of(cls, children: Sequence[int], parents: Sequence[Sequence[int]]) -> "Families":
        padded = np.full((len(parents), max(map(len, parents), default=0) + 1), -1, dtype=np.int64)
        for line, own in zip(padded, parents, strict=True):
            line[: len(own)] = own
        return cls(np.array(children, dtype=np.int64), padded)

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

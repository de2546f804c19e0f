"""The tests of a decision graph, without names or numbers."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain
from typing import NamedTuple, TypeAlias

import numpy as np

from beliefnet.core.limits import check_limit
from beliefnet.core.types import Codes, Flags, Indexes

MAX_PATHS = 1_000_000

Box: TypeAlias = dict[int, Flags]
"""A conjunction: the states allowed to each parent that it mentions."""


class Test(NamedTuple):
    """`targets` has an entry for each state of the parent: a later test, or `~leaf`."""

    parent: int
    targets: Sequence[int]


class Step(NamedTuple):
    """One parent is read: `moves[place, state]` is the walk's next place, of `place_count`."""

    parent: int
    moves: Indexes
    place_count: int


@dataclass(frozen=True, eq=False)
class Branching:
    """Tests laid end to end. A walk starts at test 0, or with no tests at the only leaf."""

    tested: Indexes  # the parent that each test reads
    starts: Indexes  # where each test's targets start, and where the last one's end
    targets: Indexes
    leaf_count: int

    @classmethod
    def of(cls, tests: Sequence[Test], leaf_count: int) -> "Branching":
        starts = accumulate((len(test.targets) for test in tests), initial=0)
        return cls(
            np.array([test.parent for test in tests], dtype=np.int64),
            np.fromiter(starts, dtype=np.int64),
            np.fromiter(chain.from_iterable(test.targets for test in tests), dtype=np.int64),
            leaf_count,
        )

    @property
    def tests(self) -> list[Test]:
        starts, targets = self.starts.tolist(), self.targets.tolist()
        return [
            Test(parent, targets[starts[index] : starts[index + 1]])
            for index, parent in enumerate(self.tested.tolist())
        ]

    @property
    def root(self) -> int:
        return 0 if len(self.tested) else ~0

    def leaf_of(self, parent_codes: Codes) -> Indexes:
        leaves = np.zeros(parent_codes.shape[1], dtype=np.int64)
        if len(self.tested):
            from beliefnet.kernels.walk import walk

            codes = np.ascontiguousarray(parent_codes, dtype=np.int16)
            walk(codes, self.tested, self.starts, self.targets, leaves)
        return leaves

    def paths(self) -> Iterator[tuple[int, Box]]:
        """The leaf and the conditions of every path that some case can take."""
        tests, seen = self.tests, 0
        pending: list[tuple[int, Box]] = [(self.root, {})]
        while pending:
            at, box = pending.pop()
            check_limit(seen := seen + 1, MAX_PATHS, "Paths through a decision graph")
            if at < 0:
                yield ~at, box
                continue
            parent, targets = tests[at]
            for target in reversed(dict.fromkeys(targets)):
                allowed = np.equal(targets, target) & box.get(parent, True)
                if allowed.any():
                    pending.append((target, box | {parent: allowed}))

    def steps(self) -> list[Step]:
        """The walk as a chain that reads one parent a step. The last step's places are leaves."""
        tests = self.tests
        entrances = Counter(target for test in tests for target in set(test.targets))
        unread = Counter(test.parent for test in tests)
        places, steps = [self.root], []
        while ready := Counter(tests[at].parent for at in places if at >= 0 and not entrances[at]):
            # A parent that is read twice closes a loop, so prefer one that this step finishes.
            parent = max(ready, key=lambda candidate: ready[candidate] / unread[candidate])
            read = {
                at: tests[at].targets
                for at in places
                if at >= 0 and not entrances[at] and tests[at].parent == parent
            }
            unread[parent] -= len(read)
            for targets in read.values():
                entrances.subtract(set(targets))
            size = len(next(iter(read.values())))
            moves = np.array([read.get(at, [at] * size) for at in places])
            following, numbered = np.unique(moves, return_inverse=True)
            places = following.tolist()
            is_last = places[-1] < 0
            count = self.leaf_count if is_last else len(places)
            steps.append(Step(parent, ~moves if is_last else numbered, count))
        return steps

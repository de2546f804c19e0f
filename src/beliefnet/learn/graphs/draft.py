"""One child's decision graph while it grows."""

from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

import numpy as np

from beliefnet.core.types import Floats, Indexes
from beliefnet.local.branching import Box, Branching, Test


class Split(NamedTuple):
    """`parts` names the part that each state of the variable goes to; `priors` are the parts'."""

    gain: float
    slot: int
    parts: Indexes
    priors: Floats


@dataclass(eq=False)
class Leaf:
    prior: Floats
    boxes: list[Box]  # its region, where the score needs it
    sums: Floats = field(default_factory=lambda: np.zeros(0))
    table: Floats | None = None  # its tally, kept while it waits to be split
    split: Split | None = None
    is_open: bool = True  # its splits have not been scored
    entrances: set[int] = field(default_factory=set)  # the tests that lead to it


class Draft:
    """Tests read discrete variables by slot. A leaf keeps its number until the graph is done."""

    def __init__(self, tests: list[Test], leaves: list[Leaf]) -> None:
        self.tests = [Test(slot, list(targets)) for slot, targets in tests]
        self.leaves = dict(enumerate(leaves))
        self._numbers = count(len(leaves))
        for index, test in enumerate(tests):
            for target in test.targets:
                if target < 0:
                    leaves[~target].entrances.add(index)

    @property
    def branching(self) -> Branching:
        return Branching.of(self.tests, max(self.leaves) + 1)

    def split(self, number: int, slot: int, parts: Indexes, leaves: list[Leaf]) -> list[int]:
        """Replace a leaf by a test that sends each state to `leaves[parts[state]]`."""
        index = len(self.tests)
        self._redirect(number, index)
        numbers = [next(self._numbers) for _ in leaves]
        self.tests.append(Test(slot, [~numbers[part] for part in parts.tolist()]))
        for own, leaf in zip(numbers, leaves, strict=True):
            leaf.entrances = {index}
            self.leaves[own] = leaf
        return numbers

    def merge(self, kept: int, other: int) -> None:
        one, two = self.leaves[kept], self.leaves[other]
        self._redirect(other, ~kept)
        merged = Leaf(one.prior + two.prior, one.boxes + two.boxes, one.sums + two.sums)
        merged.entrances = one.entrances | two.entrances
        self.leaves[kept] = merged

    def finished(self) -> tuple[list[Test], list[Leaf]]:
        """With leaves numbered from 0, equal tests shared, and tests that decide nothing gone."""
        moved = {~number: ~place for place, number in enumerate(self.leaves)}
        distinct: dict[tuple[int, tuple[int, ...]], int] = {}
        for index, (slot, targets) in reversed(list(enumerate(self.tests))):
            own = tuple(moved[target] for target in targets)
            is_needed = len(set(own)) > 1
            moved[index] = distinct.setdefault((slot, own), len(distinct)) if is_needed else own[0]
        last = len(distinct) - 1
        tests = [
            Test(slot, [target if target < 0 else last - target for target in targets])
            for slot, targets in reversed(distinct)
        ]
        return tests, list(self.leaves.values())

    def _redirect(self, number: int, target: int) -> None:
        for index in self.leaves.pop(number).entrances:
            slot, targets = self.tests[index]
            self.tests[index] = Test(slot, [target if at == ~number else at for at in targets])


def narrowed(boxes: list[Box], slot: int, parts: Indexes, part: int) -> list[Box]:
    """The region of one part of a split."""
    pairs = ((box, np.equal(parts, part) & box.get(slot, True)) for box in boxes)
    return [box | {slot: allowed} for box, allowed in pairs if allowed.any()]

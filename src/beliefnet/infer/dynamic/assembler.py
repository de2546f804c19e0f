"""Memory, addresses and instructions for the loop over time."""

from collections.abc import Sequence
from enum import Enum
from math import prod
from typing import NamedTuple

import numpy as np

from beliefnet.core.types import Flags
from beliefnet.infer.dynamic.blocks import Axis, BlockLists, padded
from beliefnet.infer.dynamic.parts import AnyPart, GaussianPart, Scope, Symbol, TablePart
from beliefnet.infer.dynamic.regions import PARAMETERS, POSTERIORS, Layout, Region
from beliefnet.kernels import time_code
from beliefnet.kernels.vectors import WIDTH

Link = tuple[int, int, int]  # line, lag, stride

_CHAINS = {
    (time_code.SUM, time_code.MULTIPLY, time_code.LEVEL),
    (time_code.MAXIMIZE, time_code.MULTIPLY, time_code.LEVEL),
    (time_code.RESCALE, time_code.MULTIPLY, time_code.SUM),
}


class Area(Enum):
    """The first four follow each other in memory."""

    FIXED = "ones, then the parts' numbers and sums"
    SCRATCH = "a ring for each intermediate result, with a turn for each step of a tile"
    BACKWARD = "a ring of messages"
    FORWARD = "a ring of messages, or a tape if the backward pass needs them"
    POINTERS = "a tape of bytes"


class Operand(NamedTuple):
    """An array over `scope`, last axis fastest, that starts at `base` plus its links' offsets."""

    scope: Scope
    base: int
    links: tuple[Link, ...] = ()
    row: int | None = None  # of a running sum; see `BlockLists.span`
    area: Area = Area.FIXED
    lag: int = 0


class Place(NamedTuple):
    area: Area
    base: int
    lag: int
    cells: int  # of a turn in the scratch area
    links: tuple[Link, ...]
    chosen: tuple[Link, ...]


class Pointers(NamedTuple):
    low_bytes: Operand
    high_bytes: int  # how much further on they are, or 0 where one byte holds a state
    end: int


class Instruction(NamedTuple):
    """The fields that `kernels.time_code` names."""

    code: int
    left: int = 0
    right: int = 0
    out: int = 0
    size: int = 0
    first: int = 0
    end: int = 0
    left_step: int = 0
    right_step: int = 0
    pointers: int = 0


class Assembler:
    """Takes the instructions of one span after another. Each span numbers its places from 0."""

    def __init__(self, parts: Sequence[AnyPart], sizes: Sequence[int], message_cells: int) -> None:
        self.parts, self.sizes = parts, sizes
        self.fixed_cells = self.message_cells = message_cells
        self.scratch_cells = self.pointer_cells = self.work = 0
        self.instructions: list[Instruction] = []  # of the open span
        self.regions: dict[Layout, Region] = {}
        self._blocks = BlockLists()
        self._links: list[Link] = []
        self._places: dict[Place, int] = {}
        self._scratch_end = 0
        self._squares: dict[int, int] = {}  # by first block: the size of a vector times a square
        self._gaussians: list[tuple[int, ...]] = []
        self._all_instructions: list[Instruction] = []
        self._all_places: list[Place] = []

    def size(self, scope: Scope) -> int:
        return prod(self.sizes[line] for line, _ in scope)

    def strides(self, scope: Scope) -> dict[Symbol, int]:
        return {symbol: self.size(scope[axis + 1 :]) for axis, symbol in enumerate(scope)}

    def ones(self, scope: Scope = ()) -> Operand:
        return Operand(scope, 0)

    def message(self, area: Area, scope: Scope, lag: int) -> Operand:
        return Operand(scope, 0, area=area, lag=lag)

    def pointers(self, scope: Scope, over: Symbol, start: int) -> Pointers:
        cells = padded(self.size(scope))
        high_bytes = cells if self.sizes[over[0]] > 256 else 0
        end = start + cells + high_bytes
        self.pointer_cells = max(self.pointer_cells, end)
        return Pointers(Operand(scope, start, area=Area.POINTERS), high_bytes, end)

    def scratch(self, scope: Scope) -> Operand:
        start = self._scratch_end
        self._scratch_end += padded(self.size(scope))
        self.scratch_cells = max(self.scratch_cells, self._scratch_end)
        return Operand(scope, start, area=Area.SCRATCH)

    def part(self, index: int, scope: Scope, content: str = PARAMETERS) -> Operand:
        """A part's numbers or sums over its hidden variables, in the order of `scope`."""
        part = self.parts[index]
        known = [axis for axis, symbol in enumerate(part.scope) if symbol not in scope]
        layout = Layout(index, (*known, *map(part.scope.index, scope)), len(scope), content)
        if layout not in self.regions:
            self.regions[layout] = Region(layout, part, self.fixed_cells)
            self.fixed_cells = self.regions[layout].end
        region = self.regions[layout]
        links = tuple(
            (*part.scope[axis], region.stride * prod(region.shape[rank + 1 : len(known)]))
            for rank, axis in enumerate(known)
        )
        base = region.start
        if isinstance(part, TablePart) and part.padded:
            base += links[-1][2]
        return Operand(scope, base, links, None if content == PARAMETERS else region.length)

    def place(self, operand: Operand, chosen: tuple[Link, ...] = ()) -> int:
        return self._places.setdefault(self._place(operand, chosen), len(self._places))

    def chosen_place(self, operand: Operand, free: Symbol | None = None) -> int:
        """The cell that the states already chosen pick out, with `free` at its first state."""
        strides = self.strides(operand.scope)
        links = tuple((*symbol, stride) for symbol, stride in strides.items() if symbol != free)
        return self.place(operand, links)

    def link(self, symbol: Symbol) -> int:
        self._links.append((*symbol, 0))
        return len(self._links) - 1

    def add(
        self, code: int, left: Operand, out: Operand | None = None, after: Operand | None = None
    ) -> None:
        """An instruction over all the cells of one operand. It waits until `after` is written."""
        places = self.place(left), self.place(after or left), self.place(out or left)
        self.instructions.append(Instruction(code, *places, self.size(left.scope)))

    def contract(
        self,
        left: Operand,
        right: Operand,
        out: Operand,
        terms: Flags | None = None,
        pointers: Pointers | None = None,
    ) -> None:
        """Sum, or with `pointers` maximise. `terms` has an axis for each variable, in order."""
        if left.scope == right.scope == out.scope and not out.row:
            places = self.place(left), self.place(right), self.place(out)
            self.instructions.append(Instruction(time_code.MULTIPLY, *places, self.size(out.scope)))
            self.work += self.size(out.scope) // WIDTH
            return
        union = sorted({*left.scope, *right.scope, *out.scope})
        summed = [symbol for symbol in union if symbol not in out.scope]
        if terms is not None:
            terms = terms.transpose([union.index(symbol) for symbol in (*out.scope, *summed)])
        if out.scope and out.scope[-1] not in right.scope:  # wide blocks run along the right one
            left, right = right, left
        strides = self.strides(left.scope), self.strides(right.scope)
        kept_axes, summed_axes = (
            [Axis(self.sizes[s[0]], strides[0].get(s, 0), strides[1].get(s, 0)) for s in symbols]
            for symbols in (out.scope, summed)
        )
        span = self._blocks.span(kept_axes, summed_axes, terms, out.row)
        size = self.size(out.scope)
        if (kept_axes, summed_axes) == ([(size, 0, 1)], [(size, 1, size)]) and not out.row:
            self._squares[span.first] = size
        code = (
            time_code.MAXIMIZE if pointers else time_code.ACCUMULATE if out.row else time_code.SUM
        )
        places = self.place(left), self.place(right), self.place(out)
        winners, size = (
            (self.place(pointers.low_bytes), pointers.high_bytes)
            if pointers
            else (0, int(bool(out.row) and not out.links))
        )
        self.instructions.append(Instruction(code, *places, size, *span[:4], winners))
        self.work += span.work

    def gaussians(self, code: int, indexes: Sequence[int], operand: Operand) -> None:
        """Write their joint density to `operand`, or add to their sums with its weights."""
        first, scope = len(self._gaussians), operand.scope
        for index in indexes:
            part = self.parts[index]
            assert isinstance(part, GaussianPart)
            parameters = self.place(self.part(index, scope))
            sums = (
                self.place(self.part(index, scope, POSTERIORS)) if code == time_code.MOMENTS else 0
            )
            start = len(self._links)
            self._links += [(*symbol, 0) for symbol in part.regressors]
            self._gaussians.append((part.line, parameters, sums, start, len(self._links)))
            self.work += len(part.family) ** 2 * padded(self.size(scope)) // WIDTH
        place, size = self.place(operand), self.size(scope)
        self.instructions.append(
            Instruction(code, place, place, place, size, first, len(self._gaussians))
        )

    def close_span(self, incoming: Operand, outgoing: Operand) -> tuple[int, ...]:
        """Sort the instructions into three stages. The middle one leads from message to message."""
        own, stages = self.instructions, []
        late, needed = ({self._places.get(self._place(one))} for one in (incoming, outgoing))
        for one in own:
            if one.code >= time_code.FOLLOW:
                stages.append(1)
            elif one.left in late or one.right in late:
                stages.append(2)
                late.add(one.out)
            else:
                stages.append(0)
        for index, one in reversed([*enumerate(own)]):
            if stages[index] == 2 and one.out in needed and one.code != time_code.WATCH:
                stages[index] = 1
                needed.update((one.left, one.right))
        places = len(self._all_places), len(self._all_places) + len(self._places)
        listed = [[one for one, at in zip(own, stages, strict=True) if at == n] for n in range(3)]
        is_chain, bounds = self._is_chain(listed[1]), [len(self._all_instructions)]
        for stage in listed:
            self._all_instructions += stage
            bounds.append(len(self._all_instructions))
        self._all_places += self._places
        self.instructions, self._places, self._scratch_end = [], {}, 0
        return *places, is_chain, *bounds

    def code(self, tile: int, keeps_messages: bool, keeps_pointers: bool) -> time_code.Code:
        backward, forward = self.message_starts(tile)
        rings = {
            Area.FIXED: (0, 0, 0),
            Area.BACKWARD: (backward, self.message_cells, 2 * tile - 1),
            Area.FORWARD: (forward, self.message_cells, -1 if keeps_messages else 2 * tile - 1),
            Area.POINTERS: (0, self.pointer_cells * keeps_pointers, -1),
        }
        links, places = list(self._links), []
        for area, base, lag, cells, known, chosen in self._all_places:
            if area is Area.SCRATCH:
                ring = self.fixed_cells + base * tile, cells, tile - 1
            else:
                ring = rings[area][0] + base, rings[area][1], rings[area][2]
            end = len(links) + len(known)
            places.append((*ring, lag, len(links), end, end + len(chosen)))
            links += known + chosen
        return time_code.Code(
            np.array(self._all_instructions, dtype=np.uint32),
            np.array(places, dtype=np.int32),
            np.array(links, dtype=np.uint32).reshape(-1, 3),
            *self._blocks.arrays(),
            np.array(self._gaussians, dtype=np.uint32).reshape(-1, 5),
        )

    def message_starts(self, tile: int) -> tuple[int, int]:
        """Of the backward and the forward messages."""
        backward = self.fixed_cells + tile * self.scratch_cells
        return backward, backward + 2 * tile * self.message_cells

    def _place(self, operand: Operand, chosen: tuple[Link, ...] = ()) -> Place:
        cells = padded(self.size(operand.scope)) if operand.area is Area.SCRATCH else 0
        return Place(operand.area, operand.base, operand.lag, cells, operand.links, chosen)

    def _is_chain(self, loop: list[Instruction]) -> bool:
        """Whether `run_chain` can take it: one variable that fits a vector, and a fixed table."""
        if tuple(one.code for one in loop) not in _CHAINS:
            return False
        first, product, last = loop
        is_forward = last.code == time_code.LEVEL
        move, places = first if is_forward else last, list(self._places)
        return (
            1 < product.size <= WIDTH
            and places[move.right].area is Area.FIXED
            and not places[move.right].links
            and self._squares.get(move.first) == product.size
            and places[first.left].area is (Area.FORWARD if is_forward else Area.BACKWARD)
            and (product.right if is_forward else product.left, last.left)
            == (first.out, product.out)
        )

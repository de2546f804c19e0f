"""Memory, addresses and instructions for the loop over time."""

from collections.abc import Sequence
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
    (*move, *density, time_code.MULTIPLY, time_code.LEVEL)
    for move in [(time_code.MAXIMIZE,), (time_code.SUM, time_code.WATCH)]
    for density in [(), (time_code.DENSITY,)]
}


class Operand(NamedTuple):
    """An array over `scope`, last axis fastest, that starts at `base` plus its links' offsets."""

    scope: Scope
    base: int
    links: tuple[Link, ...] = ()
    row: int | None = None  # of a running sum; see `BlockLists.span`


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
    """Memory starts with a one and the backward message, and ends with the tape of messages.

    Two lines of keys follow the variables': each step's slot in the tape and in the pointers.
    """

    def __init__(self, parts: Sequence[AnyPart], sizes: Sequence[int], message_cells: int) -> None:
        self.parts, self.sizes = parts, sizes
        self.tape_line, self.pointer_line = len(sizes), len(sizes) + 1
        self.message_cells = message_cells
        self.cells = WIDTH + message_cells
        self.pointer_cells = self.work = 0
        self.instructions: list[Instruction] = []
        self.regions: dict[Layout, Region] = {}
        self._blocks = BlockLists()
        self._links: list[Link] = [(0, 0, 0)]
        self._places: dict[tuple[int, tuple[Link, ...]], int] = {(0, ()): 0}
        self._gaussians: list[tuple[int, ...]] = []

    def size(self, scope: Scope) -> int:
        return prod(self.sizes[line] for line, _ in scope)

    def strides(self, scope: Scope) -> dict[Symbol, int]:
        return {symbol: self.size(scope[axis + 1 :]) for axis, symbol in enumerate(scope)}

    def one(self) -> Operand:
        return Operand((), 0)

    def backward_message(self, scope: Scope) -> Operand:
        return Operand(scope, WIDTH) if scope else self.one()

    def message(self, scope: Scope, lag: int) -> Operand:
        return Operand(scope, 0, ((self.tape_line, lag, self.message_cells),))

    def pointers(self, scope: Scope, over: Symbol, start: int) -> Pointers:
        cells = padded(self.size(scope))
        high_bytes = cells if self.sizes[over[0]] > 256 else 0
        end = start + cells + high_bytes
        self.pointer_cells = max(self.pointer_cells, end)
        return Pointers(Operand(scope, start, ((self.pointer_line, 0, 1),)), high_bytes, end)

    def scratch(self, scope: Scope) -> Operand:
        start = self.cells
        self.cells += padded(self.size(scope))
        return Operand(scope, start)

    def part(self, index: int, scope: Scope, content: str = PARAMETERS) -> Operand:
        """A part's numbers or sums over its hidden variables, in the order of `scope`."""
        part = self.parts[index]
        known = [axis for axis, symbol in enumerate(part.scope) if symbol not in scope]
        layout = Layout(index, (*known, *map(part.scope.index, scope)), len(scope), content)
        if layout not in self.regions:
            self.regions[layout] = Region(layout, part, self.cells)
            self.cells = self.regions[layout].end
        region = self.regions[layout]
        links = tuple(
            (*part.scope[axis], region.stride * prod(region.shape[rank + 1 : len(known)]))
            for rank, axis in enumerate(known)
        )
        base = region.start
        if isinstance(part, TablePart) and part.padded:
            base += links[-1][2]
        return Operand(scope, base, links, None if content == PARAMETERS else region.length)

    def place(self, operand: Operand) -> int:
        return self._places.setdefault((operand.base, operand.links), len(self._places))

    def chosen_place(self, operand: Operand, free: Symbol | None = None) -> int:
        """The cell that the states already chosen pick out, with `free` at its first state."""
        strides = self.strides(operand.scope)
        links = tuple((*symbol, stride) for symbol, stride in strides.items() if symbol != free)
        return self.place(Operand((), operand.base, operand.links + links))

    def link(self, symbol: Symbol) -> int:
        self._links.append((*symbol, 0))
        return len(self._links) - 1

    def add(self, code: int, left: Operand, out: Operand | None = None) -> None:
        """An instruction over all the cells of one operand."""
        size = self.size(left.scope)
        self.instructions.append(
            Instruction(code, self.place(left), 0, self.place(out or left), size)
        )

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
        code = (
            time_code.MAXIMIZE if pointers else time_code.ACCUMULATE if out.row else time_code.SUM
        )
        places = self.place(left), self.place(right), self.place(out)
        winners, size = (
            (self.place(pointers.low_bytes), pointers.high_bytes) if pointers else (0, 0)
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
            Instruction(code, place, 0, place, size, first, len(self._gaussians))
        )

    def is_chain(self, start: int) -> bool:
        """Whether the instructions from `start` on are a step that `run_chain` can take.

        That is: the last message times a fixed table, times one observed factor, in one vector.
        """
        own = self.instructions[start:]
        if tuple(one.code for one in own) not in _CHAINS:
            return False
        move, *others, product, level = own
        links = [links for _, links in self._places]
        wanted = {time_code.WATCH: move.out, time_code.DENSITY: product.left}
        return (
            1 < product.size <= WIDTH
            and (move.end - move.first, move.left_step, move.right_step) == (1, 0, 1)
            and links[move.left] == ((self.tape_line, 1, self.message_cells),)
            and not links[move.right]
            and (product.right, level.left) == (move.out, product.out)
            and all(one.left == wanted[one.code] for one in others)
        )

    def code(self) -> time_code.Code:
        links, places = [(*link, 0) for link in self._links], []
        for base, own in self._places:
            on_tape = any(line == self.tape_line for line, _, _ in own)
            latest = 0
            for link in own:
                links.append((*link, latest))
                latest = len(links) - 1
            places.append((base + self.cells * on_tape, latest))
        return time_code.Code(
            np.array(self.instructions, dtype=np.uint32),
            np.array(places, dtype=np.uint32),
            np.array(links, dtype=np.uint32),
            *self._blocks.arrays(),
            np.array(self._gaussians, dtype=np.uint32).reshape(-1, 5),
        )

"""The plan of one step: a tree of products and sums from the message in to the message out."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from math import prod
from typing import NamedTuple

import numpy as np

from beliefnet.core.limits import check_limit
from beliefnet.core.settings import memory_bytes
from beliefnet.core.types import Flags
from beliefnet.infer.dynamic.parts import AnyPart, GaussianPart, Scope, Symbol
from beliefnet.infer.ordering import Elimination, eliminate

_BYTES_PER_CELL = 40  # a cell, its gradient, and the offsets that reach them
WAY_OUT = (
    "Too many hidden variables are linked from one step to the next. Observe some of them, "
    "raise memory_limit, or for a short sequence query the network that `unroll` gives."
)


class StepKind(NamedTuple):
    """What a step's plan depends on. Variables that are not hidden are looked up."""

    is_first: bool
    incoming: Scope
    hidden: Scope  # of this step
    outgoing: Scope
    extra_parts: tuple[int, ...] = ()


@dataclass(eq=False)
class Tensor:
    """An array over hidden variables: a table, some Gaussians, or a product summed over `over`."""

    scope: Scope
    support: Flags | None = None  # the cells that may be other than zero
    table: int | None = None
    gaussians: list[int] = field(default_factory=list)
    operands: tuple["Tensor", "Tensor"] | None = None
    over: Symbol | None = None
    terms: Flags | None = None  # the support of the product, before the sum
    user: "Tensor | None" = None


class StepPlan:
    """`products` are in the order of their work, and the last is the message out."""

    def __init__(
        self, parts: Sequence[AnyPart], sizes: Sequence[int], kind: StepKind, first: Iterable[int]
    ) -> None:
        """The lines in `first` are eliminated before any other."""
        self.kind, self._sizes = kind, sizes
        self.message = Tensor(kind.incoming)
        self.inputs = _inputs(parts, kind)
        self.products: list[Tensor] = []
        self._bytes = 0
        self._pending = [self.message, *self.inputs] if kind.incoming else list(self.inputs)
        symbols = {symbol for tensor in self._pending for symbol in tensor.scope}
        self._eliminate(symbols & {(line, 0) for line in first})
        self._eliminate(symbols - set(kind.outgoing))
        if len(self._pending) != 1 or self._pending[0].operands is None:
            self._contract(self._pending, None)

    @property
    def watched(self) -> Tensor:
        """The first product of the message in that has none of its variables left."""
        tensor = self.message
        while tensor.user and not set(tensor.scope).isdisjoint(self.kind.incoming):
            tensor = tensor.user
        return tensor

    def size(self, scope: Iterable[Symbol]) -> int:
        return prod(self._sizes[line] for line, _ in scope)

    def _eliminate(self, symbols: set[Symbol]) -> None:
        scopes = [tensor.scope for tensor in self._pending]
        for symbol in elimination(scopes, self._sizes, symbols)[0]:
            bucket = [tensor for tensor in self._pending if symbol in tensor.scope]
            self._pending = [tensor for tensor in self._pending if symbol not in tensor.scope]
            self._pending.append(self._contract(bucket, symbol))

    def _contract(self, tensors: list[Tensor], over: Symbol | None) -> Tensor:
        ordered = sorted(tensors, key=lambda tensor: self.size(tensor.scope))
        ones = [Tensor(()) for _ in range(2 - len(ordered))]
        result, *others = ones + ordered
        for other in others:
            result = self._multiply(result, other, over if other is others[-1] else None)
        return result

    def _multiply(self, left: Tensor, right: Tensor, over: Symbol | None) -> Tensor:
        union = tuple(sorted({*left.scope, *right.scope}))
        result = Tensor(tuple(symbol for symbol in union if symbol != over), over=over)
        self._bytes += _BYTES_PER_CELL * self.size(result.scope) + self.size(union)
        check_limit(self._bytes, memory_bytes.get(), "Bytes for one step", WAY_OUT)
        result.operands, left.user, right.user = (left, right), result, result
        if left.support is not None or right.support is not None:
            result.terms = self._spread(left, union) & self._spread(right, union)
            support = result.terms if over is None else result.terms.any(union.index(over))
            result.support = None if support.all() else np.asarray(support)
        self.products.append(result)
        return result

    def _spread(self, tensor: Tensor, union: Scope) -> Flags:
        shape = [self._sizes[symbol[0]] if symbol in tensor.scope else 1 for symbol in union]
        return np.ones(shape, np.bool_) if tensor.support is None else tensor.support.reshape(shape)


def elimination(
    scopes: Sequence[Scope], sizes: Sequence[int], symbols: set[Symbol]
) -> tuple[list[Symbol], float]:
    """An order in which to eliminate those of `symbols` that occur, and the cells it visits."""
    listed = sorted({symbol for scope in scopes for symbol in scope})
    leaving = [symbol for symbol in listed if symbol in symbols]
    if len(leaving) <= 1:
        return leaving, float(prod(sizes[line] for line, _ in listed))
    numbers = {symbol: number for number, symbol in enumerate(listed)}
    found: Elimination = eliminate(
        [[numbers[symbol] for symbol in scope] for scope in scopes],
        [sizes[line] for line, _ in listed],
        [number for symbol, number in numbers.items() if symbol not in symbols],
    )
    kept = prod(sizes[line] for line, _ in set(listed) - symbols)
    return [listed[number] for number in found.order], found.cells + kept


def _inputs(parts: Sequence[AnyPart], kind: StepKind) -> list[Tensor]:
    hidden = {*kind.incoming, *kind.hidden}
    tables: list[Tensor] = []
    densities: dict[Scope, Tensor] = {}
    for index, part in enumerate(parts):
        is_used = part.in_first if kind.is_first else part.in_following
        if not (is_used or index in kind.extra_parts) or hidden.isdisjoint(part.scope):
            continue
        scope = tuple(sorted(hidden.intersection(part.scope)))
        if isinstance(part, GaussianPart):
            densities.setdefault(scope, Tensor(scope)).gaussians.append(index)
            continue
        tables.append(Tensor(scope, table=index))
        if (whole := part.support) is not None:
            axes = [part.scope.index(symbol) for symbol in scope]
            support = np.moveaxis(whole, axes, range(len(axes)))
            support = np.asarray(support.any(tuple(range(len(axes), support.ndim))))
            tables[-1].support = None if support.all() else support
    return [*tables, *densities.values()]

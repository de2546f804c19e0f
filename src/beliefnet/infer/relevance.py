"""The part of a network that each row's prediction needs.

That is the piece of blanks around the target. Every other piece only has to be possible, and one
way to fill it in without meeting a zero proves that. A piece with no such proof is kept too.
"""

import numpy as np

from beliefnet.core.types import Codes, Flags, Indexes
from beliefnet.infer.ordering import search_order
from beliefnet.infer.product import NetworkFactors, Product
from beliefnet.kernels.programs import Graph
from beliefnet.kernels.relevance import find_doubts, spread

_ROOTED_GAIN = 2  # with the target eliminated last, nothing has to go outward


class Relevance:
    def __init__(self, factors: NetworkFactors, target: int) -> None:
        product, self._target = factors.product, target
        stages = (np.arange(len(product.order)) == target).astype(np.int64)
        rooted = search_order(product.graph, stages, share=2)
        is_better = rooted.cells < _ROOTED_GAIN * product.orders.quick.cells
        self._product = product._replace(order=rooted.variables) if is_better else product

        has_zeros = np.minimum.reduceat(product.tables, factors.starts[:-1]) == 0
        children = product.graph.factors["child"]
        strict = np.flatnonzero(has_zeros[children]).tolist()
        around: dict[int, list[int]] = {}
        for index in strict:
            for variable in factors.families[children[index]]:
                around.setdefault(variable, []).append(index)
        self._constrained = list(around)
        # Zeros are passed down the arcs, then inward like messages, and states are fixed outward.
        order = [variable for variable in product.order.tolist() if variable in around]
        inward = dict.fromkeys(index for variable in order for index in around[variable])
        outward = [turn for variable in reversed(order) for turn in (*around[variable], ~variable)]
        self._turns = np.array([*strict, *inward, *outward], dtype=np.int64)

    def of_rows(self, codes: Codes) -> Product:
        """A product in which each row owns the factors it needs. `codes` has all variables."""
        graph, tables, floors, orders, _ = self._product
        blank = _bits(codes < 0)
        active, reached, needed = np.zeros_like(blank), np.zeros_like(blank), ~blank
        if self._constrained:
            self._mark_doubts(codes, blank, active)
        reached[self._target] = needed[self._target] = -1
        spread(graph, blank, needed, reached, active)

        is_used = np.bitwise_or.reduce(active, axis=1) != 0
        used = np.flatnonzero(is_used)
        flags = np.unpackbits(active[used].view(np.uint8), axis=1, count=codes.shape[1])
        rows, places = np.divmod(np.flatnonzero(flags.T.copy().view(np.bool_)), len(used))
        chosen = used[places]
        owned = np.searchsorted(rows, np.arange(codes.shape[1] + 1))
        graph = Graph(graph.sizes, graph.factors.take(chosen), graph.terms, owned)
        return Product(graph, tables, floors[chosen], orders, self._product.trimmed_order(is_used))

    def _mark_doubts(self, codes: Codes, blank: Indexes, doubtful: Indexes) -> None:
        graph = self._product.graph
        sizes = np.zeros_like(graph.sizes)
        sizes[self._constrained] = graph.sizes[self._constrained]
        starts = np.append(0, sizes.cumsum())
        allowed = np.repeat(blank, sizes, axis=0)
        for state in range(sizes.max()):
            variables = np.flatnonzero(sizes > state)
            allowed[starts[variables] + state] |= _bits(codes[variables] == state)
        supported = np.empty((len(allowed) + 2, blank.shape[1]), dtype=np.int64)
        lines = np.empty(len(sizes), dtype=np.int64)
        find_doubts(
            graph, self._product.tables, self._turns, starts,
            blank, allowed, supported, lines, doubtful,
        )  # fmt: skip


def _bits(flags: Flags) -> Indexes:
    packed = np.packbits(flags, axis=1)
    words = np.zeros((len(flags), -(-packed.shape[1] // 8)), dtype=np.int64)
    words.view(np.uint8)[:, : packed.shape[1]] = packed
    return words

"""Elimination orders from shapes alone, searched for as long as a better one could repay."""

import hashlib
import threading
from collections.abc import Callable, Sequence
from functools import cache, cached_property
from math import inf, prod
from typing import NamedTuple

import numpy as np

from beliefnet.core.types import Floats, Indexes
from beliefnet.infer.likelihoods import end_to_end
from beliefnet.kernels.programs import FACTOR, TERM, Graph
from beliefnet.kernels.triangulation import LINK, VERTEX, greedy_order

# Whether missing edges are weighed by their ends' states, and how far they count beside size.
_HEURISTICS = ((True, 1.0), (False, 1.0), (True, 0.5), (True, 0.0))
_CELLS_PER_TERM = 150  # a greedy run takes as long as inference on so many cells for each term
_MOST_RUNS = 12
_MOST_EFFORT = 4e8  # cells: about a second
_HEATS = np.geomspace(0.4, 0.02, 15)
_CELLS_PER_MOVE = 12
_MOST_SWEEPS = 300  # at each heat; more effort goes into more rounds
_MOST_ROUNDS = 6
_HOPELESS = 1e14  # cells
_WIDEST_SCOPE = 64
_MOST_REMEMBERED = 1 << 17  # variables, in all the orders that a structure keeps


class Order(NamedTuple):
    variables: Indexes
    cells: float  # of all its buckets


class Elimination(NamedTuple):
    order: tuple[int, ...]
    cliques: tuple[tuple[int, ...], ...]  # each variable, then its neighbours in their order
    cells: float


def eliminate(
    scopes: Sequence[Sequence[int]], sizes: Sequence[int], keep: Sequence[int] = ()
) -> Elimination:
    """A good way to sum all variables but `keep` out of a product of factors."""
    stages = np.zeros(len(sizes), dtype=np.int64)
    stages[list(keep)] = 1
    graph = graph_of(np.array(sizes, dtype=np.int64), *end_to_end(scopes))
    order = refine(graph, search_order(graph, stages, share=10), stages, share=2)
    return elimination_of(scopes, sizes, order.variables.tolist(), len(keep))


def elimination_of(
    scopes: Sequence[Sequence[int]], sizes: Sequence[int], order: Sequence[int], kept: int = 0
) -> Elimination:
    """The cliques of an order, whose last `kept` variables stay."""
    ranks = {variable: rank for rank, variable in enumerate(order)}
    buckets = [{rank} for rank in range(len(order))]
    for scope in filter(len, scopes):
        ranked = [ranks[variable] for variable in scope]
        buckets[min(ranked)].update(ranked)
    cliques = []
    for bucket in buckets[: len(order) - kept]:
        _, *later = members = sorted(bucket)
        cliques.append(tuple(order[rank] for rank in members))
        if later:
            buckets[later[0]].update(later)
    cells = sum(prod(float(sizes[variable]) for variable in clique) for clique in cliques)
    return Elimination(tuple(order[: len(cliques)]), tuple(cliques), cells)


def graph_of(sizes: Indexes, scope_starts: Indexes, variables: Indexes) -> Graph:
    """Factors with their last variable fastest, whose tables are yet to be placed."""
    factors = np.zeros(len(scope_starts) - 1, FACTOR)
    factors["first"], factors["last"], factors["child"] = scope_starts[:-1], scope_starts[1:], -1
    terms = np.empty(len(variables), TERM)
    terms["variable"] = variables
    strides = np.ones(len(variables), dtype=np.int64)
    widths = scope_starts[1:] - scope_starts[:-1]
    for back in range(1, widths.max(initial=0)):
        later = scope_starts[1:][widths > back] - back
        strides[later - 1] = strides[later] * sizes[variables[later]]
    terms["stride"] = strides
    return Graph(sizes, factors, terms, np.array([len(factors)]))


def search_order(
    graph: Graph,
    stages: Indexes | None = None,
    share: float = 0.25,
    most: float = inf,
    widest_bits: float = inf,
) -> Order:
    """The best of some greedy runs, which take about `share` of the time of inference itself.

    Inference counts as `most` cells at most.
    """
    greedy = _Greedy(graph, stages, widest_bits)
    run_cost = _CELLS_PER_TERM * (len(graph.terms) + 1)
    best = greedy.run(0)
    for run in range(1, _MOST_RUNS):
        if run * run_cost > min(share * min(best.cells, most), _MOST_EFFORT):
            break
        best = min(best, greedy.run(run), key=lambda order: order.cells)
    return best


def refine(graph: Graph, order: Order, stages: Indexes | None = None, share: float = 0.2) -> Order:
    """`order` or a better one, annealed for about `share` of the time of inference itself."""
    count = len(graph.sizes)
    effort = min(share * order.cells, _MOST_EFFORT)
    sweeps = int(effort / (_CELLS_PER_MOVE * len(_HEATS) * (count + 1)))
    if sweeps < 2 or order.cells > _HOPELESS:
        return order
    from beliefnet.kernels.annealing import BUCKET, anneal

    stages = np.zeros(count, dtype=np.int64) if stages is None else stages
    buckets = np.empty(count + len(graph.factors) + 1, BUCKET)
    scopes = np.empty((len(buckets), _WIDEST_SCOPE), dtype=np.int32)
    rounds = min(1 + sweeps // _MOST_SWEEPS, _MOST_ROUNDS)
    sweeps = min(sweeps // rounds, _MOST_SWEEPS)
    for seed in range(rounds):
        variables = order.variables.copy()
        ranks = variables.argsort()
        cells = anneal(graph, stages, variables, ranks, _HEATS, sweeps, seed, buckets, scopes)
        if cells < order.cells:
            order = Order(variables[stages[variables].argsort(kind="stable")], cells)
    return order


class Orders:
    """The orders of one structure: its own, with no evidence, and those of recent costly cases."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self.quick = search_order(graph, share=20)
        self._recent: dict[bytes, Order] = {}
        self._lock = threading.Lock()

    @cached_property
    def thorough(self) -> Order:
        """Searched at length, because it serves every question with little evidence."""
        return refine(self._graph, self.quick, share=200)

    def recall(self, search: Callable[[], Order], *shapes: Indexes) -> Order:
        """`search()`, unless it ran lately for the same `shapes`."""
        digest = hashlib.blake2b(str([len(shape) for shape in shapes]).encode())
        for shape in shapes:
            digest.update(shape.tobytes())
        key = digest.digest()
        order = self._recent.get(key) or search()
        with self._lock:
            self._recent.pop(key, None)
            self._recent[key] = order
            if len(self._recent) * (len(order.variables) + 100) > _MOST_REMEMBERED:
                del self._recent[next(iter(self._recent))]
        return order


class _Greedy:
    def __init__(self, graph: Graph, stages: Indexes | None, widest_bits: float) -> None:
        self._graph, self._widest_bits = graph, widest_bits
        self._vertices = np.zeros(len(graph.sizes), VERTEX)
        self._vertices["bits"] = np.log2(graph.sizes)
        if stages is not None:
            self._vertices["stage"] = stages
        self._room = 1 << (8 * len(graph.terms)).bit_length()

    def run(self, number: int) -> Order:
        sizes, vertices = self._graph.sizes, self._vertices
        is_weighted, fill_share = _HEURISTICS[number % len(_HEURISTICS)]
        vertices["weight"] = sizes if is_weighted else 1
        is_plain = number < len(_HEURISTICS)
        vertices["bias"] = 1 if is_plain else np.resize(_biases(number), len(sizes))
        order, group, changed = np.empty((3, len(sizes) + 1), dtype=np.int64)
        tree = np.empty(2 * len(sizes) + 2, dtype=np.int64)
        while len(sizes):
            edges, links = np.zeros(self._room, dtype=np.int64), np.empty(self._room, LINK)
            cells = greedy_order(
                self._graph, vertices, fill_share, self._widest_bits,
                edges, links, tree, group, changed, order,
            )  # fmt: skip
            if cells >= 0:
                return Order(order[:-1], cells)
            self._room *= 4
        return Order(order[:0], 0.0)


@cache
def _biases(number: int) -> Floats:
    return np.random.default_rng(number).uniform(1, 1.25, 1021)

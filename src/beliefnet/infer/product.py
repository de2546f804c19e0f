"""A product of factors as flat arrays: what every plan is made for and runs on."""

from collections import ChainMap
from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache
from math import log, prod
from typing import NamedTuple

import numpy as np

from beliefnet.core.graph import topological_order
from beliefnet.core.types import Flags, Floats, Indexes, Structure
from beliefnet.core.variable import Schema
from beliefnet.infer.likelihoods import RowLikelihoods, end_to_end, starts_of, unpack
from beliefnet.infer.ordering import Orders, graph_of
from beliefnet.kernels.programs import SAFE, Graph, Records
from beliefnet.local.node import Node


class Product(NamedTuple):
    graph: Graph
    tables: Floats
    floors: Floats
    orders: Orders
    order: Indexes  # for cheap cases; it may lack variables that are in no factor

    def times(self, extra: RowLikelihoods, cases: int | None = None) -> tuple["Product", Floats]:
        """The product with `extra`, and the log that was taken out of each case to scale it.

        With no number of `cases`, all share the new factors. Their tables follow the old ones.
        """
        starts = extra.table_starts[:-1]
        lengths = extra.table_starts[1:] - starts
        tops = np.maximum.reduceat(extra.logs, starts)
        tops[tops == -np.inf] = 0
        logs = extra.logs - tops.repeat(lengths)
        least = np.minimum.reduceat(np.where(logs > -np.inf, logs, 0), starts)
        is_safe = least > log(SAFE)
        np.exp(logs, out=logs, where=is_safe.repeat(lengths))
        owned = None if cases is None else extra.rows.searchsorted(np.arange(cases + 1))
        added = graph_of(self.graph.sizes, extra.scope_starts, extra.variables)
        product = self.with_factors(added, starts, logs, np.exp(least) * is_safe, owned)
        return product, np.bincount(extra.rows, tops, cases or 1).astype(np.float64)

    def with_factors(
        self,
        added: Graph,
        starts: Indexes,
        tables: Floats,
        floors: Floats,
        owned: Indexes | None = None,
    ) -> "Product":
        """With more factors, whose cells begin at `starts` in `tables`; see `Graph` for `owned`."""
        sizes, factors, terms, _ = self.graph
        added.factors["first"] += len(terms)
        added.factors["last"] += len(terms)
        added.factors["start"] = starts + len(self.tables)
        owned = (added.owned if owned is None else owned) + len(factors)
        graph = Graph(sizes, _joined(factors, added.factors), _joined(terms, added.terms), owned)
        tables, floors = (
            np.concatenate([self.tables, tables]),
            np.concatenate([self.floors, floors]),
        )
        return Product(graph, tables, floors, self.orders, self.order)

    def of_case(self, case: int) -> "Product":
        """The factors of one case, in their order."""
        _sizes, _factors, _terms, owned = self.graph
        if len(owned) == 1:
            return self
        return self.only(np.r_[: owned[0], owned[case] : owned[case + 1]])

    def only(self, chosen: Indexes) -> "Product":
        sizes, factors, terms, _ = self.graph
        graph = Graph(sizes, factors[chosen], terms, np.array([len(chosen)]))
        return self._replace(graph=graph, floors=self.floors[chosen])

    def trimmed_order(self, is_kept: Flags) -> Indexes:
        """The order of only the variables of some of a network's factors."""
        sizes, factors, terms, _ = self.graph
        is_used = np.zeros(len(sizes), dtype=np.bool_)
        is_used[terms["variable"][np.repeat(is_kept, factors["last"] - factors["first"])]] = True
        return self.order[is_used[self.order]]


def _joined(one: Records, other: Records) -> Records:
    """Without the slow search for a common record type."""
    return np.concatenate([one.view(np.int64), other.view(np.int64)]).view(one.dtype)


class NetworkFactors:
    """Each variable's conditional table. Auxiliary variables are numbered after the schema's."""

    def __init__(self, schema: Schema, nodes: Sequence[Node]) -> None:
        positions = schema.positions
        families: list[tuple[int, ...]] = [()] * len(nodes)
        tables: list[Floats] = [np.empty(0)] * len(nodes)
        self.auxiliaries: list[range] = []  # of each node
        for index, node in enumerate(nodes):
            *chain, last = node.factors()
            self.auxiliaries.append(range(len(tables), len(tables) + len(chain)))
            known: Mapping[str, int] = positions
            if chain:
                own = {one.child: place for place, one in enumerate(chain, len(tables))}
                known = ChainMap(own, positions)
                families += [
                    tuple([known[name] for name in (*one.parents, one.child)]) for one in chain
                ]
                tables += [one.table for one in chain]
            families[index] = (*map(known.__getitem__, last.parents), index)
            tables[index] = last.table
        self.families: Structure = tuple(families)
        self.shapes = [table.shape for table in tables]
        graph, self.starts, orders = _layout(self.families, tuple(s[-1] for s in self.shapes))
        cells = np.concatenate([np.empty(0), *tables], axis=None)
        floors = np.minimum.reduceat(np.where(cells > 0, cells, 1), self.starts[:-1])
        self.product = Product(
            graph, cells, floors[graph.factors["child"]], orders, orders.quick.variables
        )

    @cached_property
    def logs(self) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log(self.product.tables)

    def by_variable(self, cells: Floats) -> list[Floats]:
        """Numbers laid out like the product's tables, as one table for each variable."""
        return unpack(cells, self.shapes, self.starts)


@lru_cache(maxsize=128)
def _layout(families: Structure, sizes: tuple[int, ...]) -> tuple[Graph, Indexes, Orders]:
    """Everything that does not depend on the numbers, so that EM works it out once."""
    children = topological_order([family[:-1] for family in families], ())
    graph = graph_of(np.array(sizes, np.int64), *end_to_end([families[c] for c in children]))
    starts = starts_of(prod(sizes[member] for member in family) for family in families)
    graph.factors["child"], graph.factors["start"] = children, starts[children]
    return graph, starts, Orders(graph)

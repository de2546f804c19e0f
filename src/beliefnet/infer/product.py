"""A product of factors as flat arrays: what every plan is made for and runs on."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from math import log, prod
from typing import NamedTuple

import numpy as np

from beliefnet.core.graph import topological_order
from beliefnet.core.types import Flags, Floats, Indexes, Structure
from beliefnet.core.variable import Schema
from beliefnet.infer.likelihoods import RowLikelihoods, end_to_end, starts_of, unpack
from beliefnet.infer.ordering import Orders, graph_of
from beliefnet.kernels.programs import SAFE, Graph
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
        starts, lengths = extra.table_starts[:-1], np.diff(extra.table_starts)
        tops = np.maximum.reduceat(extra.logs, starts)
        tops[tops == -np.inf] = 0
        logs = extra.logs - np.repeat(tops, lengths)
        least = np.minimum.reduceat(np.where(logs > -np.inf, logs, 0), starts)
        is_safe = least > log(SAFE)
        np.exp(logs, out=logs, where=np.repeat(is_safe, lengths))

        sizes, factors, terms, _ = self.graph
        added = graph_of(sizes, extra.scope_starts, extra.variables)
        added.factors["first"] += len(terms)
        added.factors["last"] += len(terms)
        added.factors["start"] = starts + len(self.tables)
        owned = added.owned if cases is None else np.searchsorted(extra.rows, np.arange(cases + 1))
        graph = Graph(
            sizes,
            np.concatenate([factors, added.factors]),
            np.concatenate([terms, added.terms]),
            owned + len(factors),
        )
        floors = np.concatenate([self.floors, np.exp(least) * is_safe])
        product = self._replace(graph=graph, tables=np.append(self.tables, logs), floors=floors)
        return product, np.bincount(extra.rows, tops, cases or 1).astype(np.float64)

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


class NetworkFactors:
    """Each variable's conditional table. Auxiliary variables are numbered after the schema's."""

    def __init__(self, schema: Schema, nodes: Sequence[Node]) -> None:
        positions = schema.positions
        families: list[tuple[int, ...]] = [()] * len(nodes)
        tables: list[Floats] = [np.empty(0)] * len(nodes)
        self.auxiliaries: list[range] = []  # of each node
        for index, node in enumerate(nodes):
            *chain, last = node.factors()
            own = {factor.child: len(tables) + place for place, factor in enumerate(chain)}
            self.auxiliaries.append(range(len(tables), len(tables) + len(chain)))
            *earlier, families[index] = (
                tuple([own.get(name) or positions[name] for name in (*one.parents, one.child)])
                for one in (*chain, last)
            )
            families += earlier
            tables[index] = last.table
            tables += [factor.table for factor in chain]
        self.families: Structure = tuple(families)
        self.shapes = [table.shape for table in tables]
        graph, self.starts, orders = _layout(self.families, tuple(s[-1] for s in self.shapes))
        cells = np.concatenate([np.empty(0), *(table.ravel() for table in tables)])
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

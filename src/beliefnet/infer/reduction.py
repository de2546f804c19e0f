"""One case's product without the states, axes and factors that its evidence makes idle."""

from typing import NamedTuple

import numpy as np

from beliefnet.core.types import BLANK, Codes, Floats, Indexes
from beliefnet.infer.plan import NO_FACTOR, Question
from beliefnet.infer.product import Product
from beliefnet.kernels.programs import SUMMED, Graph


class Reduction(NamedTuple):
    """Variables keep their numbers; one that is left with a single state counts as observed."""

    product: Product
    question: Question
    codes: Codes  # variables x 1
    cells: Indexes  # the original cell behind each cell
    states: Codes  # the original state behind each state, variable after variable
    starts: Indexes  # where each variable's states start

    def original_codes(self, codes: Codes) -> Codes:
        return np.where(codes < 0, codes, self.states[self.starts[:, None] + codes])

    def write_marginals(self, marginals: Floats, roles: Indexes, original: Floats) -> None:
        sizes = self.product.graph.sizes
        marginals[self.starts[sizes == 1]] = 1
        slots = np.repeat(roles, sizes)
        original[(slots + self.states)[slots >= 0]] = marginals[slots >= 0]


def reduce(product: Product, question: Question, codes: Codes) -> Reduction | None:
    """`codes` has every variable. None if zeros alone show the evidence to be impossible."""
    from beliefnet.kernels.pruning import DOMAIN, prune

    sizes, factors, terms, owned = product.graph
    is_seen = codes >= 0
    domains = np.zeros(len(sizes), DOMAIN)
    domains["size"] = possible = np.where(is_seen, 1, sizes)
    domains["first"] = firsts = possible.cumsum() - possible
    domains["needed"] = is_seen | (question.roles != SUMMED)
    places = np.arange(possible.sum()) - np.repeat(firsts, possible)
    states = places.astype(np.int16)
    states[firsts[is_seen]] = codes[is_seen]

    revised = np.empty(len(factors), dtype=np.int64)
    cells = np.empty(len(product.tables), dtype=np.int64)
    room = Graph(sizes, np.empty_like(factors), np.empty_like(terms), owned)
    factor_count, term_count, cell_count = prune(
        product.graph, product.tables, product.floors, question.counted,
        domains, states, revised, cells, room,
    )  # fmt: skip
    if factor_count < 0:
        return None

    left = domains["size"].copy()
    starts = left.cumsum() - left
    graph = Graph(
        left, room.factors[:factor_count], room.terms[:term_count], np.array([factor_count])
    )
    is_kept = revised >= 0
    cells = cells[:cell_count]
    counted = question.counted
    return Reduction(
        product._replace(graph=graph, tables=product.tables[cells], floors=product.floors[is_kept]),
        Question(
            np.where(question.roles >= 0, starts, question.roles),
            int(left.sum()) if question.width else 0,
            int(is_kept[:counted].sum()) if counted != NO_FACTOR else counted,
        ),
        np.where(left == 1, 0, BLANK).astype(np.int16)[:, None],
        cells,
        states[places < np.repeat(left, possible)],
        starts,
    )

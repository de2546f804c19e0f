"""How to run a costly case: its own order and, past the memory limit, variables to condition on."""

import itertools
from collections.abc import Callable, Iterator
from math import prod
from typing import NamedTuple, TypeAlias

import numpy as np

from beliefnet.core.errors import LimitError
from beliefnet.core.progress import progress
from beliefnet.core.settings import memory_bytes
from beliefnet.core.types import Codes, Flags, Indexes
from beliefnet.infer.ordering import Order, graph_of, refine, search_order
from beliefnet.infer.plan import Plan
from beliefnet.infer.reduction import Reduction
from beliefnet.kernels.programs import MAXIMISED

MOST_WORK = 2e10  # cells: a minute or two
_REORDERING = 5e7  # cells of effort after each new member of a cutset
_CELLS_PER_RUN = 30_000  # what planning and starting a run costs
_BEYOND_REPAIR = 1000  # annealing does not gain such a factor
_NEARLY_ALL = 0.97  # of the variables are unobserved
_WAYS_OUT = (
    'Observe more variables, ask about fewer, or have `query` estimate with method="sample".'
)

Memory: TypeAlias = Callable[[Plan], float]
"""The bytes that a way of running a plan needs."""


def messages_only(plan: Plan) -> float:
    return 8 * plan.message_cells


def recycled(plan: Plan) -> float:
    return 8 * plan.recycle()


def with_beliefs(plan: Plan) -> float:
    return 16 * plan.message_cells


class Cost(NamedTuple):
    """The table cells that an answer visits, and its working memory if no limit applies."""

    cells: float
    bytes: float


class Schedule:
    """Runs of one reduced case, one for each combination of the states of a cutset.

    If `is_staged`, the order takes all sums before any maximum, and the cutset keeps it so.
    """

    def __init__(
        self,
        reduction: Reduction,
        order: Order,
        memory: Memory,
        most_work: float = MOST_WORK,
        is_staged: bool = False,
    ) -> None:
        self.reduction, self.order = reduction, order.variables
        self._cutset: list[int] = []
        self._sizes: list[int] = []
        if order.cells > most_work:
            raise too_costly(order.cells, most_work)
        while memory(plan := self.plan((0,) * len(self._cutset))) > memory_bytes.get():
            variable = self._heaviest(plan, is_staged)
            if variable is None:
                raise too_costly(order.cells, most_work)
            self._cutset.append(variable)
            self._sizes.append(int(reduction.product.graph.sizes[variable]))
            cells = self._reorder(is_staged)
            if prod(self._sizes) * (cells + _CELLS_PER_RUN) > most_work:
                raise too_costly(order.cells, most_work)

    def codes(self, states: tuple[int, ...]) -> Codes:
        codes = self.reduction.codes.copy()
        codes[self._cutset, 0] = states
        return codes

    def plan(self, states: tuple[int, ...]) -> Plan:
        product, question = self.reduction[:2]
        return Plan(product, self.order, question, self.codes(states), np.empty(1))

    @property
    def cutset(self) -> Indexes:
        return np.array(self._cutset, dtype=np.int64)

    def __iter__(self) -> Iterator[tuple[int, ...]]:
        if not self._cutset:
            yield ()
            return
        with progress("Conditioning", prod(self._sizes)) as advance:
            for states in itertools.product(*map(range, self._sizes)):
                yield states
                advance(1)

    def _reorder(self, is_staged: bool) -> float:
        """Adapt the order to the cutset, and return the cells of one run."""
        sizes, factors, terms, _ = self.reduction.product.graph
        is_free = ~np.isin(terms["variable"], self._cutset)
        starts = np.append(0, is_free.cumsum())[np.append(0, factors["last"])]
        graph = graph_of(sizes, starts, terms["variable"][is_free])
        stages = ((self.reduction.question.roles == MAXIMISED) & is_staged).astype(np.int64)
        cells = self.plan((0,) * len(self._cutset)).cells
        share = min(0.2 * prod(self._sizes), _REORDERING / (cells + 1))
        self.order, cells = refine(graph, Order(self.order, cells), stages, share)
        return cells

    def _heaviest(self, plan: Plan, is_staged: bool) -> int | None:
        """The variable that frees the most memory for each doubling of the runs."""
        sizes, roles = plan.product.graph.sizes, self.reduction.question.roles
        freed = np.zeros(len(sizes))
        cells = plan.message_sizes
        for step in np.argsort(-cells, kind="stable")[:50].tolist():
            freed[plan.scope(step)[1:]] += cells[step]
        if is_staged:
            freed[roles != MAXIMISED] = 0  # a sum cannot be taken outside the maximum
        freed *= (1 - 1 / sizes) / np.log(sizes + 0.01)
        return int(freed.argmax()) if freed.any() else None


def choose_order(
    reduction: Reduction, is_staged: bool = False, most_work: float = MOST_WORK
) -> Order:
    """The best of the structure's own orders and new ones. Staged, sums come before maxima."""
    product, question = reduction[:2]
    graph, orders = product.graph, product.orders
    stages = ((question.roles == MAXIMISED) & is_staged).astype(np.int64)

    def better(best: Order, usual: Order) -> Order:
        variables = staged(usual.variables, stages > 0)
        cells = Plan(product, variables, question, reduction.codes, np.empty(1)).cells
        return Order(variables, cells) if cells < best.cells else best

    def search() -> Order:
        best = better(search_order(graph, stages, most=most_work), orders.quick)
        if best.cells > _BEYOND_REPAIR * most_work:
            return best
        if best.cells > orders.quick.cells / 2 and (graph.sizes > 1).mean() > _NEARLY_ALL:
            best = better(best, orders.thorough)
        return refine(graph, best, stages, 0.2 * min(1, most_work / (best.cells + 1)))

    shapes = graph.sizes, graph.factors["last"], graph.terms["variable"], stages
    return orders.recall(search, *shapes, np.array([int(most_work)]))


def staged(order: Indexes, is_late: Flags) -> Indexes:
    return order[is_late[order].argsort(kind="stable")]


def too_costly(cells: float, most_work: float) -> LimitError:
    if cells > most_work:
        reason = f"at least {cells:.2g} cells of tables, and the limit is {most_work:.2g}"
    else:
        reason = (
            f"{cells:.2g} cells of tables, and takes too long within the memory limit of "
            f"{memory_bytes.get():,} bytes, which memory_limit can raise"
        )
    return LimitError(f"An exact answer needs {reason}. {_WAYS_OUT}")

"""How to run a costly case: its own order and, past the memory limit, variables to condition on."""

import itertools
from collections.abc import Callable, Iterator
from math import prod
from typing import NamedTuple, TypeAlias

import numpy as np

from beliefnet.core.errors import LimitError
from beliefnet.core.progress import progress
from beliefnet.core.settings import memory_bytes
from beliefnet.core.types import Codes, Indexes
from beliefnet.infer.ordering import Order, refine, search_order
from beliefnet.infer.plan import Plan
from beliefnet.infer.reduction import Reduction
from beliefnet.kernels.programs import MAXIMISED

MOST_WORK = 1e11  # cells: some minutes
_CELLS_PER_RUN = 30_000  # what planning and starting a run costs
_NEARLY_ALL = 0.97
_WAYS_OUT = (
    'Use method="sample" for estimates, observe more variables, ask about fewer, '
    "or raise memory_limit."
)

Memory: TypeAlias = Callable[[Plan], float]
"""The bytes that a way of running a plan needs."""


def messages_only(plan: Plan) -> float:
    return 8 * plan.message_cells


def with_beliefs(plan: Plan) -> float:
    return 16 * plan.message_cells


class Cost(NamedTuple):
    cells: float
    bytes: float


class Schedule:
    """Runs of one reduced case, one for each combination of the states of a cutset."""

    def __init__(
        self, reduction: Reduction, order: Order, memory: Memory, most_work: float = MOST_WORK
    ) -> None:
        self.reduction, self.order = reduction, order.variables
        self._cutset: list[int] = []
        self._sizes: list[int] = []
        if order.cells > most_work:
            raise too_costly(order.cells, most_work)
        while memory(plan := self.plan((0,) * len(self._cutset))) > memory_bytes.get():
            variable = self._heaviest(plan)
            if variable is None:
                raise too_costly(order.cells, most_work)
            self._cutset.append(variable)
            self._sizes.append(int(reduction.product.graph.sizes[variable]))
            runs = prod(self._sizes)
            if runs * (self.plan((0,) * len(self._cutset)).cells + _CELLS_PER_RUN) > most_work:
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

    def _heaviest(self, plan: Plan) -> int | None:
        """The variable that frees the most memory for each doubling of the runs."""
        sizes, roles = plan.product.graph.sizes, self.reduction.question.roles
        freed = np.zeros(len(sizes))
        cells = plan.message_sizes
        for step in np.argsort(-cells, kind="stable")[:50].tolist():
            freed[plan.scope(step)[1:]] += cells[step]
        if self._is_staged:
            freed[roles != MAXIMISED] = 0  # a sum cannot be taken outside the maximum
        freed *= (1 - 1 / sizes) / np.log(sizes + 0.01)
        return int(freed.argmax()) if freed.any() else None

    @property
    def _is_staged(self) -> bool:
        is_maximised = self.reduction.question.roles[self.order] == MAXIMISED
        is_free = self.reduction.codes[self.order, 0] < 0
        stages = is_maximised[is_free]
        return bool(stages.any() and (stages[1:] >= stages[:-1]).all())


def choose_order(reduction: Reduction, is_staged: bool = False) -> Order:
    """The best of the structure's own orders and new ones. Staged, sums come before maxima."""
    product, question = reduction[:2]
    graph, orders = product.graph, product.orders
    stages = ((question.roles == MAXIMISED) & is_staged).astype(np.int64)

    def better(best: Order, usual: Order) -> Order:
        variables = staged(usual.variables, question.roles) if is_staged else usual.variables
        cells = Plan(product, variables, question, reduction.codes, np.empty(1)).cells
        return Order(variables, cells) if cells < best.cells else best

    def search() -> Order:
        best = better(search_order(graph, stages), orders.quick)
        if best.cells > orders.quick.cells / 2 and (graph.sizes > 1).mean() > _NEARLY_ALL:
            best = better(best, orders.thorough)
        return refine(graph, best, stages)

    return orders.recall(
        search, graph.sizes, graph.factors["last"], graph.terms["variable"], stages
    )


def staged(order: Indexes, roles: Indexes) -> Indexes:
    is_maximised = roles[order] == MAXIMISED
    return np.concatenate([order[~is_maximised], order[is_maximised]])


def too_costly(cells: float, most_work: float) -> LimitError:
    if cells > most_work:
        reason = f"at least {cells:.2g} cells of tables, and the limit is {most_work:.2g}"
    else:
        reason = (
            f"{cells:.2g} cells of tables, and takes too long within the memory limit of "
            f"{memory_bytes.get():,} bytes"
        )
    return LimitError(f"An exact answer needs {reason}. {_WAYS_OUT}")

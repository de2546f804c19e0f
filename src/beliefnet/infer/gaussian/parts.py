"""A mixed network as a discrete network and a linear system."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from beliefnet.core.rows import Evidence, Rows
from beliefnet.core.types import BLANK, Codes, Indexes
from beliefnet.core.variable import Schema, Variable
from beliefnet.infer.discrete import DiscreteEngine
from beliefnet.infer.gaussian.no_states import NoStates
from beliefnet.infer.gaussian.system import Equation, LinearSystem
from beliefnet.local.decision_graph import DecisionGraph
from beliefnet.local.leaves import Categorical, Linear
from beliefnet.local.node import Node
from beliefnet.local.partitioned import PartitionedNode


class Parts:
    """Discrete variables are numbered by slot, and followed by selectors.

    A continuous decision graph with too many parents for a table gets a selector as its only
    parent: a discrete variable whose state is the graph's leaf.
    """

    def __init__(self, schema: Schema, nodes: Sequence[Node]) -> None:
        self.schema = schema
        self._tables = [nodes[position] for position in schema.discrete]
        self._selectors: list[DecisionGraph] = []
        equations = [self._equation(nodes[position]) for position in schema.continuous]
        self.discrete_schema = Schema(node.variable for node in self._tables + self._selectors)
        names = [schema.names[position] for position in schema.continuous]
        self.system = LinearSystem(equations, names, self.discrete_schema.sizes)

    @cached_property
    def discrete(self) -> DiscreteEngine:
        kind = DiscreteEngine if self._tables else NoStates
        return kind(self.discrete_schema, self._tables + self._selectors)

    def inner_rows(self, rows: Rows) -> Rows:
        """With the selectors, which are known where their parents are."""
        if not self._selectors:
            return rows
        return Rows(self._with_selectors(rows.codes), rows.numbers, rows.weights, rows.start)

    def inner_evidence(self, evidence: Evidence) -> Evidence:
        slots = self.schema.slots
        return replace(
            evidence,
            codes=self._with_selectors(evidence.codes[:, None])[:, 0],
            likelihoods={int(slots[at]): one for at, one in evidence.likelihoods.items()},
        )

    def outer_codes(self, codes: Codes) -> Codes:
        return codes[: len(self._tables)]

    def by_kind(self, positions: Sequence[int] | Indexes) -> tuple[Indexes, Indexes]:
        """The slots of the discrete ones, and those of the continuous ones."""
        chosen = np.asarray(positions, dtype=np.int64)
        slots, is_discrete = self.schema.slots[chosen], self.schema.sizes[chosen] > 0
        return slots[is_discrete], slots[~is_discrete]

    def _with_selectors(self, codes: Codes) -> Codes:
        lines = []
        for selector in self._selectors:
            parents = codes[self.schema.slots_of(selector.parents)]
            leaf = selector.leaf_of(np.maximum(parents, 0))
            lines.append(np.where(parents.min(0) < 0, BLANK, leaf).astype(np.int16))
        return np.vstack([codes, *lines]) if lines else codes

    def _equation(self, node: Node) -> Equation:
        assert isinstance(node, PartitionedNode)
        leaves, slot = node.leaves, self._slot_by_name.__getitem__
        assert isinstance(leaves, Linear)
        regressors = tuple(map(slot, node.regressors))
        if not (isinstance(node, DecisionGraph) and node.is_chained):
            parents = tuple(map(slot, node.parents))
            return Equation(parents, regressors, node.leaf_table().ravel(), leaves)
        count, own = node.leaf_count, len(self._tables) + len(self._selectors)
        variable = Variable.discrete(f"{node.name}\0leaf", range(count))
        self._selectors.append(
            DecisionGraph.assemble(
                variable, node.parent_variables, node.branching, Categorical(np.eye(count))
            )
        )
        return Equation((own,), regressors, np.arange(count), leaves)

    @cached_property
    def _slot_by_name(self) -> dict[str, int]:
        return dict(zip(self.schema.names, self.schema.slots.tolist(), strict=True))

"""One node's numbers as a table of text, for pages."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from itertools import islice
from typing import Any

from beliefnet.core.text import Report, aligned, probability_text
from beliefnet.local.decision_graph import DecisionGraph
from beliefnet.local.leaves import Categorical
from beliefnet.local.node import Node
from beliefnet.local.noisy import NoisyMax
from beliefnet.local.partitioned import PartitionedNode

_MOST_CELLS = 3000


@dataclass(frozen=True, repr=False)
class NodeTable(Report):
    header: list[str]
    rows: list[list[str]]
    left_out: int = 0  # rows

    @property
    def remark(self) -> str:
        return f"{self.left_out:,} more rows." if self.left_out else ""

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __str__(self) -> str:
        return f"{aligned([self.header, *self.rows])}\n{self.remark}".strip()


def node_table(node: Node) -> NodeTable:
    states = list(node.variable.labels)
    if isinstance(node, DecisionGraph):
        rules = [[line] for line in str(node).splitlines()[1:]]
        return NodeTable(["rules"], rules[:_MOST_CELLS], len(rules[_MOST_CELLS:]))
    if isinstance(node, NoisyMax):
        rows = [["leak", *map(probability_text, node.leak)]]
        for cause, lines in zip(node.parent_variables, node.causes.values(), strict=True):
            rows += [
                [f"{cause.name} = {state}", *map(probability_text, line)]
                for state, line in zip(cause.labels, lines, strict=True)
            ]
        return NodeTable(["acting alone", *states], rows)
    if not (isinstance(node, PartitionedNode) and node.has_numbers):
        return NodeTable([], [])
    header = [*node.parents, *(states or ["mean", *(f"× {x}" for x in node.regressors), "sd"])]
    rows = list(islice(_leaf_rows(node), _MOST_CELLS // len(header) + 1))
    return NodeTable(header, rows, node.leaf_count - len(rows))


def _leaf_rows(node: PartitionedNode) -> Iterator[list[str]]:
    leaves = node.leaves
    for leaf in range(node.leaf_count):
        cells = node.leaf_conditions(leaf).values()
        if isinstance(leaves, Categorical):
            yield [*cells, *map(probability_text, leaves.probabilities[leaf])]
        else:
            numbers = leaves.intercepts[leaf], *leaves.slopes[leaf], leaves.sds[leaf]
            yield [*cells, *(f"{number:.5g}" for number in numbers)]

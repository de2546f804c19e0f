"""What changed between two networks."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass
from functools import cached_property, partial
from math import prod, sqrt
from typing import Any, TypeVar

import numpy as np

from beliefnet.core.equivalence import class_distance
from beliefnet.core.errors import InputError, LimitError
from beliefnet.core.limits import MAX_TABLE_CELLS, check_limit
from beliefnet.core.rows import Evidence
from beliefnet.core.text import Report, aligned, conditional_text, printable, probability_text
from beliefnet.core.types import Floats, Structure
from beliefnet.learn.expert import settled
from beliefnet.local.node import Node
from beliefnet.local.table import Table
from beliefnet.models.belief import squared_hellinger
from beliefnet.models.network import Network

Arc = tuple[str, str]
Item = TypeVar("Item")

EITHER_WAY = "(the cases alone allow either direction)"
_SHOWN_MOVES = 5
_SHOWN_ARCS = 30
_NOTICEABLE = 0.005
_CELLS_ASKED_TOGETHER = 4096  # a larger family has a pass of its own


@dataclass(frozen=True)
class Move:
    """How far one variable's distribution moved, and the number that moved most.

    For a table, `distance` is the total variation between its rows and what the later network
    says under the same conditions, averaged by how often those arise. For a continuous variable
    it is the Hellinger distance between normals with its overall mean and sd; `state` is `None`,
    and `before` and `after` are the means.
    """

    variable: str
    distance: float
    state: str | None
    parents: dict[str, str]
    before: float
    after: float

    @property
    def subject(self) -> str:
        if self.state is None:
            return f"mean of {self.variable}"
        return conditional_text(self.variable, self.state, self.parents)

    @property
    def texts(self) -> list[str]:
        """`before` and `after`, for people."""
        numbers = self.before, self.after
        return [f"{x:.6g}" if self.state is None else probability_text(x) for x in numbers]


def compare(before: Network, after: Network) -> "Comparison":
    """Arcs added, removed and reversed, and the tables that moved most. Variables match by name."""
    for model in (before, after):
        if not isinstance(model, Network):
            raise InputError(f"compare takes two networks, not {model!r}.")
    return Comparison(before, after)


class Comparison(Report):
    """`added`, `removed` and `reversed` list `(parent, child)`; reversed arcs as they are now."""

    def __init__(self, before: Network, after: Network) -> None:
        self._before, self._after = before, after
        old, new = set(before.arcs), set(after.arcs)
        self.added = [arc for arc in after.arcs if arc not in old and arc[::-1] not in old]
        self.removed = [arc for arc in before.arcs if arc not in new and arc[::-1] not in new]
        self.reversed = [arc for arc in after.arcs if arc[::-1] in old]

    @cached_property
    def distance(self) -> int:
        """The pairs of variables on which the two equivalence classes differ."""
        names = dict.fromkeys(self._before.variables + self._after.variables)
        return class_distance(_structure(self._before, names), _structure(self._after, names))

    @cached_property
    def moved(self) -> list[Move]:
        """The variables with numbers on both sides, those that moved most first."""
        if not all(node.has_numbers for node in self._after.nodes):
            return []
        before, after = self._before, self._after
        if set(before.variables) <= set(after.variables):
            before = settled(before, after.schema)
        is_complete = all(node.has_numbers for node in before.nodes)
        tables, numbers = [], []
        for node in before.nodes:
            family = [*node.all_parents, node.name]
            if not all(name in after.schema.positions for name in family):
                continue
            if all(after.states(name) and before.states(name) for name in family):
                tables.append(node)
            elif is_complete and node.states is None and not after.states(node.name):
                numbers.append(node.name)
        small = [node for node in tables if _cells(node, after) <= _CELLS_ASKED_TOGETHER]
        large = [[node] for node in tables if _cells(node, after) > _CELLS_ASKED_TOGETHER]
        moves = _affordable(partial(_normal_moves, before, after), numbers)
        for nodes in (small, *large):
            moves += _affordable(partial(_table_moves, before, after), nodes)
        return sorted(moves, key=lambda move: (-move.distance, before.schema.index(move.variable)))

    def to_dict(self) -> dict[str, Any]:
        return {
            "added": self.added,
            "removed": self.removed,
            "reversed": self.reversed,
            "distance": self.distance,
            "moved": [asdict(move) for move in self.moved],
        }

    def __str__(self) -> str:
        undetermined = {frozenset(pair) for pair in self._after.equivalence_class().undirected}
        lines = []
        for verb in ("added", "removed", "reversed"):
            arcs: list[Arc] = getattr(self, verb)
            for arc in arcs[:_SHOWN_ARCS]:
                note = f"  {EITHER_WAY}" if frozenset(arc) in undetermined else ""
                lines.append(f"{verb:<9} {printable(' -> '.join(arc))}{note}")
            if len(arcs) > _SHOWN_ARCS:
                lines.append(f"{verb:<9} {len(arcs) - _SHOWN_ARCS} more")
        lines = lines or ["No arc changed."]
        lines.append(f"Distance between equivalence classes: {self.distance}")
        moves = [
            (move.subject, " -> ".join(move.texts))
            for move in self.moved[:_SHOWN_MOVES]
            if move.distance >= _NOTICEABLE
        ]
        if moves:
            lines += ["Numbers that moved most:", aligned(moves, "  ")]
        return "\n".join(lines)


def _affordable(moves_of: Callable[[list[Item]], Iterable[Move]], items: list[Item]) -> list[Move]:
    """All at once, or else one by one; what is too costly alone is left out."""
    try:
        return list(moves_of(items)) if items else []
    except LimitError:
        return [move for one in items if len(items) > 1 for move in _affordable(moves_of, [one])]


def _cells(node: Node, network: Network) -> int:
    return prod(network.schema.named(name).size for name in (*node.parents, node.name))


def _structure(network: Network, names: Iterable[str]) -> Structure:
    positions = {name: index for index, name in enumerate(names)}
    parents = {node.name: node.all_parents for node in network.nodes}
    return tuple(tuple(positions[p] for p in parents.get(name, ())) for name in positions)


def _table_moves(before: Network, after: Network, nodes: list[Node]) -> Iterator[Move]:
    check_limit(_cells(nodes[0], after), MAX_TABLE_CELLS, "Cells in the joint table")
    scopes = [after.positions([*node.parents, node.name]) for node in nodes]
    joints, _ = after.engine.joints(Evidence.none(after.schema), scopes)
    for node, joint in zip(nodes, joints, strict=True):
        yield from _table_move(node, joint, before, after)


def _table_move(node: Node, joint: Floats, before: Network, after: Network) -> Iterator[Move]:
    if isinstance(node, Table):
        rows, stated = node.stated_table(), node.stated_rows()
    else:
        rows, stated = node.table(), np.array(True)
    for axis, name in enumerate([*node.parents, node.name]):
        if axis == len(node.parents):
            shares = joint.sum(axis=-1)
        if before.states(name) != after.states(name):
            # One more cell stands for the states that the later network lacks.
            codes = [after.schema.named(name).codes.get(state, -1) for state in before.states(name)]
            joint = np.insert(joint, joint.shape[axis], 0, axis).take(codes, axis)
    weights = shares * stated
    if not weights.any():
        return
    later = joint / np.where(shares > 0, shares, 1.0)[..., None]
    gaps = np.maximum(rows - later, 0).sum(axis=-1) * weights / weights.sum()
    where = np.unravel_index(gaps.argmax(), gaps.shape)
    change = later[where] - rows[where]
    state = int(np.argmax(np.abs(change) + 1e-9 * np.arange(len(change))))  # of two, the second
    yield Move(
        node.name,
        float(gaps.sum()),
        before.states(node.name)[state],
        {name: before.states(name)[code] for name, code in zip(node.parents, where, strict=True)},
        float(rows[where][state]),
        float(later[where][state]),
    )


def _normal_moves(before: Network, after: Network, names: list[str]) -> Iterator[Move]:
    olds, news = before.query(names), after.query(names)
    for name in names:
        old, new = olds[name], news[name]
        distance = squared_hellinger((old.mean, old.variance), (new.mean, new.variance))
        yield Move(name, sqrt(max(distance, 0.0)), None, {}, old.mean, new.mean)

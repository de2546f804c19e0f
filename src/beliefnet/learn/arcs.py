"""`(parent, child)` pairs, which stand for a network once cases have given its variables."""

from collections.abc import Collection, Iterable, Mapping

import numpy as np

from beliefnet.core.errors import InputError, unknown_name
from beliefnet.core.graph import topological_order
from beliefnet.core.variable import Schema
from beliefnet.data.cases import Cases
from beliefnet.learn.estimate import bare_nodes
from beliefnet.local.partitioned import PartitionedNode


class Arcs:
    def __init__(self, pairs: object) -> None:
        if isinstance(pairs, str | bytes | Mapping) or not isinstance(pairs, Iterable):
            raise InputError(f"Give a model or a list of (parent, child) arcs, not {pairs!r}.")
        self._parents: dict[str, dict[str, None]] = {}
        for pair in pairs:
            is_pair = isinstance(pair, (tuple, list, np.ndarray)) and len(pair) == 2
            parent, child = pair if is_pair else (None, None)
            if not (isinstance(parent, str) and isinstance(child, str)):
                raise InputError(f"An arc is a pair of names, (parent, child), not {pair!r}.")
            self._parents.setdefault(str(parent), {})
            self._parents.setdefault(str(child), {})[str(parent)] = None
        self.variables = tuple(self._parents)
        position = {name: place for place, name in enumerate(self.variables)}.__getitem__
        topological_order([[*map(position, own)] for own in self._parents.values()], self.variables)

    def needing_states(self, discrete: Iterable[str], measured: Collection[str]) -> set[str]:
        """The measurements that are parents of discrete variables."""
        parents = set[str]().union(*(self._parents.get(name, ()) for name in discrete))
        return parents.intersection(measured)

    def nodes(self, schema: Schema) -> list[PartitionedNode]:
        """Bound nodes with no numbers; a variable that no arc names stands alone."""
        positions = schema.positions
        for name in self.variables:
            if name not in positions:
                raise unknown_name("column", name, schema.names, "among the arcs")
        parents = (self._parents.get(name, ()) for name in schema.names)
        return bare_nodes(schema, [[positions[name] for name in own] for own in parents])


def check_not_left_out(variables: Collection[str], cases: Cases) -> None:
    for column in cases.columns:
        if column.kind == "ignored" and column.name in variables:
            raise InputError(
                f"An arc names {column.name!r}, which is left out ({column.reason}). "
                "To use it, name it in `discrete` or `continuous`."
            )

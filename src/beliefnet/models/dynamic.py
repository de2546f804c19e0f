"""A dynamic network: a first slice, and a slice that repeats."""

from collections.abc import Iterable

from beliefnet.core.checks import whole_number
from beliefnet.core.limits import MAX_VARIABLES, check_limit
from beliefnet.local.node import Node
from beliefnet.models.about import About
from beliefnet.models.network import Network
from beliefnet.models.slices import bind_slices, unrolled_nodes


class DynamicNetwork:
    """`first` and `following` are lists of nodes; a parent in the slice before is "X[t-1]"."""

    def __init__(
        self, first: Iterable[Node], following: Iterable[Node], about: About | None = None
    ) -> None:
        start, self.two_slices = bind_slices(first, following)
        self.first_slice = Network(start.nodes, about)
        self.schema, self.about = start.schema, self.first_slice.about
        self.first = self.first_slice.nodes
        self.following = self.two_slices.nodes[: len(self.first)]

    @property
    def variables(self) -> tuple[str, ...]:
        return self.schema.names

    @property
    def arcs(self) -> tuple[tuple[str, str], ...]:
        """`(parent, child)` pairs of each slice after the first."""
        return self.two_slices.arcs

    def unroll(self, steps: int) -> Network:
        """The same model as an ordinary network over "X[0]", "X[1]", ..."""
        count = whole_number(steps, "steps")
        check_limit(count * len(self.first), MAX_VARIABLES, "Variables in the unrolled network")
        return Network(unrolled_nodes(self.first, self.following, count))

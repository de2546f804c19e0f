"""The two slices of a dynamic network: their names, their checks, and their unrolled form."""

from collections.abc import Iterable

import numpy as np

from beliefnet.core.errors import InputError, unknown_name
from beliefnet.core.variable import Variable
from beliefnet.infer.dynamic.steps import PREVIOUS
from beliefnet.local.gaussian import Gaussian
from beliefnet.local.node import Node
from beliefnet.local.partitioned import PartitionedNode
from beliefnet.local.table import Table
from beliefnet.models.about import About
from beliefnet.models.network import Network


def previous(name: str) -> str:
    """What a variable is called as a parent in the slice before."""
    return name + PREVIOUS


def bind_slices(
    first: Iterable[Node], following: Iterable[Node], about: About | None
) -> tuple[Network, Network]:
    """The first slice, and a later one followed by a root for each variable of the slice before.

    A node that only one slice lists serves both, unless it has a parent in the slice before.
    """
    firsts, laters = _by_name(first, "first"), _by_name(following, "following")
    names = [*{**firsts, **laters}]
    for name in names:
        if name.endswith(PREVIOUS):
            raise InputError(f"{name!r} can only be a parent. Declare the node without {PREVIOUS}.")
        _check_pair(firsts.get(name), laters.get(name), names)
    start = Network((firsts.get(name) or laters[name] for name in names), about)
    roots = map(_earlier_root, start.schema)
    return start, Network([*(laters.get(name) or firsts[name] for name in names), *roots])


def same_distribution(one: Node, other: Node) -> bool:
    """Whether two bound nodes have the same parents, partition and numbers."""
    if type(one) is not type(other) or one.all_parents != other.all_parents:
        return False
    if one.has_numbers != other.has_numbers:
        return False
    return all(
        np.array_equal(left, right)
        for left, right in zip(_numbers(one), _numbers(other), strict=False)
    )


def unrolled_nodes(first: Iterable[Node], following: Iterable[Node], steps: int) -> list[Node]:
    nodes = [_at_step(node, 0) for node in first]
    return nodes + [_at_step(node, step) for step in range(1, steps) for node in following]


def _at_step(node: Node, step: int) -> Node:
    return node.renamed(
        {
            name: f"{name.removesuffix(PREVIOUS)}[{step - name.endswith(PREVIOUS)}]"
            for name in (node.name, *node.all_parents)
        }
    )


def _numbers(node: Node) -> list[np.typing.ArrayLike]:
    if not isinstance(node, PartitionedNode):
        return [factor.table for factor in node.factors()]
    leaves = list(vars(node.leaves).values())
    if isinstance(node, Table | Gaussian):
        return leaves
    if node.variable.is_continuous:
        return [*leaves, node.leaf_table()]
    return [factor.table for factor in node.factors()]


def _by_name(nodes: Iterable[Node], what: str) -> dict[str, Node]:
    listed = nodes.nodes if isinstance(nodes, Network) else nodes
    if not isinstance(listed, Iterable):
        raise InputError(f"{what} must be a list of nodes, not {nodes!r}.")
    found: dict[str, Node] = {}
    for node in listed:
        if not isinstance(node, Node):
            raise InputError(f"{what} must be a list of nodes such as bn.Table, not of {node!r}.")
        if node.name in found:
            raise InputError(f"{node.name!r} is defined twice in {what}.")
        found[node.name] = node
    return found


def _check_pair(first: Node | None, later: Node | None, names: list[str]) -> None:
    for node in filter(None, (first, later)):
        if node.states == ():
            raise InputError(f"List the states of {node.name!r}: a dynamic network needs them.")
        for parent in node.all_parents:
            if parent.removesuffix(PREVIOUS) not in names:
                valid = [*names, *map(previous, names)]
                raise unknown_name("parent", parent, valid, f"of {node.name!r}")
    opening = first or later
    assert opening is not None
    for parent in opening.all_parents:
        if parent.endswith(PREVIOUS):
            raise InputError(
                f"{opening.name!r} has the parent {parent!r}, but no slice comes before the first. "
                "Give it a node without such parents in first."
            )
    if first and later and first.variable != later.variable:
        raise InputError(
            f"{first.name!r} must have the same states, in the same order, in both slices: "
            f"{first.states or 'continuous'} and {later.states or 'continuous'} differ."
        )


def _earlier_root(variable: Variable) -> Node:
    if variable.is_continuous:
        return Gaussian(previous(variable.name), None, None)
    return Table(previous(variable.name), variable.labels)

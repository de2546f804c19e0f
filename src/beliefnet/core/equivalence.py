"""Equivalence classes: the graphs that state the same independences, which no cases tell apart."""

from typing import NamedTuple

from beliefnet.core.graph import Parents, topological_order

Pair = tuple[int, int]


class EquivalenceClass(NamedTuple):
    """The graph's own `(parent, child)` arcs, by whether the whole class shares the direction."""

    directed: list[Pair]
    undirected: list[Pair]


def equivalence_class(parents: Parents) -> EquivalenceClass:
    """By Chickering's (1995) labelling of compelled arcs, children in topological order."""
    order = topological_order(parents, [str(node) for node in range(len(parents))])
    rank = {node: place for place, node in enumerate(order)}
    compelled: list[set[int]] = [set() for _ in parents]
    for child in order:
        own = set(parents[child])
        if own:
            last = max(own, key=rank.__getitem__)
            is_collider = not own <= {last, *parents[last]}
            compelled[child] = own if is_collider or compelled[last] - own else compelled[last]
    result = EquivalenceClass([], [])
    for child, arcs in enumerate(parents):
        for parent in arcs:
            kind = result.directed if parent in compelled[child] else result.undirected
            kind.append((parent, child))
    return result


def class_distance(first: Parents, second: Parents) -> int:
    """The number of pairs of variables that the two graphs' classes link differently."""
    one, other = _links(first), _links(second)
    return sum(one.get(pair) != other.get(pair) for pair in one.keys() | other.keys())


def _links(parents: Parents) -> dict[frozenset[int], int]:
    """For each linked pair, the child, or -1 where the class leaves that open."""
    directed, undirected = equivalence_class(parents)
    return {frozenset(arc): arc[1] for arc in directed} | {frozenset(a): -1 for a in undirected}

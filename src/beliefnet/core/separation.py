"""What a graph says about independence."""

from collections.abc import Iterable

from beliefnet.core.graph import Parents, children_of, reachable


def d_separated(
    parents: Parents, first: Iterable[int], second: Iterable[int], given: Iterable[int] = ()
) -> bool:
    """Whether `given` blocks every path between the two sets.

    A variable that is given is separated from everything.
    """
    observed = set(given)
    starts, ends = set(first) - observed, set(second) - observed
    # Separation is the lack of any path in the moral graph of the sets' ancestors. Each family
    # gets a node of its own there, so that many parents need no links among them.
    count = len(parents)
    links: list[list[int]] = [[] for _ in range(2 * count)]
    for child in reachable(parents, starts | ends | observed):
        for member in (child, *parents[child]):
            if member not in observed:
                links[member].append(count + child)
                links[count + child].append(member)
    return ends.isdisjoint(reachable(links, starts))


def markov_blanket(parents: Parents, node: int) -> list[int]:
    """The node's parents, children and children's other parents, in ascending order."""
    children = children_of(parents)[node]
    spouses = (parent for child in children for parent in parents[child])
    return sorted({*parents[node], *children, *spouses} - {node})

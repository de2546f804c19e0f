"""Walks over directed graphs, given as each node's parents."""

from collections.abc import Iterable, Sequence

from beliefnet.core.errors import InputError

Parents = Sequence[Sequence[int]]


def children_of(parents: Parents) -> list[list[int]]:
    children: list[list[int]] = [[] for _ in parents]
    for child, own in enumerate(parents):
        for parent in own:
            children[parent].append(child)
    return children


def topological_order(parents: Parents, names: Sequence[str]) -> list[int]:
    """Parents before children. A cycle is an `InputError` that spells it out."""
    children = children_of(parents)
    waiting = [len(own) for own in parents]
    order = [node for node, count in enumerate(waiting) if count == 0]
    for node in order:
        for child in children[node]:
            waiting[child] -= 1
            if waiting[child] == 0:
                order.append(child)
    if len(order) < len(parents):
        cycle = " -> ".join(names[node] for node in _cycle(parents, waiting))
        raise InputError(f"The arcs form a cycle: {cycle}.")
    return order


def lists_parents_first(parents: Parents) -> bool:
    for child, own in enumerate(parents):
        for parent in own:
            if parent >= child:
                return False
    return True


def check_acyclic(parents: Parents, names: Sequence[str]) -> None:
    if not lists_parents_first(parents):
        topological_order(parents, names)


def _cycle(parents: Parents, waiting: list[int]) -> list[int]:
    node = next(node for node, count in enumerate(waiting) if count)
    steps: dict[int, int] = {}
    while node not in steps:
        steps[node] = len(steps)
        node = next(parent for parent in parents[node] if waiting[parent])
    return [node, *reversed(list(steps)[steps[node] :])]


def reachable(links: Parents, starts: Iterable[int]) -> set[int]:
    """`starts` and all that links lead to: ancestors given parents, descendants given children."""
    found = set(starts)
    pending = list(found)
    while pending:
        for neighbour in links[pending.pop()]:
            if neighbour not in found:
                found.add(neighbour)
                pending.append(neighbour)
    return found

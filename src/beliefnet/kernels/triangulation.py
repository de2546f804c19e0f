"""Greedy elimination orders, in time that grows with the edges of the triangulated graph."""

import numpy as np

from beliefnet.kernels.compile import kernel
from beliefnet.kernels.programs import Graph, Integers, Records, at, whole

VERTEX = np.dtype(
    [
        ("stage", "i8"),  # 0 goes before 1
        ("weight", "f8"),  # a missing edge costs the product of its ends' weights
        ("bits", "f8"),  # the logarithm of its number of states
        ("bias", "f8"),  # multiplies its score, to vary the runs
        ("fill", "f8"),  # the cost of the edges missing among its neighbours
        ("around", "f8"),  # the weight of its neighbours
        ("clique", "f8"),  # the bits of its neighbours
        ("score", "f8"),
        ("degree", "i8"),
        ("link", "i8"),  # the first of a linked list of neighbours
        ("gone", "i8"),
    ]
)
LINK = np.dtype([("vertex", "i4"), ("next", "i4")])

_HOPELESS_BITS = 44.0  # past this no plan can run, and edges are no longer filled in
_STAGE = 1e3  # more than any score


@kernel(inner=True, borrows=True)
def _slot(edges: Integers, one: int, other: int) -> int:
    """Where an edge is in the hash table, or minus one minus the empty slot where it belongs."""
    key = _key(one, other)
    mask = len(edges) - 1
    slot = (key * 0x2545F4914F6CDD1D >> 32) & mask
    while edges[at(slot)] != key:
        if edges[at(slot)] == 0:
            return ~slot
        slot = (slot + 1) & mask
    return slot


@kernel(inline=True)
def _key(one: int, other: int) -> int:
    return (one << 31) + other if one > other else (other << 31) + one


@kernel(borrows=True)
def greedy_order(
    graph: Graph,
    vertices: Records,
    fill_share: float,
    widest_bits: float,
    edges: Integers,
    links: Records,
    tree: Integers,
    group: Integers,
    changed: Integers,
    order: Integers,
) -> float:
    """Fill `order`, and return the cells of its buckets, or -1 if `links` is too short.

    The next variable has the lowest blend of fill-in and clique size, found in a tournament
    `tree`. `edges` is a zeroed hash table whose length is a power of two, at least that of `links`.
    A variable whose clique would have more than `widest_bits` loses the privilege of its stage.
    """
    sizes, factors, terms, _ = graph
    count = len(sizes)
    for index in range(count):
        vertex = vertices[index]
        vertex.fill = vertex.around = vertex.clique = 0.0
        vertex.degree, vertex.link, vertex.gone, vertex.score = 0, -1, 0, np.nan
        changed[index] = tree[count + index] = tree[index] = index
    change_count = count
    link_count = 0
    cells = 0.0

    # Negative turns join the variables of a factor, the others those around an eliminated one.
    for turn in range(-len(factors), count):
        members = 0
        chosen = vertices[0]
        if turn < 0:
            for index in range(factors[turn].first, factors[turn].last):
                group[members] = terms[index].variable
                members += 1
        else:
            for index in range(change_count):
                vertex = vertices[changed[index]]
                blend = vertex.clique + vertex.bits
                if fill_share:
                    blend += fill_share * (np.log2(1 + vertex.fill) - blend)
                blend = vertex.bias * blend if vertex.fill > 0.5 else -1 / (1 + vertex.clique)
                stage = vertex.stage if vertex.clique + vertex.bits <= widest_bits else 2
                vertex.score = stage * _STAGE + blend / (1 + blend / _STAGE) / 2
                if vertex.gone:
                    vertex.score = np.inf
            for index in range(change_count):
                node = (count + changed[index]) >> 1 if turn else count - 1 - index
                while node:
                    left, right = tree[at(2 * node)], tree[at(2 * node + 1)]
                    is_left = vertices[at(left)].score <= vertices[at(right)].score
                    tree[at(node)] = left if is_left else right
                    node = node >> 1 if turn else 0
            order[turn] = changed[0] = tree[1] if count > 1 else 0
            change_count = 1
            chosen = vertices[order[turn]]
            chosen.score = np.nan  # marks it as listed in `changed`
            clique = 1.0 * sizes[order[turn]]
            link = chosen.link
            while link >= 0:
                neighbour = links[link].vertex
                if not vertices[neighbour].gone:
                    group[members] = changed[change_count] = neighbour
                    vertices[neighbour].score = np.nan
                    clique *= sizes[neighbour]
                    members += 1
                    change_count += 1
                link = links[link].next
            cells += clique

        is_joined = turn < 0 or (chosen.fill > 0.5 and chosen.clique < _HOPELESS_BITS)
        for index in range(members if is_joined else 0):
            for earlier in range(index):
                one, other = group[index], group[earlier]
                slot = _slot(edges, one, other)
                if slot >= 0:
                    continue
                if link_count + 2 > len(links):
                    return -1.0
                if vertices[one].degree > vertices[other].degree:
                    one, other = other, one
                pair = vertices[one].weight * vertices[other].weight
                common = 0.0
                link = vertices[one].link
                while link >= 0:
                    third = whole(links[at(link)].vertex)
                    vertex = vertices[at(third)]
                    if not vertex.gone and _slot(edges, other, third) >= 0:
                        common += vertex.weight
                        vertex.fill -= pair
                        if vertex.score == vertex.score:
                            vertex.score = np.nan
                            changed[change_count] = third
                            change_count += 1
                    link = links[at(link)].next
                edges[~slot] = _key(one, other)
                for _ in range(2):
                    vertex, added = vertices[one], vertices[other]
                    vertex.fill += added.weight * (vertex.around - common)
                    vertex.around += added.weight
                    vertex.clique += added.bits
                    vertex.degree += 1
                    links[link_count].vertex, links[link_count].next = other, vertex.link
                    vertex.link = link_count
                    link_count += 1
                    one, other = other, one

        if turn >= 0:
            chosen.gone = 1
            for index in range(members):
                vertex = vertices[group[index]]
                vertex.around -= chosen.weight
                vertex.fill -= chosen.weight * (vertex.around - chosen.around + vertex.weight)
                vertex.clique -= chosen.bits
    return cells

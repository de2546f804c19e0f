from collections import defaultdict
from itertools import combinations

from beliefnet.core.equivalence import class_distance, equivalence_class
from tests.learn.reference import every_graph


def arcs_of(graph):
    return {(parent, child) for child, own in enumerate(graph) for parent in own}


def test_directed_arcs_are_those_that_the_whole_class_shares():
    classes = defaultdict(list)
    for graph in every_graph(4):
        skeleton = frozenset(map(frozenset, arcs_of(graph)))
        colliders = frozenset(
            (pair, child)
            for child, own in enumerate(graph)
            for pair in combinations(own, 2)
            if frozenset(pair) not in skeleton
        )
        classes[skeleton, colliders].append(graph)
    assert len(classes) == 185
    for members in classes.values():
        shared = set.intersection(*map(arcs_of, members))
        for graph in members:
            directed, undirected = equivalence_class(graph)
            assert (set(directed), set(undirected)) == (shared, arcs_of(graph) - shared)
            assert class_distance(graph, members[0]) == 0


def test_distance_counts_each_pair_once():
    chain, collider = [(), (0,), (1,)], [(), (0, 2), ()]
    assert class_distance(chain, collider) == 2
    assert class_distance(chain, [(), (0,), ()]) == 1
    assert class_distance(collider, [(), (), ()]) == 2

"""A decision tree or graph for every variable of a network."""

from collections.abc import Sequence
from dataclasses import replace
from math import log, prod
from typing import NamedTuple

import numpy as np

from beliefnet.core.types import Floats, Indexes, Structure
from beliefnet.core.variable import Schema
from beliefnet.data.cases import Cases
from beliefnet.learn.estimate import LeafPrior, estimate, statistics
from beliefnet.learn.graphs.arcs import Arcs, arc_costs, random_order
from beliefnet.learn.graphs.draft import Draft, Leaf
from beliefnet.learn.graphs.features import Features
from beliefnet.learn.graphs.forest import Forest
from beliefnet.learn.graphs.operators import MOST_LEAVES, Grower
from beliefnet.learn.graphs.regions import leaf_counts, uniform_mass
from beliefnet.learn.graphs.rounds import grow_graphs
from beliefnet.learn.graphs.scores import BicScore, K2Score, LeafScore, LinearScore, ShrunkScore
from beliefnet.learn.graphs.trees import SPLIT_PENALTY, Growth, grow_forest
from beliefnet.learn.problem import Problem, structure_of
from beliefnet.learn.search.structure import find_structure
from beliefnet.local.branching import Box, Branching, Test
from beliefnet.local.decision_graph import DecisionGraph
from beliefnet.local.leaves import Categorical, Leaves, Linear
from beliefnet.local.node import Node

_WIDE = 200  # variables beyond which an order is worth only one descent


class Grown(NamedTuple):
    """Estimated nodes and their leaves' priors; `None` for a node that `Prior.kept` holds."""

    nodes: list[Node]
    priors: list[LeafPrior | None]


def grow_nodes(problem: Problem, cases: Cases, start: Structure | None = None) -> Grown:
    """From cases without blanks. A search with tables, from `start`, settles the directions."""
    is_free = problem.search == "greedy" and not len(problem.schema.continuous)
    frame = structure_of(problem.required) if is_free else table_structure(problem, cases, start)
    if is_free and any(problem.prior.structure):
        frame = table_structure(problem, cases, start)
    order = None if is_free else random_order(problem, frame, np.random.default_rng(problem.seed))
    return grow_within(problem, cases, frame, order)


def table_structure(problem: Problem, cases: Cases, start: Structure | None) -> Structure:
    effort = problem.effort * (len(problem.schema) <= _WIDE)
    return find_structure(replace(problem, local="table", effort=effort), cases, start)


def suits_forest(problem: Problem) -> bool:
    """Whether the compiled grower, which knows no expert, may grow the discrete trees."""
    return problem.is_prior_default and not problem.expected.any()


def forest_growth(problem: Problem, frame: Structure) -> Growth:
    costs, discrete = None, problem.schema.discrete
    if any(frame) or problem.forbidden.any():
        costs = np.where(problem.forbidden, np.inf, arc_costs(problem, frame))
        costs = np.ascontiguousarray(costs[np.ix_(discrete, discrete)].T, dtype=np.float32)
    return Growth(SPLIT_PENALTY, MOST_LEAVES - 1, problem.max_parents, costs)


def grow_within(problem: Problem, cases: Cases, frame: Structure, order: Indexes | None) -> Grown:
    """New arcs make no cycle with `frame`, which also gives continuous children their regressors.

    With an `order` that agrees with `frame`, the compiled grower goes first where it can.
    """
    schema, rows = problem.schema, cases.resident
    starts: dict[int, tuple[DecisionGraph, Floats | None]] = {}
    if order is not None and rows is not None and len(schema.discrete) and suits_forest(problem):
        slots = schema.slots[order[schema.sizes[order] > 0]]
        features = rows.layout(Features.of_rows, schema)
        forest = grow_forest(features, rows.weights, slots, forest_growth(problem, frame))
        starts = dict(zip(schema.discrete.tolist(), _forest_nodes(forest, schema), strict=True))
    done: dict[int, tuple[Node, LeafPrior | None]] = {
        child: (node.bind(schema), None) for child, node in problem.prior.kept.items()
    }
    if problem.local == "tree":
        done |= starts
    rest = [child for child in range(len(schema)) if child not in done]
    if rest:
        for child in rest:
            starts.setdefault(child, (_first_graph(problem, child, frame[child]), None))
        firsts = [(done | starts)[child][0] for child in range(len(schema))]
        present = tuple(tuple(map(schema.index, node.all_parents)) for node in firsts)
        total = cases.total
        growers = [_grower(problem, child, *starts[child], total) for child in rest]
        grow_graphs(problem, cases, growers, Arcs(problem, present, frame))
        done |= zip(rest, _estimated(problem, cases, growers), strict=True)
    pairs = [done[child] for child in range(len(schema))]
    return Grown([node for node, _ in pairs], [prior for _, prior in pairs])


def _forest_nodes(forest: Forest, schema: Schema) -> list[tuple[DecisionGraph, Floats]]:
    discrete = Schema(schema[position] for position in schema.discrete)
    return list(zip(forest.nodes(discrete), forest.by_node(forest.priors), strict=True))


def _first_graph(problem: Problem, child: int, framed: Sequence[int]) -> DecisionGraph:
    """Fully split on the required parents and on those of the expert's that the search kept."""
    schema = problem.schema
    regressors = [parent for parent in framed if not schema.sizes[parent]]
    parents = [p for p in framed if schema.sizes[p] and problem.expected[p, child]]
    tests: list[Test] = []
    leaves = 1
    for depth, parent in enumerate(parents):
        size = schema[parent].size
        if prod(schema.sizes[parents[: depth + 1]].tolist()) > MOST_LEAVES:
            break
        first = len(tests)  # the leaves so far become the next tests
        tests = [Test(slot, [at if at >= 0 else first + ~at for at in to]) for slot, to in tests]
        tests += [Test(depth, [~(i * size + s) for s in range(size)]) for i in range(leaves)]
        leaves *= size
    return _bare(schema, child, parents, regressors, Branching.of(tests, leaves))


def _bare(
    schema: Schema, child: int, parents: Sequence[int], regressors: Sequence[int], tests: Branching
) -> DecisionGraph:
    count, size = tests.leaf_count, schema[child].size
    leaves: Leaves = Linear(np.zeros(count), np.zeros((count, len(regressors))), np.ones(count))
    if size:
        leaves = Categorical(np.full((count, size), 1 / size))
    names = [schema.names[regressor] for regressor in regressors]
    return DecisionGraph.assemble(schema[child], [schema[p] for p in parents], tests, leaves, names)


def _grower(
    problem: Problem, child: int, node: DecisionGraph, priors: Floats | None, total: float
) -> Grower:
    schema, regressors = problem.schema, tuple(map(problem.schema.index, node.regressors))
    score = _leaf_score(problem, child, regressors, total)
    slots = schema.slots_of(node.parents).tolist()
    boxes: list[list[Box]] = [[] for _ in range(node.leaf_count)]
    if score.follows_regions:
        for leaf, box in node.branching.paths():
            boxes[leaf].append({slots[parent]: allowed for parent, allowed in box.items()})
    if isinstance(score, LinearScore):
        priors = np.array([[sum(map(uniform_mass, own))] for own in boxes])
    elif score.follows_regions:
        priors = leaf_counts(problem.prior, node)
    elif priors is None:
        priors = np.full((node.leaf_count, node.variable.size), 1 / node.variable.size)
    tests = [Test(slots[parent], targets) for parent, targets in node.branching.tests]
    draft = Draft(tests, [Leaf(*pair) for pair in zip(priors, boxes, strict=True)])
    cost = -log(problem.kappa)
    split_cost = SPLIT_PENALTY if problem.is_prior_default else cost
    return Grower(
        problem, child, regressors, score, split_cost, cost * problem.prior.informed[child], draft
    )


def _leaf_score(problem: Problem, child: int, regressors: Sequence[int], total: float) -> LeafScore:
    if problem.schema[child].is_continuous:
        assert problem.prior.gaussian is not None
        overall = problem.prior.gaussian.of_family(child, regressors)
        return LinearScore(overall, total if problem.score == "bic" else None)
    if problem.is_prior_default:
        return ShrunkScore()
    return {"bic": BicScore(total), "k2": K2Score()}.get(problem.score, LeafScore())


def _estimated(
    problem: Problem, cases: Cases, growers: Sequence[Grower]
) -> list[tuple[DecisionGraph, LeafPrior]]:
    schema, nodes, priors = problem.schema, [], list[LeafPrior]()
    for grower in growers:
        tests, leaves = grower.draft.finished()
        required = np.flatnonzero(problem.required[schema.discrete, grower.child]).tolist()
        slots = dict.fromkeys([*(test.parent for test in tests), *required])
        places = {slot: place for place, slot in enumerate(slots)}
        branching = Branching.of([Test(places[slot], to) for slot, to in tests], len(leaves))
        parents = schema.discrete[list(slots)].tolist()
        nodes.append(_bare(schema, grower.child, parents, grower.regressors, branching))
        if problem.prior.gaussian is not None and nodes[-1].variable.is_continuous:
            priors.append(problem.prior.gaussian.of_node(nodes[-1]))
        else:
            priors.append(np.array([leaf.prior for leaf in leaves]))
    found = cases.sum(statistics, schema, nodes)
    return [(estimate(*one), one[2]) for one in zip(nodes, found, priors, strict=True)]

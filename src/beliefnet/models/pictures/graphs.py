"""A decision graph as a flow chart."""

from collections import defaultdict

from beliefnet.core.limits import check_limit
from beliefnet.draw.scene import Box, Link, Scene
from beliefnet.local.decision_graph import DecisionGraph
from beliefnet.local.leaves import Categorical
from beliefnet.models.belief import DiscreteBelief
from beliefnet.models.pictures.boxes import variable_box

_MOST_TESTS = 1000


def graph_scene(node: DecisionGraph) -> Scene:
    tests = node.branching.tests
    check_limit(len(tests), _MOST_TESTS, f"Tests to draw for {node.name!r}", "Print it as rules.")
    scene = Scene([Box(f"{node.parents[test.parent]}?") for test in tests])
    scene.boxes.extend(_leaf_box(node, leaf) for leaf in range(node.leaf_count))
    ruled_out: dict[int, set[tuple[int, str]]] = {0: set()}  # on every path to a test
    for number, test in enumerate(tests):
        labels, states = node.parent_variables[test.parent].labels, defaultdict(list)
        gone = ruled_out.get(number, set())
        for state, target in zip(labels, test.targets, strict=True):
            if (test.parent, state) not in gone:
                states[target].append(state)
        widest = max(states.values(), key=len, default=None)
        for target, own in states.items():
            beyond = gone | {(test.parent, state) for state in set(labels).difference(own)}
            ruled_out[target] = ruled_out.get(target, beyond) & beyond
            label = len(scene.boxes)
            is_rest = own is widest and len(own) > 2 and len(states) > 1
            scene.boxes.append(Box("any other" if is_rest else ", ".join(own), style="label"))
            scene.links.append(Link(number, label, 0.1, "line"))
            scene.links.append(Link(label, target if target >= 0 else len(tests) + ~target, 0.1))
    return scene


def _leaf_box(node: DecisionGraph, leaf: int) -> Box:
    leaves = node.leaves
    if isinstance(leaves, Categorical):
        return variable_box(
            node.variable, DiscreteBelief(node.variable, leaves.probabilities[leaf])
        )
    terms = (f"{w:+.4g} × {x}" for w, x in zip(leaves.slopes[leaf], node.regressors, strict=True))
    lines = (f"mean {leaves.intercepts[leaf]:.4g}", *terms, f"sd {leaves.sds[leaf]:.4g}")
    return Box(node.name, lines=lines)

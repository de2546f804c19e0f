"""Which arcs a picture shows, and how heavy each is."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from math import prod
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from beliefnet.core.errors import InputError
from beliefnet.local.node import Node
from beliefnet.models.mixture import Mixture
from beliefnet.models.network import Network

_UNKNOWN_WEIGHT = 0.25
_LARGEST_WEIGHED = 100_000  # cells
_COMMON = 0.25  # of a mixture's weight


class Look(NamedTuple):
    weight: float
    style: str = "plain"
    note: str = ""


Arcs: TypeAlias = dict[tuple[str, str], Look]


def network_arcs(network: Network, names: Iterable[str], strengths: Any = None) -> Arcs:
    """The arcs into `names`, weighted by influence or by a table from `arc_strength`."""
    confidences = None if strengths is None else _confidences(strengths)
    is_learned = network.training is not None and network.training.search is not None
    undetermined = set(network.equivalence_class().undirected if is_learned else ())
    arcs = {}
    for child in names:
        for parent, weight in influences(network, network.node(child)).items():
            style, note = "open" if (parent, child) in undetermined else "plain", ""
            if confidences is not None:
                weight, direction = confidences.get((parent, child), (0.0, 0.0))
                note = f"in {weight:.0%} of resamples, {direction:.0%} of them this way round"
            arcs[parent, child] = Look(weight, style, note)
    return arcs


def common_arcs(mixture: Mixture) -> Arcs:
    """The links that a good share of the networks have, each in its commoner direction."""
    shares: dict[tuple[str, str], float] = defaultdict(float)
    for part in mixture.parts:
        for arc in part.network.arcs:
            shares[arc] += part.weight
    arcs = {}
    for arc, share in shares.items():
        other = shares.get(arc[::-1], 0.0)
        if share + other >= _COMMON and (share, arc) > (other, arc[::-1]):
            arcs[arc] = Look(share + other, note=f"in {share + other:.0%} of the mixture")
    return arcs


def influences(network: Network, node: Node) -> dict[str, float]:
    """How far each parent can move the rows: its largest total variation, averaged over rows."""
    sizes = [len(network.states(name)) for name in (*node.all_parents, node.name)]
    if not (node.has_numbers and 0 < prod(sizes) <= _LARGEST_WEIGHED):
        return dict.fromkeys(node.all_parents, _UNKNOWN_WEIGHT)
    table = node.table()
    return {
        parent: float(np.ptp(table, axis).max(axis=-1).mean())
        for axis, parent in enumerate(node.parents)
    }


def neighbourhood(
    names: Sequence[str], arcs: Iterable[tuple[str, str]], focus: str | None, most: int
) -> list[str]:
    """Up to `most` variables, those nearest to `focus` or to the one with most parents."""
    links: dict[str, list[str]] = {name: [] for name in names}
    parent_counts: Counter[str] = Counter()
    for parent, child in arcs:
        parent_counts[child] += 1
        if parent in links and child in links:
            links[child].insert(0, parent)
            links[parent].append(child)
    queue = [focus or max(names, key=lambda name: parent_counts[name])]
    found = set(queue)
    for name in queue:
        for other in links[name]:
            if other not in found and len(found) < most:
                found.add(other)
                queue.append(other)
    if focus is None:  # with nothing chosen, show something of the other parts too
        found.update([name for name in names if name not in found][: most - len(found)])
    return [name for name in names if name in found]


def _confidences(strengths: Any) -> dict[tuple[str, str], tuple[float, float]]:
    from beliefnet.data.frames import numbers_in, read_frame

    table, needed = read_frame(strengths), ["parent", "child", "strength", "direction"]
    if not set(needed) <= set(table.columns):
        raise InputError(f"A table of strengths has the columns {', '.join(needed)}.")
    numbers = (np.nan_to_num(numbers_in(table[name])).clip(0, 1).tolist() for name in needed[2:])
    found = {}
    for parent, child, strength, direction in zip(
        table["parent"], table["child"], *numbers, strict=True
    ):
        found[parent, child] = strength, direction
        found.setdefault((child, parent), (strength, 1 - direction))
    return found

"""GeNIe's noisy-MAX nodes.

Their states run from the highest level down. <strengths> lists each parent's states in the order
of their rows in <parameters>, ending with one that has no effect. The leak's row comes last.
"""

from collections.abc import Collection, Iterator
from dataclasses import replace
from xml.etree.ElementTree import Element

import numpy as np

from beliefnet.core.errors import InputError
from beliefnet.formats.family import Family
from beliefnet.formats.numbers import read_numbers, written_rows
from beliefnet.formats.xml_tree import only_text, text_of
from beliefnet.local.node import Node
from beliefnet.local.noisy import NoisyMax
from beliefnet.local.table import Table
from beliefnet.models.network import Network


def read_noisy_max(element: Element, family: Family) -> Node:
    child, count = family.child, sum(family.parent_sizes)
    strengths = read_numbers(text_of(element, "strengths"), count, f"<strengths> of {child.name!r}")
    what = f"<parameters> of {child.name!r}"
    numbers = read_numbers(only_text(element, "parameters"), (count + 1) * child.size, what)
    rows, causes, start = numbers.reshape(-1, child.size), {}, 0
    for parent in family.parents:
        states = strengths[start : start + parent.size]
        if sorted(states) != list(range(parent.size)):
            raise InputError(f"<strengths> of {child.name!r} must list {parent.name!r}'s states.")
        causes[parent.name] = rows[start + np.argsort(states)]
        start += parent.size
    return NoisyMax(child.name, child.labels, causes, rows[-1], descending=True)


def noisy_max_lines(node: NoisyMax) -> Iterator[str]:
    orders = [np.argsort(rows[:, -1] == 1, kind="stable") for rows in node.causes.values()]
    rows = [cause[order] for cause, order in zip(node.causes.values(), orders, strict=True)]
    yield f"<strengths>{' '.join(str(state) for order in orders for state in order)}</strengths>"
    yield f"<parameters>{written_rows(np.vstack([*rows, node.leak]).ravel())}</parameters>"


def fits_genie(node: Node) -> bool:
    """Whether it is a noisy-MAX node in which each parent has a state without effect."""
    if not isinstance(node, NoisyMax):
        return False
    lowest = -1 if node.descending else 0
    return all((rows[:, lowest] == 1).any() for rows in node.causes.values())


def with_states_reversed(network: Network, names: Collection[str]) -> Network:
    """The same distribution, with the states of some variables listed the other way."""

    if not names:
        return network

    def order(name: str) -> slice:
        return slice(None, None, -1 if name in names else 1)

    def turned(node: Node) -> Node:
        own = order(node.name)
        states = node.variable.labels[own]
        if not isinstance(node, NoisyMax):
            table = node.table()[(*map(order, node.parents), own)]
            return Table(node.name, states, table, node.parents)
        causes = {parent: rows[order(parent), own] for parent, rows in node.causes.items()}
        descending = node.descending != (node.name in names)
        return NoisyMax(node.name, states, causes, node.leak[own], descending)

    about = replace(network.about, columns=())  # they list the states
    return Network(map(turned, network.nodes), about)

"""The nodes of a plain hidden Markov model."""

from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any

import numpy as np

from beliefnet.core.checks import whole_number
from beliefnet.core.errors import InputError
from beliefnet.core.limits import MAX_STATES, check_limit
from beliefnet.core.variable import Variable
from beliefnet.local.gaussian import Gaussian
from beliefnet.local.node import Node
from beliefnet.local.table import Table
from beliefnet.models.slices import previous


def hmm_nodes(
    name: str, states: int | Iterable[object], observed: Mapping[str, Any], start: Any, moves: Any
) -> tuple[list[Node], list[Node]]:
    """The first slice, and what differs in the following ones."""
    if isinstance(states, Integral):
        check_limit(whole_number(states, "states"), MAX_STATES, f"States of {name!r}")
        states = range(states)
    labels = Variable.discrete(name, states).labels  # type: ignore[arg-type]
    if not isinstance(observed, Mapping):
        raise InputError(f"observed must map names to their distributions, not {observed!r}.")
    if start is None and moves is not None:
        start = np.full(len(labels), 1 / len(labels))
    emissions = [_emission(own, description, name) for own, description in observed.items()]
    return [Table(name, labels, start), *emissions], [Table(name, labels, moves, previous(name))]


def _emission(name: str, description: Any, state: str) -> Node:
    if description is float:
        return Gaussian(name, None, None, parents=state)
    if isinstance(description, Mapping):
        if set(description) == {"mean", "sd"}:
            return Gaussian(name, description["mean"], description["sd"], parents=state)
        try:
            return Table(name, description, np.column_stack([*description.values()]), state)
        except (TypeError, ValueError):
            raise InputError(
                f"Each label of {name!r} needs a probability for each state."
            ) from None
    return Table(name, description, None, state)

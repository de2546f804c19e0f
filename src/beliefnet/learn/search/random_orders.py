"""Orders drawn at random among those that the rules allow."""

from functools import reduce

import numpy as np

from beliefnet.core.graph import topological_order
from beliefnet.core.types import Flags, Indexes, Structure


def stages(allowed: Flags) -> Indexes:
    """How many variables could be ancestors of each, itself included.

    No allowed arc leads to a lower stage, so sorting by stage rules out no network.
    """
    reach = allowed | np.eye(len(allowed), dtype=np.bool_)
    while not reach.all():
        steps = reach.astype(np.float32)
        reach, before = steps @ steps > 0, reach
        if (reach == before).all():
            break
    return reach.sum(0)


def random_orders(
    structure: Structure, count: int, rng: np.random.Generator, stage: Indexes | None = None
) -> Indexes:
    """Orders x places, by ascending `stage`, with parents before their children.

    Each variable arrives a memoryless delay after its last parent, so the next one is drawn evenly
    from those that may come next.
    """
    arrivals = rng.exponential(size=(len(structure), count)) + 1e-9
    # Single numbers are far quicker as floats than as arrays.
    lines, later = (arrivals[:, 0].tolist(), max) if count == 1 else (list(arrivals), np.maximum)
    for child in topological_order(structure, [""] * len(structure)):
        if structure[child]:
            lines[child] += reduce(later, [lines[parent] for parent in structure[child]])
    arrivals = np.array(lines).reshape(arrivals.shape)
    if stage is not None:
        arrivals += stage[:, None] * (arrivals.max() + 1)
    return np.ascontiguousarray(arrivals.argsort(0, kind="stable").T)

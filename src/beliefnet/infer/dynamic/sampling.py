"""Sequences drawn forward from the model."""

from math import prod

import numpy as np

from beliefnet.core.parallel import spans
from beliefnet.core.types import Codes, Flags, Floats
from beliefnet.infer.dynamic.linear import LinearSystem
from beliefnet.infer.dynamic.parts import Parts, TablePart
from beliefnet.infer.dynamic.steps import Steps
from beliefnet.infer.dynamic.windows import known_leaves
from beliefnet.kernels.kalman import simulate
from beliefnet.kernels.time_sampling import draw_steps

_CHANCES_AT_ONCE = 1 << 20


def draw_codes(model: Parts, firsts: Flags, rng: np.random.Generator) -> Codes:
    tables: list[tuple[int, ...]] = []
    links: list[tuple[int, ...]] = []
    cumulative, ends, cells = [np.empty(0)], [0], 0
    for order in reversed(model.in_order):
        for part in (model.all[index] for index in order):
            if isinstance(part, TablePart):
                *parents, (line, _) = part.scope
                tables.append((line, part.shape[-1], cells, len(links), len(links) + len(parents)))
                links += [
                    (*parent, prod(part.shape[axis:])) for axis, parent in enumerate(parents, 1)
                ]
                cumulative.append(part.values.cumsum(axis=-1).ravel())
                cells += part.values.size
        ends.append(len(tables))
    arrays = (
        np.array([ends[:2], ends[1:]]),
        np.array(tables, dtype=np.int64).reshape(-1, 5),
        np.array(links, dtype=np.int64).reshape(-1, 3),
        np.concatenate(cumulative),
    )
    codes = np.empty((len(model.sizes), len(firsts)), dtype=np.int16)
    width = max(ends[1], ends[2] - ends[1], 1)
    for span in spans(len(firsts), _CHANCES_AT_ONCE // width + 1):
        draw_steps(*arrays, firsts, span.start, rng.random((span.stop - span.start, width)), codes)
    return codes[: len(model.schema.discrete)]


def draw_numbers(model: Parts, codes: Codes, firsts: Flags, rng: np.random.Generator) -> Floats:
    """Given every discrete variable."""
    steps = Steps(codes, rng.standard_normal((len(model.schema.continuous), len(firsts))), firsts)
    if not model.gaussians:
        return steps.numbers
    system = LinearSystem(model, model.gaussians, steps)
    active = np.array([part.used_at(firsts) for part in model.gaussians])
    simulate(
        system.arrays,
        firsts,
        known_leaves(system, steps, active, np.arange(len(steps))),
        system.numbers,
    )
    return system.numbers

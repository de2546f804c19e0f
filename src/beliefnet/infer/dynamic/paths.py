"""Paths through time: the best, the best few, and ones drawn from the posterior."""

from typing import NamedTuple

import numpy as np

from beliefnet.core.settings import memory_bytes
from beliefnet.core.types import Codes, Floats
from beliefnet.infer.dynamic.job import Job
from beliefnet.infer.dynamic.sweep import Sweep

_CACHED_CELLS = 1 << 16
_FORCED = 1e300  # a bias that outweighs any difference of logarithms


class Detour(NamedTuple):
    """A path that loses `loss` against the best: it makes these turns, and is otherwise greedy.

    A turn is a step and a cell of that step's row of choices, in the order of reading back.
    """

    loss: float
    turns: tuple[tuple[int, int], ...]


def best_path(job: Job) -> tuple[Codes, float]:
    """Forward once with maxima and pointers, then back along the pointers."""

    def read_back(sweep: Sweep) -> float:
        total = job.total(sweep.span)
        for block in sweep.blocks_backward():
            sweep.backward(block)
        return total

    total = sum(job.each_batch(read_back))
    return _codes(job), total


def best_paths(job: Job, top: int) -> list[tuple[Codes, float]]:
    """Each next path is an earlier one with one more turn, after that path's last (Lawler)."""
    sweep = job.forward(slice(0, len(job.schedule.steps)), memory_bytes.get())
    best, observed = job.total(), job.schedule.steps.codes
    length = _CACHED_CELLS // (job.program.most_choices * job.program.choice_cells + 1) + 1
    found: list[tuple[Codes, float]] = []
    queue = [Detour(0.0, ())]
    while queue and len(found) < top:
        detour, wanted = queue.pop(0), top - len(found) - 1
        job.series.keys[: len(observed)] = observed
        for block in sweep.blocks_backward():
            for start in range(block.start, block.stop, length)[::-1]:
                losses = _losses(job, sweep, slice(start, min(start + length, block.stop)), detour)
                if wanted:  # a loss of half the penalty is that of missing another point mass
                    limit = queue[-1].loss if len(queue) >= wanted else job.penalty / 2
                    others = _cheapest(losses, start, detour, wanted, limit)
                    queue = sorted(queue + others)[:wanted]
        found.append((_codes(job), best - detour.loss))
    return found


def drawn_path(job: Job, rng: np.random.Generator) -> Codes:
    """The best state after Gumbel noise is a draw from the posterior."""
    sweep = job.forward(slice(0, len(job.schedule.steps)), memory_bytes.get())
    job.total()  # refuses an impossible step
    width = job.program.most_choices * job.program.choice_cells
    for block in sweep.blocks_backward():
        noise = rng.gumbel(size=(block.stop - block.start, width))
        sweep.backward(block, noise[::-1].copy(), block.start)  # the same draws for any blocks
    return _codes(job)


def _losses(job: Job, sweep: Sweep, block: slice, detour: Detour) -> Floats:
    """Read the detour back through the block; return what each later turn would lose."""
    choice = job.program.choice_cells
    rows = np.full((block.stop - block.start, job.program.most_choices * choice), -0.0)
    for step, cell in detour.turns:
        if block.start <= step < block.stop:
            rows[step - block.start, cell] = _FORCED
    sweep.backward(block, rows, block.start)
    rows[np.signbit(rows)] = np.inf  # untouched cells are no choices
    if detour.turns:
        step, cell = detour.turns[-1]
        rows[max(step + 1 - block.start, 0) :] = np.inf
        if block.start <= step < block.stop:
            rows[step - block.start, : (cell // choice + 1) * choice] = np.inf
    return rows


def _cheapest(losses: Floats, start: int, detour: Detour, count: int, limit: float) -> list[Detour]:
    """At most `count` of the paths with one more turn that lose less than `limit` in all."""
    flat, width = losses.ravel(), losses.shape[1]
    cells = (flat < limit - detour.loss).nonzero()[0]
    if len(cells) > count:
        cells = cells[flat[cells].argpartition(count)[:count]]
    return [
        Detour(detour.loss + float(flat[at]), (*detour.turns, (start + at // width, at % width)))
        for at in cells.tolist()
    ]


def _codes(job: Job) -> Codes:
    return job.series.keys[: len(job.schedule.steps.codes)].astype(np.int16)

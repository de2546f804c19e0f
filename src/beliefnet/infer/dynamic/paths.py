"""Paths through time: the best, the best few, and ones drawn from the posterior."""

import heapq
from typing import NamedTuple

import numpy as np

from beliefnet.core.settings import memory_bytes
from beliefnet.core.types import Codes, Floats
from beliefnet.infer.dynamic.job import Job
from beliefnet.infer.dynamic.sweep import Sweep

_FORCED = 1e300  # a bias that outweighs any difference of logarithms


class Detour(NamedTuple):
    """A path that loses `loss` against the best: it makes these turns, and is otherwise greedy.

    A turn is a step and a cell of that step's row of choices, in the order of reading back.
    """

    loss: float
    turns: tuple[tuple[int, int], ...]


def best_path(job: Job) -> tuple[Codes, float]:
    """Forward once with maxima and pointers, then back along the pointers."""

    def read_back(sweep: Sweep) -> None:
        job.check_possible(sweep.span)
        for block in sweep.blocks_backward():
            sweep.backward(block)

    job.each_batch(read_back)
    return _codes(job), float(job.step_logs.sum())


def best_paths(job: Job, top: int) -> list[tuple[Codes, float]]:
    """Each next path is an earlier one with one more turn, after that path's last (Lawler)."""
    sweep = job.forward(slice(0, len(job.step_logs)), memory_bytes.get())
    job.check_possible()
    best, observed = float(job.step_logs.sum()), job.schedule.steps.codes
    found: list[tuple[Codes, float]] = []
    queue = [Detour(0.0, ())]
    while queue and len(found) < top:
        detour = heapq.heappop(queue)
        job.series.keys[: len(observed)] = observed
        for block in sweep.blocks_backward():
            losses = _losses(job, sweep, block, detour)
            for other in _cheapest(losses, block.start, detour, top - len(found) - 1):
                heapq.heappush(queue, other)
        found.append((_codes(job), best - detour.loss))
    return found


def drawn_path(job: Job, rng: np.random.Generator) -> Codes:
    """The best state after Gumbel noise is a draw from the posterior."""
    sweep = job.forward(slice(0, len(job.step_logs)), memory_bytes.get())
    job.check_possible()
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


def _cheapest(losses: Floats, start: int, detour: Detour, count: int) -> list[Detour]:
    flat = losses.ravel()
    cells = np.arange(flat.size) if count >= flat.size else flat.argpartition(count)[:count]
    width = losses.shape[1]
    return [
        Detour(detour.loss + float(flat[at]), (*detour.turns, (start + at // width, at % width)))
        for at in cells.tolist()
        if flat[at] < np.inf
    ]


def _codes(job: Job) -> Codes:
    return job.series.keys[: len(job.schedule.steps.codes)].astype(np.int16)

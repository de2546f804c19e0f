"""Stretches of steps that continuous blanks link, filtered for each setting of discrete blanks."""

from collections.abc import Iterator
from math import prod
from typing import TypeAlias

import numpy as np

from beliefnet.core.errors import LimitError
from beliefnet.core.limits import check_limit
from beliefnet.core.settings import memory_bytes
from beliefnet.core.types import Flags, Floats, Indexes
from beliefnet.infer.dynamic.linear import LinearSystem, Normal, Runs
from beliefnet.infer.dynamic.parts import GaussianPart, values_at
from beliefnet.infer.dynamic.schedule import Gap
from beliefnet.infer.dynamic.steps import Steps

MOST_SETTINGS = 1 << 18
MOST_LINKED_STEPS = 256

Switches: TypeAlias = tuple[tuple[int, int], ...]
"""Hidden discrete parents in a window: the line, and the step counted from the window's start."""


class Windows:
    """Windows of one shape. Runs are laid out as windows x settings of the switches x steps."""

    def __init__(
        self, system: LinearSystem, runs: Runs, shape: tuple[int, ...], counts: list[int]
    ) -> None:
        """`shape` has an axis for each switch; `counts` says how many have come by each step."""
        self.system, self.runs, self._shape, self._counts = system, runs, shape, counts
        self._logs, self._points, self._states = system.filter(runs)
        self.gaps: list[Gap] = []
        self._gap_steps: list[int] = []

    @classmethod
    def unswitched(
        cls, system: LinearSystem, steps: Steps, active: Flags, at: Indexes, linked: Flags
    ) -> "Windows":
        """Any steps without hidden discrete parents, as one window."""
        leaves = known_leaves(system, steps, active, at)
        return cls(system, Runs(at, leaves, ~linked[at]), (1, len(at)), [])

    @classmethod
    def switched(
        cls,
        system: LinearSystem,
        steps: Steps,
        active: Flags,
        grid: Indexes,
        switches: Switches,
        sizes: list[int],
        counts: list[int],
    ) -> "Windows":
        """`grid` holds the steps of each window."""
        count, length = grid.shape
        run_bytes = 64 + 16 * len(system.lines)
        way_out = "Fill in some continuous blanks, or raise memory_limit."
        needed = grid.size * prod(sizes) * run_bytes
        check_limit(needed, memory_bytes.get(), "Bytes for the continuous blanks", way_out)
        settings = np.indices(sizes, dtype=np.int16).reshape(len(sizes), -1)
        at = np.repeat(grid, prod(sizes), axis=0).ravel()
        leaves = _leaves(system, steps, active, grid, switches, settings)
        runs = Runs(at, leaves, np.arange(len(at)) % length == 0)
        return cls(system, runs, (count, *sizes, length), counts)

    @property
    def last_state(self) -> Normal:
        return self._states[-1]

    def add_logs(self, totals: Floats, group: int, switches: Switches) -> None:
        """Add to `totals` what does not depend on the switches, and make gaps of the rest."""
        if not switches:
            totals[self.runs.steps] += self._logs
            return
        logs, steps = self._logs.reshape(self._shape), self.runs.steps.reshape(self._shape)
        points = self._points.reshape(self._shape)
        for step, count in enumerate(self._counts):
            own = logs[self._so_far(step)]
            misses = _misses(own, points[self._so_far(step)])
            best = own if misses is None else np.where(misses, -np.inf, own)
            at = steps[self._so_far(step, 0)]
            peaks = best.max(axis=tuple(range(1, own.ndim)), keepdims=True)
            totals[at] += peaks.ravel()
            if count:
                scope = tuple((line, step - time) for line, time in switches[:count])
                table = own - np.where(peaks > -np.inf, peaks, 0.0)
                continues = step + 1 < len(self._counts)
                self.gaps.append(Gap(group, at, scope, table, misses, continues))
                self._gap_steps.append(step)

    def moments(
        self, posteriors: list[Floats], smooths: bool
    ) -> Iterator[tuple[Runs, Floats, Floats, Floats]]:
        """Blocks of runs with their weights, means and covariances, given each gap's posterior."""
        weights = np.zeros(self._shape)
        if smooths:
            weights[:] = posteriors[-1][..., None] if posteriors else 1.0
        else:
            weights[self._so_far(slice(None), 0)] = 1.0
            for step, posterior in zip(self._gap_steps, posteriors, strict=True):
                weights[self._so_far(step)] = posterior
        for block, means, covariances in self.system.moments(self.runs, self._states, smooths):
            yield self.runs.part(block), weights.ravel()[block], means, covariances

    def _so_far(self, step: int | slice, count: int | None = None) -> tuple[int | slice, ...]:
        """The runs of a step with all switches but the first `count` at their first state."""
        if count is None:
            assert isinstance(step, int)
            count = self._counts[step]
        return (*[slice(None)] * (1 + count), *[0] * (len(self._shape) - 2 - count), step)


def _misses(logs: Floats, points: Indexes) -> Indexes | None:
    """How many fewer values each setting puts on point masses than the best of its window."""
    if not points.any():
        return None
    most = (points * (logs > -np.inf)).max(axis=tuple(range(1, logs.ndim)), keepdims=True)
    misses: Indexes = np.maximum(most - points, 0)
    return misses


def too_many_switches(name: str, switch: str, start: int, length: int) -> LimitError:
    return LimitError(
        f"No exact answer: continuous {name!r} is unobserved and links {length:,} steps from step "
        f"{start:,}, over which hidden {switch!r} switches its distribution. The belief is then a "
        "mixture that multiplies at every step. Observe either variable, make the continuous one "
        "discrete, or for a few steps query the network that `unroll` gives."
    )


def known_leaves(system: LinearSystem, steps: Steps, active: Flags, at: Indexes) -> Indexes:
    """Steps x variables, where the discrete parents are observed and the members are `active`."""
    return _leaves(system, steps, active, at[None], (), np.empty((0, 1), dtype=np.int16))


def _leaves(
    system: LinearSystem,
    steps: Steps,
    active: Flags,
    grid: Indexes,
    switches: Switches,
    settings: np.ndarray,
) -> Indexes:
    shape = (len(grid), settings.shape[1], grid.shape[1])
    result = np.full((*shape, len(system.lines)), -1)
    for part, start, is_active in zip(system.members, system.starts, active, strict=False):
        codes = _parent_codes(part, steps, grid, switches, settings)
        leaves = start + part.node.leaf_of(codes.reshape(len(codes), prod(shape))).reshape(shape)
        np.copyto(result[..., system.columns[part.line]], leaves, where=is_active[grid][:, None])
    return result.reshape(-1, len(system.lines))


def _parent_codes(
    part: GaussianPart, steps: Steps, grid: Indexes, switches: Switches, settings: np.ndarray
) -> np.ndarray:
    known = np.maximum(values_at(steps.codes, part.scope, grid.ravel()), 0)
    count, length = grid.shape
    codes = np.repeat(known.reshape(len(known), count, 1, length), settings.shape[1], axis=2)
    for own, (line, lag) in zip(codes, part.scope, strict=True):
        for (switch, time), states in zip(switches, settings, strict=True):
            if switch == line and 0 <= time + lag < length:
                own[:, :, time + lag] = states
    return codes

"""Continuous blanks: which can be left out, and how the others are integrated out exactly."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from math import prod

import numpy as np

from beliefnet.core.graph import reachable
from beliefnet.core.moments import Moments
from beliefnet.core.types import Flags, Floats, Indexes
from beliefnet.infer.dynamic.linear import LinearSystem, Normal, Runs
from beliefnet.infer.dynamic.parts import GaussianPart, Parts, any_of
from beliefnet.infer.dynamic.schedule import Gap, sort_columns
from beliefnet.infer.dynamic.steps import Steps
from beliefnet.infer.dynamic.windows import (
    MOST_LINKED_STEPS,
    MOST_SETTINGS,
    Switches,
    Windows,
    too_many_switches,
)
from beliefnet.kernels.kalman import mark_ancestors


class Continuous:
    """A blank is `unknown` if it is wanted or something observed depends on it; others drop out.

    A Gaussian with an unknown in its family goes through the Kalman filter at that step.
    `children` are the numbers of the others, whose densities are plain.
    """

    def __init__(
        self,
        model: Parts,
        steps: Steps,
        wanted: Sequence[int] = (),
        is_open: bool = False,
        opening: Normal | None = None,
    ) -> None:
        """`wanted` are lines. With an `opening`, step 0 is already past, and that is its belief."""
        self._model, self._steps, self._is_open, self._opening = model, steps, is_open, opening
        self.children = steps.numbers
        self.gaps: list[Gap] = []
        self._windows: list[Windows] = []
        self.logs: Floats | None = None  # what the filter adds to each step, whatever its states
        is_blank = 0
        for line in (*wanted, *dict(model.regressors)):
            is_blank |= steps.has_blank[len(steps.codes) + line]
        if is_blank or model.has_points:
            self._carried = sorted(line for line, lag in model.regressors if lag)
            self.logs = np.zeros(len(steps))
            self._integrate([*wanted, *(self._carried if is_open else ())])

    def moments(self, lines: Sequence[int], posteriors: list[Floats], smooths: bool) -> Floats:
        """Lines x steps x (mean, variance), given the posterior of each of `gaps`."""
        result = np.zeros((len(lines), len(self._steps), 2))
        result[..., 0] = self._steps.numbers[list(lines)]
        pooled: dict[int, list[tuple[Indexes, Floats, Floats, Floats]]] = defaultdict(list)
        for system, runs, weights, means, covariances in self._blocks(posteriors, smooths):
            for row, line in enumerate(lines):
                if (j := system.columns.get(line)) is not None:
                    own = (runs.leaves[:, j] >= 0) & np.isnan(result[row, runs.steps, 0])
                    found = runs.steps[own], weights[own], means[own, j], covariances[own, j, j]
                    pooled[row].append(found)
        for row, pieces in pooled.items():
            at, weights, means, variances = map(np.concatenate, zip(*pieces, strict=True))
            totals = np.bincount(at, weights)[at]
            centres = np.bincount(at, weights * means)[at] / totals
            spreads = np.maximum(variances, 0.0) + (means - centres) ** 2
            result[row, at, 0] = centres
            result[row, at, 1] = np.bincount(at, weights * spreads)[at] / totals
        return result

    def statistics(self, posteriors: list[Floats]) -> Iterator[tuple[GaussianPart, Moments]]:
        """Shares of the expected statistics of the Gaussians that went through the filter."""
        for system, runs, weights, means, covariances in self._blocks(posteriors, True):
            for part, start in zip(system.members, system.starts, strict=False):
                leaves = runs.leaves[:, system.columns[part.line]] - start
                own = np.flatnonzero((leaves >= 0) & (leaves < part.node.leaf_count))
                places = np.array(system.places(part))
                scatters = covariances[np.ix_(own, places, places)] * weights[own, None, None]
                cases = Moments(weights[own], means[np.ix_(own, places)], scatters)
                yield part, cases.merged(leaves[own], part.node.leaf_count)

    def closing(self) -> Normal | None:
        """The belief about the last step's numbers, or `None` while it is a mixture."""
        last = self._steps.numbers[:, -1]
        belief = Normal(np.where(last == last, last, 0.0), np.zeros((len(last), len(last))))
        for windows in self._windows:
            system = windows.system
            if windows.runs.steps[-1] == len(self._steps) - 1:
                own = np.flatnonzero(windows.runs.leaves[-1] >= 0).tolist()
                own = [j for j in own if system.lines[j] in self._carried]
                own = [j for j in own if np.isnan(last[system.lines[j]])]
                if own and windows.gaps:
                    return None
                lines = [system.lines[j] for j in own]
                means, covariance = windows.last_state
                belief.means[lines] = means[own]
                belief.covariance[np.ix_(lines, lines)] = covariance[np.ix_(own, own)]
        return belief

    def _blocks(
        self, posteriors: list[Floats], smooths: bool
    ) -> Iterator[tuple[LinearSystem, Runs, Floats, Floats, Floats]]:
        remaining = iter(posteriors)
        for windows in self._windows:
            for block in windows.moments([next(remaining) for _ in windows.gaps], smooths):
                yield windows.system, *block

    def _integrate(self, wanted: list[int]) -> None:
        steps = self._steps
        blank = np.isnan(steps.numbers)
        needed = ~blank
        needed[wanted] = True
        mark_ancestors(self._arcs(), steps.firsts, needed)
        unknown = blank & needed
        active: dict[GaussianPart, Flags] = {}
        for part in self._model.gaussians:
            is_tangled = any_of(unknown, part.family) | (not part.leaves.sds.all())
            own = part.used_at(steps.firsts) & needed[part.line] & is_tangled
            own[0] &= self._opening is None
            if own.any():
                active[part] = own
        self.children = steps.numbers.copy()
        for part, own in active.items():
            self.children[part.line, own] = np.nan
        for group, members in enumerate(self._groups(list(active), unknown)):
            system = LinearSystem(self._model, members, steps, self._opening)
            self._add_windows(group, system, np.array([active[part] for part in members]), unknown)

    def _arcs(self) -> Indexes:
        arcs = [
            (is_first, part.line, *regressor)
            for is_first in (False, True)
            for part in reversed(self._model.gaussians_in_order(is_first))
            for regressor in part.regressors
        ]
        return np.array(arcs, dtype=np.int64).reshape(-1, 4)

    def _groups(self, parts: list[GaussianPart], unknown: Flags) -> list[list[GaussianPart]]:
        """Parts that share an unknown, directly or through others, are filtered together."""
        is_ever_unknown = np.asarray(unknown.any(axis=1))
        is_resumed = unknown[:, 0] & (self._opening is not None)
        sharing: dict[int, list[int]] = defaultdict(list)
        for index, part in enumerate(parts):
            for line, _ in part.family:
                if is_ever_unknown[line]:
                    sharing[-1 if is_resumed[line] else line].append(index)
        links: list[list[int]] = [[] for _ in parts]
        for first, *others in sharing.values():
            links[first] += others
            for other in others:
                links[other].append(first)
        groups, left = [], set(range(len(parts)))
        while left:
            found = reachable(links, [min(left)])
            groups.append([parts[index] for index in sorted(found)])
            left -= found
        return groups

    def _add_windows(self, group: int, system: LinearSystem, active: Flags, unknown: Flags) -> None:
        steps = self._steps
        linked = np.zeros(len(steps), dtype=np.bool_)
        switching: dict[tuple[int, int], Flags] = {}
        for part, own in zip(system.members, active, strict=True):
            linked |= own & any_of(unknown, tuple(s for s in part.regressors if s[1]))
            for line, lag in part.scope:
                is_hidden = own & (np.roll(steps.codes[line], lag) < 0)
                switching[line, lag] = switching.get((line, lag), False) | is_hidden
        if self._opening is not None:
            linked[1] = False
        at = np.flatnonzero(active.any(axis=0))
        starts = np.flatnonzero(~linked[at])
        lengths = np.diff(starts, append=len(at))
        marks = [np.zeros(len(steps), dtype=np.bool_), *switching.values()]
        is_switched = np.logical_or.reduceat(np.any(marks, axis=0)[at], starts)
        if not is_switched.all():
            plain = at[np.repeat(~is_switched, lengths)]
            self._add(Windows.unswitched(system, steps, active, plain, linked), group, ())
        shapes: dict[bytes, list[int]] = defaultdict(list)
        patterns = sort_columns(np.array(marks))[0]
        for start, length in np.column_stack([at[starts], lengths])[is_switched].tolist():
            shapes[patterns[start : start + length].tobytes()].append(start)
        for shape, own_starts in shapes.items():
            grid = np.add.outer(own_starts, np.arange(len(shape) // patterns.itemsize))
            switches, counts = self._switches(system, switching, grid[0], unknown)
            sizes = [self._model.sizes[line] for line, _ in switches]
            windows = Windows.switched(system, steps, active, grid, switches, sizes, counts)
            self._add(windows, group, switches)

    def _add(self, windows: Windows, group: int, switches: Switches) -> None:
        assert self.logs is not None
        windows.add_logs(self.logs, group, switches)
        self._windows.append(windows)
        self.gaps += windows.gaps

    def _switches(
        self,
        system: LinearSystem,
        switching: dict[tuple[int, int], Flags],
        window: Indexes,
        unknown: Flags,
    ) -> tuple[Switches, list[int]]:
        """The window's switches in order of need, and how many there are by each step."""
        symbols = list(switching)
        times, which = np.array([flags[window] for flags in switching.values()]).T.nonzero()
        found: dict[tuple[int, int], int] = {}
        for time, index in zip(times[:MOST_LINKED_STEPS].tolist(), which.tolist(), strict=False):
            found.setdefault((symbols[index][0], time - symbols[index][1]), time)
        links = [
            line for line in system.lines if line in self._carried and unknown[line, window].any()
        ]
        if len(window) > 1:
            self._check_exact(links, [line for line, _ in found], window, int(times[0]))
        counts = np.searchsorted([*found.values()], np.arange(len(window)), side="right")
        return tuple(found), counts.tolist()

    def _check_exact(self, links: list[int], lines: list[int], window: Indexes, first: int) -> None:
        steps, schema = self._steps, self._model.schema
        never_seen = [line for line in links if np.isnan(steps.numbers[line]).all()]
        is_switching_state = never_seen and any((steps.codes[line] < 0).all() for line in lines)
        if (
            (is_switching_state and not self._is_open)
            or prod(self._model.sizes[line] for line in lines) > MOST_SETTINGS
            or max(len(window) - first, len(lines) + 1) > MOST_LINKED_STEPS
        ):
            name = schema.names[schema.continuous[(never_seen or links)[0]]]
            switch = schema.names[schema.discrete[lines[0]]]
            raise too_many_switches(name, switch, int(window[0]), len(window))

"""Where a part's numbers and sums lie in the memory of the loop over time."""

from math import prod
from typing import NamedTuple

import numpy as np

from beliefnet.core.moments import Moments, Statistics
from beliefnet.core.types import Floats, Indexes
from beliefnet.infer.dynamic.blocks import padded
from beliefnet.infer.dynamic.parts import AnyPart, GaussianPart, TablePart
from beliefnet.kernels.time_code import PARAMETER_ROWS
from beliefnet.local.leaves import LOG_TWO_PI

PARAMETERS, POSTERIORS, GRADIENTS = "parameters", "posteriors", "gradients"


class Layout(NamedTuple):
    """A part with its axes reordered: the looked-up ones, then `hidden` many."""

    part: int
    order: tuple[int, ...]
    hidden: int
    content: str


class Region:
    """For each combination of the looked-up axes, `rows` of `length` cells, each row padded.

    A table's rows are runs of its hidden cells. A Gaussian has a row for each parameter or sum.
    """

    def __init__(self, layout: Layout, part: AnyPart, start: int) -> None:
        self.layout, self.start = layout, start
        self.shape = tuple(part.shape[axis] for axis in layout.order)
        self.lookups = prod(self.shape[: -layout.hidden])
        self.rows, self.length = 1, prod(self.shape[-layout.hidden :])
        if isinstance(part, GaussianPart):
            width = len(part.regressors) + 2
            is_sums = layout.content != PARAMETERS
            self.rows = width * (width + 1) // 2 if is_sums else PARAMETER_ROWS + width - 2
        elif layout.content != PARAMETERS and self.shape[-1] > 4:  # whole rows need no gathering
            self.rows, self.length = self.length // self.shape[-1], self.shape[-1]
        self.stride = self.rows * padded(self.length)
        self.end = start + self.lookups * self.stride

    def fill(self, memory: Floats, part: AnyPart, centres: Floats, logs: bool) -> None:
        cells = self._cells(memory)
        if self.layout.content != PARAMETERS:
            cells[:] = -np.inf if logs and isinstance(part, TablePart) else 0.0
        elif isinstance(part, TablePart):
            cells[:] = self._arranged(part.logs if logs else part.probabilities).reshape(
                cells.shape
            )
        else:
            cells[:] = _parameters(part, centres)[:, self._leaves(part)].swapaxes(0, 1)

    def sums(self, memory: Floats, part: AnyPart, logs: bool) -> Floats:
        """What a pass has added up here, in a form that adds up over passes."""
        sums = self._cells(memory)
        if isinstance(part, GaussianPart):
            return sums.swapaxes(1, 2).copy().reshape(-1, self.rows)
        sums = sums.reshape(self.shape).transpose(np.argsort(self.layout.order))
        if self.layout.content == GRADIENTS:
            sums = sums + part.logs if logs else sums * part.probabilities
        return np.exp(sums) if logs else sums.copy()

    def statistics(self, sums: Floats, part: AnyPart, centres: Floats) -> Statistics:
        """Expected counts shaped like the table, or each leaf's moments."""
        return self._moments(sums, part, centres) if isinstance(part, GaussianPart) else sums

    def _moments(self, sums: Floats, part: GaussianPart, centres: Floats) -> Moments:
        width = len(part.regressors) + 2
        products = np.empty((len(sums), width, width))
        rows, columns = np.tril_indices(width)
        products[:, rows, columns] = products[:, columns, rows] = sums
        leaves = self._leaves(part).ravel()
        origins = np.empty((len(sums), width - 1))
        origins[:, :-1] = centres[[line for line, _ in part.regressors]]
        origins[:, -1] = _origins(part, centres)[leaves]
        cells = Moments.from_sums(sums[:, 0], products[:, 0, 1:], products[:, 1:, 1:], origins)
        if len(leaves) == part.node.leaf_count:
            return cells[leaves.argsort()]
        return cells.merged(leaves, part.node.leaf_count)

    def _cells(self, memory: Floats) -> Floats:
        return memory[self.start : self.end].reshape(self.lookups, self.rows, -1)[
            ..., : self.length
        ]

    def _arranged(self, array: np.ndarray) -> np.ndarray:
        return array.transpose(self.layout.order)

    def _leaves(self, part: GaussianPart) -> Indexes:
        return self._arranged(part.node.leaf_table()).reshape(self.lookups, self.length)


def _origins(part: GaussianPart, centres: Floats) -> Floats:
    """Each leaf's mean at the regressors' centres: sums about it lose no digits."""
    leaves = part.leaves
    return leaves.intercepts + leaves.slopes @ centres[[line for line, _ in part.regressors]]


def _parameters(part: GaussianPart, centres: Floats) -> Floats:
    leaves = part.leaves
    sds = np.where(leaves.sds > 0, leaves.sds, 1.0)  # points go through the Kalman filter
    constants = -np.log(sds) - 0.5 * LOG_TWO_PI
    return np.array(
        [
            leaves.intercepts,
            np.sqrt(0.5) / sds,
            constants,
            _origins(part, centres),
            *leaves.slopes.T,
        ]
    )

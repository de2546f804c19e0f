"""Where a part's numbers and sums lie in the memory of the loop over time."""

from math import prod
from typing import NamedTuple

import numpy as np

from beliefnet.core.moments import Moments
from beliefnet.core.types import Floats, Indexes
from beliefnet.infer.dynamic.blocks import padded
from beliefnet.infer.dynamic.parts import EMPTY, ONE, AnyPart, GaussianPart
from beliefnet.kernels.time_code import PARAMETER_ROWS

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
        elif layout.content != PARAMETERS and (self.shape[-1] > 4 or self.length <= 16):
            # Whole rows need no gathering.
            self.rows, self.length = self.length // self.shape[-1], self.shape[-1]
        self.stride = self.rows * padded(self.length)
        self.end = start + self.lookups * self.stride

    def sources(self, part: AnyPart, start: int) -> Indexes:
        """The model's cell that each of `cells` stands for. The part's are from `start` on."""
        own: Indexes = np.arange(start, start + part.cell_count)
        if isinstance(part, GaussianPart):
            if self.layout.content != PARAMETERS:
                return np.array(EMPTY)
            return own.reshape(self.rows, -1)[:, self._leaves(part)].swapaxes(0, 1)
        own = own.reshape(part.values.shape)
        if part.padded:
            own = np.concatenate([np.full_like(own[..., :1], ONE), own], axis=-1)
        return own.transpose(self.layout.order).reshape(self.lookups, self.rows, self.length)

    def cells(self, memory: np.ndarray) -> np.ndarray:
        rows = memory[self.start : self.end].reshape(self.lookups, self.rows, -1)
        return rows[..., : self.length]

    def moments(self, sums: Floats, part: GaussianPart, centres: Floats) -> Moments:
        """Of each leaf, from what passes have added up in `cells`."""
        sums = sums.swapaxes(1, 2).reshape(-1, self.rows)
        width = len(part.regressors) + 2
        products = np.empty((len(sums), width, width))
        rows, columns = zip(*[(i, k) for i in range(width) for k in range(i + 1)], strict=True)
        products[:, rows, columns] = products[:, columns, rows] = sums
        leaves = self._leaves(part).ravel()
        origins = np.empty((len(sums), width - 1))
        origins[:, :-1] = centres[[line for line, _ in part.regressors]]
        origins[:, -1] = part.origins(centres)[leaves]
        cells = Moments.from_sums(sums[:, 0], products[:, 0, 1:], products[:, 1:, 1:], origins)
        if len(leaves) == part.node.leaf_count:
            return cells[leaves.argsort()]
        return cells.merged(leaves, part.node.leaf_count)

    def _leaves(self, part: GaussianPart) -> Indexes:
        arranged = part.node.leaf_table().transpose(self.layout.order)
        return arranged.reshape(self.lookups, self.length)

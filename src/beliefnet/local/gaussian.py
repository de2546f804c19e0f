"""A continuous node: linear Gaussian, with its own numbers for each state of discrete parents."""

from collections.abc import Iterable, Mapping
from copy import copy
from typing import Any, Self

import numpy as np

from beliefnet.core.errors import InputError
from beliefnet.core.types import Floats
from beliefnet.core.variable import Schema, Variable
from beliefnet.local.leaves import Leaves, Linear
from beliefnet.local.node import frozen_numbers, parent_names
from beliefnet.local.partitioned import PartitionedNode


class Gaussian(PartitionedNode):
    """Normal around `mean + sum(weights[x] * x)`; each number may be an array over `parents`.

    With `mean` and `sd` both `None`, it declares a continuous variable and its arcs alone.
    """

    def __init__(
        self,
        name: str,
        mean: Any,
        sd: Any,
        weights: Mapping[str, Any] | None = None,
        parents: str | Iterable[str] = (),
    ) -> None:
        self.variable = Variable(name)
        self.parents = parent_names(name, parents)
        self.regressors = tuple(weights or ())
        parent_names(name, self.all_parents)
        self._is_stated = mean is not None or sd is not None
        numbers = [mean, sd, *(weights or {}).values()]
        if not self._is_stated:
            numbers = [0, 1, *(0 for _ in self.regressors)]
        self.mean, self.sd, *self._slopes = (
            frozen_numbers(number, f"The mean, sd and weights of {name!r}") for number in numbers
        )
        if (self.sd < 0).any():
            raise InputError(f"The sd of {name!r} is negative.")

    @property
    def weights(self) -> dict[str, Floats]:
        return dict(zip(self.regressors, self._slopes, strict=True))

    @property
    def has_numbers(self) -> bool:
        return self._is_stated

    def bind(self, schema: Schema) -> Self:
        node = self._with_parents(schema)
        node._check_table_size()
        node.mean, node.sd, *node._slopes = map(node._spread, (self.mean, self.sd, *self._slopes))
        return node

    @property
    def leaves(self) -> Linear:
        slopes = np.array(self._slopes).reshape(len(self._slopes), self.leaf_count)
        return Linear(self.mean.flatten(), np.ascontiguousarray(slopes.T), self.sd.flatten())

    def with_leaves(self, leaves: Leaves) -> Self:
        assert isinstance(leaves, Linear)
        node = copy(self)
        node._is_stated = True
        node.mean, node.sd, *node._slopes = (
            self._spread(line.reshape(self.parent_sizes))
            for line in (leaves.intercepts, leaves.sds, *leaves.slopes.T)
        )
        return node

    def _spread(self, numbers: Floats) -> Floats:
        if numbers.shape not in ((), self.parent_sizes):
            raise InputError(
                f"Each number of {self.name!r} must be one value or an array of shape "
                f"{self.parent_sizes}, an axis for each of {self.parents}; found {numbers.shape}."
            )
        return np.broadcast_to(numbers, self.parent_sizes)

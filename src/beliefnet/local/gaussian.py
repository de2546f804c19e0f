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

_LARGEST_SD = 1e100  # variances must stay well within floating point
_ZERO, _ONE = frozen_numbers(0, "0"), frozen_numbers(1, "1")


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
        weights = {} if weights is None else weights
        if not isinstance(weights, Mapping) or not all(isinstance(key, str) for key in weights):
            raise InputError(
                f"The weights of {name!r} must be a dict from a continuous parent's name to its "
                f"weight, not {weights!r}."
            )
        self.regressors = tuple(weights)
        parent_names(name, self.all_parents)
        self._is_stated = mean is not None or sd is not None
        if not self._is_stated:
            self.mean, self.sd, *self._slopes = _ZERO, _ONE, *(_ZERO for _ in weights)
            return
        self.mean, self.sd, *self._slopes = (
            frozen_numbers(number, f"The mean, sd and weights of {name!r}")
            for number in (mean, sd, *weights.values())
        )
        if self.sd.min(initial=0) < 0:
            raise InputError(f"The sd of {name!r} is negative.")
        if self.sd.max(initial=0) > _LARGEST_SD:
            raise InputError(f"The sd of {name!r} is above {_LARGEST_SD:g}. Change its units.")

    @classmethod
    def bare(
        cls, variable: Variable, parents: tuple[Variable, ...], regressors: Iterable[str]
    ) -> "Gaussian":
        """A bound node with no numbers yet, from variables that are trusted."""
        node = cls.__new__(cls)
        node.variable, node.parent_variables, node._is_stated = variable, parents, False
        node.parents, node.regressors = tuple([one.name for one in parents]), tuple(regressors)
        node._check_table_size()
        node.mean, node.sd = np.zeros(node.parent_sizes), np.ones(node.parent_sizes)
        node._slopes = [node.mean] * len(node.regressors)
        return node

    @property
    def weights(self) -> dict[str, Floats]:
        return dict(zip(self.regressors, self._slopes, strict=True))

    @property
    def has_numbers(self) -> bool:
        return self._is_stated

    def bind(self, schema: Schema) -> Self:
        node = self._with_parents(schema)
        node._check_table_size()
        shape = node.parent_sizes
        numbers = (self._spread(one, shape) for one in (self.mean, self.sd, *self._slopes))
        node.mean, node.sd, *node._slopes = numbers
        return node

    @property
    def leaves(self) -> Linear:
        slopes = np.array(self._slopes).reshape(len(self._slopes), self.leaf_count)
        return Linear(self.mean.flatten(), np.ascontiguousarray(slopes.T), self.sd.flatten())

    def with_leaves(self, leaves: Leaves) -> Self:
        assert isinstance(leaves, Linear)
        node = copy(self)
        node._is_stated = True
        lines = np.concatenate([leaves.intercepts[None], leaves.sds[None], leaves.slopes.T])
        lines.flags.writeable = False
        shape = self.parent_sizes
        node.mean, node.sd, *node._slopes = (line.reshape(shape) for line in lines)
        return node

    def _spread(self, numbers: Floats, shape: tuple[int, ...]) -> Floats:
        if numbers.shape == shape:
            return numbers
        if numbers.ndim:
            raise InputError(
                f"Each number of {self.name!r} must be one value or an array of shape "
                f"{shape}, an axis for each of {self.parents}; found {numbers.shape}."
            )
        return np.broadcast_to(numbers, shape)

"""Partial assignments that others are sure to beat, however they are completed.

The factors that a partial assignment settles touch the others only through a few summed variables.
If it is no better than another at every state of those, it never will be. Interchangeable causes of
a noisy node give vast numbers of such assignments, which no bound tells apart.
"""

from math import prod

import numpy as np

from beliefnet.core.types import Codes, Flags, Floats
from beliefnet.infer.plan import Question
from beliefnet.infer.product import Product
from beliefnet.infer.sums import sum_cases
from beliefnet.kernels.programs import SUMMED

_MOST_BORDER_CELLS = 32
_MOST_RIVALS = 1000  # are kept for comparison, in each group
_TIE = 1e-12


class Rivals:
    """The assignments seen so far of the first `depth` of the `branching` variables."""

    def __init__(self, product: Product, branching: list[int], depth: int) -> None:
        assigned, still_open = np.split(np.array(branching, dtype=np.int64), [depth])
        sizes, factors, terms, _ = product.graph
        variables = terms["variable"]
        owners = np.arange(len(factors)).repeat(factors["last"] - factors["first"])
        is_settled = np.zeros(len(factors), dtype=np.bool_)
        is_settled[owners[np.isin(variables, assigned)]] = True
        is_settled[owners[np.isin(variables, still_open)]] = False
        unsettled = variables[~is_settled[owners]]
        self._settled = product.only(np.flatnonzero(is_settled))
        self._shared = np.intersect1d(unsettled, assigned)  # rivals must agree on these
        self._border = np.setdiff1d(
            np.intersect1d(variables[is_settled[owners]], unsettled), assigned
        )
        shape = sizes[self._border].tolist()
        self.are_comparable = prod(shape) <= _MOST_BORDER_CELLS and len(self._shared) < depth
        if self.are_comparable:
            self._states = np.indices(shape).reshape(len(shape), prod(shape))
        self._seen: dict[bytes, Floats] = {}

    def admit(self, codes: Codes, top: int) -> Flags:
        """Which columns fewer than `top` of the earlier ones match or beat everywhere."""
        is_admitted = np.ones(codes.shape[1], dtype=np.bool_)
        if not self.are_comparable:
            return is_admitted
        cases = codes.repeat(self._states.shape[1], axis=1)
        cases[self._border] = np.tile(self._states, codes.shape[1])
        sums = sum_cases(self._settled, Question(np.full(len(codes), SUMMED)), cases)
        for column, logs in enumerate(sums.logs.reshape(codes.shape[1], 1, -1)):
            key = codes[self._shared, column].tobytes()
            seen = self._seen.get(key, logs[:0])
            is_admitted[column] = (seen >= logs - _TIE).all(axis=1).sum() < top
            if is_admitted[column] and len(seen) < _MOST_RIVALS:
                self._seen[key] = np.concatenate([seen, logs])
        return is_admitted

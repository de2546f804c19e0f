"""Finding a measurement whose link with a discrete column would be lost if it stayed continuous.

A continuous variable can only be the child in such a link, with one normal for each state.
"""

import numpy as np

from beliefnet.core.types import Codes, Floats, Indexes
from beliefnet.data.bins import Histogram
from beliefnet.data.links import Links

_CLEAR_GAIN = 10.0  # in log-likelihood, after the penalty for parameters
_LEAST_SHARE = 0.25  # of what bins gain, that normals must gain too
_MOST_PARTNERS = 4


class Parenthood:
    """`codes` are discrete columns x sampled rows."""

    def __init__(self, codes: Codes, sizes: Indexes, weights: Floats | None) -> None:
        self._codes, self._sizes, self._weights = codes, sizes, weights
        self._links = Links(codes, sizes, weights)

    def missed_link(self, numbers: Floats, histogram: Histogram) -> int | None:
        """The discrete column with the strongest link that shows in bins but not in normals."""
        binned, gaussian = self._links.gains(numbers, histogram)
        suspects = np.flatnonzero((binned > _CLEAR_GAIN) & (gaussian < _LEAST_SHARE * binned))
        partners = np.argsort(-gaussian, kind="stable")[:_MOST_PARTNERS]
        for column in suspects[np.argsort(-binned[suspects], kind="stable")].tolist():
            others = partners[(gaussian[partners] > 0) & (partners != column)]
            if not self._shows_beside(column, others, numbers, histogram):
                return int(column)
        return None

    def _shows_beside(
        self, column: int, partners: Indexes, numbers: Floats, histogram: Histogram
    ) -> bool:
        """Whether normals find the link once a second discrete parent has separated their mix."""
        own, size, others = self._codes[column], self._sizes[column], self._codes[partners]
        others = np.where(own < 0, -1, others)
        pairs = np.where(others < 0, -1, others * size + own)
        codes = np.vstack([own, others, pairs]).astype(np.int16)
        sizes = np.concatenate([[size], self._sizes[partners], self._sizes[partners] * size])
        binned, gaussian = Links(codes, sizes, self._weights).gains(numbers, histogram)
        alone, together = np.split(gaussian[1:], 2)
        return bool((together - alone > 2 * _LEAST_SHARE * max(binned[0], 0.0)).any())

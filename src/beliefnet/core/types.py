"""Names for the few array types that cross layers."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Codes: TypeAlias = NDArray[np.int16]
Indexes: TypeAlias = NDArray[np.int64]
Flags: TypeAlias = NDArray[np.bool_]

Structure: TypeAlias = tuple[tuple[int, ...], ...]
"""The parents of each variable, by position in a schema."""

BLANK = -1
"""The code of an unobserved discrete value. An unobserved number is NaN."""


def for_kernel(array: NDArray[Any]) -> NDArray[Any]:
    """Contiguous and writable, so that a kernel needs one signature."""
    return array if array.flags.carray else array.copy()

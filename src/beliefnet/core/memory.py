"""Ways to spend less time on getting and freeing memory."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

_KEPT_CELLS = 1 << 22  # a thread keeps buffers up to this size between calls


class Buffer:
    """An array that one thread uses again and again: fresh pages cost more than short work."""

    def __init__(self, dtype: Any = np.float64) -> None:
        self._array = np.empty(0, dtype)

    def of(self, size: int) -> Any:
        if len(self._array) < size:
            if size > _KEPT_CELLS:
                return np.empty(size, self._array.dtype)
            self._array = np.empty(2 * size, self._array.dtype)
        return self._array


@contextmanager
def collector_paused() -> Iterator[None]:
    """For work that makes many objects and no garbage: looking for some is wasted time."""
    if not gc.isenabled():
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.enable()

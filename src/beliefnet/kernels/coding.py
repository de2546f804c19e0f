"""Numbering the distinct cells of a column, straight from its Arrow or NumPy buffers."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from beliefnet.kernels.compile import kernel

WORDS, OFFSETS_32, OFFSETS_64, VIEWS = range(4)
"""How cells lie in memory: as 8-byte values, or as one of Arrow's three kinds of string."""

SLOTS = 1024
_SLOT_SHIFT = np.uint64(54)
_MIX = np.uint64(0x9E3779B97F4A7C15)
_KEY_BYTES = 12  # also the longest string that an Arrow view holds in itself
_MASKS = (255 * np.tri(_KEY_BYTES + 1, 16, -1, np.uint8)).view(np.int64)  # by size, of two words


def _loader(integer: Any) -> Any:
    @intrinsic  # type: ignore[untyped-decorator]
    def load(_: Any, address: Any) -> Any:
        def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
            pointer = builder.inttoptr(arguments[0], context.get_value_type(integer).as_pointer())
            return context.cast(builder, builder.load(pointer, align=1), integer, types.int64)

        return types.int64(types.int64), generate

    return load


_byte_at, _int32_at, _int64_at = map(_loader, (types.uint8, types.uint32, types.int64))


@kernel(borrows=True)
def factorize(
    layout: int,
    buffers: int,
    offset: int,
    index: NDArray[np.int8],
    slots: NDArray[np.int8],
    found: NDArray[np.int64],
    count: int,
) -> int:
    """Give each cell the number of its value, or -1 if null; return how many values there are.

    `buffers` is the address of Arrow's list of buffers, and the cells start at `offset` in them.
    `slots` (at first all -1) and the first `count` lines of `found` carry over from earlier parts
    of the column. A line of `found` is a value's address, size, frequency and two words of key.
    Returns -1 as soon as `found` is too short.
    """
    # Each layout gets a loop of its own.
    if layout == WORDS:
        return _factorize(WORDS, buffers, offset, index, slots, found, count)
    if layout == VIEWS:
        return _factorize(VIEWS, buffers, offset, index, slots, found, count)
    if layout == OFFSETS_32:
        return _factorize(OFFSETS_32, buffers, offset, index, slots, found, count)
    return _factorize(OFFSETS_64, buffers, offset, index, slots, found, count)


@kernel(inner=True, borrows=True)
def _factorize(
    layout: int,
    buffers: int,
    offset: int,
    index: NDArray[np.int8],
    slots: NDArray[np.int8],
    found: NDArray[np.int64],
    count: int,
) -> int:
    validity, cells = _int64_at(buffers), _int64_at(buffers + 8)
    text = end = 0
    if layout == OFFSETS_32:
        text = _int64_at(buffers + 16)
        end = text + _int32_at(cells + 4 * (offset + len(index)))
    elif layout == OFFSETS_64:
        text = _int64_at(buffers + 16)
        end = text + _int64_at(cells + 8 * (offset + len(index)))
    for row in range(len(index)):
        at = offset + row
        if validity != 0 and (_byte_at(validity + (at >> 3)) >> (at & 7)) & 1 == 0:
            index[row] = -1
            continue
        if layout == WORDS:
            address, size = cells + 8 * at, 8
            low, high = _int64_at(address), 0
        elif layout == VIEWS:
            view = cells + 16 * at
            address, size = view + 4, _int32_at(view)
            if size > _KEY_BYTES:
                address = _int64_at(buffers + 16 + 8 * _int32_at(view + 8)) + _int32_at(view + 12)
            low, high = _int64_at(address), _int32_at(address + 8)  # short ones end in zeros
        else:
            if layout == OFFSETS_32:
                first, last = _int32_at(cells + 4 * at), _int32_at(cells + 4 * at + 4)
            else:
                first, last = _int64_at(cells + 8 * at), _int64_at(cells + 8 * at + 8)
            address, size = text + first, last - first
            if address + _KEY_BYTES <= end:
                kept = np.uint64(min(size, _KEY_BYTES))
                low = _int64_at(address) & _MASKS[kept, 0]
                high = _int32_at(address + 8) & _MASKS[kept, 1]
            else:  # whole words would reach past the buffer
                low = high = 0
                for byte in range(size):
                    if byte < 8:
                        low |= _byte_at(address + byte) << 8 * byte
                    else:
                        high |= _byte_at(address + byte) << 8 * (byte - 8)
        high |= size << 32
        tail = _int64_at(address + size - 8) if size > _KEY_BYTES else 0
        mixed = np.uint64(low) * _MIX + np.uint64(high + 31 * tail)
        slot = ((mixed ^ (mixed >> np.uint64(32))) * _MIX) >> _SLOT_SHIFT
        while True:
            value = np.int64(slots[slot])
            if value < 0:
                if count == len(found):
                    return -1
                value = np.int64(count)
                count += 1
                slots[slot] = value
                found[value, 0], found[value, 1], found[value, 2] = address, size, 0
                found[value, 3], found[value, 4] = low, high
            line = np.uint64(value)
            difference = (found[line, 3] ^ low) | (found[line, 4] ^ high)
            if size > _KEY_BYTES and difference == 0:
                known = found[line, 0]
                difference = tail ^ _int64_at(known + size - 8)
                for word in range(_KEY_BYTES, size - 8, 8):
                    difference |= _int64_at(address + word) ^ _int64_at(known + word)
            if difference == 0:
                break
            slot = (slot + np.uint64(1)) & np.uint64(SLOTS - 1)
        index[row] = value
        found[line, 2] += 1
    return count


@kernel(borrows=True)
def count_bytes(values: NDArray[np.uint8], counts: NDArray[np.int64]) -> None:
    """Into four lines by turns, so that a run of equal values does not wait for itself."""
    for row in range(len(values)):
        counts[row & 3, values[row]] += 1


@kernel(borrows=True)
def look_up(index: NDArray[np.int8], codes: NDArray[np.int16], out: NDArray[np.int16]) -> None:
    """`out[:] = codes[index + 1]`, without NumPy's widening of the index."""
    for row in range(len(index)):
        out[row] = codes[np.uint64(index[row] + 1)]

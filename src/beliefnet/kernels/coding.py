"""Numbering the distinct cells of a column, straight from its Arrow or NumPy buffers."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from beliefnet.kernels.compile import kernel

WORDS, OFFSETS_32, OFFSETS_64, VIEWS = range(4)
"""How cells lie in memory: as 8-byte values, or as one of Arrow's three kinds of string."""

MOST_VALUES = 2047
MOST_NUMBERS = 127  # of the values that start with no letter: many numbers are read in bulk
END_OF_LABEL = 0xFF  # no UTF-8 text holds this byte

# The fields of a line of `found`, and those of its last line.
LOW, HIGH, FREQUENCY, PLACE = range(4)
COUNT, TEXT_END, NUMBERS = range(3)

SLOTS = 8192
_FEW_TO_COMPARE = 8  # values: a vectorised pass for each is quicker than one that scatters
_SLOT_SHIFT = np.uint64(51)
_MIX, _OTHER_MIX = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xC2B2AE3D27D4EB4F)
_KEY_BYTES = 12  # also the longest string that an Arrow view holds in itself
_MASKS = (255 * np.tri(_KEY_BYTES + 1, 16, -1, np.uint8)).view(np.int64)  # by size, of two words

Places = NDArray[np.int16]
Integers = NDArray[np.int64]
Bytes = NDArray[np.uint8]


def _loader(integer: Any) -> Any:
    @intrinsic  # type: ignore[untyped-decorator]
    def load(_: Any, address: Any) -> Any:
        def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
            pointer = builder.inttoptr(arguments[0], context.get_value_type(integer).as_pointer())
            return context.cast(builder, builder.load(pointer, align=1), integer, types.int64)

        return types.int64(types.int64), generate

    return load


_byte_at, _int16_at = map(_loader, (types.uint8, types.uint16))
_int32_at, _int64_at = map(_loader, (types.uint32, types.int64))


@kernel(borrows=True)
def factorize(
    layout: int,
    buffers: int,
    offset: int,
    is_first: bool,
    index: Places,
    slots: Places,
    found: Integers,
    labels: Bytes,
) -> int:
    """Give each cell the number of its value, or -1 if null; return how many values there are.

    `buffers` is the address of Arrow's list of buffers, and the cells start at `offset` in them.
    `slots`, `found` and `labels` carry over from the column's earlier parts. `labels` gets the
    bytes of each value and an END_OF_LABEL. Returns -1 as soon as there are too many values.
    """
    if is_first:
        for slot in range(SLOTS):
            slots[slot] = -1
        found[MOST_VALUES, COUNT] = found[MOST_VALUES, TEXT_END] = found[MOST_VALUES, NUMBERS] = 0
    # Each layout gets a loop of its own.
    if layout == WORDS:
        return _factorize(WORDS, buffers, offset, index, slots, found, labels)
    if layout == VIEWS:
        return _factorize(VIEWS, buffers, offset, index, slots, found, labels)
    if layout == OFFSETS_32:
        return _factorize(OFFSETS_32, buffers, offset, index, slots, found, labels)
    return _factorize(OFFSETS_64, buffers, offset, index, slots, found, labels)


@kernel(inner=True, borrows=True)
def _factorize(
    layout: int,
    buffers: int,
    offset: int,
    index: Places,
    slots: Places,
    found: Integers,
    labels: Bytes,
) -> int:
    validity, cells = _int64_at(buffers), _int64_at(buffers + 8)
    text = end = 0
    is_text = bool(layout != WORDS)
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
                low, high = _word_of(address, min(size, 8)), _word_of(address + 8, size - 8)
        high |= size << 32
        tail = _int64_at(address + size - 8) if size > _KEY_BYTES else 0
        mixed = np.uint64(low) * _MIX + np.uint64(high + 31 * tail) * _OTHER_MIX
        slot = (mixed ^ (mixed >> np.uint64(32))) * _MIX >> _SLOT_SHIFT
        while True:
            value = np.int64(slots[slot])
            if value < 0:
                value = np.int64(_add_value(address, size, low, high, is_text, found, labels))
                if value < 0:
                    return -1
                slots[slot] = value
            line = np.uint64(value)
            difference = (found[line, LOW] ^ low) | (found[line, HIGH] ^ high)
            if size > _KEY_BYTES and difference == 0:
                known = np.int64(labels.ctypes.data) + found[line, PLACE]
                difference = tail ^ _int64_at(known + size - 8)
                for word in range(_KEY_BYTES, size - 8, 8):
                    difference |= _int64_at(address + word) ^ _int64_at(known + word)
            if difference == 0:
                break
            slot = (slot + np.uint64(1)) & np.uint64(SLOTS - 1)
        index[row] = value
        found[line, FREQUENCY] += 1
    return found[MOST_VALUES, COUNT]


@kernel(inner=True, borrows=True)
def _word_of(address: int, size: int) -> int:
    word = 0
    for byte in range(size):
        word |= _byte_at(address + byte) << 8 * byte
    return word


@kernel(inner=True, borrows=True)
def _add_value(
    address: int, size: int, low: int, high: int, is_text: bool, found: Integers, labels: Bytes
) -> int:
    """The new value's number, or -1 if there is no room for it."""
    state = found[MOST_VALUES]
    value, place = state[COUNT], state[TEXT_END]
    state[NUMBERS] += not (is_text and ord("A") <= low & 0xFF & ~0x20 <= ord("Z"))
    if value == MOST_VALUES or state[NUMBERS] > MOST_NUMBERS or place + size >= len(labels):
        return -1
    for byte in range(size):
        labels[place + byte] = _byte_at(address + byte)
    labels[place + size] = END_OF_LABEL
    state[COUNT], state[TEXT_END] = value + 1, place + size + 1
    found[value, LOW], found[value, HIGH] = low, high
    found[value, FREQUENCY], found[value, PLACE] = 0, place
    return value


@kernel(borrows=True)
def copy_places(buffers: int, offset: int, width: int, count: int, index: Places) -> None:
    """From cells of `width` bytes, each its place among `count` categories. Others are null."""
    validity, cells = _int64_at(buffers), _int64_at(buffers + 8) + width * offset
    if width == 1:
        for row in range(len(index)):
            index[row] = _byte_at(cells + row) if _byte_at(cells + row) < count else -1
    else:
        for row in range(len(index)):
            place = _int16_at(cells + width * row)
            index[row] = place if place < count else -1
    for row in range(len(index) if validity else 0):
        at = offset + row
        index[row] |= ((_byte_at(validity + (at >> 3)) >> (at & 7)) & 1) - 1


@kernel(borrows=True)
def count_places(index: Places, count: int, found: Integers) -> None:
    """The FREQUENCY of each of `count` values, whose places are known."""
    if count <= _FEW_TO_COMPARE:
        for value in range(count):
            total = 0
            for block in range(0, len(index), 1 << 14):  # so that narrow sums suffice
                part, matches = index[block : block + (1 << 14)], np.int16(0)
                for row in range(len(part)):
                    matches = np.int16(matches + np.int16(part[row] == np.int16(value)))
                total += int(matches)
            found[value, FREQUENCY] = total
        return
    for value in range(count):
        found[value, FREQUENCY] = 0
    for row in range(len(index)):
        if index[row] >= 0:
            found[np.uint64(index[row]), FREQUENCY] += 1


@kernel(borrows=True)
def look_up(index: Places, codes: Places, out: Places) -> None:
    """`out[:] = codes[index + 1]`, without NumPy's widening of the index."""
    packed, is_narrow = np.uint64(0), len(codes) <= 8
    for place in range(min(len(codes), 8)):
        packed |= np.uint64(codes[place] & 0xFF) << np.uint64(8 * place)
        is_narrow &= codes[place] < 128
    if is_narrow:  # the codes fit one word, and shifts vectorise where look-ups do not
        for row in range(len(index)):
            out[row] = np.int8(packed >> np.uint64(8 * (index[row] + 1)))
    else:
        for row in range(len(index)):
            out[row] = codes[np.uint64(index[row] + 1)]

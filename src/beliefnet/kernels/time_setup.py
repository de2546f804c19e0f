"""What a pass through time needs first: the blanks, the kinds of step, and the memory."""

from typing import Any

from numba import int64, uint64  # unsigned indexes skip the check for negative ones

from beliefnet.kernels.compile import kernel
from beliefnet.kernels.vectors import WIDTH


@kernel(borrows=True)
def cover(codes: Any, numbers: Any, found: Any) -> None:
    """For each line of codes and then of numbers: whether it has a value, and whether a blank."""
    count = codes.shape[1]
    for line in range(len(found) // 2):
        blanks = 0
        if line < len(codes):
            for step in range(count):
                blanks += codes[line, step] < 0
        else:
            values = numbers[line - len(codes)]
            for step in range(count):
                blanks += values[step] != values[step]
        found[2 * line], found[2 * line + 1] = blanks < count, blanks > 0


@kernel(borrows=True)
def number_columns(marks: Any, numbers: Any, room: Any) -> int:
    """Number the distinct columns in sorted order, and return how many there are.

    `room` has two cells a column, and is left holding the first column with each number.
    """
    count, bound = len(numbers), 1
    for column in range(count):
        numbers[column] = 0
    for line in range(len(marks)):
        for column in range(count):
            numbers[column] = 2 * numbers[column] + marks[line, column]
        bound *= 2
        if line + 1 < len(marks) and 2 * bound <= len(room):
            continue
        for number in range(bound):
            room[number] = 0
        for column in range(count):
            room[numbers[column]] = 1
        used = 0
        for number in range(bound):
            room[number], used = used, used + room[number]
        for column in range(count):
            numbers[column] = room[numbers[column]]
        bound = used
    for column in range(count - 1, -1, -1):
        room[numbers[uint64(column)]] = column
    return bound


@kernel(borrows=True)
def lay_out(spare: Any, numbers: Any, sources: Any) -> int:
    """Put `numbers[sources]` at the first cache line of `spare`, and return where that is."""
    start: int = -(int64(spare.ctypes.data) // 8) % WIDTH
    for cell in range(len(sources)):
        spare[uint64(start + cell)] = numbers[sources[cell]]
    return start

"""The instructions of a time step, and how they find their operands.

All tables, messages and sums live in one `memory`, as probabilities or as their logarithms. An
operand is a place: a base, plus a stride times each of some `keys`, which hold every step's codes.
A contraction fills eight cells at a time, from a list of the terms that are not zero there.
"""

from typing import Any, NamedTuple

from numba import int64, uint64  # unsigned indexes skip the check for negative ones

from beliefnet.kernels.compile import kernel
from beliefnet.kernels.vectors import WIDTH

# An instruction's fields. A step is 0 or 1 between lanes, or SCATTERED; for CHOOSE, between states.
CODE, LEFT, RIGHT, OUT, SIZE, FIRST, END, LEFT_STEP, RIGHT_STEP, POINTERS = range(10)
SCATTERED = 2

SUM = 0  # OUT = the sum of LEFT x RIGHT, over the blocks FIRST to END
ACCUMULATE = 1  # the same, added to OUT
MAXIMIZE = 2  # the largest in place of the sum, with its state in POINTERS, high bytes SIZE on
MULTIPLY = 3  # OUT = LEFT x RIGHT, cell by cell
WATCH = 4  # give up if a cell of LEFT is so small that underflow could have mattered
NORMALIZE = 5  # divide LEFT by its sum, which is the step's scale
LEVEL = 6  # the same with its largest cell, once that is low or the only one
RESCALE = 7  # OUT = LEFT over the step's scale
EMIT = 8  # the step's row of results = LEFT, as probabilities
DENSITY = 9  # LEFT = the product of the Gaussians FIRST to END, over its largest cell
MOMENTS = 10  # add the values of those Gaussians to their sums, weighted by LEFT
FOLLOW = 11  # set the key of link OUT to the pointer at LEFT
CHOOSE = 12  # set it to the best state of LEFT x RIGHT, biased by the row from cell FIRST on

# A block's fields; each side's lanes are WIDTH offsets. A wide block has WIDE cells, for which the
# left operand is one cell and the right one's are adjacent.
CELL, IS_WIDE, FIRST_TERM, END_TERM, LEFT_LANES = range(5)
RIGHT_LANES = LEFT_LANES + WIDTH

SMALLEST = 1e-100
LOW = 1e-15
PARAMETER_ROWS = 4  # of a Gaussian before its slopes: intercept, 1 / (sd √2), log constant, origin


class Code(NamedTuple):
    instructions: Any
    places: Any  # base, first link or 0
    links: Any  # line of the keys or numbers, lag, stride, next link or 0
    blocks: Any
    terms: Any  # offset in left, offset in right, state
    gaussians: Any  # line, place of parameters, place of sums, first regressor link, end link


class Series(NamedTuple):
    """Arrays with an entry or a column for each step, and the centre of each line of numbers."""

    kinds: Any
    keys: Any
    numbers: Any
    children: Any  # the numbers, with NaN where a Gaussian is left out
    centres: Any
    scales: Any
    logs: Any  # the logarithm of all that was divided out: the scale, and the densities' peaks


@kernel(inner=True, borrows=True)
def linked(lines: Any, link: Any, step: int) -> Any:
    return lines[link[0], uint64(step - link[1])]


@kernel(inner=True, borrows=True)
def address_of(code: Code, keys: Any, place: int, step: int) -> int:
    own = code.places[place]
    address = int64(own[0])
    link = own[1]
    while link:
        address += linked(keys, code.links[link], step) * int64(code.links[link, 2])
        link = code.links[link, 3]
    return address

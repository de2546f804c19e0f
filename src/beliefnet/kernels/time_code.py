"""The instructions of a time step, and how they find their operands.

All tables, messages and sums live in one `memory`, as probabilities or as their logarithms. Steps
of one kind run together, as a tile. An operand is a place, which has an address at each step: a
base, plus a stride times the step's turn in a ring or on a tape, plus a stride times each of some
`keys`, which hold every step's codes. `at[place, i]` is the address at the tile's step `i`.
"""

from typing import Any, NamedTuple

from numba import int64, uint64  # unsigned indexes skip the check for negative ones

from beliefnet.kernels.compile import kernel
from beliefnet.kernels.vectors import WIDTH

# An instruction's fields. A step is 0 or 1 between lanes, or SCATTERED; for CHOOSE, between states.
CODE, LEFT, RIGHT, OUT, SIZE, FIRST, END, LEFT_STEP, RIGHT_STEP, POINTERS = range(10)
SCATTERED = 2

SUM = 0  # OUT = the sum of LEFT x RIGHT, over the blocks FIRST to END
ACCUMULATE = 1  # the same, added to OUT; SIZE is 1 if all steps share their OUT
MAXIMIZE = 2  # the largest in place of the sum, with its state in POINTERS, high bytes SIZE on
MULTIPLY = 3  # OUT = LEFT x RIGHT, cell by cell
WATCH = 4  # give up if a cell of LEFT is so small that underflow could have mattered
NORMALIZE = 5  # divide LEFT by its sum, which is the step's scale
LEVEL = 6  # the same with its largest cell, once that is low or the only one
RESCALE = 7  # OUT = LEFT over the step's scale
EMIT = 8  # the step's row of results = LEFT, as probabilities that sum to 1
DENSITY = 9  # LEFT = the product of the Gaussians FIRST to END, over its largest cell
MOMENTS = 10  # add the values of those Gaussians to their sums, weighted by LEFT
FOLLOW = 11  # set the key of link OUT to the pointer at LEFT
CHOOSE = 12  # set it to the best state of LEFT x RIGHT, biased by the row from cell FIRST on

# A block's fields; each side's lanes are WIDTH offsets. A block of several pieces has up to WIDE
# cells, for which the left operand is one cell and the right one's are adjacent.
CELL, PIECES, FIRST_TERM, END_TERM, LEFT_LANES = range(5)
RIGHT_LANES = LEFT_LANES + WIDTH

# A place's fields. A mask of -1 is a tape. The keys of chosen links are written as the tile runs.
BASE, STRIDE, MASK, LAG, FIRST_LINK, CHOSEN_LINK, END_LINK = range(7)

# A span's fields: a kind of step's places, and the bounds of its three stages of instructions.
FIRST_PLACE, END_PLACE, IS_CHAIN, STAGES = range(4)

SMALLEST = 1e-100
LOW = 1e-15
PARAMETER_ROWS = 4  # of a Gaussian before its slopes: intercept, 1 / (sd √2), log constant, origin


class Code(NamedTuple):
    instructions: Any
    places: Any
    links: Any  # line of the keys or numbers, lag, stride
    blocks: Any
    terms: Any  # three lines: offsets in left, offsets in right, states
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
def locate(places: Any, links: Any, keys: Any, at: Any, low: int, count: int, origin: int) -> None:
    """Fill `at` for `count` steps from `low`. Tapes start at the step `origin`."""
    for index in range(len(places)):
        place, own = places[index], at[index]
        base, stride, mask = place[BASE], place[STRIDE], place[MASK]
        turn = low - place[LAG] - (origin if mask < 0 else 0)
        for i in range(count):
            own[uint64(i)] = base + ((turn + i) & mask) * stride
        for link in range(place[FIRST_LINK], place[CHOSEN_LINK]):
            line, start, stride = keys[links[link, 0]], low - links[link, 1], links[link, 2]
            for i in range(count):
                own[uint64(i)] += line[uint64(start + i)] * stride


@kernel(inner=True, borrows=True)
def chosen_offset(place: Any, links: Any, keys: Any, step: int) -> int:
    offset, link = 0, int64(place[CHOSEN_LINK])
    while link < place[END_LINK]:
        offset += linked(keys, links[uint64(link)], step) * int64(links[uint64(link), 2])
        link += 1
    return offset

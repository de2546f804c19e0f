"""The flat arrays in which the inference kernels exchange factors and plans."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias, cast

import numpy as np
from numpy.typing import NDArray

Records: TypeAlias = Any  # an array of one of the record types below, or one record of it
Reals: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.int64]
States: TypeAlias = NDArray[np.int16]

at = cast(Callable[[Any], int], np.uint64)
"""An index that Numba need not test for a negative sign."""

whole = cast(Callable[[Any], int], np.int64)
"""One integer type for literals and narrow fields, so that a kernel they go to compiles once."""

# A variable's role in a question. A role of 0 or more is where its posterior is to be written.
SUMMED = -1  # dropped, unless something that matters descends from it
KEPT = -2  # summed, and never dropped
MAXIMISED = -3

SAFE = 1e-290
"""Products that cannot fall below this are taken as they are, and all others in logarithms.

A table's `floor` bounds its positive entries from below. A floor of 0 says it holds logarithms.
"""

TERM = np.dtype([("variable", "i8"), ("stride", "i8")])

FACTOR = np.dtype(
    [
        ("first", "i8"),  # its terms
        ("last", "i8"),
        ("start", "i8"),  # its first cell
        ("child", "i8"),  # the variable over which its rows sum to 1, or -1
    ]
)

INPUT = np.dtype(
    [
        ("source", "i4"),  # a factor, or ~step for a message
        ("next", "i4"),  # the step's next input, or -1
        ("first", "i4"),  # its terms that are unobserved
        ("last", "i4"),
        ("strides", "i4"),  # where its stride along each axis of the step is listed
        ("wanted", "i4"),  # whether the way back has to reach it
        ("start", "i8"),  # a factor's first cell that agrees with the evidence
    ]
)

STEP = np.dtype(
    [
        ("case", "i4"),
        ("inputs", "i4"),  # the first of a linked list
        ("axes", "i4"),  # its terms: the eliminated variable, then those of the message
        ("width", "i4"),  # 0 in the step that multiplies a case's fully observed factors
        ("outer", "i4"),  # the message's leading axes, which number its blocks
        ("wanted", "i4"),
        ("role", "i8"),
        ("size", "i8"),  # states of the eliminated variable
        ("low", "i8"),  # no state outside this range is possible
        ("high", "i8"),
        ("blocks", "i8"),
        ("run", "i8"),  # message cells in a block
        ("in_lines", "i8"),  # whether a tile has one state of the variable, or all
        ("hoists", "i8"),  # whether inputs that all blocks share are multiplied just once
        ("tile", "i8"),  # its cells
        ("message", "i8"),  # where the message starts
        ("pointers", "i8"),  # where the best state for each cell of the message starts
        ("bound", "f8"),  # the product of the inputs' floors
        ("floor", "f8"),
        ("top", "f8"),  # what the message was divided by; a logarithm if `bound` is not safe
    ]
)

MARK = np.dtype(
    [
        ("rank", "i4"),
        ("state", "i4"),
        ("needed", "i4"),
        ("axis", "i4"),  # in the step being planned, or -1
        ("bucket", "i4"),  # by rank: the first input that waits for this variable
    ]
)


class Graph(NamedTuple):
    """Factors over variables, parents first.

    All cases share the factors before `owned[0]`. If `owned` goes on, case `c` also has those from
    `owned[c]` to `owned[c + 1]`.
    """

    sizes: Integers
    factors: Records
    terms: Records
    owned: Integers


class Program(NamedTuple):
    """Steps that each multiply some inputs and eliminate one variable, case after case."""

    steps: Records
    inputs: Records
    terms: Records
    strides: Integers


class Numbers(NamedTuple):
    """What a program runs on: the factors' tables end to end, and room for its messages."""

    sizes: Integers
    tables: Reals
    floors: Reals
    messages: Reals

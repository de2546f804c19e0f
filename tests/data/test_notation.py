import math
import random

import polars as pl
import pytest

from beliefnet import InputError
from beliefnet.core.types import BLANK
from beliefnet.core.variable import Variable
from beliefnet.data.column import Column
from beliefnet.data.frames import numbers_in, times_in
from beliefnet.data.notation import Notation, natural_order


@pytest.mark.parametrize(
    ("text", "number"),
    [
        *[("1,5", 1.5), ("0,125", 0.125), ("1.234,5", 1234.5), ("1,234.5", 1234.5)],
        *[("1\u202f234,5", 1234.5), ("1'234.5", 1234.5), ("−2e3", -2000), ("1.234", 1.234)],
        *[("$1,200.50", 1200.5), ("12 %", 12), ("５７．５", 57.5), ("1,234,567", 1234567)],
        *[("10²", None), ("1_000", None), ("inf", None), ("1e999", None), ("1,2,3", None)],
    ],
)
def test_numbers(text, number):
    assert Notation().number(text) == number


def test_an_ambiguous_number_is_settled_by_its_column_or_refused():
    assert numbers_in(pl.Series(["1,234", "2,5"])).tolist() == [1.234, 2.5]
    assert numbers_in(pl.Series(["1,234", "2.5"])).tolist() == [1234, 2.5]
    assert numbers_in(pl.Series(["1.234", "2,5"])).tolist() == [1234, 2.5]
    with pytest.raises(InputError, match=r"Row 2, column 'x': '1,234' could be 1\.234 or 1234"):
        numbers_in(pl.Series("x", ["7", "1,234"]))


def test_dates():
    assert times_in(pl.Series(["13/01/1970", "02/01/1970"])).tolist() == [12 * 86400, 86400]
    assert times_in(pl.Series(["1/13/1970", "1/2/1970 1:00 PM"])).tolist() == [12 * 86400, 133200]
    assert times_in(pl.Series(["2 Jan 1970", "January 1, 1970"])).tolist() == [86400, 0]
    with pytest.raises(InputError, match="could be swapped"):
        times_in(pl.Series(["01/02/2024"]))


@pytest.mark.parametrize(
    "order",
    [
        ["[0-25)", "[25-50)", "[100-125)", ">200"],
        ["<5", "5-12", "12+"],
        ["-10", "-2.5", "0", "1e1", "11"],
        ["<=50K", ">50K"],
        ["a2", "A10", "b"],
    ],
)
def test_natural_order(order):
    assert natural_order(random.Random(0).sample(order, len(order))) == order


def test_findings_are_read_as_cells_are():
    column = Column(
        "x", "discrete", ("No", "Yes", "1.5", "NA"), blanks=("-9",), recode={"y": "Yes"}
    )
    findings = [" yes ", "y", "1,50", "NA", "?", None, -9.0, math.nan]
    assert [column.code(column.variable, x) for x in findings] == [1, 1, 2, 3, *[BLANK] * 4]
    with pytest.raises(InputError, match="Did you mean 'Yes'"):
        column.code(column.variable, "yse")


def test_bins_take_numbers_also_when_only_their_labels_were_kept():
    variable = Variable("x", ("<-1", "[-1..2.5)", ">=2.5"))
    column = Column.of(variable)
    assert [column.code(variable, x) for x in (-7, -1, "2,4", 2.5, "<-1")] == [0, 1, 1, 2, 0]
    assert Column.of(Variable("x", ("<5", "5-12", "12+"))).kind == "discrete"


@pytest.mark.parametrize("value", ["warm", math.inf, True])
def test_a_continuous_finding_must_be_a_number(value):
    with pytest.raises(InputError, match="'x' takes a finite number"):
        Column("x", "continuous").number(value)


@pytest.mark.parametrize("stem", ["", "s", "Ward ", "item_"])
@pytest.mark.parametrize("stranger", [None, "007", "1.5", "x"])
def test_numbered_labels_come_in_the_order_of_their_numbers(stem, stranger):
    labels = [f"{stem}{number}" for number in (0, 2, 9, 10, 11, 100, 10**14)]
    given = random.Random(0).sample(labels, 7) + ([stem + stranger] if stranger else [])
    found = natural_order(given)
    assert [text for text in found if text in labels] == labels
    if stranger in ("007", "1.5"):
        assert found.index(stem + stranger) == (2 if stranger == "007" else 1)

import datetime
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from beliefnet import InputError
from beliefnet.data.cells import FEW, Few, count_labels, encode
from beliefnet.data.options import ColumnOptions
from beliefnet.data.reading import read_cases
from tests.data.reading import cells, columns, read

# Long labels that agree in their first twelve and last eight bytes share a slot.
ALIKE = [f"twelve bytes{middle}the same" for middle in ("", "a", "b", "ab" * 9, "ab" * 8 + "ac")]
LABELS = st.one_of(st.none(), st.text(max_size=15), st.sampled_from([*ALIKE, "a", "a\0", ""]))


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.lists(LABELS, max_size=40), st.integers(0, 11), st.integers(0, 40))
def test_text_is_numbered_rightly_in_every_arrow_layout(texts, skipped, split):
    kinds = (pa.string(), pa.large_string(), pa.string_view())
    arrays = [pa.chunked_array([texts[:split], texts[split:]], kind) for kind in kinds]
    for column in (*arrays, pl.Series(texts, dtype=pl.String)):
        few = encode(column[skipped:])
        assert [[*few.labels, None][place] for place in few.rows] == texts[skipped:]
        assert few.counts == [texts[skipped:].count(text) for text in few.labels]


def test_a_column_with_many_labels_stays_a_series():
    texts = [f"code {number}" for number in range(FEW + 1)]
    assert isinstance(encode(pl.Series(texts[:-1])), Few)
    assert count_labels(encode(pl.Series(texts * 2))) == dict.fromkeys(texts, 2)


TABLE = {
    "text": ["b", "a", None, "b"],
    "whole": [2, 10, 2, None],
    "flag": [True, False, True, True],
    "day": [datetime.date(2024, 1, day) for day in (2, 1, 2, 1)],
}


@pytest.mark.parametrize(
    "library",
    [
        dict,
        pl.DataFrame,
        pl.LazyFrame,
        pa.table,
        pd.DataFrame,
        lambda table: pd.DataFrame(table, dtype=object),
        lambda table: pd.DataFrame(table).convert_dtypes(),
        lambda table: pd.DataFrame(table).convert_dtypes(dtype_backend="pyarrow"),
        lambda table: pd.DataFrame(table).astype({"day": "datetime64[ns]"}),
        lambda table: pl.DataFrame(table).cast({"text": pl.Categorical, "whole": pl.Float32}),
        lambda table: {name: np.array(column) for name, column in table.items()},
    ],
)
def test_every_library_gives_the_same_cases(library):
    cases = read(library(TABLE))
    assert cases.schema.named("whole").states == ("2", "10")
    assert cells(cases) == {
        "text": ["b", "a", None, "b"],
        "whole": ["2", "10", "2", None],
        "flag": ["True", "False", "True", "True"],
        "day": ["2024-01-02", "2024-01-01", "2024-01-02", "2024-01-01"],
    }


@pytest.mark.parametrize("unused", [1, 300])
def test_categoricals_keep_their_order_and_unused_categories(unused):
    order = ["low", *(f"unused {n}" for n in range(unused)), "high"]
    values = ["high", None, "low", "high"]
    frame = pd.DataFrame({"x": pd.Categorical(values, order)})
    for table in frame, pa.table(frame), pl.DataFrame({"x": values}, {"x": pl.Enum(order)}):
        assert columns(table)["x"].states == tuple(order)
        assert cells(read(table))["x"] == values


def test_mixed_spellings_of_a_number_are_one_state():
    assert cells(read({"x": [2, 2.0, "2", " 2.00", 0.0, -0.0]}))["x"] == [*"222200"]


def test_long_whole_numbers_stay_apart():
    values = [2**62, 2**62 + 1, None]
    for table in {"x": values}, pl.DataFrame({"x": values}):
        assert cells(read(table, discrete="x"))["x"] == [str(2**62), str(2**62 + 1), None]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"a": [1, 2], "b": [1]}, "'b' has 1 cells, but 'a' has 2"),
        ({"a": "yes"}, "must be a list"),
        ([1, 2], "not list"),
        ({}, "no columns"),
        ({"a": []}, "no cases"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "named 'a'"),
    ],
)
def test_what_is_not_a_table_is_refused(table, message):
    with pytest.raises(InputError, match=message):
        read(table)


@pytest.mark.parametrize("count", [3, 9, 255, 256, 257, FEW, FEW + 1])
def test_enums_of_every_width_give_their_rows_in_parts_and_slices(count):
    order = [f"state {number}" for number in range(count)][::-1]
    texts = [None if at % 7 == 3 else order[at * at % count] for at in range(600)] + order[-1:]
    halves = [pl.Series(half, dtype=pl.Enum(order)) for half in (texts[:301], texts[301:])]
    column = pl.concat(halves, rechunk=False)[5:]
    assert count_labels(encode(column)) == {text: texts[5:].count(text) for text in order}
    assert cells(read(column.to_frame("x")))["x"] == texts[5:]


def test_many_words_are_states_in_natural_order_unless_they_identify_rows():
    words = [f"Ward {letter}{number}" for letter in "AB" for number in range(1, 151)]
    table = {"ward": words[::-1] * 3, "patient_id": words * 3, "mixed": (words * 3)[1:]}
    table["mixed"].append("ward a1")
    found = columns(table)
    assert found["ward"].states == found["mixed"].states == tuple(words)
    assert found["patient_id"].kind == "ignored"


def test_labels_that_outgrow_the_workspace_are_still_counted():
    texts = [letter * 100_000 for letter in "abc"]
    assert count_labels(encode(pl.Series(texts * 2))) == dict.fromkeys(texts, 2)


def test_places_survive_pickling():
    for count in 127, 128, 300:
        few = encode(pl.Series([None, *(f"w{number}" for number in range(count))]))
        again = pickle.loads(pickle.dumps(few))
        assert again.rows.dtype == np.int16 and again.rows.tolist() == [*range(-1, count)]


@pytest.mark.parametrize("count", [4, 40, 400])
@pytest.mark.parametrize("library", [pl.DataFrame, pd.DataFrame])
def test_numbers_keep_their_values_whatever_mark_the_text_has(count, library):
    doses = [None, *(1.125 + at % count / 4 for at in range(800)), 999.0]
    table = library({"dose": doses, "text": ["1,5"] * 802})
    options = {"decimal": ",", "continuous": ["dose", "text"], "blanks": {"dose": [999]}}
    found = read(table, **options).resident.numbers
    np.testing.assert_array_equal(found[0], [np.nan, *doses[1:-1], np.nan])
    assert (found[1] == 1.5).all()


def test_an_unused_category_of_a_measurement_need_not_be_a_number():
    frame = pd.DataFrame({"x": pd.Categorical(["1.5", "7", None], ["1.5", "refused", "7"])})
    rows = read_cases(frame, ColumnOptions(continuous=["x"]), keep_order=True).resident
    np.testing.assert_array_equal(rows.numbers, [[1.5, 7, np.nan]])

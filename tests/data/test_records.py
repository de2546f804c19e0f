import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from beliefnet import BeliefnetWarning, InputError
from beliefnet.core.rows import Rows
from beliefnet.core.variable import Schema
from beliefnet.data.column import Column
from beliefnet.data.frames import like, rows_to_frame
from beliefnet.data.records import read_records

COLUMNS = [
    Column("id", "ignored", reason="an identifier"),
    Column("text", "discrete", ("no", "yes")),
    Column("whole", "discrete", ("1", "7")),
    Column("flag", "discrete", ("False", "True")),
    Column("age", "binned", ("<50", ">=50"), (50.0,), medians=(30.0, 65.0)),
    Column("heat", "continuous"),
    Column("absent", "discrete", ("a", "b")),
]
SCHEMA = Schema(column.variable for column in COLUMNS[1:])
TABLE = {
    "id": ["p", None],
    "text": [" NO", "?"],
    "whole": [1, None],
    "flag": [False, None],
    "age": [41, None],
    "heat": [36.5, None],
}
FILLED = {
    "id": ["p", None],
    "text": [" NO", "yes"],
    "whole": [1, 7],
    "flag": [False, True],
    "age": [41, 65],
    "heat": [36.5, 0.25],
    "absent": ["b", "b"],
}


def complete(rows):
    return Rows(np.ones_like(rows.codes), np.full_like(rows.numbers, 0.25), rows.weights)


def filled(table, **options):
    records = read_records(table, SCHEMA, COLUMNS, **options)
    return records.filled(records.map(complete))


def test_rows_are_coded_as_the_model_reads_them():
    (rows,) = read_records(TABLE, SCHEMA, COLUMNS, ignore=["flag"]).map(lambda rows: rows)
    assert rows.codes.T.tolist() == [[0, 0, -1, 0, -1], [-1] * 5]
    np.testing.assert_array_equal(rows.numbers, [[36.5, np.nan]])


def test_filling_keeps_cells_and_types():
    frame = pl.DataFrame(TABLE)
    assert filled(frame).to_dict(as_series=False) == FILLED
    assert filled(frame).drop("absent").schema == frame.schema
    assert frame.equals(pl.DataFrame(TABLE))
    table = pa.table(TABLE)
    assert filled(table).to_pydict() == FILLED
    assert filled(table).drop("absent").schema == table.schema


@pytest.mark.parametrize("convert", [lambda frame: frame, pd.DataFrame.convert_dtypes])
def test_pandas_keeps_its_index_and_categories(convert):
    frame = convert(pd.DataFrame(TABLE, index=["r", "r"]))
    frame["whole"] = pd.Categorical([1, None], [9, 1], ordered=True)
    before = frame.copy()
    result = filled(frame)
    pd.testing.assert_frame_equal(frame, before)
    assert result.index.tolist() == ["r", "r"]
    assert result.drop(columns="id").to_dict("list") == {k: FILLED[k] for k in SCHEMA.names}
    assert result["whole"].cat.categories.tolist() == [9, 1, 7]
    assert result.dtypes[["text", "flag", "age"]].equals(frame.dtypes[["text", "flag", "age"]])


def test_a_file_keeps_a_row_that_is_all_blank(tmp_path):
    (tmp_path / "new.csv").write_text("id,text,heat\n007,no,1.5\n,,\n\n008,,2\n")
    records = read_records(tmp_path / "new.csv", SCHEMA, COLUMNS)
    assert records.identifiers().to_dict(as_series=False) == {"id": ["007", None, "008"]}
    result = filled(tmp_path / "new.csv")
    assert result["text"].to_list() == ["no", "yes", "yes"]
    assert result["heat"].to_list() == [1.5, 0.25, 2.0]


def test_an_empty_table_has_one_empty_chunk():
    assert read_records({"text": []}, SCHEMA, COLUMNS).map(len) == [0]


def test_unseen_states():
    table = {"text": ["no", "yes", "yse", "no"], "whole": [1, 2, 3, 7]}
    with pytest.raises(InputError, match=r"'yse' of 'text' in row 3 .* Did you mean 'yes'"):
        filled(table)
    with pytest.warns(BeliefnetWarning, match=r"1 in 'text' \('yse'\); 2 in 'whole'"):
        assert filled(table, unknown="blank")["text"].to_list() == table["text"]


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ({"text": ["no.", "yes."]}, "full stop"),
        ({"whole": ["01", "07"]}, "Leading zeros"),
        ({"text": [0, 1] * 10}, "holds numbers"),
        ({"text": ["nein", "ja"] * 10}, "other codes"),
    ],
)
def test_a_mostly_unseen_column_is_refused_with_the_likely_cause(table, cause):
    with pytest.raises(InputError, match=cause):
        filled(table, unknown="blank")
    assert len(read_records(table, SCHEMA, COLUMNS, "ignore")) == len(*table.values())


def test_columns_that_miss_their_variables_are_reported():
    with pytest.raises(InputError, match="No column"):
        filled({"other": [1]})
    with pytest.warns(BeliefnetWarning, match="no column 'whole'. Is 'wholes' meant"):
        filled({"text": ["no"], "wholes": [1]})


def test_results_come_back_in_the_callers_library():
    frame = rows_to_frame(complete(Rows.blank(SCHEMA, 2)), SCHEMA)
    result = like(frame, pd.DataFrame(TABLE, index=[5, 3]))
    assert result.index.tolist() == [5, 3]
    assert result["text"].cat.categories.tolist() == ["no", "yes"]
    assert like(frame, pa.table(TABLE))["age"].to_pylist() == [">=50", ">=50"]

import contextlib
import csv
import gzip
import io
import os
import random
import zipfile

import polars as pl
import pytest
import xlsxwriter

from beliefnet import BeliefnetWarning, InputError, LimitError
from beliefnet.data import delimited
from beliefnet.data.frames import read_frame, write_table
from beliefnet.data.text import read_text
from tests.data.reading import cells, columns, read
from tests.shared import shared

NAMES = ["town", "smoker", "zip", "visit", "weight"]
ROWS = [
    [
        ("Zürich", "Paris, TX", 'the "Hub"')[row % 3],
        ("yes", "no", "no", "")[row % 4],
        ("00501", "90210")[row % 2],
        ("2024-01-31", "2024-02-03")[row % 2],
        f"{995.25 + 1.5 * row}",
    ]
    for row in range(30)
]
EXPECTED = {name: [row[place] or None for row in ROWS] for place, name in enumerate(NAMES)}
EXPECTED["weight"] = list(map(float, EXPECTED["weight"]))


def text_of(rows, **dialect):
    file = io.StringIO()
    csv.writer(file, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return file.getvalue()


def changed(place, change):
    return [
        NAMES,
        *([*r[:place], change(r[place], n), *r[place + 1 :]] for n, r in enumerate(ROWS)),
    ]


def german(cell, _):
    return f"{float(cell):,}".translate(str.maketrans(",.", ".,"))


CLEAN = text_of([NAMES, *ROWS])
SAME = {
    "clean": CLEAN,
    "tabs": text_of([NAMES, *ROWS], delimiter="\t"),
    "old line ends": text_of([NAMES, *ROWS], lineterminator="\r"),
    "all quoted": text_of([NAMES, *ROWS], lineterminator="\r\n", quoting=csv.QUOTE_ALL),
    "spaces": text_of([NAMES, *ROWS], delimiter=";").replace(";", " ; "),
    "decimal commas": text_of(changed(4, german), delimiter=";"),
    "thousands": text_of(changed(4, lambda cell, _: f"{float(cell):,}")),
    "day first": text_of(changed(3, lambda cell, _: "/".join(cell.split("-")[::-1]))),
    "case": text_of(changed(1, lambda cell, n: {0: "YES", 4: " Yes"}.get(n, cell))),
    "blanks": text_of(changed(1, lambda cell, n: cell or ["?", "NA", "N/A", "null", "NaN"][n % 5])),
    "titles": "Survey, 2024\nExported:,today,,,\n\n" + CLEAN,
    "sep line": "sep=;\n" + text_of([NAMES, *ROWS], delimiter=";"),
    "empty rows": text_of([NAMES, *ROWS[:4], [], [""] * 5, ["  "], *ROWS[4:], [""] * 5]),
    "header again": text_of([NAMES, *ROWS[:20], NAMES, *ROWS[20:]]),
    "closing separator": CLEAN.replace("\n", ",\n"),
    "R row names": text_of([NAMES, *([n, *row] for n, row in enumerate(ROWS))]),
    "pandas index": text_of([["", *NAMES], *([n, *row] for n, row in enumerate(ROWS))]),
    "mark": "\ufeff" + CLEAN,
    "utf-16": CLEAN.encode("utf-16"),
    "windows": CLEAN.encode("cp1252"),
}


def saved(tmp_path, content, name="cases.csv"):
    path = tmp_path / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("variant", SAME)
def test_a_file_as_people_save_it_reads_as_the_clean_one(tmp_path, variant):
    assert cells(read(saved(tmp_path, SAME[variant]))) == EXPECTED


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_blocks_end_between_records(tmp_path, monkeypatch, encoding):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 400)
    rows = changed(0, lambda cell, _: f"{cell}\nsecond line")
    path = saved(tmp_path, gzip.compress(text_of(rows).encode(encoding)), "cases.csv.gz")
    assert cells(read(path)) == {**EXPECTED, "town": [row[0] for row in rows[1:]]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "Total,,,,30510\n", "'Total' at the end"),
        (CLEAN + ",,,,\nSource: the clinic,,,,\n", "'Source: the clinic' at the end"),
        (text_of([NAMES, ["", "", "-", "", "kg"], *ROWS]), "units"),
    ],
)
def test_rows_that_are_not_cases_are_named(tmp_path, text, message):
    with pytest.warns(BeliefnetWarning, match=message):
        assert cells(read(saved(tmp_path, text))) == EXPECTED


def test_a_missing_header_is_noticed_or_declared(tmp_path):
    path = saved(tmp_path, text_of(ROWS))
    with pytest.warns(BeliefnetWarning, match="no header"):
        assert list(cells(read(path)).values()) == list(EXPECTED.values())
    assert cells(read(path, names=NAMES)) == EXPECTED
    renamed = cells(read(saved(tmp_path, CLEAN), names=list("abcde")))
    assert renamed == dict(zip("abcde", EXPECTED.values(), strict=True))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("0,1,2\n0,1,1\n1,0,1\n", {"0": ["0", "1"], "1": ["1", "0"], "2": ["1", "1"]}),
        ("dose\n1,5\n2,5\n", {"dose": [1.5, 2.5]}),
        ("a,b\n5'10\",x\n6',y\n", {"a": ["5'10\"", "6'"], "b": ["x", "y"]}),
        ("a,b\n,y\nx,\n", {"a": [None, "x"], "b": ["y", None]}),
        ('"a" "b"\n"1" "x y" 3\n"2" "z" 4\n"3" "z" 4\n', {"a": ["x y", "z", "z"], "b": [*"344"]}),
    ],
)
def test_small_and_odd_files(tmp_path, text, expected):
    assert cells(read(saved(tmp_path, text, "cases.txt"))) == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "a,b,c,d,e,f\n" + CLEAN, "line 32: 6 cells"),
        (CLEAN + 'a,b,c,d,"e\n', "line 32: a quote is not closed"),
        (CLEAN.replace("zip", "town"), "2 columns named 'town'"),
        (CLEAN.replace("996.75", "<5"), "'<5' in row 2"),
        (CLEAN.encode("utf-16-le"), "UTF-16 with no mark"),
        ("\n\n", "is empty"),
        ("a,b\n", "no cases"),
    ],
)
def test_a_faulty_file_is_refused_with_the_place(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(saved(tmp_path, content))


def test_a_short_row_is_reported(tmp_path):
    with pytest.warns(BeliefnetWarning, match="line 32: too few cells"):
        assert cells(read(saved(tmp_path, CLEAN + "Zürich,no\n")))["weight"][-1] is None


def test_encodings(tmp_path):
    for encoding in "utf-8", "utf-8-sig", "utf-16", "cp1252":
        assert read_text(saved(tmp_path, "Ü: €\r\n".encode(encoding)), 100) == "Ü: €\n"
    path = saved(tmp_path, "пол\nж\nм\nж\n".encode("cp1251"))
    assert cells(read(path, encoding="cp1251")) == {"пол": [*"жмж"]}


def test_a_workbook(tmp_path):
    path = tmp_path / "cases.xlsx"
    with xlsxwriter.Workbook(path) as book:
        book.add_worksheet("Notes").write_column(0, 0, ["note", "first"])
        sheet = book.add_worksheet("Cases")
        sheet.write(1, 1, "A title")
        sheet.write_row(3, 1, NAMES)
        for number, row in enumerate(ROWS):
            sheet.write_row(4 + number, 1, [*row[:4], float(row[4]) / 2**40])
    with pytest.warns(BeliefnetWarning, match="'Cases', is read"):
        found = cells(read(path))
    assert found == {
        **EXPECTED,
        "weight": pytest.approx([x / 2**40 for x in EXPECTED["weight"]], rel=1e-14, abs=0),
    }
    assert cells(read(path, sheet="Notes")) == {"note": ["first"]}


def test_limits_are_met_before_anything_large_is_made(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "wide.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write(0, 0, "a")
        sheet.write(1_000_000, 16_000, "b")
    with pytest.raises(LimitError, match="Cells in"):
        read(tmp_path / "wide.xlsx")
    with pytest.raises(LimitError, match="a line of over"):
        read(saved(tmp_path, gzip.compress(b"a" * 10_000_000, 1), "long.csv.gz"))
    with pytest.raises(LimitError, match="Columns in"):
        read(saved(tmp_path, "a," * 200_000))


ARFF = """% a comment
@RELATION weather
@attribute 'the sky' {sunny, 'partly, cloudy', unused}
@attribute heat REAL
@data
'partly, cloudy', 1.5 % a remark
?,2.25
{1 7.5}
"""


def test_arff(tmp_path):
    cases = read(saved(tmp_path, ARFF, "w.arff"))
    assert cases.schema[0].states == ("sunny", "partly, cloudy", "unused")
    assert cells(cases) == {"the sky": ["partly, cloudy", None, "sunny"], "heat": [1.5, 2.25, 7.5]}
    with pytest.raises(InputError, match="line 7: 'the sky' does not declare 'fog'"):
        read(saved(tmp_path, ARFF.replace("?", "fog"), "w.arff"))


@pytest.mark.parametrize("name", ["t.csv", "t.tsv.gz", "t.parquet", "t.parquet.gz", "t.xlsx"])
def test_what_is_written_reads_back_and_runs_no_formula(tmp_path, name):
    labels = ["=1+1", "@sum", "-a", "'=x", "-2", "-", 'a,"b"\nc', None]
    frame = pl.DataFrame({"=name": labels, "kind": pl.Series(labels, dtype=pl.Enum(labels[:-1]))})
    frame = frame.with_columns(other=pl.lit("x"))
    write_table([frame[:3], frame[3:]], tmp_path / name)
    assert read_frame(tmp_path / name).cast(pl.String).equals(frame.cast(pl.String))
    if name == "t.csv":
        written = [row[1] for row in csv.reader(io.StringIO((tmp_path / name).read_text()))]
        assert written[1:7] == ["'=1+1", "'@sum", "'-a", "''=x", "-2", "-"]
    if name == "t.xlsx":
        assert b"<f>" not in zipfile.ZipFile(tmp_path / name).read("xl/worksheets/sheet1.xml")


def test_a_failed_write_leaves_the_old_file(tmp_path):
    def frames():
        yield pl.DataFrame({"a": [1]})
        raise InputError("Row 2")

    path = saved(tmp_path, "old")
    with pytest.raises(InputError):
        write_table(frames(), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.filterwarnings("ignore::beliefnet.BeliefnetWarning")
@pytest.mark.parametrize("kind", ["csv", "arff", "xlsx", "parquet"])
def test_a_damaged_file_ends_in_cases_or_an_input_error(tmp_path, kind):
    path = saved(tmp_path, ARFF if kind == "arff" else CLEAN[:300], f"cases.{kind}")
    if kind in ("xlsx", "parquet"):
        write_table(pl.DataFrame(EXPECTED), path)
    sound, rng = path.read_bytes(), random.Random(0)
    outcomes = 0
    for _ in range(ROUNDS):
        data = bytearray(sound)
        for _ in range(rng.randint(1, 6)):
            at = rng.randrange(len(data) + 1)
            data[at : at + rng.choice([0, 1, 1, 40])] = rng.choice(DAMAGE)
        path.write_bytes(data)
        with contextlib.suppress(InputError, LimitError):
            outcomes += read(path).total > 0
    assert outcomes < ROUNDS


ROUNDS = 60
DAMAGE = [bytes([byte]) for byte in b",;\t\n\r\"' {}%?-.e09\0\xff\xc3"] + [b"", b"\n\n", b"1e999"]


@pytest.mark.filterwarnings("ignore:.*no header")
@pytest.mark.parametrize(
    ("name", "rows", "variables", "blanks"),
    [
        ("tables/adult/adult-train.csv.gz", 32_561, 15, 4262),
        ("tables/heart/processed.cleveland.data", 303, 14, 6),
        ("tables/mushroom/agaricus-lepiota.data.gz", 8124, 23, 0),
        ("tables/votes/house-votes-84.data", 435, 17, 392),
        ("tables/soybean/soybean.arff.gz", 683, 36, 2337),
        ("tables/titanic/titanic_train.csv", 891, 8, 179),
        ("tables/sachs/sachs.2005.continuous.txt.gz", 7466, 11, 0),
        ("sequences/occupancy/datatest2.txt.gz", 9752, 6, 0),
    ],
)
def test_real_tables(name, rows, variables, blanks):
    cases = read(shared(name))
    assert (cases.total, len(cases.schema), cases.blank_weights.sum()) == (rows, variables, blanks)


def test_hospital_records():
    found = columns(shared("tables/diabetes130/diabetic_data.csv.gz"))
    ignored = [name for name, column in found.items() if column.kind == "ignored"]
    assert ignored == ["encounter_id", "patient_nbr"]
    assert len(found["discharge_disposition_id"].states) == 26
    assert len(found["diag_1"].states) == 716
    assert found["A1Cresult"].states == (">7", ">8", "None", "Norm")


@pytest.mark.parametrize("last", ["total,f", "not known,"])
def test_a_last_case_is_not_taken_for_a_sum_or_a_note(tmp_path, last):
    path = tmp_path / "cases.csv"
    path.write_text("resection,sex\n" + "partial,f\nnot done,m\n" * 5 + last)
    assert read(path).total == 11


def test_spaces_do_not_split_the_one_column_of_a_tsv_file(tmp_path):
    path = tmp_path / "cases.tsv"
    path.write_text("home town\n" + "New York\nLos Angeles\n" * 5)
    assert columns(path)["home town"].states == ("Los Angeles", "New York")


def test_dotted_codes_are_states():
    codes = [f"{250 + row % 30}.01" for row in range(90)]
    found = columns({"diag_code": codes, "dose": codes})
    assert (len(found["diag_code"].states), found["dose"].kind) == (30, "continuous")


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_refused(tmp_path):
    os.mkfifo(tmp_path / "cases.csv")
    with pytest.raises(InputError, match="is a pipe"):
        read(tmp_path / "cases.csv")


@pytest.mark.parametrize(
    "title", ["Smith, Jones, and Lee, 2020\n\n", "# a, b, c\n# by me\n", "# one, two\n# 3, 4\n"]
)
def test_a_title_may_hold_as_many_commas_as_a_case(tmp_path, title):
    path = tmp_path / "cases.csv"
    path.write_text(title + "sex,age\n" + "f,1\nm,2\n" * 9)
    assert {name: c.states for name, c in columns(path).items()} == {
        "sex": ("f", "m"),
        "age": ("1", "2"),
    }


@pytest.mark.parametrize("text", ["1,2,3\n" + "1,3,3\n2,2,1\n" * 3, "34,35\n" + "51,8\n2,77\n" * 3])
def test_a_first_case_that_counts_up_is_no_header(tmp_path, text):
    path = tmp_path / "cases.csv"
    path.write_text(text)
    with pytest.warns(BeliefnetWarning, match="no header"):
        assert read(path).total == 7

"""The numbers of all tables are read in one call; each must still be exact and in its own table."""

import numpy as np
import pytest

import beliefnet as bn
from beliefnet.formats import numbers, xml_tree
from tests.formats.support import READ, assert_same, clinic, loaded, quietly, saved_and_loaded

SPELLINGS = ["0", "1", "-0.0", "0.1", "1e-320", "1E5", "9" * 30, "0." + "3" * 40, "2.5e+3"]


@pytest.mark.parametrize("odd", [[], [".5", "1.", "+2", "007", "1e999"]])
@pytest.mark.parametrize("piece", [50, 64, 1 << 16])
def test_numbers_are_those_of_float_wherever_the_text_is_cut(monkeypatch, odd, piece):
    monkeypatch.setattr(numbers, "_PIECE", piece)
    rng = np.random.default_rng(0)
    words = [*SPELLINGS, *odd, *map(repr, rng.random(30).tolist())]
    rows = [rng.choice(words, count).tolist() for count in rng.integers(0, 9, 60)]
    gaps = [" ", ",", ", ", "\n\t", ")  (", "\N{NO-BREAK SPACE}", " " * 150]
    texts = [str(rng.choice(gaps)).join(row) for row in rows]
    counts = list(map(len, rows))
    found = numbers.read_blocks(texts, counts, "(),")
    assert found.tolist() == [float(word) for row in rows for word in row]
    assert numbers.read_blocks(texts, counts[::-1], "(),") is None


@pytest.mark.parametrize("word", ["0,5", "[1]", "1]", "null", "true", '"1"', "1_0", "٣", "0x1"])
def test_what_only_json_or_python_reads_is_no_number(word):
    with pytest.raises(bn.InputError, match="Expected a number"):
        numbers.read_numbers(f"1 {word}", 2, "It", "")


def xdsl(*tables):
    states = '<state id="x"/><state id="y"/>'
    nodes = [
        f'\n<cpt id="n{index}">{states}<probabilities>{table}</probabilities></cpt>'
        for index, table in enumerate(tables)
    ]
    return f"<smile><nodes>{''.join(nodes)}</nodes></smile>"


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        (["1 0", "1", "0 1 0"], "3: The table of 'n1' needs 2 numbers, but has 1"),
        (["1 0", "1 0", "1 x"], "4: Expected a number, found 'x'"),
        (["1 0", "0.5 0.4", "0.5 0.4"], "3: The row of 'n1' sums to 0.9"),
        (["1 0", "1 0", "2 -1"], "4: The row of 'n2' holds a negative"),
    ],
)
def test_a_wrong_table_among_many_is_named(tmp_path, tables, message):
    with pytest.raises(bn.InputError, match=f"line {message}"):
        loaded(tmp_path, ".xdsl", xdsl(*tables))


def test_rounding_is_mended_only_where_it_is(tmp_path):
    net = loaded(tmp_path, ".xdsl", xdsl("0.1 0.9", "0.33 0.66", "0.33 0.66"))
    assert net.table("n0").tolist() == [0.1, 0.9]
    np.testing.assert_allclose([net.table("n1"), net.table("n2")], [[1 / 3, 2 / 3]] * 2)
    assert not any(node.table().flags.writeable for node in net.nodes)


@pytest.mark.parametrize("suffix", READ[:-1])
def test_equal_texts_may_be_tables_of_other_shapes(tmp_path, suffix):
    table = np.full(12, 0.5)
    net = bn.Network(
        [
            bn.Table("two", ["a", "b"], table[:2]),
            bn.Table("three", ["a", "b", "c"], [1, 0, 0]),
            bn.Table("x", ["a", "b"], table.reshape(2, 3, 2), ["two", "three"]),
            bn.Table("y", ["a", "b"], table.reshape(3, 2, 2), ["three", "two"]),
        ]
    )
    assert_same(saved_and_loaded(net, tmp_path, suffix), net)


def test_xml_limits_hold_in_well_formed_files(tmp_path, monkeypatch):
    def nest(levels):
        return xdsl("1 0").replace("</smile>", "<a>" * levels + "</a>" * levels + "</smile>")

    loaded(tmp_path, ".xdsl", nest(99))
    with pytest.raises(bn.LimitError, match="line 2: Levels of nesting"):
        loaded(tmp_path, ".xdsl", nest(100))
    monkeypatch.setattr(xml_tree, "MAX_XML_ELEMENTS", 6)
    loaded(tmp_path, ".xdsl", nest(0))
    with pytest.raises(bn.LimitError, match="XML elements"):
        loaded(tmp_path, ".xdsl", nest(1))


def test_xml_tags_in_any_letter_case(tmp_path):
    quietly(bn.save, clinic(), path := tmp_path / "model.xml")
    path.write_text(path.read_text("utf-8").replace("OUTCOME>", "Outcome>"), "utf-8")
    assert_same(bn.load(path), clinic())

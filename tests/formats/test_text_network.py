import numpy as np
import pytest

import beliefnet as bn
from beliefnet.core.variable import Schema, Variable
from tests.formats.support import loaded, saved_and_loaded

STATES = "a: x, y\nb: u, v\nc: lo, mid, hi\na, b -> c\n"


def test_arcs_alone_in_lists_and_chains(tmp_path):
    text = 'age, “sex, at birth” → length of stay --> "#1"  # a comment\n\nlone:\n'
    net = loaded(tmp_path, ".txt", text)
    assert net.variables == ("age", "sex, at birth", "length of stay", "#1", "lone")
    assert net.parents("length of stay") == ("age", "sex, at birth")
    assert (len(net.arcs), net.states("age")) == (3, ())
    with pytest.raises(bn.InputError, match="lacks probabilities"):
        net.query()


def test_rows_without_an_opinion_stay_open(tmp_path):
    text = "P(c = HI | b = v, a = x) = 40 %\nP(c | a = y, b = u) = 0.1, 0.2, 0.7\n" + STATES
    net = loaded(tmp_path, ".txt", text)
    for one in (net, *(saved_and_loaded(net, tmp_path, suffix) for suffix in (".txt", ".json"))):
        node = one.node("c")
        assert node.stated_rows().tolist() == [[False, True], [True, False]]
        rows = node.stated_table()[node.stated_rows()]
        np.testing.assert_allclose(rows, [[0.3, 0.3, 0.4], [0.1, 0.2, 0.7]])


def test_the_line_that_names_more_parents_wins(tmp_path):
    lines = [
        "P(c | a = x, b = u) = lo: 1",
        "P(c) = hi: 1",
        "P(c = mid | a = x) = 0.5",
        "P(c = lo | a = x) = 0.5",
        "P(c | b = u) = mid: 1",
    ]
    table = loaded(tmp_path, ".txt", STATES + "\n".join(lines)).table("c")
    assert table.tolist() == [[[1, 0, 0], [0.5, 0.5, 0]], [[0, 1, 0], [0, 0, 1]]]


def test_opinions_wait_for_the_states(tmp_path):
    net = loaded(tmp_path, ".txt", "age -> ill\nage -> weight\nP(ill = yes | age = [25-50)) = 0.25")
    variables = [Variable("age", ("<25", "[25-50)")), Variable("ill", ("no", "yes"))]
    schema = Schema([*variables, Variable("weight")])
    for one in (net, *(saved_and_loaded(net, tmp_path, suffix) for suffix in (".txt", ".json"))):
        settled = bn.Network(node.settled(schema) for node in one.nodes)
        assert settled.node("ill").stated_rows().tolist() == [False, True]
        assert settled.node("ill").stated_table()[1].tolist() == [0.75, 0.25]
        assert isinstance(settled.node("weight"), bn.Gaussian)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("a causes b", "Expected 'cause -> effect'"),
        ("b <- a -> c", "left to right"),
        ("a ->", "missing"),
        ('"a -> b', "stray"),
        ("a: x, z", "listed twice"),
        ("d: x, x", "state 'x' twice"),
        ("P(cc = lo) = 0.1", "Did you mean 'c'"),
        ("P(c = low) = 0.1", "Did you mean 'lo'"),
        ("P(a = x | b = u) = 0.1", "needs the arc 'b -> a'"),
        ("P(c = lo | a) = 0.1", "parent = state"),
        ("P(c = lo | a = x, a = y) = 0.1", "named twice"),
        ("P(c = lo) = 30", "between 0 and 1"),
        ("P(c = lo) = 0,3", "Expected a number, found '0,3'"),
        ("P(c) = lo: 0.7, hi: 0.7", "sums to 1.4"),
        ("P(a) = 0.5, 0.4", "sums to 0.9"),
        ("P(c) = 0.5, 0.5", "one number for each"),
        ("P(c) = lo: 0.1, LO: 0.1", "given twice"),
        ("P(c = lo | a = x) = 0.1\nP(c = lo | b = u) = 0.2", "another line covers"),
    ],
)
def test_mistakes_name_their_line(tmp_path, line, message):
    with pytest.raises(bn.InputError, match=f"model.txt, line 5: .*{message}"):
        loaded(tmp_path, ".txt", STATES + line)


def test_a_cycle_is_spelled_out(tmp_path):
    with pytest.raises(bn.InputError, match="cycle: a -> b -> a"):
        loaded(tmp_path, ".txt", "a -> b -> a")


def test_a_double_arrow_is_no_part_of_a_name(tmp_path):
    with pytest.raises(bn.InputError, match="left to right"):
        loaded(tmp_path, ".txt", "a <-> b")


@pytest.mark.parametrize(
    "line", ['P(b = y | "a, 1") = 0.5', 'P(b) = y: 0.5, "a, 1"', 'P(b = y) = "a, 1"']
)
def test_messages_show_quoted_names_as_they_were_typed(tmp_path, line):
    with pytest.raises(bn.InputError, match='"a, 1"'):
        loaded(tmp_path, ".txt", f'"a, 1" -> b\n{line}\n')

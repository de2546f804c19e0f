"""Corners of each format, in files small enough to check by eye."""

import numpy as np
import pytest

import beliefnet as bn
from beliefnet.formats.files import load_evidence
from tests.formats.support import assert_same, clinic, loaded, quietly, saved_and_loaded

BIF = """network n { }
variable a { type discrete [ 2 ] { very low, high }; }  /* a comment; {
on two lines */ variable "b // c" { type discrete[3] { "x;" "y)" z }; }
probability ( a ) { table .25, 7.5e-1 ; }
"""
DSC = """belief network "n"
node a { type : discrete [ 2 ] = { "1", "0" }; }
node b { name = "Bee"; type = discrete[2] { "u", "v" }; }
probability(a) { 0.25, 0.75; }
"""
NET = 'net { }\nnode a { states = ("50%" "y"); } % a comment\npotential (a) { data = (.5 .5); }\n'
DNE = "bnet n {\nnode a { states = (x, y); parents = (); probs = (0.25, 0.75); };\n"
XDSL = '<smile><nodes>\n<cpt id="a"><state id="x"/><probabilities>1</probabilities></cpt>\n'
XMLBIF = "<BIF><NETWORK>\n<VARIABLE><NAME>a</NAME><OUTCOME>x</OUTCOME></VARIABLE>\n"


@pytest.mark.parametrize(
    "body",
    [
        "(high) 0.4 0.5 0.1; (very low) 0.1, 0.2, 0.7;",
        "default 0.1 0.2 0.7; property note = (1); (high) 0.4 0.5 0.1;",
        "table 0.1 0.4  0.2 0.5  0.7 0.1;",
    ],
)
def test_bif_rows_defaults_and_tables(tmp_path, body):
    net = loaded(tmp_path, ".bif", BIF + f'probability ("b // c" | a) {{ {body} }}')
    assert net.states("b // c") == ("x;", "y)", "z")
    assert net.table("b // c").tolist() == [[0.1, 0.2, 0.7], [0.4, 0.5, 0.1]]


def test_a_bif_variable_without_probabilities_is_open(tmp_path):
    with pytest.warns(bn.BeliefnetWarning, match="neither parents nor probabilities for 'b // c'"):
        assert not loaded(tmp_path, ".bif", BIF).node("b // c").has_numbers


def test_dsc_rows_go_by_position_unless_quoted(tmp_path):
    for key, expected in (("0", [0.1, 0.5]), ('"0"', [0.5, 0.1])):
        block = f"probability(b | a) {{ default = 0.5, 0.5; ({key}) = 0.1, 0.9; }}"
        net = loaded(tmp_path, ".dsc", DSC + block)
        assert net.table("b")[:, 0].tolist() == expected
    assert net.about.annotations["b"].title == "Bee"


def test_hugin_classes_subtypes_and_absent_tables(tmp_path):
    text = """class c { inputs = (); label = "Title";
    discrete node n { states = ("" ""); subtype = number; state_values = (1 2.5); }
    node i { states = ("" ""); subtype = interval; state_values = (0 10 infinity); }
    potential (i | n) { model_data = (); data = ((1 3) (1 0)); } }"""
    with pytest.warns(bn.BeliefnetWarning) as caught:
        net = loaded(tmp_path, ".net", text)
    assert [str(one.message)[-4:] for one in caught] == ["'n'.", "'i'."]
    assert (net.states("n"), net.states("i")) == (("1", "2.5"), ("0 - 10", "10 - infinity"))
    assert (net.table("n").tolist(), net.table("i")[0].tolist()) == ([0.5, 0.5], [0.25, 0.75])
    assert net.about.annotation.title == "Title"


def test_hugin_holds_continuous_nodes_and_graphs(tmp_path):
    rules = [
        ({"a": "x"}, {"mean": -1e-9, "sd": 0, "weights": {"u v": -2}}),
        ({}, {"mean": 1, "sd": 3}),
    ]
    net = bn.Network(
        [
            bn.Table("a", ["x", "y", "z"], [0.2, 0.3, 0.5]),
            bn.Gaussian("u v", [1e22, 0.1, -3], [0.1, 1 / 3, 7], parents="a"),
            bn.DecisionGraph("w", None, rules),
        ]
    )
    assert_same(saved_and_loaded(net, tmp_path, ".net"), net)


def test_netica_classes_levels_and_functions(tmp_path):
    text = """define node Binned { discrete = FALSE; levels = (0, 10, 20, INFINITY); };
    node b (Binned) { parents = (a); functable = (10, #2); comment = "one \\
        \\| two"; };
    node c { states = (p, q); levels = (5, 7); parents = (b); functable = (q, 5, #1); }; };"""
    net = loaded(tmp_path, ".dne", DNE + text)
    assert net.states("b") == ("0 to 10", "10 to 20", "20 to inf")
    assert net.columns["b"].cuts == (10, 20)
    assert [net.table(name).argmax(-1).tolist() for name in "bc"] == [[1, 2], [1, 0, 1]]
    assert net.about.annotations["b"].notes == "one  two"


def test_names_that_another_program_changed_stay_changed(tmp_path):
    path = tmp_path / "model.xdsl"
    bn.save(bn.Network([bn.Table("a b", ["<5", ">=5"], [0.1, 0.9])]), path)
    path.write_text(path.read_text().replace('id="lt_5"', 'id="few"'))
    assert bn.load(path).states("a b") == ("few", ">=5")


def test_uai_numbers_everything(tmp_path):
    with pytest.warns(bn.BeliefnetWarning, match="UAI holds no names"):
        net = saved_and_loaded(clinic(), tmp_path, ".uai")
    assert net.structure == clinic().structure
    for one, other in zip(net.nodes, clinic().nodes, strict=True):
        np.testing.assert_array_equal(one.table(), other.table())


@pytest.mark.parametrize(
    ("text", "outcome"),
    [
        ("0", {}),
        ("1 0", {}),
        ("1 2 1", {"age": "adult"}),
        ("1\n1 2 1", {"age": "adult"}),
        ("2\n1 2 1\n1 2 0", "one case"),
        ("1 5 0", "a variable from 0 to 4"),
        ("1 1 2", "a state of 'sex' from 0 to 1"),
        ("2 1 0 1 1", "two states"),
    ],
)
def test_uai_evidence(tmp_path, text, outcome):
    (tmp_path / "e.evid").write_text(text)
    if isinstance(outcome, dict):
        assert load_evidence(tmp_path / "e.evid", clinic()) == outcome
    else:
        with pytest.raises(bn.InputError, match=f"e.evid, line 1: .*{outcome}"):
            load_evidence(tmp_path / "e.evid", clinic())


B = BIF + 'probability ("b // c" | a) {\n(high) 0.4 0.5 0.1;\n'
CONTINUOUS = NET + "continuous node u { }\npotential (u) { data = "


@pytest.mark.parametrize(
    ("suffix", "text", "message"),
    [
        (".bif", B + "}", "5: The row of 'b // c' for a=very low is missing"),
        (".bif", B + "(high) 1 0 0; }", "7: .* for a=high is given twice"),
        (".bif", B + "(very low) 1 0; }", "7: .* needs 3 numbers, but has 2"),
        (".bif", B + "(very low) 1 0 O; }", "7: Expected a number, found 'O'"),
        (".bif", B + "(very low) 1 0 nan; }", "5: .* finite"),
        (".bif", B + "(hihg) 1 0 0; }", "7: .*Did you mean 'high'"),
        (".bif", B + "default 0.5 0.2 0.1; }", "5: .*a=very low sums to 0.8"),
        (".bif", B, "6: A closing '}'"),
        (".bif", BIF + "probability ( a ) { }", "5: .* given twice"),
        (".bif", BIF + "probability ( aa ) { }", "5: .*Did you mean 'a'"),
        (".bif", BIF + "variable c { type continuous; }", "5: 'c' has the type 'continuous'"),
        (".bif", BIF + "variable c { type discrete [ 3 ] { x, y }; }", "5: Expected 3 states"),
        (".dsc", DSC + "probability(b | a) { (2) = 1, 0; }", "5: .*from 0 to 1, not 2"),
        (".dsc", DSC + "probability(b | a) { function = plus; }", "5: .*function 'plus'"),
        (".net", NET + "decision d { }", "4: 'd' is a decision node"),
        (".net", NET + "utility u { }", "4: 'u' is a utility node"),
        (".net", NET + "discrete function node f { }", "4: 'f' is a function node"),
        (".net", NET + "potential (b) { model_data = (if (a, 1, 2)); }", "4: .*model_data"),
        (".net", CONTINUOUS + "normal (1 + 2 * a, 1); }", "5: Unknown continuous parent 'a'"),
        (".net", CONTINUOUS + "normal (1 2, 1); }", "5: Expected a mean"),
        (".net", CONTINUOUS + "normal (1, -1); }", "5: A variance of 'u' is negative"),
        (".dne", DNE + "node u { kind = UTILITY; }; };", "3: 'u' is a utility node"),
        (
            ".dne",
            DNE + 'node e { states = (x); equation = "e"; }; };',
            "3: .*equation and no table",
        ),
        (".dne", DNE + "node t { parents = (a); delays = ((1)); }; };", "3: .*time delay"),
        (".xdsl", XDSL + '<equation id="e"/></nodes></smile>', "3: 'e' .* kind 'equation'"),
        (".xdsl", XDSL + "</nodes><dynamic/></smile>", "3: .*temporal arcs"),
        (".xdsl", XDSL + "</smile>", "3: Malformed XML: mismatched tag"),
        (".xml", XDSL + "</nodes></smile>", "1: Expected the root <bif>"),
        (
            ".xml",
            XMLBIF + '<VARIABLE TYPE="utility"><NAME>u</NAME></VARIABLE></NETWORK></BIF>',
            "3: 'u' is a utility node",
        ),
        (".uai", "BAYES 1 2 1\n1 0\n3 0.5 0.5 0", "3: .*2 cells"),
        (".uai", "BAYES 1 2 1\n1 0\n2 0.5 0.5\n7", "4: Expected the end"),
    ],
)
def test_refusals_name_the_construct_and_the_line(tmp_path, suffix, text, message):
    with pytest.raises(bn.InputError, match=f"model{suffix}, line {message}"):
        quietly(loaded, tmp_path, suffix, text)

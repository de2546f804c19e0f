import gzip
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import beliefnet as bn
from beliefnet.data.column import Column
from beliefnet.models.about import About, Annotation
from tests.formats.support import NAMED, READ, assert_same, clinic, quietly, saved_and_loaded
from tests.oracle import random_network

ODD = [
    *("a b", " a", "a ", "A", "a", "[25-50)", "<5", ">=7.5", "-1", "0", "1.5", "é", "日本", "😀"),
    *(
        'say "x"',
        "it's",
        "a\\",
        "a\\n",
        "a\nb",
        "a\r",
        "\t",
        "\0",
        "a,b",
        "a;b",
        "{}",
        "a|b",
        "%41",
    ),
    *("//", "/*", "#", "->", "a:b", "a=b", "&amp;", "]]>", "“a”", "table", "node", "P(a) = 1"),
    *("x" * 40, "x" * 41, "s0", "a_b", "a_b_2", "None", "NA", "\u2028", "\x85", "\ufeff"),
]


def labelled(names, states):
    row = [1 / len(states)] * len(states)
    nodes = [bn.Table(names[0], states, row)]
    nodes += [bn.Table(name, ["", "x"], [[0.1, 0.9]] * len(states), names[0]) for name in names[1:]]
    return bn.Network(nodes)


@pytest.mark.parametrize("suffix", [*NAMED, ".bif.gz", ".JSON.GZ"])
def test_every_number_survives(tmp_path, suffix):
    for net in (clinic(), *(random_network(seed) for seed in range(5))):
        assert_same(saved_and_loaded(net, tmp_path, suffix), net)


@pytest.mark.parametrize("suffix", NAMED)
def test_every_name_survives(tmp_path, suffix):
    net = labelled(ODD, ODD)
    assert_same(saved_and_loaded(net, tmp_path, suffix), net)


@settings(max_examples=30, derandomize=True, database=None, deadline=None)
@given(st.lists(st.text(min_size=1, max_size=5), min_size=1, max_size=4, unique=True))
def test_any_text_survives(tmp_path_factory, texts):
    folder, net = tmp_path_factory.mktemp("texts"), labelled(texts, texts)
    for suffix in NAMED:
        assert_same(saved_and_loaded(net, folder, suffix), net)


@pytest.mark.parametrize("suffix", [".json", ".bif", ".xmlbif", ".xdsl", ".net", ".dne"])
def test_titles_notes_and_positions_survive(tmp_path, suffix):
    net = clinic()
    annotations = net.about.annotations | {"age": Annotation('Âge "then" = now', " x ", (3, 4))}
    net = bn.Network(net.nodes, replace(net.about, annotations=annotations))
    assert saved_and_loaded(net, tmp_path, suffix).about == net.about


@pytest.mark.parametrize("suffix", READ[1:])
def test_a_decision_graph_is_written_as_its_table(tmp_path, suffix):
    rules = [({"0": {"0", "2"}}, [0.1, 0.9]), ({}, [0.7, 0.3])]
    root = bn.Table("0", range(3), [0.2, 0.3, 0.5])
    net = bn.Network([root, bn.DecisionGraph("1", range(2), rules)])
    assert_same(saved_and_loaded(net, tmp_path, suffix), net)


@pytest.mark.parametrize(
    ("model", "suffixes", "message"),
    [
        (bn.Mixture([clinic()] * 2), [*READ[1:], ".dot"], "cannot hold a Mixture"),
        (bn.Network([bn.Gaussian("x", 0, 1)]), {*READ} - {".json", ".net"}, "continuous 'x'"),
        (bn.Network([bn.Table("x", ["a", "b"])]), READ[2:], "some of 'x' are open"),
        (bn.Network([bn.Table("\ud800", ["a"], [1])]), READ[:-1], "no character"),
        ("not a model", READ, "cannot hold a str"),
    ],
)
def test_what_a_format_cannot_hold_is_refused_and_nothing_is_written(
    tmp_path, model, suffixes, message
):
    for suffix in suffixes:
        with pytest.raises(bn.InputError, match=message):
            quietly(bn.save, model, tmp_path / f"model{suffix}")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("suffix", NAMED)
def test_noisy_nodes(tmp_path, suffix):
    effects = {"a": [[0.2, 0.3, 0.5], [1, 0, 0], [0.6, 0.3, 0.1]], "b ?": {"yes": [0.5, 0.5, 0]}}
    net = bn.Network(
        [
            bn.Table("d", ["p", "q"], [[0.1, 0.9], [0.2, 0.8], [0.3, 0.7]], "c"),
            bn.Table("a", ["x", "y", "z"], [0.2, 0.3, 0.5]),
            bn.NoisyOr("b ?", {"a": {"y": 0.75}}, leak=0.25),
            bn.NoisyMax("c", ["none", "mild", "<bad>"], effects, [0.9, 0.05, 0.05]),
            bn.NoisyOr("always", {"b ?": {"no": 0.5, "yes": 0.25}}),
        ]
    )
    again = saved_and_loaded(net, tmp_path, suffix)
    assert_same(again, net)
    kept = [node.name for node in again.nodes if isinstance(node, bn.NoisyMax)]
    assert kept == {".json": ["b ?", "c", "always"], ".xdsl": ["b ?", "c"]}.get(suffix, [])


def test_a_noisy_node_too_large_for_a_table(tmp_path):
    causes = [bn.Table(f"c{i}", ["no", "yes"], [0.5, 0.5]) for i in range(80)]
    net = bn.Network([*causes, bn.NoisyOr("effect", {one.name: 0.25 for one in causes})])
    again = saved_and_loaded(net, tmp_path, ".xdsl").node("effect")
    assert again.causes["c79"].tolist() == [[1, 0], [0.75, 0.25]]
    with pytest.raises(bn.LimitError, match="'effect'"):
        bn.save(net, tmp_path / "model.bif")


def test_lost_cut_points_are_reported(tmp_path):
    column = Column("age", "binned", ("low", "high"), (50.0,))
    net = bn.Network([bn.Table("age", column.states, [0.5, 0.5])], About((column,)))
    with pytest.warns(bn.BeliefnetWarning, match="cut points.*'age'"):
        bn.save(net, tmp_path / "model.bif")


@pytest.mark.parametrize("suffix", [".txt", ".bif", ".net", ".dsc"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_saved_by_windows_editors(tmp_path, suffix, encoding):
    net, path = labelled(["âge", "b"], ["élevé", "bas"]), tmp_path / f"model{suffix}"
    bn.save(net, path)
    path.write_text(path.read_text("utf-8"), encoding, newline="\r\n")
    assert_same(bn.load(path), net)


def test_bad_paths(tmp_path):
    (tmp_path / "cut.bif.gz").write_bytes(gzip.compress(b"network x {}" * 100)[:-9])
    for path, message in [
        (tmp_path / "model.xdls", "Did you mean '.xdsl'"),
        (tmp_path / "absent.bif", "Cannot read .*absent.bif"),
        (tmp_path / "cut.bif.gz", "Cannot read"),
        (tmp_path / "graph.dot", "written but not read"),
        (3, "path of a model file"),
    ]:
        with pytest.raises(bn.InputError, match=message):
            bn.load(path)


def test_dot_quotes_names(tmp_path):
    bn.save(labelled(['a "b"\\', "c"], ["x"]), tmp_path / "graph.dot")
    assert '"a \\"b\\"\\\\" -> "c";' in (tmp_path / "graph.dot").read_text()


def test_saving_keeps_links_and_modes_and_a_failure_keeps_the_file(tmp_path):
    real, link = tmp_path / "real.bif", tmp_path / "link.bif"
    real.touch(0o600)
    link.symlink_to(real)
    bn.save(clinic(), link)
    with pytest.raises(bn.InputError, match="no character"):
        bn.save(labelled(["a", "\ud800"], ["x"]), link)
    assert_same(bn.load(real), clinic())
    assert (link.is_symlink(), real.stat().st_mode & 0o777) == (True, 0o600)
    assert sorted(tmp_path.iterdir()) == [link, real]

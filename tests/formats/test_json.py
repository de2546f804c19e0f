"""Earlier versions wrote the files under saved/, which must always open. Never edit them."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import beliefnet as bn
from beliefnet.data.column import Column
from beliefnet.models.about import About, Annotation, Training
from tests.formats.support import assert_same, loaded, saved_and_loaded

SAVED = Path(__file__).parent / "saved"


def network():
    age = Column("age", "binned", ("young", "old", "?"), (50.0,), ("-",), "?", {"n/k": "?"}, "why")
    about = About(
        (age, Column("id", "ignored")),
        np.float64(120.5),
        Training("greedy", "bde", 10.0, iterations=3, objective=-12.5),
        Annotation("Clinic", "Two\nlines"),
        {"ill": Annotation("Illness", position=(1.5, 2))},
    )
    leaf = {"mean": 1, "sd": 2, "weights": {"weight": 0.1}}
    nodes = [
        bn.Table("age", age.states, [0.5, 0.3, 0.2]),
        bn.NoisyOr("ill", {"age": {"old": 0.25}}, leak=0.125, states=("yes", "no")),
        bn.DecisionGraph(
            "test", ["-", "+"], [({"ill": "no", "age": "old"}, [1, 0]), ({}, [0.4, 0.6])]
        ),
        bn.Gaussian("weight", [70, 80, 75], 9, parents="age"),
        bn.Gaussian("pressure", 100, [5, 4], {"weight": [0.5, 0.25]}, "ill"),
        bn.DecisionGraph("dose", None, [({"test": "+"}, leaf), ({}, {"mean": 0, "sd": 1})]),
    ]
    return bn.Network(nodes, about)


def mixture():
    net = network()
    other = bn.Network(net.do({"ill": "no"}).nodes, replace(net.about, cases_seen=7.0))
    return bn.Mixture([net, bn.Mixture([other, other], [0.1, 0.9])], [0.25, 0.75], net.about)


def dynamic():
    seen = bn.Gaussian("level", [0, 1], 0.5, parents="on")
    first = [bn.Table("on", ["no", "yes"], [0.5, 0.5]), seen]
    following = [
        bn.DecisionGraph("on", ["no", "yes"], [({"on[t-1]": "no"}, [0.9, 0.1]), ({}, [0.2, 0.8])]),
        bn.Gaussian("level", [0, 1], 0.5, {"level[t-1]": 0.75}, "on"),
    ]
    return bn.DynamicNetwork(first, following, About(cases_seen=40.0))


def assert_same_model(found, expected):
    assert (type(found), found.about) == (type(expected), expected.about)
    if isinstance(expected, bn.Mixture):
        assert found.weights.tolist() == expected.weights.tolist()
        for pair in zip(found.components, expected.components, strict=True):
            assert_same_model(*pair)
    elif isinstance(expected, bn.DynamicNetwork):
        assert_same(found.unroll(3), expected.unroll(3))
    else:
        assert_same(found, expected)
        assert all(map(isinstance, expected.nodes, map(type, found.nodes)))


@pytest.mark.parametrize("make", [network, mixture, dynamic])
def test_every_kind_of_model_now_and_from_version_1(tmp_path, make):
    assert_same_model(saved_and_loaded(make(), tmp_path, ".json"), make())
    assert_same_model(bn.load(SAVED / f"{make.__name__}-1.json"), make())


def test_an_incomplete_expert_network_from_version_1():
    net = bn.load(SAVED / "expert-1.json")
    assert [node.has_numbers for node in net.nodes] == [False] * 5
    assert net.node("b").stated_rows().tolist() == [True, False]
    assert net.node("ill").opinions[0].given == {"age": "old"}
    assert net.states("age") == ()


def test_a_recommender_now_and_from_version_1(tmp_path):
    kept = bn.load(SAVED / "recommender-1.json")
    for model in (kept, saved_and_loaded(kept, tmp_path, ".json")):
        found = model.recommend(["tea"], top=2, profile={"group": "b"})
        assert dict(found) == pytest.approx({"milk": 0.497976894, "jam": 0.291298042})


HEAD = '{"format": "beliefnet", "version": 1, "model": {"kind": "network", "nodes": [%s]%s}}'
TABLE = '{"kind": "table", "name": "a", "states": ["x", "y"], %s}'
WHOLE = TABLE % '"probabilities": [0.5, 0.5]'
CUTS = ', "about": {"columns": [{"name": "a", "kind": "binned", "cuts": [1, 2]}]}'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"format": "beliefnet", "version": 2, "model": 7}', "version 2, from a newer beliefnet"),
        ('{"nodes": []}', "no beliefnet model"),
        ((HEAD % (WHOLE, ""))[:-9], "truncated"),
        (HEAD % (TABLE % '"probabilities": [1]', ""), "'a' needs 2 values, not 1"),
        (HEAD % (TABLE % '"probabilities": [1, 1]', ""), "sums to 2"),
        (HEAD % (TABLE % '"probabilites": [1, 0]', ""), "unknown field `probabilites`"),
        (HEAD % (TABLE % '"parents": ["aa"]', ""), "Did you mean 'a'"),
        (HEAD % (WHOLE, CUTS), "column 'a' does not fit"),
    ],
)
def test_refusals(tmp_path, text, message):
    with pytest.raises(bn.InputError, match=f"model.json: .*{message}"):
        loaded(tmp_path, ".json", text)

import itertools
from xml.etree import ElementTree

import pytest

import beliefnet as bn
from beliefnet.draw.layout import lay_out
from beliefnet.models.pictures.scenes import model_scene
from tests.oracle import random_network

ODD = '<script>alert("x")</script>&\x01'
COIN = ["no", "yes"]


def parts(svg, kind):
    return [
        one for one in ElementTree.fromstring(svg).iter() if one.get("class", "").startswith(kind)
    ]


def texts(svg, kind="node"):
    return [[text.text for text in one.iterfind(".//{*}text")] for one in parts(svg, kind)]


@pytest.fixture
def pair():
    return bn.Network(
        [bn.Table(ODD, COIN, [0.8, 0.2]), bn.Table("b", COIN, [[0.9, 0.1], [0.4, 0.6]], [ODD])]
    )


def test_posteriors_evidence_and_text_that_stays_text(pair):
    svg = bn.draw(pair, {"b": "yes"})
    assert texts(svg)[0][1:] == ["no", "40.0%", "yes", "60.0%"]
    assert texts(svg, "node observed") == [["b", "no", "0%", "yes", "100%"]]
    assert "<script" not in svg and texts(svg)[0][0].startswith('<script>alert("x")')
    assert "<script" not in pair.query()._repr_html_() + pair._repr_html_()


def test_arc_widths_follow_strengths(pair):
    def width(strength):
        table = {"parent": ["b"], "child": [ODD], "strength": [strength], "direction": [0.75]}
        (arc,) = parts(bn.draw(pair, strengths=table), "arc")
        assert "25% of them this way" in arc[0].text
        return float(arc[1].get("stroke-width"))

    assert width(1.0) > 2 * width(0.2)


@pytest.mark.parametrize("seed", range(3))
def test_boxes_do_not_overlap(seed):
    net = random_network(seed, size=30, most_states=12, most_parents=2)
    scene = model_scene(net, None, net.variables)
    placed = [(box, lay_out(scene).centres[number]) for number, box in enumerate(scene.boxes)]
    for (one, (x, y)), (other, (u, v)) in itertools.combinations(placed, 2):
        assert (
            abs(x - u) >= (one.width + other.width) / 2
            or abs(y - v) >= (one.height + other.height) / 2
        )


def test_a_large_network_shows_a_neighbourhood():
    chain = bn.Network(bn.Table(f"x{i}", COIN, None, [f"x{i - 1}"][:i]) for i in range(500))
    assert texts(bn.draw(chain, focus="x100", most=5)) == [[f"x{i}"] for i in range(98, 103)]
    assert len(texts(bn.draw(chain))) == 12


def test_each_kind_of_model_has_its_picture(pair):
    graph = bn.DecisionGraph("c", COIN, [({"b": "yes", ODD: "no"}, [0.3, 0.7]), ({}, [0.9, 0.1])])
    chart = texts(bn.draw(bn.Network([*pair.nodes, graph]).node("c")), "node plain")
    assert ["b?"] in chart and ["c", "no", "30.0%", "yes", "70.0%"] in chart and len(chart) == 4

    mixture = bn.draw(bn.Mixture([pair, pair.do({"b": "yes"})]), {"b": "yes"})
    assert "Component 1: 50.0% of cases, 83.3% given the evidence" in mixture

    first = [bn.Table("s", COIN, [0.5, 0.5]), bn.Gaussian("x", [0, 1], 1, parents=["s"])]
    slices = bn.draw(
        bn.DynamicNetwork(first, [bn.Table("s", COIN, [[1, 0], [0, 1]], ["s[t-1]"]), first[1]])
    )
    assert {arc[0].text for arc in parts(slices, "arc")} == {"s[t-1] → s", "s → x"}
    assert texts(bn.draw(bn.Network(first)))[1] == ["x", "0.5 ± 1.118"]

"""The public calls' own part: findings, results and errors."""

import math
import pickle

import numpy as np
import pytest
from scipy import stats

import beliefnet as bn
from beliefnet.models.findings import parse_findings


@pytest.fixture
def net():
    return bn.Network(
        [
            bn.Table("alarm", [False, True], {1: [1, 0], 2: {True: 0.25, False: 0.75}}, "level"),
            bn.Table("level", [1, 2], {1: 0.6, 2: 0.4}),
            bn.Gaussian("reading", [0, 10], [1, 2], parents=["level"]),
        ]
    )


@pytest.mark.parametrize("two", [2, 2.0, "2", " 2.0", np.int8(2), {2}, [2.0], {"2": 1}])
def test_one_state_has_many_spellings(net, two):
    assert net.query(["alarm"], {"level": two})["alarm"][True] == pytest.approx(0.25)


def test_a_blank_finding_is_no_finding(net):
    assert net.query(given={"level": None, "reading": math.nan}).log_evidence == pytest.approx(0)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"levle": 1}, "Did you mean 'level'"),
        ({"alarm": "Ture"}, "Did you mean 'True'"),
        ({"level": {1: -1}}, "0 or more"),
        ({"level": {1: 1, "1": 2}}, "twice"),
        ({"reading": "high"}, "number"),
        ({"reading": {1, 2}}, "continuous"),
        (["level"], "dict"),
    ],
)
def test_bad_findings_are_named(net, given, message):
    with pytest.raises(bn.InputError, match=message):
        net.query(given=given)


def test_impossible_evidence_and_rows(net):
    given, rows = {"level": 1, "alarm": True}, {"level": [2, 1, 1], "alarm": [True, False, True]}
    for call in (
        net.query,
        net.explain,
        lambda given: net.sample(1, given),
        lambda given: net.joint([], given),
    ):
        with pytest.raises(bn.ImpossibleEvidenceError, match="alarm=True"):
            call(given=given)
    for call in net.complete, lambda rows: net.predict(rows, "reading"):
        with pytest.raises(bn.ImpossibleEvidenceError, match="Row 3"):
            call(rows)
    with pytest.warns(bn.BeliefnetWarning, match="Row 3"):
        assert np.exp(net.log_likelihood(rows)) == pytest.approx([0.1, 0.6, 0])


def test_a_continuous_belief_is_the_mixture(net):
    belief, x = net.query("reading")["reading"], np.array([-1.0, 3.0, 12.0])
    low, high = stats.norm(0, 1), stats.norm(10, 2)
    assert (belief.mean, belief.variance) == pytest.approx((4, 0.6 + 0.4 * 104 - 16))
    assert belief.density(x) == pytest.approx(0.6 * low.pdf(x) + 0.4 * high.pdf(x))
    assert belief.quantile(0.6 * low.cdf(x) + 0.4 * high.cdf(x)) == pytest.approx(x)
    assert net.do({"reading": 7}).query("reading")["reading"].quantile(0.3) == 7


def test_results_convert_and_pickle(net):
    posterior, best = net.query(), net.explain({"alarm": False})
    assert posterior.to_frame()["probability"].to_list()[:4] == pytest.approx([0.9, 0.1, 0.6, 0.4])
    again, posterior_again, best_again = pickle.loads(pickle.dumps((net, posterior, best)))
    assert again.query().to_dict() == posterior_again.to_dict() == posterior.to_dict()
    assert best_again.values == {"level": "1", "reading": 0}
    assert best_again.probability == pytest.approx(2 / 3)
    with pytest.raises(ValueError, match="read-only"):
        net.table("level")[0] = 1


def test_questions_about_the_graph(net):
    assert net.d_separated("alarm", "reading", "level") and not net.d_separated("alarm", "reading")
    assert net.markov_blanket("level") == net.children("level") == ("alarm", "reading")
    assert set(net.equivalence_class().undirected) == set(net.arcs)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (("b", [0, 1], [[0.5, 0.5], [0.5, 0.4]], "a"), "row of 'b' for a=y sums to 0.9"),
        (("b", [0, 1], [0.5, 0.5], "a"), r"need \(2, 2\)"),
        (("b", [0, 1], {"x": [0.5, 0.5]}, "a"), "for a=y is missing"),
        (("b", [0, 1], [1.5, -0.5]), "negative"),
        (("b", [0, 0.0], [0.5, 0.5]), "twice"),
        (("b", [0, 1], None, "b"), "cycle: b -> b"),
        (("b", [0, 1], None, "A"), "Did you mean 'a'"),
        (("a", [0, 1]), "defined twice"),
    ],
)
def test_bad_nodes_are_named(table, message):
    with pytest.raises(bn.InputError, match=message):
        bn.Network([bn.Table("a", ["x", "y"], [0.5, 0.5]), bn.Table(*table)])


def test_typed_findings_prefer_what_the_model_declares():
    schema = bn.Network(
        [bn.Table("a=b", ["<=5", "x|y"]), bn.Table("Time", ["9:00", "noon"])]
    ).schema
    assert parse_findings(["a=b=<=5", " time =9:00"], schema) == {"a=b": "<=5", "Time": "9:00"}
    assert parse_findings(["a=b=x|y", "Time=9:00|noon"], schema) == {
        "a=b": "x|y",
        "Time": ["9:00", "noon"],
    }
    assert parse_findings(["Time=9:00:0,5|noon:2"], schema) == {"Time": {"9:00": 0.5, "noon": 2}}


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda net: net.query({net.variables[0]: "1"}), "Pass evidence as `given`"),
        (lambda net: net.do(net.variables[0]), "must be a dict by name"),
        (lambda net: bn.Mixture([net]).do([net.variables[0]]), "must be a dict by name"),
        (lambda net: bn.Network(net.nodes[0]), "list of nodes"),
        (lambda net: bn.Table("a", [0, 1], None, [net.nodes[0]]), "list of names"),
        (lambda net: bn.why(bn.DynamicNetwork(net.nodes, []), "a"), "network or a mixture"),
    ],
)
def test_arguments_of_the_wrong_kind_are_named(net, ask, message):
    with pytest.raises(bn.InputError, match=message):
        ask(net)

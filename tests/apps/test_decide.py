import itertools
import math

import numpy as np
import pandas as pd
import pytest

import beliefnet as bn
from tests.oracle import joint_table, marginal, random_network

ACTIONS = ["wait", "treat", "refer"]


def models(seed):
    """A model, and the weighted networks whose sum it is."""
    one = random_network(seed, most_states=2)
    if seed % 2:
        return one, [(1.0, one)]
    other = random_network(seed + 100, most_states=2)
    return bn.Mixture([one, other], [0.3, 0.7]), [(0.3, one), (0.7, other)]


def chances(parts, names, given):
    table = sum(weight * marginal(net, names, given) for weight, net in parts)
    return table / table.sum()


def evidence_for(model, seed):
    return {"v5": model.sample(1, seed=seed)["v5"][0], "v4": {"s0": 0.3, "s1": 0.9}}


def utility_table(values):
    keys = list(itertools.product(range(3), range(2), range(2)))
    return {
        "action": [ACTIONS[a] for a, _, _ in keys],
        "v0": [f"s{x}" for _, x, _ in keys],
        "v4": [f"s{y}" for _, _, y in keys],
        "utility": [values[key] for key in keys],
    }


@pytest.mark.parametrize("seed", range(8))
def test_utilities_and_value_of_information_equal_enumeration(seed):
    model, parts = models(seed)
    given, values = evidence_for(model, seed), np.random.default_rng(seed).normal(size=(3, 2, 2))
    decision = bn.decide(model, utility_table(values), given, costs={"v1": 0.25})
    expected = np.einsum("axy,xy->a", values, chances(parts, ["v0", "v4"], given))
    assert dict(decision.expected_utility) == pytest.approx(
        dict(zip(ACTIONS, expected, strict=True))
    )
    assert decision.best == ACTIONS[expected.argmax()]
    assert set(decision.value_of_information) == {"v0", "v1", "v2", "v3", "v4"}
    for name, value in decision.value_of_information.items():
        names = list(dict.fromkeys(["v0", "v4", name]))
        table, axes = chances(parts, names, given), list(range(len(names)))
        informed = np.einsum(values, [9, 0, 1], table, axes, [9, names.index(name)]).max(0).sum()
        assert value == pytest.approx(informed - expected.max() - 0.25 * (name == "v1"), abs=1e-9)


@pytest.mark.parametrize("seed", range(4))
def test_value_of_information_with_more_states_than_actions(seed):
    net, rng = random_network(seed, most_states=7), np.random.default_rng(seed)
    subject = max(net.variables, key=lambda name: len(net.states(name)))
    states = net.states(subject)
    given = {subject: dict(zip(states, np.arange(len(states)), strict=True))}
    values = rng.normal(-50, 10, (2, len(states)))
    table = {
        "action": np.repeat(["a", "b"], len(states)),
        subject: states * 2,
        "utility": values.ravel(),
    }
    expected = values @ chances([(1, net)], [subject], given)
    for name, value in bn.decide(net, table, given).value_of_information.items():
        joint = chances([(1, net)], list(dict.fromkeys([subject, name])), given)
        informed = values @ (np.diag(joint) if name == subject else joint)
        assert value == pytest.approx(informed.max(axis=0).sum() - expected.max(), abs=1e-9)


@pytest.mark.parametrize("seed", range(6))
def test_mutual_information_equals_enumeration(seed):
    model, parts = models(seed)
    given = evidence_for(model, seed)
    ranking = bn.mutual_information(model, "v2", given)
    assert list(ranking.values()) == sorted(ranking.values(), reverse=True)
    for name, value in ranking.items():
        joint = chances(parts, ["v2", name], given)
        apart = np.outer(joint.sum(1), joint.sum(0))
        seen = joint > 0
        assert value == pytest.approx(joint[seen] @ np.log(joint[seen] / apart[seen]), abs=1e-9)


@pytest.mark.parametrize("seed", range(8))
def test_why_equals_enumeration(seed):
    model, parts = models(seed)
    given = evidence_for(model, seed)
    reasons = bn.why(model, "v1", given, state="s0", top=100)

    def answer(parts=parts, given=given):
        return chances(parts, ["v1"], given)[0]

    def mass(some):
        return sum(weight * joint_table(net, some).sum() for weight, net in parts)

    assert (reasons.probability, reasons.prior) == pytest.approx((answer(), answer(given={})))
    for finding in reasons.findings:
        others = {name: value for name, value in given.items() if name != finding.variable}
        assert finding.shift == pytest.approx(answer() - answer(given=others), abs=1e-9)
    alone = math.prod(mass({name: value}) for name, value in given.items())
    assert reasons.conflict == pytest.approx(math.log(alone / mass(given)), abs=1e-9)
    assert reasons.sensitivities
    for one in reasons.sensitivities:
        step = 1e-7 if one.value < 0.5 else -1e-7
        weight, net = parts[one.part or 0]
        table, parents = net.table(one.variable).copy(), net.parents(one.variable)
        row = table[tuple(net.states(p).index(one.parents[p]) for p in parents)]
        row += np.where(np.array(net.states(one.variable)) == one.state, step, -step)
        node = bn.Table(one.variable, net.states(one.variable), table, parents)
        moved = list(parts)
        moved[one.part or 0] = (
            weight,
            bn.Network(({n.name: n for n in (*net.nodes, node)}).values()),
        )
        assert one.derivative == pytest.approx((answer(moved) - answer()) / step, abs=1e-4)


def test_other_states_give_way_in_proportion():
    net = bn.Network(
        [
            bn.Table("a", ["x", "y", "z"], [0.2, 0.2, 0.6]),
            bn.Table("b", ["no", "yes"], [[0, 1], [0.5, 0.5], [0.9, 0.1]], ["a"]),
        ]
    )
    first = bn.why(net, "b", state="yes").sensitivities[0]
    assert (first.variable, first.state) == ("a", "x")
    assert first.derivative == pytest.approx(1 - (0.25 * 0.5 + 0.75 * 0.1))


@pytest.fixture
def confounded():
    """The very ill get the drug, so it looks harmful though it helps."""
    return bn.Network(
        [
            bn.Table("ill", ["no", "yes"], [0.5, 0.5]),
            bn.Table("drug", ["no", "yes"], [[0.9, 0.1], [0.1, 0.9]], ["ill"]),
            bn.Table(
                "well",
                ["no", "yes"],
                [[[0.1, 0.9], [0.2, 0.8]], [[0.8, 0.2], [0.5, 0.5]]],
                ["ill", "drug"],
            ),
        ]
    )


DOSING = {
    "action": ["give", "give", "hold", "hold"],
    "do": ["drug=yes", None, "drug=no", None],
    "well": ["yes", None, "yes", "*"],
    "utility": [1, 0, 1, 0],
}


def test_an_action_may_be_an_intervention(confounded):
    decision = bn.decide(confounded, DOSING)
    assert dict(decision.expected_utility) == pytest.approx({"give": 0.65, "hold": 0.55})
    assert dict(decision.value_of_information) == pytest.approx({"ill": 0.7 - 0.65})
    with pytest.raises(bn.InputError, match="'well' cannot be known"):
        bn.decide(confounded, DOSING, {"well": "no"})


def test_a_measurement_has_the_closed_form_value():
    net = bn.Network(
        [bn.Table("s", ["a", "b"], [0.5, 0.5]), bn.Gaussian("x", [0, 2], 1, parents=["s"])]
    )
    guesses = {"action": ["a", "a", "b", "b"], "s": ["a", "b", "a", "b"], "utility": [1, 0, 0, 1]}
    right = (1 + math.erf(1 / math.sqrt(2))) / 2
    assert bn.decide(net, guesses).value_of_information["x"] == pytest.approx(right - 0.5, abs=1e-4)


def test_a_spreadsheet_of_utilities_reads_as_typed(confounded, tmp_path):
    path = tmp_path / "utilities.csv"
    path.write_text("Action;Well;Utility\nrest;YES;1,5\n\nrest; no ;-0,5\n", "utf-16")
    assert bn.decide(confounded, path).expected_utility["rest"] == pytest.approx(0.68 * 2 - 0.5)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (
            {"action": ["a"], "well": ["yes"], "utility": [1]},
            "no row for the action 'a' when well=no",
        ),
        ({"action": ["a", "a"], "utility": [1, 2]}, "Two rows"),
        ({"action": ["a"], "wel": ["yes"], "utility": [1]}, "Did you mean 'well'"),
        ({"action": ["a"], "well": ["yse"], "utility": [1]}, "Did you mean 'yes'"),
        ({"action": ["a"], "utility": [None]}, "Row 1"),
        ({"action": ["a"], "gain": [1]}, "column 'utility'"),
    ],
)
def test_bad_utilities_are_named(confounded, table, message):
    with pytest.raises(bn.InputError, match=message):
        bn.decide(confounded, table)


def test_utilities_are_read_in_the_notation_of_their_file(tmp_path):
    net = bn.Network([bn.Table("ill", ["no", "yes"], [0.5, 0.5])])
    path = tmp_path / "utilities.csv"
    path.write_text("action;ill;utility\nwait;no;0,5\nWait;yes;-3.000\ntreat; *;-1.200,5\n")
    assert dict(bn.decide(net, path).expected_utility) == {"wait": -1499.75, "treat": -1200.5}


def test_a_row_with_blanks_serves_as_evidence(confounded):
    first, *others = confounded.variables
    given = {first: confounded.states(first)[0]}
    row = pd.Series(given | dict.fromkeys(others))
    ask = (
        lambda findings: bn.decide(confounded, DOSING, findings).to_dict(),
        lambda findings: bn.why(confounded, others[-1], findings),
        lambda findings: bn.draw(confounded, findings),
    )
    assert [one(row) for one in ask] == [one(given) for one in ask]

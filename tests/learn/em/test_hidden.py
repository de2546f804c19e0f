import numpy as np
import pytest

import beliefnet as bn

SIGNS = ["a", "b", "c", "d", "e"]


def caused(cause="h", signs=SIGNS):
    rows = [[0.9, 0.1], [0.15, 0.85]]
    return [
        bn.Table(cause, ["0", "1"], [0.65, 0.35]),
        *(bn.Table(name, ["no", "yes"], rows, cause) for name in signs),
    ]


TRUTH = bn.Network(caused())


@pytest.fixture(scope="module")
def cases():
    return TRUTH.sample(4000).drop("h")


def test_bare_arcs_recover_a_hidden_cause(cases):
    fitted = bn.fit(TRUTH.arcs, cases, hidden={"h": 2})
    assert sorted(fitted.table("h")) == pytest.approx([0.35, 0.65], abs=0.03)
    assert fitted.log_likelihood(cases).sum() > TRUTH.log_likelihood(cases).sum()
    assert fitted.training.converged and fitted.training.iterations > 0


def test_an_expert_who_tells_no_state_apart_is_left_by_restarts(cases):
    even = [bn.Table(name, ["no", "yes"], [[0.5, 0.5]] * 2, "h") for name in SIGNS]
    fitted = bn.fit(bn.Network([TRUTH.node("h"), *even]), cases, ess=1)
    assert fitted.log_likelihood(cases).sum() > TRUTH.log_likelihood(cases).sum()


def test_the_states_of_an_experts_hidden_variable_keep_their_meaning(cases):
    vague = [bn.Table(name, ["no", "yes"], [[0.6, 0.4], [0.4, 0.6]], "h") for name in SIGNS]
    expert = bn.Network([bn.Table("h", ["0", "1"], [0.5, 0.5]), *vague])
    for learned in bn.fit(expert, cases), bn.learn(cases, prior=expert):
        assert set(learned.arcs) == set(TRUTH.arcs)
        assert learned.table("a") == pytest.approx(TRUTH.table("a"), abs=0.04)


@pytest.mark.parametrize("score", ["auto", "bic"])
def test_a_hidden_variable_replaces_the_arcs_between_its_signs(cases, score):
    noise = np.random.default_rng(1).choice(["u", "v"], len(cases))
    learned = bn.learn({**cases.to_dict(), "noise": noise}, hidden={"h": 2}, score=score)
    assert set(learned.arcs) == set(TRUTH.arcs)
    assert learned.training.objective is not None


def test_two_hidden_variables_share_out_the_columns():
    truth = bn.Network([*caused("g", "abcd"), *caused("h", "wxyz")])
    learned = bn.learn(truth.sample(3000).drop("g", "h"), hidden={"g": 2, "h": 2})
    assert sorted("".join(learned.children(name)) for name in "gh") == ["abcd", "wxyz"]
    assert len(learned.arcs) == 8


def test_a_hidden_variable_separates_gaussian_clusters():
    signs = [bn.Gaussian(name, [0, 4], 1, parents="h") for name in "xyz"]
    cases = bn.Network([TRUTH.node("h"), *signs]).sample(600).drop("h")
    learned = bn.learn(cases, hidden={"h": 2}, continuous=True)
    assert set(learned.arcs) == {("h", name) for name in "xyz"}
    assert sorted(learned.node("x").mean) == pytest.approx([0, 4], abs=0.2)


def test_a_continuous_hidden_factor_is_found():
    def factor(numbers):
        signs = [bn.Gaussian(name, *numbers, {"f": 2}) for name in "xyz"]
        return bn.Network([bn.Gaussian("f", 0, 1), *signs])

    truth = factor((1, 0.5))
    cases = truth.sample(500).drop("f")
    fitted = bn.fit(factor((None, None)), cases, ess=0)
    assert fitted.log_likelihood(cases).sum() > truth.log_likelihood(cases).sum()

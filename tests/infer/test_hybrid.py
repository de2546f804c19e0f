import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import beliefnet as bn
from beliefnet.core.moments import Moments
from beliefnet.core.rows import Evidence, Rows
from benchmarks.linear_networks import load_linear_network
from tests.hybrid_oracle import (
    continuous_names,
    leaf_in,
    means_and_sds,
    posterior_weights,
    random_mixed_network,
    worlds,
)
from tests.shared import shared

close = np.testing.assert_allclose


def rows_with_blanks(net, count, seed, blank=0.5):
    rng = np.random.default_rng(seed)
    rows = net.engine.draw(Evidence.none(net.schema), count, rng)
    codes = np.where(rng.random(rows.codes.shape) < blank, -1, rows.codes).astype(np.int16)
    numbers = np.where(rng.random(rows.numbers.shape) < blank, np.nan, rows.numbers)
    twice = np.arange(count).repeat(rng.integers(1, 3, count))  # neighbours may share a plan
    return Rows(codes, numbers, rng.random(count) + 0.5).take(twice)


def findings(net, rows, row):
    given = {}
    for variable, slot in zip(net.schema, net.schema.slots, strict=True):
        if variable.states and rows.codes[slot, row] >= 0:
            given[variable.name] = variable.states[rows.codes[slot, row]]
        elif not variable.states and not np.isnan(rows.numbers[slot, row]):
            given[variable.name] = rows.numbers[slot, row]
    return given


def probabilities(net, found, name):
    weights = posterior_weights(found)[0]
    return [weights @ [w.states[name] == state for w in found] for state in net.states(name)]


def check_query(net, given):
    found, posterior = worlds(net, given), net.query(given=given)
    close(posterior.log_evidence, posterior_weights(found)[1], rtol=1e-9, atol=1e-9)
    for name in found[0].states:
        close(posterior[name].probabilities, probabilities(net, found, name), atol=1e-9)
    for name, mean, sd in zip(continuous_names(net), *means_and_sds(found), strict=True):
        expected = (given[name], 0) if name in given else (mean, sd)
        close((posterior[name].mean, posterior[name].sd), expected, rtol=1e-9, atol=1e-9)
    return found


@pytest.mark.parametrize("seed", range(12))
def test_one_case_equals_enumeration(seed):
    net = random_mixed_network(seed, discrete=seed % 6, continuous=6)
    given = findings(net, rows_with_blanks(net, 1, seed, 0.75), 0)
    if seed % 6:
        given["d0"] = dict(zip(net.states("d0"), [0.3, 0.9, 0.5], strict=False))
    found = sorted(check_query(net, given), key=lambda world: -world.log_joint)
    for explanation, world in zip(net.explanations(given, top=3), found[:3], strict=True):
        close(explanation.log_joint, world.log_joint, atol=1e-9)
        expected = world.states | dict(zip(continuous_names(net), world.means, strict=True))
        assert explanation.values == pytest.approx({n: expected[n] for n in explanation.values})


def test_an_explanation_of_some_variables_sums_out_the_rest():
    net, given = random_mixed_network(3, discrete=4), {"x4": 1.5}
    explanation = net.explain(given, over=["d1", "x2"])
    chances = probabilities(net, worlds(net, given), "d1")
    assert explanation.values["d1"] == net.states("d1")[np.argmax(chances)]
    close(explanation.probability, max(chances))
    means = means_and_sds(worlds(net, given | {"d1": explanation.values["d1"]}))[0]
    close(explanation.values["x2"], means[continuous_names(net).index("x2")])


@pytest.mark.parametrize("seed", range(4))
def test_rows_with_their_own_blanks_equal_enumeration(seed):
    net = random_mixed_network(seed, discrete=seed)
    rows, names = rows_with_blanks(net, 10, seed), continuous_names(net)
    statistics, logs = net.engine.expected_statistics(rows)
    best, joints = net.engine.row_explanations(rows)
    close(net.engine.row_log_likelihoods(rows), logs, atol=1e-9)
    expected = [0 * one if isinstance(one, np.ndarray) else one * 0 for one in statistics]
    for row in range(len(rows)):
        found = worlds(net, findings(net, rows, row))
        weights, log = posterior_weights(found)
        close(logs[row], log, atol=1e-9)
        close(joints[row], found[weights.argmax()].log_joint, atol=1e-9)
        close(best.numbers[:, row], found[weights.argmax()].means, atol=1e-9)
        for world, weight in zip(found, weights * rows.weights[row], strict=True):
            codes = {name: net.states(name).index(s) for name, s in world.states.items()}
            whole = Moments(np.ones(1), world.means[None], world.covariance[None])
            for index, node in enumerate(net.nodes):
                share = weight * (np.arange(node.leaf_count) == leaf_in(node, codes))
                if node.states:
                    expected[index][:, codes[node.name]] += share
                else:
                    family = whole.select([names.index(n) for n in (*node.regressors, node.name)])
                    expected[index] += family[np.zeros(len(share), int)] * share
    for found, truth in zip(statistics, expected, strict=True):
        if isinstance(truth, Moments):
            close(found.weights, truth.weights, atol=1e-9)
            close(found.scatters, truth.scatters, atol=1e-9)
            close(found.means[truth.weights > 0], truth.means[truth.weights > 0], atol=1e-9)
        else:
            close(found, truth, atol=1e-9)


@pytest.mark.parametrize("target", ["d1", "x0", "x4"])
def test_predictions_equal_enumeration(target):
    net = random_mixed_network(5)
    rows, slot = rows_with_blanks(net, 8, 0), net.schema.slots_of([target])[0]
    (rows.codes if net.states(target) else rows.numbers)[slot] = -1 if target == "d1" else np.nan
    for row, line in enumerate(net.engine.row_marginals(rows, net.schema.index(target))[0]):
        found = worlds(net, findings(net, rows, row))
        is_discrete = bool(net.states(target))
        truth = probabilities(net, found, target) if is_discrete else means_and_sds(found)[0][slot]
        close(line, truth, atol=1e-9)


@pytest.mark.parametrize("name", ["ecoli70", "arth150", "magic-niab"])
def test_public_gaussian_networks_equal_the_closed_form(name):
    net = load_linear_network(shared(f"networks/gaussian/{name}.json"))
    for blank in (1.0, 0.8, 0.2):
        check_query(net, findings(net, rows_with_blanks(net, 1, 0, blank), 0))


def test_public_mixed_networks_equal_enumeration():
    wine = load_linear_network(shared("networks/clg/sangiovese.json"))
    for seed in range(3):
        check_query(wine, findings(wine, rows_with_blanks(wine, 1, seed, 0.7), 0))
    health = load_linear_network(shared("networks/clg/healthcare.json"))
    for given in ({}, {"T": 2500}, {"I": 130, "O": 200, "C": "mild"}, {"T": 400, "H": "none"}):
        check_query(health, given)
    assert health.query("D", {"A": "adult", "H": "any"})["D"].mean == 4


def test_a_value_on_a_point_mass_has_a_probability():
    net = load_linear_network(shared("networks/clg/healthcare.json"))
    posterior = net.query(given={"D": 0})
    assert posterior["H"]["none"] == 1
    close(posterior.log_evidence, np.log(net.query("H")["H"]["none"]))
    assert net.query(given={"D": 0.5})["H"]["any"] == 1
    forced = net.query(given={"D": 0, "H": {"any": 1.0}, "A": "young"})
    close(forced.log_evidence, np.log(0.35 * 0.1 * stats.norm.pdf(0, 1, 0.5)))
    with pytest.raises(bn.ImpossibleEvidenceError):
        net.query(given={"D": 1, "H": "none"})
    with pytest.raises(bn.ImpossibleEvidenceError):
        net.sample(1, {"D": 1, "H": "none"})
    cases = {"D": [0, 0.5, None], "T": [400, 900, 700]}
    each = [net.query("A", {"D": d, "T": t}).log_evidence for d, t in [(0, 400), (0.5, 900)]]
    close(net.log_likelihood(cases)[:2], each)


def test_point_masses_that_exclude_each_other_share_the_posterior():
    net = bn.Network(
        [
            bn.Table("A", [0, 1], [0.3, 0.7]),
            bn.Table("B", [0, 1], [[0, 1], [0.5, 0.5]], "A"),
            bn.Gaussian("X", 0, [0, 1], parents="A"),
            bn.Gaussian("Y", 0, [0, 2], parents="B"),
        ]
    )
    terms = [0.3 * stats.norm.pdf(0, 0, 2), 0.35 * stats.norm.pdf(0, 0, 1)]
    posterior = net.query("A", {"X": 0, "Y": 0})
    close(posterior["A"].probabilities, np.divide(terms, sum(terms)))
    close(posterior.log_evidence, np.log(sum(terms)))


def test_exact_sums_constrain_their_terms():
    net = bn.Network(
        [
            bn.Gaussian("X", 1, 1),
            bn.Gaussian("Y", 0, 2),
            bn.Gaussian("Sum", 0, 0, {"X": 0.1, "Y": 0.1}),
            bn.Gaussian("Again", 0, 0, {"X": 0.3, "Y": 0.3}),
        ]
    )
    posterior = net.query(given={"Sum": 0.6, "Again": 1.8})
    close([posterior["X"].mean, posterior["X"].sd], [2, 0.8**0.5])
    close(posterior.log_evidence, stats.norm.logpdf(0.6, 0.1, 0.05**0.5))
    assert net.query(given={"Sum": 0.6, "X": 1})["Y"].sd == 0
    with pytest.raises(bn.ImpossibleEvidenceError):
        net.query(given={"Sum": 0.6, "Again": 1.81})


@pytest.mark.parametrize("seed", range(10))
def test_zero_sds_are_the_limit_of_small_ones(seed):
    def with_sds(small):
        net, rng = random_mixed_network(seed, seed % 3, 6), np.random.default_rng(seed)

        def sharpened(leaves):
            is_sharp = rng.random(len(leaves.sds)) < 0.35
            return replace(leaves, sds=np.where(is_sharp, small, leaves.sds))

        return bn.Network(n if n.states else n.with_leaves(sharpened(n.leaves)) for n in net.nodes)

    exact, near = with_sds(0.0), with_sds(1e-7)
    given = findings(exact, rows_with_blanks(exact, 1, seed), 0)
    one, other = exact.query(given=given), near.query(given=given)
    for name in exact.variables:
        assert one[name].to_dict() == pytest.approx(other[name].to_dict(), abs=1e-3)


def test_a_huge_offset_or_outlier_changes_nothing():
    def posterior(offset, value):
        net = bn.Network(
            [
                bn.Table("A", [0, 1], [0.5, 0.5]),
                bn.Gaussian("X", [offset, offset + 1], 1, parents="A"),
                bn.Gaussian("Y", 0, 1, {"X": 1}),
            ]
        )
        return net.query(given={"Y": offset + value})

    near, far = posterior(0, 2), posterior(1e9, 2)
    close([far["X"].mean - 1e9, far["X"].sd], [near["X"].mean, near["X"].sd], rtol=1e-6)
    assert posterior(0, 1e4)["A"]["1"] == 1


def test_draws_and_estimates_follow_the_posterior():
    net, given, count = random_mixed_network(7, continuous=7), {"x3": 1.0, "x4": -0.5}, 20_000
    found, names = worlds(net, given), continuous_names(net)
    weights, (means, sds) = posterior_weights(found)[0], means_and_sds(found)
    second = sum(
        w * (one.covariance + np.outer(one.means - means, one.means - means))
        for w, one in zip(weights, found, strict=True)
    )
    evidence, rng = net.findings.read(given), np.random.default_rng(0)
    same = Rows(evidence.codes[:, None], evidence.numbers[:, None], np.ones(1)).take([0] * count)
    for rows in (net.engine.draw(evidence, count, rng), net.engine.row_draws(same, rng)):
        assert (abs(rows.numbers.mean(1) - means) <= 0.03 * sds + 1e-9).all()
        assert (abs(np.cov(rows.numbers) - second) <= 0.06 * np.outer(sds, sds) + 1e-9).all()
    estimated = net.query(given=given, method="sample", samples=count)
    for name, mean in zip(names, means, strict=True):
        assert abs(estimated[name].mean - mean) <= 5 * estimated[name].standard_error + 1e-9
    close(estimated["d1"].probabilities, probabilities(net, found, "d1"), atol=0.02)


def switching_chain(steps):
    nodes = [bn.Gaussian("x-1", 0, 1)]
    for t in range(steps):
        nodes += [
            bn.Table(f"s{t}", ["calm", "jump"], [0.8, 0.2]),
            bn.Gaussian(f"x{t}", [0, 1], 1, {f"x{t - 1}": 0.8}, f"s{t}"),
            bn.Gaussian(f"y{t}", 0, 2, {f"x{t}": 1}),
        ]
    return bn.Network(nodes)


def test_too_many_combinations_are_refused_and_can_be_sampled():
    net, given = switching_chain(40), {f"y{t}": 1.0 + t % 3 for t in range(18)}
    with pytest.raises(bn.LimitError, match="method='sample'"):
        net.query("x39", given)
    targets = ["x17", "s17"]
    exact, estimated = net.query(targets, given), net.query(targets, given, method="sample")
    assert abs(estimated["x17"].mean - exact["x17"].mean) < 5 * estimated["x17"].standard_error
    close(estimated["s17"].probabilities, exact["s17"].probabilities, atol=0.01)
    close(estimated.log_evidence, exact.log_evidence, atol=0.02)
    evidence = net.findings.read(given)
    same = Rows(evidence.codes[:, None], evidence.numbers[:, None], np.ones(1)).take([0] * 600)
    with pytest.raises(bn.LimitError):
        net.engine.expected_statistics(same)
    drawn = net.engine.row_draws(same, np.random.default_rng(0)).numbers
    close(drawn[net.schema.slots_of(["x17"])].mean(), exact["x17"].mean, atol=0.2)


def test_targets_depend_only_on_their_own_discrete_ancestors():
    nodes = [bn.Gaussian("x", 1, 1)]
    for i in range(60):
        nodes += [bn.Table(f"d{i}", [0, 1], [0.5, 0.5])]
        nodes += [bn.Gaussian(f"y{i}", [0, i], 1, {"x": 2}, f"d{i}")]
    belief = bn.Network(nodes).query()["y6"]
    close([belief.mean, belief.variance], [5, 4 + 1 + 9])


def test_a_decision_graph_with_thirty_parents_needs_no_table():
    causes = [bn.Table(f"c{i}", [0, 1], [0.98, 0.02]) for i in range(30)]
    rules = [
        ([{f"c{i}": 1} for i in range(30)], {"mean": 3, "sd": 2, "weights": {"x": 1}}),
        ({}, {"mean": 0, "sd": 1, "weights": {"x": 0}}),
    ]
    net = bn.Network([*causes, bn.Gaussian("x", 0, 1), bn.DecisionGraph("y", None, rules)])
    quiet, densities = 0.98**30, stats.norm.pdf(2, [0, 3], [1, 5**0.5])
    total = densities @ [quiet, 1 - quiet]
    posterior = net.query(given={"y": 2})
    close(posterior["c4"]["1"], 0.02 * densities[1] / total)
    close(posterior["x"].mean, -0.2 * (1 - quiet) * densities[1] / total)
    cases = {f"c{i}": [0, None] for i in range(30)} | {"y": [2.0, 2.0]}
    close(net.log_likelihood(cases), np.log([quiet * densities[0], total]))
    assert set(net.explain({"y": 0}).values.values()) == {"0", 0.0}


def test_large_sparse_networks_equal_the_closed_form():
    net = random_mixed_network(0, discrete=0, continuous=400, most_regressors=2)
    check_query(net, findings(net, rows_with_blanks(net, 1, 0, 0.7), 0))


def test_many_separate_targets_need_no_memory_for_each_pair():
    nodes = []
    for index in range(2000):
        nodes.append(bn.Table(f"d{index}", ["a", "b"], [0.3, 0.7]))
        nodes.append(bn.Gaussian(f"x{index}", [0, index], [1, 2], {}, [f"d{index}"]))
    net = bn.Network(nodes)
    net.query()
    tracemalloc.start()
    found = net.query()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6
    close([found[f"x{index}"].mean for index in range(2000)], 0.7 * np.arange(2000))

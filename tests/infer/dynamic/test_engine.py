"""Every answer about random small models, against enumeration."""

import numpy as np
import pytest

import beliefnet as bn
from beliefnet.infer.dynamic import schedule
from beliefnet.infer.dynamic.steps import Steps
from tests.dynamic_oracle import Enumeration, head, random_dynamic, with_blanks


def close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-9)


def coded(dbn, columns):
    (rows,) = dbn.first_slice.records(columns).map(lambda rows: rows)
    return Steps(rows.codes, rows.numbers, np.arange(len(rows)) == 0)


def check_answers(dbn, columns):
    truth = Enumeration(dbn, columns)
    prefixes = [Enumeration(dbn, head(columns, n)) for n in range(1, truth.count)] + [truth]
    close(dbn.log_likelihood(columns), truth.log_likelihood)
    for name in dbn.variables:
        filtered = [prefix.marginal(name, step) for step, prefix in enumerate(prefixes)]
        close(dbn.filter(columns, name), filtered)
        close(dbn.smooth(columns, name), truth.smooth(name))
        online = dbn.online(name)
        for step, prefix in enumerate(prefixes):
            close(online.update({n: cells[step] for n, cells in columns.items()}), filtered[step])
            close(online.log_likelihood, prefix.log_likelihood)
    paths = dbn.explanations(columns, top=7)
    close([path.log_joint for path in paths], np.sort(truth.logs)[::-1][:7])
    assert len({truth.setting_of(path) for path in paths}) == len(paths)
    close(dbn.explain(columns).log_joint, truth.logs.max())
    for path in (dbn.explain(columns), *paths):
        setting = truth.setting_of(path)
        close(path.log_joint, truth.logs[setting])
        close(path.probability, truth.weights[setting])
        for name in (name for name in path.values if not dbn.states(name)):
            own = [truth.numbers.index(f"{name}[{step}]") for step in range(truth.count)]
            close(path.values[name], truth.means[setting, own])


def hybrid_case(seed, rates=(0, 0.4, 0.6)):
    dbn = random_dynamic(seed, discrete=seed % 3, continuous=1 + seed % 4 % 3, most_states=2)
    columns = with_blanks(dbn, 4, seed, rates)
    for name in dbn.variables:  # a switching state that is never observed is refused
        if not dbn.states(name) and seed % 3 and not any(columns[name]):
            columns[name][seed % 4] = 0.5
    return dbn, columns


@pytest.mark.parametrize("seed", range(24))
def test_discrete_networks(seed):
    dbn = random_dynamic(seed, discrete=2 + seed % 2, zeros=0.2 * (seed % 3))
    check_answers(dbn, with_blanks(dbn, 1 + seed % 5 % 4 + (seed % 2 == 0), seed))


@pytest.mark.parametrize("seed", range(8))
def test_variables_hidden_throughout_give_the_same(seed, monkeypatch):
    monkeypatch.setattr(schedule, "_FEW_KINDS", 0)
    dbn = random_dynamic(seed, continuous=seed % 2)
    check_answers(dbn, with_blanks(dbn, 4, seed, (0, 0.4)))


@pytest.mark.parametrize("seed", range(24))
def test_gaussian_and_hybrid_networks(seed):
    check_answers(*hybrid_case(seed))


@pytest.mark.parametrize("seed", range(6))
def test_variables_with_many_states(seed):
    dbn = random_dynamic(seed, discrete=2, continuous=1, zeros=0.7 * (seed % 2), most_states=19)
    columns = with_blanks(dbn, 3, seed, (0,))
    columns["d0"], columns["d1"][seed % 3] = [None] * 3, None
    check_answers(dbn, columns)


@pytest.mark.parametrize("seed", range(24))
def test_expected_statistics(seed, monkeypatch):
    monkeypatch.setattr(schedule, "_FEW_KINDS", seed % 2 * 16)
    dbn, columns = hybrid_case(seed, (0, 0.4))
    truth = Enumeration(dbn, columns)
    found, log_likelihood = dbn.engine.expected_statistics(coded(dbn, columns))
    close(log_likelihood, truth.log_likelihood)
    for node, statistics in zip(dbn.engine.parts.nodes, found, strict=True):
        # Blanks that drop out add nothing, and they add nothing to the gradient either.
        steps = [0] * (node in dbn.first) + [1, 2, 3] * (node in dbn.following)
        copies = [truth.net.node(f"{node.name}[{step}]") for step in steps]
        if node.states:
            counts = np.zeros(node.table().shape)
            for own in copies:
                np.add.at(counts, truth.cells(*own.parents, own.name), truth.weights)
            gaps = counts.reshape(statistics.shape) - statistics
            close(gaps, gaps.sum(1, keepdims=True) * node.leaves.probabilities)
        else:
            close(gaussian_gradient(node, statistics), sum(true_gradient(truth, c) for c in copies))


def gaussian_gradient(node, moments, leaf=slice(None)):
    """Expected error, error times each regressor, and squared error less the variance."""
    leaves = node.leaves
    row = np.column_stack([-leaves.slopes, np.ones(node.leaf_count)])[leaf]
    bias = (row * moments.means).sum(1) - leaves.intercepts[leaf]
    cross = np.einsum("lij,lj->li", moments.scatters, row)
    squares = (cross * row).sum(1) + moments.weights * (bias**2 - leaves.sds[leaf] ** 2)
    products = cross + (moments.weights * bias)[:, None] * moments.means
    return np.column_stack([moments.weights * bias, products[:, :-1], squares])


def true_gradient(truth, node):
    from beliefnet.core.moments import Moments

    own = np.array([truth.numbers.index(name) for name in (*node.regressors, node.name)])
    leaf = node.leaf_table()[truth.cells(*node.parents)] + np.zeros(len(truth.logs), dtype=int)
    scatters = truth.covariances[:, own[:, None], own] * truth.weights[:, None, None]
    each = gaussian_gradient(node, Moments(truth.weights, truth.means[:, own], scatters), leaf)
    return np.eye(node.leaf_count)[leaf].T @ each


@pytest.mark.parametrize("seed", [1, 2, 5, 6])
def test_completions_follow_the_posterior(seed):
    dbn, columns = hybrid_case(seed)
    one, copies = coded(dbn, columns), 4000
    steps = Steps(*(np.tile(array, copies) for array in (one.codes, one.numbers, one.firsts)))
    drawn, truth = dbn.engine.completion(steps, np.random.default_rng(0)), Enumeration(dbn, columns)
    for name, slot in zip(dbn.variables, dbn.schema.slots, strict=True):
        if dbn.states(name):
            found = np.eye(2)[drawn.codes[slot]].reshape(copies, 4, 2).mean(0)
        else:
            values = drawn.numbers[slot].reshape(copies, 4)
            found = np.column_stack([values.mean(0), values.std(0)])
        scale = 0.5 if dbn.states(name) else truth.smooth(name)[:, 1:] + 1e-6
        assert (abs(found - truth.smooth(name)) < 5 * scale / np.sqrt(copies)).all()


@pytest.mark.parametrize("seed", range(4))
def test_noisy_nodes(seed):
    states = ["no", "yes"]
    first = [bn.Table(name, states, [0.6, 0.4]) for name in "abc"]
    following = [
        bn.NoisyOr("a", {"a[t-1]": 0.7, "b[t-1]": 0.4, "c[t-1]": 0.2}, leak=0.1),
        bn.NoisyOr("b", {"a": 0.5, "b[t-1]": 0.6, "c[t-1]": 0.3}, leak=0.2),
        bn.NoisyOr("c", {"a": 0.3, "b": 0.8}, leak=0.05),
    ]
    dbn = bn.DynamicNetwork(first, following)
    check_answers(dbn, with_blanks(dbn, 4, seed))


@pytest.mark.parametrize("slope", [0, 0.5])
def test_a_point_mass_outweighs_a_density(slope):
    off_on, blanks = ["off", "on"], (3, 4, 9)
    first = [bn.Table("s", off_on, [0.5, 0.5]), bn.Gaussian("x", [0, 1], [0, 1], parents="s")]
    following = [
        bn.Table("s", off_on, [[0.7, 0.3], [0.4, 0.6]], "s[t-1]"),
        bn.Gaussian("x", [0, 1], [0, 1], {"x[t-1]": [0, slope]}, "s"),
    ]
    dbn = bn.DynamicNetwork(first, following)
    cells = [None if step in blanks else x for step, x in enumerate(dbn.sample(12)["x"])]
    assert 0 in cells
    steps, given = {"x": cells}, {f"x[{step}]": x for step, x in enumerate(cells)}
    truth = dbn.unroll(12).query(given=given)
    close(dbn.log_likelihood(steps), truth.log_evidence)
    close(dbn.smooth(steps, "s"), [truth[f"s[{step}]"].probabilities for step in range(12)])
    close(dbn.explain(steps).log_joint, dbn.unroll(12).explain(given).log_joint)


@pytest.mark.parametrize("seed", range(6))
def test_a_density_counts_where_the_point_mass_is_ruled_out(seed):
    """State "off" gives x = 0 and never lasts two steps, and y = "no" rules it out."""
    rng, states, count = np.random.default_rng(seed), ["off", "low", "high"], 7
    first = [
        bn.Table("s", states, [0.3, 0.3, 0.4]),
        bn.Gaussian("x", [0, 1, 3], [0, 1, 2], parents="s"),
        bn.Table("y", ["no", "yes"], [[0, 1], [0.4, 0.6], [0.7, 0.3]], "s"),
    ]
    moves = [[0, 0.6, 0.4], [0.2, 0.5, 0.3], [0.1, 0.3, 0.6]]
    dbn = bn.DynamicNetwork(first, [bn.Table("s", states, moves, "s[t-1]")])
    steps = {
        "x": [0.0 if step in (1, 2) or rng.random() < 0.6 else rng.normal() for step in range(7)],
        "y": [["no", "yes", None][code] for code in rng.integers(3, size=count)],
    }
    live, filtered = dbn.online("s"), dbn.filter(steps, "s")
    for step in range(count):
        given = {f"{name}[{at}]": steps[name][at] for name in steps for at in range(step + 1)}
        truth = dbn.unroll(step + 1).query(given=given)
        close(filtered[step], truth[f"s[{step}]"].probabilities)
        close(live.update({name: steps[name][step] for name in steps}), filtered[step])
        close(live.log_likelihood, truth.log_evidence)
    close(dbn.log_likelihood(steps), truth.log_evidence)
    close(dbn.smooth(steps, "s"), [truth[f"s[{step}]"].probabilities for step in range(count)])
    best = [one.log_joint for one in dbn.unroll(count).explanations(given, top=3)]
    close(dbn.explain(steps).log_joint, best[0])
    close([path.log_joint for path in dbn.explanations(steps, top=3)], best)

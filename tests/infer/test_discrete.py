"""Every answer against enumeration: as planned by default, and squeezed into almost no memory."""

import numpy as np
import pytest

import beliefnet as bn
from beliefnet.core.rows import Evidence, Rows
from beliefnet.core.variable import Schema
from beliefnet.infer import maxima
from beliefnet.infer.discrete import DiscreteEngine
from beliefnet.infer.likelihoods import Likelihood, RowLikelihoods
from beliefnet.infer.plan import Question
from beliefnet.infer.reduction import reduce
from beliefnet.infer.sums import sum_cases
from beliefnet.kernels.programs import MAXIMISED, SUMMED
from tests.oracle import joint_table, marginal, random_network

SEEDS = range(16)


@pytest.fixture(params=[None, 600, 100], ids=["roomy", "reduced", "conditioned"])
def memory(request):
    with bn.settings(memory_limit=request.param):
        yield


def random_case(seed):
    """A network, and possible evidence of every kind."""
    net = random_network(seed, size=8)
    rng = np.random.default_rng(seed)
    while True:
        given = {}
        for name in rng.permutation(net.variables)[: rng.integers(0, 4)].tolist():
            states = net.states(name)
            soft = dict(zip(states, 3 * rng.random(len(states)), strict=True))
            given[name] = [states[0], states[-1], set(states[1:]), soft][rng.integers(4)]
        if joint_table(net, given).sum() > 0:
            return net, given, rng


def random_rows(net, rng, count=33):
    codes = (rng.random((len(net.variables), count)) * net.schema.sizes[:, None]).astype(np.int16)
    codes[rng.random(codes.shape) < rng.random(count)] = -1
    kinds = rng.random(len(codes))
    codes[kinds < 0.2] = -1
    codes[kinds > 0.6] = codes[kinds > 0.6].clip(0)
    return Rows(codes, np.empty((0, count)), rng.random(count))


def findings(net, codes):
    pairs = zip(net.variables, codes, strict=True)
    return {name: net.states(name)[code] for name, code in pairs if code >= 0}


def log(value):
    with np.errstate(divide="ignore"):
        return np.log(value)


def test_posteriors_and_joints(memory):
    for seed in SEEDS:
        net, given, rng = random_case(seed)
        total = joint_table(net, given).sum()
        names = rng.permutation(net.variables)[:3].tolist()
        for targets in (None, names[:1]):
            posterior = net.query(targets, given)
            assert posterior.log_evidence == pytest.approx(np.log(total), abs=1e-12)
            for name, belief in posterior.items():
                expected = marginal(net, [name], given) / total
                np.testing.assert_allclose([*belief.values()], expected, atol=1e-12)
        expected = marginal(net, names, given) / total
        np.testing.assert_allclose(net.joint(names, given), expected, atol=1e-12)


@pytest.mark.parametrize("top", [1, 7])
def test_explanations(memory, top):
    for seed in SEEDS:
        net, given, rng = random_case(seed)
        for over in (None, rng.permutation(net.variables)[:3].tolist()):
            table = marginal(net, over or net.variables, given)
            expected = np.sort(table[table > 0])[::-1][:top]
            found = net.explanations(given, top, over)
            np.testing.assert_allclose([one.log_joint for one in found], np.log(expected))
            assert len({tuple(one.values.items()) for one in found}) == len(found)
            for one in found:
                values = given | one.values
                at = tuple(net.states(n).index(values[n]) for n in over or net.variables)
                assert np.log(table[at]) == pytest.approx(one.log_joint)


def test_draws_follow_the_posterior(memory):
    count = 4000
    for seed in SEEDS:
        net, given, rng = random_case(seed)
        table = joint_table(net, given)
        codes = net.engine.draw(net.findings.read(given), count, rng).codes
        assert (table[tuple(codes)] > 0).all()
        seen = np.zeros(table.shape)
        np.add.at(seen, tuple(codes), 1 / count)
        for axes in ((0, 1, 2, 3, 4), (3, 4, 5, 6, 7), (0, 2, 4, 6, 7)):
            np.testing.assert_allclose(seen.sum(axes), table.sum(axes) / table.sum(), atol=0.035)


def test_rows_with_their_own_blanks(memory):
    for seed in SEEDS:
        net, _, rng = random_case(seed)
        rows = random_rows(net, rng)
        rows.codes[0] = -1
        tables = [joint_table(net, findings(net, column)) for column in rows.codes.T]
        totals = np.array([table.sum() for table in tables])
        np.testing.assert_allclose(net.engine.row_log_likelihoods(rows), log(totals), atol=1e-12)

        marginals, _ = net.engine.row_marginals(rows, 0)
        expected = [table.reshape(len(table), -1).sum(1) for table in tables]
        np.testing.assert_allclose(marginals * totals[:, None], expected, atol=1e-12)

        best, logs = net.engine.row_explanations(rows)
        np.testing.assert_allclose(np.exp(logs), [table.max() for table in tables])
        drawn = net.engine.row_draws(rows, rng)
        assert best.codes.min() >= 0 and drawn.codes.min() >= 0
        for row in np.flatnonzero(totals):
            assert tables[row][tuple(best.codes[:, row])] == pytest.approx(tables[row].max())
            assert tables[row][tuple(drawn.codes[:, row])] > 0


def test_expected_counts(memory):
    for seed in SEEDS:
        net, _, rng = random_case(seed)
        rows = random_rows(net, rng)
        tables = [joint_table(net, findings(net, column)) for column in rows.codes.T]
        pairs = zip(rows.weights, tables, strict=True)
        counts = sum(weight * table / (table.sum() or 1) for weight, table in pairs)
        statistics, _ = net.engine.expected_statistics(rows)
        for child, parents in enumerate(net.structure):
            expected = np.einsum(counts, range(counts.ndim), [*parents, child])
            np.testing.assert_allclose(statistics[child].ravel(), expected.ravel(), atol=1e-12)


@pytest.mark.parametrize("hidden", [(), (0,), (0, 1)])
def test_whole_columns_give_what_single_rows_give(hidden, memory):
    rng = np.random.default_rng(0)
    nodes = [bn.Table(name, range(3), [0.2, 0.3, 0.5]) for name in "gh"]
    for child in range(12):
        parents = [[], [f"x{child - 1}"]][child > 0] + ["gh"[child % 2]]
        table = rng.dirichlet(np.ones(3), [3] * len(parents))
        table[..., 0, :] = [0.5, 0.5, 0]
        nodes.append(bn.Table(f"x{child}", range(3), table, parents))
    net = bn.Network(nodes)
    rows = Rows(rng.integers(0, 3, (14, 40), dtype=np.int16), np.empty((0, 40)), rng.random(40))
    rows.codes[list(hidden)] = -1
    if len(hidden) == 2:
        rows.codes[13, ::2] = -1
    singles = [rows.take(slice(row, row + 1)) for row in range(40)]
    statistics, logs = net.engine.expected_statistics(rows)
    parts = [net.engine.expected_statistics(single) for single in singles]
    np.testing.assert_allclose(logs, [part[1][0] for part in parts])
    for index, counts in enumerate(statistics):
        np.testing.assert_allclose(counts, sum(part[0][index] for part in parts), atol=1e-12)
    best = [net.engine.row_explanations(single)[1][0] for single in singles]
    np.testing.assert_allclose(net.engine.row_explanations(rows)[1], best)


def test_predictions_find_every_impossible_row():
    for seed in SEEDS:
        net = random_network(seed, size=14, zeros=0.5)
        rng = np.random.default_rng(seed)
        rows = net.engine.draw(Evidence.none(net.schema), 600, rng)
        rows.codes[rng.random(rows.codes.shape) < 0.03] = 1
        rows.codes[rng.random(rows.codes.shape) < rng.random(600)] = -1
        rows.codes[3] = -1
        expected, logs = net.engine.row_marginals(rows, 3)
        found, signs = net.engine.row_predictions(rows, 3)
        np.testing.assert_array_equal(signs == -np.inf, logs == -np.inf)
        np.testing.assert_allclose(found, expected, atol=1e-12)


def test_likelihoods_of_any_range_for_each_row(memory):
    for seed in SEEDS:
        net, _, rng = random_case(seed)
        rows = random_rows(net, rng, count=4)
        owners = np.sort(rng.integers(0, 4, 6))
        scopes = [tuple(rng.permutation(8)[: rng.integers(3)].tolist()) for _ in owners]
        spread = rng.choice([1, 2000])
        extra = [
            Likelihood(scope, np.array(rng.normal(0, spread, net.schema.sizes[list(scope)])))
            for scope in scopes
        ]
        packed = RowLikelihoods.of(extra, owners)
        posteriors, logs = net.engine.row_posteriors(rows, packed)
        for row, column in enumerate(rows.codes.T):
            table = log(joint_table(net, findings(net, column)))
            grid = np.indices(table.shape)
            own = np.flatnonzero(owners == row)
            table += sum(extra[i].logs[tuple(grid[list(scopes[i])])] for i in own)
            total = np.logaddexp.reduce(table.ravel())
            assert logs[row] == pytest.approx(total, abs=1e-9)
            for i in own if total > -np.inf else ():
                expected = np.einsum(np.exp(table - total), range(8), scopes[i]).ravel()
                found = posteriors[packed.table_starts[i] : packed.table_starts[i + 1]]
                np.testing.assert_allclose(found, expected, atol=1e-9)


@pytest.mark.parametrize("shared", [0, 2])
def test_many_joints_at_once(memory, shared):
    for seed in range(4):
        net, given, rng = random_case(seed)
        common, others = np.split(rng.permutation(8), [shared])
        scopes = [[*rng.permutation(others)[: rng.integers(1, 4)], *common] for _ in range(12)]
        tables, log_evidence = net.engine.joints(net.findings.read(given), scopes)
        total = joint_table(net, given).sum()
        assert log_evidence == pytest.approx(np.log(total), abs=1e-12)
        for scope, table in zip(scopes, tables, strict=True):
            expected = marginal(net, [net.variables[v] for v in scope], given) / total
            np.testing.assert_allclose(table, expected, atol=1e-12)


@pytest.mark.parametrize(("size", "most_states"), [(3, 70), (6, 9), (11, 3)])
@pytest.mark.parametrize("least_log", [-3, -2000], ids=["plain", "in logarithms"])
def test_tiles_of_every_shape(size, most_states, least_log):
    """Wide enough to run as lines, and along the rows of a table."""
    for seed in range(6):
        net = random_network(seed, size, most_states, most_parents=5, zeros=0.5)
        rng, nothing = np.random.default_rng(seed), net.findings.read({})
        logs, extra = log(joint_table(net)), []
        for scope in ((0,), (size - 1, 1)):
            extra.append(Likelihood(scope, least_log * rng.random(net.schema.sizes[list(scope)])))
            shape = [net.schema.sizes[v] if v in scope else 1 for v in range(size)]
            logs = logs + extra[-1].logs.T.reshape(shape)
        total = np.logaddexp.reduce(logs.ravel())
        found = net.engine.marginals(nothing, np.arange(size), extra)
        assert found.log_evidence == pytest.approx(total, abs=1e-9)
        expected = [np.einsum(np.exp(logs - total), range(size), [v]) for v in range(size)]
        np.testing.assert_allclose(found.probabilities, np.concatenate(expected), atol=1e-9)
        (best,) = net.engine.explanations(nothing, None, 1, extra)
        assert best.log_joint == pytest.approx(logs.max()) == logs[tuple(best.codes)]


@pytest.mark.parametrize("least_log", [-1, -3000], ids=["plain", "in logarithms"])
def test_explanations_near_a_bound(monkeypatch, least_log):
    near_bound, proved = maxima._near_bound, []

    def recorded(reduction):
        proved.append(near_bound(reduction))
        return proved[-1]

    monkeypatch.setattr(maxima, "_near_bound", recorded)
    monkeypatch.setattr(maxima, "CELLS_PER_HARD_CASE", 1)
    for threshold in ("_BOUND_AFTER", "_BOUND_AFTER_PER_CELL", "_BOUND_BYTES_PER_CELL"):
        monkeypatch.setattr(maxima, threshold, 0)
    monkeypatch.setattr(maxima, "_BOUND_SHARE", 1e6)
    for seed in range(60):
        net, given, rng = random_case(seed)
        extra = Likelihood((7,), least_log * rng.random(net.schema.sizes[7]))
        logs = log(joint_table(net, given)) + extra.logs
        with bn.settings(memory_limit=200):
            (best,) = net.engine.explanations(net.findings.read(given), None, 1, [extra])
        assert best.log_joint == pytest.approx(logs.max()) == logs[tuple(best.codes)]
    assert sum(one is not None for one in proved) > 40


def test_a_second_reduction_sums_over_a_variable_on_which_nothing_depends():
    rows = [[[0.1, 0.9], [0.1, 0.9]], [[0.2, 0.8], [0.4, 0.6]]]
    net = bn.Network(
        [
            bn.Table("switch", [0, 1], [0.5, 0.5]),
            bn.Table("coin", [0, 1], [0.5, 0.5]),
            bn.Table("lamp", [0, 1], rows, ["switch", "coin"]),
        ]
    )
    question = Question(np.array([MAXIMISED, SUMMED, SUMMED]))
    reduction = reduce(net.engine._factors.product, question, np.array([-1, -1, 1], np.int16))
    again = reduce(reduction.product, question, np.array([0, -1, 0], np.int16))
    (found,) = sum_cases(again.product, question, again.codes).logs
    assert np.exp(found) == pytest.approx(0.45)


def test_derivatives_also_at_zeros():
    for seed in SEEDS:
        net, given, _ = random_case(seed)
        evidence = net.findings.read(given)
        total = joint_table(net, given).sum()
        for child, found in enumerate(net.engine.derivatives(evidence)):
            nodes = list(net.nodes)
            name, family = net.variables[child], (*net.structure[child], child)
            nodes[child] = bn.Table(
                name, net.states(name), np.full(found.shape, 1 / found.shape[-1]), net.parents(name)
            )
            rest = marginal(bn.Network(nodes), [net.variables[v] for v in family], given)
            np.testing.assert_allclose(found, rest * found.shape[-1] / total, rtol=1e-9)


def test_a_decision_graph_with_many_parents_answers_as_its_table():
    rng = np.random.default_rng(0)
    roots = [bn.Table(f"p{i}", [0, 1], rng.dirichlet([2, 2])) for i in range(13)]
    rules = [({f"p{i}": 1, f"p{i + 1}": 0}, rng.dirichlet([1, 1])) for i in range(12)]
    net = bn.Network([*roots, bn.DecisionGraph("y", [0, 1], [*rules, ({}, [0.5, 0.5])])])
    assert net.node("y").is_chained
    given = {"y": "1", "p3": "0", "p6": "1", "p9": "1"}
    table = joint_table(net, given)
    with bn.settings(memory_limit=2000):
        found = [one.log_joint for one in net.explanations(given, top=4)]
        over = net.explain(given, over=["p0", "p12"]).log_joint
    np.testing.assert_allclose(np.exp(found), np.sort(table.ravel())[:-5:-1])
    assert np.exp(over) == pytest.approx(marginal(net, ["p0", "p12"], given).max())
    rows = net.engine.draw(Evidence.none(net.schema), 5, rng)
    expected = joint_table(net)[tuple(rows.codes)]
    np.testing.assert_allclose(np.exp(net.engine.row_log_likelihoods(rows)), expected)


def test_variables_with_one_state(memory):
    nodes = [bn.Table("a", ["only"], [1]), bn.Table("b", [0, 1], [[0.2, 0.8]], "a")]
    net = bn.Network([*nodes, bn.Table("c", ["only"], [[1], [1]], "b")])
    assert [net.query()[name]["only"] for name in "ac"] == pytest.approx([1, 1])
    assert net.explain().values == {"a": "only", "b": "1", "c": "only"}
    assert len(net.explanations()) == 2


def test_impossible_evidence_is_minus_infinity(memory):
    copy = [[1, 0], [0, 1]]
    net = bn.Network(
        [bn.Table("a", [0, 1], [0.5, 0.5])] + [bn.Table(name, [0, 1], copy, "a") for name in "bc"]
    )
    evidence = net.findings.read({"b": 0, "c": 1})
    marginals = net.engine.marginals(evidence, np.arange(3))
    assert marginals.log_evidence == -np.inf and np.isfinite(marginals.probabilities).all()
    assert net.engine.explanations(evidence, None, 1) == []
    assert net.engine.explanations(evidence, None, 3) == []
    with pytest.raises(bn.ImpossibleEvidenceError):
        net.engine.draw(evidence, 5, np.random.default_rng(0))


def test_no_variables_and_no_rows():
    empty = DiscreteEngine(Schema([]), [])
    assert empty.log_evidence(Evidence.none(empty.schema), [Likelihood((), np.array(-3.0))]) == -3
    assert empty.row_log_likelihoods(Rows.blank(empty.schema, 2)).tolist() == [0, 0]
    net = random_network(0)
    none = RowLikelihoods.of([], np.arange(0))
    assert net.engine.row_posteriors(Rows.blank(net.schema, 2), none)[1].tolist() == [0, 0]
    assert net.engine.row_marginals(Rows.blank(net.schema, 0), 0)[0].shape[0] == 0

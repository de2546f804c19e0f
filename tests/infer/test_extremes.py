"""Evidence that underflows, very long and very wide networks, threads, and limits."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import beliefnet as bn
from beliefnet.core.rows import Evidence

COPY = [[1, 0], [0, 1]]
SIGN = [[0.9, 0.1], [0.1, 0.9]]


def binary_network(parents, seed=0):
    rng = np.random.default_rng(seed)
    return bn.Network(
        bn.Table(f"x{i}", [0, 1], rng.dirichlet([1, 1], [2] * len(own)), [f"x{p}" for p in own])
        for i, own in enumerate(parents)
    )


def grid(side):
    cells = range(side * side)
    net = binary_network([[i - 1][: i % side > 0] + [i - side][: i >= side] for i in cells])
    return net, {net.variables[-1]: "0"}


def probabilities(posterior):
    return np.array([[*belief.values()] for belief in posterior.values()])


@pytest.mark.parametrize("through_copies", [False, True])
def test_thousands_of_conflicting_findings(through_copies):
    sources = ("left", "right") if through_copies else ("root", "root")
    nodes = [bn.Table("root", [0, 1], [0.3, 0.7])]
    nodes += [bn.Table(name, [0, 1], COPY, "root") for name in ("left", "right")]
    given = {f"s{i}": int(i > 1500) for i in range(3001)}
    nodes += [bn.Table(name, [0, 1], SIGN, sources[state]) for name, state in given.items()]
    net = bn.Network(nodes)
    shared = 1500 * np.log(0.09)
    posterior = net.query(["root", "right"], given)
    assert posterior["root"]["0"] == pytest.approx(0.27 / 0.34, abs=1e-9)
    assert posterior["right"]["0"] == pytest.approx(0.27 / 0.34, abs=1e-9)
    assert posterior.log_evidence == pytest.approx(shared + np.log(0.34), abs=1e-8)
    found = [one.log_joint for one in net.explanations(given, top=3)]
    np.testing.assert_allclose(found, shared + np.log([0.27, 0.07]), atol=1e-8)
    assert net.explain(given).values == {"root": "0", "left": "0", "right": "0"}
    drawn = net.engine.draw(net.findings.read(given), 1000, np.random.default_rng(0)).codes
    assert (drawn[0] == 0).mean() == pytest.approx(0.27 / 0.34, abs=0.05)


def test_probabilities_at_the_end_of_the_floating_range():
    rare = [[1, 1e-305], [1, 3e-305]]
    net = bn.Network(
        [bn.Table("a", [0, 1], [0.5, 0.5]), *(bn.Table(name, [0, 1], rare, "a") for name in "bc")]
    )
    posterior = net.query("a", {"b": 1, "c": 1})
    assert posterior["a"]["1"] == pytest.approx(0.9)
    assert posterior.log_evidence == pytest.approx(np.log(5) - 610 * np.log(10))
    assert net.explain({"a": 0, "b": 1, "c": 1}).log_joint == pytest.approx(
        np.log(0.5) - 610 * np.log(10)
    )


def test_a_chain_of_ten_thousand():
    net = binary_network([[i - 1][:i] for i in range(10_000)])
    given = {f"x{i}": "1" for i in range(1, 10_000, 2)}
    belief, log_evidence = net.table("x0"), 0.0
    for name in net.variables[1:]:
        belief = belief @ net.table(name) * ([0, 1] if name in given else 1)
        log_evidence += np.log(belief.sum())
        belief /= belief.sum()
    assert net.query(given=given).log_evidence == pytest.approx(log_evidence, abs=1e-7)
    assert net.cost().cells < 4.1 * 10_000


def test_threads_and_memory_limits_change_nothing():
    net, given = grid(12)
    cost = net.cost(given=given)
    alone = net.query(given=given, threads=1)
    best = net.explain(given, threads=1)
    for options in ({"threads": 3}, {"memory_limit": cost.bytes / 3}):
        other = net.query(given=given, **options)
        np.testing.assert_allclose(probabilities(other), probabilities(alone), atol=1e-12)
        assert other.log_evidence == pytest.approx(alone.log_evidence, abs=1e-12)
    for options in ({"threads": 3}, {"memory_limit": cost.bytes / 12}):
        assert net.explain(given, **options).values == best.values
    assert net.explanations(given, top=2)[0].values == best.values
    assert np.log(1 / best.probability) == pytest.approx(alone.log_evidence - best.log_joint)


def test_one_model_serves_many_threads():
    net, _ = grid(9)
    questions = [{f"x{80 - i}": "0", f"x{i}": "1"} for i in range(40)]
    with ThreadPoolExecutor(6) as pool:
        together = list(pool.map(lambda given: net.query(given=given), questions))
    for given, posterior in zip(questions, together, strict=True):
        expected = probabilities(net.query(given=given))
        np.testing.assert_array_equal(probabilities(posterior), expected)


def test_a_hopeless_question_is_refused_with_ways_out():
    net, given = grid(36)
    for ask in (net.query, net.explain):
        with pytest.raises(bn.LimitError, match=r'\de\+\d+ cells.*method="sample"'):
            ask(given=given)
    assert net.cost("x37").cells < 100 and net.cost(given=given).cells > 2e10
    assert net.query("x37")["x37"]["0"] > 0
    rows = net.engine.draw(Evidence.none(net.schema), 3, np.random.default_rng(0))
    rows.codes[:-1] = -1
    with pytest.raises(bn.LimitError):
        net.engine.expected_statistics(rows)


def test_targets_that_are_cheap_one_by_one():
    rng = np.random.default_rng(0)
    net = binary_network([[]] * 60 + [rng.permutation(60)[:3].tolist() for _ in range(300)])
    given = {"x70": "0", "x80": {"0": 0.2, "1": 0.9}}
    assert net.cost("x77", given).cells < net.cost(given=given).cells < 1e6
    posterior = net.query(given=given)
    for name in net.variables[::7]:
        assert posterior[name]["0"] == pytest.approx(net.query(name, given)[name]["0"])


def test_explaining_only_what_is_known_within_little_memory():
    net, given = grid(8)
    known, expected = next(iter(given)), net.query([], given).log_evidence
    best = net.explain(given, over=[known], memory_limit=2000)
    assert best.values == {known: given[known]} and best.log_joint == pytest.approx(expected)

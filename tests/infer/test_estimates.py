import numpy as np
import pytest

import beliefnet as bn
from beliefnet.core.rows import Rows
from beliefnet.infer.draws import draw_each
from beliefnet.infer.estimates import honest_errors, pooled
from beliefnet.infer.product import NetworkFactors
from tests.infer.test_extremes import grid
from tests.oracle import random_network


@pytest.mark.parametrize("memory_limit", [None, 3000], ids=["exact proposal", "split buckets"])
def test_standard_errors_are_honest(memory_limit):
    scores, gaps = [], []
    for seed in range(12):
        net = random_network(seed, size=30, most_parents=4, zeros=0.3)
        rng = np.random.default_rng(seed)
        evidence = net.findings.read(None)
        case = net.engine.draw(evidence, 1, rng).codes[:, 0]
        late = [net.variables.index(f"v{i}") for i in range(22, 30)]
        evidence.codes[late] = case[late]
        exact = net.engine.marginals(evidence, np.arange(30))
        with bn.settings(memory_limit=memory_limit):
            found = net.engine.estimated_marginals(evidence, np.arange(30), 5000, rng)
        assert not found.probabilities[exact.probabilities == 0].any()
        is_open = (exact.probabilities > 0.01) & (exact.probabilities < 0.99)
        misses = (found.probabilities - exact.probabilities)[is_open]
        scores += [*misses / found.standard_errors[is_open]]
        gaps.append(found.log_evidence - exact.log_evidence)
    assert 0.75 < np.sqrt(np.mean(np.square(scores))) < 1.25
    assert np.abs(gaps).max() < (0.2 if memory_limit else 1e-9)


def test_very_unlikely_evidence_through_deterministic_tables():
    nodes = [bn.Table(f"c{i}", [0, 1], [1 - 1e-4, 1e-4]) for i in range(6)]
    both = [[[1, 0], [1, 0]], [[1, 0], [0, 1]]]
    either = [[[1, 0], [0, 1]], [[0, 1], [0, 1]]]
    nodes += [bn.Table(f"a{i}", [0, 1], both, [f"c{i}", f"c{i + 1}"]) for i in (0, 2, 4)]
    net = bn.Network([*nodes, bn.Table("e", [0, 1], either, ["a0", "a2"])])
    belief = net.query("c0", {"e": 1, "a4": 1}, method="sample", samples=4000)["c0"]
    assert abs(belief["1"] - 0.5) < 4 * belief.standard_errors["1"] < 0.05
    with pytest.raises(bn.ImpossibleEvidenceError):
        net.query("c0", {"a4": 1, "c5": 0}, method="sample")


def test_seeds_decide_and_threads_do_not():
    net, given = grid(6)

    def estimate(**options):
        return net.query("x0", given, method="sample", samples=500, **options)["x0"]["0"]

    assert estimate(threads=1) == estimate(threads=3) != estimate(seed=1)


def test_other_questions_between_groups_change_nothing():
    (net, given), other = grid(6), random_network(0, size=30)
    runs = []
    for interrupt in (lambda: None, other.query):
        groups = net.engine.weighted_draws(net.findings.read(given), 200, np.random.default_rng(0))
        runs.append([(rows.codes, interrupt())[0] for rows, _ in groups])
    np.testing.assert_array_equal(*runs)


def test_one_dominant_group_gives_wide_errors_and_a_warning():
    logs = np.append(0.0, np.full(49, -50.0))
    with pytest.warns(bn.BeliefnetWarning, match="outweigh"):
        means, errors, _ = pooled(np.tile([1.0, 0.0], (50, 1)), logs)
    assert honest_errors(means, errors, logs, 10_000).min() > 0.2


def test_rows_too_costly_to_draw_exactly_come_close():
    net, given = grid(13)
    evidence = net.findings.read(given | {f"x{i}": "1" for i in range(150, 160, 2)})
    exact = net.engine.marginals(evidence, np.arange(169)).probabilities[1::2]
    rows = Rows(np.repeat(evidence.codes[:, None], 400, axis=1), np.empty((0, 400)), np.ones(400))
    product = NetworkFactors(net.schema, net.nodes).product
    drawn = draw_each(product, rows.codes, np.random.default_rng(0), most_work=0)
    np.testing.assert_allclose(drawn.mean(axis=1), exact, atol=0.1)

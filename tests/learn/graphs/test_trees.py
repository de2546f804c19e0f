import numpy as np
import pytest
from scipy import sparse

from beliefnet.core.rows import Evidence
from beliefnet.core.settings import settings
from beliefnet.learn.graphs.features import Features
from beliefnet.learn.graphs.trees import Growth, grow_forest
from beliefnet.models.network import Network
from tests.oracle import random_network


@pytest.mark.parametrize("seed", range(4))
def test_counts_by_subtraction_and_flat_walks_agree_with_the_nodes(seed):
    truth, rng = random_network(seed, size=20, most_states=5), np.random.default_rng(seed)
    rows = truth.engine.draw(Evidence.none(truth.schema), 3000, rng)
    rows = rows.reweighted(rng.random(3000) * (rng.random(3000) < 0.8))
    features, order = Features.of_rows(rows, truth.schema), rng.permutation(20)
    forest = grow_forest(features, rows.weights, order, Growth())
    net = Network(forest.nodes(truth.schema))
    ranks = np.argsort(order)
    assert len(net.arcs) > 15
    assert all(ranks[p] < ranks[c] for c, parents in enumerate(net.structure) for p in parents)
    logs = np.zeros(3000)
    for child, (node, counts) in enumerate(
        zip(net.nodes, forest.by_node(forest.counts), strict=True)
    ):
        cells = node.leaf_of(rows.codes[list(net.structure[child])]), rows.codes[child]
        direct = np.zeros(counts.shape)
        np.add.at(direct, cells, rows.weights)
        np.testing.assert_allclose(counts, direct, atol=1e-8)
        logs += np.log(node.leaves.probabilities[cells])
    np.testing.assert_allclose(forest.statistics(rows), forest.counts, atol=1e-8)
    np.testing.assert_allclose(forest.log_likelihoods(rows), logs)
    with settings(threads=1):
        alone = grow_forest(features, rows.weights, order, Growth())
    np.testing.assert_array_equal(alone.probabilities, forest.probabilities)


def test_sparse_choices_without_an_order_and_with_inputs():
    chosen = np.random.default_rng(0).random((5000, 50)) < 0.02
    chosen[:, 7] |= chosen[:, 30]
    chosen[:, 40] |= chosen[:, 3]
    features = Features.of_choices(sparse.csr_array(chosen))

    def links(order, **growth):
        splits = grow_forest(features, np.ones(5000), order, Growth(8, **growth)).splits
        children = np.repeat(np.arange(50), np.diff(splits.starts))
        return set(zip(splits.variables.tolist(), children.tolist(), strict=True))

    assert links(None) == {(30, 7), (7, 30), (3, 40), (40, 3)}
    assert links(np.arange(50), inputs=5) == {(3, 40)}

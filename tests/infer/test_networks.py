"""The standard networks, against pyAgrum and against published clique sizes."""

from functools import cache

import numpy as np
import pytest

import beliefnet as bn
from benchmarks.inference import clique_digits, random_evidence
from benchmarks.inference_peers import agrum_posteriors
from tests.shared import shared


@cache
def standard(name):
    return bn.load(shared(f"networks/{name}.bif.gz"))


@pytest.mark.parametrize("name", ["insurance", "pathfinder", "mildew", "pigs", "munin2"])
def test_posteriors_agree_with_pyagrum(name):
    net = standard(name)
    evidence = random_evidence(net, 0.1, count=2)
    path = shared(f"networks/{name}.bif.gz")
    ((_, answers),) = agrum_posteriors(path, "ShaferShenoyInference", [(evidence, None)], 0)
    posterior = net.query(given=evidence[0])
    found = [p for n in net.variables if n not in evidence[0] for p in posterior[n].values()]
    np.testing.assert_allclose(found, answers[0], atol=1e-9)


@pytest.mark.parametrize("name", ["munin1", "link", "diabetes"])
def test_explanations_cannot_be_improved_and_have_their_stated_probability(name):
    net = standard(name)
    (given,) = random_evidence(net, 0.15, count=1)
    found = net.explanations(given, top=4)
    assert net.explain(given).log_joint == pytest.approx(found[0].log_joint)
    for one in found:
        assert net.query([], given | one.values).log_evidence == pytest.approx(one.log_joint)
    drawn = net.sample(200, given)
    assert net.log_likelihood(drawn).max() <= found[0].log_joint + 1e-9


@pytest.mark.parametrize(
    ("name", "published"),
    [
        ("mildew", 6.5),
        ("barley", 7.2),
        ("diabetes", 7.0),
        ("munin1", 7.9),
        ("andes", 5.3),
        ("pathfinder", 5.3),
    ],
)
def test_cliques_are_as_small_as_the_best_published(name, published):
    assert round(clique_digits(standard(name)), 1) <= published

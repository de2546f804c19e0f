import numpy as np
import pytest

import beliefnet as bn
from beliefnet.core.moments import Moments
from beliefnet.core.rows import Rows
from beliefnet.core.variable import Schema, Variable
from beliefnet.data.cases import Cases
from beliefnet.learn.gaussian import score as gaussian_score
from beliefnet.learn.gaussian.leaf import bge_scores, bic_scores
from beliefnet.learn.gaussian.score import GaussianScore
from beliefnet.learn.prior import Prior
from beliefnet.learn.problem import Problem
from beliefnet.learn.scores.family import Families
from beliefnet.local.leaves import cell_of
from tests.hybrid_oracle import random_mixed_network


def random_rows(schema, rng, count=60):
    codes = rng.integers(0, schema.sizes[schema.discrete][:, None], (len(schema.discrete), count))
    width = len(schema.continuous)
    numbers = rng.normal(size=(width, width)) @ rng.normal(size=(width, count)) + 1e4
    return Rows(codes.astype(np.int16), numbers, rng.integers(1, 3, count).astype(float))


def one_score(problem, rows, child, parents):
    schema = problem.schema
    discrete = [p for p in parents if schema.sizes[p]]
    values = rows.numbers[schema.slots[[*(p for p in parents if p not in discrete), child]]]
    prior = problem.prior.gaussian.of_family(child, parents)
    cells = cell_of(schema.sizes[discrete], rows.codes[schema.slots[discrete]])
    moments = Moments.of_rows(values, rows.weights, cells, len(prior.regions))
    if problem.score == "bic":
        return bic_scores(moments, prior, rows.weights.sum()).sum()
    return bge_scores(moments, prior).sum()


@pytest.mark.parametrize("discrete", [0, 3])
@pytest.mark.parametrize("score", ["bic", "bdeu", "bde"])
@pytest.mark.parametrize("is_degenerate", [False, True])
def test_neighbours_on_chunks_equal_families_scored_one_by_one(discrete, score, is_degenerate):
    rng = np.random.default_rng(discrete)
    net = random_mixed_network(1, discrete)
    schema, rows = net.schema, random_rows(net.schema, rng)
    if is_degenerate:
        rows.numbers[1], rows.numbers[2] = 2 * rows.numbers[0], 0.1
    cases = Cases(schema, [rows.take(slice(0, 7)), rows.take(slice(7, None))])
    prior = Prior.for_cases(cases, bn.Network(net.nodes) if score == "bde" else None, 4)
    nothing = np.zeros((len(schema),) * 2, bool)
    problem = Problem(schema, prior, nothing, nothing, score=score)
    children = schema.continuous.tolist()
    parents = [
        [p for p in rng.permutation(len(schema)).tolist() if p != child][:size]
        for size, child in enumerate(children)
    ]
    wanted = np.ones((len(children), len(schema)), bool)
    found = GaussianScore(problem, cases).neighbours(Families.of(children, parents), wanted)
    for line, child, own in zip(found, children, parents, strict=True):
        for other, value in enumerate(line):
            changed = own if other == child else list({*own} ^ {other})
            assert value == pytest.approx(one_score(problem, rows, child, changed), abs=1e-5)


@pytest.mark.parametrize("score", ["bic", "bdeu"])
def test_wide_families_of_many_rows_with_a_constant_group(score):
    rng = np.random.default_rng(0)
    discrete = [Variable.discrete(f"d{size}", range(size)) for size in (2, 3)]
    schema = Schema([*discrete, *(Variable(f"c{number}") for number in range(10))])
    rows = random_rows(schema, rng, 700)
    rows.numbers[0] *= 1e6
    rows.numbers[9, rows.codes[0] == 0] = 0.3
    cases, nothing = Cases(schema, [rows]), np.zeros((12, 12), bool)
    problem = Problem(schema, Prior.for_cases(cases), nothing, nothing, score=score)
    families = [(11, [0, 2]), (2, [0, *range(3, 11)])]
    batch, wanted = Families.of(*zip(*families, strict=True)), np.ones((2, 12), bool)
    found = GaussianScore(problem, cases).neighbours(batch, wanted)
    for line, (child, own) in zip(found, families, strict=True):
        truth = [one_score(problem, rows, child, list(({*own} ^ {v}) - {child})) for v in range(12)]
        np.testing.assert_allclose(line, truth, 0, 1e-5)


def test_a_parent_is_offered_only_if_the_larger_family_can_be_scored(monkeypatch):
    monkeypatch.setattr(gaussian_score, "_MOST_NUMBERS", 20)
    schema = Schema([Variable.discrete("d", range(3)), *map(Variable, "xyz")])
    cases = Cases(schema, [random_rows(schema, np.random.default_rng(0))])
    nothing, wanted = np.zeros((4, 4), bool), np.ones((3, 4), bool)
    score = GaussianScore(Problem(schema, Prior.for_cases(cases), nothing, nothing), cases)
    none, one, two = score.neighbours(Families.of([3] * 3, [[0], [0, 1], [0, 1, 2]]), wanted)
    assert none[1] == one[3] > -np.inf
    assert one[2] == two[3] == -np.inf

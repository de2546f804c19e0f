from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest

from beliefnet.core.rows import Rows
from beliefnet.core.variable import Schema, Variable
from beliefnet.data.cases import Cases
from beliefnet.learn.counting import count_families
from beliefnet.learn.posing import pose
from beliefnet.learn.prior import Prior
from beliefnet.learn.problem import Problem
from beliefnet.learn.scores import terms
from beliefnet.learn.scores.discrete import DiscreteScore
from beliefnet.learn.scores.family import Families
from tests.learn.reference import draw, family_score
from tests.oracle import random_network

SIZES = [2, 3, 1, 40, 5, 2, 12]  # 40 states have no bit sets
FAMILIES = [(0, ()), (2, (0,)), (1, (0, 5)), (3, (1,)), (5, (2, 3, 6)), (6, (0, 1, 4))]
WEIGHTS = {
    "ones": lambda rng, count: np.ones(count),
    "whole": lambda rng, count: rng.poisson(1.5, count).astype(float),
    "huge": lambda rng, count: rng.integers(0, 10**6, count).astype(float),
    "fractions": lambda rng, count: rng.random(count) * (rng.random(count) < 0.8),
}


def skewed_cases(count, weights):
    rng = np.random.default_rng(count)
    schema = Schema(Variable.discrete(f"v{v}", range(size)) for v, size in enumerate(SIZES))
    codes = np.array([rng.choice(size, count, p=rng.dirichlet([0.5] * size)) for size in SIZES])
    codes[5] = np.where(rng.random(count) < 0.8, codes[0], codes[5])
    rows = Rows(codes.astype(np.int16), np.empty((0, count)), WEIGHTS[weights](rng, count))
    return Cases(schema, [rows])


def neighbours(problem, cases, families):
    score = DiscreteScore(problem, cases)
    score.cell_limit = np.inf
    wanted = np.ones((len(families), len(cases.schema)), dtype=bool)
    return score.neighbours(Families.of(*zip(*families, strict=True)), wanted)


def expected(cases, families, *arguments):
    return [
        [
            family_score(cases, child, sorted(({*parents} ^ {v}) - {child}), *arguments)
            for v in range(len(cases.schema))
        ]
        for child, parents in families
    ]


@pytest.mark.parametrize("kind", ["bic", "bdeu", "k2"])
@pytest.mark.parametrize("weights", WEIGHTS)
def test_every_neighbour_matches_the_formula(kind, weights):
    cases = skewed_cases(700, weights)
    problem = replace(Problem.unruled(Prior(cases.schema, ess=3)), score=kind)
    found = neighbours(problem, cases, FAMILIES)
    tolerance = 1e-12 * cases.total
    np.testing.assert_allclose(found, expected(cases, FAMILIES, kind, 3), 1e-11, tolerance)


@pytest.mark.parametrize("weights", ["whole", "fractions"])
def test_chunks_and_long_bit_sets_give_the_same_bits(weights):
    cases = skewed_cases(30_000, weights)
    rows = cases.resident
    chunked = Cases(cases.schema, [rows.take(slice(s, s + 7000)) for s in range(0, 30_000, 7000)])
    problem = replace(Problem.unruled(Prior(cases.schema)), score="bdeu")
    whole = neighbours(problem, cases, FAMILIES)
    np.testing.assert_array_equal(whole, neighbours(problem, chunked, FAMILIES))
    np.testing.assert_allclose(whole[2:3], expected(cases, FAMILIES[2:3], "bdeu"), 1e-11)


def test_bde_takes_prior_counts_from_the_expert_for_families_never_drawn():
    expert = random_network(1, size=5, zeros=0)
    problem, cases = pose(draw(expert, 200), prior=expert, ess=7)
    families = [(0, ()), (1, (3,)), (4, (0, 2, 3))]
    truth = expected(cases, families, "bde", 7, expert)
    np.testing.assert_allclose(neighbours(problem, cases, families), truth, 1e-11)


def test_plain_counts_skip_rows_with_a_blank_in_the_family():
    schema = Schema([Variable.discrete("a", range(2)), Variable.discrete("b", range(3))])
    codes = np.array([[0, 1, -1, 1], [2, 0, 1, -1]], dtype=np.int16)
    rows = Rows(codes, np.empty((0, 4)), np.array([1, 2, 4, 0.5]))
    alone, both = count_families(rows, schema, [(0,), (1, 0)])
    assert alone.tolist() == [1, 2.5]
    assert both.tolist() == [[0, 2], [0, 0], [1, 0]]


@pytest.mark.parametrize("kind", ["bic", "bdeu", "k2"])
@pytest.mark.parametrize("most_terms", [1 << 20, 0])
def test_terms_shared_between_children_and_batches_stay_right(kind, most_terms, monkeypatch):
    monkeypatch.setattr(terms, "_MOST_TERMS", most_terms)
    cases = skewed_cases(300, "whole")
    score = DiscreteScore(replace(Problem.unruled(Prior(cases.schema, ess=3)), score=kind), cases)
    families = [(child, pair) for *pair, child in permutations([0, 1, 2, 4, 5], 3)]
    for batch, copies in ((families[::2], 1), (families[1::2], 40), (families[:5], 1)):
        wanted = np.ones((len(batch) * copies, len(SIZES)), dtype=bool)
        found = score.neighbours(Families.of(*zip(*batch * copies, strict=True)), wanted)
        np.testing.assert_allclose(found[-len(batch) :], expected(cases, batch, kind, 3), 0, 1e-9)

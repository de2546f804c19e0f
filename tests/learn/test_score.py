from itertools import permutations

import numpy as np
import pytest

import beliefnet as bn
from beliefnet.learn.posing import pose
from beliefnet.learn.score import arc_gains
from tests.learn.reference import draw, family_score
from tests.oracle import random_network

NET = random_network(1, size=5, zeros=0)
TABLE = draw(NET, 300)


@pytest.mark.parametrize("kind", ["bic", "bdeu", "k2", "bde"])
def test_score_matches_the_formula(kind):
    _, cases = pose(TABLE, prior=NET)
    families = enumerate(NET.structure)
    truth = sum(family_score(cases, child, own, kind, 5, NET) for child, own in families)
    assert bn.score(NET, TABLE, kind, prior=NET, ess=5) == pytest.approx(truth)
    assert bn.score(NET.arcs, TABLE, kind, prior=NET, ess=5) == pytest.approx(truth)


@pytest.mark.parametrize("kind", ["bic", "bdeu", "bde", "k2"])
def test_equivalent_graphs_score_alike_except_under_k2(kind):
    expert = random_network(1, size=5, zeros=0.4)
    cases = draw(expert, 100)
    chains = [("v0", "v1"), ("v1", "v2")], [("v2", "v1"), ("v1", "v0")]
    one, other = (bn.score(arcs, cases, kind, prior=expert) for arcs in chains)
    assert (abs(one - other) < 1e-8) == (kind != "k2")


def test_a_weight_of_two_is_a_repeated_row():
    doubled = {name: column * 2 for name, column in TABLE.items()}
    assert bn.score(NET, TABLE, weights=[2] * 300) == pytest.approx(bn.score(NET, doubled))


def test_blanks_are_summed_out():
    cases = {"a": ["x", "x", "x", "y", None, None]}
    assert bn.score([], cases, "bic") == pytest.approx(np.log(0.75**3 * 0.25 / 6**0.5), abs=0.05)


def test_a_misspelt_name_is_refused():
    with pytest.raises(bn.InputError, match=r"'v11'.*Did you mean 'v1'"):
        bn.score([("v0", "v11")], TABLE)


@pytest.mark.parametrize("blank_rows", [0, 3])
def test_arc_gains_of_present_and_absent_arcs(blank_rows):
    padded = {name: column + [None] * blank_rows for name, column in TABLE.items()}
    (problem, cases), (_, whole) = pose(padded, score="bdeu"), pose(TABLE)
    arcs = list(permutations(range(5), 2))
    for (parent, child), gain in zip(
        arcs, arc_gains(problem, cases, NET.structure, arcs), strict=True
    ):
        others = [v for v in NET.structure[child] if v != parent]
        without, both = (
            family_score(whole, child, own, "bdeu") for own in (others, [*others, parent])
        )
        assert gain == pytest.approx(both - without)


def test_a_column_that_is_left_out_is_not_called_unknown():
    with pytest.raises(bn.InputError, match=r"'b', which is left out \(empty\)"):
        bn.score([("a", "b")], {"a": ["x", "y", "x"], "b": [None] * 3})

import pytest

import beliefnet as bn


def shape(*arcs):
    return bn.Network(
        bn.Table(name, [0, 1], None, [a for a, b in arcs if b == name]) for name in "abcd"
    )


def test_arcs_and_class_distance():
    changes = bn.compare(shape("ab", "bc", "cd"), shape("ab", "cb", "ad"))
    assert changes.added == [("a", "d")]
    assert changes.removed == [("c", "d")]
    assert changes.reversed == [("c", "b")]
    assert changes.distance == 4
    assert "reversed  c -> b\n" in str(changes)
    mirrored = bn.compare(shape("ab", "bc"), shape("cb", "ba"))
    assert mirrored.distance == 0 and "either direction" in str(mirrored)


def test_moves_are_of_the_earlier_rows_whatever_the_later_arcs_and_state_order():
    before = bn.Network(
        [
            bn.Table("a", ["xy", "z"], [0.5, 0.5]),
            bn.Table("b", [0, 1], [[0.9, 0.1], [0.2, 0.8]], "a"),
        ]
    )
    after = bn.Network(
        [
            bn.Table("b", [1, 0], [0.5, 0.5]),
            bn.Table("a", ["z", "xy"], [[0.8, 0.2], [0.2, 0.8]], "b"),
        ]
    )
    first, second = bn.compare(before, after).moved
    assert (first.variable, first.state, first.parents) == ("b", "1", {"a": "xy"})
    assert (first.before, first.after, first.distance) == pytest.approx((0.1, 0.2, 0.05))
    assert second.distance == pytest.approx(0)


def test_continuous_variables_compare_by_mean_and_sd():
    (move,) = bn.compare(*(bn.Network([bn.Gaussian("x", mean, 1)]) for mean in (0, 2))).moved
    assert (move.before, move.after, move.distance) == pytest.approx((0, 2, 0.62727), abs=1e-5)

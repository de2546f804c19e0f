import pytest

import beliefnet as bn

A = bn.Table("a", ["x", "y", "z"], [0.2, 0.3, 0.5])


@pytest.mark.parametrize(
    ("row", "reason"), [([0.5, 0.4], "sums to 0.9"), ([1.5, -0.5], "holds a negative")]
)
@pytest.mark.parametrize("code", range(3))
def test_a_wrong_row_is_named_among_many_tables(row, reason, code):
    rows = [row if index == code else [0.5, 0.5] for index in range(3)]
    nodes = [A, bn.Table("b", ["u", "v"], rows, "a"), bn.Table("c", ["u"], [1])]
    with pytest.raises(bn.InputError, match=f"'b' for a={'xyz'[code]} {reason}"):
        bn.Network(nodes)


def test_a_bound_table_is_checked_against_new_parents():
    child = bn.Network([A, bn.Table("b", ["u", "v"], [[0.5, 0.5]] * 3, "a")]).node("b")
    with pytest.raises(bn.InputError, match="shape"):
        bn.Network([bn.Table("a", ["x", "y"], [0.5, 0.5]), child])
    other = bn.Network([bn.Table("a", ["p", "q", "r"], [1, 0, 0]), child])
    assert other.node("b").parent_variables[0].states == ("p", "q", "r")
    assert child.parent_variables[0].states == A.states

import pytest

import beliefnet as bn


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((0, -1), "negative"),
        ((0, 1e200), "units"),
        ((0, None), "finite"),
        (("zero", 1), "must be numbers"),
        ((0, 1, [0.5]), "must be a dict"),
        (([0, 1, 2], 1, None, "A"), r"shape \(2,\)"),
        ((0, 1, {"A": 1}), "under parents"),
    ],
)
def test_bad_numbers_are_named(arguments, message):
    with pytest.raises(bn.InputError, match=message):
        bn.Network([bn.Table("A", [0, 1], [0.5, 0.5]), bn.Gaussian("X", *arguments)])


def test_numbers_spread_over_the_parents_and_cannot_be_changed():
    net = bn.Network([bn.Table("A", [0, 1], [0.5, 0.5]), bn.Gaussian("X", [1, 2], 3, parents="A")])
    for node in (net.node("X"), net.node("X").with_leaves(net.node("X").leaves)):
        assert node.sd.tolist() == [3, 3]
        with pytest.raises(ValueError, match="read-only"):
            node.mean[0] = 5

import numpy as np
import pandas as pd
import pytest

import beliefnet as bn


@pytest.fixture(scope="module")
def cases():
    """a -> c <- b, x - y, and noise."""
    a, b, x, noise, *chance = np.random.default_rng(0).random((6, 1500))
    a, b, x = a < 0.5, b < 0.5, x < 0.5
    c, y = chance[0] < 0.1 + 0.4 * a + 0.4 * b, x ^ (chance[1] < 0.2)
    return {"a": a, "b": b, "c": c, "x": x, "y": y, "noise": noise < 0.5}


def test_only_colliders_have_a_direction(cases):
    table = bn.arc_strength(cases, samples=30)
    assert table.columns == ["parent", "child", "strength", "direction"]
    strong = {row[:2]: row[3] for row in table.rows() if row[2] > 0.5}
    assert strong.pop(("x", "y"), strong.pop(("y", "x"), 0)) == pytest.approx(0.5, abs=0.15)
    assert strong == pytest.approx({("a", "c"): 1, ("b", "c"): 1}, abs=0.15)
    assert table.equals(bn.arc_strength(cases, samples=30, threads=1))


def test_a_rule_settles_a_direction(cases):
    table = bn.arc_strength(pd.DataFrame(cases), samples=5, rules=bn.Rules(forbid=[("x", "y")]))
    assert ["y", "x", 1.0, 1.0] in table.to_numpy().tolist()


def test_no_time_for_one_sample_is_an_error(cases):
    with pytest.raises(bn.LimitError):
        bn.arc_strength(cases, time_limit=0)

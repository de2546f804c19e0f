import numpy as np
import pytest

import beliefnet as bn
from beliefnet.apps.report import learning_report


def test_the_expert_is_judged_though_the_table_has_more_measurements():
    rng = np.random.default_rng(0)
    cases = {"height": rng.normal(170, 9, 200), "coin": rng.choice(["heads", "tails"], 200)}
    expert = bn.Network([bn.Table("coin", ["heads", "tails"], [0.5, 0.5])])
    page = learning_report(bn.learn(cases, prior=expert), cases, prior=expert)
    fit = float(page.split("The expert alone</td><td>")[1].split("<")[0])
    assert fit == pytest.approx(np.log(0.5), abs=1e-4)

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest

import beliefnet as bn
from tests.dynamic_oracle import Enumeration, random_dynamic, with_blanks

AB = ["a", "b"]


def umbrella():
    observed = {"umbrella": {"no": [0.1, 0.8], "yes": [0.9, 0.2]}}
    return bn.DynamicNetwork.hmm(["rain", "dry"], observed, None, [[0.7, 0.3], [0.3, 0.7]])


def one_way():
    return bn.DynamicNetwork.hmm(2, {"y": {"a": [1, 0], "b": [0, 1]}}, [1, 0], [[0.5, 0.5], [0, 1]])


def switching():
    first = [
        bn.Table("s", AB, [0.5, 0.5]),
        bn.Gaussian("z", 0, 1),
        bn.Gaussian("y", 0, 1, {"z": 1}),
    ]
    following = [
        bn.Table("s", AB, [[0.9, 0.1], [0.2, 0.8]], "s[t-1]"),
        bn.Gaussian("z", [0, 1], 1, {"z[t-1]": 0.5}, "s"),
    ]
    return bn.DynamicNetwork(first, following)


def test_the_umbrella_world_of_russell_and_norvig():
    steps = {"umbrella": ["yes", "yes"]}
    assert umbrella().filter(steps, "state")[:, 0] == pytest.approx([0.818, 0.883], abs=5e-4)
    assert umbrella().smooth(steps, "state")[0, 0] == pytest.approx(0.883, abs=5e-4)
    path = umbrella().explain({"umbrella": ["yes", "yes", "no", "yes", "yes"]})
    assert "rain × 2, dry, rain × 2" in str(path)


@pytest.mark.parametrize("seed", range(4))
def test_answers_equal_the_unrolled_network(seed):
    dbn = random_dynamic(seed, discrete=4)
    steps, net = with_blanks(dbn, 8, seed), dbn.unroll(10)
    given = {f"{n}[{t}]": v for n, cells in steps.items() for t, v in enumerate(cells) if v}
    for name in dbn.variables:
        found = np.vstack([dbn.smooth(steps, name), dbn.forecast(steps, name, 2)])
        expected = [net.joint(f"{name}[{step}]", given) for step in range(10)]
        np.testing.assert_allclose(found, expected, atol=1e-9)
    assert dbn.explain(steps).log_joint == pytest.approx(dbn.unroll(8).explain(given).log_joint)


def test_a_switching_autoregression_is_forecast():
    steps = {"z": [0.3, None, 1.2]}
    truth = Enumeration(switching(), {"z": [*steps["z"], None, None]})
    np.testing.assert_allclose(switching().forecast(steps, "z", 2), truth.smooth("z")[3:])


def test_a_switching_hidden_number_is_refused_with_the_reason():
    with pytest.raises(bn.LimitError, match=r"continuous 'z'.*hidden 's' switches"):
        switching().smooth({"y": [0.1, 0.2, 0.3]}, "s")
    with pytest.raises(bn.LimitError, match="links 31 steps from step 1,"):
        switching().log_likelihood({"z": [0.1, *[None] * 30, 0.3]})
    assert switching().smooth({"y": [0.1, 0.2], "s": AB}, "z").shape == (2, 2)


def test_a_state_is_kept_however_unlikely_it_becomes():
    dbn = bn.DynamicNetwork.hmm(2, {"y": {"a": [0.9, 0.1], "b": [0.1, 0.9]}}, None, np.eye(2))
    steps = {"y": np.repeat(AB, [2000, 2001])}
    np.testing.assert_allclose(dbn.smooth(steps, "state"), np.tile([0.1, 0.9], (4001, 1)))
    assert dbn.log_likelihood(steps) == pytest.approx(2000 * np.log(0.09) + np.log(0.5), rel=1e-12)


def test_outliers_and_large_offsets_lose_nothing():
    dbn = bn.DynamicNetwork.hmm(
        2, {"y": {"mean": [1e9, 1e9 + 50], "sd": 1}}, None, [[1, 0], [0.5, 0.5]]
    )
    assert dbn.smooth({"y": [1e9, 1e9 + 1000]}, "state")[0] == pytest.approx([0, 1])
    fitted = bn.fit(dbn, {"y": 1e9 + np.array([49, 51, 49, 51, 1, -1, 1, -1])}, ess=0)
    assert fitted.node("y").sd == pytest.approx([1, 1])


def test_a_million_steps():
    dbn = bn.DynamicNetwork.hmm(2, {"y": {0: [0.9, 0.1], 1: [0.1, 0.9]}}, None, [[0.5, 0.5]] * 2)
    steps = {"y": np.arange(1_000_000) % 2}
    assert dbn.log_likelihood(steps) == pytest.approx(1e6 * np.log(0.5), rel=1e-12)
    assert dbn.explain(steps).log_joint == pytest.approx(1e6 * np.log(0.45), rel=1e-12)
    assert abs(dbn.smooth(steps, "state")[::2, 0] - 0.9).max() < 1e-10


@pytest.mark.parametrize("states", [5, 32, 45, 300])
def test_wide_models_equal_the_textbook_recursions(states):
    rng = np.random.default_rng(states)
    for zeros in (0, 0.9):
        moves = rng.random((states, states)) * (rng.random((states, 1)) > zeros) + np.eye(states)
        moves, emissions = moves / moves.sum(1, keepdims=True), rng.dirichlet([1, 1], states).T
        dbn = bn.DynamicNetwork.hmm(states, {"y": dict(enumerate(emissions))}, None, moves)
        y = rng.integers(2, size=20)
        alphas, betas, best = (
            [emissions[y[0]] / states],
            [np.ones(states)],
            emissions[y[0]] / states,
        )
        for now, later in zip(y[1:], y[:0:-1], strict=True):
            alphas.append(alphas[-1] @ moves * emissions[now])
            betas.insert(0, moves @ (emissions[later] * betas[0]))
            best = (best[:, None] * moves).max(0) * emissions[now]
        joint = np.multiply(alphas, betas)
        np.testing.assert_allclose(dbn.smooth({"y": y}, "state"), joint / joint[0].sum())
        path = dbn.explain({"y": y})
        z = path.values["state"].astype(int)
        assert emissions[y, z].prod() * moves[z[:-1], z[1:]].prod() / states == pytest.approx(
            best.max(), rel=1e-9, abs=0
        )
        assert path.log_joint == pytest.approx(np.log(best.max()))
        counts = moves * (np.transpose(alphas[:-1]) @ (emissions[y[1:]] * betas[1:]))
        fitted = bn.fit(dbn, {"y": y}, ess=0, iterations=1)
        np.testing.assert_allclose(fitted.table("state"), counts / counts.sum(1, keepdims=True))


def test_checkpoints_change_nothing():
    dbn = random_dynamic(2, continuous=1, zeros=0)
    steps = dbn.sample(3000).select("c0", "d0")
    small = {"memory_limit": 30_000}
    assert np.array_equal(dbn.smooth(steps, "d1"), dbn.smooth(steps, "d1", **small))
    for top in (1, 3):
        paths = zip(
            dbn.explanations(steps, top), dbn.explanations(steps, top, **small), strict=True
        )
        for one, other in paths:
            assert one.log_joint == pytest.approx(other.log_joint, rel=1e-12)
            assert np.array_equal(one.values["d2"], other.values["d2"])


def test_a_long_kalman_smoother_reaches_its_steady_state():
    following = [bn.Gaussian("z", 0, 1, {"z[t-1]": 1}), bn.Gaussian("y", 0, 1, {"z": 1})]
    dbn = bn.DynamicNetwork([bn.Gaussian("z", 0, 1)], following)
    steps = {"y": np.arange(30_000.0)}
    assert dbn.filter(steps, "z")[50:, 1] ** 2 == pytest.approx((5**0.5 - 1) / 2)
    means, sds = dbn.smooth(steps, "z")[50:-50].T
    np.testing.assert_allclose(means, steps["y"][50:-50], rtol=1e-10)
    np.testing.assert_allclose(sds**2, 5**-0.5)


def test_numbers_without_noise():
    first = [bn.Gaussian("z", 0, 1), bn.Gaussian("y", 0, 0, {"z": 3})]
    dbn = bn.DynamicNetwork(first, [bn.Gaussian("z", 0.1, 0, {"z[t-1]": 1})])
    np.testing.assert_allclose(
        dbn.smooth({"y": [None, 0.9, 1.2]}, "z"), [[0.2, 0], [0.3, 0], [0.4, 0]], atol=1e-7
    )
    with pytest.raises(bn.ImpossibleEvidenceError, match="step 2 "):
        dbn.filter({"y": [None, 0.9, 1.3]}, "z")


def test_many_sequences_in_any_row_order_and_on_any_threads():
    dbn = umbrella()
    table = dbn.sample(50, sequences=200).drop("state").with_row_index("t")
    table = table.filter(pl.col("t") % 50 <= pl.col("sequence") % 50)
    table = table.sample(fraction=1, shuffle=True, seed=0)
    options = {"sequence": "sequence", "time": "t"}
    smoothed = dbn.smooth(table, "state", **options)
    assert np.array_equal(smoothed, dbn.smooth(table, "state", threads=1, **options))
    decoded, logs = dbn.complete(table, **options), dbn.log_likelihoods(table, **options)
    for label in (0, 7, 199):
        rows = np.flatnonzero(table["sequence"] == label)
        rows = rows[table["t"].to_numpy()[rows].argsort()]
        np.testing.assert_allclose(smoothed[rows], dbn.smooth(table[rows], "state"))
        assert logs[label] == pytest.approx(dbn.log_likelihood(table[rows]))
        assert decoded["state"][rows].to_list() == [*dbn.explain(table[rows]).values["state"]]
    with pytest.warns(bn.BeliefnetWarning, match="jumps further than usual in 1 places"):
        dbn.filter({"t": [1, 2, 3, 7], "umbrella": ["no"] * 4}, "state", time="t")


def test_impossible_steps_are_named():
    steps = pd.DataFrame({"id": [*"xxyyyy"], "y": [*"ababab"]})
    for call in (one_way().explain, one_way().explanations):
        with pytest.raises(bn.ImpossibleEvidenceError, match=r"step 2 of sequence 'y' \(row 5"):
            call(steps, sequence="id")
    with pytest.raises(bn.ImpossibleEvidenceError, match="step 2 "):
        one_way().smooth(steps, "state")
    with pytest.warns(bn.BeliefnetWarning, match="step 2 of sequence 'y'"):
        logs = one_way().log_likelihoods(steps[::-1][::-1], sequence="id")
    assert logs == {"x": pytest.approx(np.log(0.5)), "y": -np.inf}
    live = one_way().online("state")
    with pytest.raises(bn.ImpossibleEvidenceError, match="step 0 "):
        live.update({"y": "b"})
    assert live.update({"y": "a"}).tolist() == [1, 0]


def test_samples_follow_the_model():
    dbn = random_dynamic(4, discrete=2, continuous=2)
    last = dbn.sample(3, sequences=20_000)[2::3]
    for name in dbn.variables:
        expected = Enumeration(dbn, {name: [None] * 3}).marginal(name, 2)
        if dbn.states(name):
            found = [(last[name] == state).mean() for state in dbn.states(name)]
            assert found == pytest.approx(expected, abs=0.015)
        else:
            assert [last[name].mean(), last[name].std()] == pytest.approx(
                expected, abs=0.03 * expected[1]
            )


def test_no_steps():
    empty = {"umbrella": []}
    assert umbrella().smooth(empty, "state").shape == (0, 2)
    assert umbrella().log_likelihood(empty) == umbrella().explain(empty).log_joint == 0
    assert umbrella().forecast(empty, "umbrella", 1)[0] == pytest.approx([0.45, 0.55])
    assert len(umbrella().sample(0)) == 0


def test_a_large_interface_is_refused_but_not_while_it_is_observed():
    names = [f"v{i}" for i in range(40)]
    following = [bn.Table(n, AB, [[0.9, 0.1], [0.1, 0.9]], f"{n}[t-1]") for n in names]
    dbn = bn.DynamicNetwork([bn.Table(n, AB, [0.5, 0.5]) for n in names], following)
    steps = {name: ["a", "a" if i else None, "a"] for i, name in enumerate(names)}
    assert dbn.smooth(steps, "v0")[1, 0] == pytest.approx(0.81 / 0.82)
    with pytest.raises(bn.LimitError, match="Bytes for one step"):
        dbn.smooth({name: ["a", None, "a"] for name in names}, "v0")


def test_saving_and_pickling_keep_the_answers_and_the_ties(tmp_path):
    dbn, steps = switching(), {"z": [0.1, 0.5]}
    bn.save(dbn, tmp_path / "model.json")
    expected = dbn.log_likelihood(steps)
    for copy in (bn.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(dbn))):
        assert copy.log_likelihood(steps) == expected
        assert copy.first[2] is copy.following[2]


@pytest.mark.parametrize(
    ("first", "following", "message"),
    [
        ([], [bn.Table("x", AB, None, "x[t-1]")], "no slice comes before the first"),
        ([bn.Table("x", AB)], [bn.Table("x", AB, None, "x[t-2]")], r"Did you mean 'x\[t-1\]'"),
        ([bn.Table("x", AB)], [bn.Table("x", AB[::-1])], "same states"),
        ([bn.Table("x[t-1]", AB)], [], "can only be a parent"),
        ([bn.Table("x", AB)] * 2, [], "defined twice"),
        (["x"], [], "list of nodes"),
    ],
)
def test_bad_slices_are_named(first, following, message):
    with pytest.raises(bn.InputError, match=message):
        bn.DynamicNetwork(first, following)


def test_a_column_called_sequence_tells_sequences_apart():
    moves = [[0.99, 0.01], [0.01, 0.99]]
    model = bn.DynamicNetwork.hmm(2, {"y": {"a": [0.9, 0.1], "b": [0.1, 0.9]}}, [0.5, 0.5], moves)
    steps = model.sample(3, sequences=50).drop("state")
    apart = sum(model.log_likelihood(one.select("y")) for one in steps.partition_by("sequence"))
    assert model.log_likelihood(steps) == pytest.approx(apart)
    named, unnamed = bn.fit(model, steps, sequence="sequence"), bn.fit(model, steps)
    np.testing.assert_allclose(unnamed.table("state"), named.table("state"))
    assert bn.learn_dynamic(steps).variables == ("y",)

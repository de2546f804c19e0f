"""Hidden Markov models, against the recursions in logarithms."""

import numpy as np
import pytest
from scipy.special import logsumexp

import beliefnet as bn
from beliefnet.infer.dynamic import sweep
from beliefnet.infer.dynamic.program import Program
from beliefnet.kernels.time_code import IS_CHAIN
from tests.infer.dynamic.test_engine import close, coded

LABELS = ["a", "b", "c"]


def random_chain(seed, size=None):
    """By turns: dense, with zeros, with chances near underflow, and left to right."""
    rng = np.random.default_rng(seed)
    size, style = size or 2 + seed % 7, seed % 4
    moves, emissions = rng.random((size, size)), rng.random((size, 3))
    for table in (moves, emissions) if style in (1, 2) else ():
        is_rare = (rng.random(table.shape) < 0.4) & (table < table.max(1, keepdims=True))
        table[is_rare] *= 10.0 ** -rng.integers(20, 300, is_rare.sum()) * (style == 2)
    if style == 3:
        moves = np.triu(moves) + 20 * np.eye(size)
    moves, emissions = (table / table.sum(1, keepdims=True) for table in (moves, emissions))
    if seed % 3:
        seen = dict(zip(LABELS, emissions.T, strict=True))
    else:
        seen = {"mean": rng.normal(0, 30 if style == 2 else 2, size), "sd": 0.5 + rng.random(size)}
    return bn.DynamicNetwork.hmm(size, {"x": seen}, rng.dirichlet(np.ones(size)), moves), seen


def _log_chances(seen, cell):
    if cell is None:
        return 0.0
    if "sd" not in seen:
        return np.log(seen[cell])
    return -0.5 * (((cell - seen["mean"]) / seen["sd"]) ** 2 + np.log(2 * np.pi * seen["sd"] ** 2))


def recursions(dbn, seen, cells):
    """The log-likelihood, the filtered and smoothed rows, and the best path's log joint."""
    with np.errstate(divide="ignore"):
        start, moves = np.log(dbn.first_slice.table("state")), np.log(dbn.table("state"))
        logs = np.array([_log_chances(seen, cell) + np.zeros(len(start)) for cell in cells])
    peaks = logs.copy()
    if "sd" not in seen:  # a path chooses a state for each blank too
        peaks[[cell is None for cell in cells]] = np.log(np.max([*seen.values()], axis=0))
    alphas, betas, best = [start + logs[0]], [np.zeros(len(start))], start + peaks[0]
    for row, peak, later in zip(logs[1:], peaks[1:], logs[:0:-1], strict=True):
        alphas.append(np.logaddexp.reduce(alphas[-1][:, None] + moves) + row)
        betas.append(np.logaddexp.reduce(moves + later + betas[-1], axis=1))
        best = (best[:, None] + moves).max(0) + peak
    filtered, smoothed = (
        np.exp(rows - logsumexp(rows, axis=1, keepdims=True))
        for rows in (np.array(alphas), np.add(alphas, betas[::-1]))
    )
    return logsumexp(alphas[-1]), filtered, smoothed, best.max()


def observations(dbn, count, seed):
    """Where nothing is impossible, they are shuffled, which makes them very unlikely."""
    rng, cells = np.random.default_rng(seed), dbn.sample(count, seed)["x"].to_list()
    if seed % 4 != 1:
        cells = [cells[step] for step in rng.permutation(count)]
    return [None if rng.random() < 0.1 * (seed % 5 > 2) else cell for cell in cells]


@pytest.mark.parametrize("seed", range(28))
def test_one_long_sequence(seed):
    dbn, seen = random_chain(seed)
    cells = observations(dbn, 700, seed)
    steps, (total, filtered, smoothed, best) = {"x": cells}, recursions(dbn, seen, cells)
    for limit in (None, 9000):
        close(dbn.log_likelihood(steps, memory_limit=limit), total)
        close(dbn.filter(steps, "state", memory_limit=limit), filtered)
        close(dbn.smooth(steps, "state", memory_limit=limit), smoothed)
        path = dbn.explain(steps, memory_limit=limit)
        close(path.log_joint, best)
        chosen = {name: [*own] for name, own in path.values.items() if dbn.states(name)}
        close(dbn.log_likelihood(steps | chosen), best)
    programs = [plan for plan in dbn.plans.values() if isinstance(plan, Program)]
    assert any(program.forward[:, IS_CHAIN].any() for program in programs)
    assert any(program.backward[:, IS_CHAIN].any() for program in programs)
    online = dbn.online("state")
    close([online.update({"x": cell}) for cell in cells[:20]], filtered[:20])


@pytest.mark.parametrize("seed", range(8))
def test_the_best_paths_are_those_of_the_unrolled_network(seed):
    dbn, _ = random_chain(seed)
    cells = observations(dbn, 30, seed)
    given = {f"x[{step}]": cell for step, cell in enumerate(cells) if cell is not None}
    expected = [one.log_joint for one in dbn.unroll(len(cells)).explanations(given, top=6)]
    close([path.log_joint for path in dbn.explanations({"x": cells}, top=6)], expected)


@pytest.mark.parametrize("seed", range(4))
def test_many_sequences(seed):
    dbn, seen = random_chain(seed)
    lengths = [1, 2, 2100, 1, 90, 2200, 3]
    each = [observations(dbn, length, seed) for length in lengths]
    steps = {"x": [cell for cells in each for cell in cells], "id": np.repeat(range(7), lengths)}
    totals, _, smoothed, bests = zip(*(recursions(dbn, seen, one) for one in each), strict=True)
    close([*dbn.log_likelihoods(steps, sequence="id").values()], totals)
    close(dbn.smooth(steps, "state", sequence="id"), np.vstack(smoothed))
    close(dbn.explain(steps, sequence="id").log_joint, sum(bests))


def test_an_impossible_step_spares_the_other_sequences():
    seen = {"a": [0.9, 0.2], "b": [0.1, 0.8], "c": [0, 0]}
    dbn = bn.DynamicNetwork.hmm(2, {"x": seen}, [0.5, 0.5], [[0.7, 0.3], [0.4, 0.6]])
    steps = {"x": [*"ababcab", *"abbab"], "id": [0] * 7 + [1] * 5}
    with pytest.warns(bn.BeliefnetWarning, match="step 4 "):
        found = dbn.log_likelihoods(steps, sequence="id")
    close([*found.values()], [-np.inf, recursions(dbn, seen, "abbab")[0]])
    with pytest.raises(bn.ImpossibleEvidenceError, match="step 4 "):
        dbn.explain(steps, sequence="id")
    with pytest.raises(bn.ImpossibleEvidenceError, match="step 4 "):
        dbn.smooth(steps, "state", sequence="id")


@pytest.mark.parametrize(("seed", "size"), list(enumerate([9, 16, 20, 33, 50, 27, 12, 41, 260])))
def test_states_that_fill_several_vectors(seed, size):
    dbn, seen = random_chain(seed, size)
    cells = observations(dbn, 300 if size < 100 else 40, seed)
    steps, (total, filtered, smoothed, best) = {"x": cells}, recursions(dbn, seen, cells)
    close(dbn.log_likelihood(steps), total)
    close(dbn.filter(steps, "state"), filtered)
    close(dbn.smooth(steps, "state"), smoothed)
    for path in (dbn.explain(steps), dbn.explanations(steps, 2)[0]):
        chosen = {name: [*own] for name, own in path.values.items() if dbn.states(name)}
        close([path.log_joint, dbn.log_likelihood(steps | chosen)], best)


@pytest.mark.parametrize("size", [2, 3, 6, 8, 20])
def test_expected_counts_over_many_tiles_and_blocks(size):
    dbn, seen = random_chain(4, size)
    cells = dbn.sample(9000, 1)["x"].to_list()
    total, filtered, smoothed, _ = recursions(dbn, seen, cells)
    moves, symbols = dbn.table("state"), np.array(cells)[:, None] == LABELS
    pairs = moves * (filtered[:-1].T @ (smoothed[1:] / (filtered[:-1] @ moves)))
    found, log_likelihood = dbn.engine.expected_statistics(coded(dbn, {"x": cells}))
    close(log_likelihood, total)
    for counts, truth in zip(found, [smoothed[:1], smoothed.T @ symbols, pairs], strict=True):
        close(counts, truth)


def test_the_best_paths_of_a_long_sequence_are_distinct_and_score_as_they_say():
    dbn, _ = random_chain(4)
    steps = dbn.sample(30_000).select("x").to_dict(as_series=False)
    paths = dbn.explanations(steps, 4)
    assert len({tuple(path.values["state"]) for path in paths}) == 4
    logs = [path.log_joint for path in paths]
    close([dbn.log_likelihood(steps | {"state": [*path.values["state"]]}) for path in paths], logs)
    close(logs, [path.log_joint for path in dbn.explanations(steps, 9, memory_limit=200_000)][:4])


@pytest.mark.parametrize(("seed", "is_half_seen"), [(7, False), (4, True)])
def test_a_slow_forward_pass_is_not_run_twice(seed, is_half_seen, monkeypatch):
    """It is slow in logarithms, and where steps of other kinds break up the chain."""
    dbn, _ = random_chain(seed, 3)
    steps = dbn.sample(20_000).to_dict(as_series=False)
    steps["state"] = [
        s if is_half_seen and n % 4 < 1 else None for n, s in enumerate(steps["state"])
    ]
    starts, run_block = [], sweep.Sweep._run_block

    def noting(self, start, rows):
        starts.append((self.logs, start))
        return run_block(self, start, rows)

    monkeypatch.setattr(sweep.Sweep, "_run_block", noting)
    dbn.smooth(steps, "state")
    assert len(starts) == len(set(starts))

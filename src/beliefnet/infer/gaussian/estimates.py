"""Estimated beliefs: discrete states are sampled, and the rest is exact given each sample."""

from math import inf

import numpy as np

from beliefnet.core.engine import Marginals, Normals
from beliefnet.core.errors import LimitError
from beliefnet.core.limits import check_limit
from beliefnet.core.parallel import parallel_map
from beliefnet.core.rows import Evidence
from beliefnet.core.settings import memory_bytes
from beliefnet.core.types import Codes, Floats, Indexes
from beliefnet.infer.estimates import honest_errors, normalised, pooled
from beliefnet.infer.gaussian.case import Case
from beliefnet.infer.gaussian.parts import Parts

_GUIDING_CELLS = 100_000  # observations with larger tables weight the samples instead
_BYTES_PER_NORMAL = 32


def estimate_marginals(
    parts: Parts, evidence: Evidence, targets: Indexes, samples: int, rng: np.random.Generator
) -> Marginals:
    discrete, continuous = parts.by_kind(targets)
    what = "Bytes for the samples of the continuous targets"
    size = samples * len(continuous) * _BYTES_PER_NORMAL
    check_limit(size, memory_bytes.get(), what, "Ask for fewer targets or samples.")
    case = Case(parts, evidence)
    guide, is_exact = _guide(parts, case, evidence)
    starts = parts.schema.state_starts[parts.schema.discrete[discrete], None]
    width = int(parts.schema.state_starts[-1])
    groups, group_means, group_logs = [], [], []
    for rows, logs in parts.discrete.weighted_draws(case.evidence, samples, rng, guide.extra):
        means, variances, densities, points = _conditionals(parts, case, rows.codes, continuous)
        if is_exact:
            logs, points = logs + case.constant, np.zeros(len(logs))
        else:
            _, _, counted, _ = _conditionals(parts, guide, rows.codes, continuous[:0])
            logs = logs + guide.constant + densities - np.where(counted > -inf, counted, 0.0)
        groups.append((rows.codes[discrete] + starts, means, variances, logs, points))
    most_points = max((p[logs > -inf].max(initial=0) for *_, logs, p in groups), default=0)
    shares = []
    for states, means, _, logs, points in groups:
        own, log_mean = normalised(np.where(points == most_points, logs, -inf))
        counts = np.bincount(states.ravel(), np.tile(own, len(discrete)), width)
        group_means.append(np.concatenate([counts, means @ own]))
        group_logs.append(log_mean)
        shares.append(own)
    if max(group_logs, default=-inf) == -inf:
        if groups and not is_exact:
            raise LimitError(f"None of {samples:,} samples agrees with the evidence.")
        return Marginals(-inf, np.zeros(width), {}, np.zeros(width))

    totals, errors, log_evidence = pooled(np.array(group_means), np.array(group_logs))
    probabilities = totals[:width]
    state_errors = honest_errors(probabilities, errors[:width], np.array(group_logs), samples)
    state_errors *= np.repeat(evidence.codes < 0, parts.schema.sizes[parts.schema.discrete])
    group_shares = normalised(np.array(group_logs))[0]
    weights = np.concatenate([own * share for own, share in zip(shares, group_shares, strict=True)])
    means, variances = (np.hstack([group[part] for group in groups]) for part in (1, 2))
    positions = parts.schema.continuous[continuous].tolist()
    normals = {
        at: Normals(weights, *own) for at, *own in zip(positions, means, variances, strict=True)
    }
    mean_errors = dict(zip(positions, errors[width:].tolist(), strict=True))
    return Marginals(log_evidence, probabilities, normals, state_errors, mean_errors)


def _guide(parts: Parts, case: Case, evidence: Evidence) -> tuple[Case, bool]:
    """The evidence whose tables are small enough to steer the samples, and whether that is all."""
    guide, numbers = case, evidence.numbers.copy()
    while (guide.pieces.cells > _GUIDING_CELLS).any():
        for piece in np.flatnonzero(guide.pieces.cells > _GUIDING_CELLS).tolist():
            slots = parts.system.arcs.slots[guide.pieces.nodes(piece)]
            observed = slots[~np.isnan(numbers[slots])]
            numbers[observed[len(observed) * 3 // 4 :]] = np.nan
        guide = Case(parts, Evidence(evidence.codes, numbers.copy(), evidence.likelihoods))
    return guide, guide is case


def _conditionals(parts: Parts, case: Case, codes: Codes, targets: Indexes) -> list[Floats]:
    blocks = parts.system.blocks(codes.shape[1])
    found = parallel_map(lambda block: case.conditionals(codes[:, block], targets), blocks)
    return [np.concatenate(lines, axis=-1) for lines in zip(*found, strict=True)]

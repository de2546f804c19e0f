"""Estimates and scores from the counts of categorical leaves, leaves x states."""

from math import lgamma, log

import numpy as np
from numpy.typing import NDArray

from beliefnet.kernels.compile import kernel

Floats = NDArray[np.float64]

_TINY = 1e-300  # keeps a logarithm finite where a probability has underflowed


@kernel(borrows=True, reassociate=True)
def pooled_shares(counts: Floats, prior: Floats, shares: Floats) -> int:
    """Each leaf's counts and prior as shares of their total. Returns how many totals are 0."""
    empty = 0
    for leaf in range(len(counts)):
        total = 0.0
        for state in range(counts.shape[1]):
            total += counts[leaf, state] + prior[leaf, state]
        empty += total == 0
        for state in range(counts.shape[1]):
            shares[leaf, state] = (counts[leaf, state] + prior[leaf, state]) / total
    return empty


@kernel(borrows=True)
def counts_log_likelihood(counts: Floats, probabilities: Floats) -> float:
    total = 0.0
    for leaf in range(len(counts)):
        for state in range(counts.shape[1]):
            if counts[leaf, state] > 0:
                total += counts[leaf, state] * log(max(probabilities[leaf, state], _TINY))
    return total


@kernel(borrows=True)
def best_log_likelihood(counts: Floats) -> float:
    """Under each leaf's own shares."""
    total = 0.0
    for leaf in range(len(counts)):
        cases = 0.0
        for state in range(counts.shape[1]):
            cases += counts[leaf, state]
        for state in range(counts.shape[1]):
            if counts[leaf, state] > 0:
                total += counts[leaf, state] * log(counts[leaf, state] / cases)
    return total


@kernel(borrows=True)
def dirichlet_scores(counts: Floats, priors: Floats, out: Floats) -> None:
    """The log marginal likelihood of each row of counts."""
    for leaf in range(len(out)):
        score = total = weight = 0.0
        for state in range(counts.shape[1]):
            count, prior = counts[leaf, state], max(priors[leaf, state], _TINY)
            weight += prior
            if count > 0:
                total += count
                score += lgamma(prior + count) - lgamma(prior)
        out[leaf] = score + lgamma(weight) - lgamma(weight + total)

"""Independent truth for mixed networks: one dense Gaussian for each combination of states."""

import itertools
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

import beliefnet as bn


def random_mixed_network(seed, discrete=3, continuous=5, most_regressors=3):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(2, 4, discrete)
    nodes = []
    for child in range(discrete):
        parents = rng.permutation(child)[: rng.integers(0, 3)]
        table = rng.dirichlet(np.ones(sizes[child]), tuple(sizes[parents]))
        table[(rng.random(table.shape) < 0.15) & (table < table.max(-1, keepdims=True))] = 0
        table /= table.sum(-1, keepdims=True)
        states = [f"s{k}" for k in range(sizes[child])]
        nodes.append(bn.Table(f"d{child}", states, table, [f"d{p}" for p in parents]))
    for child in range(continuous):
        parents = rng.permutation(discrete)[: rng.integers(0, 3)]
        shape = tuple(sizes[parents])
        regressors = rng.permutation(child)[: rng.integers(0, most_regressors + 1)]
        weights = {f"x{r}": rng.uniform(-1, 1, shape) for r in regressors}
        mean, sd = rng.normal(size=shape), rng.uniform(0.5, 1.5, shape)
        nodes.append(bn.Gaussian(f"x{child}", mean, sd, weights, [f"d{p}" for p in parents]))
    return bn.Network([nodes[i] for i in rng.permutation(len(nodes))])


class World(NamedTuple):
    """One combination of all the discrete states, given the evidence."""

    states: dict
    log_joint: float
    means: np.ndarray  # in the order of `continuous_names`
    covariance: np.ndarray


def continuous_names(net):
    return [name for name in net.variables if not net.states(name)]


def worlds(net, given):
    """The possible ones. The observed continuous variables must have a density."""
    discrete = [name for name in net.variables if net.states(name)]
    names = continuous_names(net)
    seen = [index for index, name in enumerate(names) if name in given]
    found = []
    for combination in itertools.product(*map(net.states, discrete)):
        states = dict(zip(discrete, combination, strict=True))
        codes = {name: net.states(name).index(state) for name, state in states.items()}
        probability = 1.0
        for name in discrete:
            probability *= net.table(name)[tuple(codes[n] for n in (*net.parents(name), name))]
            finding = given.get(name, states[name])
            is_soft = isinstance(finding, dict)
            probability *= finding.get(states[name], 0) if is_soft else finding == states[name]
        if probability == 0:
            continue
        means, covariance = _joint_gaussian(net, names, codes)
        errors = np.array([given[names[index]] for index in seen]) - means[seen]
        block = covariance[np.ix_(seen, seen)]
        gain = np.linalg.solve(block, covariance[seen]).T
        deviance = errors @ np.linalg.solve(block, errors) + np.linalg.slogdet(2 * np.pi * block)[1]
        posterior = means + gain @ errors, covariance - gain @ covariance[seen]
        found.append(World(states, np.log(probability) - deviance / 2, *posterior))
    return found


def _joint_gaussian(net, names, codes):
    intercepts, sds = np.zeros((2, len(names)))
    slopes = np.zeros((len(names), len(names)))
    for index, name in enumerate(names):
        node = net.node(name)
        leaves, leaf = node.leaves, leaf_in(node, codes)
        intercepts[index], sds[index] = leaves.intercepts[leaf], leaves.sds[leaf]
        slopes[index, [names.index(r) for r in node.regressors]] = leaves.slopes[leaf]
    effects = np.linalg.inv(np.eye(len(names)) - slopes)
    return effects @ intercepts, effects * sds**2 @ effects.T


def leaf_in(node, codes):
    return node.leaf_of(np.array([codes[p] for p in node.parents], np.int16).reshape(-1, 1))[0]


def posterior_weights(found):
    """The probability of each world, and the log of the evidence."""
    logs = np.array([world.log_joint for world in found])
    return np.exp(logs - logsumexp(logs)), logsumexp(logs)


def means_and_sds(found):
    weights = posterior_weights(found)[0]
    means = np.array([world.means for world in found])
    variances = np.array([np.diag(world.covariance) for world in found])
    mean = weights @ means
    return mean, np.sqrt(np.maximum(weights @ (variances + (means - mean) ** 2), 0))

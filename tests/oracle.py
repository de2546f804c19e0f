"""Independent truth for discrete networks: the whole joint table, by enumeration."""

import numpy as np

import beliefnet as bn


def random_network(seed, size=6, most_states=3, most_parents=3, zeros=0.2):
    """Zeros, lone nodes, and nodes and parents in any order."""
    rng = np.random.default_rng(seed)
    sizes = rng.integers(2, most_states + 1, size)
    nodes = []
    for child in range(size):
        parents = rng.permutation(child)[: rng.integers(0, most_parents + 1)]
        table = rng.dirichlet(np.ones(sizes[child]), tuple(sizes[parents]))
        table[(rng.random(table.shape) < zeros) & (table < table.max(-1, keepdims=True))] = 0
        table /= table.sum(-1, keepdims=True)
        states = [f"s{k}" for k in range(sizes[child])]
        nodes.append(bn.Table(f"v{child}", states, table, [f"v{p}" for p in parents]))
    return bn.Network([nodes[i] for i in rng.permutation(size)])


def joint_table(net, given=None):
    """P(all variables, given), with an axis for each of `net.variables`."""
    axes = {name: axis for axis, name in enumerate(net.variables)}
    operands = []
    for name in net.variables:
        operands += [net.table(name), [axes[n] for n in (*net.parents(name), name)]]
    for name, finding in (given or {}).items():
        if not isinstance(finding, dict):
            finding = dict.fromkeys(finding if isinstance(finding, set) else [finding], 1.0)
        operands += [np.array([finding.get(s, 0.0) for s in net.states(name)]), [axes[name]]]
    return np.einsum(*operands, list(axes.values()))


def marginal(net, names, given=None):
    """P(names, given), with an axis for each name."""
    table = joint_table(net, given)
    return np.einsum(table, list(range(table.ndim)), [net.variables.index(n) for n in names])

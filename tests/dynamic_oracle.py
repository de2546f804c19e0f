"""Random dynamic networks, and their answers by enumerating every setting of the blanks."""

import itertools

import numpy as np

import beliefnet as bn


def random_dynamic(seed, discrete=3, continuous=0, zeros=0.2, most_states=3):
    """Arcs anywhere inside and between slices, in any order; some nodes serve both slices."""
    rng = np.random.default_rng(seed)
    sizes = {f"d{i}": int(rng.integers(2, most_states + 1)) for i in range(discrete)}
    numbers = [f"c{i}" for i in range(continuous)]

    def some(names, most):
        return rng.permutation(names)[: rng.integers(0, most + 1)].tolist()

    def nodes(lagged):
        made, earlier = [], [f"{name}[t-1]" for name in sizes] * lagged
        for name in rng.permutation([*sizes]).tolist():
            parents = some(earlier, 3)
            table = rng.dirichlet(np.ones(sizes[name]), [sizes[p[:2]] for p in parents])
            table[(rng.random(table.shape) < zeros) & (table < table.max(-1, keepdims=True))] = 0
            table /= table.sum(-1, keepdims=True)
            made.append(bn.Table(name, [f"s{k}" for k in range(sizes[name])], table, parents))
            earlier.append(name)
        regressors = [f"{name}[t-1]" for name in numbers] * lagged
        for name in rng.permutation(numbers).tolist():
            parents = some(earlier, 2)
            shape = [sizes[p[:2]] for p in parents]
            weights = {x: rng.normal(0, 0.6, shape) for x in some(regressors, 3)}
            mean, sd = rng.normal(0, 2, shape), rng.uniform(0.5, 1.5, shape)
            made.append(bn.Gaussian(name, mean, sd, weights, parents))
            regressors.append(name)
        return made

    first, following = nodes(0), nodes(1)
    if seed % 2:
        last = following[-1].name
        if not any(last in node.all_parents for node in following):
            following.pop()
    try:
        return bn.DynamicNetwork(first, following)
    except bn.InputError:  # the shared node closed a cycle
        return random_dynamic(seed + 1001, discrete, continuous, zeros, most_states)


def with_blanks(dbn, count, seed, rates=(0, 0.4, 1)):
    """A sampled sequence as a dict of columns; each has one of the `rates` of blanks."""
    rng = np.random.default_rng(seed)
    columns = dbn.sample(count, seed).to_dict(as_series=False)
    for name, cells in columns.items():
        rate = rng.choice(rates)
        columns[name] = [None if rng.random() < rate else cell for cell in cells]
    return columns


def head(columns, count):
    return {name: cells[:count] for name, cells in columns.items()}


class Enumeration:
    """For each possible setting of the discrete cells: its log joint, and the numbers' normal."""

    def __init__(self, dbn, columns):
        self.dbn, self.count = dbn, len(next(iter(columns.values())))
        self.net = net = dbn.unroll(self.count)
        given = {f"{n}[{t}]": v for n, cells in columns.items() for t, v in enumerate(cells)}
        self.discrete = [name for name in net.variables if net.states(name)]
        self.numbers = [name for name in net.variables if not net.states(name)]
        choices = [
            range(len(net.states(name)))
            if given.get(name) is None
            else [net.states(name).index(given[name])]
            for name in self.discrete
        ]
        settings = np.array([*itertools.product(*choices)])
        self.codes = dict(zip(self.discrete, settings.T, strict=True))
        joint = np.ones(len(settings))
        for name in self.discrete:
            joint *= net.table(name)[self.cells(*net.parents(name), name)]
        self.codes = {name: codes[joint > 0] for name, codes in self.codes.items()}
        self.logs = np.log(joint[joint > 0])
        if self.numbers:
            self._condition(np.array([given.get(name) for name in self.numbers], dtype=float))
        self.log_likelihood = np.logaddexp.reduce(self.logs)
        self.weights = np.exp(self.logs - self.log_likelihood)

    def cells(self, *names):
        return tuple(self.codes[name] for name in names)

    def marginal(self, name, step):
        own = f"{name}[{step}]"
        if own in self.codes:
            return np.bincount(self.codes[own], self.weights, len(self.dbn.states(name)))
        i = self.numbers.index(own)
        mean = self.weights @ self.means[:, i]
        spreads = self.covariances[:, i, i] + (self.means[:, i] - mean) ** 2
        return np.array([mean, np.sqrt(max(self.weights @ spreads, 0))])

    def smooth(self, name):
        return np.array([self.marginal(name, step) for step in range(self.count)])

    def setting_of(self, path):
        """Which setting an explanation is."""
        matches = np.ones(len(self.logs), dtype=bool)
        for name, labels in path.values.items():
            for step, label in enumerate(labels if self.dbn.states(name) else ()):
                matches &= self.codes[f"{name}[{step}]"] == self.dbn.states(name).index(label)
        (setting,) = np.flatnonzero(matches)
        return setting

    def _condition(self, values):
        count, size = len(self.logs), len(values)
        intercepts, sds = np.empty((2, count, size))
        slopes = np.zeros((count, size, size))
        for i, node in enumerate(map(self.net.node, self.numbers)):
            leaf = node.leaf_table()[self.cells(*node.parents)]
            intercepts[:, i], sds[:, i] = node.leaves.intercepts[leaf], node.leaves.sds[leaf]
            slopes[:, i, [*map(self.numbers.index, node.regressors)]] = node.leaves.slopes[leaf]
        effects = np.linalg.inv(np.eye(size) - slopes)
        means = np.einsum("kij,kj->ki", effects, intercepts)
        covariances = (effects * sds[:, None] ** 2) @ effects.swapaxes(1, 2)
        seen = np.flatnonzero(~np.isnan(values))
        errors, inner = values[seen] - means[:, seen], covariances[:, seen[:, None], seen]
        precisions = np.linalg.inv(inner)
        gains = covariances[:, :, seen] @ precisions
        self.logs -= 0.5 * np.einsum("ki,kij,kj->k", errors, precisions, errors)
        self.logs -= 0.5 * np.linalg.slogdet(2 * np.pi * inner)[1]
        self.means = means + np.einsum("kij,kj->ki", gains, errors)
        self.covariances = covariances - gains @ covariances[:, seen]
        self.covariances[:, seen] = self.covariances[:, :, seen] = 0

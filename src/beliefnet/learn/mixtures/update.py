"""What `fit` does to a mixture: every network keeps its arcs, and is its own prior."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from beliefnet.core.rows import Rows
from beliefnet.data.cases import Cases
from beliefnet.learn.em.loop import Stopping
from beliefnet.learn.em.starts import first_estimates, without_zeros
from beliefnet.learn.mixtures.blend import Blend
from beliefnet.learn.mixtures.component import NetworkComponent
from beliefnet.learn.networks import estimable, network_of
from beliefnet.learn.prior import EXPERT_ESS
from beliefnet.learn.update import Update
from beliefnet.models.about import About
from beliefnet.models.mixture import Mixture
from beliefnet.models.network import Network


def fit_mixture(model: Mixture, cases: Cases, ess: float | None, stopping: Stopping) -> Mixture:
    """The cases have every network's variables. Each network is worth its share of `ess`."""
    ess = (model.cases_seen or EXPERT_ESS) if ess is None else ess
    weights = np.array([part.weight for part in model.parts])
    updates = [Update(part.network, cases, ess * part.weight) for part in model.parts]
    starts = [first_estimates(estimable(one.network), one.priors, cases) for one in updates]

    def blend() -> Blend:
        networks = (network_of(cases.schema, nodes) for nodes in starts)
        components = map(NetworkComponent, networks, (one.priors for one in updates))
        return Blend(list(components), weights, ess * weights)

    start = blend()
    if cases.sum(_impossible_rows, start):
        starts = [[*map(without_zeros, n, u.priors)] for n, u in zip(starts, updates, strict=True)]
        start = blend()
    run = start.fitted(cases, stopping)
    seen, training = cases.total + ess, run.training(ess=ess)
    about = replace(model.about, columns=cases.columns, cases_seen=seen, training=training)
    fitted = [one.network for one in run.model.components if isinstance(one, NetworkComponent)]
    return _rebuilt(model, zip(fitted, run.model.weights.tolist(), strict=True), about)[0]


def _impossible_rows(rows: Rows, blend: Blend) -> int:
    return int(np.isneginf(blend.memberships(rows)[1]).sum())


def _rebuilt(
    model: Mixture, fitted: Iterator[tuple[Network, float]], about: About
) -> tuple[Mixture, float]:
    """The same nesting and the same variables around new networks, and their total weight."""
    components: list[Network | Mixture] = []
    weights = []
    for old in model.components:
        new: Network | Mixture
        if isinstance(old, Mixture):
            new, weight = _rebuilt(old, fitted, about)
        else:
            network, weight = next(fitted)
            new = Network(map(network.node, old.variables), _about_only(about, old))
        components.append(new)
        weights.append(weight)
    total = sum(weights)
    shares = np.array(weights) / total if total else model.weights
    return Mixture(components, shares, _about_only(about, model)), total


def _about_only(about: About, model: Network | Mixture) -> About:
    return replace(about, columns=tuple(c for c in about.columns if c.name in model.columns))

"""Any network as a component of a mixture that is being learned."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

from beliefnet.core.moments import Statistics
from beliefnet.core.rows import Rows
from beliefnet.core.types import Floats, Structure
from beliefnet.data.cases import Cases
from beliefnet.learn.em.expectation import expected_statistics
from beliefnet.learn.estimate import Estimable, LeafPrior, estimate, leaf_priors, log_prior
from beliefnet.learn.estimate import statistics as complete_statistics
from beliefnet.learn.graphs.grow import Grown
from beliefnet.learn.networks import estimable, network_of, nodes_for, smoothing_prior, with_nodes
from beliefnet.learn.problem import Problem
from beliefnet.models.network import Network


@dataclass(frozen=True, eq=False)
class NetworkComponent:
    network: Network
    priors: Sequence[LeafPrior]

    @classmethod
    def of_tables(cls, problem: Problem, structure: Structure, cases: Cases) -> "NetworkComponent":
        """Fitted to cases without blanks; the expert's short forms wait for a step of EM."""
        nodes = nodes_for(problem, structure)
        priors = leaf_priors(problem.prior, nodes)
        own = [child for child in range(len(nodes)) if child not in problem.prior.kept]
        found = cases.sum(complete_statistics, problem.schema, [nodes[child] for child in own])
        for child, counts in zip(own, found, strict=True):
            if problem.is_prior_default:
                priors[child] = smoothing_prior(nodes[child], counts, priors[child])
            nodes[child] = estimate(nodes[child], counts, priors[child])
        return cls(network_of(problem.schema, nodes), priors)

    @classmethod
    def of_grown(cls, problem: Problem, grown: Grown) -> "NetworkComponent":
        nodes = cast(list[Estimable], grown.nodes)
        priors = [
            leaf_priors(problem.prior, [node])[0] if prior is None else prior
            for node, prior in zip(nodes, grown.priors, strict=True)
        ]
        return cls(network_of(problem.schema, nodes), priors)

    def log_likelihoods(self, rows: Rows) -> Floats:
        return self.network.engine.row_log_likelihoods(rows)

    def statistics(self, rows: Rows) -> list[Statistics]:
        cases = Cases(
            self.network.schema, [rows if rows.weights.all() else rows.take(rows.weights > 0)]
        )
        return expected_statistics(self.network, cases).statistics

    def refitted(self, statistics: list[Statistics]) -> "NetworkComponent":
        nodes = map(estimate, estimable(self.network), statistics, self.priors)
        return NetworkComponent(with_nodes(self.network, nodes), self.priors)

    def log_prior(self, statistics: list[Statistics]) -> float:
        return sum(map(log_prior, estimable(self.network), statistics, self.priors))

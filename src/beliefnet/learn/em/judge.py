"""Structures judged on the observed data: refitted by EM, then scored without the completions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import log

import numpy as np

from beliefnet.core.moments import Moments, Statistics
from beliefnet.core.types import Flags
from beliefnet.data.cases import Cases
from beliefnet.data.chunks import add
from beliefnet.learn.em.hidden import RESTARTS, best_start, hidden_flags
from beliefnet.learn.em.loop import Stopping
from beliefnet.learn.em.parameters import NetworkRun, fit_by_em
from beliefnet.learn.em.starts import first_estimates
from beliefnet.learn.estimate import (
    Estimable,
    LeafPrior,
    estimate,
    leaf_priors,
    log_likelihood,
    log_marginal,
    statistics,
)
from beliefnet.learn.networks import estimable, network_of
from beliefnet.learn.problem import Problem, arc_matrix
from beliefnet.local.partitioned import PartitionedNode
from beliefnet.local.table import Table
from beliefnet.models.network import Network

_ROUGHLY = Stopping(1e-4, 30)  # enough to compare structures
_FAIR_SHARE = 0.3
_BACKING = 0.02  # the weight of a completed case beside a real one, in a thin variable's start
_MANY_BLANKS = 0.3  # of the cases
_LEAST_COUNT = 1e-6  # EM could never leave a zero that the completions happened to give


@dataclass(frozen=True)
class Candidate:
    run: NetworkRun
    priors: Sequence[LeafPrior]
    score: float  # NaN where rows were too hard for it

    @property
    def network(self) -> Network:
        return self.run.model


class Judge:
    """Counts the EM steps that it takes, and passes an interruption on to the problem."""

    def __init__(self, problem: Problem, cases: Cases) -> None:
        self.problem, self.cases = problem, cases
        self.iterations = 0
        has_many_blanks = cases.blank_weights > _MANY_BLANKS * cases.total
        self.is_thin: Flags = has_many_blanks & ~hidden_flags(cases)

    def refit(self, start: Network, priors: Sequence[LeafPrior], stopping: Stopping) -> NetworkRun:
        run = fit_by_em(start, priors, self.cases, stopping, self.problem.seed)
        self.note(run)
        return run

    def note(self, run: NetworkRun) -> None:
        self.iterations += run.iterations
        if run.stopped_early and not self.problem.must_stop():
            self.problem.stops.append("interrupted")

    def started(self, nodes: Sequence[Estimable], stopping: Stopping = _ROUGHLY) -> Candidate:
        """From nodes that may lack numbers, with random starts for hidden variables."""
        problem, cases = self.problem, self.cases
        priors = leaf_priors(problem.prior, nodes)
        network = network_of(cases.schema, first_estimates(nodes, priors, cases))
        restarts = max(round(RESTARTS * problem.effort), 1)
        if winner := best_start(network, priors, cases, restarts, problem.deadline, problem.seed):
            self.note(winner)
            network = winner.model
        return self.candidate(network, priors, stopping)

    def candidate(
        self, start: Network, priors: Sequence[LeafPrior], stopping: Stopping = _ROUGHLY
    ) -> Candidate:
        """The gain of `stopping` is for one case."""
        stopping = replace(stopping.times(self.cases.total), deadline=self.problem.deadline)
        run = self.refit(start, priors, stopping)
        return Candidate(run, priors, self._score(run, priors))

    def better(self, current: Candidate, nodes: Sequence[Estimable], completed: Cases) -> Candidate:
        """`changed` if that beats `current`, or if rows are too hard for a score to say."""
        challenger = self.changed(current, nodes, completed)
        return current if challenger.score <= current.score else challenger

    def changed(
        self, current: Candidate, nodes: Sequence[Estimable], completed: Cases
    ) -> Candidate:
        """The network of `nodes`, refitted. Those that `current` lacks start from `completed`.

        A thin variable's starts from its real values, which the completed ones would dilute.
        """
        schema, started, priors = self.cases.schema, list(nodes), list(current.priors)
        new = {
            child: node
            for child, (node, old) in enumerate(zip(nodes, current.network.nodes, strict=True))
            if node is not old and isinstance(node, PartitionedNode)
        }
        if not new:
            return current
        found = completed.sum(statistics, schema, [*new.values()])
        thin = {child: node for child, node in new.items() if self.is_thin[child]}
        real = dict(zip(thin, self.cases.sum(statistics, schema, [*thin.values()]), strict=True))
        imagined = leaf_priors(self.problem.prior, [*new.values()])
        for (child, node), own, prior in zip(new.items(), found, imagined, strict=True):
            priors[child] = prior
            lifted = prior + _LEAST_COUNT if isinstance(prior, np.ndarray) else prior
            started[child] = estimate(
                node, add(real[child], own * _BACKING) if child in real else own, lifted
            )
        return self.candidate(network_of(schema, started), priors)

    def _score(self, run: NetworkRun, priors: Sequence[LeafPrior]) -> float:
        """BIC of the observed data, or a Cheeseman-Stutz estimate of their marginal likelihood.

        Both are the observed log-likelihood less what the score charges for the parameters.
        """
        problem, network, expected = self.problem, run.model, run.statistics
        fit = expected.log_likelihood + problem.log_structure_prior(network.structure)
        if problem.score == "bic":
            return fit - 0.5 * log(max(self.cases.total, 1.0)) * network.parameter_count
        nodes = estimable(network)
        available = self._available(dict(enumerate(nodes)))
        arcs = arc_matrix(network.structure)
        is_idle = hidden_flags(self.cases) & ~arcs.any(0) & ~arcs.any(1)  # no case bears on it
        for child in np.flatnonzero(~is_idle).tolist():
            node, prior = nodes[child], priors[child]
            # Expected counts put a little in every cell, and would pay for those no case reaches.
            if (found := available.get(child)) is None:
                fit -= self._charge(node, expected.statistics[child], prior)
            else:
                fit -= self._charge(estimate(node, found, prior), found, prior)
        return fit

    def _available(self, nodes: Mapping[int, Estimable]) -> dict[int, Statistics]:
        """Of each family observed in a fair share of its child's cases, scaled up to those."""
        whole = {child: node for child, node in nodes.items() if isinstance(node, PartitionedNode)}
        counted = self.cases.sum(statistics, self.cases.schema, [*whole.values()])
        shown = self.cases.total - self.cases.blank_weights
        available: dict[int, Statistics] = {}
        for child, found in zip(whole, counted, strict=True):
            weight = (found.weights if isinstance(found, Moments) else found).sum()
            if weight > max(_FAIR_SHARE * shown[child], 0):
                available[child] = found * (shown[child] / weight)
        return available

    def _charge(self, node: Estimable, found: Statistics, prior: LeafPrior) -> float:
        """How far the marginal likelihood of complete cases is below their fitted one."""
        scoring, problem = prior, self.problem
        if isinstance(node, Table) and isinstance(found, np.ndarray) and problem.score != "bde":
            count = 1.0 if problem.score == "k2" else problem.prior.ess / found.size
            scoring = np.full(found.shape, count)
        return log_likelihood(node, found) - log_marginal(found, scoring)

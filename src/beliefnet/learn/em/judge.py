"""Structures judged on the observed data: refitted by EM, then scored without the completions."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import log

import numpy as np

from beliefnet.core.moments import Moments, Statistics
from beliefnet.data.cases import Cases
from beliefnet.learn.em.loop import Stopping
from beliefnet.learn.em.parameters import NetworkRun, fit_by_em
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
from beliefnet.learn.problem import Problem
from beliefnet.local.partitioned import PartitionedNode
from beliefnet.local.table import Table
from beliefnet.models.network import Network

_GAIN = 1e-4  # nats a case: enough to compare structures
_MOST_STEPS = 30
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
        self.margin = _GAIN * cases.total  # a smaller gain may be EM's own unfinished work

    def refit(self, start: Network, priors: Sequence[LeafPrior], stopping: Stopping) -> NetworkRun:
        run = fit_by_em(start, priors, self.cases, stopping, self.problem.seed)
        self.note(run)
        return run

    def note(self, run: NetworkRun) -> None:
        self.iterations += run.iterations
        if run.stopped_early and not self.problem.must_stop():
            self.problem.stops.append("interrupted")

    def candidate(self, start: Network, priors: Sequence[LeafPrior]) -> Candidate:
        run = self.refit(start, priors, Stopping(self.margin, _MOST_STEPS, self.problem.deadline))
        return Candidate(run, priors, observed_score(self.problem, run, priors, self.cases.total))

    def better(self, current: Candidate, nodes: Sequence[Estimable], completed: Cases) -> Candidate:
        """`changed` if that beats `current`, or if rows are too hard for a score to say."""
        challenger = self.changed(current, nodes, completed)
        return current if challenger.score <= current.score else challenger

    def changed(
        self, current: Candidate, nodes: Sequence[Estimable], completed: Cases
    ) -> Candidate:
        """The network of `nodes`, refitted. Those that `current` lacks start from `completed`."""
        schema, started, priors = self.cases.schema, list(nodes), list(current.priors)
        new = {
            child: node
            for child, (node, old) in enumerate(zip(nodes, current.network.nodes, strict=True))
            if node is not old and isinstance(node, PartitionedNode)
        }
        if not new:
            return current
        found = completed.sum(statistics, schema, [*new.values()])
        imagined = leaf_priors(self.problem.prior, [*new.values()])
        for (child, node), own, prior in zip(new.items(), found, imagined, strict=True):
            priors[child] = prior
            lifted = prior + _LEAST_COUNT if isinstance(prior, np.ndarray) else prior
            started[child] = estimate(node, own, lifted)
        return self.candidate(network_of(schema, started), priors)


def observed_score(
    problem: Problem, run: NetworkRun, priors: Sequence[LeafPrior], total: float
) -> float:
    """BIC of the observed data, or the Cheeseman-Stutz estimate of their marginal likelihood.

    Both are the observed log-likelihood less what the same score charges the expected cases.
    """
    network, expected = run.model, run.statistics
    if problem.score == "bic":
        charge = 0.5 * log(max(total, 1.0)) * network.parameter_count
    else:
        families = zip(estimable(network), expected.statistics, priors, strict=True)
        charge = sum(
            log_likelihood(node, found)
            - log_marginal(found, _score_prior(problem, node, found, own))
            for node, found, own in families
        )
    return expected.log_likelihood - charge + problem.log_structure_prior(network.structure)


def _score_prior(
    problem: Problem, node: Estimable, found: Statistics, prior: LeafPrior
) -> LeafPrior:
    if isinstance(found, Moments) or problem.score == "bde" or not isinstance(node, Table):
        return prior
    return np.full(found.shape, 1.0 if problem.score == "k2" else problem.prior.ess / found.size)

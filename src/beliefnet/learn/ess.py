"""How much a uniform prior weighs when nobody has said: as much as the cases make likeliest."""

from dataclasses import replace

import numpy as np

from beliefnet.core.types import Floats
from beliefnet.data.cases import Cases
from beliefnet.learn.counting import count_families
from beliefnet.learn.prior import Prior
from beliefnet.learn.problem import Problem
from beliefnet.learn.scores.family import Families, own_scores
from beliefnet.learn.scores.network import NetworkScore
from beliefnet.learn.search.cache import FamilyCache
from beliefnet.learn.search.candidates import candidate_arcs
from beliefnet.learn.search.greedy import greedy_search
from beliefnet.learn.search.tree import spanning_tree

ESS_CHOICES = (1.0, 2.0, 4.0, 8.0, 16.0)
MIDDLE_ESS = 4.0
_MOSTLY_DETERMINISTIC = 3 / 8


def with_likeliest_ess(problem: Problem, cases: Cases) -> Problem:
    """The problem with the ess that has the best BDeu on a quickly found structure.

    Nearly deterministic tables get the lightest prior: a heavier one rewards splitting a row whose
    child is certain, and so adds false arcs. Cases with blanks get the middle choice, and the prior
    of continuous variables stays as it is.
    """
    if not (problem.is_prior_default and problem.local == "table" and len(problem.schema.discrete)):
        return problem
    middle = _with_ess(problem, MIDDLE_ESS)
    if cases.blank_weights.any():
        return middle
    try:
        return _with_ess(problem, _likeliest(middle, cases))
    except KeyboardInterrupt:
        problem.stops.append("interrupted")
        return middle


def _likeliest(problem: Problem, cases: Cases) -> float:
    schema, rng = problem.schema, np.random.default_rng(0)
    pilot = replace(problem, forbidden=problem.forbidden | (schema.sizes == 0))
    score = NetworkScore(pilot, cases)
    cache = FamilyCache(pilot, score)
    tree = spanning_tree(cache)
    *_, structure = greedy_search(cache.narrowed(candidate_arcs(cache, tree)), tree, rng, 0)
    families = Families.of(range(len(schema)), structure).take(schema.discrete)
    scopes = [(*structure[child], child) for child in schema.discrete.tolist()]
    if _impossible_share(cases.sum(count_families, schema, scopes)) > _MOSTLY_DETERMINISTIC:
        return ESS_CHOICES[0]
    discrete = score.discrete
    assert discrete is not None
    return max(
        ESS_CHOICES,
        key=lambda ess: own_scores(discrete.weighted(ess), families, len(schema)).sum(),
    )


def _impossible_share(tables: list[Floats]) -> float:
    """The share of a child's states that never occur in a case's row, over well-filled rows."""
    unseen = weight = 0.0
    for table in tables:
        totals = table.sum(-1)
        totals = totals * (totals >= 2 * table.shape[-1])
        unseen += ((table == 0).mean(-1) * totals).sum()
        weight += totals.sum()
    return unseen / max(weight, 1.0)


def _with_ess(problem: Problem, ess: float) -> Problem:
    prior = Prior(problem.schema, problem.prior.expert, ess)
    prior.gaussian = problem.prior.gaussian
    return replace(problem, prior=prior)

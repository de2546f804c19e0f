"""Which search runs, where it starts, and on which score."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from beliefnet.core.progress import progress
from beliefnet.core.types import Structure
from beliefnet.data.cases import Cases
from beliefnet.learn.problem import Problem, arc_matrix, structure_of
from beliefnet.learn.scores.network import NetworkScore
from beliefnet.learn.search.cache import FamilyCache
from beliefnet.learn.search.candidates import candidate_arcs
from beliefnet.learn.search.exact import check_exact_size, exact_search
from beliefnet.learn.search.greedy import greedy_search
from beliefnet.learn.search.k2 import k2_search
from beliefnet.learn.search.orders import order_search
from beliefnet.learn.search.tree import spanning_tree

# With more variables than this, inference in the expert's network gives the prior counts only of
# the families near the result.
MOST_INFERRED_VARIABLES = 64
_QUICKLY_EXACT_VARIABLES = 10


def find_structure(problem: Problem, cases: Cases, start: Structure | None = None) -> Structure:
    """The best structure found for weighted cases without blanks; `start` must obey the rules.

    The time limit and Ctrl-C end the search with the best structure so far.
    """
    problem = _with_kept_families(problem)
    if problem.search == "exact":
        check_exact_size(problem)
    if start is None and any(problem.prior.structure):
        start = structure_of(problem.expected)
    best = start or structure_of(problem.required)
    try:
        with progress("Searching for arcs") as advance:
            for structure in _search(problem, NetworkScore(problem, cases), start, advance):
                best = structure
                advance(1)
    except KeyboardInterrupt:
        problem.stops.append("interrupted")
    return best


def _search(
    problem: Problem, score: NetworkScore, start: Structure | None, advance: Callable[[int], None]
) -> Iterator[Structure]:
    rng, search = np.random.default_rng(problem.seed), problem.search
    is_wide = len(problem.schema) > MOST_INFERRED_VARIABLES
    is_rough = score.needs_inference and (is_wide or search in ("orders", "exact"))
    cache = FamilyCache(problem, score.rough() if is_rough else score)
    if search == "k2":
        for best in k2_search(cache, rng):
            if problem.stopped_early:  # the variables may still lack most of their parents
                start = start or spanning_tree(cache)
            yield best if start is None else cache.better(best, start)
        return
    if start is None or search == "tree":
        start = spanning_tree(cache)
    yield start
    if search == "exact":
        if len(start) > _QUICKLY_EXACT_VARIABLES or problem.deadline is not None:
            yield from order_search(cache, start, rng)  # an answer for a search that is cut short
        yield from exact_search(problem, score, advance)
    elif search != "tree":
        for best in (greedy_search if search == "greedy" else order_search)(cache, start, rng):
            yield best
        if is_rough and not problem.must_stop():
            precise = FamilyCache(problem, score, candidate_arcs(cache, best) if is_wide else None)
            yield from greedy_search(precise, precise.better(best, start), rng, level_steps=0)


def _with_kept_families(problem: Problem) -> Problem:
    """A short form too large for a table cannot be scored, so its parents stay as they are."""
    kept = list(problem.prior.kept)
    if not kept:
        return problem
    arcs = arc_matrix(problem.prior.structure)
    required, forbidden = problem.required.copy(), problem.forbidden.copy()
    required[:, kept], forbidden[:, kept] = arcs[:, kept], ~arcs[:, kept]
    return replace(problem, required=required, forbidden=forbidden)

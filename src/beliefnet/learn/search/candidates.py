"""The few arcs worth scoring while a search tries thousands of families near a good network."""

import numpy as np

from beliefnet.core.types import Flags, Structure
from beliefnet.learn.problem import structure_of
from beliefnet.learn.scores.family import Families
from beliefnet.learn.search.cache import FamilyCache

_BEST_ALONE = 12
_BEST_BESIDE = 4


def candidate_arcs(cache: FamilyCache, structure: Structure) -> Flags:
    """Parents x children: each variable's relatives, and its best further parents.

    Those are the best beside its required parents alone, and the best beside its present ones.
    """
    problem, count = cache.problem, len(structure)
    near = np.zeros((count + 1, count + 1), dtype=np.bool_)  # the last line takes the padding
    children, parents = Families.of(range(count), structure)
    grandparents = np.vstack([parents, np.full_like(parents[0], -1)])[parents]
    near[parents, children[:, None]] = True
    near[parents[:, :, None], parents[:, None, :]] = True
    near[grandparents, children[:, None, None]] = True
    near |= near.T
    for base, most in ((structure_of(problem.required), _BEST_ALONE), (structure, _BEST_BESIDE)):
        tails, heads, _ = cache.additions(cache.network(base), most)
        near[tails, heads] = True
    return (near[:-1, :-1] | problem.expected) & problem.allowed

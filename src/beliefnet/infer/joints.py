"""The posteriors over many small sets of variables: in one pass, or else in one for each."""

from collections.abc import Sequence
from contextlib import suppress
from math import prod

import numpy as np

from beliefnet.core.errors import LimitError
from beliefnet.core.types import Codes, Floats
from beliefnet.infer.likelihoods import end_to_end, starts_of, unpack
from beliefnet.infer.ordering import graph_of
from beliefnet.infer.plan import Question
from beliefnet.infer.product import Product
from beliefnet.infer.schedule import MOST_WORK
from beliefnet.infer.sums import sum_cases
from beliefnet.kernels.programs import SUMMED

_CELLS_PER_VARIABLE = 500  # the least that a pass costs
_PATIENCE_PER_SCOPE = 20_000  # cells; ordering a scope's variables costs as much


def joint_tables(
    product: Product, codes: Codes, scopes: Sequence[Sequence[int]]
) -> tuple[list[Floats], float]:
    """For one case (variables x 1): a table for each scope, and the log of the sum.

    Each scope joins the product as a factor of ones, whose posterior is the answer.
    """
    sizes, count = product.graph.sizes, len(scopes)
    scope_starts, variables = end_to_end(scopes)
    bounds, lengths = scope_starts.tolist(), sizes[variables].tolist()
    shapes = [lengths[bounds[at] : bounds[at + 1]] for at in range(count)]
    starts = starts_of(map(prod, shapes))
    added = graph_of(sizes, scope_starts, variables)
    together = product.with_factors(added, starts[:-1], np.ones(starts[-1]), np.ones(count))
    question, sums = Question(np.full(len(sizes), SUMMED), counted=len(product.floors)), None
    if count > 1:
        # Variables that all scopes share go last, or they would join all the scopes in one clique.
        is_shared = np.bincount(variables, minlength=len(sizes)) == count
        shared = [variable for variable in scopes[0] if is_shared[variable]]
        order = np.append(product.order[~is_shared[product.order]], np.array(shared, np.int64))
        apart = count * (
            _CELLS_PER_VARIABLE * len(sizes) + len(product.tables) + _PATIENCE_PER_SCOPE
        )
        with suppress(LimitError):
            patient = question._replace(patience=_PATIENCE_PER_SCOPE * count)
            sums = sum_cases(
                together._replace(order=order), patient, codes, most_work=min(apart, MOST_WORK)
            )
    if sums is None:
        each = together.graph._replace(owned=question.counted + np.arange(count + 1))
        sums = sum_cases(
            together._replace(graph=each), question, codes.repeat(count, axis=1), np.ones(count)
        )
    return unpack(sums.counts[len(product.tables) :], shapes, starts), sums.logs.item(0)

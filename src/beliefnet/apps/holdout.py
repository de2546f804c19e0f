"""Whether the expert and the cases together beat either alone."""

from typing import Any

import numpy as np

from beliefnet.core.rows import Rows
from beliefnet.core.types import BLANK, Indexes
from beliefnet.data.cases import Cases
from beliefnet.learn.expert import imagined_network
from beliefnet.learn.learner import learn
from beliefnet.learn.problem import Problem
from beliefnet.local.gaussian import Gaussian
from beliefnet.models.network import Network

HELD_SHARE = 0.2


def held_out_fits(problem: Problem, cases: Cases, options: dict[str, Any]) -> dict[str, float]:
    """The mean log-likelihood of a fifth of the cases, under models made without them.

    Where the expert gave numbers, all are judged on the expert's variables alone.
    """
    training, held = (cases.derive(_part, problem.seed, is_held) for is_held in (False, True))
    if not (training.total and held.total):
        return {}
    schema, expert = cases.schema, problem.prior.expert
    models, judged = {}, np.arange(len(schema))
    if expert is not None and problem.prior.informed.any():
        nodes = {node.name: node for node in imagined_network(expert, schema).nodes}
        if all(node.has_numbers for node in nodes.values()):
            # A measurement that the expert left out is not judged, so any numbers will do.
            models["The expert alone"] = Network(
                nodes.get(name) or Gaussian(name, 0, 1) for name in schema.names
            )
            judged = np.array(list(map(schema.index, expert.variables)))
    models["The cases alone"] = learn(training, **options | {"prior": None, "ess": None})
    if expert is not None:
        models["Both"] = learn(training, **options)
    return {name: held.sum(_fit, model, judged) / held.total for name, model in models.items()}


def _part(rows: Rows, seed: int, is_held: bool) -> Rows:
    """A row that stands for several cases is split case by case."""
    rng, whole = np.random.default_rng([seed, rows.start]), rows.weights.astype(np.int64)
    held = rng.binomial(whole, HELD_SHARE) + (rows.weights - whole) * (
        rng.random(len(rows)) < HELD_SHARE
    )
    own = rows.reweighted(held if is_held else rows.weights - held)
    return own.take(own.weights > 0)


def _fit(rows: Rows, model: Network, judged: Indexes) -> float:
    schema, shown = model.schema, Rows(rows.codes.copy(), rows.numbers.copy(), rows.weights)
    shown.codes[~np.isin(schema.discrete, judged)] = BLANK
    shown.numbers[~np.isin(schema.continuous, judged)] = np.nan
    return float(rows.weights @ model.engine.row_log_likelihoods(shown))

"""`fit` for a dynamic network."""

from dataclasses import replace
from typing import Any

import numpy as np

from beliefnet.data.cases import Cases
from beliefnet.data.options import ColumnOptions
from beliefnet.learn.dynamic.em import Nodes, SequenceEM, slices_of
from beliefnet.learn.dynamic.expert import typical_slices
from beliefnet.learn.dynamic.table import SequenceTable, read_sequences
from beliefnet.learn.em.loop import Stopping
from beliefnet.learn.em.starts import first_estimates
from beliefnet.learn.networks import estimable
from beliefnet.learn.update import Update
from beliefnet.local.noisy import NoisyMax
from beliefnet.models.dynamic import DynamicNetwork

_SAMPLED_STEPS = 5_000  # enough for the scales of the priors and for first estimates


def fit_dynamic(
    model: DynamicNetwork,
    source: Any,
    ess: float | None,
    sequence: str | None,
    time: str | None,
    each_step: Stopping,
    restarts: int,
    seed: int,
    options: ColumnOptions,
) -> DynamicNetwork:
    """The same arcs with new numbers; `ess` is in steps."""
    table = read_sequences(source, options, (sequence, time), model.about.columns, None, True)
    table = table.in_order(model.variables)
    em, start, worth = _posed(model, table, ess)
    raced, stopping = 0, each_step.times(len(table.steps))
    with table.sequences.naming_impossible_steps():
        winner = em.best_start(start, table.never_seen, restarts, stopping.deadline, seed)
        if winner:
            start, raced = winner.model, winner.iterations
        is_direct = not table.has_blanks and not any(isinstance(n, NoisyMax) for n in start)
        if winner and winner.stopped_early:
            run = replace(winner, objective=np.nan, converged=False)
        elif is_direct:
            run = replace(em.fit(start, Stopping(0.0, 1)), converged=True)
        else:
            run = em.fit(start, stopping)
            run = replace(run, iterations=run.iterations + raced)
    seen, training = len(table.steps) + worth, run.training(ess=worth)
    about = replace(model.about, columns=table.columns, cases_seen=seen, training=training)
    return DynamicNetwork(*slices_of(table.schema, run.model), about)


def _posed(
    model: DynamicNetwork, table: SequenceTable, ess: float | None
) -> tuple[SequenceEM, Nodes, float]:
    """EM with the model as its prior, where it starts, and the steps that the prior is worth."""
    steps, count = table.steps, len(table.schema)
    sample = np.arange(len(steps))
    if not len(steps.numbers) and all(node.has_numbers for node in model.first + model.following):
        sample = sample[:1]  # there are no scales to take, and no first estimates to make
    elif len(steps) > _SAMPLED_STEPS:
        sample = np.random.default_rng(0).integers(len(steps), size=_SAMPLED_STEPS)
    first_ess = ess
    if ess is None and model.cases_seen:  # of the steps behind the model, few were first ones
        ess, first_ess = model.cases_seen, model.cases_seen * len(steps.starts) / len(steps)
    pairs, singles = table.pairs(sample), table.singles(sample)
    later = Update(typical_slices(model, steps), pairs, ess)
    first = Update(model.first_slice, singles, first_ess)
    first_nodes, later_nodes = _started(first, singles), _started(later, pairs)
    nodes, priors = first_nodes[:count], first.priors[:count]
    for position in range(count):
        if model.first[position] is model.following[position]:
            nodes[position], priors[position] = later_nodes[position], later.priors[position]
        else:
            nodes.append(later_nodes[position])
            priors.append(later.priors[position])
    plans = model.plans if table.schema.variables == model.schema.variables else {}
    return SequenceEM(table.schema, steps, priors, plans), tuple(nodes), later.ess


def _started(update: Update, cases: Cases) -> list[Any]:
    return first_estimates(estimable(update.network), update.priors, cases)

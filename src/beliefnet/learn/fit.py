"""`fit`: the same arcs with new numbers, for every kind of model."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from time import monotonic
from typing import Any, Unpack, cast

from beliefnet.core.checks import whole_number
from beliefnet.core.errors import InputError
from beliefnet.core.settings import settings
from beliefnet.core.variable import Schema
from beliefnet.data.cases import Cases
from beliefnet.data.reading import read_cases
from beliefnet.learn.em.hidden import RESTARTS
from beliefnet.learn.em.loop import MOST_ITERATIONS, Stopping
from beliefnet.learn.estimate import Estimable
from beliefnet.learn.expert import declared_columns, needing_states
from beliefnet.learn.networks import network_of
from beliefnet.learn.options import ReadingOptions, amount, check_names, column_options
from beliefnet.learn.posing import _check_hidden as check_hidden
from beliefnet.learn.posing import hidden_columns
from beliefnet.learn.update import Update, network_of_arcs
from beliefnet.local.sketch import OpenVariable
from beliefnet.models.network import Network

TOLERANCE = 1e-9  # nats a case


def fit(
    model: Network | Iterable[tuple[str, str]],
    cases: Any,
    ess: float | None = None,
    *,
    hidden: Mapping[str, int] | None = None,
    iterations: int = MOST_ITERATIONS,
    tolerance: float = TOLERANCE,
    restarts: int = RESTARTS,
    time_limit: float | None = None,
    seed: int = 0,
    threads: int | None = None,
    **reading: Unpack[ReadingOptions],
) -> Network:
    """The same arcs with new probabilities: (N_jk + ess P(k, j)) / (N_j + ess P(j)).

    P is the distribution of `model`, or uniform if it is a list of `(parent, child)` arcs.
    `ess=0` is maximum likelihood. By default `ess` is `model.cases_seen` for a learned model, so
    that an update forgets nothing, 10 for an expert's, and 1 for arcs.

    With blanks or `hidden` variables, EM takes at most `iterations` steps, and stops when one
    gains less than `tolerance` nats a case. Hidden variables whose states the model does not yet
    tell apart get `restarts` random starts. The other options say how to read columns.
    """
    check_names(reading, [*ReadingOptions.__annotations__, *(fit.__kwdefaults__ or ()), "ess"])
    ess, limit = amount(ess, "ess"), amount(time_limit, "time_limit")
    gain = amount(tolerance, "tolerance") or 0.0
    deadline = None if limit is None else monotonic() + limit
    steps, starts = whole_number(iterations, "iterations"), whole_number(restarts, "restarts")
    seed = whole_number(seed, "seed", least=0)
    with settings(threads):
        given = model if isinstance(model, Network) else network_of_arcs(model)
        coded = _read(given, cases, hidden, reading)
        update = Update(given, coded, ess)
        stopping = Stopping(gain * coded.total, steps, deadline)
        fitted, training = update.fitted(coded, stopping, starts, seed)
    seen = coded.total + update.ess
    about = replace(update.network.about, columns=coded.columns, cases_seen=seen, training=training)
    names = dict.fromkeys(
        [*(model.variables if isinstance(model, Network) else ()), *fitted.variables]
    )
    nodes = [cast(Estimable, fitted.node(name)) for name in names]
    return network_of(Schema(node.variable for node in nodes), nodes, about)


def _read(given: Network | None, source: Any, hidden: object, reading: Mapping[str, Any]) -> Cases:
    """Columns outside the network are left out, unless it is bare arcs: then they stand alone."""
    options, unseen = column_options(reading), hidden_columns(hidden, given)
    if given is None:
        return read_cases(source, options, unseen)
    for name in options.listed("ignore"):
        if name in given.schema.positions:
            raise InputError(f"{name!r} cannot be ignored: it is a variable of the network.")
    cases = read_cases(
        source,
        options,
        [*declared_columns(given), *unseen],
        lambda discrete, measured: needing_states(given, discrete).intersection(measured),
        only_declared=not any(isinstance(variable, OpenVariable) for variable in given.schema),
    )
    check_hidden(unseen, cases)
    return cases

"""`fit`: the same arcs with new numbers, for every kind of model."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from time import monotonic
from typing import Any, Unpack, cast

from beliefnet.core.checks import whole_number
from beliefnet.core.errors import InputError, unknown_name
from beliefnet.core.settings import settings
from beliefnet.core.variable import Schema
from beliefnet.data.cases import Cases
from beliefnet.data.options import ColumnOptions
from beliefnet.data.reading import read_cases
from beliefnet.learn.arcs import Arcs, check_not_left_out
from beliefnet.learn.em.hidden import RESTARTS
from beliefnet.learn.em.loop import MOST_ITERATIONS, TOLERANCE, Stopping
from beliefnet.learn.estimate import Estimable
from beliefnet.learn.expert import declared_columns, needing_states
from beliefnet.learn.networks import network_of
from beliefnet.learn.options import ReadingOptions, amount, check_names, column_options
from beliefnet.learn.posing import check_hidden, hidden_columns
from beliefnet.learn.update import Update
from beliefnet.local.sketch import OpenVariable
from beliefnet.models.dynamic import DynamicNetwork
from beliefnet.models.mixture import Mixture
from beliefnet.models.network import Network

_GAIN_A_PARAMETER = 2e-6  # nats; its sampling error alone is worth half a nat


def fit(
    model: Network | Mixture | DynamicNetwork | Iterable[tuple[str, str]],
    cases: Any,
    ess: float | None = None,
    *,
    hidden: Mapping[str, int] | None = None,
    sequence: str | None = None,
    time: str | None = None,
    iterations: int = MOST_ITERATIONS,
    tolerance: float | None = None,
    restarts: int = RESTARTS,
    time_limit: float | None = None,
    seed: int = 0,
    threads: int | None = None,
    **reading: Unpack[ReadingOptions],
) -> Any:
    """A model of the same kind with new probabilities: (N_jk + ess P(k, j)) / (N_j + ess P(j)).

    model: P is its distribution, or uniform if it is a list of `(parent, child)` arcs.
    ess: by default `model.cases_seen` for a learned model, so that an update forgets nothing;
        10 for an expert's numbers; else 1. Zero is maximum likelihood.
    hidden: the number of states of each variable that the arcs name and no column holds.
    sequence, time: for a dynamic network, the columns that tell sequences apart and order steps.
    iterations, tolerance: with blanks, EM stops after so many steps, or when one gains at most so
        many nats a case: by default 1e-9, or more where a network has many parameters.
    restarts, seed: random starts for hidden variables whose states the model does not tell apart.
    time_limit: seconds, after which EM returns its best model so far, as it does on Ctrl-C.
    discrete, continuous, bins, states, blanks, recode, rare, names, ignore, weights, missing:
        how to read columns, where the model's saved reading does not say.
    """
    check_names(reading, [*ReadingOptions.__annotations__, *(fit.__kwdefaults__ or ()), "ess"])
    ess, limit = amount(ess, "ess"), amount(time_limit, "time_limit")
    deadline = None if limit is None else monotonic() + limit
    gain = TOLERANCE if tolerance is None else amount(tolerance, "tolerance") or 0.0
    each_case = Stopping(gain, whole_number(iterations, "iterations"), deadline)
    restarts, seed = whole_number(restarts, "restarts"), whole_number(seed, "seed", least=0)
    options = column_options(reading)
    if hidden is not None and isinstance(model, Mixture | DynamicNetwork):
        raise InputError("hidden is for arcs: a model's variables with no column are hidden as is.")
    with settings(threads):
        if isinstance(model, DynamicNetwork):
            from beliefnet.learn.dynamic import fit_dynamic

            _check_not_ignored(model.variables, options)
            return fit_dynamic(
                model, cases, ess, sequence, time, each_case, restarts, seed, options
            )
        if sequence is not None or time is not None:
            raise InputError("sequence and time are options for a dynamic network.")
        if isinstance(model, Mixture):
            return _fit_mixture(model, cases, ess, each_case, options)
        given = model if isinstance(model, Network) else Arcs(model)
        coded = _read(given, cases, hidden, options)
        update, stopping = Update(given, coded, ess), each_case.times(coded.total)
        if tolerance is None and coded.blank_weights.any():
            least = _GAIN_A_PARAMETER * min(update.network.parameter_count, coded.total)
            stopping = replace(stopping, gain=max(stopping.gain, least))
        fitted = update.fitted(coded, stopping, restarts, seed)
    return _in_order(fitted, model.variables) if isinstance(model, Network) else fitted


def _fit_mixture(
    model: Mixture, source: Any, ess: float | None, each_case: Stopping, options: ColumnOptions
) -> Mixture:
    from beliefnet.learn.mixtures.update import fit_mixture

    own = {name: column for part in model.parts for name, column in part.network.columns.items()}
    _check_not_ignored([v for part in model.parts for v in part.network.variables], options)
    cases = read_cases(source, options, [*{**own, **model.columns}.values()], only_declared=True)
    return fit_mixture(model, cases, ess, each_case.times(cases.total))


def _read(given: Network | Arcs, source: Any, hidden: object, options: ColumnOptions) -> Cases:
    """Columns outside the network are left out, unless it is bare arcs: then they stand alone."""
    unseen = hidden_columns(hidden, None if isinstance(given, Arcs) else given)
    variables = given.variables
    for column in unseen:
        if column.name not in variables:
            raise unknown_name("hidden variable", column.name, variables, "among the arcs")
    _check_not_ignored(variables, options)
    if isinstance(given, Arcs):
        cases = read_cases(
            source, options, unseen, given.needing_states, has_arcs=True, named=variables
        )
    else:
        cases = read_cases(
            source,
            options,
            [*declared_columns(given), *unseen],
            lambda discrete, measured: needing_states(given, discrete).intersection(measured),
            only_declared=not any(isinstance(variable, OpenVariable) for variable in given.schema),
            has_arcs=True,
            named=variables,
        )
    check_hidden(unseen, cases)
    check_not_left_out(variables, cases)
    return cases


def _check_not_ignored(variables: Collection[str], options: ColumnOptions) -> None:
    for name in options.listed("ignore"):
        if name in variables:
            raise InputError(f"{name!r} cannot be ignored: it is a variable of the model.")


def _in_order(network: Network, first: Sequence[str]) -> Network:
    """The same network with these variables first."""
    if network.variables[: len(first)] == first:
        return network
    names = dict.fromkeys([*first, *network.variables])
    nodes = [cast(Estimable, network.node(name)) for name in names]
    return network_of(Schema(node.variable for node in nodes), nodes, network.about)

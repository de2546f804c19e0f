"""How the outcome of observing each variable depends on a few variables of interest."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from beliefnet.core.engine import Normals
from beliefnet.core.errors import InputError
from beliefnet.core.limits import check_limit
from beliefnet.core.rows import Evidence
from beliefnet.core.text import Report, aligned
from beliefnet.core.types import Floats
from beliefnet.models.belief import ContinuousBelief
from beliefnet.models.findings import items_of
from beliefnet.models.model import Model

MAX_SITUATIONS = 20_000  # each costs one propagation
_NEGLIGIBLE = 1e-13  # of the largest value at stake: what is left of zero after rounding
_GRID_STEP, _GRID_REACH = 0.05, 6  # standard deviations
_GRID = np.arange(-240, 241)  # steps; the finest need so many to reach that far
_GRID_COMPONENTS = 16


class Ranking(Report, dict[str, float]):
    """A number for each name, largest first."""

    @classmethod
    def of(cls, values: Iterable[tuple[str, float]]) -> "Ranking":
        return cls(sorted(values, key=lambda pair: -pair[1]))

    def __str__(self) -> str:
        return aligned((name, f"{value:.6g}") for name, value in self.items())


def observing(model: Model, evidence: Evidence, states: Mapping[int, int]) -> Evidence:
    """The evidence with more variables observed; their soft findings are dropped."""
    codes = evidence.codes.copy()
    codes[model.schema.slots[list(states)]] = list(states.values())
    soft = {index: line for index, line in evidence.likelihoods.items() if index not in states}
    return replace(evidence, codes=codes, likelihoods=soft)


def outcome_tables(
    model: Model,
    evidence: Evidence,
    subjects: Sequence[int],
    situations: Floats,
    candidates: Sequence[int],
    cells: dict[int, Floats],
    payoffs: Floats | None = None,
) -> dict[int, Floats]:
    """For each candidate, P(situation, outcome | evidence) as possible situations x outcomes.

    `situations` is the joint table of `subjects`. With `payoffs`, lines of positive numbers for the
    possible situations, each table is multiplied by them. A continuous candidate's outcomes are
    narrow cells, whose edges are taken from `cells` or added to it, so that calls share them.
    """
    possible, shares = np.argwhere(situations > 0).tolist(), situations[situations > 0]
    check_limit(len(possible), MAX_SITUATIONS, "Combinations of states", "Name fewer variables.")
    if payoffs is not None and len(subjects) == 1 and len(payoffs) < len(possible):
        lines = np.zeros((len(payoffs), len(situations)))  # each is one soft finding
        lines[:, situations > 0] = payoffs / payoffs.max()
        lines *= evidence.likelihoods.get(subjects[0], 1.0)
        asked = [
            replace(evidence, likelihoods=evidence.likelihoods | {subjects[0]: line})
            for line in lines
        ]
        shares, payoffs = payoffs @ shares, None
    else:
        asked = [
            observing(model, evidence, dict(zip(subjects, codes, strict=True)))
            for codes in possible
        ]
    targets, weights = np.array(candidates, dtype=np.int64), shares[:, None]
    answers = [model.engine.marginals(one, targets) for one in asked]
    discrete = weights * np.array([answer.probabilities for answer in answers])
    tables = {}
    for index in candidates:
        if model.schema[index].is_continuous:
            beliefs = [answer.normals[index] for answer in answers]
            if index not in cells:
                cells[index] = _cell_edges(beliefs)
            below = np.array([ContinuousBelief(belief).cdf(cells[index]) for belief in beliefs])
            tables[index] = weights * np.maximum(np.diff(below, prepend=0.0, append=1.0), 0.0)
        else:
            tables[index] = discrete[:, model.schema.state_span(index)]
    return tables if payoffs is None else {index: payoffs @ one for index, one in tables.items()}


def net_of_costs(
    model: Model, values: dict[int, float], scale: float, costs: Mapping[str, float] | None
) -> Ranking:
    """Values that cannot be negative, less the cost of observing each variable."""
    prices = {}
    for name, cost in items_of(costs, "costs"):
        if not isinstance(cost, int | float | np.number) or not np.isfinite(cost):
            raise InputError(f"The cost of {name!r} must be a number, not {cost!r}.")
        prices[model.schema.index(name)] = float(cost)
    return Ranking.of(
        (model.variables[index], value * (value > _NEGLIGIBLE * scale) - prices.get(index, 0) + 0.0)
        for index, value in values.items()
    )


def _cell_edges(beliefs: Sequence[Normals]) -> Floats:
    weights, means, variances = map(np.concatenate, zip(*beliefs, strict=True))
    heaviest = np.argsort(-weights, kind="stable")[:_GRID_COMPONENTS]
    points = means[variances == 0]
    centres, sds = means[heaviest, None], np.sqrt(variances[heaviest, None])
    # Steps that are powers of two let overlapping normals share their edges.
    steps = 2 ** np.floor(np.log2(_GRID_STEP * np.where(sds > 0, sds, 1)))
    edges = centres - centres % steps + steps * _GRID
    edges = edges[np.abs(edges - centres) < _GRID_REACH * sds]
    return np.unique(np.concatenate([edges, points, np.nextafter(points, -np.inf)]))

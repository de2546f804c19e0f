"""How the outcome of observing each variable depends on a few variables of interest."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from beliefnet.core.engine import Marginals, Normals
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
_GRID = np.linspace(-6, 6, 241)  # standard deviations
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
) -> dict[int, Floats]:
    """For each candidate, P(situation, outcome | evidence) as possible situations x outcomes.

    `situations` is the joint table of `subjects`. A continuous candidate's outcomes are narrow
    cells, whose edges are taken from `cells` or added to it, so that several calls share them.
    """
    possible = np.argwhere(situations > 0).tolist()
    check_limit(len(possible), MAX_SITUATIONS, "Combinations of states", "Name fewer variables.")
    targets = np.array(candidates, dtype=np.int64)
    answers: list[Marginals] = [
        model.engine.marginals(
            observing(model, evidence, dict(zip(subjects, codes, strict=True))), targets
        )
        for codes in possible
    ]
    weights = situations[situations > 0][:, None]
    discrete = weights * np.array([answer.probabilities for answer in answers])
    tables = {}
    for index in candidates:
        if model.schema[index].is_continuous:
            beliefs = [answer.normals[index] for answer in answers]
            edges = cells.setdefault(index, _cell_edges(beliefs))
            below = np.array([ContinuousBelief(belief).cdf(edges) for belief in beliefs])
            tables[index] = weights * np.maximum(np.diff(below, prepend=0.0, append=1.0), 0.0)
        else:
            tables[index] = discrete[:, model.schema.state_span(index)]
    return tables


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
    edges = means[heaviest, None] + np.sqrt(variances[heaviest, None]) * _GRID
    points = means[variances == 0]
    return np.unique(np.concatenate([edges.ravel(), points, np.nextafter(points, -np.inf)]))

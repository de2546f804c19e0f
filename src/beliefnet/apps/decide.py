"""The best action, and what is worth finding out before taking it."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from beliefnet.apps.outcomes import Ranking, net_of_costs, outcome_tables
from beliefnet.apps.sensitivity import networks_in
from beliefnet.apps.utilities import Utilities, read_utilities
from beliefnet.core.errors import InputError
from beliefnet.core.graph import children_of, reachable
from beliefnet.core.text import Report, aligned, printable
from beliefnet.core.types import Floats
from beliefnet.models.findings import Given, items_of
from beliefnet.models.model import Model, checked_model

_SHOWN_QUESTIONS = 5


def decide(
    model: Model,
    utilities: Any,
    given: Given = None,
    *,
    costs: Mapping[str, float] | None = None,
    interventions: Mapping[str, Mapping[str, Any]] | None = None,
) -> "Decision":
    """Each action's expected utility given the evidence.

    `utilities` is a table with a column `action`, columns named for variables, and a column
    `utility`; a blank cell stands for any state. `interventions` maps an action to what it sets,
    as does a column `do` of `name=state`. `costs` are those of observing each variable.
    """
    findings = checked_model(model, "decide").findings.stated(given)
    table = read_utilities(utilities, model, dict(items_of(interventions, "interventions")))
    return Decision(model, table, findings, dict(items_of(costs, "costs")))


class Decision(Report):
    """`.best`, `.expected_utility` by action, `.value_of_information` by unobserved variable."""

    def __init__(
        self, model: Model, utilities: Utilities, given: Given, costs: Mapping[str, float]
    ) -> None:
        self._model, self._utilities, self._costs = model, utilities, costs
        self._evidence = model.findings.read(given)
        self._affected = _affected(model, utilities, given)
        net_of_costs(model, {}, 0.0, costs)  # a wrong cost is reported now, not on first use
        names = [model.variables[index] for index in utilities.subjects]
        as_it_is = model, model.joint(names, given)
        self._worlds: dict[str, tuple[Model, Floats]] = dict.fromkeys(utilities.tables, as_it_is)
        for action, settings in utilities.interventions.items():
            changed = model.do(settings)
            self._worlds[action] = changed, changed.joint(names, given)
        self.expected_utility = Ranking.of(
            (action, float(situations[situations > 0] @ utilities.of(action, situations)))
            for action, (_, situations) in self._worlds.items()
        )
        self.best = next(iter(self.expected_utility))

    @cached_property
    def value_of_information(self) -> Ranking:
        """How much observing each variable first would add to the expected utility, less its cost.

        Variables that an action changes cannot be observed first, and are left out.
        """
        model, utilities = self._model, self._utilities
        candidates = [i for i in model.unobserved(self._evidence) if i not in self._affected]
        payoffs: dict[Model, list[Floats]] = {}
        for action, (world, situations) in self._worlds.items():
            payoffs.setdefault(world, []).append(utilities.of(action, situations))
        scale = max(float(np.abs(line).max()) for lines in payoffs.values() for line in lines)
        cells: dict[int, Floats] = {}
        tables = []
        for world, situations in dict(self._worlds.values()).items():
            positive = np.array(payoffs[world]) / (scale or 1) + 2  # adding to all changes no gain
            asked = world, self._evidence, utilities.subjects, situations, candidates
            tables.append(outcome_tables(*asked, cells, positive))
        values = {}
        for index in candidates:
            by_outcome = np.concatenate([own[index] for own in tables])
            best = by_outcome[by_outcome.sum(axis=1).argmax()]
            values[index] = scale * float((by_outcome.max(axis=0) - best).sum())
        return net_of_costs(model, values, scale, self._costs)

    def to_dict(self) -> dict[str, Any]:
        return {
            "best": self.best,
            "expected_utility": dict(self.expected_utility),
            "value_of_information": dict(self.value_of_information),
        }

    def __str__(self) -> str:
        actions = aligned(((a, f"{u:.6g}") for a, u in self.expected_utility.items()), "  ")
        worthwhile = [(n, f"{v:.4g}") for n, v in self.value_of_information.items() if v > 0]
        questions = (
            "Worth observing first (gain in expected utility):\n"
            + aligned(worthwhile[:_SHOWN_QUESTIONS], "  ")
            if worthwhile
            else "No single observation is worth making first."
        )
        return f"Best action: {printable(self.best)}\nExpected utility:\n{actions}\n{questions}"


def _affected(model: Model, utilities: Utilities, given: Given) -> set[int]:
    """The variables that some action changes. Evidence comes before the action, so not on these."""
    affected: set[int] = set()
    for action, settings in utilities.interventions.items():
        what = f"The intervention of the action {action!r}"
        for network, _ in networks_in(model):
            starts = [network.schema.index(name) for name, _ in items_of(settings, what)]
            for index in reachable(children_of(network.structure), starts):
                name = network.variables[index]
                if name in (given or {}):
                    raise InputError(
                        f"The action {action!r} changes {name!r}, so {name!r} cannot be known "
                        "before deciding. Leave it out of the evidence."
                    )
                if name in model.schema.positions:
                    affected.add(model.schema.index(name))
    return affected

"""A weighted sum of networks, or of other mixtures."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np

from beliefnet.core.errors import InputError
from beliefnet.core.rows import Rows
from beliefnet.core.settings import settings
from beliefnet.core.types import Floats
from beliefnet.core.variable import Schema
from beliefnet.local.node import frozen_numbers
from beliefnet.local.table import checked_rows
from beliefnet.models.about import About
from beliefnet.models.batches import refuse_impossible_rows
from beliefnet.models.clusters import ClusterSummary
from beliefnet.models.findings import items_of
from beliefnet.models.model import Model
from beliefnet.models.network import Network

if TYPE_CHECKING:
    from beliefnet.infer.hybrid import HybridEngine
    from beliefnet.infer.mixture import MixtureEngine
    from beliefnet.infer.mixture_points import PointMixtureEngine


class Part(NamedTuple):
    """A network at any depth, its weight in the whole, and the component that holds it."""

    network: Network
    weight: float
    component: int


class Mixture(Model):
    """`components` are networks or mixtures; `weights` are equal unless given.

    The mixture's variables are those that every component has. A component's other variables are
    hidden ones of its own, and are always summed out.
    """

    def __init__(
        self,
        components: Iterable["Network | Mixture"],
        weights: Iterable[float] | None = None,
        about: About | None = None,
    ) -> None:
        self.components = tuple(components) if isinstance(components, Iterable) else ()
        if not self.components or not all(
            isinstance(component, Network | Mixture) for component in self.components
        ):
            raise InputError("A mixture is made of a list of one or more networks or mixtures.")
        count = len(self.components)
        what = "The weights of a mixture"
        numbers = frozen_numbers([1 / count] * count if weights is None else weights, what)
        if numbers.shape != (count,):
            raise InputError(f"{what} must be {count} numbers, one for each component.")
        self.weights = checked_rows(numbers, lambda _: "The list of a mixture's weights")
        schema = _shared_schema(self.components)
        if about is None:
            own = set(self.components[0].variables) - set(schema.names)
            columns = self.components[0].about.columns
            about = About(tuple(column for column in columns if column.name not in own))
        super().__init__(schema, about)

    @property
    def parts(self) -> list[Part]:
        """Every network, with nested mixtures laid flat."""
        parts = []
        for index, (component, weight) in enumerate(
            zip(self.components, self.weights, strict=True)
        ):
            inner = component.parts if isinstance(component, Mixture) else [Part(component, 1.0, 0)]
            parts += [Part(part.network, float(weight * part.weight), index) for part in inner]
        return parts

    @property
    def parameter_count(self) -> int:
        return sum(part.network.parameter_count + 1 for part in self.parts) - 1

    @cached_property
    def engine(self) -> "MixtureEngine | PointMixtureEngine":
        from beliefnet.infer.mixture import MixtureEngine
        from beliefnet.infer.mixture_points import PointMixtureEngine
        from beliefnet.infer.view import EngineView

        parts = [part for part in self.parts if part.weight > 0]
        engines = [
            network.engine
            if network.schema == self.schema
            else EngineView(self.schema, network.engine)
            for network, _, _ in parts
        ]
        weights = np.array([part.weight for part in parts])
        whole = MixtureEngine(self.schema, engines, weights, [part.component for part in parts])
        has_points = len(self.schema.continuous) and any(
            cast("HybridEngine", part.network.engine).has_points for part in parts
        )
        return PointMixtureEngine(whole) if has_points else whole

    def do(self, interventions: Mapping[str, Any]) -> "Mixture":
        pairs = items_of(interventions, "An intervention")
        read = {name: self._setting(name, value) for name, value in pairs}
        return Mixture([one.do(read) for one in self.components], self.weights, self.about)

    def membership(
        self, cases: Any, *, unknown: str = "error", threads: int | None = None
    ) -> Floats:
        """Rows x components: the probability that each row came from each component."""
        with settings(threads):
            return np.concatenate(self.records(cases, unknown).map(_chunk_memberships, self))

    def summary(self, top: int = 5, *, seed: int = 0) -> ClusterSummary:
        """For each component, the `top` variables that most set it apart from the others."""
        return ClusterSummary.of(self, top, seed)

    def _setting(self, name: str, value: Any) -> Any:
        """The value as this mixture reads it, in a form that every component reads alike."""
        index = self.schema.index(name)
        if self.schema[index].is_continuous:
            return value
        weights = self.findings.weights(index, value).tolist()
        return dict(zip(self.states(name), weights, strict=True))

    def __repr__(self) -> str:
        count, networks = len(self.components), len(self.parts)
        nested = f" ({networks} networks)" if networks > count else ""
        return f"<Mixture: {len(self.schema)} variables, {count} components{nested}>"


def _shared_schema(components: tuple[Model, ...]) -> Schema:
    shared = list(components[0].schema)
    for index, component in enumerate(components[1:], 1):
        if component.schema is components[0].schema:
            continue
        shared = [variable for variable in shared if variable.name in component.schema.positions]
        for variable in shared:
            other = component.schema.named(variable.name)
            if other != variable:
                raise InputError(
                    f"Components 0 and {index} must give {variable.name!r} the same states in the "
                    f"same order; found {variable.states} and {other.states}."
                )
    if not shared:
        raise InputError("The components of a mixture have no variable in common.")
    return components[0].schema if len(shared) == len(components[0].schema) else Schema(shared)


def _chunk_memberships(rows: Rows, mixture: Mixture) -> Floats:
    by_network, log_likelihoods = mixture.engine.row_memberships(rows)
    refuse_impossible_rows(log_likelihoods, rows.start)
    return by_network.T @ np.equal.outer(mixture.engine.owners, range(len(mixture.components)))

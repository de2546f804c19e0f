"""A model's variables and arcs, as text and as plain data."""

from typing import Any

from beliefnet.core.errors import listing
from beliefnet.core.text import Report, aligned
from beliefnet.models.dynamic import DynamicNetwork
from beliefnet.models.mixture import Mixture
from beliefnet.models.network import Network

_OPEN_MARK = "~"


class Outline(Report):
    def __init__(self, model: Any) -> None:
        self._model = model

    def to_dict(self) -> dict[str, Any]:
        model = self._model
        result: dict[str, Any] = {"kind": type(model).__name__}
        if isinstance(model, Network | Mixture | DynamicNetwork):
            result["variables"] = {variable.name: variable.states for variable in model.schema}
        if isinstance(model, Network | DynamicNetwork):
            result["arcs"] = model.arcs
        if isinstance(model, Network):
            result["undetermined"] = model.equivalence_class().undirected
        if isinstance(model, Mixture):
            result["weights"] = model.weights.tolist()
        return result

    def __str__(self) -> str:
        model = self._model
        heading = repr(model).strip("<>")
        if isinstance(model, Mixture):
            return f"{heading}\n{model.summary()}"
        if not isinstance(model, Network | DynamicNetwork):
            return heading
        open_arcs = set(model.equivalence_class().undirected if isinstance(model, Network) else ())
        lines = [("variable", "parents", "states")]
        for variable in model.schema:
            parents = ", ".join(
                _OPEN_MARK * ((parent, variable.name) in open_arcs) + parent
                for parent in model.parents(variable.name)
            )
            states = "continuous" if variable.is_continuous else listing(variable.labels)
            lines.append((variable.name, parents, states))
        legend = f"\n{_OPEN_MARK} marks an arc whose direction cases alone cannot determine."
        return f"{heading}\n{aligned(lines)}{legend if open_arcs else ''}"

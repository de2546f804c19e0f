"""The picture of each kind of model."""

from collections.abc import Sequence
from math import exp
from typing import Any

from beliefnet.core.checks import whole_number
from beliefnet.core.errors import InputError, LimitError
from beliefnet.core.limits import check_limit
from beliefnet.draw.scene import Box, Link, Scene
from beliefnet.draw.svg import Svg, render
from beliefnet.local.decision_graph import DecisionGraph
from beliefnet.models.dynamic import DynamicNetwork
from beliefnet.models.findings import Given, items_of
from beliefnet.models.mixture import Mixture
from beliefnet.models.model import Model
from beliefnet.models.network import Network
from beliefnet.models.pictures.arcs import (
    Arcs,
    common_arcs,
    neighbourhood,
    network_arcs,
)
from beliefnet.models.pictures.boxes import variable_box
from beliefnet.models.pictures.graphs import graph_scene
from beliefnet.models.slices import previous

LARGEST_WHOLE = 80  # variables; of more, a neighbourhood is shown
_NEIGHBOURS = 12
_MOST_SHOWN = 2000
_MOST_PARTS = 4


def draw(
    model: Any,
    given: Given = None,
    *,
    focus: str | None = None,
    most: int | None = None,
    strengths: Any = None,
) -> Svg:
    """SVG text for a network, mixture, dynamic network or one decision graph.

    With `focus`, or more than 80 variables, it shows the `most` variables (12) nearest to one.
    `strengths`, a table from `arc_strength`, sets the widths of a network's arcs.
    """
    if not isinstance(model, Network | Mixture | DynamicNetwork | DecisionGraph):
        raise InputError(f"There is no picture of a {type(model).__name__}.")
    if isinstance(model, Model):
        given = model.findings.stated(given)
    elif dict(items_of(given, "given")):
        raise InputError("Only the picture of a network or a mixture takes evidence.")
    if isinstance(model, DecisionGraph):
        return render([graph_scene(model)])
    names = shown_names(model, focus, most)
    if isinstance(model, DynamicNetwork):
        return render([_slices_scene(model, names)])
    whole = model_scene(model, given, names, strengths)
    return render(
        [whole, *(_part_scenes(model, given, names) if isinstance(model, Mixture) else ())]
    )


def shown_names(
    model: Network | Mixture | DynamicNetwork, focus: str | None = None, most: int | None = None
) -> list[str]:
    names = model.variables
    if focus is not None:
        model.schema.index(focus)
    elif len(names) <= whole_number(LARGEST_WHOLE if most is None else most, "most"):
        most = len(names)
    count = whole_number(_NEIGHBOURS if most is None else most, "most")
    check_limit(min(count, len(names)), _MOST_SHOWN, "Variables in a picture")
    arcs = common_arcs(model) if isinstance(model, Mixture) else model.arcs
    lagged = {previous(name): name for name in names if isinstance(model, DynamicNetwork)}
    return neighbourhood(names, ((lagged.get(a, a), b) for a, b in arcs), focus, count)


def model_scene(
    model: Network | Mixture, given: Given, names: Sequence[str], strengths: Any = None
) -> Scene:
    notes = [f"A neighbourhood: {len(names)} of {len(model.variables):,} variables."] * (
        len(names) < len(model.variables)
    )
    if isinstance(model, Mixture):
        arcs = common_arcs(model)
        notes.append("The whole mixture, with the arcs that are common in its networks.")
    else:
        arcs = network_arcs(model, names, strengths)
    if any(look.style == "open" for look in arcs.values()):
        notes.append("A hollow arrow: the cases alone allow either direction.")
    return linked(belief_boxes(model, given, names), arcs, " ".join(notes))


def belief_boxes(model: Model, given: Given, names: Sequence[str]) -> list[Box]:
    """Names alone where the model lacks numbers, or is too hard and no evidence was given."""
    beliefs: Any = {}
    given = model.findings.stated(given)
    if given or not isinstance(model, Network) or all(node.has_numbers for node in model.nodes):
        try:
            beliefs = model.query(names, given)
        except LimitError:
            if given:
                raise
    return [
        variable_box(
            model.schema.named(name),
            beliefs[name] if beliefs else None,
            "observed" if name in given else "plain",
            model.schema.index(name),
        )
        for name in names
    ]


def linked(boxes: list[Box], arcs: Arcs, caption: str = "") -> Scene:
    """The boxes, and those of the arcs that join two of them."""
    places = {box.title: place for place, box in enumerate(boxes)}
    links = [
        Link(places[parent], places[child], weight, style, f"{parent} → {child} {note}".strip())
        for (parent, child), (weight, style, note) in arcs.items()
        if parent in places and child in places
    ]
    return Scene(boxes, links, caption)


def _part_scenes(mixture: Mixture, given: Given, names: Sequence[str]) -> list[Scene]:
    """The networks that are most probable given the evidence, each with its own beliefs."""
    total = mixture.query([], given).log_evidence
    shares = [
        (
            part.weight
            * exp(part.network.engine.log_evidence(part.network.findings.read(given)) - total),
            part,
        )
        for part in mixture.parts
        if part.weight > 0
    ]
    scenes = []
    for share, part in sorted(shares, key=lambda pair: -pair[0])[:_MOST_PARTS]:
        if share > 0:
            network = part.network
            own = [*names, *(n for n in network.variables if n not in mixture.schema.positions)]
            caption = f"Component {part.component}" + ", one network" * (
                network not in mixture.components
            )
            caption += f": {part.weight:.1%} of cases" + f", {share:.1%} given the evidence" * bool(
                given
            )
            scenes.append(
                linked(belief_boxes(network, given, own), network_arcs(network, own), caption)
            )
    return scenes


def _slices_scene(model: DynamicNetwork, names: Sequence[str]) -> Scene:
    arcs = network_arcs(model.two_slices, names)
    boxes = [Box(previous(name), style="faint", column=0) for name in names]
    boxes += [Box(name, column=1) for name in names]
    return linked(boxes, arcs, "Each step, and what it takes from the step before.")

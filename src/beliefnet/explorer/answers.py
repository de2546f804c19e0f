"""The explorer's API: what each request may hold, and its answer as plain data."""

from collections.abc import Callable
from typing import Annotated, Any, TypeAlias

from msgspec import Meta, Struct

from beliefnet.apps.information import mutual_information
from beliefnet.apps.nodes import node_table
from beliefnet.apps.sensitivity import networks_in
from beliefnet.core.limits import check_limit
from beliefnet.draw.svg import render
from beliefnet.local.decision_graph import DecisionGraph
from beliefnet.models.mixture import Mixture
from beliefnet.models.network import Network
from beliefnet.models.pictures.scenes import draw, model_scene, shown_names

Served: TypeAlias = Network | Mixture
Finding: TypeAlias = str | float | bool | list[str] | dict[str, float]

MOST_EXPLANATIONS = 20
MOST_TARGET_STATES = 100  # each costs a propagation
_MOST_DRAWN_TESTS = 40


class Question(Struct, forbid_unknown_fields=True):
    """Each call reads the fields that it needs."""

    given: dict[str, Finding] = {}
    targets: list[str] | None = None
    target: str | None = None
    focus: str | None = None
    top: Annotated[int, Meta(ge=1, le=MOST_EXPLANATIONS)] = 3


def describe(model: Served, title: str) -> dict[str, Any]:
    variables = [
        {"name": one.name, "states": one.states, "kind": model.columns[one.name].kind}
        for one in model.schema
    ]
    return {
        "title": title,
        "variables": variables,
        "arcs": model.arcs if isinstance(model, Network) else [],
        "drawn_whole": len(shown_names(model)) == len(variables),
    }


def _query(model: Served, question: Question) -> Any:
    return model.query(question.targets, question.given).to_dict()


def _explanations(model: Served, question: Question) -> Any:
    found = model.explanations(question.given, question.top, question.targets)
    return {"explanations": [one.to_dict() for one in found]}


def _information(model: Served, question: Question) -> Any:
    target = question.target or ""
    check_limit(len(model.states(target)), MOST_TARGET_STATES, f"States of {target!r}")
    # Pairs, because JSON objects do not keep their order in every language.
    return {"mutual_information": [*mutual_information(model, target, question.given).items()]}


def _picture(model: Served, question: Question) -> Any:
    return {
        "svg": str(render([model_scene(model, question.given, shown_names(model, question.focus))]))
    }


def _node(model: Served, question: Question) -> Any:
    """In a mixture, of the heaviest network."""
    network, weight = max(networks_in(model), key=lambda part: part[1])
    node = network.node(question.target or "")
    is_drawn = isinstance(node, DecisionGraph) and len(node.branching.tested) <= _MOST_DRAWN_TESTS
    return node_table(node).to_dict() | {
        "weight": weight,
        "svg": str(draw(node)) if is_drawn else None,
    }


CALLS: dict[str, Callable[[Served, Question], Any]] = {
    "query": _query,
    "explanations": _explanations,
    "information": _information,
    "picture": _picture,
    "node": _node,
}

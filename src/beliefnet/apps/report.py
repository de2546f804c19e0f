"""Pages for people: what a model holds, and what learning changed."""

from typing import Any

import numpy as np

from beliefnet.apps.holdout import HELD_SHARE, held_out_fits
from beliefnet.apps.nodes import node_table
from beliefnet.core.graph import children_of, reachable
from beliefnet.data.cases import Cases
from beliefnet.draw.markup import Markup, table, tag
from beliefnet.draw.page import page, section
from beliefnet.draw.svg import render
from beliefnet.learn.compare import Arc, Comparison, compare
from beliefnet.learn.posing import pose, rules_of
from beliefnet.learn.problem import Problem
from beliefnet.learn.score import arc_gains
from beliefnet.models.network import Network
from beliefnet.models.pictures.arcs import Look, network_arcs
from beliefnet.models.pictures.scenes import belief_boxes, draw, linked, shown_names

_MOST_ROWS = 200
_MOST_MOVES = 12
_MOST_HELD_BACK = 15
_MOST_TRIED = 3000  # forbidden arcs


def model_page(model: Any, picture: Markup, title: str) -> str:
    """A picture, with the numbers of a network below it."""
    details = [
        tag("details", tag("summary", node.name), table(own.header, own.rows), tag("p", own.remark))
        for node in (model.nodes[:_MOST_ROWS] if isinstance(model, Network) else ())
        for own in [node_table(node)]
    ]
    numbers = [section("Numbers", "Each variable's distribution given its parents.", *details)]
    return page(title, tag("p", repr(model).strip("<>")), picture, *numbers[: bool(details)])


def learning_report(network: Network, cases: Any, **options: Any) -> str:
    """An HTML page on `network`, which `learn(cases, **options)` returned."""
    problem, coded = pose(cases, **options)
    expert = problem.prior.expert
    changes = None if expert is None else compare(expert, network)
    counts = (
        f"{coded.total:,.0f} cases, {len(network.variables)} variables, {len(network.arcs)} arcs."
    )
    worth = f" The expert's network counted as {problem.prior.ess:g} cases." * bool(expert)
    return page(
        "What the cases changed" if changes else "What the cases showed",
        tag("p", counts + worth),
        _picture(network, changes) if changes else draw(network),
        _arcs(network, changes, problem, coded),
        *([_moves(changes)] if changes and changes.moved else []),
        _held_back(network, problem, coded, options),
        _fits(problem, coded, options),
        section(
            "How each column was read",
            "Later tables and findings are read in the same way.",
            table(["Column", "Read as", "States and reasons"], network.columns.rows()),
        ),
    )


def _kinds(changes: Comparison) -> dict[Arc, str]:
    kinds = ("added", "removed", "reversed")
    return {arc: kind for kind in kinds for arc in getattr(changes, kind)}


def _picture(network: Network, changes: Comparison) -> Markup:
    names = shown_names(network)
    arcs = network_arcs(network, names) | {
        arc: Look(0.5, k, k) for arc, k in _kinds(changes).items()
    }
    caption = "Green: added. Red and dashed: removed. Purple: reversed."
    return render([linked(belief_boxes(network, None, names), arcs, caption)])


def _arcs(network: Network, changes: Comparison | None, problem: Problem, cases: Cases) -> Markup:
    kinds = _kinds(changes) if changes else dict.fromkeys(network.arcs, "added")
    known = [arc for arc in kinds if set(arc) <= set(cases.schema.names)]
    pairs = [(cases.schema.index(parent), cases.schema.index(child)) for parent, child in known]
    gains = arc_gains(problem, cases, network.structure, pairs)
    undetermined = set(network.equivalence_class().undirected)
    rows = [
        (
            " → ".join(arc),
            kinds[arc],
            f"{gain:+,.1f}",
            "either direction fits" * (arc in undetermined),
        )
        for gain, arc in sorted(zip(gains, known, strict=True), key=lambda pair: -abs(pair[0]))
    ]
    explanation = (
        "The weight of evidence is the log score with the arc less that without it: "
        "beyond ±3 is strong, and beyond ±5 very strong."
    )
    if not rows:
        return section("Arcs", "No arc was added, removed or reversed.")
    more = f" The {_MOST_ROWS} weightiest of {len(rows):,}." * (len(rows) > _MOST_ROWS)
    header = ["Arc", "Change", "Weight of evidence", ""]
    return section("Arcs", explanation + more, table(header, rows[:_MOST_ROWS]))


def _moves(changes: Comparison) -> Markup:
    rows = ((move.subject, *move.texts) for move in changes.moved[:_MOST_MOVES])
    return section(
        "The probabilities that moved most",
        "For each variable, the number that moved most, counting how often its case arises.",
        table(["", "Expert", "Now"], rows),
    )


def _held_back(network: Network, problem: Problem, cases: Cases, options: dict[str, Any]) -> Markup:
    """Single arcs that the cases would add or remove if the rules let them."""
    rules, schema, structure = (
        rules_of(options.get("rules"), options),
        cases.schema,
        network.structure,
    )
    children = children_of(structure)
    reasons: dict[tuple[int, int], str] = {}
    for child, name in enumerate(schema.names):
        is_full = rules.max_parents is not None and len(structure[child]) >= rules.max_parents
        barred = problem.forbidden[:, child] | is_full
        barred[[*reachable(children, [child]), *structure[child]]] = False
        barred &= (schema.sizes > 0) | schema[child].is_continuous
        for parent in np.flatnonzero(barred | problem.required[:, child]).tolist():
            rule = rules.covering(schema.names[parent], name, bool(problem.required[parent, child]))
            if len(reasons) < _MOST_TRIED and (rule or is_full):
                reasons[parent, child] = rule.text if rule else f"max_parents {rules.max_parents}"
    gains = arc_gains(problem, cases, structure, list(reasons)) if reasons else np.empty(0)
    price = -np.log(problem.kappa)
    against = [
        (gain, arc)
        for gain, arc in zip(gains, reasons, strict=True)
        if np.isfinite(gain) and (gain < 0 if problem.required[arc] else gain > price)
    ]
    rows = [
        (
            f"{schema.names[a]} → {schema.names[b]}",
            "held back" if gain > 0 else "kept",
            f"{gain:+,.1f}",
            reasons[a, b],
        )
        for gain, (a, b) in sorted(against, key=lambda pair: -abs(pair[0]))[:_MOST_HELD_BACK]
    ]
    heading = "Where the rules overruled the cases"
    if not rows:
        return section(heading, "No rule held back an arc that the cases favour.")
    explanation = "Arcs that the cases alone would add or remove, with the rest as it is."
    return section(heading, explanation, table(["Arc", "", "Weight of evidence", "Rule"], rows))


def _fits(problem: Problem, cases: Cases, options: dict[str, Any]) -> Markup:
    fits = held_out_fits(problem, cases, options)
    return section(
        "Fit to cases that were held out",
        f"Each model was made again without {HELD_SHARE:.0%} of the cases, and judged on those. "
        "Higher is better.",
        table(
            ["Model", "Log-likelihood a case"], ((name, f"{fit:.4f}") for name, fit in fits.items())
        ),
    )

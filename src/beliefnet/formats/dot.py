"""Graphviz DOT: the variables and arcs alone."""

from collections.abc import Iterator

from beliefnet.core.text import printable
from beliefnet.formats.scanner import quoted
from beliefnet.formats.writable import as_network
from beliefnet.models.dynamic import DynamicNetwork


def write(model: object) -> Iterator[str]:
    network = as_network(model.two_slices if isinstance(model, DynamicNetwork) else model, "DOT")
    yield "digraph {"
    for variable in network.schema:
        shape = "ellipse, peripheries=2" if variable.is_continuous else "ellipse"
        text = quoted(printable(variable.name).replace("&", "&amp;"))  # labels may hold entities
        yield f"  {_identity(variable.name)} [label={text}, shape={shape}];"
    for parent, child in network.arcs:
        yield f"  {_identity(parent)} -> {_identity(child)};"
    yield "}"


def _identity(name: str) -> str:
    return quoted(name).replace("\0", "\\0")

"""The free-form `key = value` properties of BIF, XMLBIF and DSC."""

import re
from collections.abc import Iterable

from beliefnet.formats.builder import NetworkBuilder
from beliefnet.formats.numbers import NUMBER
from beliefnet.formats.scanner import unquoted
from beliefnet.formats.spelling import Properties, Spelled

_COORDINATE = rf"([-+]?{NUMBER})"
_POINT = re.compile(rf"\s*+\(\s*+{_COORDINATE}[\s,]++{_COORDINATE}\s*+\)\s*+")


def read_point(text: str) -> tuple[float, float] | None:
    """A position such as "(12, 40)". One that cannot be read only costs the layout."""
    match = _POINT.fullmatch(text)
    point = (float(match[1]), float(match[2])) if match else None
    return point if point and max(map(abs, point)) < 1e9 else None


def written_point(point: tuple[float, float], separator: str = ", ") -> str:
    """Editors place nodes on whole pixels."""
    return f"({round(point[0])}{separator}{round(point[1])})"


def read_properties(texts: Iterable[str]) -> Properties:
    """JavaBayes quotes the whole of `key = value`; others quote only the value, or nothing."""
    pairs = (unquoted(text.strip()).partition("=") for text in texts)
    return {key.strip(): unquoted(value.strip()) for key, _, value in pairs}


def annotate(builder: NetworkBuilder, name: str, found: Properties) -> None:
    if found:
        title = found.get("title") or found.get("label") or found.get("description", "")
        builder.annotate(name, title, found.get("notes", ""), read_point(found.get("position", "")))
        builder.keep_properties(name, found)


def written_properties(spelled: Spelled, name: str) -> Properties:
    annotation = spelled.annotation(name)
    position = written_point(annotation.position) if annotation.position else ""
    shown = {"title": annotation.title, "notes": annotation.notes, "position": position}
    return {key: text for key, text in shown.items() if text} | spelled.properties[name]

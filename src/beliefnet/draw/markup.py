"""SVG and HTML elements. Plain strings are always escaped, so users' text stays text."""

from collections.abc import Iterable, Sequence
from html import escape

from beliefnet.core.text import printable


class Markup(str):
    """Text that is already markup."""

    __slots__ = ()


def tag(name: str, /, *content: object, **attributes: object) -> Markup:
    """In attribute names `_` stands for `-`, and a last one is dropped. `None` leaves one out."""
    spelled = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{_escaped(value)}"'
        for key, value in attributes.items()
        if value is not None
    )
    return Markup(f"<{name}{spelled}>{''.join(map(_escaped, content))}</{name}>")


def table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> Markup:
    return tag(
        "table",
        tag("tr", *(tag("th", cell) for cell in header)),
        *(tag("tr", *(tag("td", cell) for cell in row)) for row in rows),
    )


def _escaped(value: object) -> str:
    if isinstance(value, Markup):
        return value
    return f"{value:.1f}" if isinstance(value, float) else escape(printable(str(value)))

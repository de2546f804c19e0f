"""Plain-text tables for terminals and notebooks."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape


def printable(text: str) -> str:
    """Users' text with control characters spelled out, so that it cannot drive a terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def aligned(rows: Iterable[Sequence[object]], indent: str = "") -> str:
    """Rows of equal length as lines, with their columns lined up."""
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join((indent + "  ".join(map(str.ljust, row, widths))).rstrip() for row in cells)


def probability_text(probability: float) -> str:
    """Four decimals, but a small probability never reads as zero."""
    return f"{probability:.1e}" if 0 < probability < 5e-5 else f"{probability:.4f}"


def conditional_text(name: str, state: str, given: Mapping[str, str]) -> str:
    """Such as "P(Fever=yes | Flu=no)"."""
    condition = ", ".join(f"{parent}={value}" for parent, value in given.items())
    return f"P({name}={state}{' | ' if given else ''}{condition})"


class Report:
    """A result that prints as readable text, also as a notebook cell's value."""

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return f"<pre>{escape(str(self))}</pre>"

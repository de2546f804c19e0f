"""What a picture shows, before it is laid out. Sizes are in pixels."""

from dataclasses import dataclass, field
from typing import NamedTuple

TITLE_HEIGHT = 26
ROW_HEIGHT = 18
CURVE_HEIGHT = 36
PADDING = 9
BAR_WIDTH = 56
NUMBER_WIDTH = 44
WIDEST_LINE = 230
WIDEST_LABEL = 130
_BOLD = 1.1


class Bar(NamedTuple):
    label: str
    value: float | None  # None: the label alone
    state: int | None = None


@dataclass(frozen=True)
class Box:
    """`variable` is a position in the model, by which a page can tell what was clicked."""

    title: str
    bars: tuple[Bar, ...] = ()
    curve: tuple[float, ...] = ()  # heights from 0 to 1, left to right
    lines: tuple[str, ...] = ()
    style: str = "plain"  # or "observed", "faint", "label"
    variable: int | None = None
    label_room: float = 0  # kept free, so that the size does not change with the evidence
    column: int | None = None  # boxes of one column stand one below another

    @property
    def width(self) -> int:
        widths = [min(text_width(self.title), WIDEST_LINE) * _BOLD]
        widths += [min(text_width(line), WIDEST_LINE) for line in self.lines]
        if self.label_room:
            widths.append(min(self.label_room, WIDEST_LABEL) + BAR_WIDTH + NUMBER_WIDTH)
        return round(max(widths)) + 2 * PADDING + 6

    @property
    def height(self) -> int:
        body = ROW_HEIGHT * (len(self.bars) + len(self.lines)) + CURVE_HEIGHT * bool(self.curve)
        return TITLE_HEIGHT + body + PADDING * bool(body)


class Link(NamedTuple):
    source: int
    target: int
    weight: float = 0.3  # from 0 to 1
    style: str = "plain"  # or "open" (either direction), "line", "added", "removed", "reversed"
    note: str = ""


@dataclass(frozen=True)
class Scene:
    boxes: list[Box] = field(default_factory=list)
    links: list[Link] = field(default_factory=list)
    caption: str = ""


def text_width(text: str) -> float:
    """A little more than it takes in a 12-pixel sans-serif font."""
    return sum(12 if c >= "\u2e80" else 9 if c.isupper() or c in "mw%" else 6.6 for c in text)

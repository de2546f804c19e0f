"""What a picture shows, before it is laid out. Sizes are in pixels."""

from dataclasses import dataclass, field
from typing import NamedTuple

TITLE_HEIGHT = 26
ROW_HEIGHT = 18
CURVE_HEIGHT = 36
PADDING = 9
BAR_WIDTH = 56
NUMBER_WIDTH = 44
LONGEST_TITLE = 32  # characters
LONGEST_LABEL = 18
_CHARACTER_WIDTH = 6.9
_BOLD = 1.2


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
    label_length: int = 0  # room to keep, so that the size does not change with the evidence
    column: int | None = None  # boxes of one column are kept together

    @property
    def width(self) -> int:
        widths = [min(text_length(self.title), LONGEST_TITLE) * _CHARACTER_WIDTH * _BOLD]
        longest = max([self.label_length, *(text_length(bar.label) for bar in self.bars)])
        if longest:
            widths.append(min(longest, LONGEST_LABEL) * _CHARACTER_WIDTH + BAR_WIDTH + NUMBER_WIDTH)
        widths += [min(text_length(line), LONGEST_TITLE) * _CHARACTER_WIDTH for line in self.lines]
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


def text_length(text: str) -> int:
    """In narrow characters; those of East Asian scripts take two."""
    return sum(1 + (character >= "\u2e80") for character in text)

"""Scenes as SVG. It needs no style sheet, so any viewer shows it alike."""

from collections.abc import Iterator, Sequence
from math import hypot

from beliefnet.draw.layout import Point, lay_out
from beliefnet.draw.markup import Markup, tag
from beliefnet.draw.scene import (
    BAR_WIDTH,
    CURVE_HEIGHT,
    NUMBER_WIDTH,
    PADDING,
    ROW_HEIGHT,
    TITLE_HEIGHT,
    WIDEST_LABEL,
    WIDEST_LINE,
    Bar,
    Box,
    Link,
    Scene,
    text_width,
)

_MARGIN = 14
_CAPTION_HEIGHT = 30
_ARROW = 10.0
_INK, _SOFT_INK, _TRACK = "#1c2733", "#55626f", "#e8edf2"
_BOX_COLOURS = {  # border, heading, bars
    "plain": ("#b5c1cd", "#eef3f8", "#3b7dbf"),
    "observed": ("#c2730a", "#ffe7c2", "#d9820f"),
    "faint": ("#cdd4db", "#f6f7f8", "#9aa7b4"),
    "label": ("none", "#ffffff", "none"),
}
_LINK_COLOURS = {"added": "#17854b", "removed": "#c93b3b", "reversed": "#8a4fc9"}
_LINK_COLOUR = "#6f7f90"


class Svg(Markup):
    """SVG text, which a notebook shows as a picture."""

    __slots__ = ()

    def _repr_svg_(self) -> str:
        return str(self)


def render(scenes: Sequence[Scene]) -> Svg:
    """The scenes one below the other."""
    parts, width, top = [], 0.0, float(_MARGIN)
    for scene in scenes:
        layout = lay_out(scene)
        if scene.caption:
            parts.append(tag("text", scene.caption, x=_MARGIN, y=top + 12, fill=_SOFT_INK))
            top += _CAPTION_HEIGHT
        links = (_link(link, layout.paths[link.source, link.target]) for link in scene.links)
        boxes = (_box(box, layout.centres[number]) for number, box in enumerate(scene.boxes))
        parts.append(tag("g", *links, *boxes, transform=f"translate({_MARGIN} {top:.1f})"))
        width = max(width, layout.width, text_width(scene.caption))
        top += layout.height + 2 * _MARGIN
    width, height = round(width + 2 * _MARGIN), round(top - _MARGIN)
    return Svg(
        tag(
            "svg",
            tag("rect", width=width, height=height, fill="#ffffff", class_="paper"),
            *parts,
            xmlns="http://www.w3.org/2000/svg",
            viewBox=f"0 0 {width} {height}",
            width=width,
            height=height,
            fill=_INK,
            font_family="Helvetica, Arial, sans-serif",
            font_size=12,
        )
    )


def _link(link: Link, points: list[Point]) -> Markup:
    colour = _LINK_COLOURS.get(link.style, _LINK_COLOUR)
    parts = [
        tag(
            "path",
            d=f"M{_spelled(points[:1])} C{_spelled(points[1:])}",
            fill="none",
            stroke_width=0.8 + 3 * link.weight,
            stroke_dasharray="6 4" if link.style == "removed" else None,
        )
    ]
    if link.style != "line":
        x, y = points[-1]
        before = next((point for point in reversed(points) if point != (x, y)), (x, y - 1))
        length = hypot(x - before[0], y - before[1])
        dx, dy = _ARROW * (x - before[0]) / length, _ARROW * (y - before[1]) / length
        wing = 0.36 + 0.16 * link.weight
        head = [(x + dx, y + dy), (x - wing * dy, y + wing * dx), (x + wing * dy, y - wing * dx)]
        fill = "#ffffff" if link.style == "open" else colour
        parts.append(tag("polygon", points=_spelled(head), fill=fill))
    return tag("g", tag("title", link.note), *parts, stroke=colour, class_=f"arc {link.style}")


def _box(box: Box, centre: Point) -> Markup:
    border, heading, colour = _BOX_COLOURS[box.style]
    width, height = box.width, box.height
    is_label = box.style == "label"
    title = tag(
        "g",
        tag("title", box.title),
        tag("rect", width=width, height=TITLE_HEIGHT, rx=6, fill=heading),
        tag(
            "text",
            _shortened(box.title, WIDEST_LINE),
            x=width / 2,
            y=17,
            text_anchor="middle",
            font_weight=None if is_label else "bold",
        ),
        class_="name",
    )
    return tag(
        "g",
        tag("rect", width=width, height=height, rx=6, fill="#ffffff"),
        title,
        *_body(box, width, colour),
        tag("rect", width=width, height=height, rx=6, fill="none", stroke=border, class_="frame"),
        transform=f"translate({centre[0] - width / 2:.1f} {centre[1] - height / 2:.1f})",
        class_=f"node {box.style}",
        data_variable=box.variable,
    )


def _body(box: Box, width: int, colour: str) -> Iterator[Markup]:
    top = TITLE_HEIGHT + PADDING // 2
    if box.curve:
        floor, step = top + CURVE_HEIGHT - 2, (width - 2 * PADDING) / (len(box.curve) - 1)
        outline = [
            (PADDING + i * step, floor - h * (CURVE_HEIGHT - 6)) for i, h in enumerate(box.curve)
        ]
        corners = [(width - PADDING, floor), (PADDING, floor)]
        points = _spelled([*outline, *corners])
        yield tag("polygon", points=points, fill=colour, fill_opacity="0.35", stroke=colour)
        top += CURVE_HEIGHT
    for bar in box.bars:
        yield _bar(bar, top, width, colour)
        top += ROW_HEIGHT
    for line in box.lines:
        text = _shortened(line, WIDEST_LINE)
        yield tag("text", text, x=width / 2, y=top + 13, text_anchor="middle", fill=_SOFT_INK)
        top += ROW_HEIGHT


def _bar(bar: Bar, top: int, width: int, colour: str) -> Markup:
    parts = [
        tag("title", bar.label),
        tag("rect", x=2, y=top, width=width - 4, height=ROW_HEIGHT, rx=3, fill="#ffffff"),
        tag("text", _shortened(bar.label, WIDEST_LABEL), x=PADDING, y=top + 13),
    ]
    if bar.value is not None:
        place = {
            "x": width - PADDING - NUMBER_WIDTH - BAR_WIDTH,
            "y": top + 4,
            "height": 10,
            "rx": 2,
        }
        parts += [
            tag("rect", width=BAR_WIDTH, fill=_TRACK, **place),
            tag("rect", width=BAR_WIDTH * bar.value, fill=colour, **place),
            tag("text", _percent(bar.value), x=width - PADDING, y=top + 13, text_anchor="end"),
        ]
    return tag("g", *parts, class_="state", data_state=bar.state)


def _percent(value: float) -> str:
    """Only what is certain reads as 0% or 100%."""
    if value <= 0 or value >= 1 - 1e-12:
        return f"{value:.0%}"
    return "<0.1%" if value < 0.0005 else ">99.9%" if value > 0.9995 else f"{value:.1%}"


def _shortened(text: str, widest: int) -> str:
    if text_width(text) <= widest:
        return text
    text = text[:widest]
    while text_width(text + "m") > widest:
        text = text[:-1]
    return text + "…"


def _spelled(points: Sequence[Point]) -> str:
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in points)

"""XML with line numbers and bounded size, in which no entity is expanded or fetched."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from beliefnet.core.errors import BeliefnetError
from beliefnet.core.limits import check_limit
from beliefnet.formats.limits import MAX_NESTING, MAX_XML_ELEMENTS
from beliefnet.formats.lines import LineError

DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>'
FORBIDDEN = r"\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff"  # in XML 1.0, or changed when read

_ESCAPES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "\n": "&#10;"})
_SPECIAL = re.compile('[&<>"\n]')
_SPACE = " \t\n\r"


def texts(element: Element, tag: str) -> list[str]:
    """Of the children with that tag."""
    return [(child.text or "").strip(_SPACE) for child in element.findall(tag)]


def text_of(element: Element, tag: str) -> str:
    """Of the first such child; empty without one."""
    return element.findtext(tag, "").strip(_SPACE)


def only(element: Element, tag: str) -> Element:
    if len(found := element.findall(tag)) != 1:
        needs = f"<{element.tag}> needs one <{tag}>".lower()
        raise LineError(element, f"{needs}, and has {len(found)}.")
    return found[0]


def only_text(element: Element, tag: str) -> str:
    return (only(element, tag).text or "").strip(_SPACE)


def attribute(element: Element, name: str) -> str:
    if (value := element.get(name)) is None:
        raise LineError(element, f"<{element.tag}> lacks the attribute {name!r}.")
    return value


@contextmanager
def parsed(data: bytes, root_tag: str, fold: Callable[[str], str]) -> Iterator[Element]:
    """The root, with all tags in `fold`'s letter case. In the block, an element is a `Place`."""
    root = _tree(data, fold)
    try:
        if root.tag != root_tag:
            found = f"the root <{root_tag}>, found <{root.tag}>".lower()
            raise LineError(root, f"Expected {found}.")
        yield root
    except LineError as error:
        if isinstance(error.line, Element):
            error.line = _lines(data)[list(root.iter()).index(error.line)]
        raise


def _tree(data: bytes, fold: Callable[[str], str]) -> Element:
    """Built with no call to Python. Where a limit may be passed, `_lines` looks closely."""
    if len(data) > MAX_XML_ELEMENTS and data.count(b"<") > MAX_XML_ELEMENTS:
        _lines(data)
    parser, builder = expat.ParserCreate(), TreeBuilder()
    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
    parser.CharacterDataHandler = builder.data
    try:
        _run(parser, data)
    except LineError:
        _lines(data)
        raise
    root = builder.close()
    level = [root]
    for _ in range(MAX_NESTING - 1):
        if not (level := [child for parent in level for child in parent[:] if len(child)]):
            break
    else:
        _lines(data)
    if (names := "".join(filter(None, parser.intern))) != fold(names):
        for element in root.iter():
            element.tag = fold(element.tag)
    return root


def _lines(data: bytes) -> list[int]:
    """The line of each element, in the order of the file. Checks the limits."""
    parser, lines, depth = expat.ParserCreate(), [], 0

    def start(*_: object) -> None:
        nonlocal depth
        depth += 1
        lines.append(parser.CurrentLineNumber)
        check_limit(depth, MAX_NESTING, "Levels of nesting")
        check_limit(len(lines), MAX_XML_ELEMENTS, "XML elements (or more)")

    def end(_: str) -> None:
        nonlocal depth
        depth -= 1

    parser.StartElementHandler, parser.EndElementHandler = start, end
    _run(parser, data)
    return lines


def _run(parser: expat.XMLParserType, data: bytes) -> None:
    def refuse_entity(name: str, *_: object) -> None:
        raise LineError(parser.CurrentLineNumber, f"The XML entity {name!r} is not expanded.")

    parser.specified_attributes = True
    parser.EntityDeclHandler = parser.SkippedEntityHandler = refuse_entity
    try:
        parser.Parse(data, True)
    except BeliefnetError as error:
        raise LineError(parser.CurrentLineNumber, error) from None
    except expat.ExpatError as error:
        hint = ' The <?XML line must be <?xml version="1.0"?>.' if data.startswith(b"<?XML") else ""
        reason = expat.ErrorString(error.code)
        raise LineError(error.lineno, f"Malformed XML: {reason}.{hint}") from None
    except (LookupError, ValueError) as error:
        raise LineError(1, f"The XML's encoding cannot be read ({error}). Use UTF-8.") from None
    finally:
        parser.EntityDeclHandler = parser.SkippedEntityHandler = None  # a cycle would keep the tree


def plain_text(text: str) -> str:
    return re.sub(f"[{FORBIDDEN}]", " ", text).strip()


def escaped(text: str) -> str:
    return text.translate(_ESCAPES) if _SPECIAL.search(text) else text


def tagged(tag: str, text: str) -> str:
    return f"<{tag}>{escaped(text)}</{tag}>"


def all_tagged(tag: str, items: Sequence[str]) -> str:
    """An indented line for each."""
    if _SPECIAL.search("".join(items)):
        items = list(map(escaped, items))
    return f"  <{tag}>" + f"</{tag}>\n  <{tag}>".join(items) + f"</{tag}>\n" if items else ""

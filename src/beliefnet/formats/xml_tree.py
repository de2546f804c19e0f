"""XML with line numbers and bounded size, in which no entity is expanded or fetched."""

import re
from dataclasses import dataclass
from xml.parsers import expat

from beliefnet.core.errors import BeliefnetError
from beliefnet.core.limits import check_limit
from beliefnet.formats.limits import MAX_NESTING, MAX_XML_ELEMENTS
from beliefnet.formats.lines import LineError

DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>'
FORBIDDEN = r"\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff"  # in XML 1.0, or changed when read

_ESCAPES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "\n": "&#10;"})


@dataclass(slots=True)
class Element:
    tag: str  # in lower case
    attributes: dict[str, str]
    line: int
    children: list["Element"]
    text: str = ""  # of an element without children, stripped

    def all(self, tag: str) -> list["Element"]:
        return [child for child in self.children if child.tag == tag]

    def texts(self, tag: str) -> list[str]:
        return [child.text for child in self.children if child.tag == tag]

    def text_of(self, tag: str) -> str:
        """Of the first such child; empty without one."""
        for child in self.children:
            if child.tag == tag:
                return child.text
        return ""

    def only(self, tag: str) -> "Element":
        found = self.all(tag)
        if len(found) != 1:
            raise LineError(self.line, f"<{self.tag}> needs one <{tag}>, and has {len(found)}.")
        return found[0]

    def attribute(self, name: str) -> str:
        if name not in self.attributes:
            raise LineError(self.line, f"<{self.tag}> lacks the attribute {name!r}.")
        return self.attributes[name]


def parse(data: bytes, root_tag: str) -> Element:
    parser = expat.ParserCreate()
    path = [Element("", {}, 0, [])]
    pieces: list[str] = []
    count = 0

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal count
        count += 1
        if count > MAX_XML_ELEMENTS or len(path) > MAX_NESTING:
            check_limit(len(path), MAX_NESTING, "Levels of nesting")
            check_limit(count, MAX_XML_ELEMENTS, "XML elements (or more)")
        element = Element(tag.lower(), attributes, parser.CurrentLineNumber, [])
        path[-1].children.append(element)
        path.append(element)
        pieces.clear()

    def end(_: str) -> None:
        element = path.pop()
        if pieces and not element.children:
            element.text = "".join(pieces).strip(" \t\n\r")

    def refuse_entity(name: str, *_: object) -> None:
        raise LineError(parser.CurrentLineNumber, f"The XML entity {name!r} is not expanded.")

    parser.buffer_text = parser.specified_attributes = True
    parser.buffer_size = 1 << 16
    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler = pieces.append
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
    root = path.pop().children[0]  # the handlers form a cycle, which must not keep the tree
    if root.tag != root_tag:
        raise LineError(root.line, f"Expected the root <{root_tag}>, found <{root.tag}>.")
    return root


def plain_text(text: str) -> str:
    return re.sub(f"[{FORBIDDEN}]", " ", text).strip()


def escaped(text: str) -> str:
    return text.translate(_ESCAPES)


def tagged(tag: str, text: str) -> str:
    return f"<{tag}>{escaped(text)}</{tag}>"

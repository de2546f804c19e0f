"""The tokens of the text formats: BIF, DSC, Hugin NET, Netica DNE and UAI."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache

from beliefnet.core.errors import BeliefnetError
from beliefnet.core.limits import MAX_STATES, check_limit
from beliefnet.formats.limits import MAX_NESTING
from beliefnet.formats.lines import LineError, excerpt

STRING = r'"(?:[^"\\]++|\\.)*+"'
_LETTER = r'[^\s"{}()\[\];,|=]'
NAME = rf"(?:{STRING}|{_LETTER}++)"
WORD_END = rf"(?!{_LETTER})\s*+"
_PUNCTUATION = frozenset("{}()[];,|=")

_SPACE = re.compile(r"\s*+")
_TOKEN = re.compile(rf"({STRING}?|{_LETTER}++|.|\Z)\s*+", re.DOTALL)
_LISTED = re.compile(rf'({STRING}?|[^\s,"]++)', re.DOTALL)
_ESCAPE = re.compile(r'\\(?:\n[ \t]*(?:\\\|)?|["\\nrt])')
_ESCAPED = {'"': '"', "\\": "\\", "n": "\n", "r": "\r", "t": "\t", "\n": ""}
_ESCAPES = str.maketrans({char: "\\" + code for code, char in _ESCAPED.items() if char})


def phrase(pattern: str) -> re.Pattern[str]:
    """Several tokens that `Scanner.match` takes at once."""
    return re.compile(rf"(?:{pattern})\s*+", re.DOTALL)


def run_before(char: str) -> str:
    """A pattern for the text up to the next `char` outside strings."""
    return rf'(?:[^"{re.escape(char)}]++|{STRING})*+'


class Scanner:
    """A cursor at the start of a token. What is common is taken in phrases, and numbers by `until`.

    `comment` opens a comment to the end of the line; "//" brings "/* */" with it.
    """

    def __init__(self, text: str, comment: str = "//") -> None:
        self._text = _without_comments(text, comment)
        self._line, self._counted, self._at = 1, 0, 0
        self.match(_SPACE)

    @property
    def line(self) -> int:
        """The line of the next token."""
        self._line += self._text.count("\n", self._counted, self._at)
        self._counted = self._at
        return self._line

    @property
    def next(self) -> str:
        """The next token; empty at the end."""
        match = _TOKEN.match(self._text, self._at)
        assert match is not None
        return match[1]

    def match(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        """Pass a `phrase`, if it comes next."""
        if match := pattern.match(self._text, self._at):
            self._at = match.end()
        return match

    def take(self) -> str:
        match = self.match(_TOKEN)
        if not (match and match[1]):
            raise LineError(self.line, "The file ends too early.")
        return match[1]

    def accept(self, token: str) -> bool:
        found = self._text.startswith(token, self._at) and self.next == token
        if found:
            self.match(_TOKEN)
        return found

    def expect(self, token: str) -> None:
        if not self.accept(token):
            raise self.unexpected(repr(token))

    def name(self) -> str:
        """A word or a string."""
        if not self.next or self.next in _PUNCTUATION:
            raise self.unexpected("a name")
        return unquoted(self.take())

    def until(self, closer: str) -> str:
        """The text up to the next `closer` outside strings, which is passed too."""
        start, end = self._at, find_outside_strings(self._text, closer, self._at)
        if end < 0:
            raise self.unclosed(closer)
        self._at = end + 1
        self.match(_SPACE)
        return self._text[start:end]

    def rest(self) -> str:
        """All that is left, which is not passed."""
        return self._text[self._at :]

    def words(self, count: int) -> str:
        """The text of up to `count` runs between white space."""
        match = self.match(phrase(rf"(?:\s*+\S++){{0,{count}}}+"))
        assert match is not None
        return match[0]

    @contextmanager
    def placing_errors(self) -> Iterator[None]:
        """An error that names no line gets that of the text last taken."""
        try:
            yield
        except BeliefnetError as error:
            raise LineError(self._text[: self._at].rstrip().count("\n") + 1, error) from None

    def skip_block(self) -> None:
        """Pass a `{ ... }`, with the blocks inside it."""
        self.expect("{")
        depth = 1
        while depth:
            depth += {"{": 1, "}": -1}.get(self.take(), 0)
            self.check_depth(depth)

    def check_depth(self, depth: int) -> None:
        check_limit(depth, MAX_NESTING, "Levels of nesting")

    def unexpected(self, wanted: str) -> LineError:
        found = excerpt(self.next) if self.next else "the end of the file"
        return LineError(self.line, f"Expected {wanted}, found {found}.")

    def unclosed(self, closer: str) -> LineError:
        return LineError(self.line, f"A closing {closer!r} or quotation mark is missing.")


def _without_comments(text: str, opener: str) -> str:
    """The text with each comment replaced by its line breaks."""
    if opener[0] not in text:
        return text

    def replace(match: re.Match[str]) -> str:
        return match[0] if match[0][0] == '"' else "\n" * match[0].count("\n") or " "

    # Past the last string, where most files have their numbers, a far faster search will do.
    comments, cut = rf"{opener}[^\n]*+", text.find("\n", text.rfind('"') + 1)
    if opener == "//" and "/*" in text:
        comments, cut = rf"{comments}|/\*.*?(?:\*/|\Z)", -1
    head, tail = (text, "") if cut < 0 else (text[:cut], text[cut:])
    if opener[0] in head:  # an unclosed string runs to the end, so that no text is scanned twice
        head = re.sub(rf"{STRING}?|{comments}", replace, head, flags=re.DOTALL)
    return head + re.sub(comments, "", tail)


def find_outside_strings(text: str, char: str, start: int) -> int:
    end = text.find(char, start)
    if end < 0 or text.find('"', start, end) < 0:
        return end
    match = _run_through(char).match(text, start)
    return match.end() - 1 if match else -1


def split_outside_strings(text: str, char: str) -> list[str]:
    return text.split(char) if '"' not in text else list(_runs_between(text, char))


def split_names(text: str, keep_quotes: bool = False) -> list[str]:
    """The words and strings between commas and white space."""
    if '"' not in text:
        names = text.replace(",", " ").split(None, MAX_STATES + 1)
    else:
        names = _LISTED.split(text, MAX_STATES + 1)[1::2]
        names = names if keep_quotes else list(map(unquoted, names))
    if len(names) > MAX_STATES:
        check_limit(MAX_STATES + 1, MAX_STATES, "Names in one list (or more)")
    return names


def unquoted(token: str) -> str:
    """The text of a string, in which a backslash before a line break continues the line."""
    if token[:1] != '"' or token[-1] != '"' or len(token) < 2:
        return token
    if "\\" not in token:
        return token[1:-1]
    return _ESCAPE.sub(lambda match: _ESCAPED[match[0][1]], token[1:-1])


def quoted(text: str) -> str:
    return f'"{text.translate(_ESCAPES)}"'


def quoted_all(labels: Sequence[str], separator: str) -> str:
    """Labels that are known to need no escapes."""
    return '"' + f'"{separator}"'.join(labels) + '"'


def _runs_between(text: str, char: str) -> Iterator[str]:
    start = 0
    while (end := find_outside_strings(text, char, start)) >= 0:
        yield text[start:end]
        start = end + 1
    yield text[start:]


@cache
def _run_through(char: str) -> re.Pattern[str]:
    return re.compile(run_before(char) + re.escape(char), re.DOTALL)

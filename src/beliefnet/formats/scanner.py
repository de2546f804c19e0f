"""The tokens of the text formats: BIF, DSC, Hugin NET, Netica DNE and UAI."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from itertools import islice

from beliefnet.core.errors import BeliefnetError
from beliefnet.core.limits import MAX_STATES, check_limit
from beliefnet.formats.limits import MAX_NESTING
from beliefnet.formats.lines import LineError, excerpt

STRING = r'"(?:[^"\\]++|\\.)*+"'
SLASH_COMMENTS = r"//[^\n]*+|/\*.*?(?:\*/|\Z)"
_PUNCTUATION = frozenset("{}()[];,|=")

_TOKEN = re.compile(rf'\s*+({STRING}?|[^\s"{{}}()\[\];,|=]++|.|\Z)', re.DOTALL)
_NAME = re.compile(rf'{STRING}?|[^\s,"]++', re.DOTALL)
_ESCAPE = re.compile(r'\\(?:\n[ \t]*(?:\\\|)?|["\\nrt])')
_ESCAPED = {'"': '"', "\\": "\\", "n": "\n", "r": "\r", "t": "\t", "\n": ""}
_ESCAPES = str.maketrans({char: "\\" + code for code, char in _ESCAPED.items() if char})


class Scanner:
    """A cursor with one token of look-ahead. Long runs are taken whole, with `until`."""

    def __init__(self, text: str, comments: str = SLASH_COMMENTS) -> None:
        self._text = without_comments(text, comments)
        self._line, self._counted = 1, 0
        self._start = self._end = 0
        self._move_to(0)

    @property
    def line(self) -> int:
        """The line of the next token."""
        self._line += self._text.count("\n", self._counted, self._start)
        self._counted = self._start
        return self._line

    def take(self) -> str:
        token = self.next
        if not token:
            raise LineError(self.line, "The file ends too early.")
        self._move_to(self._end)
        return token

    def accept(self, token: str) -> bool:
        found = self.next == token
        if found:
            self._move_to(self._end)
        return found

    def expect(self, token: str) -> None:
        if self.next != token:
            raise self.unexpected(repr(token))
        self._move_to(self._end)

    def name(self) -> str:
        """A word or a string."""
        if not self.next or self.next in _PUNCTUATION:
            raise self.unexpected("a name")
        return unquoted(self.take())

    def until(self, closer: str) -> str:
        """The text up to the next `closer` outside strings, which is passed too."""
        end = find_outside_strings(self._text, closer, self._start)
        if end < 0:
            raise LineError(self.line, f"A closing {closer!r} or quotation mark is missing.")
        run = self._text[self._start : end]
        self._move_to(end + 1)
        return run

    def after_word(self, closer: str) -> str:
        """As `until`, after passing the next token."""
        self._start = self._end
        return self.until(closer)

    def words(self, count: int) -> str:
        """The text of up to `count` runs between white space."""
        match = re.compile(rf"(?:\s*+\S++){{0,{count}}}+").match(self._text, self._start)
        assert match is not None
        self._move_to(match.end())
        return match[0]

    @contextmanager
    def placing_errors(self) -> Iterator[None]:
        """An error that names no line gets that of the text last taken."""
        try:
            yield
        except BeliefnetError as error:
            raise LineError(self._text.count("\n", 0, self._passed) + 1, error) from None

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

    def _move_to(self, position: int) -> None:
        match = _TOKEN.match(self._text, position)
        assert match is not None
        self.next = match[1]  # empty at the end
        self._passed = position
        self._start, self._end = match.span(1)


def without_comments(text: str, comments: str) -> str:
    """The text with each comment replaced by its line breaks."""
    if comments[0] not in text:
        return text

    def replace(match: re.Match[str]) -> str:
        return match[0] if match[0][0] == '"' else "\n" * match[0].count("\n") or " "

    # An unclosed string runs to the end, so that no text is scanned twice.
    return re.sub(rf"{STRING}?|{comments}", replace, text, flags=re.DOTALL)


def find_outside_strings(text: str, char: str, start: int) -> int:
    end = text.find(char, start)
    if end < 0 or text.find('"', start, end) < 0:
        return end
    match = _run_before(char).match(text, start)
    return match.end() - 1 if match else -1


def split_outside_strings(text: str, char: str) -> list[str]:
    return text.split(char) if '"' not in text else list(_runs_between(text, char))


def split_names(text: str, keep_quotes: bool = False) -> list[str]:
    """The words and strings between commas and white space."""
    if '"' not in text:
        names = text.replace(",", " ").split(maxsplit=MAX_STATES + 1)
    else:
        names = [match[0] for match in islice(_NAME.finditer(text), MAX_STATES + 1)]
        names = names if keep_quotes else list(map(unquoted, names))
    if len(names) > MAX_STATES:
        check_limit(MAX_STATES + 1, MAX_STATES, "Names in one list (or more)")
    return names


def unquoted(token: str) -> str:
    """The text of a string, in which a backslash before a line break continues the line."""
    if len(token) < 2 or token[0] != '"' or token[-1] != '"':
        return token
    if "\\" not in token:
        return token[1:-1]
    return _ESCAPE.sub(lambda match: _ESCAPED[match[0][1]], token[1:-1])


def quoted(text: str) -> str:
    return f'"{text.translate(_ESCAPES)}"'


def _runs_between(text: str, char: str) -> Iterator[str]:
    start = 0
    while (end := find_outside_strings(text, char, start)) >= 0:
        yield text[start:end]
        start = end + 1
    yield text[start:]


@cache
def _run_before(char: str) -> re.Pattern[str]:
    stop = re.escape(char)
    return re.compile(rf'(?:[^"{stop}]++|{STRING})*+{stop}', re.DOTALL)

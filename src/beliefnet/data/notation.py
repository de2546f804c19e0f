"""How people write blanks, numbers and dates, and the order in which they expect labels."""

import math
import re
import unicodedata
from collections.abc import Collection, Iterable
from datetime import datetime
from typing import NamedTuple

from beliefnet.core.errors import InputError
from beliefnet.core.variable import label

BLANKS = frozenset(
    ["", "?", "NA", "na", "N/A", "N/a", "n/a", "NaN", "nan", "NAN", "null", "Null", "NULL"]
) | {"#N/A", "#NULL!", "<NA>", "NaT"}  # as Excel, SPSS and pandas write them

_PLAIN = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)
_BY_MARK = {
    mark: re.compile(
        rf"[+-]?([1-9]\d{{0,2}}([{group} '’]\d{{3}})+|\d+|(?=[{mark}]\d))([{mark}]\d*)?"
        r"([eE][+-]?\d+)?",
        re.ASCII,
    )
    for mark, group in [(".", ","), (",", ".")]
}
_UNIT = re.compile(r"^([+-]?) ?[$€£¥] ?| ?[$€£¥%]$")
_MARK = re.compile(r"[-/.,]")
_PADDING = " \0\u200b\ufeff"
_LEADING_ZERO = re.compile(r"0\d")
_NUMBER_IN_TEXT = re.compile(r"((?:(?<![\w.])-)?\d+(?:\.\d+)?)", re.ASCII)
_STEM, _COUNTED = re.compile(r"[A-Za-z_ ]*"), re.compile(r"0|[1-9][0-9]{0,14}")
_TIME = r"(?:[T ](\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d{1,9}))?)?(?: ?([AaPp])[Mm])?Z?)?"
_YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)" + _TIME)
_YEAR_LAST = re.compile(r"(\d\d?)[-/.](\d\d?)[-/.](\d{4})" + _TIME)
_MONTH_SECOND = re.compile(r"(?P<day>\d\d?)[ -](?P<month>[A-Za-z]{3,9})[ -](?P<year>\d{4})")
_MONTH_FIRST = re.compile(r"(?P<month>[A-Za-z]{3,9})\.? (?P<day>\d\d?),? (?P<year>\d{4})")
_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)


class Notation(NamedTuple):
    """What one column's cells show of how it is written; `None` where they leave it open."""

    decimal: str | None = None
    day_first: bool | None = None

    @classmethod
    def of(cls, labels: Collection[str], decimal: str | None = None) -> "Notation":
        if not _MARK.search("".join(labels)):
            return _UNMARKED[decimal]
        return cls(decimal_mark(labels) or decimal, _day_first(labels))

    def number(self, text: str) -> float | None:
        """The finite number that `text` spells, if any. A currency or percent sign is dropped."""
        if self.decimal != "," and _PLAIN.fullmatch(text):
            number = float(text)
            return number if math.isfinite(number) else None
        readings = _readings(text)
        if self.decimal in readings:
            return readings[self.decimal]
        if len(set(readings.values())) > 1:
            if "," not in text:
                return readings["."]
            raise InputError(
                f"{text!r} could be {label(readings[','])} or {label(readings['.'])}. "
                'Say which with decimal="," or decimal=".".'
            )
        return next(iter(readings.values()), None)

    def time(self, text: str) -> datetime | None:
        """The date and time that `text` spells, unless day and month could be swapped."""
        if match := _YEAR_FIRST.fullmatch(_with_month_number(text)):
            year, month, day = map(int, match.groups()[:3])
        elif match := _YEAR_LAST.fullmatch(text):
            day, month, year = map(int, match.groups()[:3])
            day_first = _day_first([text]) if self.day_first is None else self.day_first
            if day_first is None and day != month:
                return None
            day, month = (day, month) if day_first else (month, day)
        else:
            return None
        hour, minute, second = (int(part or 0) for part in match.groups()[3:6])
        fraction, half = match.groups()[6:]
        if half:
            hour = hour % 12 + 12 * (half in "Pp")
        try:
            return datetime(year, month, day, hour, minute, second, int(f"{fraction or 0:0<6}"[:6]))
        except ValueError:
            return None

    def standard(self, text: str) -> str:
        """The one label of a number or date, however it is spelled; other text as it is."""
        if is_bare_number(text):
            if text.isdigit():  # it may be too long for a float
                return text
            number = self.number(text)
            return text if number is None else label(number)
        time = self.time(text)
        return text if time is None else str(time).removesuffix(" 00:00:00")


_UNMARKED = {mark: Notation(mark) for mark in (None, ".", ",")}


def tidy(text: str) -> str:
    """Without stray spaces or padding at its ends, and with each accent in its one usual form."""
    text = text.strip().strip(_PADDING)
    return text if text.isascii() else unicodedata.normalize("NFC", text)


def is_code(text: str) -> bool:
    """Whether digits start with a zero that a number would not have."""
    return _LEADING_ZERO.match(text) is not None


def is_number(text: str) -> bool:
    return bool(_PLAIN.fullmatch(text) or _readings(text))


def is_bare_number(text: str) -> bool:
    """Whether nothing is lost by reading the label as a number: no unit, no leading zero."""
    return is_number(text) and not is_code(text) and not _UNIT.search(text)


def is_date(text: str) -> bool:
    return bool(_YEAR_FIRST.fullmatch(_with_month_number(text)) or _YEAR_LAST.fullmatch(text))


def decimal_mark(labels: Iterable[str]) -> str | None:
    """The mark that some number can only be read with: "1,5" and "1.234,5" show a comma."""
    marks: set[str] = set()
    for text in labels:
        if ("," in text or "." in text) and len(readings := _readings(text)) == 1:
            marks.update(readings)
    return marks.pop() if len(marks) == 1 else None


def natural_order(labels: Iterable[str]) -> list[str]:
    """Numbers within labels count by value: "<5", "5-12", "[25-50)", "[100-125)", ">200"."""
    texts = sorted(labels)
    stem = texts[0].rstrip("0123456789") if texts else ""
    start = len(stem)
    if _STEM.fullmatch(stem) and all(
        text[:start] == stem and _COUNTED.fullmatch(text, start) for text in texts
    ):  # one word, numbered: a longer number is a larger one
        return sorted(texts, key=len)
    return sorted(texts, key=_natural_key)


def _natural_key(text: str) -> tuple[object, ...]:
    if _PLAIN.fullmatch(text):
        return ("", float(text)), 0, [], text
    bare = text.lstrip("<>=≤≥[( ")
    parts = _NUMBER_IN_TEXT.split(bare.casefold())
    if len(parts) == 1:
        return (text.casefold(),), 0, [], text
    side = (text[0] in ">≥") - (text[0] in "<≤")
    words = [float(part) if place % 2 else part for place, part in enumerate(parts)]
    return tuple(words[:2]), side, words[2:], text


def _readings(text: str) -> dict[str, float]:
    """The number that `text` is with each decimal mark that fits it."""
    bare = _UNIT.sub(r"\1", text if text.isascii() else _plain_characters(text))
    readings = {}
    for mark, pattern in _BY_MARK.items():
        if pattern.fullmatch(bare):
            digits = re.sub(rf"[^\deE+{mark}-]", "", bare)
            if math.isfinite(number := float(digits.replace(",", "."))):
                readings[mark] = number
    return readings


def _plain_characters(text: str) -> str:
    """Wide digits and narrow spaces as the usual ones; but a power is not a digit."""
    if any(unicodedata.category(character) == "No" for character in text):
        return text
    return unicodedata.normalize("NFKC", text).replace("−", "-")


def _with_month_number(text: str) -> str:
    """Dates such as "31 Jan 2024" and "January 31, 2024" as "2024-1-31"; other text as it is."""
    match = _MONTH_SECOND.match(text) or _MONTH_FIRST.match(text)
    if match:
        for number, month in enumerate(_MONTHS, 1):
            if month.startswith(match["month"].lower()):
                return f"{match['year']}-{number}-{match['day']}{text[match.end() :]}"
    return text


def _day_first(labels: Iterable[str]) -> bool | None:
    for text in labels:
        if match := _YEAR_LAST.fullmatch(text):
            if int(match[1]) > 12 or text[len(match[1])] == ".":
                return True
            if int(match[2]) > 12:
                return False
    return None

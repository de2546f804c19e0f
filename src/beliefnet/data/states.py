"""From the labels in a column to its states, and what to say of labels that name none."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import filterfalse

from beliefnet.core.errors import InputError, listing
from beliefnet.core.progress import warn
from beliefnet.core.types import BLANK
from beliefnet.core.variable import Variable, loose_label
from beliefnet.data.cells import add_counts
from beliefnet.data.column import Column
from beliefnet.data.notation import (
    BLANKS,
    Notation,
    is_bare_number,
    is_date,
    is_number,
    natural_order,
    tidy,
)

_GENOTYPE = re.compile(r"(?:([a-z])\1)+")  # AA, Aa and aa are three states
_PLAIN_WORD = re.compile(r"[A-Za-z]\w*(?:[ -][A-Za-z]\w*)*", re.ASCII)
_SMALL_CODES = frozenset(map(str, range(20)))
MOST_PLAIN_CODES = 10  # more may be measurements or identifiers
_STOPS = ".,;"
_FEWEST_TO_JUDGE = 20  # cells, below which "mostly unseen" may be chance


def plain_states(labels: frozenset[str]) -> tuple[str, ...] | None:
    """The states, if the labels need no tidying or merging and are words or a few small codes."""
    present = labels - BLANKS
    others = [*filterfalse(_PLAIN_WORD.fullmatch, present)]
    if others and (len(labels) > MOST_PLAIN_CODES or not all(map(_is_plain, others))):
        return None
    keys = {loose_label(text).rstrip(_STOPS) for text in others}
    keys.update(map(str.lower, present.difference(others)))
    return tuple(natural_order(present)) if present and len(keys) == len(present) else None


def _is_plain(text: str) -> bool:
    return text in _SMALL_CODES or (text == tidy(text) and not (is_number(text) or is_date(text)))


def meanings(column: Column, counts: Mapping[str, int], notation: Notation) -> dict[str, int]:
    """The counts after tidying and recoding, without blanks; numbers and dates in one spelling."""
    meant = ((column.meaning(text, notation), count) for text, count in counts.items())
    found = add_counts({}, ((text, count) for text, count in meant if text is not None))
    if all(map(is_bare_number, found)) or all(map(is_date, found)):
        return add_counts({}, ((notation.standard(text), n) for text, n in found.items()))
    return found


def merge_spellings(counts: Mapping[str, int]) -> tuple[dict[str, int], list[str]]:
    """Labels that differ only in case or spacing become the commonest; also the others."""
    groups = defaultdict(list)
    for text in counts:
        groups[loose_label(text)].append(text)
    merged, dropped = {}, []
    for key, spellings in groups.items():
        if len(spellings) > 1 and (_GENOTYPE.fullmatch(key) or len(groups) == len(key) == 1):
            merged.update({text: counts[text] for text in spellings})
            continue
        best = max(spellings, key=lambda text: (counts[text], -len(text), text))
        merged[best] = sum(counts[text] for text in spellings)
        dropped += [text for text in spellings if text != best]
    return merged, sorted(dropped)


def warn_of_slips(name: str, counts: Mapping[str, int]) -> None:
    slips = [text for text in counts if text[-1] in _STOPS and text[:-1] in counts]
    if slips:
        warn(
            f"{name!r} has both {slips[0]!r} and {slips[0][:-1]!r} as states. "
            "If they are one, correct the table or `recode` it."
        )


def with_blank_state(column: Column) -> Column:
    state = "missing"
    while state in map(loose_label, column.states):
        state = f"({state})"
    return replace(column, states=(*column.states, state), blank_state=state)


def unseen_labels(
    column: Column, variable: Variable, counts: Mapping[str, int], notation: Notation
) -> tuple[dict[str, int], int]:
    """The counts of the labels that name no state; if there are any, how many cells are filled."""
    codes = [*column.find_all(variable, counts, notation)]
    if None not in codes:
        return {}, 0
    cells = [*zip(counts.items(), codes, strict=True)]
    unseen = {text: count for (text, count), code in cells if code is None and count}
    return unseen, sum(count for (_, count), code in cells if code != BLANK)


def refuse_mismatch(
    variable: Variable, unseen: Mapping[str, int], observed: int, where: str, needs_match: bool
) -> None:
    """Raise when a column is mostly unseen labels: it is then spelled or coded another way.

    Unless it `needs_match`, a column may bring new states as long as it shares some.
    """
    count = sum(unseen.values())
    if 2 * count <= observed:
        return
    commonest = sorted(unseen, key=lambda text: -unseen[text])
    cause = _near_miss(commonest[0], variable.labels)
    is_foreign = needs_match or (count == observed and len(unseen) > 1)
    if cause is None and not (is_foreign and observed >= _FEWEST_TO_JUDGE):
        return
    if cause is None and all(map(is_number, commonest[:100])):
        cause = "The column holds numbers: map them to the states with `recode`, or give `bins`."
    raise InputError(
        f"In column {variable.name!r} of {where}, {count:,} of {observed:,} cells are none of the "
        f"states {listing(variable.labels)}: they are {listing(commonest)}. "
        + (cause or "The column may hold something else, or other codes: correct or recode it.")
    )


def _near_miss(text: str, states: Sequence[str]) -> str | None:
    for state in states:
        if text.endswith(".") and loose_label(text[:-1]) == loose_label(state):
            return f"They end in a full stop: {text!r} for {state!r}. Remove it, or recode them."
        if text.isdigit() and state.isdigit() and text.lstrip("0") == state.lstrip("0"):
            return f"Leading zeros differ: {text!r} for {state!r}. Keep the column as text."
        if _letters(text) and _letters(text) == _letters(state):
            return f"Their punctuation differs: {text!r} for {state!r}. Correct or recode them."
    return None


def _letters(text: str) -> str:
    return re.sub(r"""[\s_'"’;:!]""", "", text.casefold())

"""Reading a table of utilities."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from beliefnet.core.errors import InputError, unknown_name
from beliefnet.core.limits import MAX_TABLE_CELLS, check_limit
from beliefnet.core.types import BLANK, Floats
from beliefnet.core.variable import label, loose_label
from beliefnet.data.column import Column
from beliefnet.data.frames import read_frame
from beliefnet.data.notation import Notation, tidy
from beliefnet.data.options import ColumnOptions
from beliefnet.data.sources import Source, open_source
from beliefnet.data.states import merge_spellings
from beliefnet.models.findings import parse_findings
from beliefnet.models.model import Model

_ANY = "*"


@dataclass(frozen=True)
class Utilities:
    model: Model
    subjects: list[int]  # the variables that utility depends on
    tables: dict[str, Floats]  # by action, an axis for each subject; NaN where no row applies
    interventions: dict[str, Mapping[str, Any]]

    def of(self, action: str, situations: Floats) -> Floats:
        """The action's utility in each situation that has a probability above zero."""
        table = self.tables[action]
        gaps = np.argwhere(np.isnan(table) & (situations > 0))
        if len(gaps):
            where = _describe(self.model, self.subjects, gaps[0].tolist())
            raise InputError(f"The utilities have no row for the action {action!r}{where}.")
        return table[situations > 0]


def read_utilities(
    source: Any, model: Model, interventions: Mapping[str, Mapping[str, Any]]
) -> Utilities:
    """A row with blanks covers every state there, and a row with fewer blanks overrides it."""
    opened = open_source(source, ColumnOptions())
    cells = read_frame(opened).to_dict(as_series=False)
    actions = _actions(_take(cells, "action"))
    values = _values(_take(cells, "utility"), opened)
    if not actions:
        raise InputError("The table of utilities has no rows.")
    for row, (action, value) in enumerate(zip(actions, values, strict=True), 1):
        if not action or not np.isfinite(value):
            raise InputError(f"Row {row} of the utilities needs an action and a finite utility.")
    settings = _interventions(cells, actions, model) | dict(interventions)
    for action in settings.keys() - set(actions):
        raise unknown_name("action", action, actions, "among the interventions")

    cells = {model.schema.typed(name).name: line for name, line in cells.items()}
    subjects = [model.schema.index(name) for name in cells]
    codes = [_codes(model, name, line) for name, line in cells.items()]
    shape = [model.schema[index].size for index in subjects]
    check_limit(prod(shape) * len(set(actions)), MAX_TABLE_CELLS, "Cells in the utilities")
    tables = {action: np.full(shape, np.nan) for action in actions}
    blanks = {action: np.full(shape, len(shape) + 1) for action in actions}
    rows = list(zip(actions, values, *codes, strict=True))
    for action, value, *states in sorted(rows, key=lambda row: row[2:].count(BLANK)):
        region: Any = (*(slice(None) if s == BLANK else slice(s, s + 1) for s in states), ...)
        table, vagueness = tables[action][region], blanks[action][region]
        if ((vagueness == states.count(BLANK)) & (table != value)).any():
            where = _describe(model, subjects, states)
            raise InputError(f"Two rows give the action {action!r} different utilities{where}.")
        unset = np.isnan(table)
        table[unset], vagueness[unset] = value, states.count(BLANK)
    return Utilities(model, subjects, tables, settings)


def _actions(line: list[Any]) -> list[str]:
    """Each action in its commonest spelling, as the states of a column are."""
    texts = ["" if cell is None else tidy(label(cell)) for cell in line]
    spellings, _ = merge_spellings(Counter(texts))
    usual = {loose_label(text): text for text in spellings}
    return [text if text in spellings else usual[loose_label(text)] for text in texts]


def _values(line: list[Any], source: Source) -> list[float]:
    column, values = Column("utility", "continuous"), []
    notation = Notation.of([tidy(cell) for cell in line if isinstance(cell, str)], source.decimal)
    for row, cell in enumerate(line, 1):
        try:
            values.append(column.number(cell, notation if isinstance(cell, str) else Notation()))
        except InputError as error:
            raise InputError(f"Row {row} of the utilities: {error}") from None
    return values


def _take(cells: dict[str, list[Any]], role: str) -> list[Any]:
    name = role if role in cells else next((n for n in cells if loose_label(n) == role), None)
    if name is None:
        raise InputError(f"The utilities need a column {role!r}; they have {', '.join(cells)}.")
    return cells.pop(name)


def _interventions(
    cells: dict[str, list[Any]], actions: list[str], model: Model
) -> dict[str, Mapping[str, Any]]:
    if not any(loose_label(name) == "do" and name not in model.variables for name in cells):
        return {}
    found: dict[str, Mapping[str, Any]] = {}
    for action, cell in zip(actions, _take(cells, "do"), strict=True):
        if cell is not None and str(cell).strip():
            settings = parse_findings(str(cell).split(";"), model.schema)
            if found.setdefault(action, settings) != settings:
                raise InputError(f"The rows of the action {action!r} disagree on what it does.")
    return found


def _codes(model: Model, name: str, line: list[Any]) -> list[int]:
    variable, column = model.schema.named(name), model.columns[name]
    if variable.is_continuous:
        raise InputError(f"Utilities depend on states, and {name!r} is continuous: bin it.")
    is_wild = variable.find(_ANY) is None
    return [
        BLANK
        if cell is None or (is_wild and label(cell).strip() == _ANY)
        else column.code(variable, cell)
        for cell in line
    ]


def _describe(model: Model, subjects: list[int], codes: list[int]) -> str:
    parts = [
        f"{model.variables[index]}={model.schema[index].labels[code]}"
        for index, code in zip(subjects, codes, strict=True)
        if code != BLANK
    ]
    return f" when {', '.join(parts)}" if parts else ""

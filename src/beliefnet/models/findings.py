"""From a user's `given` to coded evidence."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from beliefnet.core.errors import ImpossibleEvidenceError, InputError, listing
from beliefnet.core.rows import Evidence
from beliefnet.core.types import BLANK, Floats
from beliefnet.core.variable import Schema, Variable
from beliefnet.data.column import Column
from beliefnet.local.node import frozen_numbers

Given: TypeAlias = Mapping[str, Any] | None

_SEVERAL = (set, frozenset, list, tuple, Mapping)


class FindingReader:
    """Reads findings as the model's columns read cells."""

    def __init__(self, schema: Schema, columns: Sequence[Column]) -> None:
        self._schema = schema
        by_name = {column.name: column for column in columns}
        self._columns = [by_name[name] for name in schema.names]
        # Most findings are labels as declared; these skip the full conversion.
        self._plain = {
            variable.name: (slot, {} if column.recode else variable.codes)
            for variable, column, slot in zip(
                schema, self._columns, schema.slots.tolist(), strict=True
            )
        }

    def read(self, given: Given) -> Evidence:
        evidence = Evidence.none(self._schema)
        codes = evidence.codes.data
        for name, finding in items_of(given, "given"):
            try:
                slot, code_of = self._plain[name]
                codes[slot] = code_of[finding]
            except (KeyError, TypeError):
                self._enter(evidence, self._schema.index(name), finding)
        return evidence

    def stated(self, given: Given) -> dict[str, Any]:
        """The findings that are not blank, as a dict."""
        evidence = self.read(given)
        is_stated = self._schema.merged(evidence.codes >= 0, ~np.isnan(evidence.numbers))
        is_stated[list(evidence.likelihoods)] = True
        pairs = items_of(given, "given")
        return {name: one for name, one in pairs if is_stated[self._schema.index(name)]}

    def weights(self, index: int, finding: Any) -> Floats:
        """A number for each state, from one state, a set of states, or a dict by state."""
        variable = self._schema[index]
        if variable.is_continuous:
            raise InputError(f"{variable.name!r} is continuous and takes one number.")
        result = np.zeros(variable.size)
        if not isinstance(finding, Mapping):
            states = finding if isinstance(finding, _SEVERAL) else [finding]
            result[[self._state(index, state) for state in states]] = 1.0
            return result
        numbers = frozen_numbers([*finding.values()], f"The weights of {variable.name!r}")
        if numbers.ndim != 1 or (numbers < 0).any():
            raise InputError(f"Each weight of {variable.name!r} must be one number, 0 or more.")
        codes = [self._state(index, state) for state in finding]
        if len(set(codes)) < len(codes):
            raise InputError(f"The finding for {variable.name!r} names a state twice.")
        result[codes] = numbers
        return result

    def number(self, index: int, finding: Any) -> float:
        number = self._columns[index].number(finding)
        if np.isinf(number):
            raise InputError(f"{self._schema.names[index]!r} takes a finite number, not {number}.")
        return number

    def _enter(self, evidence: Evidence, index: int, finding: Any) -> None:
        variable: Variable = self._schema[index]
        slot = self._schema.slots[index]
        if isinstance(finding, _SEVERAL):
            evidence.likelihoods[index] = self.weights(index, finding)
        elif variable.is_continuous:
            evidence.numbers[slot] = self.number(index, finding)
        else:
            evidence.codes[slot] = self._columns[index].code(variable, finding)

    def _state(self, index: int, state: Any) -> int:
        variable = self._schema[index]
        code = self._columns[index].code(variable, state)
        return variable.code(state) if code == BLANK else code


def items_of(by_name: Any, what: str) -> Iterable[tuple[str, Any]]:
    """The pairs of a dict or of a table's row; none for `None`."""
    if by_name is None:
        return ()
    if not hasattr(by_name, "items"):
        raise InputError(f"{what} must be a dict by name, not {by_name!r}.")
    return by_name.items()


def impossible(given: Given) -> ImpossibleEvidenceError:
    findings = listing(f"{name}={finding}" for name, finding in items_of(given, "given"))
    return ImpossibleEvidenceError(f"The evidence is impossible in this model: {findings}.")


def parse_findings(texts: Iterable[str], schema: Schema) -> dict[str, Any]:
    """Findings typed as `name=state`, `name=one|other` or `name=one:0.8|other:0.3`.

    Names and labels may hold `=`, `|` and `:` themselves: what the model declares comes first.
    """
    findings: dict[str, Any] = {}
    for text in texts:
        splits = [(text[:at], text[at + 1 :]) for at, char in enumerate(text) if char == "="]
        if not splits:
            raise InputError(f"Write a finding as NAME=VALUE, not {text!r}.")
        name, value = next((pair for pair in splits if pair[0] in schema.positions), splits[0])
        variable = schema.typed(name)
        finding = _parse_value(value, variable)
        if findings.setdefault(variable.name, finding) != finding:
            raise InputError(f"{variable.name!r} is given twice; write one of several as a|b.")
    return findings


def _parse_value(text: str, variable: Variable) -> Any:
    if variable.is_continuous or variable.find(text) is not None:
        return text
    parts = text.split("|")
    if all(":" in part and variable.find(part) is None for part in parts):
        reader = Column(f"{variable.name}'s likelihood", "continuous")
        pairs = (part.rpartition(":") for part in parts)
        return {state: reader.number(likelihood) for state, _, likelihood in pairs}
    return parts if len(parts) > 1 else text

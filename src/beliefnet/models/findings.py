"""From a user's `given` to coded evidence."""

from collections.abc import Mapping, Sequence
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
        if given is None:
            return evidence
        if not hasattr(given, "items"):
            raise InputError(f"given must be a dict from name to finding, not {given!r}.")
        codes = evidence.codes.data
        for name, finding in given.items():
            try:
                slot, code_of = self._plain[name]
                codes[slot] = code_of[finding]
            except (KeyError, TypeError):
                self._enter(evidence, self._schema.index(name), finding)
        return evidence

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


def impossible(given: Given) -> ImpossibleEvidenceError:
    findings = listing(f"{name}={finding}" for name, finding in (given or {}).items())
    return ImpossibleEvidenceError(f"The evidence is impossible in this model: {findings}.")

"""What the records of our JSON share: coding, and checks on what comes from a file."""

from collections.abc import Iterable
from typing import Any

import msgspec
import numpy as np
from msgspec import Raw, Struct

from beliefnet.core.errors import InputError
from beliefnet.core.limits import check_limit
from beliefnet.core.variable import Schema
from beliefnet.data.column import Column
from beliefnet.formats.limits import MAX_JSON_VALUES


class Record(Struct, tag_field="kind", omit_defaults=True, forbid_unknown_fields=True, gc=False):
    """A field that is not understood might change the answers, so it is an error."""


def counted(data: Raw) -> Raw:
    if len(data) > MAX_JSON_VALUES:
        text = np.frombuffer(memoryview(data), np.uint8)
        pieces = np.array_split(text, len(text) // MAX_JSON_VALUES)
        commas = sum(int(np.count_nonzero(piece == ord(","))) for piece in pieces)
        check_limit(commas, MAX_JSON_VALUES, "Values in one network")
    return data


def check_columns(columns: Iterable[Column], schema: Schema) -> None:
    """Kernels trust the codes that columns give, so each must fit its variable."""
    for column in columns:
        if (position := schema.positions.get(column.name)) is None:
            continue
        variable = schema.variables[position]
        kinds = ("continuous",) if variable.is_continuous else ("discrete", "binned")
        if (
            column.kind not in (*kinds, "ignored")
            or (column.cuts and len(column.cuts) >= variable.size)
            or (column.cuts and list(column.cuts) != sorted(column.cuts))
            or (
                variable.states
                and column.blank_state is not None
                and column.blank_state not in variable.states
            )
        ):
            raise InputError(f"The column {column.name!r} does not fit its variable.")


def decode(data: bytes | Raw, kind: Any) -> Any:
    try:
        return msgspec.json.decode(data, type=kind)
    except (msgspec.MsgspecError, UnicodeDecodeError) as error:
        raise InputError(f"This is no valid model: {error}.") from None
    except RecursionError:
        raise InputError("The JSON is nested too deeply.") from None


def encode(value: object) -> bytes:
    return msgspec.json.encode(value, enc_hook=_plain_number)


def _plain_number(value: Any) -> Any:
    return value.item()  # NumPy's scalars

"""Our own JSON, which holds every kind of model."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, TypeAlias

import msgspec
import numpy as np
from msgspec import Raw, Struct

from beliefnet.core.errors import InputError
from beliefnet.core.limits import MAX_VARIABLES, check_limit
from beliefnet.core.variable import Schema
from beliefnet.formats.json_nodes import NodeRecord, Record, node_record, variables_of
from beliefnet.formats.limits import MAX_JSON_VALUES, MAX_NESTING
from beliefnet.local.node import Node
from beliefnet.models.about import About
from beliefnet.models.dynamic import DynamicNetwork
from beliefnet.models.mixture import Mixture
from beliefnet.models.network import Network
from beliefnet.models.slices import previous

FORMAT = "beliefnet"
VERSION = 1


class _File(Struct):
    format: Raw = Raw(b"null")
    version: int = 0
    model: Raw = Raw(b"null")  # read only once the version is known


class NetworkRecord(Record, tag="network"):
    nodes: Raw
    about: About | None = None  # a component without one shares its mixture's

    def model(self, about: About | None, depth: int) -> Network:
        records = _node_records(self.nodes)
        variables = variables_of(records)
        return Network([record.node(variables) for record in records], self.about or about)


class MixtureRecord(Record, tag="mixture"):
    weights: list[float]
    components: list[Raw]  # read one at a time, to bound the memory
    about: About | None = None

    def model(self, about: About | None, depth: int) -> Mixture:
        check_limit(depth, MAX_NESTING, "Levels of mixtures")
        about = self.about or about
        components = [_model(component, about, depth + 1) for component in self.components]
        return Mixture(components, self.weights, about)


class DynamicRecord(Record, tag="dynamic"):
    first: Raw
    following: Raw
    about: About | None = None

    def model(self, about: About | None, depth: int) -> DynamicNetwork:
        slices = _node_records(self.first), _node_records(self.following)
        variables = variables_of(slices[0])
        if variables != variables_of(slices[1]):
            raise InputError("Both slices must have the same variables and states.")
        variables |= {
            previous(name): replace(one, name=previous(name)) for name, one in variables.items()
        }
        first, following = ([record.node(variables) for record in one] for one in slices)
        return DynamicNetwork(first, following, self.about)


ModelRecord: TypeAlias = NetworkRecord | MixtureRecord | DynamicRecord


def read(data: bytes) -> Any:
    file = _decode(data.removeprefix(b"\xef\xbb\xbf"), _File)
    if bytes(file.format) != _encode(FORMAT) or file.version < 1:
        raise InputError(f'This is no beliefnet model: it lacks "format": "{FORMAT}" or "version".')
    if file.version > VERSION:
        raise InputError(
            f"The file is of version {file.version}, from a newer beliefnet; this one reads up to "
            f"version {VERSION}. Upgrade beliefnet to open it."
        )
    return _model(file.model, None, 1)


def write(model: Any) -> bytes:
    data = _encode(_File(Raw(_encode(FORMAT)), VERSION, _record(model, None, 1)))
    # A line for each node. Inside strings, quotation marks are escaped and cannot match.
    return data.replace(b'{"kind":', b'\n{"kind":') + b"\n"


def _model(data: Raw, about: About | None, depth: int) -> Any:
    record: ModelRecord = _decode(data, ModelRecord)
    model = record.model(about, depth)
    _check_columns(model.about, model.schema)
    return model


def _record(model: Any, shared: About | None, depth: int) -> Raw:
    about = None if shared and model.about == shared else getattr(model, "about", None)
    record: ModelRecord
    if isinstance(model, Network):
        record = NetworkRecord(_encoded_nodes(model.nodes), about)
    elif isinstance(model, DynamicNetwork):
        record = DynamicRecord(_encoded_nodes(model.first), _encoded_nodes(model.following), about)
    elif isinstance(model, Mixture):
        check_limit(depth, MAX_NESTING, "Levels of mixtures")
        components = [_record(component, model.about, depth + 1) for component in model.components]
        record = MixtureRecord(model.weights.tolist(), components, about)
    else:
        raise InputError(f"JSON cannot hold a {type(model).__name__}.")
    return Raw(_encode(record))


def _node_records(data: Raw) -> list[NodeRecord]:
    records = _decode(_counted(data), list[NodeRecord])
    check_limit(len(records), MAX_VARIABLES, "Variables")
    return records


def _encoded_nodes(nodes: Iterable[Node]) -> Raw:
    return _counted(Raw(_encode(list(map(node_record, nodes)))))


def _counted(data: Raw) -> Raw:
    if len(data) > MAX_JSON_VALUES:
        text = np.frombuffer(memoryview(data), np.uint8)
        pieces = np.array_split(text, len(text) // MAX_JSON_VALUES)
        commas = sum(int(np.count_nonzero(piece == ord(","))) for piece in pieces)
        check_limit(commas, MAX_JSON_VALUES, "Values in one network")
    return data


def _check_columns(about: About, schema: Schema) -> None:
    """Kernels trust the codes that columns give, so each must fit its variable."""
    for column in about.columns:
        if column.name not in schema.positions:
            continue
        variable = schema.named(column.name)
        kinds = ("continuous",) if variable.is_continuous else ("discrete", "binned")
        if (
            column.kind not in (*kinds, "ignored")
            or (column.cuts and len(column.cuts) >= variable.size)
            or list(column.cuts) != sorted(column.cuts)
            or (variable.states and column.blank_state not in (None, *variable.states))
        ):
            raise InputError(f"The column {column.name!r} does not fit its variable.")


def _decode(data: bytes | Raw, kind: Any) -> Any:
    try:
        return msgspec.json.decode(data, type=kind)
    except (msgspec.MsgspecError, UnicodeDecodeError) as error:
        raise InputError(f"This is no valid model: {error}.") from None
    except RecursionError:
        raise InputError("The JSON is nested too deeply.") from None


def _encode(value: object) -> bytes:
    return msgspec.json.encode(value, enc_hook=_plain_number)


def _plain_number(value: Any) -> Any:
    return value.item()  # NumPy's scalars

"""Our own JSON, which holds every kind of model."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, TypeAlias

from msgspec import Raw, Struct

from beliefnet.core.errors import InputError
from beliefnet.core.limits import MAX_VARIABLES, check_limit
from beliefnet.formats.json_nodes import NodeRecord, node_record, nodes_of, variables_of
from beliefnet.formats.json_recommender import RecommenderRecord
from beliefnet.formats.json_records import Record, check_columns, counted, decode, encode
from beliefnet.formats.limits import MAX_NESTING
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
        return Network(nodes_of(records, variables_of(records)), self.about or about)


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
        first, following = (nodes_of(records, variables) for records in slices)
        return DynamicNetwork(first, following, self.about)


ModelRecord: TypeAlias = NetworkRecord | MixtureRecord | DynamicRecord | RecommenderRecord


def read(data: bytes) -> Any:
    file = decode(data.removeprefix(b"\xef\xbb\xbf"), _File)
    if bytes(file.format) != encode(FORMAT) or file.version < 1:
        raise InputError(f'This is no beliefnet model: it lacks "format": "{FORMAT}" or "version".')
    if file.version > VERSION:
        raise InputError(
            f"The file is of version {file.version}, from a newer beliefnet; this one reads up to "
            f"version {VERSION}. Upgrade beliefnet to open it."
        )
    return _model(file.model, None, 1)


def write(model: Any) -> Iterator[bytes]:
    data = encode(_File(Raw(encode(FORMAT)), VERSION, _record(model, None, 1)))
    # A line for each node. Inside strings, quotation marks are escaped and cannot match.
    yield data.replace(b'{"kind":', b'\n{"kind":')


def _model(data: Raw, about: About | None, depth: int) -> Any:
    record: ModelRecord = decode(data, ModelRecord)
    if isinstance(record, RecommenderRecord):
        return record.model()
    model = record.model(about, depth)
    if given := record.about or about:
        check_columns(given.columns, model.schema)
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
        from beliefnet.apps.recommender import Recommender

        if not isinstance(model, Recommender):
            raise InputError(f"JSON cannot hold a {type(model).__name__}.")
        record = RecommenderRecord.of(model)
    return Raw(encode(record))


def _node_records(data: Raw) -> list[NodeRecord]:
    records = decode(counted(data), list[NodeRecord])
    check_limit(len(records), MAX_VARIABLES, "Variables")
    return records


def _encoded_nodes(nodes: Iterable[Node]) -> Raw:
    return counted(Raw(encode(list(map(node_record, nodes)))))

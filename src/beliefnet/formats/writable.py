"""What a format other than our JSON can hold of a model."""

from collections.abc import Callable

from beliefnet.core.errors import InputError, listing
from beliefnet.core.limits import check_limit
from beliefnet.core.progress import warn
from beliefnet.formats.family import Family
from beliefnet.formats.limits import MAX_FILE_CELLS, MAX_FILE_VARIABLES, MAX_TABLE_PARENTS
from beliefnet.formats.spelling import own_readings
from beliefnet.local.gaussian import Gaussian
from beliefnet.local.leaves import Linear
from beliefnet.local.node import Node
from beliefnet.local.partitioned import PartitionedNode
from beliefnet.local.table import Table
from beliefnet.models.network import Network

_WAY_OUT = "Save it as .json, which holds everything."


def as_network(model: object, format_name: str) -> Network:
    if not isinstance(model, Network):
        raise InputError(f"{format_name} cannot hold a {type(model).__name__}. {_WAY_OUT}")
    return model


def plain_network(
    model: object,
    format_name: str,
    holds: Callable[[Node], bool] = lambda node: isinstance(node, Table),
    complete: bool = True,
) -> Network:
    """The same distribution in nodes that the format `holds`; others become full tables."""
    network = as_network(model, format_name)
    check_limit(len(network.nodes), MAX_FILE_VARIABLES, "Variables", _WAY_OUT)
    measured = [variable.name for variable in network.schema if variable.states is None]
    if measured and not holds(Gaussian(measured[0], None, None)):
        raise InputError(
            f"{format_name} cannot hold the continuous {listing(measured)}. Use .json or .net."
        )
    if complete and (lacking := [node.name for node in network.nodes if not node.has_numbers]):
        raise InputError(
            f"{format_name} needs every probability, and some of {listing(lacking)} are open. "
            "Save it as .json or .txt."
        )
    cells, is_held = 0, True
    variables = dict(zip(network.variables, network.schema.variables, strict=True))
    for node in network.nodes:
        if isinstance(node, Table) and len(node.parents) <= MAX_TABLE_PARENTS:
            cells += node.stated_table().size if node.has_numbers else 0
        elif isinstance(node, Table) or not holds(node):
            is_held = False
            family = Family(node.name, node.parents, variables)
            cells += family.table_cells() if node.has_numbers else 0
    check_limit(cells, MAX_FILE_CELLS, "Cells in all tables", _WAY_OUT)
    if read := [column.name for column in own_readings(network)]:
        warn(f"{format_name} keeps no cut points or recodings, as of {listing(read)}; .json does.")
    if is_held:
        return network
    nodes = [node if holds(node) else _spelled_out(node) for node in network.nodes]
    return Network(nodes, network.about)


def _spelled_out(node: Node) -> Node:
    if not (isinstance(node, PartitionedNode) and isinstance(leaves := node.leaves, Linear)):
        return Table(node.name, node.variable.labels, node.table(), node.parents)
    leaf = node.leaf_table()
    weights = {name: leaves.slopes[leaf, column] for column, name in enumerate(node.regressors)}
    return Gaussian(node.name, leaves.intercepts[leaf], leaves.sds[leaf], weights, node.parents)

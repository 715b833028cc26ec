"""NetworkX graphs, and GraphML as OSMnx writes it."""

import warnings
from pathlib import Path, PurePosixPath
from typing import Any

import networkx as nx
import pandas as pd

from tadoru.errors import InputError
from tadoru.files.cells import Spelling
from tadoru.files.members import Member
from tadoru.files.names import TableKind, plain_name
from tadoru.files.sheets import sheet_of_frame
from tadoru.files.table import Table
from tadoru.files.text import MEBIBYTE, check_size
from tadoru.roads.columns import LINKS, NODES, read_columns
from tadoru.roads.network.road_network import RoadNetwork
from tadoru.roads.network.tables import Conventions, network_from_tables

_GRAPHML_LIMIT_MIB = 1024
_STRUCTURE = ("from", "to", "directed", "node_id")  # which the graph has, whatever its attributes


def read_graphml(path: Path, given: Conventions, spelling: Spelling) -> RoadNetwork:
    file = Member(str(path), PurePosixPath(path.name), 0, lambda: path.open("rb"))
    with file.opened("GraphML") as stream:
        size = path.stat().st_size
        while (
            file.is_compressed and size <= _GRAPHML_LIMIT_MIB * MEBIBYTE and stream.read(MEBIBYTE)
        ):
            size += MEBIBYTE
        check_size(path, size, _GRAPHML_LIMIT_MIB)
    with file.opened("GraphML") as stream, warnings.catch_warnings(action="ignore"):  # of ports
        try:
            graph = nx.read_graphml(stream, edge_key_type=str, force_multigraph=True)
        except (nx.NetworkXError, SyntaxError) as error:
            raise ValueError(error) from None
    return network_from_graph(graph, given, spelling, str(path))


def network_from_graph(
    graph: Any, given: Conventions, spelling: Spelling, name: str = "the graph"
) -> RoadNetwork:
    """A link with no `link_id` is named FROM-TO, or FROM-TO-KEY in a multigraph."""
    if not isinstance(graph, nx.Graph):
        raise InputError(
            f"a network is a file, a data frame or a graph, not {type(graph).__name__}"
        )
    if not graph.number_of_edges():
        raise InputError(f"{name} has no links")
    edges = graph.edges(data=True, **({"keys": True} if graph.is_multigraph() else {}))
    *ends, attributes = zip(*edges, strict=True)
    tails, heads = (list(map(str, side)) for side in ends[:2])
    links = _attributes(attributes).assign(
        **{"from": tails}, to=heads, directed=graph.is_directed()
    )
    named = pd.Series(["-".join(map(str, edge)) for edge in zip(*ends, strict=True)])
    links["link_id"] = links["link_id"].fillna(named) if "link_id" in links else named
    nodes = _attributes(graph.nodes.values()).assign(node_id=list(map(str, graph.nodes)))
    crs = graph.graph.get("crs")  # which marks a graph of OSMnx's, whose lengths are in metres
    length, crs = given.length or ("m" if crs else None), given.crs or (str(crs) if crs else None)
    return network_from_tables(
        _table(f"{name}'s edges", links, LINKS, spelling),
        _table(f"{name}'s nodes", nodes, NODES, spelling),
        given._replace(length=length, crs=crs),
    )


def _attributes(each: Any) -> pd.DataFrame:
    """A list, where OSMnx has merged ways, becomes the text that it is in GraphML."""
    rows = [
        {str(name): str(v) if isinstance(v, list) else v for name, v in attributes.items()}
        for attributes in each
    ]
    frame = pd.DataFrame(rows, range(len(rows)), dtype=object)
    taken = set(map(plain_name, _STRUCTURE))
    return frame.loc[:, [plain_name(name) not in taken for name in frame.columns]]


def _table(name: str, frame: pd.DataFrame, columns: TableKind, spelling: Spelling) -> Table:
    return read_columns(sheet_of_frame(name, frame), columns, spelling._replace(decimal="."))

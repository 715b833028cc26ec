"""NetworkX graphs, and GraphML as OSMnx writes it."""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import networkx as nx
import pandas as pd

from tadoru.errors import InputError
from tadoru.files.cells import Spelling
from tadoru.files.sheets import check_size
from tadoru.files.table import read_table
from tadoru.roads.network.road_network import RoadNetwork
from tadoru.roads.network.tables import LINK_COLUMNS, NODE_COLUMNS, Units, network_from_tables

_GRAPHML_LIMIT_MIB = 1024


def read_graphml(path: Path, units: Units) -> RoadNetwork:
    try:
        check_size(path, path.stat().st_size, _GRAPHML_LIMIT_MIB)
        with warnings.catch_warnings(action="ignore"):  # of ports and untyped keys
            graph = nx.read_graphml(path, edge_key_type=str, force_multigraph=True)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except (nx.NetworkXError, LookupError, SyntaxError, TypeError, ValueError) as error:
        raise InputError(f"cannot read {path} as GraphML: {error}") from None
    return network_from_graph(graph, units, str(path))


def network_from_graph(graph: Any, units: Units, name: str = "the graph") -> RoadNetwork:
    """A link with no `link_id` is named FROM-TO, or FROM-TO-KEY in a multigraph."""
    if not isinstance(graph, nx.Graph):
        raise InputError(
            f"a network is a file, a data frame or a graph, not {type(graph).__name__}"
        )
    if not graph.number_of_edges():
        raise InputError(f"{name} has no links")
    edges = graph.edges(data=True, **({"keys": True} if graph.is_multigraph() else {}))
    links = [
        {
            "link_id": "-".join(map(str, edge)),
            **_wanted(data, LINK_COLUMNS),
            "from": str(edge[0]),
            "to": str(edge[1]),
            "directed": graph.is_directed(),
        }
        for *edge, data in edges
    ]
    nodes = [
        {**_wanted(data, NODE_COLUMNS), "node_id": str(node)} for node, data in graph.nodes.items()
    ]
    tables = [
        replace(read_table(pd.DataFrame(rows), columns, Spelling(decimal=".")), name=name)
        for rows, columns in ((links, LINK_COLUMNS), (nodes, NODE_COLUMNS))
    ]
    crs = graph.graph.get("crs")  # which marks a graph of OSMnx's, whose lengths are in metres
    stated = Units(units.length or ("m" if crs else None), units.crs or (str(crs) if crs else None))
    return network_from_tables(tables[0], tables[1], stated)


def _wanted(attributes: dict[Any, Any], columns: tuple[str, ...]) -> dict[str, str]:
    return {name: str(value) for name, value in attributes.items() if name in columns}

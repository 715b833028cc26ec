"""Read a network in whichever format it comes."""

from os import PathLike
from pathlib import Path

import pandas as pd

from tadoru.errors import InputError
from tadoru.files.cells import Spelling
from tadoru.files.table import Source, read_table
from tadoru.progress import announcing, long_call
from tadoru.roads.network.gmns import gmns_files, read_gmns
from tadoru.roads.network.road_network import RoadNetwork
from tadoru.roads.network.tables import LINK_COLUMNS, NODE_COLUMNS, Units, network_from_tables
from tadoru.roads.network.tntp import node_file_beside, read_tntp


@long_call
@announcing("Reading the network")
def read_network(
    source: object,
    nodes: Source | None = None,
    *,
    length_unit: str | None = None,
    crs: str | None = None,
    spelling: Spelling | None = None,
    progress: bool = True,
) -> RoadNetwork:
    """From a table of links, a GMNS folder, a .tntp or .graphml file, or a NetworkX graph.

    `nodes` is a table of coordinates. `length_unit` is that of a column named `length`: m, km, ft
    or mi. `crs` is that of columns named x and y, such as EPSG:4326.
    """
    units, spelling = Units(length_unit, crs), spelling or Spelling()
    path = Path(source) if isinstance(source, str | PathLike) else None
    if path and (folder := _gmns_folder(path)):
        return read_gmns(folder, nodes, units, spelling)
    if path and path.suffix.lower() == ".tntp":
        return read_tntp(path, nodes, units, spelling)
    table = source if isinstance(source, pd.DataFrame) else path
    if table is not None and not (path and path.suffix.lower() in (".graphml", ".xml")):
        links = read_table(table, LINK_COLUMNS, spelling)
        node_table = None if nodes is None else read_table(nodes, NODE_COLUMNS, spelling)
        return network_from_tables(links, node_table, units)
    if nodes is not None:
        raise InputError("this network has its own nodes, and takes no table of them")
    if isinstance(source, RoadNetwork):
        return source
    from tadoru.roads.network.graphs import network_from_graph, read_graphml  # NetworkX is slow

    return read_graphml(path, units) if path else network_from_graph(source, units)


def network_files(path: Path) -> list[Path]:
    """Every file that reading this network may open."""
    folder = _gmns_folder(path)
    return gmns_files(folder) if folder else [path, node_file_beside(path)]


def _gmns_folder(path: Path) -> Path | None:
    return path if path.is_dir() else path.parent if path.name == "link.csv" else None

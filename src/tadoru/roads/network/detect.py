"""Read a network in whichever format it comes."""

import re
from contextlib import ExitStack
from os import PathLike
from pathlib import Path
from typing import TypeGuard

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from tadoru.arrays import Ints
from tadoru.errors import InputError
from tadoru.files.cells import Spelling
from tadoru.files.members import files_of, is_container, members, on_disk, tables_among
from tadoru.files.parts import Source
from tadoru.files.sheets import LIMIT_MIB
from tadoru.progress import announcing, long_call
from tadoru.roads.columns import LINKS, NODES, read_columns
from tadoru.roads.network.gmns import TABLES, gmns_tables, read_gmns
from tadoru.roads.network.road_network import RoadNetwork
from tadoru.roads.network.tables import Conventions, network_from_tables
from tadoru.roads.network.tntp import node_file_beside, read_tntp
from tadoru.roads.notes import log
lazy from tadoru.roads.network.graphs import network_from_graph, read_graphml
lazy from tadoru.roads.network.osm.reader import read_osm

# History and change files too, so that they are refused for what they are.
_OSM_NAME = re.compile(r"(?i)\.(pbf|os[mhc](\.xml)?(\.gz|\.bz2)?)$")
_OWN_NODES = "this network has its own nodes, and takes no table of them"
_OSM_ID = "-?[0-9]{1,18}"  # negative for what an editor has not uploaded
_OSM_NODE_OR_LINK = f"^({_OSM_ID})(?:-({_OSM_ID}))?(?:-({_OSM_ID}))?$"


@long_call
@announcing("Reading the network")
def read_network(
    source: object,
    nodes: Source | None = None,
    *,
    length_unit: str | None = None,
    crs: str | None = None,
    mode: str | None = None,
    around: ArrayLike | None = None,
    spelling: Spelling | None = None,
    progress: bool = True,
) -> RoadNetwork:
    """From OpenStreetMap, a table of links, GMNS, a .tntp or .graphml file, or a NetworkX graph.

    `nodes` is a table of coordinates. `length_unit` is that of a column named `length`: m, km, ft
    or mi. `crs` is that of x, y and the geometry, such as EPSG:4326. Links whose `allowed_uses`
    bar the `mode` are left out.

    Of an OpenStreetMap extract, only the area `around` some trips is read, if that is given: rows
    of longitude and latitude, or OSM's node ids. Other formats are always read whole.
    """
    if isinstance(source, RoadNetwork) and nodes is None:
        return source
    given = Conventions(length_unit, None if crs is None else str(crs), mode)
    if is_osm(source):
        if nodes is not None:
            raise InputError(_OWN_NODES)
        network = read_osm(Path(source), mode, given.crs, around)
    else:
        network = _read(source, nodes, given, spelling or Spelling())
    log(network.notes)
    return network


def is_osm(source: object) -> TypeGuard[str | PathLike[str]]:
    """Whether this is the name of an OpenStreetMap file."""
    return isinstance(source, str | PathLike) and bool(_OSM_NAME.search(Path(source).name))


def osm_ids_in(words: ArrayLike) -> Ints:
    """The OSM nodes that these node ids or link ids name, sorted. Other words name none."""
    distinct = pd.Series(pd.unique(np.asarray(words, object).ravel())).astype("str")
    found = distinct.str.strip().str.extract(_OSM_NODE_OR_LINK).stack().dropna()
    return np.unique(found.to_numpy(object).astype(np.int64))


def _read(
    source: object, nodes: Source | None, given: Conventions, spelling: Spelling
) -> RoadNetwork:
    path = Path(source) if isinstance(source, str | PathLike) else None
    if path and path.suffix.lower() == ".tntp":
        return read_tntp(path, nodes, given, spelling)
    is_graphml = path and {".graphml", ".xml"} & set(map(str.lower, path.suffixes[-2:]))
    if path and not is_graphml:
        with ExitStack() as stack:
            inside = members(path, LIMIT_MIB, stack) if is_container(path) else []
            if files := gmns_tables(tables_among(inside or list(map(on_disk, _gmns_beside(path))))):
                return read_gmns(files, nodes, given, spelling)
    if isinstance(source, str | PathLike | pd.DataFrame | list | tuple) and not is_graphml:
        links = read_columns(source, LINKS, spelling)
        node_table = None if nodes is None else read_columns(nodes, NODES, spelling)
        return network_from_tables(links, node_table, given)
    if nodes is not None:
        raise InputError(_OWN_NODES)
    if path:
        return read_graphml(path, given, spelling)
    return network_from_graph(source, given, spelling)


def network_files(path: Path) -> list[Path]:
    """Every file that reading this network may open."""
    return [*files_of(path), *_gmns_beside(path), *filter(None, [node_file_beside(path)])]


def _gmns_beside(path: Path) -> list[Path]:
    """GMNS's tables in the same folder and format, if this is its table of links."""
    stem, dot, ending = path.name.lower().partition(".")
    names = {table + dot + ending for table in TABLES} if stem == "link" and path.is_file() else ()
    return [file for file in path.parent.glob("*") if file.name.lower() in names] if names else []

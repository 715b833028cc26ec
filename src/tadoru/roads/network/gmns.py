"""The General Modeling Network Specification: link.csv, node.csv and others, kept together."""

from collections.abc import Mapping
from pathlib import PurePosixPath

import numpy as np
import pandas as pd

from tadoru.errors import InputError
from tadoru.files.cells import Spelling
from tadoru.files.members import Member
from tadoru.files.names import plain_name
from tadoru.files.parts import Source
from tadoru.files.table import Table, read_table
from tadoru.roads.columns import LINKS, METRES, NODES, UNIT_WORDS, read_columns
from tadoru.roads.network.access import uses_in
from tadoru.roads.network.crs import CoordinateSystem
from tadoru.roads.network.road_network import RoadNetwork
from tadoru.roads.network.tables import Conventions, network_from_tables

TABLES = ("link", "node", "config", "geometry", "use_group")

_UNITS = {word: unit for unit in METRES for word in UNIT_WORDS[unit].split()}
_LONGEST_USUAL_LINK_M = 30_000


def gmns_tables(files: list[Member]) -> dict[str, Member]:
    """By name, if there is a table of links. Those of the topmost folder that has one count."""
    folders = [file.path.parent for file in files if file.unpacked.stem == "link"]
    top = min(folders, key=lambda folder: len(folder.parts), default=PurePosixPath("/"))
    return {
        file.unpacked.stem: file
        for file in files
        if file.path.parent == top and file.unpacked.stem in TABLES
    }


def read_gmns(
    files: Mapping[str, Member], nodes: Source | None, given: Conventions, spelling: Spelling
) -> RoadNetwork:
    links = read_columns(files["link"], LINKS, spelling)
    nodes = files.get("node") if nodes is None else nodes
    config = {}
    if "config" in files:
        table = read_table(
            files["config"], ("short_length", "long_length", "speed", "crs"), spelling
        )
        config = {str(name): "".join(table.text(str(name))[:1]) for name in table.frame}
    if "geometry" in files and links.find("geometry_id") and spelling.columns.get("geometry") != "":
        links = _with_geometry(
            links, read_table(files["geometry"], ("geometry_id", "geometry"), spelling)
        )
    conventions = Conventions(
        given.length or _length_unit(links, config),
        given.crs or _crs(links, config.get("crs")),
        given.mode,
        config.get("speed", "").lower(),
        _use_groups(files["use_group"], spelling) if "use_group" in files else {},
    )
    node_table = None if nodes is None else read_columns(nodes, NODES, spelling)
    return network_from_tables(links, node_table, conventions)


def _length_unit(links: Table, config: Mapping[str, str]) -> str | None:
    long, short = (
        _UNITS.get(config.get(f"{kind}_length", "").lower()) for kind in ("long", "short")
    )
    if not (long and short and long != short and links.find("length")):
        return long
    # The specification says long_length, but its own example, Lima, is in short_length.
    if np.mean(links.numbers("length") * METRES[long] > _LONGEST_USUAL_LINK_M) <= 0.5:
        return long
    links.notes.append(
        f"link lengths are read in {short}, as in {long} most would be over "
        f"{_LONGEST_USUAL_LINK_M // 1000} km; --length-unit overrides this"
    )
    return short


def _crs(links: Table, stated: str | None) -> str | None:
    try:
        return stated if stated and CoordinateSystem(stated) else None
    except InputError as error:
        links.notes.append(f"in the network's config, {error}; see --crs")
        return None


def _with_geometry(links: Table, shared: Table) -> Table:
    """Links may share a shape, which a table of its own then holds."""
    ids = shared.ids(shared.require("geometry_id"))
    shapes = pd.Series(shared.cells(shared.require("geometry")).to_numpy(object), ids)
    found = links.text("geometry_id").map(shapes).astype(object)
    if links.find("geometry"):
        return links.with_cells(
            "geometry", found.mask(links.text("geometry") != "", links.cells("geometry"))
        )
    for part in links.parts:
        part.matches["geometry"] = part.matches["geometry_id"]
    return links.with_cells("geometry", found)


def _use_groups(file: Member, spelling: Spelling) -> dict[str, set[str]]:
    table = read_table(file, ("use_group", "uses"), spelling)
    names, uses = (table.text(table.require(column)) for column in ("use_group", "uses"))
    return dict(zip(map(plain_name, names), map(uses_in, uses), strict=True))

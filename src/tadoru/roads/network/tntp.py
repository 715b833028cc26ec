"""The TNTP format of the Transportation Networks for Research collection."""

import re
from dataclasses import replace
from pathlib import Path

import pandas as pd

from tadoru.errors import InputError
from tadoru.files.cells import Spelling
from tadoru.files.sheets import LIMIT_MIB
from tadoru.files.table import Source, Table, read_table
from tadoru.files.text import numbered_lines
from tadoru.roads.network.road_network import RoadNetwork
from tadoru.roads.network.tables import NODE_COLUMNS, Units, network_from_tables

_FIELDS = ["from", "to", "capacity", "length", "free_flow", "b", "power", "speed", "toll", "class"]
_FEWEST_FIELDS = 5
# The format has no unit of length, but many files name one in a header.
_UNIT_IN_HEADER = r"length\s*\(\s*(ft|km|mi|m)(?:les?|eters?)?\s*\)"


def node_file_beside(path: Path) -> Path:
    return path.with_name(re.sub("_net(?=[.][^.]*$)|$", "_node", path.name, count=1))


def read_tntp(path: Path, nodes: Source | None, units: Units, spelling: Spelling) -> RoadNetwork:
    """Links are named 1, 2, ... in the file's order."""
    lines = numbered_lines(path, LIMIT_MIB)
    heading = "\n".join(line for _, line in lines if line[0] in "<~").lower()
    facts = dict(re.findall(r"^<([a-z ]+)>[ \t]*([0-9]{1,18})\b", heading, re.MULTILINE))
    if "number of links" not in facts:
        raise InputError(f"{path} has no <NUMBER OF LINKS>; a TNTP network is named NAME_net.tntp")
    links = _table(path, lines, _FIELDS, _FEWEST_FIELDS)
    if len(links) != int(facts["number of links"]):
        raise InputError(f"{path} has {len(links)} links, and says {facts['number of links']}")
    links.frame["link_id"] = range(1, len(links) + 1)

    notes = []
    stated = re.search(_UNIT_IN_HEADER, heading)
    if not (unit := units.length or (stated[1] if stated else None)):
        del links.frame["length"]
        notes.append(f"{path} states no unit of length, so there are no speeds; see --length-unit")
    if nodes is None and node_file_beside(path).exists():
        nodes = node_file_beside(path)
    table = None if nodes is None else _node_table(nodes, spelling)
    network = network_from_tables(links, table, Units(unit, units.crs))
    numbers = pd.to_numeric(network.node_names, errors="coerce")
    zones = (numbers >= 1) & (numbers < int(facts.get("first thru node", 1)))
    return replace(network, zones=zones, notes=tuple(notes))


def _node_table(nodes: Source, spelling: Spelling) -> Table:
    if isinstance(nodes, pd.DataFrame) or Path(nodes).suffix.lower() != ".tntp":
        return read_table(nodes, NODE_COLUMNS, spelling)
    lines = [entry for entry in numbered_lines(Path(nodes), LIMIT_MIB) if entry[1][0].isdigit()]
    return _table(Path(nodes), lines, ["node_id", "x", "y"], 3)


def _table(path: Path, lines: list[tuple[int, str]], names: list[str], fewest: int) -> Table:
    rows = {n: line.rstrip(";").split()[: len(names)] for n, line in lines if line[0] not in "<~"}
    for number, row in rows.items():
        if len(row) < fewest:
            raise InputError(f"{path}, line {number}: expected {', '.join(names[:fewest])}")
        row += [""] * (len(names) - len(row))
    frame = pd.DataFrame(list(rows.values()), list(rows), names, dtype="str")
    return Table(str(path), frame, names, Spelling(decimal="."))

"""The TNTP format of the Transportation Networks for Research collection."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from tadoru.errors import InputError
from tadoru.files.cells import Spelling
from tadoru.files.names import TableKind
from tadoru.files.parts import Source
from tadoru.files.sheets import sheet_of_frame
from tadoru.files.table import Table
from tadoru.files.text import numbered_lines
from tadoru.roads.columns import LINKS, NODES, read_columns
from tadoru.roads.network.road_network import RoadNetwork
from tadoru.roads.network.tables import Conventions, network_from_tables

LIMIT_MIB = 512  # the most links that a network may have take about 300

_FIELDS = ["from", "to", "capacity", "length", "free_flow", "b", "power", "speed", "toll", "class"]
_FEWEST_FIELDS = 5
# The format has no unit of length, but many files name one in a header.
_UNIT_IN_HEADER = r"length\s*\(\s*(ft|feet|km|mi|m)(?:les?|eters?|etres?)?\s*\)"


def node_file_beside(path: Path) -> Path | None:
    """NAME_node.tntp or NAME_nodes.tntp for NAME_net.tntp, in any letter case."""
    stem = re.sub("[_-]?net(work)?$", "", path.stem.lower())
    wanted = re.compile(re.escape(stem) + r"[_-]?nodes?\.tntp")
    return next(
        (one for one in sorted(path.parent.glob("*")) if wanted.fullmatch(one.name.lower())), None
    )


def read_tntp(
    path: Path, nodes: Source | None, given: Conventions, spelling: Spelling
) -> RoadNetwork:
    """Links are named 1, 2, ... in the file's order."""
    lines = numbered_lines(path, LIMIT_MIB)
    heading = "\n".join(line for _, line in lines if line[0] in "<~").lower()
    facts = dict(re.findall(r"^<([a-z ]+)>[ \t]*([0-9]{1,18})\b", heading, re.MULTILINE))
    if "number of links" not in facts:
        raise InputError(f"{path} has no <NUMBER OF LINKS>; a TNTP network is named NAME_net.tntp")
    frame = _frame(path, lines, _FIELDS, _FEWEST_FIELDS)
    if len(frame) != int(facts["number of links"]):
        raise InputError(f"{path} has {len(frame)} links, and says {facts['number of links']}")
    stated = re.search(_UNIT_IN_HEADER, heading)
    unit = given.length or (stated[1].replace("feet", "ft") if stated else None)
    frame = frame.assign(link_id=range(1, len(frame) + 1))
    links = _table(path, frame if unit else frame.drop(columns="length"), LINKS, spelling)
    if not unit:
        links.notes.append(f"{path} states no unit of length, so has no speeds; see --length-unit")
    nodes = node_file_beside(path) if nodes is None else nodes
    table = None if nodes is None else _node_table(nodes, spelling)
    network = network_from_tables(links, table, given._replace(length=unit))
    numbers = pd.to_numeric(network.node_names, errors="coerce")
    return replace(network, zones=(numbers >= 1) & (numbers < int(facts.get("first thru node", 1))))


def _node_table(nodes: Source, spelling: Spelling) -> Table:
    if not isinstance(nodes, str | Path) or Path(nodes).suffix.lower() != ".tntp":
        return read_columns(nodes, NODES, spelling)
    path = Path(nodes)
    lines = [entry for entry in numbered_lines(path, LIMIT_MIB) if entry[1][0].isdigit()]
    return _table(path, _frame(path, lines, ["node_id", "x", "y"], 3), NODES, spelling)


def _frame(path: Path, lines: list[tuple[int, str]], names: list[str], fewest: int) -> pd.DataFrame:
    rows = {n: line.rstrip(";").split()[: len(names)] for n, line in lines if line[0] not in "<~"}
    for number, row in rows.items():
        if len(row) < fewest:
            raise InputError(f"{path}, line {number}: expected {', '.join(names[:fewest])}")
        row += [""] * (len(names) - len(row))
    return pd.DataFrame(list(rows.values()), np.array(list(rows), np.int64), names, dtype="str")


def _table(path: Path, frame: pd.DataFrame, columns: TableKind, spelling: Spelling) -> Table:
    sheet = sheet_of_frame(str(path), frame, numbered=True)
    return read_columns(sheet, columns, spelling._replace(decimal="."))

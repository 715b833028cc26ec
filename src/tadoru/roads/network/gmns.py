"""The General Modeling Network Specification: link.csv, node.csv and config.csv in one folder."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from tadoru.files.cells import Spelling
from tadoru.files.table import Source, read_table
from tadoru.roads.network.road_network import RoadNetwork
from tadoru.roads.network.tables import (
    LINK_COLUMNS,
    METRES,
    NODE_COLUMNS,
    UNIT_NAMES,
    Units,
    network_from_tables,
)

_LONGEST_USUAL_LINK_M = 30_000


def gmns_files(folder: Path) -> list[Path]:
    return [folder / name for name in ("link.csv", "node.csv", "config.csv")]


def read_gmns(folder: Path, nodes: Source | None, units: Units, spelling: Spelling) -> RoadNetwork:
    link_file, node_file, config_file = gmns_files(folder)
    links = read_table(link_file, LINK_COLUMNS, spelling)
    if nodes is None and node_file.exists():
        nodes = node_file
    config, notes = {}, []
    if config_file.exists():
        table = read_table(config_file, ("short_length", "long_length", "crs"), spelling)
        config = {str(name): "".join(table.text(str(name))[:1]).lower() for name in table.frame}
    long, short = (UNIT_NAMES.get(config.get(f"{kind}_length", "")) for kind in ("long", "short"))
    if long and short and not units.length and links.find("length"):
        # The specification says long_length, but its own example, Lima, is in short_length.
        lengths = links.numbers("length")
        if np.mean(lengths * METRES[long] > _LONGEST_USUAL_LINK_M) > 0.5 and long != short:
            notes.append(
                f"link lengths are read in {short}, as in {long} most would be over "
                f"{_LONGEST_USUAL_LINK_M // 1000} km; --length-unit overrides this"
            )
            long = short
    network = network_from_tables(
        links,
        None if nodes is None else read_table(nodes, NODE_COLUMNS, spelling),
        Units(units.length or long, units.crs or config.get("crs")),
    )
    return replace(network, notes=(*network.notes, *notes))

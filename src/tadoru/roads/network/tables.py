"""A network from a table of links and one of nodes."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import replace
from types import MappingProxyType
from typing import NamedTuple

import numpy as np
import pandas as pd

from tadoru.arrays import Flags, Floats, Ints
from tadoru.errors import InputError, quoted
from tadoru.files.cells import is_blank
from tadoru.files.table import Table
from tadoru.roads.columns import METRES
from tadoru.roads.network.access import allowed, directions
from tadoru.roads.network.lengths import amounts, length_column, with_measured_lengths
from tadoru.roads.network.places import placed
from tadoru.roads.network.road_network import MOST_LINKS, RoadNetwork
from tadoru.roads.network.shapes import no_shapes, stated_crs
from tadoru.roads.notes import account_for

_SPEED_UNIT = r"(?i)\s*(?:mph|km/?h|kph)$"
_QUOTED = re.compile(r"""'([^']*)'|"([^"]*)\"""")


class Conventions(NamedTuple):
    """What a network's columns do not say of themselves."""

    length: str | None = None  # the unit of a column named `length`: one of METRES
    crs: str | None = None  # of x, y and the geometry
    mode: str | None = None  # who travels
    speed: str | None = None  # the unit of a speed that has none
    use_groups: Mapping[str, set[str]] = MappingProxyType({})


def network_from_tables(links: Table, nodes: Table | None, given: Conventions) -> RoadNetwork:
    sides = _sides(links, needed=nodes is not None)
    links = links.without_footers(links.find("link_id"), *sides)
    nodes = None if nodes is None else nodes.without_footers(nodes.require("node_id"))
    if not 0 < len(links) <= MOST_LINKS:
        raise InputError(f"{links.name} has {len(links):,} links; from 1 to {MOST_LINKS:,} fit")
    every_id = pd.Index(_link_ids(links, sides))
    is_open = allowed(links, given.mode, given.use_groups) & _passable(links)
    if not is_open.any():
        raise InputError(f"{links.name}: every link is closed")
    links = links.take(is_open)
    end_ids = [links.ids(side, unique=False) for side in sides] or [pd.Series([], dtype="str")]
    numbers, node_ids = pd.factorize(pd.concat(end_ids))
    ends, directed = directions(links, numbers.reshape(2, -1))
    column, unit = length_column(links, given.length)
    rows = np.full(len(node_ids), -1) if nodes is None else _node_rows(nodes, node_ids)
    network = RoadNetwork(
        link_ids=every_id[is_open],
        node_ids=pd.Index(node_ids),
        ends=ends,
        directed=directed,
        length_m=amounts(links, column) * METRES[unit],
        free_flow=np.empty(0),
        classes=_labels(links, "class"),
        limits=_labels(links, "maxspeed"),
        points=np.full((len(node_ids), 2), np.nan),
        geographic=False,
        zones=np.zeros(len(node_ids), bool) if nodes is None else _zones(nodes, rows),
        names=_street_names(links),
        shapes=no_shapes(len(links)),
        closed=every_id[~is_open],
    )
    tables = [links] if nodes is None else [nodes, links]
    crs = given.crs or next(filter(None, (table.parts[0].sheet.crs for table in tables)), None)
    crs = crs or (stated_crs(links.frame["geometry"]) if links.find("geometry") else None)
    network = with_measured_lengths(placed(network, links, nodes, rows, crs), links, column, unit)
    network = replace(network, free_flow=_free_flow(links, network.length_m, given.speed), crs=crs)
    return replace(network, **account_for(links, nodes)._asdict())


def _sides(links: Table, needed: bool) -> tuple[str, ...]:
    """The columns of the links' ends. Alone, one such as `source` may mean something else."""
    found = [side for side in ("from", "to") if links.find(side)]
    if needed or len(found) == 2 or not all(map(links.is_guess, found)):
        return links.require("from"), links.require("to")
    return ()


def _link_ids(links: Table, sides: tuple[str, ...]) -> pd.Series:
    """A link with no id is named FROM-TO; or FROM-TO-KEY, if there are keys or parallel links."""
    if links.find("link_id") or not sides:
        column = links.require("link_id")
        if not (sides and links.is_guess(column) and links.text(column).duplicated().any()):
            return links.ids(column)
        links.ignore(column, "as it is not unique; the links are named FROM-TO")
    ids = links.ids("from", unique=False) + "-" + links.ids("to", unique=False)
    if links.find("key"):
        ids += "-" + links.text("key")
    if ids.duplicated().any():
        ids += "-" + ids.groupby(ids).cumcount().astype("str")
    return ids


def _passable(links: Table) -> Flags:
    """An infinite free-flow time is how a traffic model closes a link."""
    if not links.find("free_flow"):
        return np.ones(len(links), bool)
    closed: Flags = links.numbers("free_flow", strict=False) == np.inf
    if closed.any():
        count = np.count_nonzero(closed)
        links.notes.append(
            f"{links.name}: {count:,} links take for ever, and are left out as closed"
        )
    return ~closed


def _free_flow(links: Table, length_m: Floats, unit: str | None) -> Floats:
    column = links.find("free_flow", "free_speed")
    try:
        if column != "free_speed":
            return amounts(links, column)
        speeds = _speeds(links, unit or "kph")
    except InputError as error:
        if not (column and links.is_guess(column)):
            raise
        links.ignore(column, f"because of {error}")
        return np.full(len(links), np.nan)
    return length_m / np.where(speeds > 0, speeds, np.nan)


def _speeds(links: Table, unit: str) -> Floats:
    """In any one unit. A cell may name its own, as OpenStreetMap's `25 mph` does."""
    text = links.text("free_speed")
    if not (named := text.str.contains(_SPEED_UNIT)).any():
        return amounts(links, "free_speed")
    bare = links.cells("free_speed").astype(object)
    bare = bare.mask(named, text.str.replace(_SPEED_UNIT, "", regex=True))
    in_miles = np.where(named, text.str.lower().str.endswith("mph"), unit == "mph")
    speeds = amounts(links.with_cells("free_speed", bare), "free_speed")
    return speeds * np.where(in_miles, METRES["mi"], METRES["km"])


def _listed(cell: str) -> list[str]:
    """Where OSMnx has merged ways it writes a list, in any order."""
    found = _QUOTED.findall(cell) if cell.startswith("[") else []
    return sorted(single or double for single, double in found) or [cell]


def _column_text(links: Table, column: str) -> pd.Series:
    text = links.text(column) if links.find(column) else pd.Series("", links.frame.index)
    return text.mask(is_blank(text), "")


def _labels(links: Table, column: str) -> pd.Categorical:
    text = _column_text(links, column)
    plain = {
        cell: _listed(unicodedata.normalize("NFKC", cell).lower())[0] for cell in text.unique()
    }
    return pd.Categorical(text.map(plain))


def _street_names(links: Table) -> pd.Categorical:
    text = _column_text(links, "name")
    return pd.Categorical(text.map({cell: " / ".join(_listed(cell)) for cell in text.unique()}))


def _node_rows(nodes: Table, node_ids: pd.Index) -> Ints:
    rows: Ints = pd.Index(nodes.ids(nodes.require("node_id"))).get_indexer(node_ids)
    if (rows < 0).all():
        raise InputError(
            f"{nodes.name} has none of the links' nodes, such as {quoted(node_ids[0])}"
        )
    if missing := np.count_nonzero(rows < 0):
        example = quoted(node_ids[int(rows.argmin())])
        nodes.notes.append(f"{nodes.name} lacks {missing:,} of the links' nodes, such as {example}")
    return rows


def _zones(nodes: Table, rows: Ints) -> Flags:
    zones = np.zeros(len(nodes), bool)
    if nodes.find("is_zone"):
        zones |= nodes.flags("is_zone", blank=False)
    if nodes.find("node_type"):
        zones |= (
            nodes.text("node_type").str.match(r"(zone\W?_?)?centroid", case=False).to_numpy(bool)
        )
    return np.append(zones, False)[rows]

"""Read the places between which a matrix gives times."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from tadoru.arrays import Floats, Ints
from tadoru.errors import InputError, quoted
from tadoru.files.cells import Spelling
from tadoru.files.parts import Source
from tadoru.files.table import Table
from tadoru.roads.columns import PLACES, read_columns
from tadoru.roads.network.road_network import RoadNetwork
from tadoru.roads.notes import account_for, log
from tadoru.roads.trips.positions import nodes_named, placed_on, positions_in
from tadoru.roads.trips.traces import NO_NODE

PlacesSource = Source | ArrayLike

MOST_PLACES = 1_000_000


class Places(NamedTuple):
    """Each is a node or a point, or else has a fault."""

    name: str  # of their table
    ids: pd.Index
    nodes: Ints  # or NO_NODE
    points: Floats  # (places, 2), in the network's coordinates; or NaN
    faults: pd.Series  # by place in `ids`


def read_places(source: PlacesSource, network: RoadNetwork, spelling: Spelling) -> Places:
    """Coordinates are used if there are any, since a solver's own stops are often called nodes."""
    given = _as_table(source, network, spelling)
    table = read_columns(given, PLACES, spelling, lambda _: MOST_PLACES)
    if not len(table):
        raise InputError(f"{table.name} has no places")
    named = table.find("place_id") or table.find("node_id")
    # A last place that has a name and no position looks just like a sign-off.
    is_spaced = table.text(named).str.contains(" ").tolist() if named else [False]
    if not (isinstance(given, pd.DataFrame) or (is_spaced[-1] and any(is_spaced[:-1]))):
        table = table.without_footers(*table.frame.columns)
    if found := positions_in(table, "", "geometry"):
        nodes = np.full(len(table), NO_NODE)
        points = placed_on(network, table, found._replace(table=PLACES.name))
        columns = " and ".join(map(table.theirs, found.columns))
        faults = pd.Series(f"has no position in {columns}", range(len(table)))
    else:
        nodes, points, faults = _at_nodes(table, network)
    ids = table.ids(named) if named else pd.RangeIndex(1, len(table) + 1).astype(str)
    log(account_for(table).notes)
    is_lost = (nodes == NO_NODE) & np.isnan(points[:, 0])
    return Places(table.name, pd.Index(ids), nodes, points, faults[is_lost])


def _at_nodes(table: Table, network: RoadNetwork) -> tuple[Ints, Floats, pd.Series]:
    advice = ". Name the coordinates with --column lon=NAME --column lat=NAME, or give a node_id"
    # Customers' numbers may well be nodes' too, so only a name that says so will do.
    if not table.find("node_id"):
        raise table.lacks("'lon' or 'node_id'", advice)
    ids = table.text(table.require("node_id"))
    nodes, points = nodes_named(network, ids)
    faults = "is at " + ids.map(quoted) + ", which is no node of the network"
    return nodes, points, faults.mask(ids == "", "has no node").reset_index(drop=True)


def _as_table(source: PlacesSource, network: RoadNetwork, spelling: Spelling) -> Any:
    """An array of points, or a list of nodes' ids, becomes a data frame."""
    rows = source.tolist() if isinstance(source, np.ndarray | pd.Series | pd.Index) else source
    if not isinstance(rows, list | tuple | range) or not rows:
        return rows
    if all(isinstance(row, list | tuple | np.ndarray) for row in rows):
        if any(len(row) != 2 for row in rows):  # type: ignore[arg-type]
            raise InputError("an array of places has a row for each, of lon,lat or x,y")
        are_degrees = network.geographic and not spelling.crs
        return pd.DataFrame(list(rows), columns=["lon", "lat"] if are_degrees else ["x", "y"])
    ids = pd.Series([row for row in rows if pd.api.types.is_scalar(row)], dtype=object)
    are_files = all(isinstance(row, str) for row in ids) and not network.node_ids.isin(ids).any()
    if are_files or len(ids) < len(rows):
        return rows
    numbers = {} if ids.is_unique and ids.notna().all() else {"place_id": ids.index + 1}
    return pd.DataFrame({"node_id": ids, **numbers})

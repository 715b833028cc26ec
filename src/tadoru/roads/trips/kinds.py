"""Tell whether a table of trips holds paths, GPS fixes or end points."""

from collections.abc import Collection
from enum import Enum

import numpy as np
import pandas as pd

from tadoru.errors import InputError, quoted
from tadoru.files.cells import as_text
from tadoru.files.table import Table
from tadoru.roads.columns import TOTALS
from tadoru.roads.network.road_network import RoadNetwork
from tadoru.roads.network.shapes import parse_lines, parse_points
from tadoru.roads.trips.layouts import BY_ROW, LISTS, holds_ids
from tadoru.roads.trips.records import MOST_FIXES, MOST_STEPS, MOST_TRIPS
from tadoru.roads.trips.timing import ENDS

_FIX_AXES = ("lon", "lat", "x", "y")
_END_AXES = tuple(f"{end}_{axis}" for end in ("from", "to") for axis in _FIX_AXES)
_TRIAL_ROWS = 100


class Kind(Enum):
    PATHS = "paths"
    FIXES = "GPS fixes"
    END_POINTS = "end points"


def most_rows(names: Collection[str]) -> int:
    """For a table that has these of our columns."""
    if {*LISTS[:2]} & {*names}:
        return MOST_TRIPS
    if BY_ROW in names:
        return MOST_STEPS
    return MOST_FIXES if {*_FIX_AXES, "geometry"} & {*names} else MOST_TRIPS


def kind_of(table: Table, network: RoadNetwork | None, *, prefer_fixes: bool = False) -> Kind:
    """Paths, if there are any. Only a `network` can show that another tool's column holds them."""
    has_positions = _has_positions(table)
    is_log = has_positions and "time" in table.frame
    table.find(*LISTS)  # which the user may have named
    offered = [column for column in (*LISTS, BY_ROW) if column in table.frame]
    for column in [] if prefer_fixes and is_log else offered:
        if table.is_chosen(column) or (column != "path" and not table.is_guess(column)):
            return Kind.PATHS
        # A track's numbered segments could pass for links.
        is_segment = column == BY_ROW and is_log and not _has_totals(table)
        if network and not is_segment and holds_ids(table, column, network):
            return Kind.PATHS
    has_ends = any(column in table.frame for column in _END_AXES)
    if has_positions and (not has_ends or _ids_repeat(table)):
        return Kind.FIXES
    if has_ends or ("from" in table.frame and "to" in table.frame):
        return Kind.END_POINTS
    if not offered:
        raise _unreadable(table)
    return Kind.PATHS


def _has_totals(table: Table) -> bool:
    return any(column in table.frame for column in (*TOTALS, "total", *ENDS))


def _has_positions(table: Table) -> bool:
    if any(axis in table.frame for axis in _FIX_AXES[:2]) or {"x", "y"} <= {*table.frame}:
        return True
    if "geometry" not in table.frame:
        return False
    cells = table.frame["geometry"]
    return bool(np.isfinite(parse_points(cells.iloc[:: len(cells) // _TRIAL_ROWS + 1])).any())


def _holds_lines(cells: pd.Series) -> bool:
    """As geometries, or as lists of points."""
    trial = cells.iloc[:_TRIAL_ROWS]
    return bool(parse_lines(trial)[0].known.any() or as_text(trial).str.match(r"\[\s*[\[(]").any())


def _ids_repeat(table: Table) -> bool:
    """As they do where each fix also says where its trip is bound."""
    column = table.find("trip_id") or (None if _has_totals(table) else table.find("vehicle_id"))
    return bool(column and 2 * table.frame[column].nunique() <= len(table))


def _unreadable(table: Table) -> InputError:
    """Why a table that looks like trips has none that can be read."""
    table.find(*_END_AXES)  # which the user may have named
    if "from_zone" in table.frame:
        start = table.theirs("from_zone")
        end = table.theirs("to_zone") if "to_zone" in table.frame else "NAME"
        return InputError(
            f"{table.name}: {quoted(start)} names a zone or a station, which does not say where on "
            "the network a trip began. Add their coordinates, as from_lon,from_lat,to_lon,to_lat; "
            f"or, if they are its nodes, give --column from={start} --column to={end}"
        )
    if "geometry" in table.frame and _holds_lines(table.frame["geometry"]):
        return InputError(
            f"{table.name}: {quoted(table.theirs('geometry'))} seems to hold a line for each trip, "
            "with no time for each of its points. Write a row for each point, as "
            "trip_id,time,lon,lat; or just its ends, as from_lon,from_lat,to_lon,to_lat"
        )
    return table.lacks(
        "'links', 'lon' or 'from_lon'",
        ". Name the paths with --column links=NAME or nodes=NAME; GPS fixes with lon=NAME and "
        "lat=NAME; or end points with from_lon=NAME, from_lat=NAME, to_lon=NAME and to_lat=NAME",
    )

"""Read the coordinates in a table of trips or places, and put them in a network's."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from tadoru.arrays import Floats, Ints
from tadoru.errors import InputError
from tadoru.files.table import Table
from tadoru.roads.network.crs import CoordinateSystem
from tadoru.roads.network.road_network import RoadNetwork
from tadoru.roads.network.shapes import parse_points, stated_crs

_MOST_DEGREES = (180, 90)
_TRIAL_ROWS = 1000
_MARGIN = 0.1  # round a network, as a share of its extent
_SWAPPED_GAIN = 4  # times as many points on the network, which show the axes to be swapped


class Positions(NamedTuple):
    """A point for each row of a table."""

    points: Floats  # (rows, 2), as written; NaN for none
    columns: tuple[str, ...]  # ours: two axes, or one of geometries
    crs: str | None = None  # that the table itself states
    table: str = "trips"  # as --column names its kind

    @property
    def are_degrees(self) -> bool:
        """By their columns' names."""
        return self.columns[0].endswith("lon")

    def sample(self) -> Floats:
        known = self.points[~np.isnan(self.points[:, 0])]
        return known[:: len(known) // _TRIAL_ROWS + 1]


def positions_in(table: Table, prefix: str, geometry: str) -> Positions | None:
    """From the columns lon,lat or x,y after this prefix; or else from a column of points."""
    pairs = [(f"{prefix}lon", f"{prefix}lat"), (f"{prefix}x", f"{prefix}y")]
    offered = [pair for pair in pairs if table.find(*pair)]
    offered.sort(key=lambda pair: (not table.is_chosen(pair[0]), not all(map(table.find, pair))))
    if offered and not (table.is_chosen(geometry) and not table.is_chosen(offered[0][0])):
        return _in_axes(table, offered[0], is_degrees=offered[0] == pairs[0])
    if not table.find(geometry):
        return None
    cells = table.frame[geometry]
    if np.isnan(parse_points(cells.iloc[:: len(cells) // _TRIAL_ROWS + 1])).all():
        return None
    points = parse_points(table.cells(table.require(geometry)))
    return Positions(_known(points), (geometry,), table.parts[0].sheet.crs or stated_crs(cells))


def _in_axes(table: Table, axes: tuple[str, str], is_degrees: bool) -> Positions:
    spelt = replace(table, spelling=table.spelling._replace(fractions_likely=is_degrees))
    points = np.column_stack([spelt.numbers(table.require(axis), strict=False) for axis in axes])
    for axis, numbers in zip(axes, points.T, strict=True):
        if np.isnan(numbers).all():
            spelt.numbers(axis)  # which says what is there instead
    return Positions(_known(points), axes)


def _known(points: Floats) -> Floats:
    """A receiver that has no position often gives 0,0."""
    first, second = points.T
    points[~np.isfinite(first + second) | ((first == 0) & (second == 0))] = np.nan
    return points


def placed_on(network: RoadNetwork, table: Table, found: Positions) -> Floats:
    """(rows, 2), in the network's coordinates."""
    names = " and ".join(map(table.theirs, found.columns))
    if not (network.has_points or network.shapes.known.any()):
        raise InputError(
            f"{table.name} has coordinates, {names}, and the network has none; give the nodes' "
            "with --nodes"
        )
    crs = None
    if network.geographic:
        crs = crs_of(table, found, network.crs)
    elif found.are_degrees or found.crs or table.spelling.crs:
        raise InputError(
            f"{table.name}: {names} are on the Earth, and the network is on a plane with no CRS; "
            "give fit or match the --crs of its coordinates, such as EPSG:32616"
        )

    def share_on_network(points: Floats) -> float:
        return _share_near(network, crs.degrees(points) if crs else points)

    trial = found.sample()
    if len(trial) and share_on_network(trial[:, ::-1]) > _SWAPPED_GAIN * share_on_network(trial):
        raise _swapped(table, found, "they would then be on the network")
    return in_degrees(found.points, crs) if network.geographic else found.points


def nodes_named(network: RoadNetwork, ids: pd.Series) -> tuple[Ints, Floats]:
    """Each one's node, or -1; and its point, for an OpenStreetMap node inside a link."""
    # pandas makes 14.0 of a whole number with a gap beside it.
    ids = ids.where(
        ids.isin(network.node_ids), ids.str.replace(r"^(-?\d+)\.0+$", r"\1", regex=True)
    )
    nodes, points = network.node_ids.get_indexer(pd.Index(ids)), np.full((len(ids), 2), np.nan)
    if (unknown := nodes < 0).any() and len(network.osm_nodes):
        points[unknown] = network.osm_points(pd.Index(ids[unknown]))
    return nodes, points


def in_degrees(points: Floats, crs: CoordinateSystem | None) -> Floats:
    """NaN for a point that is nowhere on the Earth."""
    points = crs.degrees(points) if crs else points
    return np.where((np.abs(points) <= _MOST_DEGREES).all(axis=1, keepdims=True), points, np.nan)


def crs_of(table: Table, found: Positions, default: str | None) -> CoordinateSystem | None:
    """What turns them into longitudes and latitudes; None if they are those already."""
    if not len(trial := found.sample()):
        return None
    theirs = list(map(table.theirs, found.columns))
    names, stated = " and ".join(theirs), found.crs or table.spelling.crs
    could_be, swapped_could_be = map(_could_be_degrees, (trial, trial[:, ::-1]))
    is_geometry = len(found.columns) == 1
    if found.are_degrees or (is_geometry and not found.crs and (could_be or swapped_could_be)):
        if could_be:
            return None
        if swapped_could_be:
            raise _swapped(table, found, "no latitude is over 90")
        axes = (found.columns[0].removesuffix("lon") + axis for axis in "xy")
        renaming = " ".join(
            f"--column {found.table}.{a}={b}" for a, b in zip(axes, theirs, strict=True)
        )
        raise InputError(
            f"{table.name}: {names} are not degrees; if projected, give their --crs, and {renaming}"
        )
    if not (name := stated or default):
        likely = "EPSG:4326 for longitudes and latitudes" if could_be else "such as EPSG:32616"
        raise InputError(f"{table.name}: the CRS of {names} is not known; give --crs, {likely}")
    crs = CoordinateSystem(name)
    if crs.is_geographic and not could_be:
        if swapped_could_be:
            raise _swapped(table, found, "no latitude is over 90")
        raise InputError(f"{table.name}: {names} are not degrees; name their CRS with --crs")
    if could_be and not crs.is_geographic and not table.spelling.trust_units:
        raise InputError(
            f"{table.name}: {names} look like degrees, and {crs.name} is projected; give --crs "
            "EPSG:4326 with the network's own as --network-crs, or --trust-units if they are not"
        )
    return crs


def _could_be_degrees(points: Floats) -> bool:
    return bool((np.abs(points) <= _MOST_DEGREES).all(axis=1).mean() > 0.5)


def _share_near(network: RoadNetwork, points: Floats) -> float:
    """Of these points, in the box round the network."""
    own = network.points if network.has_points else network.shapes.points
    low, high = np.nanmin(own, axis=0), np.nanmax(own, axis=0)
    margin = _MARGIN * (high - low).max()
    return float(((points >= low - margin) & (points <= high + margin)).all(axis=1).mean())


def _swapped(table: Table, found: Positions, evidence: str) -> InputError:
    if len(found.columns) == 1:
        return InputError(
            f"{table.name}: {table.theirs(found.columns[0])} seems to have its axes swapped, as "
            f"{evidence}; write it with the longitude or easting first"
        )
    # The nodes' columns have the same names as the fixes'.
    ours = [column if "_" in column else f"{found.table}.{column}" for column in found.columns]
    first, second = map(table.theirs, found.columns)
    both = ", and likewise for the other end" * ("_" in ours[0])
    return InputError(
        f"{table.name}: {first} and {second} seem to be swapped, as {evidence}. Give "
        f"--column {ours[0]}={second} --column {ours[1]}={first}{both}"
    )

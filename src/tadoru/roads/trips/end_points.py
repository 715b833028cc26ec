"""Read trips that give only where they began and ended, and find a path for each."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from tadoru.arrays import Floats, Ints, Rows, offsets_of
from tadoru.errors import InputError, quoted
from tadoru.files.cells import is_blank
from tadoru.files.names import plain_name
from tadoru.files.table import Table
from tadoru.roads.network.road_network import RoadNetwork
from tadoru.roads.network.shapes import METRES_PER_DEGREE, Shapes
from tadoru.roads.trips.distances import check_against_routes, driven_metres
from tadoru.roads.trips.matched import Matching
from tadoru.roads.trips.positions import nodes_named, placed_on, positions_in
from tadoru.roads.trips.problems import Problems
from tadoru.roads.trips.records import NO_PLACE, Trips, path_sums
from tadoru.roads.trips.traces import NO_NODE, Traces

ENDS = ("from", "to")

_FEWEST_TO_JUDGE, _COARSE_SHARE = 200, 0.15  # trips; and of the median straight line


class EndPoints(NamedTuple):
    points: Floats  # (rows, 2 ends, 2), as in Traces
    nodes: Ints  # (rows, 2 ends)


def end_points_of(table: Table, network: RoadNetwork, problems: Problems) -> EndPoints:
    """Coordinates are used if there are any, since `from` beside them is often a place's name."""
    points, nodes = np.full((len(table), 2, 2), np.nan), np.full((len(table), 2), NO_NODE)
    for k, end in enumerate(ENDS):
        if found := positions_in(table, f"{end}_", end):
            points[:, k] = placed_on(network, table, found)
            _note_blank(np.flatnonzero(np.isnan(points[:, k, 0])), table, found.columns, problems)
        else:
            column = table.require(end if table.find(end) else f"{end}_lon")
            nodes[:, k], points[:, k] = _nodes(table, column, network, problems)
    return EndPoints(points, nodes)


def _note_blank(rows: Ints, table: Table, columns: tuple[str, ...], problems: Problems) -> None:
    detail = f"none in {' and '.join(map(table.theirs, columns))}"
    problems.note(rows, NO_PLACE, lambda _: detail)


def _nodes(
    table: Table, column: str, network: RoadNetwork, problems: Problems
) -> tuple[Ints, Floats]:
    """Each row's node; or its point, for a node of OpenStreetMap's that is inside a link."""
    if not network.has_nodes:
        raise InputError("trips given as nodes need the columns 'from' and 'to' in the links")
    nodes, points = nodes_named(network, ids := table.text(column))
    lost, blank = (nodes < 0) & np.isnan(points[:, 0]), is_blank(ids).to_numpy(bool)
    if lost.all() and not blank.all():
        raise InputError(
            f"{table.name}: {quoted(table.theirs(column))} holds no node of the network, but the "
            f"likes of {quoted(ids[~blank].iloc[0])}. For zones, stations or addresses, add their "
            "coordinates, as from_lon,from_lat,to_lon,to_lat"
        )
    _note_blank(np.flatnonzero(lost & blank), table, (column,), problems)
    problems.note(np.flatnonzero(lost), "unknown node", lambda k: quoted(ids.iloc[k]))
    return np.where(nodes < 0, NO_NODE, nodes), points


def with_paths(
    trips: Trips,
    ends: EndPoints,
    starts: pd.Series,
    table: Table,
    matching: Matching,
    problems: Problems,
) -> Trips:
    """A trip for each row, as before. Those that have `problems`, old or new, have no links."""
    metres = driven_metres(
        table, straight := _straight_metres(matching.network, ends), trips.totals
    )
    _note_if_coarse(table, matching.network, ends, straight)
    if not len(rows := problems.others(len(trips))):
        return trips
    usable = trips.take(rows)
    matched = matching.match(
        Traces(
            usable.ids,
            2 * np.arange(len(rows) + 1),
            ends.points[rows].reshape(-1, 2),
            ends.nodes[rows].ravel(),
            np.column_stack([np.zeros(len(rows)), usable.totals]).ravel(),
            starts.iloc[rows].reset_index(drop=True),
            metres[rows],
            usable.journeys,
            {name: values.reset_index(drop=True) for name, values in usable.groups.items()},
            are_end_points=True,
        )
    )
    problems.add(matched.problems, rows)
    table.notes.extend(f"{table.name}: {note}" for note in matched.notes)
    found, placed = matched.trips, rows[matched.traces]
    counts, is_open = np.zeros(len(trips), np.int64), np.zeros(len(trips), bool)
    counts[placed], is_open[placed] = np.diff(found.paths.offsets), found.is_open
    metres[placed] = found.metres
    if len(placed) and (network := matching.network).has_lengths:
        check_against_routes(table, metres, path_sums(found.paths, network.sizes), placed, problems)
    paths = Rows(offsets_of(counts), found.paths.columns, found.paths.weights)
    return replace(trips, paths=paths, is_open=is_open, metres=metres)


def _note_if_coarse(table: Table, network: RoadNetwork, ends: EndPoints, straight: Floats) -> None:
    """Cities hide their passengers' places by rounding them, or by giving a zone's centroid."""
    if len(straight := straight[straight > 0]) < _FEWEST_TO_JUDGE or not network.geographic:
        return
    latitudes = ends.points[:, :, 1]
    gaps = METRES_PER_DEGREE * np.diff(np.unique(latitudes[np.isfinite(latitudes)]))
    step = gaps.min() if len(gaps) > 1 and np.median(gaps) < 1.001 * gaps.min() else 0.0
    column = table.find("from_lat", "from")
    if step > _COARSE_SHARE * np.median(straight) or (
        column and "centroid" in plain_name(table.theirs(column))
    ):
        table.notes.append(
            f"{table.name}: the ends are rounded, or are zones' centroids. Times between such "
            "points can be learnt, but link times may be far off, and their intervals too narrow"
        )


def _straight_metres(network: RoadNetwork, ends: EndPoints) -> Floats:
    """Between each trip's ends. A plane's unit is found from the links' lengths."""
    nodes = np.vstack([network.points, [np.nan, np.nan]])[ends.nodes]
    points = np.where(np.isnan(ends.points), nodes, ends.points)
    if network.geographic:
        return Shapes(2 * np.arange(len(points) + 1), points.reshape(-1, 2)).metres()
    measured = (network.length_m > 0) & (network.chords > 0 if network.has_nodes else False)
    if not measured.any():
        return np.full(len(points), np.nan)
    unit = np.median(network.length_m[measured] / network.chords[measured])
    straight: Floats = unit * np.linalg.norm(points[:, 1] - points[:, 0], axis=1)
    return straight

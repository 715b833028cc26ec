"""Read a network together with its trips, so that a whole region need not be held."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tadoru.arrays import Floats, Ints
from tadoru.errors import InputError
from tadoru.files.cells import Spelling, as_text
from tadoru.files.names import listed
from tadoru.files.parts import Source
from tadoru.files.table import Table
from tadoru.progress import long_call
from tadoru.roads.network.detect import is_osm, osm_ids_in, read_network
from tadoru.roads.network.road_network import RoadNetwork
from tadoru.roads.trips.end_points import ENDS
from tadoru.roads.trips.kinds import Kind, kind_of
from tadoru.roads.trips.layouts import BY_ROW, LISTS
from tadoru.roads.trips.matched import Matching
from tadoru.roads.trips.positions import crs_of, in_degrees, positions_in
from tadoru.roads.trips.reading import Purpose, reading_of, trips_table
from tadoru.roads.trips.records import Reading

_OSM_ID = re.compile(r"(?<![0-9.])-?[0-9]+")  # a dash after a digit joins two ids


@long_call
def read_inputs(
    network: object,
    trips: Source,
    *,
    nodes: Source | None = None,
    length_unit: str | None = None,
    network_crs: str | None = None,
    mode: str | None = None,
    spelling: Spelling | None = None,
    by: str | Sequence[str] = (),
    with_totals: bool = True,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: bool = True,
) -> Reading:
    """`read_network` and `read_trips` in one; the result's `network` is the network.

    Of an OpenStreetMap extract, only the area around the trips is read. `spelling.crs` serves the
    network too, unless it has a `network_crs`.
    """
    table, roads = table_and_network(
        network, trips, spelling, by := listed(by), nodes, length_unit, network_crs, mode
    )
    return reading_of(table, Matching(roads, None, workers, scheduler), Purpose(by, with_totals))


def table_and_network(
    network: object,
    trips: Source,
    spelling: Spelling | None,
    by: list[str],
    nodes: Source | None,
    length_unit: str | None,
    network_crs: str | None,
    mode: str | None,
) -> tuple[Table, RoadNetwork]:
    crs = network_crs or (spelling and spelling.crs) or None
    read = partial(
        read_network, network, nodes, length_unit=length_unit, crs=crs, mode=mode, spelling=spelling
    )
    if not is_osm(network):
        roads = read()
        return trips_table(trips, spelling, by), roads
    table = trips_table(trips, spelling, by)
    around = _places_in(table.unaccounted(), crs)
    try:
        return table, read(around=around)
    except InputError:
        if around is not None and around.ndim == 2:
            with suppress(InputError):  # The trips' reader will then say which columns to swap.
                return table, read(around=around[:, ::-1])
        raise


def _places_in(table: Table, crs: str | None) -> Floats | Ints | None:
    """Longitudes and latitudes; or OpenStreetMap's nodes; or None, if the trips give neither."""
    kind, points = kind_of(table, None), []
    for prefix, geometry in {
        Kind.PATHS: [],
        Kind.FIXES: [("", "geometry")],
        Kind.END_POINTS: [(f"{end}_", end) for end in ENDS],
    }[kind]:
        if found := positions_in(table, prefix, geometry):
            points.append(in_degrees(found.points, crs_of(table, found, crs)))
    if points:
        known = np.vstack(points)
        known = known[~np.isnan(known[:, 0])]
        return known if len(known) else None
    columns = (*LISTS, BY_ROW, *ENDS * (kind is Kind.END_POINTS))
    words = (word for name in columns if name in table.frame for word in _words(table.frame[name]))
    ids = osm_ids_in(list({number for word in words for number in _OSM_ID.findall(word)}))
    return ids if len(ids) else None


def _words(cells: pd.Series) -> list[str]:
    """The distinct ones, of cells that are lists or text."""
    text = as_text(cells if isinstance(cells.dtype, pd.StringDtype) else cells.explode())
    words = pc.utf8_split_whitespace(pa.array(text, pa.large_string()))
    found: list[str] = pc.unique(pc.list_flatten(words)).to_pylist()
    return found

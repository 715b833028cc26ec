"""Read a table of trips: as lists of links, as lists of nodes, or with a row for each link."""

import re
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from tadoru.arrays import Floats, Ints, Rows
from tadoru.errors import InputError, quoted
from tadoru.files.cells import Spelling
from tadoru.files.sheets import plain_name
from tadoru.files.table import Source, Table, read_table
from tadoru.progress import announcing, long_call
from tadoru.roads.network.road_network import RoadNetwork
from tadoru.roads.trips.clock import NO_TIME, to_minutes
from tadoru.roads.trips.paths import (
    UNKNOWN,
    IdLists,
    breaks,
    links_between,
    split_lists,
    words_by_row,
)
from tadoru.roads.trips.records import (
    LONGEST_PATH,
    MOST_STEPS,
    MOST_TRIPS,
    Reading,
    Trips,
    check_counts,
    offsets_of,
    path_sums,
    take_rows,
)

_SECONDS = {
    "total_s": 1.0,
    "total_ms": 1e-3,
    "total_us": 1e-6,
    "total_min": 60.0,
    "total_h": 3600.0,
}
_FRACTIONS = ("first_fraction", "last_fraction")
_PATHS = ("links", "nodes", "link_id")
_ORDER = ("sequence", "seq")
_COLUMNS = ("trip_id", "start_time", "fraction", *_ORDER, *_PATHS, *_FRACTIONS, *_SECONDS)
_UNMATCHED = {"lon", "lat", "lng", "longitude", "latitude", "polyline", "geometry", "x", "y"} | {
    *("origin", "destination", "from", "to", "source", "target", "pickup", "dropoff", "node")
}
_LIKE_A_START = r"^(start|time|date)$|start.*(time|date)|depart|timestamp|datetime|pickup.*time"
_FARTHEST_PACE = 30.0  # times the usual one, either way
_TOTAL_RANGE_S = (1e-12, 1e12)


class _Problems:
    """The first reason found against each trip."""

    def __init__(self) -> None:
        self.found: dict[int, tuple[str, str]] = {}

    def note(self, trips: Ints, reason: str, detail: Callable[[int], str]) -> None:
        for trip in trips.tolist():
            if trip not in self.found:
                self.found[trip] = reason, detail(trip)

    def note_entries(
        self, offsets: Ints, entries: Ints, reason: str, detail: Callable[[int], str]
    ) -> None:
        trips, first = np.unique(np.searchsorted(offsets, entries, "right") - 1, return_index=True)
        entry = dict(zip(trips.tolist(), entries[first].tolist(), strict=True))
        self.note(trips, reason, lambda trip: detail(entry[trip]))

    def others(self, count: int) -> Ints:
        return np.delete(np.arange(count), list(self.found))


@long_call
@announcing("Reading the trips")
def read_trips(
    source: Source,
    network: RoadNetwork,
    spelling: Spelling | None = None,
    *,
    with_totals: bool = True,
    pace: float | None = None,
    progress: bool = True,
) -> Reading:
    """`pace` is the usual seconds for each metre, if other trips have shown it."""
    table, problems = read_table(source, _COLUMNS, spelling, _most_rows), _Problems()
    layout = _layout(table)
    table.require("trip_id")
    if not len(table):
        raise InputError(f"{table.name} has no trips")
    total = table.require(*_SECONDS) if with_totals else None
    if layout == "link_id":
        table, lists = _gathered(table, network, total)
    else:
        check_counts(len(table), 0)
        known = network.link_ids if layout == "links" else network.node_ids
        lists = split_lists(table.frame[layout], known)
        if layout == "links" and table.find("nodes") and network.has_nodes:
            _check_nodes_match(table, lists.rows, network)
    ids = pd.Index(table.ids("trip_id"))
    paths = _paths(network, lists, layout == "nodes", problems)
    _apply_fractions(table, paths, problems)

    totals = np.full(len(table), np.nan)
    if total:
        totals = table.seconds(total, _SECONDS[total], strict=False)
        _check_totals(network, paths, totals, table.frame[total], pace, problems)
    minutes, timezone = np.full(len(table), NO_TIME), table.spelling.timezone
    if table.find("start_time"):
        times, timezone = table.times("start_time")
        minutes = to_minutes(times)
    rows = sorted(problems.found)
    skipped = pd.DataFrame(
        [(ids[row], *problems.found[row]) for row in rows], rows, ["trip_id", "reason", "detail"]
    )
    trips = Trips(ids, paths, minutes, totals)
    trips = trips.take(problems.others(len(ids))) if rows else trips
    return Reading(trips, ids, skipped, timezone, table.spelling.timezone, _notes(table), network)


def _most_rows(names: set[str]) -> int:
    return MOST_TRIPS if names & {"links", "nodes"} else MOST_STEPS


def _layout(table: Table) -> str:
    words = {word for name in table.header for word in plain_name(name).split("_")}
    if not table.find(*_PATHS) and words & _UNMATCHED:
        raise InputError(
            f"{table.name} seems to hold GPS points or end points. Each trip needs its matched "
            "path, in a column 'links' or 'nodes'; a map matcher or a router can supply that"
        )
    return table.require(*_PATHS)


def _check_nodes_match(table: Table, links: Rows, network: RoadNetwork) -> None:
    """A column `links` beside `nodes` may be only a count."""
    counts = np.diff(split_lists(table.frame["nodes"], network.node_ids).rows.offsets)
    if np.mean((counts > 1) & (counts != np.diff(links.offsets) + 1)) > 0.5:
        raise InputError(f"{table.name}: 'links' and 'nodes' are not the same paths; keep just one")


def _notes(table: Table) -> tuple[str, ...]:
    others = [name for name in table.header if re.search(_LIKE_A_START, plain_name(name))]
    if others and not table.find("start_time"):
        return (f"{quoted(others[0])} is not read; times of day come from a column 'start_time'",)
    return ()


def _gathered(table: Table, network: RoadNetwork, total: str | None) -> tuple[Table, IdLists]:
    """From a row for each link: a row for each trip, and the links weighted by their shares."""
    trip, _ = pd.factorize(table.ids("trip_id", unique=False))
    column = table.find(*_ORDER)
    places = table.numbers(column) if column else np.arange(len(table), dtype=np.float64)
    order = np.lexsort((places, trip))
    again = (np.diff(trip[order]) == 0) & ~(np.diff(places[order]) > 0)
    if again.any():
        raise table.fault(
            int(order[1:][again][0]), f"{column} is blank, or a duplicate in its trip"
        )
    table, trip = replace(table, frame=table.frame.iloc[order]), trip[order]
    offsets = offsets_of(np.bincount(trip))
    lists = words_by_row(table.text("link_id"), offsets, network.link_ids)
    if table.find("fraction"):
        shares = table.numbers("fraction")
        lists.rows.weights[:] = np.where(np.isnan(shares), 1.0, shares)

    frame = table.frame.iloc[offsets[:-1]].copy()
    for name in filter(table.find, (total or "", "start_time", *_FRACTIONS)):
        cells = table.frame[name].where(table.text(name) != "")  # which may be filled in just once
        first = cells.groupby(trip).transform("first")
        if name == total and (cells.notna() & (cells != first)).any():
            seconds = pd.Series(table.seconds(name, _SECONDS[name], strict=False))
            if (odd := (seconds - seconds.groupby(trip).transform("first")).abs() > 0).any():
                message = f"{name} must be the whole trip's, on every row"
                raise table.fault(int(odd.argmax()), message)
        frame[name] = first.iloc[offsets[:-1]]
    return replace(table, frame=frame), lists


def _paths(network: RoadNetwork, lists: IdLists, of_nodes: bool, problems: _Problems) -> Rows:
    def word(entry: int) -> str:
        return quoted(lists.words[entry].as_py())

    paths = lists.rows
    unknown = "unknown node" if of_nodes else "unknown link"
    problems.note_entries(paths.offsets, np.flatnonzero(paths.columns == UNKNOWN), unknown, word)
    if of_nodes:
        paths, starts = links_between(network, lists.rows)
        gaps = starts[paths.columns == UNKNOWN]
        problems.note_entries(
            lists.rows.offsets,
            gaps,
            "broken path",
            lambda k: f"no link from {word(k)} to {word(k + 1)}",
        )
    elif network.has_nodes:
        gaps = breaks(paths, network.ends, network.directed)
        problems.note_entries(
            paths.offsets,
            gaps[gaps >= 0],
            "broken path",
            lambda k: f"{word(k)} is not next to {word(k - 1)}",
        )
    counts = np.diff(paths.offsets)
    problems.note(np.flatnonzero(counts == 0), "empty path", lambda _: "no links")
    too_long = np.flatnonzero(counts > LONGEST_PATH)
    problems.note(too_long, "path too long", lambda _: f"over {LONGEST_PATH:,} links")
    return paths


def _apply_fractions(table: Table, paths: Rows, problems: _Problems) -> None:
    """Each is the share of its link that was driven. On a path of one link, both ends cut it."""
    offsets, _, weights = paths
    counts, cuts = np.diff(offsets), np.zeros((2, len(table)))
    for cut, column, entries in zip(cuts, _FRACTIONS, (offsets[:-1], offsets[1:] - 1), strict=True):
        if table.find(column):
            cut[:] = np.nan_to_num(1 - table.numbers(column))
            weights[entries[counts > 0]] -= cut[counts > 0]
    odd = np.flatnonzero(~((weights >= 0) & (weights <= 1)))
    problems.note_entries(offsets, odd, "impossible fraction", lambda _: "not from 0 to 1")
    if not weights.all():
        driven = offsets_of(weights > 0)[offsets]
        still = np.flatnonzero(driven[1:] == driven[:-1])
        problems.note(still, "impossible fraction", lambda _: "nothing was driven")


def _check_totals(
    network: RoadNetwork,
    paths: Rows,
    totals: Floats,
    cells: pd.Series,
    pace: float | None,
    problems: _Problems,
) -> None:
    odd = np.flatnonzero(~((totals > _TOTAL_RANGE_S[0]) & (totals < _TOTAL_RANGE_S[1])))
    problems.note(
        odd, "impossible total", lambda k: f"{quoted(str(cells.iloc[k]))} is not a positive number"
    )
    kept = problems.others(len(totals))
    if not (network.has_lengths and len(kept)):
        return
    paths = take_rows(paths, kept)
    metres, speeds = path_sums(paths, network.sizes), np.zeros(len(totals))
    speeds[kept] = metres / totals[kept]
    usual = 1 / pace if pace else np.median(speeds[kept])
    # However short a trip, a wait as long as a usual trip is possible.
    slow = (speeds[kept] < usual / _FARTHEST_PACE) & (totals[kept] > np.median(metres) / usual)
    problems.note(
        kept[slow | (speeds[kept] > usual * _FARTHEST_PACE)],
        "impossible total",
        lambda k: f"{speeds[k] * 3.6:.3g} km/h, where {usual * 3.6:.3g} is usual",
    )

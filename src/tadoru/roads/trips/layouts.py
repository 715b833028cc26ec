"""The ways that a table gives paths: as lists of links or nodes, or with a row for each link."""

from contextlib import suppress

import numpy as np
import pandas as pd

from tadoru.arrays import Ints, Rows, offsets_of
from tadoru.errors import InputError, quoted
from tadoru.files.cells import as_text, is_blank
from tadoru.files.table import Table
from tadoru.roads.columns import TOTALS
from tadoru.roads.network.road_network import RoadNetwork
from tadoru.roads.trips.id_lists import UNKNOWN, IdLists, split_lists, words_by_row
from tadoru.roads.trips.paths import Traced
from tadoru.roads.trips.problems import Problems
from tadoru.roads.trips.records import check_counts
from tadoru.roads.trips.repeats import traced_once
from tadoru.roads.trips.timing import ENDS, STARTS

LISTS = ("links", "nodes", "path")
BY_ROW = "link_id"

_TRIAL_ROWS = 100
_FRACTIONS = ("first_fraction", "last_fraction")


def layout_of(table: Table, network: RoadNetwork) -> str:
    """The column that has the paths. Of several, one may be a count, a label or a bus's route."""
    column = table.find(*LISTS) if table.is_chosen("path") else table.find("links", "nodes", BY_ROW)
    listing = [name for name in LISTS if name in table.frame and name != column]
    if column == "links" and _is_ours(table, column):  # `nodes` must then agree with it
        listing = [name for name in listing if name != "nodes"]
    is_sure = column and (table.is_chosen(column) if column in LISTS else _is_ours(table, column))
    if column and listing and not is_sure and not _holds_lists(table, column, network):
        column = next((name for name in listing if _holds_lists(table, name, network)), column)
    if column:
        return table.require(column)
    return table.require(*(("path",) if table.find("path") else ("links", "nodes", BY_ROW)))


def _is_ours(table: Table, column: str) -> bool:
    return not (table.is_guess(column) or table.is_chosen(column))


def holds_ids(table: Table, column: str, network: RoadNetwork) -> bool:
    """Whether a column holds paths, and not the likes of a bus's route or a track's segment."""
    if column != BY_ROW:
        return _holds_lists(table, column, network)
    ids = as_text(table.frame[column].iloc[:_TRIAL_ROWS])
    words = words_by_row(ids, np.arange(len(ids) + 1), network.link_ids)
    return bool(2 * np.count_nonzero(words.rows.columns != UNKNOWN) > len(ids))


def _holds_lists(table: Table, column: str, network: RoadNetwork) -> bool:
    cells, parts = table.frame[column].iloc[:_TRIAL_ROWS], table.part_numbers[:_TRIAL_ROWS]
    lists = (
        split_lists(cells, parts, known).rows for known in (network.link_ids, network.node_ids)
    )
    return any(np.count_nonzero(rows.columns != UNKNOWN) > len(cells) for rows in lists)


def paths_of(table: Table, layout: str, network: RoadNetwork) -> tuple[Table, Traced]:
    """The table with a row for each trip, and their paths."""

    def traced(lists: IdLists, of_nodes: bool) -> Traced:
        return traced_once(network, lists, of_nodes, table.spelling.repeats, table.name)

    def listed(column: str, of_nodes: bool) -> IdLists:
        known = network.node_ids if of_nodes else network.link_ids
        return split_lists(table.cells(column), table.part_numbers, known)

    if layout == BY_ROW:
        table, lists = _gathered(table, network)
        found = traced(lists, False)
    else:
        check_counts(len(table), 0)
        lists = listed(layout, layout == "nodes")
        if layout == "links" and table.find("nodes") and _is_ours(table, layout):
            _check_nodes_match(table, lists.rows, listed("nodes", True).rows, network)
        if layout == "path":
            found = _links_or_nodes(table, network, lists, listed(layout, True))
        else:
            found = traced(lists, layout == "nodes")
    _apply_fractions(table, found.paths, found.problems)
    return table, found


def _links_or_nodes(table: Table, network: RoadNetwork, links: IdLists, nodes: IdLists) -> Traced:
    """Whichever reading of the column gives paths."""
    theirs, repeats = table.theirs("path"), table.spelling.repeats
    options = f"give --column links={theirs} or --column nodes={theirs}"
    if np.diff(links.rows.offsets).max() <= 1 and np.diff(nodes.rows.offsets).max() <= 1:
        raise InputError(
            f"{table.name}: {quoted(theirs)} holds no lists; if it is the path, {options}"
        )
    readings = [traced_once(network, links, False, repeats, table.name)]
    if network.has_nodes:
        readings.append(traced_once(network, nodes, True, repeats, table.name))
        if all(2 * len(reading.problems) < len(table) for reading in readings):
            raise InputError(f"{table.name}: {quoted(theirs)} could be links or nodes; {options}")
    return min(readings, key=lambda reading: len(reading.problems))


def _check_nodes_match(table: Table, links: Rows, nodes: Rows, network: RoadNetwork) -> None:
    """A column `links` beside `nodes` may be only a count."""
    table.ignore("nodes")
    counts = np.diff(nodes.offsets)
    if network.has_nodes and np.mean((counts > 1) & (counts != np.diff(links.offsets) + 1)) > 0.5:
        raise InputError(
            f"{table.name}: 'links' and 'nodes' are not the same paths; keep just one, as with "
            "--column nodes="
        )


def _gathered(table: Table, network: RoadNetwork) -> tuple[Table, IdLists]:
    """From a row for each link: a row for each trip, and the links weighted by their shares.

    A trip may go on from one part of the table into the next, or ids may start again in each.
    """
    if table.find("sequence"):  # which tells a row that is there twice from a second pass
        table = table.without(table.frame.duplicated().to_numpy(), "a duplicate of an earlier row")
    trip = pd.factorize(table.ids(table.require("trip_id"), unique=False))[0]
    in_part = pd.factorize(table.part_numbers * len(table) + trip)[0]
    shared = in_part.max() - trip.max()  # ids that are in several parts
    if shared and (shared < len(table.parts) or table.find("sequence")):
        with suppress(InputError):
            return _grouped(table, network, trip)
    return _grouped(table, network, in_part)


def _grouped(table: Table, network: RoadNetwork, trip: Ints) -> tuple[Table, IdLists]:
    column = table.find("sequence")
    places = table.numbers(column) if column else np.arange(len(table), dtype=np.float64)
    if column and trip.max() + 1 == len(table) and np.nanmax(places, initial=0) > 1:
        raise InputError(
            f"{table.name}: {quoted(table.theirs('trip_id'))} is different on every row; name the "
            "column that says whose link each row is, with --column trip_id=NAME"
        )
    order = np.lexsort((places, trip))
    again = (np.diff(trip[order]) == 0) & ~(np.diff(places[order]) > 0)
    if column and again.any():
        message = f"{table.theirs(column)} is blank, or a duplicate in its trip"
        raise table.fault(int(order[1:][again][0]), message)
    table, trip = table.take(order), trip[order]
    offsets = offsets_of(np.bincount(trip))
    lists = words_by_row(table.text(BY_ROW), offsets, network.link_ids)
    if table.find("fraction"):
        shares = table.numbers("fraction")
        lists.rows.weights[:] = np.where(np.isnan(shares), 1.0, shares)

    trips, totals = table.take(offsets[:-1]), (*TOTALS, "total")
    for name in (name for name in (*totals, *STARTS, *ENDS, *_FRACTIONS) if name in table.frame):
        filled = ~is_blank(as_text(table.frame[name]))  # which may be on just one row
        rows = pd.Series(np.where(filled, np.arange(len(table)), np.nan)).groupby(trip)
        chosen = (rows.last() if name in ENDS else rows.first()).fillna(pd.Series(offsets[:-1]))
        cells = table.frame[name].iloc[np.asarray(chosen, np.int64)]
        trips = trips.with_cells(name, cells.set_axis(trips.frame.index))
    if (total := table.find(*totals)) and not (total == "total" and table.find(*ENDS)):
        _check_whole(table, total, trip)
    return trips, lists


def _check_whole(table: Table, column: str, trip: Ints) -> None:
    seconds = pd.Series(table.seconds(column, 1.0, strict=False))
    table.ignore(column)
    if (odd := (seconds - seconds.groupby(trip).transform("first")).abs() > 0).any():
        message = f"{table.theirs(column)} must be the whole trip's, on every row"
        raise table.fault(int(odd.argmax()), message)


def _apply_fractions(table: Table, paths: Rows, problems: Problems) -> None:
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

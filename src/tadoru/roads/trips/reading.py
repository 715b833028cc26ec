"""Read a table of trips."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from tadoru.arrays import Rows
from tadoru.errors import InputError, quoted
from tadoru.files.cells import Spelling, as_text
from tadoru.files.names import listed
from tadoru.files.parts import Source
from tadoru.files.table import Table
from tadoru.progress import announcing, long_call
from tadoru.roads.columns import UNMATCHED_COLUMNS, read_columns, trips_by
from tadoru.roads.network.road_network import RoadNetwork
from tadoru.roads.notes import account_for, log
from tadoru.roads.trips.clock import to_minutes
from tadoru.roads.trips.copies import copies, copies_note
from tadoru.roads.trips.end_points import end_points_of, with_paths
from tadoru.roads.trips.fixes import logs_of
from tadoru.roads.trips.kinds import Kind, kind_of, most_rows
from tadoru.roads.trips.labels import groups_of, journeys_of
from tadoru.roads.trips.layouts import BY_ROW, layout_of, paths_of
from tadoru.roads.trips.matched import FixReader, Matching
from tadoru.roads.trips.problems import Problems
from tadoru.roads.trips.records import Costs, Reading, Trips, check_counts
from tadoru.roads.trips.speeds import check_totals, note_impossible_totals
from tadoru.roads.trips.timing import Moments, starts_of, totals_of


class Purpose(NamedTuple):
    """What trips are read for; see `read_trips`."""

    by: list[str]
    with_totals: bool = True
    pace: float | None = None


@long_call
def read_trips(
    source: Source,
    network: RoadNetwork,
    spelling: Spelling | None = None,
    *,
    with_totals: bool = True,
    by: str | Sequence[str] = (),
    pace: float | None = None,
    costs: Costs | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: bool = True,
) -> Reading:
    """From paths, GPS fixes or end points. Only trips `with_totals` need totals and groups.

    `by` names columns of groups, such as vehicle types. `pace` is the usual seconds for each
    metre, if other trips have shown it. Fixes and end points are matched to the network under
    `costs`, by so many `workers`, or on the Dask cluster whose address is `scheduler`.
    """
    table = trips_table(source, spelling, by := listed(by))
    matching = Matching(network, costs, workers, scheduler)
    return reading_of(table, matching, Purpose(by, with_totals, pace))


@announcing("Reading the trips")
def trips_table(source: Source, spelling: Spelling | None, by: list[str]) -> Table:
    return read_columns(source, trips_by(by), spelling or Spelling(), most_rows)


def reading_of(table: Table, matching: Matching, purpose: Purpose) -> Reading:
    kind = kind_of(table, matching.network)
    if kind is not Kind.FIXES:
        return _from_trips(table, kind, matching, purpose)
    reader = fix_reader(table, matching, purpose)
    reading = reader.reading(matching.costs)
    log(reading.notes)
    return reading


@announcing("Putting the fixes in order")
def fix_reader(
    table: Table, matching: Matching, purpose: Purpose, *, any_zone: bool = False
) -> FixReader:
    by, with_totals, _ = purpose
    logs = logs_of(table, matching.network, by, need_groups=with_totals, any_zone=any_zone)
    named = table.spelling.timezone
    return FixReader(table.name, logs, matching, account_for(table), named, not with_totals)


def _from_trips(table: Table, kind: Kind, matching: Matching, purpose: Purpose) -> Reading:
    """From a table of paths or of end points."""
    network, (by, with_totals, pace) = matching.network, purpose
    if kind is Kind.PATHS:
        table = table.without_columns(set(UNMATCHED_COLUMNS) - set(by))
        table, paths, problems = _paths(table, network, with_totals)
    else:
        places = [name for name in table.frame.columns if name.partition("_")[0] in ("from", "to")]
        table = _each_once(_without_footers(table, places[:1], with_totals), not with_totals)
        check_counts(len(table), 0)
        ends = end_points_of(table, network, problems := Problems())
        paths = Rows(np.zeros(len(table) + 1, np.int64), np.empty(0, np.int64), np.empty(0))
    ids, starts = pd.Index(_ids(table)), starts_of(table, to_learn_from=with_totals)
    local = pd.Series(np.full(len(table), np.datetime64("NaT", "us")))
    timezone = named = table.spelling.timezone
    if starts:
        local, timezone = starts.times.local, starts.times.zone
        _note_bad_starts(table, starts, problems)
    if totals := totals_of(table, starts) if with_totals else None:
        note_impossible_totals(table, totals, problems)
    seconds = totals.seconds if totals else np.full(len(table), np.nan)
    labels = journeys_of(table), groups_of(table, by, with_totals)
    unseen = np.zeros(len(ids), bool), np.full(len(ids), np.nan)
    trips = Trips(ids, paths, to_minutes(local), seconds, *labels, *unseen)
    if kind is Kind.END_POINTS:
        trips = with_paths(trips, ends, local, table, matching, problems)
    if totals:
        check_totals(network, table, trips, totals, pace, problems)
    trips = trips.take(problems.others(len(ids))) if len(problems) else trips
    if with_totals and len(trips) and (again := copies(trips)).any():
        table.notes.append(f"{table.name}: {copies_note(trips, again)}")
        trips = trips.take(np.flatnonzero(~again))
    columns, told = account_for(table)
    # Trips to be predicted often have other columns. That matters only if one was their start.
    log(told if with_totals or not starts else tuple(table.notes))
    return Reading(trips, ids, problems.table(ids), timezone, named, columns, told, network)


@announcing("Following the paths")
def _paths(table: Table, network: RoadNetwork, with_totals: bool) -> tuple[Table, Rows, Problems]:
    layout = layout_of(table, network)
    table = _without_footers(table, [layout], with_totals)
    if layout != BY_ROW:
        table = _each_once(table, keep_repeats=not with_totals)
    table, (paths, problems, notes) = paths_of(table, layout, network)
    table.notes.extend(f"{table.name}: {note}" for note in notes)
    return table, paths, problems


def _without_footers(table: Table, essential: list[str], with_totals: bool) -> Table:
    if with_totals or table.find("trip_id"):  # or a prediction's place is all that identifies it
        table = table.without_footers(*essential, table.find("trip_id"), table.find("start_time"))
    if not len(table):
        raise InputError(f"{table.name} has no trips")
    return table


def _each_once(table: Table, keep_repeats: bool) -> Table:
    """Less any row that is there twice. Otherwise an id is unique in its part of the table."""
    if not table.find("trip_id"):
        return table
    ids = table.text("trip_id")
    if not (shared := (ids.duplicated(keep=False) & (ids != "")).to_numpy()).any():
        return table
    repeated = np.zeros(len(table), bool)
    repeated[shared] = table.frame[shared].apply(as_text).duplicated()
    within = pd.DataFrame({"part": table.part_numbers, "id": ids}).duplicated().to_numpy()
    clashing = within & shared & ~repeated
    if clashing.any() and table.is_guess("trip_id"):
        table.ignore("trip_id", "as it is not unique; the trips are numbered in order")
        return table.with_cells("trip_id", "")
    advice = "; --column trip_id= numbers the trips instead"
    table.refuse_duplicates("trip_id", ids, clashing, advice)
    return table if keep_repeats else table.without(repeated, "a duplicate of an earlier row")


def _ids(table: Table) -> pd.Series:
    """A trip with none is numbered, from 1."""
    numbers = pd.Series(np.arange(1, len(table) + 1), table.frame.index)
    if "trip_id" not in table.frame:
        return as_text(numbers)
    ids = as_text(table.frame["trip_id"])
    return ids.mask(blank, as_text(numbers)) if (blank := ids == "").any() else ids


def _note_bad_starts(table: Table, starts: Moments, problems: Problems) -> None:
    cells = table.frame[starts.column]
    problems.note(
        np.flatnonzero(starts.times.unreadable),
        "impossible start",
        lambda k: f"{quoted(str(cells.iloc[k]))} is not a date with a time",
    )

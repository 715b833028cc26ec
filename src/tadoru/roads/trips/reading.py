"""Read a table of trips."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from tadoru.arrays import Ints
from tadoru.errors import InputError, quoted
from tadoru.files.cells import Spelling, as_text, is_blank
from tadoru.files.names import TableKind, listed, plain_name
from tadoru.files.parts import Source
from tadoru.files.table import Table
from tadoru.progress import announcing, long_call
from tadoru.roads.columns import TRIPS, read_columns
from tadoru.roads.network.road_network import RoadNetwork
from tadoru.roads.notes import account_for, log
from tadoru.roads.trips.clock import NO_TIME, to_minutes
from tadoru.roads.trips.copies import copies
from tadoru.roads.trips.layouts import BY_ROW, LISTS, layout_of, paths_of
from tadoru.roads.trips.problems import Problems
from tadoru.roads.trips.records import MOST_STEPS, MOST_TRIPS, Reading, Trips
from tadoru.roads.trips.speeds import check_totals
from tadoru.roads.trips.timing import Moments, starts_of, totals_of


@long_call
@announcing("Reading the trips")
def read_trips(
    source: Source,
    network: RoadNetwork,
    spelling: Spelling | None = None,
    *,
    with_totals: bool = True,
    by: str | Sequence[str] = (),
    pace: float | None = None,
    progress: bool = True,
) -> Reading:
    """`by` names columns of groups, such as vehicle types. Only trips `with_totals` need them.

    `pace` is the usual seconds for each metre, if other trips have shown it.
    """
    table = read_columns(source, _with_groups(by := listed(by)), spelling or Spelling(), _most_rows)
    layout = layout_of(table, network)
    if with_totals or table.find("trip_id"):  # or a prediction's place is all that identifies it
        table = table.without_footers(layout, table.find("trip_id"), table.find("start_time"))
    if not len(table):
        raise InputError(f"{table.name} has no trips")
    if layout != BY_ROW:
        table = _each_once(table, keep_repeats=not with_totals)
    table, (paths, problems, notes) = paths_of(table, layout, network)
    table.notes.extend(f"{table.name}: {note}" for note in notes)
    ids, starts = pd.Index(_ids(table)), starts_of(table, to_learn_from=with_totals)
    minutes, timezone = np.full(len(table), NO_TIME), table.spelling.timezone
    if starts:
        minutes, timezone = to_minutes(starts.times.local), starts.times.zone
        _note_bad_starts(table, starts, problems)
    seconds = np.full(len(table), np.nan)
    if with_totals:
        totals = totals_of(table, starts)
        check_totals(network, table, paths, totals, pace, problems)
        seconds = totals.seconds
    absent = [] if with_totals else [column for column in by if not table.find(column)]
    table.notes.extend(
        f"{table.name} has no column {quoted(c)}, so its times are for any" for c in absent
    )
    groups = {column: _group(table, column) for column in by if column not in absent}
    unseen = np.zeros(len(ids), bool), np.full(len(ids), np.nan)
    trips = Trips(ids, paths, minutes, seconds, _journeys(table), groups, *unseen)
    trips = trips.take(problems.others(len(ids))) if len(problems) else trips
    if with_totals and len(trips) and (again := copies(trips)).any():
        table.notes.append(
            f"{table.name}: {again.sum():,} trips are left out as duplicates, with the same "
            f"start, path and total as an earlier one, such as trip {quoted(trips.ids[again][0])}"
        )
        trips = trips.take(np.flatnonzero(~again))
    columns, told = account_for(table)
    # Trips to be predicted often have other columns. That matters only if one was their start.
    log(told if with_totals or not starts else tuple(table.notes))
    named = table.spelling.timezone
    return Reading(trips, ids, problems.table(ids), timezone, named, columns, told, network)


def _with_groups(by: list[str]) -> TableKind:
    """A column of groups keeps its own name, unless that is one of ours."""
    taken = set(map(plain_name, TRIPS.vocabulary)) - {"journeyid"}
    for column in by:
        if not plain_name(column) or plain_name(column) in taken:
            raise InputError(
                f"--by takes a column of groups, such as vehicle_type, not {quoted(column)}"
            )
    return TRIPS._replace(vocabulary={**TRIPS.vocabulary, **dict.fromkeys(by, ())})


def _group(table: Table, column: str) -> pd.Series:
    """In any letter case."""
    text = table.text(table.require(column)).str.casefold()
    return text.mask(is_blank(text), "").reset_index(drop=True)


def _journeys(table: Table) -> Ints:
    """A trip with no journey's id is a journey by itself."""
    journeys = np.arange(len(table))
    if table.find("journey_id"):
        ids = table.text("journey_id")
        named = ~is_blank(ids).to_numpy(bool)
        journeys[named] = len(table) + pd.factorize(ids[named])[0]
    return pd.factorize(journeys)[0]


def _most_rows(names: Collection[str]) -> int:
    return MOST_STEPS if BY_ROW in names and not {*LISTS[:2]} & {*names} else MOST_TRIPS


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

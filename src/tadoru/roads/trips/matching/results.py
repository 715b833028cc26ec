"""Turn marked paths into trips and pieces, and say why a trace gave none."""

import numpy as np
import pandas as pd

from tadoru.arrays import Flags, Floats, Ints, offsets_of
from tadoru.roads.trips.clock import to_minutes
from tadoru.roads.trips.matching.end_points import FAR_DESTINATION, FAR_ORIGIN, ROUTED
from tadoru.roads.trips.matching.marks import Marked, path_ends, paths_between
from tadoru.roads.trips.matching.pieces import cut_pieces, timed_marks
from tadoru.roads.trips.matching.stints import Stints
from tadoru.roads.trips.problems import Problems
from tadoru.roads.trips.records import OFF_NETWORK, STANDING, Trips
from tadoru.roads.trips.traces import NO_NODE, Matched, Traces

ONE_SPOT_M = 10.0

_LEAST_TRIP_M = 40.0
_LEAST_PART_M = 150.0  # of a stint that strays; less may be a road that was only crossed
_UNMATCHED_S = 30.0  # of a stint, beyond which it has strayed from the network


def from_end_points(
    traces: Traces, marked: Marked, outcomes: Ints, chords: Floats, radius: float
) -> Matched:
    problems, (origins, destinations) = Problems(), traces.nodes.reshape(-1, 2).T
    are_nodes = (origins != NO_NODE) & (destinations != NO_NODE)
    routed, metres = np.flatnonzero(outcomes == ROUTED), np.full(len(traces), np.nan)
    metres[routed] = marked.marks["metres"][1::2]
    is_still = np.where(are_nodes, origins == destinations, np.fmin(chords, metres) < ONE_SPOT_M)
    far = f"is over {radius:.0f} m from any link"
    for found, reason, detail in (
        ((outcomes == FAR_ORIGIN) & (origins == NO_NODE), OFF_NETWORK, f"its start {far}"),
        ((outcomes == FAR_DESTINATION) & (destinations == NO_NODE), OFF_NETWORK, f"its end {far}"),
        (is_still, STANDING, "it ends where it starts"),
        (outcomes != ROUTED, OFF_NETWORK, "no route joins its ends"),
    ):
        problems.note(np.flatnonzero(found), reason, detail.format)
    first = 2 * np.flatnonzero(~is_still[routed])
    source = routed[first // 2]
    starts = traces.starts.iloc[source].reset_index(drop=True)
    trips = Trips(
        traces.ids[source],
        paths_between(marked, first, first + 1),
        to_minutes(starts),
        traces.seconds[2 * source + 1],
        pd.factorize(traces.journeys[source])[0],
        {column: values.iloc[source] for column, values in traces.groups.items()},
        np.ones(len(source), bool),
        traces.metres[source],
    )
    return Matched(traces.ids, problems, trips, starts.dt.floor("s"), source, trips, [])


def from_fixes(traces: Traces, marked: Marked, moving: Stints) -> Matched:
    stints = moving.ends()
    fix, along = marked.marks["fix"], np.nancumsum(marked.marks["metres"])
    seconds = traces.seconds[fix].astype(np.float64)
    first, last = path_ends(marked.marks)
    stint = stints[:, 0].searchsorted(fix[first], "right") - 1
    matched_s = np.bincount(stint, seconds[last] - seconds[first], len(stints))
    strays = np.diff(traces.seconds[stints])[:, 0] - matched_s > _UNMATCHED_S
    strays |= np.bincount(stint, minlength=len(stints)) != 1
    kept = along[last] - along[first] >= np.where(strays[stint], _LEAST_PART_M, _LEAST_TRIP_M)
    outer = np.column_stack([first, last])
    rests = moving.rests[stint] & (fix[outer] == stints[stint])
    inner, seconds = timed_marks(seconds, along, outer, rests)
    is_brief = kept & (inner[:, 0] >= inner[:, 1])
    brief = traces.offsets.searchsorted(fix[first[is_brief]], "right") - 1
    (first, last), inner = outer[kept & ~is_brief].T, inner[kept & ~is_brief]
    source = traces.offsets.searchsorted(fix[first], "right") - 1
    counts = np.bincount(source, minlength=len(traces))
    ids, places = _ids(traces.ids, counts)

    problems, moved = Problems(), traces.offsets.searchsorted(stints[:, 0], "right") - 1
    has_strayed = np.bincount(moved, strays, len(traces)) > 0
    problems.note(
        places[has_strayed & (counts == 0)], OFF_NETWORK, lambda _: "its fixes follow no road"
    )
    problems.note(
        places[np.unique(brief[counts[brief] == 0])],
        STANDING,
        lambda _: "under two fixes in motion",
    )
    problems.note(places[counts == 0], STANDING, lambda _: "its fixes show no movement")

    def between(ids: pd.Index, first: Ints, last: Ints, source: Ints, journeys: Ints) -> Trips:
        return Trips(
            ids,
            paths_between(marked, first, last),
            to_minutes(_times(traces, source, seconds[first])),
            seconds[last] - seconds[first],
            journeys,
            {column: values.iloc[source] for column, values in traces.groups.items()},
            last == first + 1,
            np.full(len(source), np.nan),
        )

    # The parts of one trace are journeys of their own; whole traces may be parts of one.
    journeys = np.where(counts[source] > 1, -1 - np.arange(len(source)), traces.journeys[source])
    trip_ids = ids.delete(places[counts == 0])
    trips = between(trip_ids, first, last, source, pd.factorize(journeys)[0])
    trips.metres[:] = np.where((counts == 1) & ~has_strayed, traces.metres, np.nan)[source]
    start, stop, trip = cut_pieces(seconds, along, *inner.T.copy()).T
    pieces = between(trip_ids[trip], start, stop, source[trip], trip.copy())
    starts = _times(traces, source, seconds[first]).dt.floor("s")
    return Matched(ids, problems, trips, starts, source, pieces, _notes(counts, has_strayed, brief))


def _times(traces: Traces, source: Ints, seconds: Floats) -> pd.Series:
    since = np.round(seconds * 1e6).astype("timedelta64[us]")
    return pd.Series(traces.starts.to_numpy().astype("datetime64[us]")[source] + since)


def _ids(trace_ids: pd.Index, counts: Ints) -> tuple[pd.Index, Ints]:
    """One for each trip, and each trace that has none; and where each trace's first is."""
    rows = np.maximum(counts, 1)
    places, ids = offsets_of(rows)[:-1], trace_ids.repeat(rows)
    if counts.max(initial=0) <= 1:
        return ids, places
    names, taken = ids.to_numpy(object, copy=True), set(trace_ids)
    for trace in np.flatnonzero(counts > 1).tolist():
        stem = f"{trace_ids[trace]}/"
        while any(f"{stem}{k + 1}" in taken for k in range(counts[trace])):
            stem += "/"  # another trace has that name already
        numbered = [f"{stem}{k + 1}" for k in range(counts[trace])]
        names[places[trace] : places[trace] + counts[trace]] = numbered
    return pd.Index(names, dtype=str), places


def _notes(counts: Ints, has_strayed: Flags, brief: Ints) -> list[str]:
    notes = []
    if several := np.count_nonzero(counts > 1):
        notes.append(
            f"{several:,} of {len(counts):,} logs held several trips each: "
            f"{counts[counts > 1].sum():,} in all, named ID/1, ID/2 and so on"
        )
    if strayed := np.count_nonzero(has_strayed & (counts > 0)):
        notes.append(
            f"{strayed:,} of {len(counts):,} logs left the network for a stretch, which is not used"
        )
    if hops := np.count_nonzero(counts[brief]):
        notes.append(f"hops between stops with under two fixes in motion are left out: {hops:,}")
    return notes

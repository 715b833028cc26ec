"""Mend the repeats that a map matcher leaves in a path.

One that gives a link for each GPS fix writes `a a a b`. One that gives the nodes of each leg writes
`1 2 1 2 3`, as a leg begins on the link where the last one ended. Either would halve links' times.
"""

from typing import NamedTuple

import numpy as np

from tadoru.arrays import Flags, Rows, row_numbers
from tadoru.errors import InputError
from tadoru.roads.network.road_network import RoadNetwork
from tadoru.roads.trips.id_lists import UNKNOWN, IdLists
from tadoru.roads.trips.paths import Traced, trace

MERGE, KEEP = "merge", "keep"

# Repeats are a habit of the file's if they are in this many trips, and well above chance.
_LEAST_TRIPS, _LEAST_SHARE, _TIMES_CHANCE = 3, 0.05, 3
_LEAST_LINKS = 3


class _Repeats(NamedTuple):
    entries: Flags  # those that merging takes out
    by_chance: int  # how often a path goes back and then on elsewhere, as a matcher's never does


def traced_once(
    network: RoadNetwork, lists: IdLists, of_nodes: bool, choice: str | None, name: str
) -> Traced:
    """Unless there is a `choice`, a habit of repeats is merged if that mends paths."""
    if choice not in (None, MERGE, KEEP):
        raise InputError(f"repeats must be {MERGE!r} or {KEEP!r}, not {choice!r}")
    if choice == KEEP or not (repeats := _find(lists.rows, of_nodes)).entries.any():
        return trace(network, lists, of_nodes)
    trips = len(np.unique(row_numbers(lists.rows.offsets)[repeats.entries]))
    if choice is None and not _is_habit(lists.rows, repeats, trips, of_nodes):
        return trace(network, lists, of_nodes)
    example = lists.word(int(repeats.entries.argmax()))
    found = f"{trips:,} trips repeat a link straight away, as at {example}"
    merged = trace(network, _merged(lists, repeats.entries), of_nodes)
    if choice is None:
        kept = trace(network, lists, of_nodes)
        if len(kept.problems) < len(merged.problems):
            return kept
        if len(kept.problems) == len(merged.problems):
            raise InputError(
                f"{name}: {found}. If a map matcher repeated them, for each GPS fix or where legs "
                f"overlap, give --repeats {MERGE}; if they were driven again, --repeats {KEEP}"
            )
    merged.notes.append(f"{found}, as a map matcher does. Each run counts once; see --repeats")
    return merged


def _same_as(rows: Rows, back: int) -> Flags:
    """Whether each entry is the same known id as the one this far back in its list."""
    offsets, ids, _ = rows
    same = np.zeros(len(ids), bool)
    same[back:] = (ids[back:] == ids[:-back]) & (ids[back:] != UNKNOWN)
    for place in range(back):
        starts = offsets[:-1] + place
        same[starts[starts < len(ids)]] = False
    return same


def _find(rows: Rows, of_nodes: bool) -> _Repeats:
    again = _same_as(rows, 1)
    if not of_nodes:
        return _Repeats(again, int((_same_as(rows, 2) & ~again).sum()) if again.any() else 0)
    kept = np.flatnonzero(~again)
    back = _same_as(Rows(np.searchsorted(kept, rows.offsets), rows.columns[kept], rows.weights), 2)
    # A run of n entries that each go back two has n // 2 repeats of a pair.
    edges = np.flatnonzero(np.diff(back, prepend=False, append=False))
    starts, lengths = edges[::2], edges[1::2] - edges[::2]
    back[(starts + lengths - 1)[lengths % 2 == 1]] = False
    again[kept[back]] = True
    return _Repeats(again, int((lengths == 1).sum()))


def _is_habit(rows: Rows, repeats: _Repeats, trips: int, of_nodes: bool) -> bool:
    # Rows that each have a share of a link are meant as they stand.
    count = int((rows.weights[repeats.entries] == 1).sum()) // (1 + of_nodes)
    enough = max(_LEAST_TRIPS, _LEAST_SHARE * (len(rows.offsets) - 1))
    # A matcher repeats any link. If only one or two of many are, those are passed twice.
    repeated, used = (
        np.count_nonzero(np.bincount(ids + 1))
        for ids in (rows.columns[repeats.entries], rows.columns)
    )
    is_general = repeated >= min(_LEAST_LINKS, used / 2)
    return (
        bool(is_general)
        and min(trips, count) >= enough
        and count > _TIMES_CHANCE * repeats.by_chance
    )


def _merged(lists: IdLists, repeated: Flags) -> IdLists:
    """A run has the sum of its shares of the link, up to the whole."""
    merged = lists.keeping(~repeated)
    merged.rows.weights[:] = np.bincount(np.cumsum(~repeated) - 1, lists.rows.weights).clip(max=1)
    return merged

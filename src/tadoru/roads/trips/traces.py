"""Trips with no paths: where vehicles were seen, and when."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from tadoru.arrays import Floats, Ints
from tadoru.roads.trips.problems import Problems
from tadoru.roads.trips.records import Trips

NO_NODE = -1


@dataclass(frozen=True, eq=False, repr=False)
class Traces:
    """A GPS trace is a run of fixes, and a taxi's record is a trace of two."""

    ids: pd.Index
    offsets: Ints  # trace i has the fixes from offsets[i] up to offsets[i + 1], in order of time
    points: Floats  # (fixes, 2), in the network's coordinates; NaN for a fix that is a node
    nodes: Ints  # (fixes,): a node's number, or NO_NODE
    seconds: Floats  # (fixes,): since its trace's first, and rising; NaN if not known
    starts: pd.Series  # (traces,): on the local clock; NaT if not known
    metres: Floats  # (traces,): driven; NaN if not known
    journeys: Ints  # (traces,): as in Trips
    groups: Mapping[str, pd.Series]  # (traces,): likewise
    are_end_points: bool  # each trace is then one whole trip, however long or short
    stop_s: float | None = None  # of standing still, which ends a trip, if the user has said

    def __len__(self) -> int:
        return len(self.ids)


class Matched(NamedTuple):
    """Traces, put on a network. One may hold several trips, or none."""

    ids: pd.Index  # of each trip, and of each trace that gave none, in order
    problems: Problems  # against the latter, by place in `ids`
    trips: Trips  # the former
    starts: pd.Series  # of those trips, to the second
    traces: Ints  # the one that each of them is from
    pieces: Trips  # the same driving, cut at fixes; for end points, the trips themselves
    notes: list[str]

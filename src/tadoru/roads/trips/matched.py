"""Match traces to a network, and say what became of each."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from tadoru.errors import printable
from tadoru.roads.network.road_network import RoadNetwork
from tadoru.roads.notes import Account
from tadoru.roads.trips.clock import from_minutes, on_clock, to_minutes
from tadoru.roads.trips.copies import copies, copies_note
from tadoru.roads.trips.fixes import Logs
from tadoru.roads.trips.records import Costs, Reading, Trips
from tadoru.roads.trips.traces import Matched, Traces
lazy from tadoru.roads.trips.matching.match import match_traces


class Matching(NamedTuple):
    """Where and how to match."""

    network: RoadNetwork
    costs: Costs | None = None
    workers: int | None = None
    scheduler: str | None = None

    def match(self, traces: Traces) -> Matched:
        return match_traces(
            self.network, traces, costs=self.costs, workers=self.workers, scheduler=self.scheduler
        )


class FixReader(NamedTuple):
    """All that a table of fixes gave, without the table."""

    name: str
    logs: Logs
    matching: Matching
    account: Account
    named_timezone: str | None
    keep_copies: bool

    def reading(self, costs: Costs | None) -> Reading:
        return self.read(costs)[0]

    def read(self, costs: Costs | None) -> tuple[Reading, pd.Series]:
        """And when each of its trips began, on the clock of `logs.moments`."""
        matched = self.matching._replace(costs=costs).match(self.logs.traces)
        began = self.logs.moments.to_numpy()[matched.traces]
        local = self.logs.traces.starts.to_numpy()[matched.traces]
        moments = pd.Series(matched.starts.to_numpy() + (began - local))
        trips, pieces = matched.trips, matched.pieces
        if self.logs.zone:  # The matcher counts on from each trace's start, as if no clock changed.
            ahead = (local - began).astype("timedelta64[m]")
            trips = self._on_clock(trips, ahead)
            pieces = self._on_clock(pieces, ahead[pieces.journeys])
        notes = list(matched.notes)
        if not self.keep_copies and len(trips) and (again := copies(trips)).any():
            notes.append(copies_note(trips, again))
            trips, moments = trips.take(np.flatnonzero(~again)), moments[~again]
            pieces = pieces.take(np.flatnonzero(~again[pieces.journeys]))
        reading = Reading(
            trips,
            matched.ids,
            matched.problems.table(matched.ids),
            self.logs.zone,
            self.named_timezone,
            self.account.columns,
            (*self.account.notes, *(printable(f"{self.name}: {note}") for note in notes)),
            self.matching.network,
            pieces,
            self.reading,
        )
        return reading, moments.reset_index(drop=True)

    def _on_clock(self, trips: Trips, ahead: np.ndarray) -> Trips:
        """`ahead` is how far each one's `minutes` are ahead of UTC."""
        moments = pd.Series(from_minutes(trips.minutes) - ahead)
        return replace(trips, minutes=to_minutes(on_clock(moments, self.logs.zone)))

"""Trips on a network, and the reasons for which some cannot be used."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from tadoru.arrays import Flags, Floats, Ints, Rows, join_rows, take_rows
from tadoru.errors import InputError, quoted
from tadoru.files.dates import UTC
from tadoru.roads.network.road_network import RoadNetwork

MOST_TRIPS = 5_000_000
MOST_FIXES = 100_000_000
MOST_STEPS = 100_000_000  # links, over all trips
LONGEST_PATH = 100_000
DEFAULT_MOST_SKIPPED = 0.1
CLOSED = "closed link"  # a reason for skipping a trip
# Reasons that are no fault in a file, and so do not stop a fit.
OFF_NETWORK, STANDING, NO_PLACE = "off the network", "not moving", "no end point"
ROUND_TRIP = "round trip"

_BLAMELESS = [OFF_NETWORK, STANDING, NO_PLACE, ROUND_TRIP]
_NEARLY_ALL = 0.95
_MOST_LISTED, _MOST_BLAMELESS_LISTED = 10, 3

Costs = tuple[Floats, Floats]  # of links and of turns, which say what routes drivers prefer


@dataclass(frozen=True, eq=False, repr=False)
class Trips:
    """Usable trips."""

    ids: pd.Index
    paths: Rows  # links in order, each weighted by the share of it that was driven
    minutes: Ints  # start times; see clock.py
    totals: Floats  # seconds; NaN if they were not asked for
    journeys: Ints  # numbered from 0; the pieces of one share its number
    groups: Mapping[str, pd.Series]  # text, for each column that the model is fitted by
    is_open: Flags  # whether nothing was seen between its first link and its last
    metres: Floats  # driven, by the vehicle's own count; NaN if not known

    def __len__(self) -> int:
        return len(self.ids)

    def take(self, chosen: Ints) -> Trips:
        paths = take_rows(self.paths, chosen)
        journeys = pd.factorize(self.journeys[chosen])[0]
        groups = {column: values.iloc[chosen] for column, values in self.groups.items()}
        minutes, totals = self.minutes[chosen], self.totals[chosen]
        unseen = self.is_open[chosen], self.metres[chosen]
        return Trips(self.ids[chosen], paths, minutes, totals, journeys, groups, *unseen)

    def first(self, count: int) -> Trips:
        """As `take`, but with no copy. They must not end within a journey."""
        offsets, links, weights = self.paths
        paths = Rows(offsets[: count + 1], links[: offsets[count]], weights[: offsets[count]])
        groups = {column: values.iloc[:count] for column, values in self.groups.items()}
        figures = self.minutes[:count], self.totals[:count], self.journeys[:count]
        unseen = self.is_open[:count], self.metres[:count]
        return Trips(self.ids[:count], paths, *figures, groups, *unseen)

    def by_journey(self, figures: Floats) -> Floats:
        """Each journey's sum of a figure for each trip."""
        return np.bincount(self.journeys, figures).astype(np.float64)

    def sample(self, most: int) -> Trips:
        """Up to this many, and always the same. Evenly spaced ones could all be one vehicle's."""
        chosen = np.random.default_rng(0).choice(len(self), min(len(self), most), replace=False)
        return self.take(np.sort(chosen))

    def joined(self, more: Trips) -> Trips:
        paths = join_rows([self.paths, more.paths])
        check_counts(len(self) + len(more), len(paths.columns))
        minutes, totals = np.append(self.minutes, more.minutes), np.append(self.totals, more.totals)
        journeys = np.append(self.journeys, more.journeys + self.journeys.max() + 1)
        groups = {name: pd.concat([own, more.groups[name]]) for name, own in self.groups.items()}
        unseen = np.append(self.is_open, more.is_open), np.append(self.metres, more.metres)
        return Trips(self.ids.append(more.ids), paths, minutes, totals, journeys, groups, *unseen)


class Reading(NamedTuple):
    """What became of each trip in a table."""

    trips: Trips
    ids: pd.Index  # of them all, in order, with the skipped ones
    skipped: pd.DataFrame  # trip_id, reason and detail, indexed by place in `ids`
    timezone: str | None  # that of `trips.minutes`, if it is known
    named_timezone: str | None  # by the caller, rather than by the rows
    columns: tuple[str, ...]  # which were used as what
    notes: tuple[str, ...]  # what its reader had to assume
    network: RoadNetwork
    pieces: Trips | None = None  # of `trips`, cut at GPS fixes, from which a model learns more
    # For GPS fixes: the reading that `read_trips` would give with these `costs`. It reads no file,
    # and logs no notes.
    rematch: Callable[[Costs | None], Reading] | None = None

    def on(
        self, network: RoadNetwork, with_totals: bool = True, by: Collection[str] = ()
    ) -> Reading:
        """Itself, if it is fit for this use."""
        for column in set(by) - set(self.trips.groups):
            raise InputError(f"these trips were read without by={column!r}")
        if network is not self.network and not network.link_ids.equals(self.network.link_ids):
            raise InputError("these trips were read for another network")
        if with_totals and np.isnan(self.trips.totals).any():
            raise InputError("these trips were read without their totals")
        return self

    def on_local_clock(self) -> Reading:
        """Itself, unless its start times are in UTC only for want of a zone."""
        if self.timezone == UTC and not self.named_timezone:
            raise InputError(
                "the trips' start times are in UTC or Unix time, but rush hours keep the local "
                "clock. Name its zone with --timezone, such as Asia/Tokyo, or UTC"
            )
        return self

    def checked(self, most_skipped: float) -> Trips:
        """The trips, unless over this share of them are faulty, or nearly all were skipped."""
        if not 0 <= most_skipped <= 1:
            raise InputError(f"the share that may be skipped is from 0 to 1, not {most_skipped}")
        reasons, count = self.skipped["reason"], len(self.ids)
        advice = []
        if (~reasons.isin(_BLAMELESS)).sum() > most_skipped * count:
            advice = [f"Over {most_skipped:.0%} is too many; --most-skipped sets that share."]
        elif len(reasons) > max(most_skipped, _NEARLY_ALL) * count:
            advice = ["That is nearly all; --most-skipped 1 goes on with the rest."]
        if len(self.trips) and not advice:
            return self.trips
        lines = [describe(self.skipped, count), *advice[: len(self.trips)]]
        if 2 * (reasons == OFF_NETWORK).sum() > count:
            lines.append("Check that the network covers the trips, and their --crs and --mode.")
        raise InputError("\n".join(lines))


def describe(skipped: pd.DataFrame, count: int) -> str:
    """How many trips were skipped for each reason, and the first few."""
    reasons = ", ".join(f"{n:,} {reason}" for reason, n in skipped["reason"].value_counts().items())
    lines = [f"{len(skipped):,} of {count:,} trips cannot be used: {reasons}"]
    blameless = skipped["reason"].isin(_BLAMELESS)
    some = [skipped[~blameless].head(_MOST_LISTED), skipped[blameless].head(_MOST_BLAMELESS_LISTED)]
    for trip_id, reason, detail in (listed := pd.concat(some).head(_MOST_LISTED)).to_numpy():
        lines.append(f"  trip {quoted(trip_id)}: {reason} ({detail})")
    if len(skipped) > len(listed):
        lines.append(f"  and {len(skipped) - len(listed):,} more")
    if (skipped["reason"] == CLOSED).any():
        lines.append("If the trips are not by car, fit with --mode, such as --mode walk.")
    return "\n".join(lines)


def check_counts(trips: int, steps: int) -> None:
    if trips > MOST_TRIPS or steps > MOST_STEPS:
        raise InputError(f"the limit is {MOST_TRIPS:,} trips, with {MOST_STEPS:,} links in all")


def path_sums(paths: Rows, values: Floats) -> Floats:
    """Each path's weighted sum of a figure for each link. No path may be empty."""
    return np.add.reduceat(paths.weights * values[paths.columns], paths.offsets[:-1])

"""A fitted model, and the draws of trips' and links' times that everything else is made from."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from tadoru.arrays import Floats, Ints, Rows, take_rows
from tadoru.files.cells import Spelling
from tadoru.files.parts import Source
from tadoru.roads.model.effects import Structure
from tadoru.roads.model.features import END, Passes
from tadoru.roads.network.road_network import RoadNetwork
from tadoru.roads.trips.clock import NO_TIME, check_same_clock
from tadoru.roads.trips.reading import read_trips
from tadoru.roads.trips.records import Reading, Trips
from tadoru.sums.hierarchy.model import Posterior
from tadoru.sums.hierarchy.predictive import Predictive

_SAMPLE_TRIPS = 500  # stand for all, where something is averaged over the trips
_LINKS_AT_ONCE = 2**15


class Times(NamedTuple):
    """Seconds. The estimate is the median, and the other two bound a credible interval."""

    estimate: Floats
    low: Floats
    high: Floats


@dataclass(eq=False, repr=False)
class Model:
    """Made by `fit`, `update` or `load`, and never changed."""

    structure: Structure
    trips: Trips  # all that it has learnt from
    posterior: Posterior
    timezone: str | None
    skipped: pd.DataFrame | None = None  # by the call that made it
    _mean_costs: dict[int, Floats] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"<Model of {self.network.links:,} links, from {len(self.trips):,} trips>"

    @property
    def network(self) -> RoadNetwork:
        return self.structure.features.network

    @cached_property
    def _predictive(self) -> Predictive:
        return Predictive(self.posterior)

    @cached_property
    def sample(self) -> Trips:
        return self.trips.spread(_SAMPLE_TRIPS)

    def read(
        self,
        trips: Source | Reading,
        spelling: Spelling | None = None,
        *,
        with_totals: bool = True,
    ) -> Reading:
        """Read trips on this model's network, in its time zone."""
        spelling, scales = spelling or Spelling(), self.structure.features.scales
        zone, pace = self.timezone or spelling.timezone, scales.total / scales.size
        if isinstance(trips, Reading):
            reading = trips.on(self.network, with_totals)
            zone = zone or reading.named_timezone
        else:
            local = spelling._replace(timezone=zone)
            reading = read_trips(trips, self.network, local, with_totals=with_totals, pace=pace)
        if "times" in self.structure.needs:
            check_same_clock(zone, spelling.timezone, reading.timezone)
        return reading._replace(timezone=zone or reading.timezone, named_timezone=zone)

    def trip_draws(self, paths: Rows, minutes: Ints) -> Floats:
        """Joint draws of the trips' median times: (trips, draws)."""
        return self._predictive.expected(self.structure.sums_of_trips(paths, minutes))

    def trip_times(self, paths: Rows, minutes: Ints, interval: float) -> Times:
        """The posterior predictive time of one trip along each path, its own noise included."""
        sums = self.structure.sums_of_trips(paths, minutes)
        logs = np.log(self._predictive.expected(sums))
        middle = logs.mean(axis=1)
        logs -= middle[:, None]
        variance = np.einsum("ij,ij->i", logs, logs) / (logs.shape[1] - 1)
        if "times" in self.structure.needs and (untimed := minutes == NO_TIME).any():
            middle = middle + untimed * self._any_time[0]
            variance = variance + untimed * self._any_time[1]
        scales = self._predictive.noise_scales(middle, sums.traits)
        ratio = np.exp(self._predictive.half_widths(np.sqrt(variance), scales, interval))
        estimate = np.exp(middle, dtype=np.float64)
        return Times(estimate, estimate / ratio, estimate * ratio)

    @cached_property
    def _any_time(self) -> tuple[float, float]:
        """The mean and variance of what a start time like the trips' adds to a log time."""
        paths, minutes = self.sample.paths, self.sample.minutes
        untimed = self.trip_draws(paths, np.full_like(minutes, NO_TIME))
        added = np.log(self.trip_draws(paths, minutes) / untimed)
        return float(added.mean()), float(added.var(axis=0).mean())

    @cached_property
    def _exits(self) -> Rows:
        """For each link, the links that trips went on to, and in what shares."""
        links = self.network.links
        passes = self.structure.passes(
            self.structure.kinds_of_pass(self.trips.paths, self.trips.minutes)
        )
        movements, counts = np.unique(passes.movement[passes.next_link != END], return_counts=True)
        link, onto = np.divmod(movements, links + 1)
        unknown = np.flatnonzero(np.bincount(link, minlength=links) == 0)
        link, onto = np.append(link, unknown), np.append(onto - 1, unknown)
        counts, order = np.append(counts, np.ones(len(unknown))), np.argsort(link, kind="stable")
        shares = counts / np.bincount(link, counts)[link]
        return Rows(np.searchsorted(link[order], np.arange(links + 1)), onto[order], shares[order])

    def _period_draws(self, links: Ints, period: int) -> Floats:
        offsets, onto, shares = take_rows(self._exits, links)
        link = links.repeat(np.diff(offsets))
        passes = Passes(self.structure.features, link, onto, 0 * link, np.full(len(link), period))
        rows = Rows(offsets, np.arange(len(link)), shares)
        return self._predictive.expected(self.structure.sums(rows, passes, None))

    def link_draws(self, links: Ints, minute: int = NO_TIME) -> Floats:
        """Joint draws of the time to drive each link and leave it: (links, draws).

        With no `minute`, that time is averaged over the start times of the model's trips.
        """
        minutes = self.sample.minutes if minute == NO_TIME else np.full(len(self.sample), minute)
        sums = self.structure.sums_of_trips(self.sample.paths, minutes)
        weighted = self._predictive.on_totals(sums) * self.sample.totals[:, None]
        weighted /= self.sample.totals.sum()
        periods = self.structure.periods(minutes)
        draws = np.zeros((len(links), weighted.shape[1]), np.float32)
        for period in np.unique(periods):
            scale = weighted[periods == period].sum(axis=0).astype(np.float32)
            for first in range(0, len(links), _LINKS_AT_ONCE):
                chosen = slice(first, first + _LINKS_AT_ONCE)
                draws[chosen] += scale * self._period_draws(links[chosen], period)
        return draws

    def mean_costs(self, minute: int) -> Floats:
        """Every link's mean time and its sd, (2, links), up to a common multiple."""
        period = int(self.structure.periods(np.array([minute]))[0])
        if period not in self._mean_costs:
            draws = self._period_draws(np.arange(self.network.links), period)
            draws /= draws.mean(axis=0)  # which random effects on whole trips would make up for
            self._mean_costs[period] = np.array([draws.mean(axis=1), draws.std(axis=1)], np.float64)
        return self._mean_costs[period]

"""A fitted model."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from tadoru.arrays import Flags
from tadoru.errors import InputError, quoted
from tadoru.files.cells import Spelling
from tadoru.files.names import plain_name
from tadoru.files.parts import Source
from tadoru.roads.model.costs import RouteCosts
from tadoru.roads.model.dated.changes import Changes
from tadoru.roads.model.dated.traffic import Traffic, no_traffic
from tadoru.roads.model.end_to_end import EndToEnd
from tadoru.roads.model.structure import Structure
from tadoru.roads.model.times import Conditions, Timer
from tadoru.roads.network.road_network import RoadNetwork
from tadoru.roads.notes import log
from tadoru.roads.trips.choice import Choice
from tadoru.roads.trips.clock import When, check_same_clock, minute_of
from tadoru.roads.trips.reading import read_trips
from tadoru.roads.trips.records import OFF_NETWORK, Reading, Trips
from tadoru.sums.hierarchy.inference import is_converged
from tadoru.sums.hierarchy.model import Posterior

By = Mapping[str, object] | str | None  # a group for each column; or just a group, if there is one

_MANY_LOST = 0.25
_ONLY_ITS_AREA = (
    "a model holds only the part of its extract round the trips that it was fitted to; to take in "
    "more, fit again with trips from there too"
)
_MOST_NAMED = 10


@dataclass(eq=False, repr=False)
class Model:
    """Made by `fit`, `update` or `load`, and never changed."""

    structure: Structure
    trips: Trips  # all that it has learnt from; the posterior is of the first so many
    posterior: Posterior
    choice: Choice | None  # of routes, if the network has nodes
    timezone: str | None
    changes: Changes
    traffic: Traffic | None = None  # only until the fit is done
    skipped: pd.DataFrame | None = None  # by the call that made it

    def __repr__(self) -> str:
        return f"<Model of {self.network.links:,} links, from {len(self.trips):,} trips>"

    @property
    def network(self) -> RoadNetwork:
        return self.structure.network

    @cached_property
    def is_converged(self) -> bool:
        return is_converged(self.posterior)

    @cached_property
    def timer(self) -> Timer:
        return Timer(self.structure, self.posterior, self._sampled, self.traffic, self.changes)

    @cached_property
    def usual_timer(self) -> Timer:
        """As if the traffic were the same on every date."""
        traffic = no_traffic(self.posterior.draws)
        return Timer(self.structure, self.posterior, self._sampled, traffic, self.changes)

    @property
    def pending(self) -> int:
        """How many of its trips came after the last sampling, and moved only the day's traffic."""
        return len(self.trips) - self.posterior.totals

    @cached_property
    def is_used(self) -> Flags:
        """For each link, by any trip."""
        is_used = self.structure.features.passes > 0
        is_used[self.trips.paths.columns[self._sampled.paths.offsets[-1] :]] = True
        return is_used

    @cached_property
    def _sampled(self) -> Trips:
        return self.trips.first(self.posterior.totals)

    @cached_property
    def route_costs(self) -> RouteCosts:
        _ = self.network.graph  # which explains a network with no nodes
        assert self.choice
        return RouteCosts(self.structure, self.timer, self.choice)

    @cached_property
    def end_to_end(self) -> EndToEnd:
        movements, detour = self.route_costs.movements, self.structure.scales.detour
        assert self.choice
        return EndToEnd(self.timer, movements, self.choice, self._sampled, detour)

    def conditions(self, when: When, by: By = None, count: int = 1) -> Conditions:
        """For `count` trips that all leave at one time, in the same groups."""
        known = self.structure.groups
        if isinstance(by, str):
            by = {next(iter(known)) if len(known) == 1 else by: by}
        columns, groups = {plain_name(column): column for column in known}, {}
        for name, value in (by or {}).items():
            if not (column := columns.get(plain_name(name))):
                fitted = f"by {', '.join(known)}; give COLUMN=GROUP" if known else "with no --by"
                raise InputError(
                    f"the model has no groups {quoted(name)}, as it was fitted {fitted}"
                )
            if (group := str(value).strip().casefold()) not in known[column]:
                some = ", ".join(map(quoted, filter(None, known[column][:_MOST_NAMED])))
                raise InputError(f"no trip had the {column} {quoted(str(value))}; some had {some}")
            groups[column] = pd.Series(group, range(count))
        return Conditions(np.full(count, minute_of(when, self.timezone)), groups)

    def read(
        self,
        trips: Source | Reading,
        spelling: Spelling | None = None,
        *,
        with_totals: bool = True,
        workers: int | None = None,
        scheduler: str | None = None,
    ) -> Reading:
        """Read trips on this model's network, in its time zone, as its drivers would go."""
        spelling, scales = spelling or Spelling(), self.structure.scales
        zone, pace = self.timezone or spelling.timezone, scales.total / scales.size
        by = list(self.structure.groups)
        if isinstance(trips, Reading):
            reading = trips.on(self.network, with_totals, by * with_totals)
            zone = zone or reading.named_timezone
        else:
            local = spelling._replace(timezone=zone)
            reading = read_trips(
                trips,
                self.network,
                local,
                with_totals=with_totals,
                by=by,
                pace=pace,
                costs=self.choice.costs if self.choice else None,
                workers=workers,
                scheduler=scheduler,
            )
        lost = (reading.skipped["reason"] == OFF_NETWORK).sum()
        if len(self.network.osm_nodes) and lost > _MANY_LOST * len(reading.ids):
            log((_ONLY_ITS_AREA,))
        if "times" in self.structure.facts:
            check_same_clock(zone, spelling.timezone, reading.timezone)
        return reading._replace(timezone=zone or reading.timezone, named_timezone=zone)

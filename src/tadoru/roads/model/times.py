"""Draws of links' and trips' times, from a posterior."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cache, cached_property, partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from tadoru.arrays import NO_ROWS, Floats, Ints, Rows, offsets_of, take_rows
from tadoru.roads.model.dated.changes import CHANGE, Changes
from tadoru.roads.model.dated.traffic import Traffic
from tadoru.roads.model.doubt import path_doubts
from tadoru.roads.model.effects import DATE, PART_OF_DATE
from tadoru.roads.model.features import NO_LINK
from tadoru.roads.model.items import CONGESTION, DELAY, DRIVE
from tadoru.roads.model.structure import BY, JOURNEY, Structure
from tadoru.roads.trips.clock import NO_TIME, PERIODS, period_of
from tadoru.roads.trips.records import Trips
from tadoru.sums.hierarchy.model import NO_LEVEL, Posterior
from tadoru.sums.hierarchy.noise import log_density
from tadoru.sums.hierarchy.predictive import Predictive

_SAMPLE_TRIPS = 1000  # stand for all, where something is averaged over the trips
LEAST_DRIVING = 0.2  # of its links' time, below which no offset or change takes a trip
_LEAST_BLANKS = 0.1  # of the trips, for a blank to be a group rather than a gap
_MOST_SHARED_OUT = 1.1  # beyond this, time besides the links is plainly not theirs
_CLOSED = 1e-5  # no coefficient that is in use stays under this
_ITEMS_AT_ONCE, _ROUGH_DRAWS = 2**14, 16


class Times(NamedTuple):
    """Seconds: an estimate, and the ends of an interval."""

    estimate: Floats
    low: Floats
    high: Floats


class Conditions(NamedTuple):
    """When and by whom. Whatever is not known is averaged over the model's own trips."""

    minutes: Ints
    groups: Mapping[str, pd.Series]  # blank where not known; a column may be left out


ANY_TIME = Conditions(np.full(1, NO_TIME), {})


def exits_of(structure: Structure, links: Ints) -> Rows:
    """For each link, the links that trips went on to, and in what shares; or else NO_LINK."""
    features, count = structure.features, structure.network.links
    driven = Rows(
        features.exits_from.searchsorted(np.arange(count + 1)),
        features.exits_onto,
        features.exits_taken.astype(np.float64),
    )
    offsets, onto, taken = take_rows(driven, links)
    none = np.flatnonzero(np.diff(offsets) == 0)
    onto, taken = np.insert(onto, offsets[none], NO_LINK), np.insert(taken, offsets[none], 1)
    offsets = offsets_of(np.diff(offsets).clip(1))
    return Rows(
        offsets, onto, taken / np.add.reduceat(taken, offsets[:-1]).repeat(np.diff(offsets))
    )


def _changed(draws: Floats, added: Floats) -> Floats:
    found: Floats = np.maximum(draws + added, LEAST_DRIVING * draws)
    return found


class Timer:
    """All in seconds. Draws are joint, along the last axis.

    With no `traffic`, as in the course of a fit, the posterior's effects of each date stand for it.
    """

    def __init__(
        self,
        structure: Structure,
        posterior: Posterior,
        trips: Trips,
        traffic: Traffic | None,
        changes: Changes,
    ) -> None:
        self.draws, self._traffic, self._changes = posterior.draws, traffic, changes
        self._structure, self._predictive, self._trips = structure, Predictive(posterior), trips
        self.sample, self._unit = trips.sample(_SAMPLE_TRIPS), np.float32(structure.scales.total)
        self._is_doubtful = structure.features.doubtful.any()
        # A slow journey has more pieces, so averages are over one piece of each.
        firsts = np.unique(trips.journeys, return_index=True)[1]
        starts = trips.minutes[firsts]
        starts = starts[starts != NO_TIME] if CONGESTION in structure.terms else starts
        some = np.random.default_rng(0).permutation(firsts)[:_SAMPLE_TRIPS]
        self._groups = {column: values.iloc[some] for column, values in trips.groups.items()}
        self._starts = np.sort(starts)[
            np.linspace(0, len(starts) - 1, min(len(starts), 2 * _SAMPLE_TRIPS)).astype(int)
        ]

    def trip_times(
        self, paths: Rows, conditions: Conditions, interval: float, *, are_given: bool = True
    ) -> Times:
        """The posterior predictive median and interval of one trip along each path.

        Paths that are drawn, as the model's own were, have errors that its link times make up for.
        """
        offsets, covariates = self._structure.offsets_and_covariates(paths, conditions.minutes)
        logs = np.log(self.with_offsets(self._driving(paths, conditions), offsets))
        added = self.added_variance(conditions)
        middle = logs.mean(axis=1, dtype=np.float64) - added / 2
        variance = logs.var(axis=1, ddof=1) + added
        if are_given and self._is_doubtful:
            variance += path_doubts(self._structure.features, paths) ** 2
        return Times(
            *self._unit
            * self._predictive.quantiles(middle, np.sqrt(variance), covariates, interval)
        )

    def quartiles(self, paths: Rows, minutes: Ints, means: Floats, log_sds: Floats) -> Times:
        """Of trips with these means, which are known within those sds."""
        _, covariates = self._structure.offsets_and_covariates(paths, minutes)
        logs = np.log(means / self._unit)
        return Times(*self._unit * self._predictive.quantiles(logs, log_sds, covariates, 0.5))

    @property
    def luck(self) -> float:
        """The sd of the log factor that the pieces of a journey share; 0 if trips are whole."""
        factor = self._structure.numbers.get(JOURNEY)
        return 0.0 if factor is None else float(self._predictive.posterior.variances.sds[factor])

    def trip_draws(self, paths: Rows, conditions: Conditions) -> Floats:
        """Of each trip's mean, barring a long stop: (trips, draws)."""
        offsets, _ = self._structure.offsets_and_covariates(paths, conditions.minutes)
        return self._unit * self.with_offsets(self._driving(paths, conditions), offsets)

    def log_likelihood(
        self, paths: Rows, conditions: Conditions, means: Floats, totals: Floats
    ) -> Floats:
        """Of each total, given its mean; but for a constant."""
        _, covariates = self._structure.offsets_and_covariates(paths, conditions.minutes)
        noise = self._predictive.posterior.variances.noise
        return log_density(noise, totals / self._unit, means / self._unit, covariates)

    @cached_property
    def rough(self) -> Timer:
        """One of few draws, for comparing many paths."""
        whole = self._predictive.posterior
        few = whole._replace(
            codes=whole.codes[:, -_ROUGH_DRAWS:].copy(),
            coefficients=whole.coefficients[:, -_ROUGH_DRAWS:].copy(),
        )
        traffic = self._traffic and self._traffic.last_draws(_ROUGH_DRAWS)
        changes = self._changes.last_draws(_ROUGH_DRAWS)
        return Timer(self._structure, few, self._trips, traffic, changes)

    def link_draws(self, links: Ints, conditions: Conditions) -> Floats:
        """Of the time to drive each link and leave it, in one set of conditions: (links, draws)."""
        return next(self.each_link_draws(links, [conditions]))

    def each_link_draws(self, links: Ints, many: Iterable[Conditions]) -> Iterator[Floats]:
        """As `link_draws`, in each of `many`. What does not depend on them is worked out once."""
        part = cache(partial(self._part_draws, links))
        for conditions in many:
            draws: Floats = np.zeros((len(links), self.draws), np.float32)
            for (name, other), weight in self.weights(conditions).items():
                added = weight * part(name, other)
                draws = _changed(draws, added / self.overhead) if name == CHANGE else draws + added
            yield draws * (self._unit * self.overhead)

    def _part_draws(self, links: Ints, name: str, other: int) -> Floats:
        """A link's delay is averaged over the ways that trips left it."""
        if name != DELAY:
            return self.item_draws(name, links, np.full_like(links, other))
        offsets, onto, shares = exits_of(self._structure, links)
        rows = Rows(offsets, np.arange(len(onto)), shares)
        delays = self._structure.items(DELAY, links.repeat(np.diff(offsets)), onto, rows)
        return self._predictive.sums(self._structure.terms.index(DELAY), *delays)

    def link_means(self) -> Floats:
        """Of every link, at any time."""
        links = np.arange(self._structure.network.links)
        parts = np.array_split(links, len(links) // _ITEMS_AT_ONCE + 1)
        return np.concatenate([self.link_draws(own, ANY_TIME).mean(axis=1) for own in parts])

    def paces(self, conditions: Conditions) -> Floats:
        """What multiplies a change in each: it is slowed as driving is."""
        is_timed = conditions.minutes[:, None] != NO_TIME
        by_time = np.where(is_timed, self._by_time(conditions.minutes)[0], self._any_time[DRIVE, 0])
        paces: Floats = (by_time * self._by_groups(conditions) / self._usual_pace).mean(axis=1)
        return paces

    def moments(self, name: str, links: Ints, others: Ints) -> Floats:
        """The mean and sd of some items of a term, in typical trips: (2, items)."""
        found, scale = np.empty((2, len(links))), self._usual_weights.get(name, np.ones(1))
        for first in range(0, len(links), _ITEMS_AT_ONCE):
            chosen = slice(first, first + _ITEMS_AT_ONCE)
            draws = self.item_draws(name, links[chosen], others[chosen]) * (scale / scale.mean())
            found[:, chosen] = draws.mean(axis=1), draws.std(axis=1)
        return found

    def weights(self, conditions: Conditions) -> dict[tuple[str, int], Floats]:
        """In one set of conditions, draws of what multiplies each term, in each period.

        If any link has changed, the last is for CHANGE, with a day in place of a period.
        """
        terms, (minute,) = self._structure.terms, conditions.minutes
        found = self._any_time
        if minute != NO_TIME and CONGESTION in terms:
            period = int(period_of(conditions.minutes)[0])
            found = {
                (name, period * (name == CONGESTION)): weight
                for name, weight in zip(terms, self._by_time(conditions.minutes)[:, 0], strict=True)
            }
        if self._changes:
            pace = found[DRIVE, 0] / self._usual_pace
            found = found | {(CHANGE, self._changes.day_of(minute)): pace}
        by_groups = self._by_groups(conditions)[0]
        return {part: by_groups * weight for part, weight in found.items()}

    @cached_property
    def besides_links(self) -> float:
        """The offsets' time in the model's trips, as a share of their links'."""
        paths, conditions = self.sample.paths, Conditions(self.sample.minutes, self.sample.groups)
        if not (abs(self._predictive.posterior.coefficients) > _CLOSED).any():
            return 0.0
        whole = self.trip_draws(paths, conditions).sum() / self._unit
        return float(whole / self._driving(paths, conditions).sum()) - 1

    @property
    def overhead(self) -> np.float32:
        """The factor by which link times share that out, so that they add up to trips' times."""
        return np.float32(np.clip(1 + self.besides_links, 1 / _MOST_SHARED_OUT, _MOST_SHARED_OUT))

    def with_offsets(self, driving: Floats, offsets: Floats) -> Floats:
        """Draws of trips' means, from those of their links' part. Both are in typical trips."""
        if not len(offsets):
            return driving
        coefficients = self._predictive.posterior.coefficients
        return _changed(driving, offsets.T.astype(np.float32) @ coefficients)

    def item_draws(self, name: str, links: Ints, others: Ints) -> Floats:
        """Of some items of a term, in typical trips and before `weights`: (items, draws)."""
        if name == CHANGE:
            return self._changes.of_links(links, others) / self._unit
        term, keys = self._structure.items(name, links, others, NO_ROWS)
        return self._predictive.costs(self._structure.terms.index(name), term, keys)

    def _sums(self, name: str, paths: Rows, periods: Ints) -> Floats:
        return self._predictive.sums(
            self._structure.terms.index(name), *self._structure.along(name, paths, periods)
        )

    def _driving(self, paths: Rows, conditions: Conditions) -> Floats:
        """The part of each trip's mean that its links make, in typical trips."""
        structure, minutes = self._structure, conditions.minutes
        untimed = (
            np.flatnonzero(minutes == NO_TIME)
            if CONGESTION in structure.terms
            else np.empty(0, np.int64)
        )
        by_time = self._by_time(minutes)
        draws: Floats = np.zeros_like(by_time[0])
        periods = period_of(minutes)
        for name, weights in zip(structure.terms, by_time, strict=True):
            if len(untimed) and name != CONGESTION:
                weights[untimed] = self._any_time[name, 0]
            draws += weights * self._sums(name, paths, periods)
        for name, period in self._any_time if len(untimed) else ():
            if name == CONGESTION:
                sums = self._sums(name, take_rows(paths, untimed), np.full_like(untimed, period))
                draws[untimed] += self._any_time[name, period] * sums
        if self._changes:
            pace = by_time[0] / self._usual_pace
            draws = _changed(draws, pace * self._changes.along(paths, minutes) / self._unit)
        if structure.groups:
            draws *= self._by_groups(conditions)
        return draws

    def _by_time(self, minutes: Ints) -> Floats:
        """What multiplies each term: (terms, times, draws)."""
        structure, keys = self._structure, self._structure.time_keys(minutes)
        if not (self._traffic and keys):
            return self._predictive.multipliers(keys, len(minutes))
        del keys[structure.numbers[DATE]], keys[structure.numbers[PART_OF_DATE]]
        found = self._predictive.multipliers(keys, len(minutes))
        distinct, places = np.unique(minutes, return_inverse=True)
        found *= np.exp(self._traffic.draws(distinct))[places]
        return found

    def _by_groups(self, conditions: Conditions) -> Floats:
        count = len(conditions.minutes)
        found = np.ones((count, 1), np.float32)
        for column, usual in self._any_group.items():
            keys = self._group_keys(column, conditions)
            missing = next(iter(keys.values()))[:, None] == NO_LEVEL
            found = found * np.where(
                missing, usual.mean(axis=0), self._predictive.multipliers(keys, count)[0]
            )
        return found

    def _group_keys(self, column: str, conditions: Conditions) -> dict[int, Ints]:
        if column in conditions.groups:
            keys = self._structure.group_keys(column, values := conditions.groups[column])
            if (self._groups[column] == "").mean() < _LEAST_BLANKS:
                next(iter(keys.values()))[values == ""] = NO_LEVEL
            return keys
        return {self._structure.numbers[BY + column]: np.full(len(conditions.minutes), NO_LEVEL)}

    def added_variance(self, conditions: Conditions) -> Floats:
        """Of each log time, for a new journey's luck and for a start or group that is not known.

        Half of it comes off the log's mean, so that the time's own mean stays.
        """
        variance = np.full(len(conditions.minutes), self.luck**2)
        if CONGESTION in self._structure.terms and (untimed := conditions.minutes == NO_TIME).any():
            variance += untimed * self._variance_over_time
        for column, usual in self._any_group.items():
            missing = next(iter(self._group_keys(column, conditions).values())) == NO_LEVEL
            variance += missing * np.log(usual).var(axis=0).mean()
        return variance

    @cached_property
    def _any_group(self) -> dict[str, Floats]:
        """Each column's multiplier for each of the sample's trips: (trips, draws)."""
        return {
            column: self._predictive.multipliers(
                self._structure.group_keys(column, values), len(values)
            )[0]
            for column, values in self._groups.items()
        }

    @cached_property
    def _any_time(self) -> dict[tuple[str, int], Floats]:
        """As `weights`, averaged over the sample's start times: as of now, with no disruptions."""
        terms, minutes = self._structure.terms, self._starts
        by_time = self._predictive.multipliers(self._structure.time_keys(minutes), len(minutes))
        found, periods = {}, period_of(minutes)
        for name, weights in zip(terms, by_time, strict=True):
            for period in range(PERIODS if name == CONGESTION else 1):
                if (chosen := (periods == period) | (name != CONGESTION)).any():
                    found[name, period] = weights[chosen].sum(axis=0) / len(minutes)
        return found

    @cached_property
    def _usual_weights(self) -> dict[str, Floats]:
        """With these, an item's cost is free of what it trades with the effects on whole trips."""
        return {
            name: np.sum([w for (term, _), w in self._any_time.items() if term == name], axis=0)
            for name in self._structure.terms
        }

    @cached_property
    def _usual_pace(self) -> Floats:
        pace: Floats = self._any_time[DRIVE, 0] * self._by_groups(ANY_TIME)[0]
        return pace

    @cached_property
    def _variance_over_time(self) -> float:
        paths, count = self.sample.paths, len(self.sample)
        minutes = np.random.default_rng(0).choice(self._starts, count)
        timed, untimed = (
            self._driving(paths, Conditions(m, {})) for m in (minutes, np.full(count, NO_TIME))
        )
        return float(np.log(timed / untimed).var(axis=0).mean())

"""The model of a trip's time: its grouping factors, and what each is keyed by.

A *grouping factor* sorts passes or trips into groups, such as by class or by hour. Each group has a
*random effect*, and a factor's effects share one sd, whose square is its *variance component*.

A pass along a link takes a *drive*, in proportion to the link's first guess, and a *delay* at its
end. The form of the whole is in sums/hierarchy/model.py. A change here is a new model format.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tadoru.arrays import Floats, Ints, Rows, row_numbers
from tadoru.roads.model.features import END, Journeys, NetworkFeatures, Passes
from tadoru.roads.trips.clock import DAY, HOUR, NO_PERIOD, NO_TIME, PERIODS, is_weekend, period_of
from tadoru.roads.trips.records import Trips
from tadoru.sums.hierarchy.model import FIRST_PART, NO_LEVEL, SECOND_PART, WHOLE_TOTAL, Factor, Sums

_DELAY_SHARE = 0.3  # of a trip's time, before any data
_DELAY_POWER = 0.25  # of a link's length: a queue that outgrows a short link is on the one before
_EVERY = 6  # sweeps between visits to the data, for a grouping factor not local to a link


class Effect(NamedTuple):
    """The random effects of one grouping factor."""

    factor: Factor
    needs: frozenset[str]  # see _what_is_known
    key: Callable[[Any], Ints]  # of Passes, or of Journeys for a factor on whole trips


def _effect(
    target: int, name: str, sd: float, needs: str, key: Callable[[Any], Ints], **options: Any
) -> Effect:
    options.setdefault("every", 1 if target == WHOLE_TOTAL else _EVERY)
    return Effect(Factor(name, target, sd, **options), frozenset(needs.split()), key)


def _by_period(key: Callable[[Passes], Ints]) -> Callable[[Passes], Ints]:
    return lambda passes: key(passes) * PERIODS + passes.period


def _slot(minutes: int, cycle: int) -> Callable[[Journeys], Ints]:
    return lambda trips: trips.minutes % cycle // minutes


def _slot_by_kind_of_day(minutes: int) -> Callable[[Journeys], Ints]:
    return lambda trips: trips.minutes % DAY // minutes * 2 + is_weekend(trips.minutes)


_DRIVE, _DELAY, _TRIP = FIRST_PART, SECOND_PART, WHOLE_TOTAL
EFFECTS = (
    _effect(_DRIVE, "pace", 2.0, "", lambda p: 0 * p.link, learnt=False, every=12),
    _effect(_DELAY, "delay", 1.0, "lengths", lambda p: 0 * p.link, learnt=False, every=12),
    _effect(_DRIVE, "end link", 0.5, "lengths", lambda p: p.role - 1, learnt=False, every=2),
    _effect(_DRIVE, "class", 0.5, "classes", lambda p: p.road_class),
    _effect(_DRIVE, "surroundings", 0.3, "lengths no-classes", lambda p: p.surroundings),
    _effect(_DRIVE, "speed limit", 0.1, "limits", lambda p: p.features.limits[p.link], every=12),
    _effect(
        _DRIVE, "large cell", 0.2, "points", lambda p: p.features.large_cells[p.link], every=12
    ),
    _effect(_DRIVE, "small cell", 0.3, "points", lambda p: p.features.small_cells[p.link]),
    _effect(_DRIVE, "link", 0.5, "", lambda p: p.link, every=3),
    _effect(_DRIVE, "class by period", 0.1, "times", _by_period(lambda p: p.road_class)),
    _effect(_DRIVE, "flow by period", 0.1, "times points", _by_period(lambda p: p.flow)),
    _effect(
        _DRIVE, "link by period", 0.3, "times no-points", _by_period(lambda p: p.link), every=3
    ),
    _effect(_DELAY, "end delay", 1.5, "lengths", lambda p: p.role - 1, learnt=False, every=2),
    _effect(_DELAY, "turn", 0.5, "lengths points", lambda p: p.turn),
    _effect(_DELAY, "change of class", 0.5, "lengths classes", lambda p: p.class_change),
    _effect(_DELAY, "delay by surroundings", 0.5, "lengths no-classes", lambda p: p.surroundings),
    _effect(_DELAY, "movement", 0.8, "lengths", lambda p: p.movement, every=3),
    _effect(_DELAY, "delay by period", 0.5, "lengths times", _by_period(lambda p: p.link), every=3),
    _effect(_TRIP, "hour", 0.3, "times", _slot(HOUR, DAY)),
    _effect(_TRIP, "hour by kind of day", 0.1, "times", _slot_by_kind_of_day(HOUR)),
    _effect(_TRIP, "20 minutes", 0.1, "times", _slot_by_kind_of_day(20)),
    _effect(_TRIP, "3 hours of the week", 0.1, "times", _slot(3 * HOUR, 7 * DAY)),
    _effect(_TRIP, "date", 0.1, "times", lambda t: t.minutes // DAY),
    _effect(_TRIP, "3 hours of a date", 0.1, "times", lambda t: t.minutes // (3 * HOUR)),
    _effect(_TRIP, "hour of a date", 0.1, "times", lambda t: t.minutes // HOUR),
    _effect(_TRIP, "trip length", 0.1, "lengths", lambda t: (2 * np.log2(1 + t.size)).astype(int)),
    _effect(_TRIP, "directness", 0.1, "lengths points", lambda t: (10 * t.directness).astype(int)),
)


def _what_is_known(features: NetworkFeatures, trips: Trips) -> set[str]:
    network = features.network
    facts = {
        "lengths": network.has_lengths,
        "classes": len(network.classes.categories) > 1,
        "limits": len(network.limits.categories) > 1,
        "points": features.scales.cell > 0,
        "times": (trips.minutes != NO_TIME).any(),
    }
    return {name if holds else f"no-{name}" for name, holds in facts.items()}


class Structure:
    """The random effects that a model has, applied to paths."""

    def __init__(self, features: NetworkFeatures, effects: list[Effect]) -> None:
        self.features, self.effects = features, effects
        self.factors = [effect.factor for effect in effects]
        self.needs = set[str]().union(*(effect.needs for effect in effects))
        scales, share = features.scales, _DELAY_SHARE * ("lengths" in self.needs)
        drives = features.network.first_guess * (1 - share) * scales.total / scales.guess
        relative = features.network.sizes * (scales.links / scales.size)
        delays = relative**_DELAY_POWER * (share * scales.total / scales.links)
        self._base = np.column_stack([drives, delays])

    @classmethod
    def for_trips(cls, features: NetworkFeatures, trips: Trips) -> "Structure":
        known = _what_is_known(features, trips)
        return cls(features, [effect for effect in EFFECTS if effect.needs <= known])

    @classmethod
    def named(cls, features: NetworkFeatures, names: list[str]) -> "Structure":
        effects = {effect.factor.name: effect for effect in EFFECTS}
        return cls(features, [effects[name] for name in names])

    def periods(self, minutes: Ints) -> Ints:
        return period_of(minutes) if "times" in self.needs else np.full(len(minutes), NO_PERIOD)

    def kinds_of_pass(self, paths: Rows, minutes: Ints) -> Ints:
        """A number for each entry of `paths`, which `passes` takes apart."""
        offsets, links, _ = paths
        next_link, is_first = links, np.zeros(len(links), np.int64)
        if "lengths" in self.needs:
            next_link = np.empty_like(links)
            next_link[:-1], next_link[offsets[1:] - 1], is_first[offsets[:-1]] = links[1:], END, 1
        movement = links * (self.features.network.links + 1) + next_link + 1
        periods = self.periods(minutes).repeat(offsets[1:] - offsets[:-1])
        kinds: Ints = (movement * 2 + is_first) * PERIODS + periods
        return kinds

    def passes(self, kinds: Ints) -> Passes:
        rest, period = np.divmod(kinds, PERIODS)
        link, next_link = np.divmod(rest // 2, self.features.network.links + 1)
        return Passes(self.features, link, next_link - 1, rest % 2, period)

    def sums_of_trips(self, paths: Rows, minutes: Ints, *, to_fit: bool = False) -> Sums:
        kinds = self.kinds_of_pass(paths, minutes)
        if to_fit:  # The sampler needs a trip's second pass along a link to be like its first.
            visit = row_numbers(paths.offsets) * self.features.network.links + paths.columns
            order = np.argsort(visit, kind="stable")
            starts = np.flatnonzero(np.diff(visit[order], prepend=-1))
            kinds[order] = kinds[order[starts]].repeat(np.diff(starts, append=len(order)))
        items = np.arange(len(kinds))
        if to_fit or len(minutes) > 1:
            items, kinds = pd.factorize(kinds, sort=True)
        journeys = Journeys(self.features, paths, minutes)
        return self.sums(paths._replace(columns=items), self.passes(kinds), journeys)

    def sums(self, rows: Rows, passes: Passes, journeys: Journeys | None) -> Sums:
        """Without `journeys`, the effects on whole trips are left out."""
        count, keys = len(rows.offsets) - 1, []
        untimed = {
            False: np.flatnonzero(passes.period == NO_PERIOD),
            True: np.flatnonzero(journeys.minutes == NO_TIME) if journeys else slice(None),
        }
        for factor, needs, key_of in self.effects:
            on_trips = factor.target == WHOLE_TOTAL
            subject = journeys if on_trips else passes
            keys.append(np.full(count, NO_LEVEL) if subject is None else key_of(subject))
            if "times" in needs:
                keys[-1][untimed[on_trips]] = NO_LEVEL
        covariates = self._scale_covariates(journeys) if journeys else np.empty((count, 0))
        return Sums(rows, self._base[passes.link], passes.link, keys, covariates)

    def _scale_covariates(self, trips: Journeys) -> Floats:
        """What the noise's scale may depend on, besides the expected time. Each is near 0."""
        covariates, scales = [], self.features.scales
        if "lengths" in self.needs:
            links = trips.paths.offsets[1:] - trips.paths.offsets[:-1]
            spacing = np.log(trips.size / links * (scales.links / scales.size))
            covariates += [2 * trips.end_share - 4 / max(scales.links, 2), spacing]
            if "points" in self.needs:
                covariates.append(trips.directness - 0.7)
        if "times" in self.needs:
            angle, timed = trips.minutes * (2 * np.pi / DAY), 0.5 * (trips.minutes != NO_TIME)
            covariates += [np.sin(angle) * timed, np.cos(angle) * timed]
        return np.array(covariates).reshape(len(covariates), len(trips.minutes)).T

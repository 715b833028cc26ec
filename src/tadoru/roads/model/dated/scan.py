"""Find which links have changed, one change at a time, each given the others.

Usually a change at any of several places would explain the trips. As in the sum of single effects
(Wang, Sarkar, Carbonetto and Stephens, 2020), each change has its own posterior over those.
"""

from typing import Any

import numpy as np

from tadoru.arrays import Floats, Ints, Rows
from tadoru.roads.model.dated.groups import Group
from tadoru.roads.model.dated.places import LONGEST, places_from, weighed
from tadoru.roads.model.dated.residuals import log_likelihood
from tadoru.roads.model.dated.segments import contrasts
from tadoru.roads.model.dated.series import Levels, Passes, Prior, Series
from tadoru.roads.model.doubt import doubt_shares
from tadoru.roads.model.structure import Structure
from tadoru.sums.hierarchy.design import as_matrix, uses_of

_LEAST_CONTRAST = 14.0  # a squared z-score; no less could outweigh the prior odds
_WORTH_PLACING, _WORTH_KEEPING = -5.0, -1.0  # log odds
_COST_OF_ANOTHER = 8.0  # in log likelihood; less than the first, as changes come together
_LEVEL_SD = 0.1  # of a usual journey's time
_SHIFT_SD = 0.06
_LINK_DAILY_SD, _TRIP_DAILY_SD = 0.1, 0.02  # of a place's time, and of that of the trips through it
_USUAL_NOISE = 0.1
_MOST_DATES = 500  # beyond which several are taken as one
_LEAST_SHARED, _MOST_RIVALS = 0.2, 40  # of a link's trips, for another to be its rival
# Trips that go one way share more than their links, so they say less of where than they seem to.
_TEMPER, _TEMPER_IN_DOUBT = 1.5, 4.0
_PASSES, _ROUNDS = 3, 4


class Scan:
    """The `trips` are in order of day, and `seconds` has each link's usual time.

    `added` has the seconds that the groups found so far add to each trip.
    """

    def __init__(
        self,
        structure: Structure,
        paths: Rows,
        trips: Passes,
        seconds: Floats,
        rng: np.random.Generator,
    ) -> None:
        self._structure, self._seconds, self._rng = structure, seconds, rng
        self._paths = as_matrix(paths, len(seconds))
        self._uses = uses = uses_of(paths, len(seconds))
        uses.eliminate_zeros()
        self._rows = Rows(uses.indptr.astype(np.int64), uses.indices.astype(np.int64), uses.data)
        days, dates = np.unique_inverse(trips.days)
        step = -(-len(days) // _MOST_DATES)
        self._dates, self._unchanged = (
            dates // step,
            trips._replace(days=days[dates // step * step]),
        )
        self._is_free = np.ones(len(seconds), bool)
        self.added, self._shifts = np.zeros(len(dates)), np.zeros(self._dates[-1] + 1)
        self._settle(self.added)

    def groups(self) -> list[Group]:
        found = list[Group]()
        for _ in range(_PASSES):
            if not (more := self._found_among(np.arange(len(self._seconds)), LONGEST)):
                break
            found = [
                part for group in self._again(found + more, LONGEST) for part in self._split(group)
            ]
        return found

    def _settle(self, added: Floats) -> None:
        """Fit the dates' shifts with these seconds added, and score the trips with the groups'."""
        for _ in range(_ROUNDS):
            gradients, precisions = self._of_shifts(self._shifted(added))
            self._shifts += gradients / precisions
        self._trips = self._shifted(self.added)
        self._scores, self._shift_sums = self._trips.linearised(0), self._of_shifts(self._trips)

    def _shifted(self, added: Floats) -> Passes:
        trips, factors = self._unchanged, np.exp(self._shifts)[self._dates]
        return trips._replace(
            weights=factors * trips.weights, expected=factors * trips.medians(added)
        )

    def _of_shifts(self, trips: Passes) -> Floats:
        misses, precisions = trips.misses(0)
        gradients = np.bincount(self._dates, precisions * misses) - self._shifts / _SHIFT_SD**2
        return np.array([gradients, np.bincount(self._dates, precisions) + _SHIFT_SD**-2])

    def _contrasts(self, links: Ints) -> Floats:
        return contrasts(self._rows, links, self._trips.days, *self._scores)

    def _found_among(self, links: Ints, longest: int) -> list[Group]:
        strengths, found = self._contrasts(links), list[Group]()
        leads = links[np.argsort(-strengths)[: np.count_nonzero(strengths > _LEAST_CONTRAST)]]
        for link in leads[:, None]:
            if self._is_free[link] and self._contrasts(link) > _LEAST_CONTRAST:
                place = as_matrix(Rows(np.arange(2), link, np.ones(1)), len(self._seconds))
                found += self._tried(place, longest)
        return found

    def _again(self, groups: list[Group], longest: int) -> list[Group]:
        """Each, given those that were found after it."""
        if len(groups) < 2:
            return groups
        found = list[Group]()
        for group in groups:
            self._count(group, -1)
            found += self._tried(group.likeliest, longest)
        return found

    def _split(self, group: Group) -> list[Group]:
        """Two changes on one street look like one on the stretch between, until both are tried."""
        if group.likeliest.nnz == 1:
            return [group]
        whole = self._log_likelihood()
        self._count(group, -1)
        parts = self._again(self._found_among(group.links, 1), 1)
        if len(parts) > 1 and self._log_likelihood() > whole + _COST_OF_ANOTHER * (len(parts) - 1):
            return parts
        for part in parts:
            self._count(part, -1)
        self._count(group, 1)
        return [group]

    def _log_likelihood(self) -> float:
        return float(log_likelihood(self._trips.misses(0)[0] / self._trips.scales).sum())

    def _tried(self, place: Any, longest: int) -> list[Group]:
        """The change at or near a place, if there is one."""
        if not (levels := self._levels(place, _WORTH_PLACING)):
            return []
        self._settle(self.added + self._along(place, levels))
        rivals, features = self._rivals(place, longest), self._structure.features
        temper = _TEMPER + _TEMPER_IN_DOUBT * float(doubt_shares(features, rivals.indices).mean())
        # The dates that the levels leave out, as incidents, say nothing of where a change is.
        days = self._trips.days[(place @ self._uses).indices]
        is_kept = ~np.isin(self._trips.days, np.setdiff1d(days, levels.days))
        trips = self._trips._replace(weights=self._trips.weights * is_kept)
        places, chances, sizes = weighed(rivals, self._uses, trips, levels.at, temper)
        best = chances.argmax()
        self._settle(self.added)
        if not (levels := self._levels(places[[best]], _WORTH_KEEPING)):
            return []
        self._count(group := Group(places, chances, sizes / sizes[best], places[[best]], levels), 1)
        return [group]

    def _along(self, place: Any, levels: Levels) -> Floats:
        seconds: Floats = (place @ self._uses).toarray()[0] * levels.at(self._trips.days)
        return seconds

    def _count(self, group: Group, sign: int) -> None:
        self.added += sign * self._along(group.likeliest, group.levels)
        self._is_free[group.links] = sign < 0
        self._settle(self.added)

    def _levels(self, place: Any, least_odds: float) -> Levels | None:
        uses = (place @ self._uses).sorted_indices()
        passes = self._trips.along(uses)
        seconds, trip = self._seconds[place.indices].sum(), np.median(passes.expected)
        daily_sd = np.hypot(_LINK_DAILY_SD * seconds, _TRIP_DAILY_SD * trip)
        daily_sd *= min(np.median(passes.scales) / _USUAL_NOISE, 1)  # or the noise would show it
        shifts = self._shift_sums[:, np.unique(self._dates[uses.indices])]
        series = Series(passes, shifts, Prior(level_sd(self._structure, seconds), daily_sd))
        return series.levels(least_odds, self._rng)

    def _rivals(self, place: Any, longest: int) -> Any:
        """Places with many of the same trips."""
        trips = (place @ self._uses).indices
        shared = np.bincount(self._paths[trips].indices, minlength=len(self._seconds))
        links = np.flatnonzero((shared >= _LEAST_SHARED * len(trips)) & self._is_free)
        links = links[np.argsort(-self._contrasts(links), kind="stable")[:_MOST_RIVALS]]
        firsts, exits = np.union1d(links, place.indices), self._structure.features.usual_exit
        return places_from(firsts, exits, self._seconds, self._is_free, longest)


def level_sd(structure: Structure, seconds: Any) -> Any:
    """Of a change's prior, on links that take so long."""
    return np.hypot(seconds, _LEVEL_SD * structure.scales.journey)

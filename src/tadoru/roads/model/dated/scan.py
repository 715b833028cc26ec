"""Find which links have changed, one change at a time, each given the others.

A change is on one link or one stretch of them, and usually several would explain it. As in the sum
of single effects (Wang, Sarkar, Carbonetto and Stephens, 2020), each change has its own posterior
over those.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import softmax

from tadoru.arrays import Floats, Ints, Rows, row_numbers
from tadoru.roads.model.dated.groups import Group
from tadoru.roads.model.dated.residuals import Residuals, log_likelihood
from tadoru.roads.model.dated.segments import contrasts
from tadoru.roads.model.dated.series import LEAST_LEFT, Passes, Prior, levels_of
from tadoru.roads.model.doubt import doubt_shares
from tadoru.roads.model.features import NO_LINK
from tadoru.roads.model.structure import Structure
from tadoru.roads.trips.clock import DAY, NO_TIME
from tadoru.sums.hierarchy.design import as_matrix
from tadoru.sums.hierarchy.inference import DRAWS

_LEAST_CONTRAST = 14.0  # a squared z-score; no less could outweigh the prior odds
_WORTH_PLACING, _WORTH_KEEPING = -6.0, -1.0  # log odds
_LEVEL_SD, _DAILY_SD = 0.1, 0.1  # of a usual journey's time; and of the link's
_LEAST_SHARED, _MOST_RIVALS = 0.2, 40  # of a link's trips, for another to be its rival
_STRETCHES, _STRETCH_ODDS = (2, 3, 5, 8, 13, 20), 0.1  # links; and each beside a single link's
# Trips that go one way share more than their links, so they say less of where than they seem to.
_TEMPER, _TEMPER_IN_DOUBT = 1.5, 4.0
_PASSES, _ROUNDS = 3, 3


class Expected(NamedTuple):
    """Of each trip, were no link to have changed."""

    medians: Floats
    paces: Floats  # seconds of that median for each second of a link's
    daily_sd: float  # of a log time, from date to date


class Scan:
    """`seconds` has each link's usual time."""

    def __init__(
        self,
        structure: Structure,
        paths: Rows,
        residuals: Residuals,
        expected: Expected,
        seconds: Floats,
        rng: np.random.Generator,
    ) -> None:
        self._structure, self._seconds, self._rng = structure, seconds, rng
        order = np.argsort(residuals.minutes, kind="stable")
        self._order = order = order[residuals.minutes[order] != NO_TIME]
        self._paths = as_matrix(paths, len(seconds))[order]
        self._paths.data *= expected.paces[order].repeat(np.diff(self._paths.indptr))
        self._uses = self._paths.T.tocsr()
        self._uses.sum_duplicates()
        self._uses.eliminate_zeros()
        self._rows = Rows(*map(np.int64, (self._uses.indptr, self._uses.indices)), self._uses.data)
        self._trips = Passes(
            residuals.minutes[order] // DAY,
            np.ones(len(order)),
            residuals.totals[order],
            expected.medians[order],
            np.hypot(residuals.scales[order], residuals.luck),
        )
        self._medians, self._daily_sd = expected.medians, expected.daily_sd
        self._is_taken = np.zeros(len(seconds), bool)
        self._scores = np.array(self._trips.linearised(np.zeros(len(order))))
        self._added = np.zeros(len(order))

    def groups(self) -> list[Group]:
        found = list[Group]()
        for _ in range(_PASSES):
            strengths = self._contrasts(np.arange(len(self._seconds)))
            leads = np.argsort(-strengths)[: np.count_nonzero(strengths > _LEAST_CONTRAST)]
            count = len(found)
            for link in leads[:, None]:
                if not self._is_taken[link] and self._contrasts(link) > _LEAST_CONTRAST:
                    found += self._tried(self._stretches(link, 1))
            if len(found) == count:
                break
            if len(found) > 1:
                found = [again for group in found for again in self._tried_again(group)]
        return found

    @property
    def medians(self) -> Floats:
        """Of every trip, with the groups' levels."""
        medians = self._medians.copy()
        medians[self._order] += self._added
        return np.maximum(medians, LEAST_LEFT * self._medians)

    def _contrasts(self, links: Ints) -> Floats:
        return contrasts(self._rows, links, self._trips.days, *self._scores)

    def _tried_again(self, group: Group) -> list[Group]:
        self._count(group, -1)
        return self._tried(group.likeliest)

    def _tried(self, place: Any) -> list[Group]:
        """The change near a place, if there is one. A place is a row of each link's share."""
        if not (levels := self._levels(place, _WORTH_PLACING)):
            return []
        places, odds = self._rivals(place)
        chances, sizes = self._weighed(places, odds, levels.at)
        best = chances.argmax()
        if not (levels := self._levels(places[[best]], _WORTH_KEEPING)):
            return []
        chances, sizes = self._weighed(places, odds, levels.at)
        group = Group(places, chances, sizes / sizes[best], places[[best]], levels)
        self._count(group, 1)
        return [group]

    def _count(self, group: Group, sign: int) -> None:
        uses = group.likeliest @ self._uses
        trips = uses.indices
        self._added[trips] += sign * uses.data * group.levels.at(self._trips.days[trips])
        self._scores[:, trips] = self._passes(trips, 1.0).linearised(np.zeros(len(trips)))
        self._is_taken[group.links] = sign > 0

    def _passes(self, trips: Ints, weights: Any) -> Passes:
        days, _, totals, usual, scales = (column[trips] for column in self._trips)
        expected = np.maximum(usual + self._added[trips], LEAST_LEFT * usual)
        return Passes(days, weights, totals, expected, scales)

    def _levels(self, place: Any, least_odds: float) -> Any:
        uses = (place @ self._uses).sorted_indices()
        passes, seconds = self._passes(uses.indices, uses.data), self._seconds[place.indices].sum()
        daily_sd = np.hypot(_DAILY_SD * seconds, self._daily_sd * np.median(passes.expected))
        prior = Prior(level_sd(self._structure, seconds), daily_sd, least_odds)
        return levels_of(passes, prior, DRAWS, self._rng)

    def _rivals(self, place: Any) -> tuple[Any, Floats]:
        """Places with many of the same trips, this one among them; and their log prior odds."""
        trips = (place @ self._uses).indices
        shared = np.bincount(self._paths[trips].indices, minlength=len(self._seconds))
        links = np.flatnonzero((shared >= _LEAST_SHARED * len(trips)) & ~self._is_taken)
        links = links[np.argsort(-self._contrasts(links), kind="stable")[:_MOST_RIVALS]]
        links = np.union1d(links, place.indices)
        places = sparse.vstack([self._stretches(links, n) for n in (1, *_STRETCHES)], "csr")
        return places, np.where(np.diff(places.indptr) > 1, np.log(_STRETCH_ODDS), 0)

    def _stretches(self, firsts: Ints, length: int) -> Any:
        """The usual way on from each link, where it is so long. Links share by their times."""
        links = firsts[:, None]
        for _ in range(length - 1):
            onto = self._structure.features.usual_exit[links[:, -1]]
            goes_on = (onto != NO_LINK) & ~self._is_taken[onto] & (onto != links.T).all(axis=0)
            links = np.column_stack([links, onto])[goes_on]
        shares = self._seconds[links] / self._seconds[links].sum(axis=1, keepdims=True)
        rows = Rows(np.arange(len(links) + 1) * length, links.ravel(), shares.ravel())
        return as_matrix(rows, len(self._seconds))

    def _weighed(self, places: Any, odds: Floats, shape: Any) -> tuple[Floats, Floats]:
        """The chance that a change of this shape is at each place, and its size if so.

        A place is judged by what the shape adds to a constant level of its own. The mean level
        says nothing, since the fit has spread that over all these links.
        """
        uses = places @ self._uses
        owners, passes = row_numbers(uses.indptr), self._passes(uses.indices, uses.data)

        def summed(values: Floats) -> Floats:
            return np.bincount(owners, values, len(odds))

        def fit(levels: Floats, regressor: Floats) -> tuple[Floats, Floats]:
            for _ in range(_ROUNDS):
                gradients, precisions = passes.linearised(levels)
                precision = summed(precisions) + 1e-12
                centred = regressor - (summed(precisions * regressor) / precision)[owners]
                # A size of 1, give or take 1, is its prior.
                sizes = (summed(gradients * centred) + 1) / (summed(precisions * centred**2) + 1)
                levels = (summed(gradients) / precision)[owners] + sizes[owners] * centred
            return summed(log_likelihood(passes.scores(levels))), sizes

        levels = shape(passes.days)
        (changing, sizes), (constant, _) = fit(levels, levels), fit(0 * levels, 0 * levels)
        doubt = doubt_shares(self._structure.features, places.indices).mean()
        gains = (changing - constant) / (_TEMPER + _TEMPER_IN_DOUBT * doubt)
        return softmax(odds + gains - (sizes - 1) ** 2 / 2), sizes


def level_sd(structure: Structure, seconds: Any) -> Any:
    """Of a change's prior, on links that take so long."""
    return np.hypot(seconds, _LEVEL_SD * structure.scales.journey)

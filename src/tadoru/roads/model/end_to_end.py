"""The times of trips whose routes are not known."""

from dataclasses import replace
from functools import cached_property
from itertools import product

import numpy as np
from scipy.special import ndtri, softmax

from tadoru.arrays import Flags, Floats, Ints, Rows, interval_ends, join_rows, take_rows
from tadoru.cluster import open_workers
from tadoru.compiled.lanes import LANES, lane_array
from tadoru.cores import usable_cores
from tadoru.graph.trees import RIVALS
from tadoru.roads.model.detours import detours, distance_log_likelihood, is_blind
from tadoru.roads.model.hops import SHORTEST_SHARE, Hops, hops_among
from tadoru.roads.model.times import Conditions, Timer, Times
from tadoru.roads.network.movements import Movements
from tadoru.roads.trips.choice import Choice
from tadoru.roads.trips.legs import driven_ends, join_pieces
from tadoru.roads.trips.proposals import Proposals
from tadoru.roads.trips.records import Trips, path_sums
lazy from tadoru.roads.trips.matching.blurred import blurred_paths

_DRIVERS = RIVALS  # the same for every trip, so that its answer does not depend on the others
_HOP_DRIVERS = 2  # the shortest trips leave little choice of route
_ROUGH_DRIVERS = 4  # where no path was seen, misses are small beside the noise
_SAMPLE = 3000  # of the model's own journeys
_DRAWN_SAMPLE = 500  # with no path or distance seen, misses differ little, and so few will do
_POINTS, _STRIDE = 987, 610  # a Fibonacci lattice, which fills a square evenly
_CHANCES = (np.arange(_POINTS) + 0.5) / _POINTS
# Before any journey is seen, the log of a detour is exponential. That counts for so many journeys,
# since routes that were learnt from a few paths follow those too well.
_PRIOR_MEAN, _PRIOR_COUNT = 0.2, 20
_TRIPS_AT_ONCE = 4096
_ROUTES_AT_ONCE = 2**10, 2**13  # the least and the most, on a thread


class EndToEnd:
    """Averages over the routes that drivers choose.

    What that misses, detours above all, is measured on the model's own journeys, by hiding their
    paths. It is then added to the noise. For trips that are placed by coordinates, those journeys'
    ends are blurred too, since an end near a junction may be put on the wrong side of it.
    """

    def __init__(
        self, timer: Timer, movements: Movements, choice: Choice, trips: Trips, detour: float
    ) -> None:
        self._timer, self._movements, self._choice = timer, movements, choice
        self._network, self._trips, self._detour = movements.network, trips, detour
        self._proposals, rng = Proposals(movements, choice.costs), np.random.default_rng(0)
        self._link_tastes = [self._proposals.link_tastes(rng) for _ in range(_DRIVERS)]
        self._tastes = list(map(self._proposals.step_costs, self._link_tastes))
        self._misses: dict[tuple[bool, bool, int], tuple[Floats, Floats]] = {}
        self._hops: dict[bool, Hops] = {}

    @cached_property
    def drivers(self) -> tuple[Floats, Floats]:
        """Their costs for links, (links, drivers); and what each step costs them all besides."""
        besides = self._proposals.step_costs(np.zeros(self._network.links))
        tastes = lane_array(self._network.links * _DRIVERS // LANES).reshape(-1, _DRIVERS)
        tastes[:] = np.transpose(self._link_tastes)
        return tastes, besides

    def times(self, trips: Trips, interval: float) -> Floats:
        """(3, trips), as in Times. Their paths give only their ends."""
        conditions = Conditions(trips.minutes, trips.groups)
        along = np.log(self._timer.trip_times(trips.paths, conditions, interval, are_given=False))
        expected = self._expected(trips)
        shift = expected - self._log_means(trips, trips.paths)
        offsets, _, weights = trips.paths
        is_placed = (weights[offsets[:-1]] < 1) | (weights[offsets[1:] - 1] < 1)
        is_measured = np.isfinite(trips.metres)
        times = np.exp(self.with_misses(along, expected, is_measured, is_placed, interval) + shift)
        for measured in np.unique(is_measured).tolist():
            own = is_measured == measured
            times[:, own] = self.hops(measured).applied(
                times[:, own], np.exp(expected[own]), interval
            )
        return times

    def with_misses(
        self,
        along: Floats,
        expected: Floats,
        is_measured: Flags,
        is_placed: Flags,
        interval: float,
        *,
        is_rough: bool = False,
    ) -> Floats:
        """Logs of Times along routes, moved and widened for not knowing that those are driven.

        If `is_rough`, that may be measured more quickly, and so differ a little.
        """
        drivers = _ROUGH_DRIVERS if is_rough and not self._choice.is_learnt else _DRIVERS
        found = np.empty_like(along)
        for first in range(0, len(expected), _TRIPS_AT_ONCE):
            own = slice(first, first + _TRIPS_AT_ONCE)
            misses = self._misses_of(expected[own], is_measured[own], is_placed[own], drivers)
            found[:, own] = _convolved(Times(*along[:, own]), misses, interval)
        return found

    def hops(self, is_measured: bool) -> Hops:
        if is_measured not in self._hops:
            self._hops[is_measured] = self._measure_hops(is_measured)
        return self._hops[is_measured]

    def _measure_hops(self, is_measured: bool) -> Hops:
        trips, blind = self._trips, np.flatnonzero(is_blind(self._trips))
        if self._choice.is_learnt:
            trips, logs = self._hidden
            took, lengths = np.exp(logs), path_sums(trips.paths, self._network.sizes)
        else:
            took, lengths = trips.totals, np.full(len(trips), np.inf)
            lengths[blind] = path_sums(trips.paths, self._network.sizes)[blind]
        if is_measured:
            lengths = np.maximum(lengths, trips.metres)
        count = min(round(SHORTEST_SHARE * np.isfinite(lengths).sum()), _SAMPLE // 2)
        chosen = np.argsort(lengths, kind="stable")[: 2 * count]
        if not count:
            return Hops(np.empty(0), np.empty(0))
        trips = trips.take(chosen)
        trips = trips if is_measured else replace(trips, metres=np.full(len(trips), np.nan))
        routed = self._expected(trips, _DRIVERS if is_measured else _HOP_DRIVERS)
        return hops_among(np.exp(routed), took[chosen], 0.5)

    def _log_means(self, trips: Trips, paths: Rows) -> Floats:
        draws = self._timer.rough.trip_draws(paths, Conditions(trips.minutes, trips.groups))
        logs: Floats = np.log(draws.mean(axis=1, dtype=np.float64))
        return logs

    def _expected(self, trips: Trips, drivers: int = _DRIVERS) -> Floats:
        """The mean log time over the drivers' routes, given any distance."""
        expected = np.empty(len(trips))

        def fill(own: Ints) -> None:
            expected[own] = self._over_drivers(trips.take(own), drivers)

        least, most = (routes // drivers for routes in _ROUTES_AT_ONCE)
        size = min(max(-(-len(trips) // usable_cores()), least), most)
        batches = np.split(np.arange(len(trips)), range(size, len(trips), size))
        with open_workers(None, None, threads=True) as crew:
            list(crew.map(fill, batches))
        return expected

    def _over_drivers(self, trips: Trips, drivers: int) -> Floats:
        network, paths = (
            self._network,
            join_rows(self._proposals.routes(trips.paths, self._tastes[:drivers])),
        )
        trips = trips.take(np.tile(np.arange(len(trips)), drivers))
        logs = self._log_means(trips, paths) + np.log(detours(network, trips, paths, 1.0))
        chances = softmax(distance_log_likelihood(network, trips, paths).reshape(drivers, -1), 0)
        expected: Floats = (chances * logs.reshape(drivers, -1)).sum(axis=0)
        return expected

    def _misses_of(
        self, expected: Floats, is_measured: Flags, is_placed: Flags, drivers: int
    ) -> Floats:
        """Quantiles for each trip, between those of the shorter journeys and the longer."""
        misses = np.empty((len(expected), _POINTS), np.float32)
        for measured, placed in product((False, True), repeat=2):
            if (own := (is_measured == measured) & (is_placed == placed)).any():
                kind = measured, placed and self._choice.is_learnt, drivers
                if kind not in self._misses:
                    self._misses[kind] = self._measure_misses(*kind)
                middles, (short, long) = self._misses[kind]
                share = np.interp(expected[own], middles, [0, 1]).astype(np.float32)[:, None]
                misses[own] = short + share * (long - short)
        return misses

    def _measure_misses(
        self, is_measured: bool, is_blurred: bool, drivers: int
    ) -> tuple[Floats, Floats]:
        hidden, logs = self._blurred if is_blurred else self._hidden
        if is_measured:
            return _by_halves(self._expected(hidden, drivers), logs, _PRIOR_MEAN / 4)
        blank = replace(hidden, metres=np.full(len(hidden), np.nan))
        return _by_halves(
            self._expected(blank, drivers), logs, _PRIOR_MEAN * self._choice.is_learnt
        )

    @cached_property
    def _blurred(self) -> tuple[Trips, Floats]:
        hidden, logs = self._hidden
        offsets, (tails, heads) = hidden.paths.offsets, driven_ends(self._network, hidden.paths)
        ends = np.column_stack([tails[offsets[:-1]], heads[offsets[1:] - 1]])
        paths, placed = blurred_paths(self._movements, self._choice.costs, ends)
        if not len(placed):
            return hidden, logs
        return replace(hidden.take(placed), paths=paths), logs[placed]

    @cached_property
    def _hidden(self) -> tuple[Trips, Floats]:
        """Some journeys as if only their ends and distances were known; and their log times."""
        trips, network = self._trips, self._network
        usable = np.unique(trips.journeys[is_blind(trips) != self._choice.is_learnt])
        is_seen = self._choice.is_learnt or np.isfinite(trips.metres).any()
        chosen = np.random.default_rng(0).permutation(usable)[
            : _SAMPLE if is_seen else _DRAWN_SAMPLE
        ]
        rows = np.flatnonzero(np.isin(trips.journeys, chosen))
        trips = trips.take(rows[np.argsort(trips.minutes[rows], kind="stable")])
        driven = ends = trips.paths
        factors = detours(network, trips, driven, self._detour)
        if self._choice.is_learnt:
            driven = join_pieces(self._movements, trips.paths, trips.journeys)
            tails, heads = driven_ends(network, driven)
            router = self._movements.router(*self._choice.costs)
            ends = router.routes(tails[driven.offsets[:-1]], heads[driven.offsets[1:] - 1])
            routed = np.flatnonzero(np.diff(ends.offsets))
            if not len(routed):  # every journey is a round trip
                ends, routed = driven, np.arange(1)
            driven, ends = take_rows(driven, routed), take_rows(ends, routed)
            trips, factors = trips.take(routed), np.ones(len(routed))
        metres, count = path_sums(driven, network.sizes) * factors, len(trips)
        hidden = replace(
            trips,
            paths=ends,
            journeys=np.arange(count),
            is_open=np.ones(count, bool),
            metres=metres,
        )
        return hidden, self._log_means(trips, driven) + np.log(factors)


def _by_halves(expected: Floats, logs: Floats, prior_mean: float) -> tuple[Floats, Floats]:
    """For the shorter half and the longer: the median of `expected`, and its misses' quantiles."""
    prior = -prior_mean * np.log((np.arange(_PRIOR_COUNT) + 0.5) / _PRIOR_COUNT)
    prior = prior[prior > 0]
    order = np.argsort(expected, kind="stable")
    halves = order[: (len(order) + 1) // 2], order[len(order) // 2 :]
    misses = [np.quantile(np.append(logs[own] - expected[own], prior), _CHANCES) for own in halves]
    return np.array([np.median(expected[own]) for own in halves]), np.array(misses, np.float32)


def _convolved(logs: Times, misses: Floats, interval: float) -> Floats:
    """The median and interval of a log time plus a miss. The time is taken as two half normals."""
    lower, upper = interval_ends(interval)
    scores = (ndtri(_CHANCES) / ndtri(upper))[np.arange(_POINTS) * _STRIDE % _POINTS]
    widths = np.array([logs.estimate - logs.low, logs.high - logs.estimate], np.float32).T
    sums = misses + widths @ np.array([scores.clip(max=0), scores.clip(0)], np.float32)
    sums.sort(axis=1)
    places = np.array([0.5, lower, upper]) * _POINTS
    median, low, high = sums[:, places.astype(int).clip(max=_POINTS - 1)].T
    # The lattice has no points far out in the tails, where the time's own width must then serve.
    low, high = np.minimum(low, median - widths[:, 0]), np.maximum(high, median + widths[:, 1])
    found: Floats = logs.estimate + np.array([median, low, high])
    return found

"""How much longer real journeys take than a router's route between the same two spots."""

from typing import NamedTuple

import numpy as np

from tadoru.arrays import Flags, Floats, Ints, Rows
from tadoru.roads.answers.exports.costs import Costs
from tadoru.roads.answers.prediction import DEFAULT_INTERVAL
from tadoru.roads.model.fitted import Model
from tadoru.roads.model.times import Conditions
from tadoru.roads.network.movements import IMPOSSIBLE, Movements, Router
from tadoru.roads.trips.proposals import Proposals
from tadoru.roads.trips.records import Trips, path_sums

_JOURNEYS, _MOST_PIECES = 4000, 40_000  # the median of that many is within about 0.6%
_MOST_CIRCUITY = 2.0  # of the route's length; a longer journey called somewhere, or went round
_PRIOR_JOURNEYS = 10  # that took just the router's time, so that a handful cannot move it far


class Calibration(NamedTuple):
    factor: float
    journeys: int  # on which it was measured


def calibration(
    model: Model, conditions: Conditions, router: Router, seconds: Costs
) -> Calibration:
    """The median of actual time over the `seconds` of the router's route, on the model's trips."""
    movements, sizes = router.movements, model.network.sizes
    trips = _some_journeys(model.trips)
    starts = _unbroken_runs(movements, trips)
    driven = trips.paths._replace(offsets=trips.paths.offsets[np.append(starts, len(trips))])
    took = np.add.reduceat(_totals_in(model, trips, conditions), starts)
    # Only the searches' landmarks come from these costs, which must not exceed the router's own.
    least = np.full(len(sizes), np.inf)
    np.minimum.at(least, movements.step_link, router.step_costs)
    (routes,) = Proposals(movements, (least, 0 * seconds.turns)).routes(driven, [router.step_costs])
    is_direct = path_sums(driven, sizes) < _MOST_CIRCUITY * path_sums(routes, sizes)
    is_direct &= _goes_somewhere(model, driven)
    logs = np.log(took[is_direct] / seconds.along(movements, routes)[is_direct])
    if not len(logs):
        return Calibration(1.0, 0)
    belief = len(logs) / (len(logs) + _PRIOR_JOURNEYS)
    return Calibration(float(np.exp(belief * np.median(logs))), len(logs))


def _some_journeys(trips: Trips) -> Trips:
    """Whole ones, each with its pieces together and in order."""
    pieces = np.bincount(trips.journeys)
    chosen = np.random.default_rng(0).permutation(len(pieces))[:_JOURNEYS]
    chosen = chosen[: 1 + np.cumsum(pieces[chosen]).searchsorted(_MOST_PIECES)]
    rows = np.flatnonzero(np.isin(trips.journeys, chosen))
    return trips.take(rows[np.lexsort((trips.minutes[rows], trips.journeys[rows]))])


def _unbroken_runs(movements: Movements, trips: Trips) -> Ints:
    """The pieces that do not go on from the one before."""
    offsets, links, _ = trips.paths
    before, after = links[offsets[1:-1] - 1], links[offsets[1:-1]]
    meet = (before == after) | (movements.numbers(before, after) != IMPOSSIBLE)
    return np.flatnonzero(np.append(True, ~meet | (np.diff(trips.journeys) != 0)))


def _goes_somewhere(model: Model, paths: Rows) -> Flags:
    """A round trip has no route to be set against."""
    tails, heads = model.network.ends[:, paths.columns]
    differ: Flags = tails[paths.offsets[:-1]] != heads[paths.offsets[1:] - 1]
    return differ


def _totals_in(model: Model, trips: Trips, conditions: Conditions) -> Floats:
    """What each trip would have taken in these conditions, with its own path and luck."""
    everywhere = np.zeros(len(trips), np.int64)
    groups = {column: values.iloc[everywhere] for column, values in conditions.groups.items()}
    there, own = (
        model.timer.rough.trip_times(trips.paths, each, DEFAULT_INTERVAL).estimate
        for each in (
            Conditions(conditions.minutes[everywhere], groups),
            Conditions(trips.minutes, trips.groups),
        )
    )
    return trips.totals * there / own

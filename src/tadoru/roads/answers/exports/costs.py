"""What another router needs of each link and turn: its time, and its cost in choosing a route."""

from typing import NamedTuple

import numpy as np

from tadoru.arrays import Floats, Rows
from tadoru.roads.model.fitted import Model
from tadoru.roads.model.items import DELAY
from tadoru.roads.model.times import Conditions
from tadoru.roads.network.movements import IMPOSSIBLE, Movements, Router
from tadoru.roads.trips.legs import turns_along
from tadoru.roads.trips.records import path_sums

_ITEMS_AT_ONCE = 2**14


class Costs(NamedTuple):
    """A figure for each link, and for each of the network's `Movements`."""

    links: Floats
    turns: Floats

    def scaled(self, factor: float) -> Costs:
        return Costs(self.links * factor, self.turns * factor)

    def along(self, movements: Movements, paths: Rows) -> Floats:
        """Each path's sum, with nothing for leaving its last link."""
        turns = turns_along(movements, paths)
        turning = np.where(turns == IMPOSSIBLE, 0, np.append(self.turns, 0)[turns])
        return path_sums(paths, self.links) + np.add.reduceat(turning, paths.offsets[:-1])


def mean_seconds(model: Model, conditions: Conditions) -> Costs:
    """Posterior means, as `link_times` has them, but with each turn's own delay.

    A weight multiplies its items within each draw, since the two trade with each other.
    """
    timer, movements = model.timer, model.route_costs.movements
    links = np.arange(model.network.links)
    found = Costs(np.zeros(len(links)), np.zeros(len(movements)))
    for (name, number), weight in timer.weights(conditions).items():
        means, firsts, others = (
            (found.turns, movements.link, movements.onto)
            if name == DELAY
            else (found.links, links, np.full_like(links, number))
        )
        for first in range(0, len(means), _ITEMS_AT_ONCE):
            own = slice(first, first + _ITEMS_AT_ONCE)
            means[own] += (weight * timer.item_draws(name, firsts[own], others[own])).mean(axis=1)
    return found.scaled(model.structure.scales.total * float(timer.overhead))


def costs_of(router: Router, links: Floats) -> Costs:
    """In the unit of `links`, its plain costs. All else is on the turns; a last resort is inf."""
    movements, count = router.movements, len(router.movements)
    moving, leaving = router.step_costs[:count], router.step_costs[count : count + len(links)]
    turns = moving / (leaving / links).min() - links[movements.onto]
    turns[movements.last_resorts[movements.last_resorts < count]] = np.inf
    return Costs(links, turns.clip(0))

"""The costs of links and turns on which routes are searched."""

from collections.abc import Hashable
from functools import cached_property

import numpy as np

from tadoru.arrays import Floats, Ints
from tadoru.errors import InputError
from tadoru.roads.model.items import DELAY
from tadoru.roads.model.structure import Structure
from tadoru.roads.model.times import Conditions, Timer
from tadoru.roads.network.movements import Movements, Router
from tadoru.roads.trips.avoidance import shunned
from tadoru.roads.trips.choice import Choice

# What all drivers shun is probably closed or very slow, but may be only unpopular. So it is not
# banned, and costs as much more as this many usual links do.
_SHUNNED_LINKS = 10.0
_MOST_RECENT = 4  # routers that are kept for their departure times
_USES_FOR_LANDMARKS = 20  # which take about as long to make as that many routes without them


class RouteCosts:
    def __init__(self, structure: Structure, timer: Timer, choice: Choice) -> None:
        self._structure, self._timer, self._choice = structure, timer, choice
        self.movements, self._moments = (
            Movements(structure.network),
            dict[tuple[str, int], Floats](),
        )
        self._recent: dict[Hashable, tuple[int, Router | None]] = {}
        if len(choice.turn_costs) != len(self.movements):
            raise InputError("the model is damaged: its turns do not match its network")

    @cached_property
    def usual(self) -> Router:
        """Its cheapest route is the way that drivers go."""
        return self.movements.router(self._choice.link_costs, self._choice.turn_costs, many=False)

    def timed(self, conditions: Conditions, caution: float = 0.0) -> Router:
        """Each link and turn costs its mean time, and `caution` sds more."""
        key = (
            int(conditions.minutes[0]),
            caution,
            *((c, v.iloc[0]) for c, v in conditions.groups.items()),
        )
        uses, router = self._recent.get(key, (0, None))
        if router is None or uses == _USES_FOR_LANDMARKS:
            router = self.movements.router(*self._costs(conditions, caution), many=uses > 0)
        if len(self._recent) >= _MOST_RECENT and not uses:
            self._recent = {}
        self._recent[key] = uses + 1, router
        return router

    def _costs(self, conditions: Conditions, caution: float) -> tuple[Floats, Floats]:
        links, turns = (np.array(penalties) for penalties in self._penalties)
        for part, weight in self._timer.weights(conditions).items():
            means, sds = self._moments_of(*part)
            costs = turns if part[0] == DELAY else links
            costs += float(weight.mean()) * (means + caution * sds if caution else means)
        return links.clip(0), turns  # a change may take from a delay, which is the turn's

    def penalty(self, links: Ints) -> float:
        """For a route's shunned links and turns."""
        on_links, on_turns = self._penalties
        return float(
            on_links[links].sum() + on_turns[self.movements.numbers(links[:-1], links[1:])].sum()
        )

    @cached_property
    def _penalties(self) -> list[Floats]:
        scales = self._structure.scales
        penalty = _SHUNNED_LINKS * scales.spacing / scales.size
        return [penalty * flags for flags in shunned(self._choice, self.movements)]

    def _moments_of(self, name: str, period: int) -> Floats:
        if (name, period) not in self._moments:
            links = np.arange(self._structure.network.links)
            items = (
                (self.movements.link, self.movements.onto)
                if name == DELAY
                else (links, np.full_like(links, period))
            )
            self._moments[name, period] = self._timer.moments(name, *items)
        return self._moments[name, period]

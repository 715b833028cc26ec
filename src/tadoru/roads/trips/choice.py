"""Learn how drivers choose their routes, from the paths that they drove.

The costs are fitted by an averaged structured perceptron (Collins, 2002) on the log scale, as in
LEARCH (Ratliff, Silver and Bagnell, 2009). The flows are a probit assignment by simulation
(Sheffi and Powell, 1981).
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tadoru.arrays import Floats, Ints, Rows, as_rows, join_rows
from tadoru.errors import InputError
from tadoru.roads.network.movements import Movements, Router
from tadoru.roads.trips.legs import Legs, direct_legs, join_pieces, passes
from tadoru.roads.trips.matching.costs import default_costs
from tadoru.roads.trips.records import Costs

# All were chosen on held-out training trips of Porto, Chicago and made-up towns. Each lies on a
# broad plateau, and the numbers of searches are what about a second and a half buys on Porto.
_ROUNDS = 32  # batches of searches, each under its own random tastes
_LEARNING_BATCH = 500
_FLOW_BATCH = 250
_MOST_REPEATS = 8  # of a leg's search for the flows; more would add little
_ROUNDS_PER_LANDMARKS = 4  # costs move slowly, so stale bounds still steer a search well
_GREED = 1.1  # weighted A* (Pohl, 1970): the bounds leave out the turns, and so are too low
_STEP_SIZE = 0.2  # in log cost, for each standard error of excess traffic
_DAMPING = 8.0  # passes added to that error's variance, so that one trip moves a cost little
_MARGIN_SD = 0.2  # noise in log cost while learning: the driven way must win by a margin
_TASTE_SD = 0.4  # of a driver's log cost for a link
_POPULARITY = 0.15  # a link starts at its first guess times (1 + passes) to minus this power
_PRIOR_TURNS = 0.5  # Jeffreys' prior, for the chance of each way on from a link
_LEAST_TURN = 0.05  # in typical links; a log cost cannot grow from zero
_TURN_AVERSION = 2.0  # times a map matcher's, which has fixes to show the turns


class Choice(NamedTuple):
    """Float32 arrays, with an entry for each link or for each of the network's `Movements`."""

    link_costs: Floats  # under which the cheapest route is the usual one; not times
    turn_costs: Floats
    link_flows: Floats  # the passes expected of drivers who knew only the first guess
    turn_flows: Floats
    link_counts: Floats  # the passes observed; a link at a cut in a journey counts once
    turn_counts: Floats

    @property
    def costs(self) -> Costs:
        return self.link_costs, self.turn_costs

    @property
    def is_learnt(self) -> bool:
        """From paths that were seen, rather than assumed."""
        return bool(self.link_counts.any())


def assumed_choice(movements: Movements, times: Floats) -> Choice:
    """With no path seen: drivers half know each link's time, and else go by its class.

    Routes on the times alone would shun whatever seems slow, and so never find out.
    """
    guesses, turns = default_costs(movements)
    logs, classes = np.log(times / guesses), movements.network.classes.codes
    by_class = np.bincount(classes, logs) / np.bincount(classes).clip(1)
    links = guesses * np.exp((logs + by_class[classes]) / 2 - np.median(logs))
    none = np.zeros(len(links) + len(turns))
    return _choice(movements, np.append(links, _TURN_AVERSION * turns), none, none)


def learn_choice(movements: Movements, paths: Rows, journeys: Ints, seed: int) -> Choice:
    """`paths` has a row of links for each trip, and `journeys` the journey that each is part of."""
    rng = np.random.default_rng(seed)
    legs, counts, flows = _traffic(movements, paths, journeys, rng)
    costs = _starting_costs(movements, counts)
    if len(legs.sources):
        costs = _perceptron(movements, legs, costs, rng)
    return _choice(movements, costs, flows, counts)


def refresh_choice(
    choice: Choice, movements: Movements, paths: Rows, journeys: Ints, seed: int
) -> Choice:
    """Add a few more trips. The costs follow the new counts, but the perceptron is not rerun."""
    _, counts, flows = _traffic(movements, paths, journeys, np.random.default_rng(seed))
    before = np.append(choice.link_counts, choice.turn_counts)
    change = _starting_costs(movements, before + counts) / _starting_costs(movements, before)
    return _choice(
        movements,
        np.append(choice.link_costs, choice.turn_costs) * change,
        np.append(choice.link_flows, choice.turn_flows) + flows,
        before + counts,
    )


def _choice(movements: Movements, *figures: Floats) -> Choice:
    """Each figure is a vector over the links and then the movements, as all in this module are."""
    links = movements.network.links
    return Choice(
        *(part.astype(np.float32) for both in figures for part in np.split(both, [links]))
    )


def _traffic(
    movements: Movements, paths: Rows, journeys: Ints, rng: np.random.Generator
) -> tuple[Legs, Floats, Floats]:
    """The legs that were driven, and their observed and expected passes."""
    network = movements.network
    if len(journeys) != len(paths.offsets) - 1:
        raise InputError("there must be a journey number for each path")
    whole = join_pieces(movements, as_rows(paths, "paths", network.links), np.asarray(journeys))
    potentials = movements.potentials(network.first_guess)
    legs = direct_legs(network, whole, potentials)
    return legs, passes(movements, whole), _expected_flows(movements, legs, potentials, rng)


def _expected_flows(
    movements: Movements, legs: Legs, potentials: Floats, rng: np.random.Generator
) -> Floats:
    """From a sample of the legs. The first guess steers every search, which is near enough."""
    guess, count = movements.network.first_guess, len(legs.sources)
    if not count:
        return np.zeros(len(guess) + len(movements))
    size = min(_FLOW_BATCH, -(-count * _MOST_REPEATS // _ROUNDS))
    free_turns, routes = np.zeros(len(movements)), []
    for batch in _batches(count, size, rng):
        tastes = guess * rng.lognormal(0, _TASTE_SD, len(guess))
        router = Router(movements, movements.step_costs(tastes, free_turns), potentials)
        routes.append(router.routes(legs.sources[batch], legs.targets[batch]))
    return passes(movements, join_rows(routes)) * (count / (size * _ROUNDS))


def _starting_costs(movements: Movements, counts: Floats) -> Floats:
    """Busy links are cheap, and a turn costs its surprise: minus the log of its chance."""
    guess = movements.network.first_guess
    link_counts, turn_counts = np.split(counts.astype(float), [len(guess)])
    link_costs = guess * (1 + link_counts) ** -_POPULARITY
    taken = turn_counts + _PRIOR_TURNS
    surprise = -np.log(taken / np.bincount(movements.link, taken)[movements.link])
    typical = np.average(link_costs, weights=link_counts if link_counts.any() else None)
    return np.append(link_costs, typical * (_LEAST_TURN + surprise))


def _perceptron(
    movements: Movements, legs: Legs, start: Floats, rng: np.random.Generator
) -> Floats:
    """Raise the costs of what the cheapest routes use more than drivers did, and lower the rest."""
    count, links = len(legs.sources), movements.network.links
    log_costs, total = np.log(start), np.zeros(len(start))
    for step, batch in enumerate(_batches(count, min(count, _LEARNING_BATCH), rng)):
        link_costs, turn_costs = np.split(np.exp(log_costs), [links])
        if step % _ROUNDS_PER_LANDMARKS == 0:
            potentials = _GREED * movements.potentials(link_costs)
        link_costs *= rng.lognormal(0, _MARGIN_SD, links)
        router = Router(movements, movements.step_costs(link_costs, turn_costs), potentials)
        driven = legs.take(batch)
        routed = passes(movements, router.routes(driven.sources, driven.targets))
        observed = passes(movements, driven.paths)
        log_costs += _STEP_SIZE * (routed - observed) / np.sqrt(routed + observed + _DAMPING)
        if step >= _ROUNDS // 2:
            total += log_costs
    return np.exp(total / (_ROUNDS - _ROUNDS // 2))


def _batches(count: int, size: int, rng: np.random.Generator) -> Iterator[Ints]:
    """A batch for each round. No leg is drawn again until all have been."""
    epochs = [rng.permutation(count) for _ in range(-(-_ROUNDS * size // count))]
    return iter(np.concatenate(epochs)[: _ROUNDS * size].reshape(_ROUNDS, size))

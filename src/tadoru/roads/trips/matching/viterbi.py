"""A step of Viterbi's algorithm, for the hidden Markov model of Newson and Krumm (2009).

A route's cost adds up along it, so the step is one search from all the tokens at once.
"""

from typing import NamedTuple

import numpy as np

from tadoru.compiled.kernels import hot_kernel
from tadoru.graph.shortest import ZERO, enqueue, settle_next, undo
from tadoru.roads.trips.matching.atlas import Atlas
from tadoru.roads.trips.matching.grid import Records
from tadoru.roads.trips.matching.lattice import NO_TOKEN, Lattice, misfit


class Step(NamedTuple):
    """A fix, and how to weigh the ways to it."""

    x: float
    y: float
    noise: float  # metres
    scale: float  # metres of route that weigh as much as a unit of misfit
    beam: float  # metres: how much worse than the best a token may be
    most_cost: float  # of a route


@hot_kernel
def _aim(atlas: Atlas, lattice: Lattice, first: int, end: int) -> None:
    """Set the goal so that a search's keys are lower bounds on the way to any candidate."""
    goal = lattice.guide.goal
    for column in range(len(goal)):
        goal[column] = -np.inf
    for k in range(first, end):
        token = lattice.tokens[k]
        token["total"], token["via"] = np.inf, NO_TOKEN
        state = atlas.states[token["state"]]
        lattice.is_wanted[state["tail"]] = True
        rest = np.float32(token["share"] * state["cost"])
        for column in range(len(goal)):
            goal[column] = max(goal[column], atlas.potentials[state["tail"], column] - rest)


@hot_kernel
def _go_along(atlas: Atlas, tokens: Records, old: int, new: int, step: Step) -> None:
    """Within one link. A fix that falls behind is taken for noise, and the vehicle stands."""
    before, token = tokens[old], tokens[new]
    ahead = token["share"] - before["share"]
    if ahead >= 0:
        rest = ahead * atlas.states[token["state"]]["cost"] + step.scale * token["misfit"]
    else:
        squared = (before["x"] - step.x) ** 2 + (before["y"] - step.y) ** 2
        rest = step.scale * misfit(squared, step.noise)
    if before["total"] + rest < token["total"]:
        token["total"], token["previous"] = before["total"] + rest, old


@hot_kernel
def _depart(
    atlas: Atlas, lattice: Lattice, old: int, first: int, end: int, step: Step
) -> tuple[int, int, float]:
    """Queue the old tokens. Returns the heap's and the trail's lengths, and the least score."""
    search, guide, _, _, tokens, _ = lattice
    tree, size, trail, least = search.tree, ZERO, ZERO, np.inf
    for source in range(old, first):
        token = tokens[source]
        state = token["state"]
        token["total"] = step.scale * token["score"] - token["credit"]
        least = min(least, step.scale * token["score"])
        for k in range(first, end):
            if tokens[k]["state"] == state:
                _go_along(atlas, tokens, source, k, step)
        distance = token["total"] + (1 - token["share"]) * atlas.states[state]["cost"]
        if distance < tree.distance[state]:
            tree.distance[state], tree.parent[state], tree.link[state] = distance, -1, source
            size, trail = enqueue(search, guide, state, size, trail)
    return size, trail, least


@hot_kernel
def _arrive(atlas: Atlas, lattice: Lattice, via: int, first: int, end: int, scale: float) -> None:
    """Offer the candidates a way in from a state that has been settled."""
    first_arc, arc_head, arc_step, _ = atlas.graph
    for arc in range(first_arc[via], first_arc[via + 1]):
        for k in range(first, end):
            token = lattice.tokens[k]
            if token["state"] == arc_head[arc]:
                undriven = (1 - token["share"]) * atlas.states[token["state"]]["cost"]
                route = lattice.search.tree.distance[via] + atlas.step_costs[arc_step[arc]]
                total = route - undriven + scale * token["misfit"]
                if total < token["total"]:
                    token["total"], token["via"] = total, via


@hot_kernel
def _horizon(tokens: Records, first: int, end: int, step: Step) -> tuple[float, float]:
    """The best total so far, and the key beyond which no candidate could gain within the beam."""
    best, horizon = np.inf, -np.inf
    for k in range(first, end):
        best = min(best, tokens[k]["total"])
    for k in range(first, end):
        total = min(tokens[k]["total"], best + step.beam)
        horizon = max(horizon, total - step.scale * tokens[k]["misfit"])
    return best, horizon


@hot_kernel
def _trace_back(atlas: Atlas, lattice: Lattice, number: int, used: int) -> bool:
    """Write a candidate's route after `used`, and find its previous token, if there is room."""
    tree, token = lattice.search.tree, lattice.tokens[number]
    token["route"], token["entered"] = used, 0
    state, before = token["state"], token["via"]
    while before >= 0:
        if used == len(lattice.routes):
            return False
        lattice.routes[used], used = state, used + 1
        state, before = before, tree.parent[before]
        token["previous"], token["entered"] = tree.link[state], used - token["route"]
    return True


@hot_kernel
def advance(
    atlas: Atlas, lattice: Lattice, old: int, first: int, end: int, step: Step, used: int
) -> tuple[int, int]:
    """From the tokens old:first to the candidates first:end, with `used` entries in the routes.

    The candidates within the beam are moved to the front. Returns their end, and the new `used`.
    """
    search, guide, is_wanted, _, tokens, _ = lattice
    _aim(atlas, lattice, first, end)
    size, trail, least = _depart(atlas, lattice, old, first, end, step)
    best, horizon = _horizon(tokens, first, end, step)
    while size > 0 and search.keys[1] < min(horizon, least + step.most_cost):
        state = search.queued[1]
        if is_wanted[atlas.place[state]] and not guide.settled[state]:
            _arrive(atlas, lattice, state, first, end, step.scale)
            best, horizon = _horizon(tokens, first, end, step)
        size, trail = settle_next(atlas.graph, atlas.step_costs, search, guide, size, trail)

    kept = first
    for k in range(first, end):
        token = tokens[k]
        is_wanted[atlas.states[token["state"]]["tail"]] = False
        if token["total"] - best <= step.beam and _trace_back(atlas, lattice, k, used):
            before = tokens[token["previous"]]
            if not token["entered"] and token["share"] < before["share"]:
                token["x"], token["y"], token["share"] = before["x"], before["y"], before["share"]
            token["score"], token["credit"] = (token["total"] - best) / step.scale, 0.0
            used += token["entered"]
            tokens[kept], kept = token, kept + 1
    undo(search.tree, guide, trail)
    return kept, used

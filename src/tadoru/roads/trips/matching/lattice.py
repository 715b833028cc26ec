"""Tokens: spots at which a vehicle may have been, each with the cheapest way of coming there."""

from typing import NamedTuple

import numpy as np

from tadoru.arrays import Flags, Ints
from tadoru.compiled.kernels import hot_kernel
from tadoru.graph.shortest import Guide, Search, new_guide, new_search
from tadoru.roads.trips.matching.atlas import Atlas
from tadoru.roads.trips.matching.grid import SPOT, Records

NO_TOKEN = -1
MOST_CANDIDATES = 64  # for one fix; as many again may skip it

TOKEN = np.dtype(
    [
        ("x", "f8"),
        ("y", "f8"),
        ("share", "f8"),  # of its link, in the direction of travel
        ("misfit", "f8"),  # minus the log density of the fix, given this spot
        ("score", "f8"),  # the same for the whole way here, less that of the best token
        ("credit", "f8"),  # metres that the score includes but were not driven, if it skipped a fix
        ("total", "f8"),  # during a search: the score in metres, as far as it is known
        ("state", "i4"),
        ("segment", "i4"),
        ("fix", "i4"),
        ("previous", "i4"),
        ("via", "i4"),  # during a search: the state from which it was entered, if any
        ("route", "i4"),  # where the states entered since the previous token are, last first
        ("entered", "i4"),  # how many they are
    ],
    align=True,
)

_MOST_SPOTS = 48
_MOST_TOKENS = 1 << 20
_MOST_ROUTE_LINKS = 1 << 23
_DEGREES_OF_FREEDOM = 4.0
_BULGE_WEIGHT = 0.5


class Lattice(NamedTuple):
    """A thread's memory. Pages that are never reached cost nothing."""

    search: Search
    guide: Guide
    is_wanted: Flags  # (places,): whether a candidate's link starts there
    spots: Records
    tokens: Records
    routes: Ints


def new_lattice(atlas: Atlas) -> Lattice:
    places = len(atlas.potentials)
    return Lattice(
        new_search(atlas.graph),
        new_guide(atlas.graph, atlas.place, atlas.potentials),
        np.zeros(places, bool),
        np.empty(_MOST_SPOTS, SPOT),
        np.empty(_MOST_TOKENS, TOKEN),
        np.empty(max(_MOST_ROUTE_LINKS, len(atlas.place)), np.int32),
    )


@hot_kernel
def misfit(squared: float, noise: float) -> float:
    """Of a fix at this squared distance. Student's t, since GPS errors have heavy tails."""
    spread = _DEGREES_OF_FREEDOM * noise * noise
    return float((_DEGREES_OF_FREEDOM + 2) / 2 * np.log(1 + squared / spread))


@hot_kernel
def add_candidates(
    atlas: Atlas, lattice: Lattice, spots: int, fix: int, noise: float, first: int
) -> int:
    """A token for each way of driving through the first few spots. Returns where they end."""
    end = first
    for k in range(spots):
        spot = lattice.spots[k]
        segment = atlas.grid.segments[spot["segment"]]
        link, cost = segment["link"], misfit(spot["squared"], noise)
        if segment["bulge"]:  # the density of fixes is spread over the road's possible width
            cost += _BULGE_WEIGHT * np.log(1 + segment["bulge"] / noise)
        for entry in range(atlas.first_state[link], atlas.first_state[link + 1]):
            if end == first + MOST_CANDIDATES:
                return end
            state, token = atlas.link_states[entry], lattice.tokens[end]
            token["x"], token["y"], token["segment"] = spot["x"], spot["y"], spot["segment"]
            token["share"] = 1 - spot["share"] if atlas.states[state]["backward"] else spot["share"]
            token["state"], token["misfit"], token["fix"] = state, cost, fix
            end += 1
    return end


@hot_kernel
def begin(tokens: Records, first: int, end: int) -> None:
    """Make candidates the start of a path."""
    for k in range(first, end):
        token = tokens[k]
        token["score"], token["credit"] = token["misfit"], 0.0
        token["previous"], token["route"], token["entered"] = NO_TOKEN, 0, 0


@hot_kernel
def metres_driven(atlas: Atlas, lattice: Lattice, number: int) -> float:
    """To a token from the one before it."""
    token, states = lattice.tokens[number], atlas.states
    before = lattice.tokens[token["previous"]]
    metres = (1 - before["share"]) * states[before["state"]]["metres"]
    for k in range(token["route"], token["route"] + token["entered"]):
        metres += states[lattice.routes[k]]["metres"]
    return float(metres - (1 - token["share"]) * states[token["state"]]["metres"])


@hot_kernel
def best_token(tokens: Records, first: int, end: int) -> int:
    best = first
    for k in range(first + 1, end):
        if tokens[k]["score"] < tokens[best]["score"]:
            best = k
    return best

"""Turn restrictions and barriers, as runs of links that may not be driven."""

from collections.abc import Iterable, Iterator
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from tadoru.arrays import NO_ROWS, Ints, Rows, whole_paths
from tadoru.roads.network.osm.extract import Relation
from tadoru.roads.network.osm.profiles import Profile
from tadoru.roads.network.osm.segments import Ways

_MOST_MEMBERS = 50  # real restrictions have under ten


class Restriction(NamedTuple):
    """In OSM's node ids. A traveller comes from an entry, along `via`, and goes on to an exit."""

    is_only: bool  # whether the exits are the only ones allowed, rather than banned
    entries: list[int]
    via: list[int]
    exits: list[int]
    is_u_turn: bool


class Restrictions(NamedTuple):
    usable: list[Restriction]
    nodes: list[int]  # at which links must end


def restrictions_for(relations: Iterable[Relation], ways: Ways, profile: Profile) -> Restrictions:
    found = Restrictions([], [])
    for relation in relations:
        kind = _kind(relation, profile)
        if not kind.startswith(("no_", "only_")) or kind.endswith("_on_red"):
            continue
        starts, vias, ends = (
            [
                ways.nodes_of(number) if member == "w" else [number]
                for role, member, number in relation.members[:_MOST_MEMBERS]
                if role == wanted and member != "r"
            ]
            for wanted in ("from", "via", "to")
        )
        # Whether or not it is whole, so that links end at the same nodes in any area.
        found.nodes.extend(node for via in vias for node in via[:1] + via[-1:])
        for via in _joined(vias):
            entries, exits = _next_to(via[0], starts), _next_to(via[-1], ends)
            if entries and exits:
                is_only, is_u_turn = kind.startswith("only_"), kind.endswith("u_turn")
                found.usable.append(Restriction(is_only, entries, via, exits, is_u_turn))
    return found


def _kind(relation: Relation, profile: Profile) -> str:
    """Such as no_left_turn; empty if it is not for this traveller."""
    tags = relation.tags
    if "hour_on" in tags or "day_on" in tags:  # the old way to tag a conditional one
        return ""
    for key in profile.keys:
        if key in map(str.strip, tags.get("except", "").replace(",", ";").split(";")):
            return ""
        if kind := tags.get(f"restriction:{key}"):
            return kind
    only_for = tags["type"].partition(":")[2]
    applies = only_for in profile.keys if only_for else profile.is_vehicle
    return tags.get("restriction", "") if applies else ""


def _joined(vias: list[list[int]]) -> Iterator[list[int]]:
    """The via members end to end, in each direction. Mappers list them in any order."""
    if not vias or not all(vias):
        return
    chain, rest = vias[0], vias[1:]
    while rest:
        way = next((way for way in rest if {way[0], way[-1]} & {chain[0], chain[-1]}), None)
        if way is None:
            return
        rest.remove(way)
        chain = chain if chain[-1] in (way[0], way[-1]) else chain[::-1]
        chain = chain + (way if way[0] == chain[-1] else way[::-1])[1:]
    yield chain
    if len(chain) > 1:
        yield chain[::-1]


def _next_to(node: int, ways: list[list[int]]) -> list[int]:
    """Its neighbours on these ways. A way should end at it, and has two if it does not."""
    pairs = (pair for way in ways for pair in pairwise(way) if pair[0] != pair[1])
    return [a if b == node else b for a, b in pairs if node in (a, b)]


class Turns:
    """The ways on from each link. Links are rows of OSM's node ids, sorted by the first two."""

    def __init__(self, offsets: Ints, nodes: Ints) -> None:
        self._offsets, self._nodes = offsets, nodes
        self._first, self._second = nodes[offsets[:-1]], nodes[offsets[:-1] + 1]
        self._last, self._last_but_one = nodes[offsets[1:] - 1], nodes[offsets[1:] - 2]
        self._by_last = np.argsort(self._last, kind="stable")
        self._sorted_last = self._last[self._by_last]

    def banned(self, restrictions: list[Restriction], barriers: Ints) -> Rows:
        runs = {run for each in restrictions for run in self._runs(each)}
        for node in barriers.tolist():
            turns = product(self._entering(node), self._leaving(node))
            runs.update((a, b) for a, b in turns if self._second[b] != self._last_but_one[a])
        return whole_paths([np.array(run) for run in sorted(runs)]) if runs else NO_ROWS

    def _runs(self, rule: Restriction) -> Iterator[tuple[int, ...]]:
        via = self._along(rule.via)
        if via is None:
            return
        entries = [k for k in self._entering(rule.via[0]) if self._last_but_one[k] in rule.entries]
        exits = [k for k in self._leaving(rule.via[-1]) if self._second[k] in rule.exits]
        for entry in entries:
            run, meant = (entry, *via), self._meant(entry, exits, rule)
            if not rule.is_only:
                yield from ((*run, link) for link in meant)
            elif meant:  # or else the only way on is closed, and the rule is out of date
                for place, allowed in enumerate([*([link] for link in via), meant]):
                    others = set(self._leaving(self._last[run[place]])) - set(allowed)
                    yield from ((*run[: place + 1], link) for link in others)

    def _meant(self, entry: int, exits: list[int], rule: Restriction) -> list[int]:
        """Where one way runs through the node, a U-turn is back along it, and no other turn is."""
        if len(rule.via) > 1 or len(exits) < 2 or set(rule.entries) != set(rule.exits):
            return exits
        back = self._last_but_one[entry]
        return [link for link in exits if (self._second[link] == back) == rule.is_u_turn]

    def _along(self, nodes: list[int]) -> list[int] | None:
        """The links through these nodes, or None if they cannot be driven."""
        links = []
        while len(nodes) > 1:
            link = next((k for k in self._leaving(nodes[0]) if self._second[k] == nodes[1]), None)
            if link is None:
                return None
            own = self._nodes[self._offsets[link] : self._offsets[link + 1]].tolist()
            if own != nodes[: len(own)]:
                return None
            links.append(link)
            nodes = nodes[len(own) - 1 :]
        return links

    def _leaving(self, node: int) -> range:
        return range(*self._first.searchsorted([node, node + 1]))

    def _entering(self, node: int) -> list[int]:
        low, high = self._sorted_last.searchsorted([node, node + 1])
        links: list[int] = self._by_last[low:high].tolist()
        return links

"""The seconds that OSRM's stock profiles charge at signals, signs and gates.

At a junction the charge is part of the turn's penalty, which a turn file replaces. Between
junctions OSRM makes it a segment from the node to itself, which no file can change. So it has to be
known, and taken off the link's time. The figures are those of OSRM 26.10.
"""

from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path

import numpy as np

from tadoru.arrays import Flags, Floats, row_numbers
from tadoru.errors import InputError
from tadoru.roads.network.osm.extract import Extract, among, opened
from tadoru.roads.network.osm.profiles import FERRY, WALK, profile_for
from tadoru.roads.network.road_network import RoadNetwork
from tadoru.roads.notes import log
from tadoru.roads.trips.speeds import KMH

CAR, BICYCLE, FOOT = "car", "bicycle", "foot"

_SIGNAL_S = 2.0
# The bicycle profile takes a signal for a turn of 180 degrees as well, from whichever side.
_FALSE_TURN_S = {CAR: 0.0, BICYCLE: 17.1, FOOT: 0.0}
_SIGN_S = {"stop": 2.0, "give_way": 1.0}
_GATE_S, _GATES = 60.0, ("gate", "lift_gate")  # unless its access is tagged
_ACCESS_KEYS = ("motorcar", "motor_vehicle", "vehicle", "access")
_STOP_LINE_M = 20.0  # a stop sign that is as near as this behind a junction faces the other way
_ROUNDING = 1.001
_LEAST_FOUND, _NEARLY_ALL = 0.5, 0.99  # of the model's nodes, in the extract


def osrm_profile(network: RoadNetwork) -> str:
    """A network does not record its mode, but its first guesses keep to that mode's top speed."""
    on_land = (network.classes != FERRY) & (network.free_flow > 0)
    top = KMH * (network.length_m[on_land] / network.free_flow[on_land]).max(initial=0) / _ROUNDING
    if top > profile_for(BICYCLE).top_speed or not on_land.any():
        return CAR
    return BICYCLE if top > WALK.top_speed else FOOT


def guessed_obstacle_seconds(network: RoadNetwork) -> Floats:
    """As `obstacle_seconds`, from the network alone, which only counts each link's signals.

    A signal on a junction's own node would be counted by every link into it.
    """
    offsets, heads = network.shapes.offsets, network.ends[1]
    may_be_on_node = np.bincount(heads, network.signals == 0)[heads] == 0
    inside = np.minimum(network.signals - may_be_on_node, np.diff(offsets) - 2)
    seconds = np.zeros(len(network.osm_nodes))
    seconds[offsets[1:] - 2] = inside * (_SIGNAL_S + _FALSE_TURN_S[osrm_profile(network)])
    return seconds


def obstacle_seconds(network: RoadNetwork, path: Path, metres: Floats) -> Floats:
    """On reaching each point of the links' shapes, which is `metres` from the one before."""
    nodes, profile = network.osm_nodes, osrm_profile(network)
    wanted = np.unique(nodes)
    with opened(path) as extract:
        extract.list_ways()
        found = extract.nodes(lambda ids, _: among(ids, wanted), tagged=True)
        _check_same_map(path, len(found.ids) / len(wanted))
        charged = {n: tags for n, tags in found.tags.items() if _seconds(tags, profile)}
        facing = {n: _direction(tags) for n, tags in charged.items() if profile != FOOT}
        facing = {n: way for n, way in facing.items() if way in ("forward", "backward")}
        approaches = _approaches(extract, facing)
    is_behind = _is_just_past_a_junction(network, metres)
    seconds = np.zeros(len(nodes))
    is_charged = among(nodes, np.sort(np.fromiter(charged, np.int64)))
    is_charged[network.shapes.offsets[:-1]] = False
    for point in np.flatnonzero(is_charged).tolist():
        before, node = nodes[point - 1 : point + 1].tolist()
        tags = charged[node]
        if node in facing:
            is_met = (before, node) in approaches
        else:
            is_met = not (
                is_behind[point] and tags.get("highway") == "stop" and not _direction(tags)
            )
        seconds[point] = is_met * _seconds(tags, profile) + _FALSE_TURN_S[profile]
    return seconds


def _seconds(tags: Mapping[str, str], profile: str) -> float:
    kind = tags.get("highway", "")
    seconds = _SIGNAL_S * (kind == "traffic_signals")
    if profile == CAR:
        seconds += _SIGN_S.get(kind, 0) * (tags.get("stop") != "minor")
        is_gate = tags.get("barrier") in _GATES and not any(key in tags for key in _ACCESS_KEYS)
        seconds += _GATE_S * is_gate
    return seconds


def _direction(tags: Mapping[str, str]) -> str:
    """Along its way; empty if it has none that OSRM understands."""
    if "highway" not in tags:
        return ""
    stated = tags.get("direction", "")
    if tags["highway"] == "traffic_signals":
        stated = tags.get("traffic_signals:direction", stated)
    return stated if stated in ("forward", "backward", "both") else ""


def _approaches(extract: Extract, facing: Mapping[int, str]) -> set[tuple[int, int]]:
    """The pairs of nodes along which these are met face on."""
    found: set[tuple[int, int]] = set()
    if facing:
        for way in extract.ways(extract.ways_through(np.sort(np.fromiter(facing, np.int64)))):
            for direction, nodes in (("forward", way.nodes), ("backward", way.nodes[::-1])):
                found.update(pair for pair in pairwise(nodes) if facing.get(pair[1]) == direction)
    return found


def _is_just_past_a_junction(network: RoadNetwork, metres: Floats) -> Flags:
    offsets, along = network.shapes.offsets, np.cumsum(metres)
    link = row_numbers(offsets)
    since, until = along - along[offsets[link]], along[offsets[link + 1] - 1] - along
    is_past: Flags = (since < _STOP_LINE_M) & (until > _STOP_LINE_M)
    return is_past


def _check_same_map(path: Path, share: float) -> None:
    lacks = f"{path} lacks {1 - share:.0%} of the model's nodes"
    if share < _LEAST_FOUND:
        raise InputError(f"{lacks}; give the extract that the model was fitted to")
    if share < _NEARLY_ALL:
        log((f"{lacks}. Roads that differ between the two keep OSRM's own speeds",))

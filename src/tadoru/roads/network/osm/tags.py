"""What the tags of ways and nodes mean to one kind of traveller."""

import re
from collections.abc import Mapping
from enum import IntEnum, IntFlag
from typing import NamedTuple

from tadoru.roads.network.osm.limits import NO_LIMIT, Limit, clearance_m, parse_limit
from tadoru.roads.network.osm.profiles import CLASSES, FERRY, WALK, Profile

Tags = Mapping[str, str]

FORWARD, BACKWARD = "forward", "backward"  # along a way's nodes, and against them

_SHARE_OF_LIMIT = 0.8  # at which free traffic moves, on average
_FERRY_KMH = 12.0
_YARD_KMH = 8.0
_YARDS = ("driveway", "parking_aisle", "drive-through", "parking")
_ONE_WAY = {
    **dict.fromkeys(["yes", "true", "1"], (FORWARD,)),
    **dict.fromkeys(["-1", "reverse"], (BACKWARD,)),
    **dict.fromkeys(["no", "false", "0", "reversible", "alternating"], (FORWARD, BACKWARD)),
}
_OWN_LANES = {"bicycle": "cycleway", "bus": "busway"}
_SIDES = ("", ":left", ":right", ":both")
_LIMIT_SOURCES = ("maxspeed:type", "zone:maxspeed", "source:maxspeed")
_DURATION = re.compile(r"(?:([0-9]{1,3}):)?([0-9]{1,4})(?::([0-9]{2}))?")


class Access(IntEnum):
    CLOSED = 0
    LOCAL = 1  # to get to or from a place on it, but not to pass through
    OPEN = 2


_ACCESS = {
    **dict.fromkeys(["yes", "designated", "permissive", "official", "public"], Access.OPEN),
    **dict.fromkeys(["discouraged", "dismount", "use_sidepath", "optional_sidepath"], Access.OPEN),
    **dict.fromkeys(["destination", "customers", "delivery", "residents"], Access.LOCAL),
    **dict.fromkeys(["no", "private", "permit", "restricted", "military"], Access.CLOSED),
    **dict.fromkeys(["agricultural", "forestry", "emergency"], Access.CLOSED),
    **dict.fromkeys(["psv", "bus", "taxi", "foot", "bicycle"], Access.CLOSED),  # to all others
}


class Passage(NamedTuple):
    """A way, in one direction."""

    highway: str
    name: str
    limit: str
    is_local: bool
    kmh: float


class Mark(IntFlag):
    """What a traveller meets at a node."""

    BARRIER = 1
    SIGNAL_FORWARD = 2
    SIGNAL_BACKWARD = 4
    SIGNAL = SIGNAL_FORWARD | SIGNAL_BACKWARD
    CROSSING_SIGNAL = 8


def passage(tags: Tags, direction: str, profile: Profile) -> Passage | None:
    """None if the way may not be used in this direction."""
    highway = _class_of(tags)
    if highway is None or (tags.get("area") == "yes" and profile.is_vehicle):
        return None
    access = _access(tags, highway, direction, profile)
    if access == Access.CLOSED or not _runs(tags, direction, profile) or not _fits(tags, profile):
        return None
    limit = _limit(tags, direction, profile)
    name = " ".join((tags.get("name") or tags.get("ref", "")).split())
    speed = _speed(tags, highway, limit, profile)
    # A road that is turned round with the rush hour may have been driven, but cannot be advised.
    is_tidal = profile.is_vehicle and tags.get("oneway") == "reversible"
    return Passage(highway, name, limit.label, access == Access.LOCAL or is_tidal, speed)


def ferry_seconds(tags: Tags) -> float:
    """The stated time for the whole of a crossing, or 0."""
    found = _DURATION.fullmatch(tags.get("duration", "")) if _class_of(tags) == FERRY else None
    hours, minutes, seconds = map(int, found.groups("0")) if found else (0, 0, 0)
    return 3600.0 * hours + 60 * minutes + seconds


def mark(tags: Tags, profile: Profile) -> Mark:
    found = Mark.BARRIER if _stops(tags, profile) else Mark(0)
    if tags.get("highway") == "traffic_signals":
        faces = tags.get("traffic_signals:direction") or tags.get("direction", "")
        one_way = {FORWARD: Mark.SIGNAL_FORWARD, BACKWARD: Mark.SIGNAL_BACKWARD}
        return found | one_way.get(faces, Mark.SIGNAL)
    if tags.get("crossing") == "traffic_signals" or tags.get("crossing:signals") == "yes":
        return found | Mark.CROSSING_SIGNAL
    return found


def _class_of(tags: Tags) -> str | None:
    if tags.get("impassable") == "yes" or tags.get("smoothness") == "impassable":
        return None
    if tags.get("route") == FERRY:
        return FERRY
    return tags["highway"] if tags.get("highway") in CLASSES else None


def _stated(tags: Tags, keys: tuple[str, ...], direction: str = "") -> Access | None:
    """By the narrowest key that says anything. Of a list of values, the most generous."""
    for key in keys:
        for value in (tags.get(f"{key}:{direction}"), tags.get(key)):
            words = map(str.strip, value.split(";")) if value else ()
            said = [Access.OPEN if word in keys else _ACCESS.get(word) for word in words]
            if understood := [access for access in said if access is not None]:
                return max(understood)
    return None


def _access(tags: Tags, highway: str, direction: str, profile: Profile) -> Access:
    stated = _stated(tags, (*profile.keys, "access"), direction)
    is_usual = highway in profile.speeds or (highway == FERRY and not profile.is_motor)
    if tags.get("motorroad") == "yes" and not profile.is_motor:
        is_usual = False
    if tags.get("service") == "emergency_access" and profile.is_motor:
        is_usual = False
    if is_usual:
        return Access.OPEN if stated is None else stated
    # `access=yes` opens a footway to all who may use footways, and so not to cars.
    is_for_vehicles = highway in ("track", FERRY) and profile.is_motor
    return (stated if is_for_vehicles else _stated(tags, profile.keys, direction)) or Access.CLOSED


def _fits(tags: Tags, profile: Profile) -> bool:
    sizes = (("maxheight", profile.height_m), ("maxwidth", profile.width_m))
    return all(key not in tags or clearance_m(tags[key]) >= size for key, size in sizes)


def _runs(tags: Tags, direction: str, profile: Profile) -> bool:
    """Whether the rules on one-way streets allow this direction."""
    for key in profile.keys:
        if (value := tags.get(f"oneway:{key}", "")) in _ONE_WAY:
            return direction in _ONE_WAY[value]
    if not profile.is_vehicle or _has_contraflow(tags, direction, profile):
        return True
    is_ring = tags.get("junction") in ("roundabout", "circular")
    implied = "yes" if is_ring or tags.get("highway") == "motorway" else "no"
    return direction in _ONE_WAY.get(tags.get("oneway", ""), _ONE_WAY[implied])


def _has_contraflow(tags: Tags, direction: str, profile: Profile) -> bool:
    if (lane := _OWN_LANES.get(profile.name)) is None:
        return False
    against = ("no", "yes" if tags.get("oneway") == "-1" else "-1")
    return tags.get(f"{profile.name}:{direction}") in ("yes", "designated") or any(
        tags.get(lane + side, "").startswith("opposite")
        or tags.get(f"{lane}{side}:oneway") in against
        for side in _SIDES
    )


def _limit(tags: Tags, direction: str, profile: Profile) -> Limit:
    stems = [*(f"maxspeed:{key}" for key in profile.keys), "maxspeed"]
    for key in (*(stem + end for stem in stems for end in (f":{direction}", "")), *_LIMIT_SOURCES):
        if key in tags and (limit := parse_limit(tags[key])).label:
            return limit
    return NO_LIMIT


def _speed(tags: Tags, highway: str, limit: Limit, profile: Profile) -> float:
    if highway == FERRY:
        return _FERRY_KMH
    if profile.name == "bicycle" and tags.get("bicycle") == "dismount":
        return WALK.top_speed
    speed = profile.speeds.get(highway, profile.guest_speed)
    if profile.is_motor and tags.get("service") in _YARDS:
        speed = _YARD_KMH
    if profile.is_motor and limit.label:
        # Both count: a whole town may have one limit, and its avenues are still the quicker.
        speed = (speed * _SHARE_OF_LIMIT * limit.kmh) ** 0.5
    return min(speed, profile.top_speed, limit.kmh if limit.label else speed)


def _stops(tags: Tags, profile: Profile) -> bool:
    if "barrier" not in tags:
        return False
    if not _fits(tags, profile):
        return True
    if (stated := _stated(tags, (*profile.keys, "access"))) is not None:
        return stated == Access.CLOSED
    if tags.get("bollard") == "rising":
        return False
    return tags["barrier"] in profile.barriers or tags.get("locked") == "yes"

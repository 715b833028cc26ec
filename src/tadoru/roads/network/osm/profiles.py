"""What each kind of traveller may use by default, and how fast they go."""

from collections.abc import Mapping
from typing import NamedTuple

from tadoru.errors import InputError, quoted
from tadoru.files.names import plain_name
from tadoru.roads.network.access import DEFAULT_MODE, USES

FERRY = "ferry"  # the class of a way that is no highway, but a route=ferry

# Usual speeds between junctions, in km/h. They are only a first guess, which the trips correct.
_ROAD_SPEEDS = {
    "motorway": 95.0,
    "trunk": 75.0,
    "primary": 50.0,
    "secondary": 45.0,
    "tertiary": 38.0,
    "motorway_link": 50.0,
    "trunk_link": 42.0,
    "primary_link": 35.0,
    "secondary_link": 30.0,
    "tertiary_link": 25.0,
    "unclassified": 30.0,
    "residential": 25.0,
    "road": 25.0,
    "service": 15.0,
    "living_street": 10.0,
}
_PATHS = ("footway", "pedestrian", "path", "track", "steps", "corridor", "platform")
CLASSES = (*_ROAD_SPEEDS, *_PATHS, "cycleway", "bridleway", "busway", "bus_guideway")
_STREETS = [name for name in _ROAD_SPEEDS if not name.startswith("motorway")]

_STOP_ALL = "fence wall hedge retaining_wall ditch debris barrier_board yes"
_STOP_BICYCLES = f"{_STOP_ALL} stile turnstile full-height_turnstile kissing_gate"
_STOP_BUSES = (
    f"{_STOP_BICYCLES} bollard block chain rope log planter jersey_barrier cycle_barrier"
    " motorcycle_barrier horse_stile guard_rail handrail tank_trap wicket_gate"
)
_STOP_CARS = f"{_STOP_BUSES} bus_trap sump_buster"


class Profile(NamedTuple):
    name: str
    keys: tuple[str, ...]  # the transport modes that it is one of, from the narrowest
    speeds: Mapping[str, float]  # km/h, for the classes that are open unless tagged otherwise
    guest_speed: float  # on any other class, which a tag must open
    barriers: frozenset[str]  # that stop it unless tagged otherwise
    top_speed: float
    signal_s: float = 8.0  # a first guess at the mean wait
    height_m: float = 0.0  # of the smallest of its kind, so that only a sure bar closes a road
    width_m: float = 0.0

    @property
    def is_motor(self) -> bool:
        return "motor_vehicle" in self.keys

    @property
    def is_vehicle(self) -> bool:
        return "vehicle" in self.keys


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_MOTOR = ("motor_vehicle", "vehicle")
_CAR = Profile(
    name="car",
    keys=("motorcar", *_MOTOR),
    speeds=_ROAD_SPEEDS,
    guest_speed=12.0,
    barriers=_words(_STOP_CARS),
    top_speed=130.0,
    height_m=1.7,
    width_m=1.7,
)
_TAXI = _CAR._replace(name="taxi", keys=("taxi", "psv", *_CAR.keys))
_TRUCK = _CAR._replace(
    name="truck", keys=("hgv", *_MOTOR), top_speed=85.0, height_m=3.0, width_m=2.2
)
_BUS = _CAR._replace(
    name="bus",
    keys=("bus", "psv", *_MOTOR),
    speeds=_ROAD_SPEEDS | dict.fromkeys(["busway", "bus_guideway"], 40.0),
    barriers=_words(_STOP_BUSES),
    top_speed=90.0,
    height_m=2.8,
    width_m=2.2,
)
_BICYCLE = Profile(
    name="bicycle",
    keys=("bicycle", "vehicle"),
    speeds=dict.fromkeys([*_STREETS, "cycleway"], 16.0) | {"path": 12.0, "track": 12.0},
    guest_speed=10.0,
    barriers=_words(_STOP_BICYCLES),
    top_speed=16.0,
)
WALK = Profile(
    name="walk",
    keys=("foot",),
    speeds=dict.fromkeys([*_STREETS, *_PATHS, "cycleway", "bridleway"], 5.0) | {"steps": 2.5},
    guest_speed=5.0,
    barriers=_words(_STOP_ALL) - {"yes"},
    top_speed=5.0,
)
_PROFILES = {profile.name: profile for profile in (_CAR, _TAXI, _BUS, _TRUCK, _BICYCLE, WALK)}


def profile_for(mode: str | None) -> Profile:
    word = plain_name(mode or DEFAULT_MODE)
    name = next((name for name, words in USES.items() if word in words.split()), word)
    name = {"walking": "walk", "cycling": "bicycle", "driving": "car"}.get(name, name)
    if name not in _PROFILES:
        raise InputError(
            f"OpenStreetMap cannot be read for the mode {quoted(str(mode))}; "
            f"choose from {', '.join(_PROFILES)}"
        )
    return _PROFILES[name]

"""Limits on speed and size, in the many ways that they are tagged."""

import re
from functools import lru_cache
from typing import NamedTuple

import numpy as np

_KM_PER = {"": 1.0, "km/h": 1.0, "kmh": 1.0, "kph": 1.0, "mph": 1.609344, "knots": 1.852}
_AMOUNT = re.compile(r"([0-9]{1,3}(?:\.[0-9]+)?) *(km/h|kmh|kph|mph|knots|)")
_ZONE = re.compile(r"([a-z]{2})(?:-\w+)?:(?:zone:?)?(\w+)")
_METRES = re.compile(r"([0-9]{1,3}(?:[.,][0-9]+)?) *m?")
_FEET = re.compile(r"""([0-9]{1,3}) *(?:'|ft) *(?:([0-9]{1,2}) *(?:"|in))?""")
_IN_MILES = ("gb", "uk", "us")
_NATIONAL = {"nsl_single": "60 mph", "nsl_dual": "70 mph", "nsl_restricted": "30 mph"}
# Such a limit differs by country, so the word stays as the label, and the speed is a usual one.
_WORDS = {
    "walk": 7.0,
    "living_street": 15.0,
    "bicycle_road": 30.0,
    "urban": 50.0,
    "rural": 90.0,
    "trunk": 100.0,
    "motorway": 120.0,
    "none": 140.0,
}


class Limit(NamedTuple):
    label: str  # such as "50", "25 mph" or "urban"
    kmh: float


NO_LIMIT = Limit("", np.nan)


@lru_cache(maxsize=1024)
def parse_limit(value: str) -> Limit:
    """Of several, as for lanes, the highest. NO_LIMIT if none is understood."""
    limits = [_one_limit(part.strip()) for part in re.split("[;|]", value.lower())]
    return max((limit for limit in limits if limit.label), key=lambda x: x.kmh, default=NO_LIMIT)


def clearance_m(value: str) -> float:
    """From a maxheight or maxwidth. Infinite if none is understood."""
    if found := _METRES.fullmatch(value):
        return float(found[1].replace(",", ".")) or np.inf
    if found := _FEET.fullmatch(value):
        return 0.3048 * (int(found[1]) + int(found[2] or 0) / 12) or np.inf
    return np.inf


def _one_limit(text: str) -> Limit:
    if zone := _ZONE.fullmatch(text):
        country, kind = zone.groups()
        in_miles = kind.isdigit() and country in _IN_MILES
        text = f"{kind} mph" if in_miles else _NATIONAL.get(kind, kind)
    if text in _WORDS:
        return Limit(text, _WORDS[text])
    if not (found := _AMOUNT.fullmatch(text)) or not (amount := float(found[1])):
        return NO_LIMIT
    factor = _KM_PER[found[2]]
    return Limit(f"{amount:g}" if factor == 1 else f"{amount:g} {found[2]}", amount * factor)

"""How far each trip was driven, by the vehicle's own count."""

import numpy as np

from tadoru.arrays import Floats
from tadoru.errors import quoted
from tadoru.files.table import Table
from tadoru.roads.columns import DISTANCES, METRES
from tadoru.roads.trips.speeds import KMH

_FEWEST_TRIPS = 10  # that can show a unit
# Driven over straight-line distance. Its median is from 1.1 to 1.6 in most cities, so miles can
# pass for kilometres by that alone; but a tenth of the trips would then beat the straight line.
_USUAL_DETOUR, _POSSIBLE_DETOUR, _LEAST_DETOUR = (1.04, 1.65), (1.01, 3.0), 0.95
_LOW_QUANTILE = 0.1
_SLACK_M = 100.0  # for rounding, and for the error of two fixes
_FASTEST_KMH = 400.0


def driven_metres(table: Table, straight: Floats, seconds: Floats) -> Floats:
    """NaN where not known, or not possible. `straight` is the metres between each trip's ends."""
    unknown = np.full(len(table), np.nan)
    if not (column := table.find(*DISTANCES) or table.find("distance")):
        return unknown
    theirs, numbers = table.theirs(column), table.numbers(column, strict=False)
    comparable = (numbers > 0) & (straight > 0)
    if comparable.sum() >= 2 * _FEWEST_TRIPS:  # the longer half, which rounding spoils least
        comparable &= straight >= np.median(straight[comparable])
    ratios = numbers[comparable] / straight[comparable]
    if column == "distance":
        if not (unit := _unit_shown_by(ratios)):
            options = " or ".join(f"--column distance_{u}={theirs}" for u in ("km", "mi", "m"))
            table.ignore(
                column, f"as its unit is not clear; if it is what was driven, give {options}"
            )
            return unknown
        table.notes.append(
            f"{table.name}: {quoted(theirs)} is in {unit}, by the straight-line distances"
        )
    else:
        unit = column.partition("_")[2]
        is_checked = len(ratios) >= _FEWEST_TRIPS and not table.spelling.trust_units
        detour = np.median(ratios) * METRES[unit] if is_checked else _POSSIBLE_DETOUR[0]
        if not _POSSIBLE_DETOUR[0] <= detour <= _POSSIBLE_DETOUR[1]:
            table.ignore(
                column,
                f"as in {unit} it is typically {detour:.3g} times the straight line; correct its "
                f"unit, as with --column distance_km={theirs}, or give --trust-units",
            )
            return unknown
    metres = numbers * METRES[unit]
    impossible = (metres <= 0) | np.isinf(metres) | (metres + _SLACK_M < _LEAST_DETOUR * straight)
    impossible |= KMH * metres > _FASTEST_KMH * seconds
    if impossible.any():
        table.notes.append(
            f"{table.name}: {quoted(theirs)} is ignored for {impossible.sum():,} trips, as it is "
            "zero, under the straight line, or too far for their time"
        )
    return np.where(impossible, np.nan, metres)


def _unit_shown_by(ratios: Floats) -> str | None:
    if len(ratios) < _FEWEST_TRIPS:
        return None
    low, median = np.quantile(ratios, [_LOW_QUANTILE, 0.5])
    for unit, metres in METRES.items():
        if (
            low * metres >= _LEAST_DETOUR
            and _USUAL_DETOUR[0] <= median * metres <= _USUAL_DETOUR[1]
        ):
            return unit
    return None

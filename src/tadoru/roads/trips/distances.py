"""How far each trip was driven, by the vehicle's own count."""

import numpy as np

from tadoru.arrays import Floats, Ints
from tadoru.errors import InputError, quoted
from tadoru.files.table import Table
from tadoru.roads.columns import DISTANCES, METRES
from tadoru.roads.trips.problems import Problems
from tadoru.roads.trips.records import ROUND_TRIP
from tadoru.roads.trips.speeds import KMH

_FEWEST_TRIPS = 10  # that can show a unit
# Driven over straight-line distance. Its median is from 1.1 to 1.6 in most cities, so miles can
# pass for kilometres by that alone; but a tenth of the trips would then beat the straight line.
_USUAL_DETOUR, _POSSIBLE_DETOUR, _LEAST_DETOUR = (1.04, 1.65), (1.01, 3.0), 0.95
_DETOUR_OF_FEW = (1.005, 30.0)
_LOW_QUANTILE = 0.1
# Driven distance over the route's: of the most direct trips, short of a mile's kilometres; and of
# one trip, beyond which its ends say nothing of where it went.
_MOST_WHEN_DIRECT, _ROUND_TRIP, _ROUND_SLACK_M = 1.35, 5.0, 1000.0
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
        if len(ratios) and not table.spelling.trust_units:
            least, most = _POSSIBLE_DETOUR if len(ratios) >= _FEWEST_TRIPS else _DETOUR_OF_FEW
            if _LEAST_DETOUR <= (detour := np.median(ratios) * METRES[unit]) < least:
                table.ignore(column, "as it seems to be the straight line, and not what was driven")
                return unknown
            if not least <= detour <= most:
                found = f"as in {unit} it is typically {detour:.3g} times the straight line"
                table.ignore(column, f"{found}; {_advice(theirs, unit)}")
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


def check_against_routes(
    table: Table, metres: Floats, routed: Floats, rows: Ints, problems: Problems
) -> None:
    """`routed` is the length of a route between the ends of each of these rows."""
    driven = metres[rows]
    is_round = driven > _ROUND_TRIP * routed + _ROUND_SLACK_M
    problems.note(
        rows[is_round],
        ROUND_TRIP,
        lambda k: f"it drove {metres[k]:,.0f} m, far more than its ends need",
    )
    known = np.isfinite(driven) & ~is_round
    if known.sum() < _FEWEST_TRIPS or table.spelling.trust_units:
        return
    known &= routed >= np.median(routed[known])
    low, median = np.quantile(driven[known] / routed[known], [_LOW_QUANTILE, 0.5])
    if low > _MOST_WHEN_DIRECT:
        column = table.find(*DISTANCES) or "distance"
        raise InputError(
            f"{table.name}: {quoted(theirs := table.theirs(column))} is typically {median:.2f} "
            "times the length of the route, and hardly any trip is direct; "
            f"{_advice(theirs, column.partition('_')[2])}"
        )


def _advice(theirs: str, unit: str) -> str:
    other = "mi" if unit == "km" else "km"
    return f"correct its unit, as with --column distance_{other}={theirs}, or give --trust-units"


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

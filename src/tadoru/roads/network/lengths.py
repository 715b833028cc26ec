"""Links' lengths: their unit, and whether the coordinates bear them out."""

from dataclasses import replace

import numpy as np

from tadoru.arrays import Floats
from tadoru.errors import InputError, quoted
from tadoru.files.table import Table
from tadoru.roads.columns import LENGTHS, METRES
from tadoru.roads.network.road_network import RoadNetwork

# Of a stated length to the distance that the coordinates give.
_LEAST_MEDIAN_RATIO = 0.7  # miles taken for km give 0.62
_MOST_STRAIGHT_RATIO = 2.8  # in the straightest tenth of the links; feet taken for metres give 3.28
_SAME_RATIO, _ENOUGH_LINKS = 0.03, 20  # to tell km taken for miles from winding roads


def amounts(links: Table, column: str | None) -> Floats:
    if column is None:
        return np.full(len(links), np.nan)
    found = links.numbers(column)
    if (odd := (found < 0) | (found > 1e15)).any():
        raise links.fault(int(odd.argmax()), f"{links.theirs(column)} cannot be {found[odd][0]:g}")
    return found


def length_column(links: Table, unit: str | None) -> tuple[str | None, str]:
    """The column and its unit. `unit` is that of a column whose name has none."""
    if unit not in (None, *METRES):
        raise InputError(f"the unit of length must be one of {', '.join(METRES)}, not {unit!r}")
    column = links.find(*LENGTHS, "length")
    if column == "length" and not unit and not links.is_chosen(column):
        column = links.find(*LENGTHS) or column
    if column != "length":
        return column, (column or "length_m").partition("_")[2]
    if not unit and links.find("osm_way_id"):
        return column, "m"
    if unit or np.isnan(links.numbers(column, strict=False)).all():
        return column if unit else None, unit or "m"
    if links.is_guess(column):
        links.ignore(column, "as its unit is not stated; --length-unit makes it the links' length")
        return None, "m"
    raise InputError(
        f"{links.name}: the unit of {quoted(links.theirs(column))} is not stated; call it "
        "length_m, length_km, length_ft or length_mi, or give --length-unit"
    )


def with_measured_lengths(
    network: RoadNetwork, links: Table, column: str | None, unit: str
) -> RoadNetwork:
    """Check the stated lengths against the coordinates, and take any others from the geometry."""
    if not network.geographic:
        return network
    lines = network.lines
    if column and not links.spelling.trust_units:
        _check(lines.ratios(network.length_m), links, column, unit)
    if not (network.shapes.known.any() and np.isnan(network.length_m).any()):
        return network
    length_m = np.where(np.isnan(network.length_m), lines.metres(), network.length_m)
    return replace(network, length_m=length_m)


def _check(ratios: Floats, links: Table, column: str, unit: str) -> None:
    if not len(ratios):
        return
    straightest, median = np.quantile(ratios, [0.1, 0.5])
    misses = {other: np.log(median * METRES[other] / METRES[unit]) for other in METRES}
    likely = min(METRES, key=lambda other: abs(misses[other]))
    is_exact = abs(misses[likely]) + np.log(median / straightest) < _SAME_RATIO
    is_possible = median > _LEAST_MEDIAN_RATIO and straightest < _MOST_STRAIGHT_RATIO
    if is_possible and not (likely != unit and is_exact and len(ratios) >= _ENOUGH_LINKS):
        return
    theirs = links.theirs(column)
    cause = "Check the coordinates' columns and --crs"
    if likely != unit and abs(misses[likely]) < np.log(2):
        option = f"--column length_{likely}={theirs}"
        option = f"--length-unit {likely}" if column == "length" else option
        cause = f"It seems to be in {likely}: give {option}"
    raise InputError(
        f"{links.name}: read in {unit}, {quoted(theirs)} contradicts the coordinates, as a usual "
        f"link is {median:.3g} times the length that they give. {cause}, or --trust-units if "
        "both are right"
    )

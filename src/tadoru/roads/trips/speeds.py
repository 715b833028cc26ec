"""Find the totals that are impossible, and the tables whose units must be wrong."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from tadoru.arrays import Floats, Ints, take_rows
from tadoru.errors import InputError, quoted
from tadoru.files.table import Table
from tadoru.roads.columns import METRES, SECONDS
from tadoru.roads.network.road_network import RoadNetwork, filled
from tadoru.roads.trips.problems import Problems
from tadoru.roads.trips.records import ROUND_TRIP, Trips, path_sums

KMH = 3.6  # in a metre a second

_TOTAL_RANGE_S = (1e-12, 1e12)
_FARTHEST_PACE = 30.0  # of one trip, times the usual one, either way
_FARTHEST_MEDIAN_PACE = 12.0  # of one file; cars are about 8 times as fast as walkers
_ENOUGH_FOR_A_MEDIAN = 5
_NEAR_SHARE = 0.5  # of the median route
# The median trip, in km/h. A train or an aircraft takes time to pass what a car can do.
_SLOWEST, _FASTEST_CAR, _FASTEST, _GAIN_EACH_SECOND = 0.75, 200.0, 1200.0, 1.8
_USUAL, _USUAL_WITHIN = 25.0, 8.0  # in traffic; and the ratio that takes in walkers and motorways
_SIGNAL_KMH, _SIGNAL_S = 1e6, 0.01  # faster or briefer than this is no traveller in any unit


class Totals(NamedTuple):
    seconds: Floats
    column: str  # that they came from; for a start and an end time, the end's
    unit: str | None  # of SECONDS, unless the cells said their own


def note_impossible_totals(table: Table, totals: Totals, problems: Problems) -> None:
    """Those that are so on any path."""
    seconds, cells = totals.seconds, table.frame[totals.column]
    fault = (
        "is not after the start" if totals.column.startswith("end") else "is not a positive number"
    )
    odd = np.flatnonzero(~((seconds > _TOTAL_RANGE_S[0]) & (seconds < _TOTAL_RANGE_S[1])))
    problems.note(odd, "impossible total", lambda k: f"{quoted(str(cells.iloc[k]))} {fault}")


def check_totals(
    network: RoadNetwork,
    table: Table,
    trips: Trips,
    totals: Totals,
    pace: float | None,
    problems: Problems,
) -> None:
    """`pace` is the usual seconds for each metre, if other trips have shown it."""
    seconds = totals.seconds
    kept, link_metres = problems.others(len(seconds)), _link_metres(network)
    if link_metres is None or not len(kept):
        return
    metres, speeds = path_sums(take_rows(trips.paths, kept), link_metres), np.zeros(len(seconds))
    speeds[kept] = KMH * metres / seconds[kept]
    usual = KMH / pace if pace and network.has_lengths else float(np.median(speeds[kept]))
    if not table.spelling.trust_units:
        _check_parts(network, table, totals, kept, speeds, usual)
        if pace is None and not _is_possible(
            network, totals, usual, float(np.median(seconds[kept]))
        ):
            raise _absurd(network, table, table.name, totals, usual, None)
    if not network.has_lengths:
        return
    # However short a trip, a wait as long as a usual trip is possible.
    waited = seconds[kept] > KMH * np.median(metres) / usual
    slow, fast = speeds[kept] < usual / _FARTHEST_PACE, speeds[kept] > usual * _FARTHEST_PACE
    came_back = trips.is_open[kept] & (metres < _NEAR_SHARE * np.median(metres))
    problems.note(kept[slow & waited & came_back], ROUND_TRIP, lambda _: "it ends near its start")
    problems.note(
        kept[slow & waited | fast],
        "impossible total",
        lambda k: f"{speeds[k]:.3g} km/h, where {usual:.3g} is usual",
    )


def _link_metres(network: RoadNetwork) -> Floats | None:
    if network.has_lengths:
        return network.sizes
    measured = network.lines.metres() if network.geographic else np.empty(0)
    return filled(measured) if (measured > 0).any() else None


def _is_possible(network: RoadNetwork, totals: Totals, kmh: float, seconds: float) -> bool:
    is_signal = kmh > _SIGNAL_KMH or seconds < _SIGNAL_S
    is_signal |= totals.unit in ("ms", "us") and not network.geographic
    fastest = min(_FASTEST_CAR + _GAIN_EACH_SECOND * seconds, _FASTEST)
    return kmh >= _SLOWEST and (kmh <= fastest or is_signal)


def _check_parts(
    network: RoadNetwork, table: Table, totals: Totals, kept: Ints, speeds: Floats, usual: float
) -> None:
    """One file among others, or among a model's trips, may be in a unit of its own."""
    by_part = pd.Series(speeds[kept]).groupby(table.part_numbers[kept])
    medians = by_part.median()[by_part.size() >= _ENOUGH_FOR_A_MEDIAN]
    for part, kmh in zip(medians.index, medians, strict=True):
        if max(kmh / usual, usual / kmh) > _FARTHEST_MEDIAN_PACE:
            raise _absurd(network, table, table.parts[part].sheet.name, totals, kmh, usual)


def _absurd(
    network: RoadNetwork, table: Table, name: str, totals: Totals, kmh: float, usual: float | None
) -> InputError:
    """With each slip of a unit that would bring the speed to a likely one, the likeliest first."""
    theirs, slips = table.theirs(totals.column), {}
    for unit in SECONDS if totals.unit else ():
        slip = f"{quoted(theirs)} is in {unit}: give --column total_{unit}={theirs}"
        slips[slip] = SECONDS[totals.unit or "s"] / SECONDS[unit]
    if usual is None and not network.geographic:  # or the coordinates bore the lengths out
        options = "give --length-unit {0}, or --column length_{0}=NAME".format
        slips[f"the links' lengths are in km or mi, not m: {options('km')}"] = METRES["km"]
        slips[f"the links' lengths are in m or ft, not km or mi: {options('m')}"] = 1 / METRES["km"]
    misses = {slip: abs(np.log(kmh * factor / (usual or _USUAL))) for slip, factor in slips.items()}
    likely = [
        s for s in sorted(misses, key=misses.__getitem__) if misses[s] < np.log(_USUAL_WITHIN)
    ]
    beside = f"where {usual:,.3g} is usual" if usual else "which no traveller does"
    causes = [f"  Perhaps {slip}" for slip in likely] or ["  Check the totals' and lengths' units"]
    speed = f"{kmh:,.0f}" if kmh >= 100 else f"{kmh:.2g}"
    lines = [f"{name}: the median trip goes at {speed} km/h, {beside}.", *causes]
    return InputError("\n".join([*lines, "  If that speed is right, give --trust-units"]))

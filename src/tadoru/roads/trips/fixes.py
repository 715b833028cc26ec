"""Turn a table with a row for each GPS fix into traces."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from tadoru.arrays import Flags, Floats, Ints
from tadoru.errors import InputError, quoted
from tadoru.files.table import Table
from tadoru.roads.columns import SECONDS
from tadoru.roads.network.road_network import RoadNetwork
from tadoru.roads.trips.clock import on_clock
from tadoru.roads.trips.fix_times import FixTimes, fix_times, moments_at, time_column
from tadoru.roads.trips.labels import groups_of, journeys_of
from tadoru.roads.trips.owners import owners_of, trace_ids
from tadoru.roads.trips.positions import placed_on, positions_in
from tadoru.roads.trips.speeds import KMH
from tadoru.roads.trips.traces import NO_NODE, Traces

# The median step between fixes is under the first, and the fastest tenth are over the second.
_FASTEST_KMH, _SLOWEST_KMH = 400.0, 0.75
_BRIEFEST_STOP_S = 20.0  # any less, and walking would pass for standing
_FEWEST_STEPS = 5  # that can show a speed to be absurd
_JUMP = 2.0  # times the speed of all but the fastest twentieth of the steps within files
_MANY_TWINS = 0.1  # of the fixes, that have another's time
# Fixes whose times were rounded to one are nearer than this share of the step to the next time,
# or than a receiver's error.
_ROUNDED_SHARE, _APART_M = 0.7, 100.0


class Logs(NamedTuple):
    """Traces, and the clock that they were taken by."""

    traces: Traces
    zone: str | None
    moments: pd.Series  # of each one's first fix: in UTC if there is a zone, though with none set


class _Fixes(NamedTuple):
    rows: Ints  # of the table
    owners: Ints  # a number for each trace
    seconds: Floats
    plane: Floats  # (fixes, 2)

    def take(self, chosen: Ints | Flags) -> _Fixes:
        return _Fixes(*(field[chosen] for field in self))  # type: ignore[arg-type]

    def in_order(self) -> _Fixes:
        """By trace, then by time, and then as they were."""
        later = np.diff(self.owners)
        if ((later > 0) | ((later == 0) & (np.diff(self.seconds) >= 0))).all():
            return self
        return self.take(np.lexsort((self.seconds, self.owners)))

    def steps(self) -> tuple[Flags, Floats, Floats]:
        """From each fix to the next: whether they are of one trace, the distance and the time."""
        east, north = np.diff(self.plane, axis=0).T
        return np.diff(self.owners) == 0, np.hypot(east, north), np.diff(self.seconds)


def logs_of(
    table: Table, network: RoadNetwork, by: Sequence[str], *, need_groups: bool, any_zone: bool
) -> Logs:
    if (stop_s := table.spelling.stop_s) is not None and not stop_s >= _BRIEFEST_STOP_S:
        raise InputError(f"a stop must last at least {_BRIEFEST_STOP_S:g} s, not {stop_s:g}")
    axes = [axis for axis in ("lon", "lat", "x", "y", "geometry") if axis in table.frame]
    if not len(table := table.without_footers(time_column(table), *axes[:2])):
        raise InputError(f"{table.name} has no fixes")
    if len(empty := np.flatnonzero(np.bincount(table.part_numbers, None, len(table.parts)) == 0)):
        more = f", as do {len(empty) - 1:,} more" * (len(empty) > 1)
        table.notes.append(f"{table.parts[empty[0]].sheet.name} has no fixes{more}")
    if not (found := positions_in(table, "", "geometry")):
        raise table.lacks("'lon' or 'x'", ". Name the right one with --column lon=NAME")
    points, times = placed_on(network, table, found), fix_times(table, any_zone=any_zone)
    owners, columns = owners_of(table, times.is_dated)
    usable = np.ones(len(table), bool)
    for faulty, what in (
        (np.isnan(points[:, 0]), "a fix with no position"),
        (times.twice, "a fix at a local time that a change of the clocks repeats or skips"),
        (np.isnan(times.seconds), "a fix with no time"),
        (owners < 0, "a fix with no id"),
    ):
        table.note_left_out(faulty & usable, what)
        usable &= ~faulty
    if not usable.any():
        names = ", ".join(map(table.theirs, (*columns, times.column, *found.columns)))
        raise InputError(f"{table.name} has no row with a usable value in each of {names}")
    rows = np.flatnonzero(usable)
    plane = network.flattened(points[rows]) if network.has_points else points[rows]
    fixes = _Fixes(rows, owners[rows], times.seconds[rows], plane).in_order()
    if len(table.parts) > 1:
        fixes = _parted(fixes, table.part_numbers[fixes.rows])
    is_checked = network.geographic and not table.spelling.trust_units  # a plane has no unit
    fixes = _each_moment_once(table, fixes, is_checked)
    if is_checked:
        _check_speeds(table, fixes, times)

    offsets = np.append(np.flatnonzero(np.diff(fixes.owners, prepend=-1)), len(fixes.rows))
    firsts, began = table.take(fixes.rows[offsets[:-1]]), fixes.seconds[offsets[:-1]]
    moments = moments_at(began if times.is_dated else began * np.nan)
    traces = Traces(
        trace_ids(firsts, columns),
        offsets,
        points[fixes.rows],
        np.full(len(fixes.rows), NO_NODE),
        fixes.seconds - began.repeat(np.diff(offsets)),
        on_clock(moments, times.zone),
        np.full(len(began), np.nan),
        journeys_of(firsts),
        groups_of(firsts, by, need_groups),
        are_end_points=False,
        stop_s=stop_s and float(stop_s),
    )
    return Logs(traces, times.zone, moments)


def _parted(fixes: _Fixes, parts: Ints) -> _Fixes:
    """An id goes on from one file into another, unless its vehicle would have to jump."""
    same, metres, seconds = fixes.steps()
    if not (crossing := same & (np.diff(parts) != 0)).any():
        return fixes
    apart = fixes._replace(owners=fixes.owners * (parts.max() + 1) + parts)
    within, own_metres, own_seconds = apart.in_order().steps()
    if not (within := within & (own_seconds > 0)).any():
        return fixes
    fastest = _JUMP * np.quantile(own_metres[within] / own_seconds[within], 0.95)
    jumps = pd.Series(metres > fastest * np.maximum(seconds, 1.0))[crossing]
    restarts = jumps.groupby(fixes.owners[1:][crossing]).mean() > 0.5
    if jumps.mean() > 0.5:  # which settles it for the ids whose times do not overlap, too
        return apart.in_order()
    is_apart = np.isin(fixes.owners, restarts.index[restarts])
    return apart._replace(owners=apart.owners - parts * ~is_apart).in_order()


def _each_moment_once(table: Table, fixes: _Fixes, is_checked: bool) -> _Fixes:
    """Of a trace's fixes that have one time, the first in the table."""
    same, metres, seconds = fixes.steps()
    if not (again := same & (seconds == 0)).any():
        return fixes
    twins, once = again & (metres > 0), fixes.take(np.append(True, ~again))
    if twins.sum() >= max(_FEWEST_STEPS, _MANY_TWINS * same.sum()) and is_checked:
        within, moved, _ = once.steps()
        usual = np.median(moved[within]) if within.any() else 0.0
        if np.median(metres[twins]) > max(_ROUNDED_SHARE * usual, _APART_M):
            raise table.fault(
                int(fixes.rows[1:][twins][0]),
                f"this fix is far from another of the same time, as {twins.sum():,} are. If they "
                "are several vehicles', name the column that says whose, with --column "
                "vehicle_id=NAME; if the times were rounded, give --trust-units",
            )
    for left_out, what in (
        (again & ~twins, "a duplicate of an earlier row"),
        (twins, "a fix with an earlier one's time"),
    ):
        rows = np.zeros(len(table), bool)
        rows[fixes.rows[1:][left_out]] = True
        table.note_left_out(rows, what)
    return once


def _check_speeds(table: Table, fixes: _Fixes, times: FixTimes) -> None:
    """A log may be mostly of standing still, so only bare numbers can be found too slow."""
    same, metres, seconds = fixes.steps()
    if (moving := same & (metres > 0)).sum() < _FEWEST_STEPS:
        return
    median, fast = np.quantile(KMH * metres[moving] / seconds[moving], [0.5, 0.9])
    if median <= _FASTEST_KMH and (fast >= _SLOWEST_KMH or not times.unit):
        return
    theirs, causes = table.theirs(times.column), []
    if median > _FASTEST_KMH:
        causes.append("the fixes are several vehicles': name whose with --column vehicle_id=NAME")
    for unit in SECONDS if times.unit else ():
        if _SLOWEST_KMH < median * SECONDS[times.unit or "s"] / SECONDS[unit] < _FASTEST_KMH:
            causes.append(f"{quoted(theirs)} is in {unit}: give --column time_{unit}={theirs}")
    speed = f"{median:,.0f}" if median >= 100 else f"{median:.2g}"
    lines = [f"{table.name}: the median step between fixes is at {speed} km/h."]
    lines += [f"  Perhaps {cause}" for cause in causes] or [f"  Check the unit of {quoted(theirs)}"]
    raise InputError("\n".join([*lines, "  If that speed is right, give --trust-units"]))

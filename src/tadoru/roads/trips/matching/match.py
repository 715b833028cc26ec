"""Put traces on a network."""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from tadoru.arrays import Floats, Ints, offsets_of, whole_number
from tadoru.cluster import open_workers
from tadoru.errors import InputError
from tadoru.interrupts import safe_interrupts
from tadoru.progress import progress_bar
from tadoru.roads.network.movements import Movements
from tadoru.roads.network.road_network import RoadNetwork
from tadoru.roads.trips.matching.atlas import Atlas, build_atlas
from tadoru.roads.trips.matching.costs import default_costs
from tadoru.roads.trips.matching.end_points import Kerbs, find_kerbs, route_ends
from tadoru.roads.trips.matching.fixes import Fixes
from tadoru.roads.trips.matching.marks import join_marked
from tadoru.roads.trips.matching.noise import batch_of, calibrate, match_batch
from tadoru.roads.trips.matching.plane import Plane, plane_of
from tadoru.roads.trips.matching.results import from_end_points, from_fixes
from tadoru.roads.trips.matching.stops import cut_at_stops
from tadoru.roads.trips.traces import NO_NODE, Matched, Traces

__all__ = ["default_costs", "match_traces", "on_plane"]


_BATCH_FIXES, _BATCH_TRIPS = 20_000, 2000  # a fraction of a second's work, so Ctrl-C is prompt
_FARTHEST_M = 1e9  # no point on Earth is farther from a plane's origin


@safe_interrupts()
def match_traces(
    network: RoadNetwork,
    traces: Traces,
    *,
    costs: tuple[Floats, Floats] | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
) -> Matched:
    """The trips that the traces hold, with their paths.

    `costs` are those of the links and of the turns, as for `Movements.router`, and say which
    routes drivers prefer. The work is done by threads, or by the Dask cluster at `scheduler`,
    and the result does not depend on them.
    """
    crew = _Crew(None if workers is None else whole_number(workers, "workers", 1), scheduler)
    movements, plane = Movements(network), plane_of(network)
    points = _points(network, plane, traces)
    atlas = build_atlas(movements, plane, costs, for_fixes=not traces.are_end_points)
    if traces.are_end_points:
        return _match_end_points(atlas, find_kerbs(movements, plane, atlas), traces, points, crew)
    return _match_fixes(atlas, traces, points, crew)


def _points(network: RoadNetwork, plane: Plane, traces: Traces) -> Floats:
    """On the plane, or NaN."""
    is_node = traces.nodes != NO_NODE
    if not len(plane.segments):
        if traces.are_end_points and is_node.all():
            return np.full((len(is_node), 2), np.nan)
        raise InputError(
            "the network has no coordinates, so points cannot be placed on it; give it a table of "
            "nodes with lon and lat, or its links a geometry"
        )
    points: Floats = traces.points.astype(np.float64)
    points[is_node] = network.points[traces.nodes[is_node]]
    return on_plane(network, plane, points)


def on_plane(network: RoadNetwork, plane: Plane, points: Floats) -> Floats:
    """In metres, or NaN."""
    with np.errstate(invalid="ignore", over="ignore"):
        points = network.flattened(points) * plane.unit_m
    points[~(abs(points) < _FARTHEST_M).all(axis=1)] = np.nan
    return points


class _Crew(NamedTuple):
    workers: int | None
    scheduler: str | None

    def map[Item, Result](
        self, task: Callable[[Item], Result], items: Iterable[Item], sizes: Ints
    ) -> list[Result]:
        """The results in order, with a progress bar that counts the sizes."""
        results: dict[int, Result] = {}
        done, total = 0, int(sizes.sum())
        with (
            open_workers(self.workers, self.scheduler, threads=True) as crew,
            crew.shared(partial(_numbered, task)) as shared,
            progress_bar("Matching") as report,
        ):
            for number, result in crew.map(shared, enumerate(items)):
                results[number], done = result, done + int(sizes[number])
                report(done, total)
        return [results[number] for number in range(len(results))]


def _numbered[Result](task: Callable[[Any], Result], item: tuple[int, Any]) -> tuple[int, Result]:
    return item[0], task(item[1])


def _match_end_points(
    atlas: Atlas, kerbs: Kerbs, traces: Traces, points: Floats, crew: _Crew
) -> Matched:
    if (np.diff(traces.offsets) != 2).any():
        raise InputError("end points must come in pairs")
    task = partial(route_ends, atlas, kerbs)
    results = [task((0, points[:0], traces.nodes[:0]))]  # so as to compile where Ctrl-C is seen
    bounds = np.append(np.arange(0, len(points), 2 * _BATCH_TRIPS), len(points))
    batches = (
        (first, points[first:end], traces.nodes[first:end]) for first, end in pairwise(bounds)
    )
    results += crew.map(task, batches, np.diff(bounds) // 2)
    marked = join_marked([marked for marked, _ in results])
    outcomes = np.concatenate([outcomes for _, outcomes in results])
    del results
    chords = np.hypot(*(points[1::2] - points[::2]).T)
    return from_end_points(traces, marked, outcomes, chords, kerbs.radius)


def _match_fixes(atlas: Atlas, traces: Traces, points: Floats, crew: _Crew) -> Matched:
    fixes = Fixes(points[:, 0], points[:, 1], traces.seconds.astype(np.float64))
    atlas, noise = calibrate(atlas, fixes, traces.offsets)
    stints, notes = cut_at_stops(fixes, traces.offsets, noise, traces.stop_s)
    before = offsets_of(np.diff(stints.bounds)[:, 0])
    bounds = np.union1d(
        before.searchsorted(np.arange(0, before[-1], _BATCH_FIXES)), len(before) - 1
    )
    batches = (batch_of(fixes, stints, np.arange(first, end)) for first, end in pairwise(bounds))
    results = crew.map(partial(match_batch, atlas, noise), batches, np.diff(before[bounds]))
    matched = from_fixes(traces, join_marked([marked for marked, _ in results]), stints)
    return matched._replace(notes=matched.notes + notes)

"""Put traces on a network."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from tadoru.arrays import Floats, Ints, offsets_of, row_numbers
from tadoru.cluster import open_workers
from tadoru.errors import InputError
from tadoru.interrupts import safe_interrupts
from tadoru.progress import progress_bar
from tadoru.roads.network.movements import Movements
from tadoru.roads.network.road_network import RoadNetwork
from tadoru.roads.trips.matching.atlas import Atlas, build_atlas
from tadoru.roads.trips.matching.costs import default_costs
from tadoru.roads.trips.matching.end_points import Kerbs, find_kerbs, route_ends
from tadoru.roads.trips.matching.following import follow_stints
from tadoru.roads.trips.matching.marks import Marked, join_marked
from tadoru.roads.trips.matching.plane import plane_of
from tadoru.roads.trips.matching.results import from_end_points, from_fixes
from tadoru.roads.trips.matching.stints import (
    Fixes,
    find_stints,
    tame_fixes,
    trace_noises,
    unbroken_runs,
)
from tadoru.roads.trips.traces import NO_NODE, Matched, Traces

__all__ = ["default_costs", "match_traces"]

Batch = TypeVar("Batch")
Result = TypeVar("Result")

# About a fifth of a second's work, so that Ctrl-C is prompt.
_BATCH_FIXES, _BATCH_TRIPS = 20_000, 2000
_FIRST_NOISE_M = 20.0
_NOISE_ROUNDS, _SETTLED = 6, 0.1
_SAMPLED_STINTS, _SAMPLED_FIXES = 40, 300  # of each
_FARTHEST_M = 1e9  # no point on Earth is farther from a plane's origin


class _Crew(NamedTuple):
    workers: int | None
    scheduler: str | None

    def map(
        self, task: Callable[[Batch], Result], batches: Iterable[Batch], sizes: Ints
    ) -> list[Result]:
        """The results in order, with a progress bar that counts the sizes."""
        results: dict[int, Result] = {}
        done, total = 0, int(sizes.sum())
        with (
            open_workers(self.workers, self.scheduler, threads=True) as crew,
            crew.shared(partial(_numbered, task)) as shared,
            progress_bar("Matching") as report,
        ):
            for number, results[number] in crew.map(shared, enumerate(batches)):
                done += int(sizes[number])
                report(done, total)
        return [results[number] for number in range(len(results))]


def _numbered(task: Callable[[Any], Result], item: tuple[int, Any]) -> tuple[int, Result]:
    return item[0], task(item[1])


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
    routes drivers prefer. The work is done by threads, or by the Dask cluster at `scheduler`.
    """
    movements, plane = Movements(network), plane_of(network)
    is_node = traces.nodes != NO_NODE
    if not len(plane.segments) and not (traces.are_end_points and is_node.all()):
        raise InputError(
            "the network has no coordinates, so points cannot be placed on it; give it a table of "
            "nodes with lon and lat, or its links a geometry"
        )
    points = np.where(is_node[:, None], network.points[traces.nodes], traces.points)
    if len(plane.segments):
        with np.errstate(invalid="ignore", over="ignore"):
            points = network.flattened(points) * plane.unit_m
    points[~(abs(points) < _FARTHEST_M).all(axis=1)] = np.nan
    atlas = build_atlas(movements, plane, costs, for_fixes=not traces.are_end_points)
    crew = _Crew(workers, scheduler)
    if traces.are_end_points:
        return _match_end_points(atlas, find_kerbs(movements, plane, atlas), traces, points, crew)
    return _match_fixes(atlas, traces, points, crew)


def _match_end_points(
    atlas: Atlas, kerbs: Kerbs, traces: Traces, points: Floats, crew: _Crew
) -> Matched:
    if (np.diff(traces.offsets) != 2).any():
        raise InputError("end points must come in pairs")
    task = partial(_route_batch, atlas, kerbs)
    results = [task((0, points[:0], traces.nodes[:0]))]  # compile where Ctrl-C is seen
    bounds = np.append(np.arange(0, len(points), 2 * _BATCH_TRIPS), len(points))
    batches = ((a, points[a:b], traces.nodes[a:b]) for a, b in pairwise(bounds))
    results += crew.map(task, batches, np.diff(bounds) // 2)
    marked, outcomes = zip(*results, strict=True)
    chords = np.hypot(*(points[1::2] - points[::2]).T)
    return from_end_points(
        traces, join_marked(marked), np.concatenate(outcomes), chords, kerbs.radius
    )


def _route_batch(
    atlas: Atlas, kerbs: Kerbs, batch: tuple[int, Floats, Ints]
) -> tuple[Marked, Ints]:
    before, points, nodes = batch
    marked, outcomes = route_ends(atlas, kerbs, np.array(points), nodes.astype(np.int64))
    marked.marks["fix"] += before
    return marked, outcomes


class _Stints(NamedTuple):
    fixes: Ints  # the numbers in `Traces` of those that are used
    bounds: Ints  # (stints, 2): into those
    noises: Floats

    def batch(self, fixes: Fixes, chosen: Ints, most: int | None = None) -> "_Batch":
        first, end = self.bounds[chosen].T
        counts = (end - first).clip(max=most or len(self.fixes))
        offsets = offsets_of(counts)
        numbers = self.fixes[np.arange(offsets[-1]) + np.repeat(first - offsets[:-1], counts)]
        return _Batch(numbers, fixes.take(numbers), offsets, self.noises[chosen])


class _Batch(NamedTuple):
    numbers: Ints
    fixes: Fixes
    offsets: Ints
    noises: Floats


def _match_fixes(atlas: Atlas, traces: Traces, points: Floats, crew: _Crew) -> Matched:
    fixes = Fixes(points[:, 0], points[:, 1], traces.seconds.astype(np.float64))
    noise = _usual_noise(atlas, fixes, _stints(fixes, traces.offsets, _FIRST_NOISE_M))
    stints = _stints(fixes, traces.offsets, noise)
    before = offsets_of(stints.bounds[:, 1] - stints.bounds[:, 0])
    bounds = np.unique(
        np.append(before.searchsorted(range(0, before[-1], _BATCH_FIXES)), len(before) - 1)
    )
    batches = (stints.batch(fixes, np.arange(a, b)) for a, b in pairwise(bounds))
    task = partial(_follow_batch, atlas)
    results = [
        task(stints.batch(fixes, bounds[:0])),
        *crew.map(task, batches, np.diff(before[bounds])),
    ]
    return from_fixes(traces, join_marked(results), stints.fixes[stints.bounds - [0, 1]], noise)


def _follow_batch(atlas: Atlas, batch: _Batch) -> Marked:
    fixes = batch.fixes.take(
        slice(None)
    )  # a cluster's arrays may be read-only, which would recompile
    marked, _ = follow_stints(atlas, fixes, np.array(batch.offsets), batch.noises)
    marked.marks["fix"] = batch.numbers[marked.marks["fix"]]
    return marked


def _stints(fixes: Fixes, offsets: Ints, noise: float) -> _Stints:
    kept = np.flatnonzero(np.isfinite(fixes.x + fixes.seconds))
    offsets, fixes = kept.searchsorted(offsets), fixes.take(kept)
    noises = trace_noises(fixes, offsets, noise)
    tame = tame_fixes(fixes, offsets, noises)
    offsets, fixes = tame.searchsorted(offsets), fixes.take(tame)
    runs = np.append(np.flatnonzero(unbroken_runs(fixes, offsets, noises)), len(tame))
    noise_at = noises[row_numbers(offsets)]
    bounds = find_stints(fixes, runs, noise_at[runs[:-1]]).copy()
    return _Stints(kept[tame], bounds, np.full(len(bounds), noise))


def _usual_noise(atlas: Atlas, fixes: Fixes, stints: _Stints) -> float:
    """Match a sample, measure the noise about its paths, and go round again until that settles."""
    count, noise = len(stints.bounds), _FIRST_NOISE_M
    chosen = np.random.default_rng(0).choice(count, min(count, _SAMPLED_STINTS), replace=False)
    sample = stints.batch(fixes, chosen, _SAMPLED_FIXES * _SAMPLED_STINTS // max(len(chosen), 1))
    for _ in range(_NOISE_ROUNDS):
        _, found = follow_stints(atlas, sample.fixes, sample.offsets, np.full(len(chosen), noise))
        if np.isnan(found).all():
            break
        before, noise = noise, float(np.nanmedian(found))
        if abs(noise / before - 1) < _SETTLED:
            break
    return noise

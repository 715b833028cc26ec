"""Match stints of fixes while measuring their noise, each in the light of the other."""

from typing import NamedTuple

import numpy as np

from tadoru.arrays import Floats, Ints, offsets_of
from tadoru.compiled.kernels import hot_kernel, kernel
from tadoru.graph.shortest import ZERO
from tadoru.roads.trips.matching.atlas import Atlas
from tadoru.roads.trips.matching.fixes import Fixes, quantile
from tadoru.roads.trips.matching.following import ANCHOR, brisk_speed, find_anchors, follow
from tadoru.roads.trips.matching.grid import Records
from tadoru.roads.trips.matching.lattice import NO_TOKEN, Lattice, new_lattice
from tadoru.roads.trips.matching.marks import MARK, Marked, snap_ends, write_path
from tadoru.roads.trips.matching.stints import LONG_STOP_S, Stints, find_stints

_FIRST_NOISE_M = 20.0
_LEAST_NOISE_M, _MOST_NOISE_M = 5.0, 80.0  # no map is truer than the first
_MEDIAN_SDS = 0.6745  # the median size of a normal error
_ROUNDS = 5
_SETTLED, _SETTLED_FOR_STINT = 1.1, 1.5  # factors on the noise that are not worth another round
_PRIOR_FIXES = 10.0  # what the usual noise counts for, against a stint's own
_SAMPLED_STINTS, _SAMPLED_FIXES = 40, 12_000
_SNAP_NOISES, _MOST_SNAP_M = 2.0, 25.0
# In noises: a bulge that hides the noise, and one that would show; a zigzag that is not driving.
_WIDE_BULGE, _CLEAR_BULGE, _CLEAR_ZIGZAG = 2.0, 5.0, 2.0


class Batch(NamedTuple):
    """Some stints, one after another."""

    numbers: Ints  # of the fixes
    fixes: Fixes
    offsets: Ints
    zigzags: Floats


def batch_of(fixes: Fixes, stints: Stints, chosen: Ints, most: int | None = None) -> Batch:
    """With at most so many fixes of each."""
    first, end = stints.bounds[chosen].T
    counts = (end - first).clip(0, most)
    offsets = offsets_of(counts)
    numbers = stints.fixes[np.arange(offsets[-1]) + np.repeat(first - offsets[:-1], counts)]
    return Batch(numbers, fixes.take(numbers), offsets, stints.zigzags[chosen])


def calibrate(atlas: Atlas, fixes: Fixes, offsets: Ints) -> tuple[Atlas, float]:
    """By a sample: the atlas, without bulges if vehicles keep to its lines; and the noise."""
    stints = find_stints(fixes, offsets, _FIRST_NOISE_M, LONG_STOP_S)
    count, noise = len(stints.bounds), _FIRST_NOISE_M
    chosen = np.random.default_rng(0).choice(count, min(count, _SAMPLED_STINTS), replace=False)
    sample = batch_of(fixes, stints, chosen, _SAMPLED_FIXES // max(len(chosen), 1))
    for _ in range(_ROUNDS):
        marked, noises = match_batch(atlas, noise, sample)
        before, noise = noise, noise if np.isnan(noises).all() else float(np.nanmedian(noises))
        if 1 / _SETTLED < noise / before < _SETTLED:
            break
    segments = atlas.grid.segments
    across = marked.marks["across"][
        segments["bulge"][marked.marks["segment"]] > _CLEAR_BULGE * noise
    ]
    if not len(across) or np.median(across) < 2 * _MEDIAN_SDS * noise:
        segments = segments.copy()
        segments["bulge"] = 0
    return atlas._replace(grid=atlas.grid._replace(segments=segments)), noise


def match_batch(atlas: Atlas, noise: float, batch: Batch) -> tuple[Marked, Floats]:
    """The paths, and the noise found in each stint, or NaN; given the usual noise."""
    count = len(batch.numbers)
    noises = np.where(batch.zigzags > _CLEAR_ZIGZAG * noise, batch.zigzags, noise)
    # Copied, because a cluster's arrays may be read-only, for which Numba would compile again.
    fixes, offsets = Fixes(*map(np.array, batch.fixes)), np.array(batch.offsets)
    out = Marked(np.empty(1 + count, np.int64), np.empty(count, MARK))
    out, links, marks = _match(
        atlas,
        new_lattice(atlas),
        fixes,
        offsets,
        noises,
        out,
        np.empty(count, ANCHOR),
        np.empty(count),
    )
    found = out.marks[:marks].copy()
    found["fix"] = batch.numbers[found["fix"]]
    return Marked(out.links[:links].astype(np.int32), found), noises


@hot_kernel
def _residual_noise(
    atlas: Atlas, fixes: Fixes, marks: Records, noise: float, residuals: Floats
) -> tuple[float, int]:
    """And how many fixes show it. Each mark is given its fix's distance across the link."""
    count = 0
    for k in range(len(marks)):
        segment, fix = atlas.grid.segments[marks[k]["segment"]], marks[k]["fix"]
        dx, dy = segment["dx"], segment["dy"]
        across = (fixes.x[fix] - segment["x"]) * dy - (fixes.y[fix] - segment["y"]) * dx
        residuals[count] = marks[k]["across"] = abs(across) / np.sqrt(dx * dx + dy * dy)
        count += segment["bulge"] < _WIDE_BULGE * noise
    found = quantile(residuals, count, 0.5) / _MEDIAN_SDS
    return min(max(found, _LEAST_NOISE_M), _MOST_NOISE_M), count


@kernel
def _match(
    atlas: Atlas,
    lattice: Lattice,
    fixes: Fixes,
    offsets: Ints,
    noises: Floats,
    out: Marked,
    anchors: Records,
    scratch: Floats,
) -> tuple[Marked, int, int]:
    """Also returns how many links and marks were written. Each stint's noise is replaced."""
    links = marks = ZERO
    for stint in range(len(noises)):
        usual = noise = noises[stint]
        links_before, marks_before = links, marks
        for _ in range(_ROUNDS):
            links, marks, start = links_before, marks_before, 0
            count = find_anchors(fixes, offsets[stint], offsets[stint + 1], noise, anchors)
            speed = brisk_speed(fixes, anchors[:count], scratch)
            while start < count:
                last, done = follow(atlas, lattice, fixes, anchors[start:count], noise, speed)
                start, first = start + done, marks
                if last != NO_TOKEN:
                    out, links, marks = write_path(atlas, lattice, last, out, links, marks)
                    snap_ends(atlas, out, first, marks - 1, min(_SNAP_NOISES * noise, _MOST_SNAP_M))
            found, seen = _residual_noise(
                atlas, fixes, out.marks[marks_before:marks], noise, scratch
            )
            noises[stint] = found if seen else np.nan
            before, noise = noise, usual * (found / usual) ** (seen / (seen + _PRIOR_FIXES))
            if 1 / _SETTLED_FOR_STINT < noise / before < _SETTLED_FOR_STINT:
                break
    return out, links, marks

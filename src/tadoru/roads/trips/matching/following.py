"""Follow stints of GPS fixes through the network."""

import numpy as np

from tadoru.arrays import Floats, Ints
from tadoru.compiled.kernels import hot_kernel, kernel
from tadoru.roads.trips.matching.atlas import Atlas
from tadoru.roads.trips.matching.grid import Records, spots_near
from tadoru.roads.trips.matching.lattice import (
    MOST_CANDIDATES,
    Lattice,
    Step,
    add_candidates,
    advance,
    begin,
    best_token,
    metres_driven,
    new_lattice,
)
from tadoru.roads.trips.matching.marks import MARK, Marked, write_path
from tadoru.roads.trips.matching.stints import Fixes, apart, huddle, quantile

LEAST_NOISE_M, MOST_NOISE_M = 4.0, 80.0

# The mean of some fixes that are close together, which stands for the middle one.
_ANCHOR = np.dtype([("x", "f8"), ("y", "f8"), ("unseen_s", "f8"), ("fix", "i8")])
_NOISE_ROUNDS = 4
_PRIOR_RESIDUALS = 10.0
_SAME_NOISE = 1.5


def follow_stints(
    atlas: Atlas, fixes: Fixes, offsets: Ints, noises: Floats
) -> tuple[Marked, Floats]:
    """The paths, and the noise found in each stint, starting from the one given."""
    count, noises = len(fixes.x), np.array(noises)
    out = Marked(np.empty(1 + count, np.int64), np.empty(count, MARK))
    scratch = np.empty(count, _ANCHOR), np.empty(count)
    out, links, marks = _follow_all(
        atlas, new_lattice(atlas), fixes, offsets, noises, out, *scratch
    )
    return Marked(out.links[:links].astype(np.int32), out.marks[:marks].copy()), noises


@hot_kernel
def _find_anchors(fixes: Fixes, first: int, end: int, radius: float, anchors: Records) -> int:
    """A stint's first and last fixes stand alone, so that its time is exact."""
    count, fix = 0, first
    while fix < end:
        after, x, y = huddle(fixes, fix, fix + 1 if fix == first else end - 1, radius)
        anchor = anchors[count]
        anchor["x"], anchor["y"], anchor["fix"] = x, y, (fix + after - 1) // 2
        anchor["unseen_s"] = fixes.seconds[fix] - fixes.seconds[max(fix - 1, first)]
        count, fix = count + 1, after
    return count


@hot_kernel
def _brisk_speed(fixes: Fixes, anchors: Records, count: int, speeds: Floats) -> float:
    for k in range(count - 1):
        before, after = anchors[k]["fix"], anchors[k + 1]["fix"]
        speeds[k] = apart(fixes, before, after) / (fixes.seconds[after] - fixes.seconds[before])
    return quantile(speeds, count - 1, 0.8)


@hot_kernel
def _plausible(atlas: Atlas, lattice: Lattice, first: int, end: int, spare_m: float) -> int:
    """Keep the tokens that came by no longer a detour than there was time for. Returns their end."""
    tokens, kept = lattice.tokens, first
    for k in range(first, end):
        token = tokens[k]
        before = tokens[token["previous"]]
        straight = np.sqrt((token["x"] - before["x"]) ** 2 + (token["y"] - before["y"]) ** 2)
        if metres_driven(atlas, lattice, k) <= 1.5 * straight + spare_m:
            tokens[kept], kept = token, kept + 1
    return kept


@hot_kernel
def _skip(tokens: Records, old: int, first: int, end: int, step: Step, penalty: float) -> int:
    """Carry old tokens past a fix that may be wild. Returns the end of them all.

    They are charged for the best token's route, to be comparable, and are credited with that.
    """
    best = tokens[best_token(tokens, first, end)]
    before = tokens[best["previous"]]
    spent = best["total"] - step.scale * best["misfit"] - before["total"] - before["credit"]
    for k in range(old, first):
        credit = max(tokens[k]["credit"] + spent, 0.0)
        excess = tokens[k]["total"] + credit + step.scale * penalty - best["total"]
        if excess <= step.scale * 1.5 * penalty and end < first + 2 * MOST_CANDIDATES:
            tokens[end] = tokens[k]
            tokens[end]["score"], tokens[end]["credit"] = excess / step.scale, credit
            end += 1
    return end


@kernel
def _follow(
    atlas: Atlas,
    lattice: Lattice,
    fixes: Fixes,
    anchors: Records,
    start: int,
    count: int,
    noise: float,
    speed: float,
) -> tuple[int, int]:
    """Go from an anchor until the way is lost. Returns the best token, or -1, and the next anchor."""
    tune = atlas.tune
    tokens, radius = lattice.tokens, max(tune[8], tune[6] * noise)
    old = first = used = start - start
    last = start
    for number in range(start, count):
        anchor = anchors[number]
        x, y = anchor["x"], anchor["y"]
        spots = spots_near(
            atlas.grid, x, y, radius, lattice.spots[: int(tune[11] * max(1, noise / 10))]
        )
        end = add_candidates(atlas, lattice, spots, noise, first)
        for k in range(first, end):
            tokens[k]["fix"] = anchor["fix"]
        if number == start:
            if end == first:
                return -1, start + 1
            begin(tokens, first, end)
        elif end > first:
            straight = apart(fixes, anchors[last]["fix"], anchor["fix"])
            spare_m = 100 + 4 * noise + max(1.5 * speed, 5.0) * anchor["unseen_s"]
            scale = tune[9] + tune[0] * noise + tune[1] * speed * anchor["unseen_s"]
            beam = min(tune[2] * scale, tune[4] + 10 * noise)
            step = Step(x, y, noise, scale, beam, 3 * (1.5 * straight + spare_m))
            end, used = advance(atlas, lattice, old, first, end, step, used)
            end = _plausible(atlas, lattice, first, end, spare_m)
            if end > first:
                end = _skip(tokens, old, first, end, step, tune[3])
        if end > first:
            old, first, last = first, end, number
        else:
            lost_s = fixes.seconds[anchor["fix"]] - fixes.seconds[anchors[last + 1]["fix"]]
            if lost_s >= (15 if number - last > 2 else 45):
                break
        if first + 2 * MOST_CANDIDATES > len(tokens):
            break
    return best_token(tokens, old, first), last + 1


@hot_kernel
def _residual_noise(atlas: Atlas, fixes: Fixes, marks: Records, residuals: Floats) -> float:
    """From the fixes' distances across their links, whose median is 0.6745 standard deviations."""
    for k in range(len(marks)):
        segment, fix = atlas.grid.segments[marks[k]["segment"]], marks[k]["fix"]
        dx, dy = segment["dx"], segment["dy"]
        across = (fixes.x[fix] - segment["x"]) * dy - (fixes.y[fix] - segment["y"]) * dx
        residuals[k] = abs(across) / np.sqrt(dx * dx + dy * dy)
    return quantile(residuals, len(marks), 0.5) / 0.6745


@kernel
def _follow_all(
    atlas: Atlas,
    lattice: Lattice,
    fixes: Fixes,
    offsets: Ints,
    noises: Floats,
    out: Marked,
    anchors: Records,
    scratch: Floats,
) -> tuple[Marked, int, int]:
    links = marks = len(out.marks) - len(out.marks)
    for stint in range(len(noises)):
        noise, links_before, marks_before = noises[stint], links, marks
        for _ in range(_NOISE_ROUNDS):
            links, marks, start = links_before, marks_before, links - links
            radius = max(12.0, atlas.tune[5] * noise)
            count = _find_anchors(fixes, offsets[stint], offsets[stint + 1], radius, anchors)
            speed = _brisk_speed(fixes, anchors, count, scratch)
            while start < count:
                best, start = _follow(atlas, lattice, fixes, anchors, start, count, noise, speed)
                if best >= 0:
                    out, links, marks = write_path(atlas, lattice, best, out, links, marks)
            found = _residual_noise(atlas, fixes, out.marks[marks_before:marks], scratch)
            weight = (marks - marks_before) / (marks - marks_before + _PRIOR_RESIDUALS)
            found = min(max(found, LEAST_NOISE_M), MOST_NOISE_M)
            used, noise = noise, noises[stint] * (found / noises[stint]) ** weight
            if 1 / _SAME_NOISE < noise / used < _SAME_NOISE:
                break
        noises[stint] = found if marks > marks_before else np.nan
    return out, links, marks

"""Follow a vehicle through the network, from fix to fix, until the way is lost."""

import numpy as np

from tadoru.arrays import Floats
from tadoru.compiled.kernels import hot_kernel, kernel
from tadoru.graph.shortest import ZERO
from tadoru.roads.trips.matching.atlas import MOST_RATE, Atlas
from tadoru.roads.trips.matching.fixes import Fixes, apart, away, huddle, quantile
from tadoru.roads.trips.matching.grid import Records, spots_near
from tadoru.roads.trips.matching.lattice import (
    MOST_CANDIDATES,
    NO_TOKEN,
    Lattice,
    add_candidates,
    begin,
    best_token,
    metres_driven,
)
from tadoru.roads.trips.matching.viterbi import Step, advance

# The mean of some fixes that are close together, which stands for the middle one; and how long
# it is from the fix before them to the first of them.
ANCHOR = np.dtype([("x", "f8"), ("y", "f8"), ("unseen_s", "f8"), ("fix", "i8")])

# All were chosen on Chicago's training fixes and on fixes simulated along Porto's training paths,
# and each lies on a broad plateau. "Noises" are multiples of the fixes' standard deviation.
_ANCHOR_M, _ANCHOR_NOISES = 12.0, 1.7
_RADIUS_M, _RADIUS_NOISES = 50.0, 3.5
_WIDE_RADIUS_M, _NEAR_SHARE = 120.0, 0.3  # for a fix with no link within this share of the radius
_SPOTS, _NOISE_M_PER_SPOT = 12, 0.8
_SCALE_M, _SCALE_SHARE = 6.0, 0.1  # besides the noise; and of the distance driven unseen
_BEAM = 24.0  # in units of misfit
_BEAM_M, _BEAM_NOISES = 300.0, 10.0
_SKIP = 18.0  # the misfit of a wild fix
_CIRCUITY, _SPARE_M, _SPARE_NOISES = 1.5, 100.0, 4.0  # what a route may have beyond a straight line
_HASTE, _LEAST_SPEED = 1.5, 5.0  # a factor on the brisk speed; and metres a second
_BRISK = 0.8  # the quantile of a stint's speeds
_LOST_S, _LOST_PAIR_S = 15.0, 45.0  # the span of three missed anchors, or of two
_RECENT_WEIGHT, _RECENT_S, _RECENT_SHARE = 0.4, 30.0, 0.5  # errors come in bursts
_BURST_M = 20.0  # the most that one adds to the noise, or leaving the road would pass for one


@hot_kernel
def find_anchors(fixes: Fixes, first: int, end: int, noise: float, anchors: Records) -> int:
    """Returns their count. A stint's first and last fixes stand alone, to keep its time exact."""
    count, fix, radius = 0, first, max(_ANCHOR_M, _ANCHOR_NOISES * noise)
    while fix < end:
        after, x, y = huddle(fixes, fix, fix + 1 if fix == first else end - 1, radius)
        anchor = anchors[count]
        anchor["x"], anchor["y"], anchor["fix"] = x, y, (fix + after - 1) // 2
        anchor["unseen_s"] = fixes.seconds[fix] - fixes.seconds[max(fix - 1, first)]
        count, fix = count + 1, after
    return count


@hot_kernel
def brisk_speed(fixes: Fixes, anchors: Records, speeds: Floats) -> float:
    for k in range(len(anchors) - 1):
        before, after = anchors[k]["fix"], anchors[k + 1]["fix"]
        speeds[k] = apart(fixes, before, after) / (fixes.seconds[after] - fixes.seconds[before])
    return quantile(speeds, len(anchors) - 1, _BRISK)


@hot_kernel
def _radius(noise: float) -> float:
    return max(_RADIUS_M, _RADIUS_NOISES * noise)


@hot_kernel
def _find_spots(
    atlas: Atlas, lattice: Lattice, x: float, y: float, noise: float, may_widen: bool
) -> int:
    spots, radius = lattice.spots[: max(_SPOTS, int(noise / _NOISE_M_PER_SPOT))], _radius(noise)
    while True:
        count = spots_near(atlas.grid, x, y, radius, spots)
        is_near = count > 0 and spots[0]["squared"] <= (_NEAR_SHARE * radius) ** 2
        if is_near or not may_widen or radius >= _WIDE_RADIUS_M:
            return count
        radius = _WIDE_RADIUS_M


@hot_kernel
def _plausible(atlas: Atlas, lattice: Lattice, first: int, end: int, spare_m: float) -> int:
    """Keep the tokens whose detours there was time for. Returns their end."""
    tokens, kept = lattice.tokens, first
    for k in range(first, end):
        token = tokens[k]
        before = tokens[token["previous"]]
        straight = np.sqrt((token["x"] - before["x"]) ** 2 + (token["y"] - before["y"]) ** 2)
        if metres_driven(atlas, lattice, k) <= _CIRCUITY * straight + spare_m:
            tokens[kept], kept = token, kept + 1
    return kept


@hot_kernel
def _skip(tokens: Records, old: int, first: int, end: int, scale: float) -> int:
    """Carry old tokens past a fix that may be wild. Returns the end of them all.

    They are charged for the best token's route, to be comparable, and are credited with that.
    """
    best = tokens[best_token(tokens, first, end)]
    before = tokens[best["previous"]]
    spent = best["total"] - scale * best["misfit"] - before["total"] - before["credit"]
    for k in range(old, first):
        credit = max(tokens[k]["credit"] + spent, 0.0)
        excess = (tokens[k]["total"] + credit - best["total"]) / scale + _SKIP
        if excess <= _BEAM and end < first + 2 * MOST_CANDIDATES:
            tokens[end] = tokens[k]
            tokens[end]["score"], tokens[end]["credit"] = best["score"] + excess, credit
            end += 1
    return end


@hot_kernel
def _is_lost(fixes: Fixes, missed: Records) -> bool:
    span = fixes.seconds[missed[len(missed) - 1]["fix"]] - fixes.seconds[missed[0]["fix"]]
    return bool(span >= (_LOST_S if len(missed) > 2 else _LOST_PAIR_S))


@hot_kernel
def _last_on_road(tokens: Records, fixes: Fixes, last: int, noise: float) -> int:
    """Go back over the fixes at which the vehicle was already leaving the network."""
    while last != NO_TOKEN:
        token = tokens[last]
        if away(fixes, token["fix"], token["x"], token["y"]) <= _radius(noise):
            break
        last = token["previous"]
    return last


@kernel
def follow(
    atlas: Atlas, lattice: Lattice, fixes: Fixes, anchors: Records, usual: float, speed: float
) -> tuple[int, int]:
    """From the first anchor, given the usual noise and the brisk speed.

    Returns the last token of the best path, or NO_TOKEN, and how many anchors are done with.
    """
    old = first = used = last = ZERO
    tokens, recent = lattice.tokens, 0.0
    for number in range(len(anchors)):
        anchor = anchors[number]
        noise = min(max(usual, _RECENT_SHARE * np.sqrt(recent)), usual + _BURST_M)
        x, y, fix, unseen_s = anchor["x"], anchor["y"], anchor["fix"], anchor["unseen_s"]
        spots = _find_spots(atlas, lattice, x, y, noise, number > 0)
        end = add_candidates(atlas, lattice, spots, fix, noise, first)
        if number == 0:
            if end == first:
                return NO_TOKEN, 1
            begin(tokens, first, end)
        elif end > first:
            spare_m = (
                _SPARE_M + _SPARE_NOISES * noise + max(_HASTE * speed, _LEAST_SPEED) * unseen_s
            )
            longest = _CIRCUITY * apart(fixes, anchors[last]["fix"], fix) + spare_m
            scale = _SCALE_M + usual + _SCALE_SHARE * speed * unseen_s
            beam = min(_BEAM * scale, _BEAM_M + _BEAM_NOISES * noise)
            step = Step(x, y, noise, scale, beam, MOST_RATE * longest)
            end, used = advance(atlas, lattice, old, first, end, step, used)
            end = _plausible(atlas, lattice, first, end, spare_m)
            if end > first:
                end = _skip(tokens, old, first, end, scale)
        if end > first:
            best = tokens[best_token(tokens, first, end)]
            if best["fix"] == fix:
                recent += _RECENT_WEIGHT * ((best["x"] - x) ** 2 + (best["y"] - y) ** 2 - recent)
            recent *= np.exp(-unseen_s / _RECENT_S)
            old, first, last = first, end, number
        elif _is_lost(fixes, anchors[last + 1 : number + 1]):
            break
        if first + 2 * MOST_CANDIDATES > len(tokens):
            break
    return _last_on_road(tokens, fixes, best_token(tokens, old, first), usual), last + 1

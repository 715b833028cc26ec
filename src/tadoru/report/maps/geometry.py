"""The line that each link is drawn as."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from tadoru.arrays import Flags, Floats, Ints, offsets_of, row_numbers
from tadoru.report.packing import packed, packed_rows
from tadoru.roads.network.road_network import RoadNetwork
from tadoru.roads.network.shapes import Shapes

_CURVE_POINTS = 25
_BOW = 0.18  # the depth of an arc, as a share of its chord
_LOOP_RADIUS = 0.2  # of a usual link's span
_STEPS_IN_A_LINK, _MOST_STEPS = 1000, 2**29


def geometry(network: RoadNetwork) -> dict[str, Any] | None:
    """None if no link has a place."""
    offsets, points = network.lines
    if not len(points):
        return None
    # About the lines' own centre, since a network can have shapes and no nodes.
    points = replace(network, points=points).flattened(points)
    lines = Shapes(offsets, points - points.min(axis=0))
    tails, heads = lines.ends()
    spans = np.hypot(*(heads - tails).T)
    usual = float(np.median(spans[spans > 0])) if (spans > 0).any() else 1.0
    drawn, is_sketched = _told_apart(lines, network, usual)
    step = max(usual / _STEPS_IN_A_LINK, float(abs(drawn.points).max()) / _MOST_STEPS)
    return {
        "offsets": packed_rows(drawn.offsets, 1),
        "points": packed_rows(drawn.points * [1, -1], step),  # a canvas counts downward
        "isSketched": packed(is_sketched, np.uint8),
        "keepsRight": packed(network.directed & _has_reverse(tails, heads), np.uint8),
        "usualSpan": usual,
        "inMetres": network.geographic,
    }


def _places(tails: Floats, heads: Floats) -> tuple[Ints, Ints]:
    """A number for each end, which is the same for ends at one place."""
    numbers = pd.factorize(np.vstack([tails, heads]) @ [1, 1j])[0]
    return numbers[: len(tails)], numbers[len(tails) :]


def _has_reverse(tails: Floats, heads: Floats) -> Flags:
    starts, ends = _places(tails, heads)
    return np.isin(starts << 32 | ends, ends << 32 | starts)


def _told_apart(lines: Shapes, network: RoadNetwork, usual: float) -> tuple[Shapes, Flags]:
    """With curves for straight lines that would be hidden; and which links those are.

    Of those between two places the shortest stays straight, and each other is an arc. One that
    ends where it starts is a circle.
    """
    ends = lines.ends()
    first, last = _places(*ends)
    is_turned = ~network.directed & (first > last)
    ends[:, is_turned] = ends[::-1, is_turned]
    pairs = np.where(is_turned, last << 32 | first, first << 32 | last)
    is_straight = np.diff(lines.offsets) == 2
    lengths = pd.Series(network.sizes)[is_straight]
    ranks = np.zeros(network.links)
    ranks[is_straight] = lengths.groupby(pairs[is_straight]).rank(method="first") - 1
    is_loop = is_straight & (first == last)
    is_curved = is_loop | (ranks > 0)

    (tails, heads), ranks = ends[:, is_curved, None] @ [1, 1j], ranks[is_curved, None]
    along = np.linspace(0, 1, _CURVE_POINTS)
    arcs = tails + (heads - tails) * (along - 1j * _BOW * ranks * np.sin(np.pi * along))
    circles = tails + _LOOP_RADIUS * usual * (1 + ranks / 2) * (1 - np.exp(2j * np.pi * along)) * 1j
    curves = np.where(is_loop[is_curved, None], circles, arcs)
    curves[is_turned[is_curved]] = curves[is_turned[is_curved], ::-1]

    offsets = offsets_of(np.where(is_curved, _CURVE_POINTS, np.diff(lines.offsets)))
    is_new, points = is_curved[row_numbers(offsets)], np.empty((offsets[-1], 2))
    points[is_new] = np.column_stack([curves.real.ravel(), curves.imag.ravel()])
    points[~is_new] = lines.points[~is_curved[row_numbers(lines.offsets)]]
    return Shapes(offsets, points), is_curved

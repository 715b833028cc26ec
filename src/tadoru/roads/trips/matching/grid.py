"""Links' geometry on a plane in metres, and the spots on it that are near a point."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tadoru.arrays import Floats, Ints, offsets_of, row_numbers
from tadoru.compiled.kernels import hot_kernel, kernel

Records = NDArray[np.void]

# A straight part of a link: from (x, y) by (dx, dy), and from the share `first` to `last` of it.
# The road itself may be as far as `bulge` to either side.
SEGMENT = np.dtype(
    [*((name, "f8") for name in ("x", "y", "dx", "dy", "first", "last", "bulge")), ("link", "i8")]
)
# A place on a link, and its squared distance from a fix.
SPOT = np.dtype([*((name, "f8") for name in ("x", "y", "squared", "share")), ("segment", "i8")])

MOST_BULGE_M = 200.0

_FORGIVEN = 0.9  # of a distance within the bulge; a road that is known to be near still wins
_LEAST_CELL_M = 80.0  # a little more than a usual search's radius
_ROUNDING = 1e-6  # of a cell, so that a segment along a cell's edge is filed on both sides
_SCATTER = 7919  # a prime, to spread a column of cells over the buckets


class Grid(NamedTuple):
    """Square cells, hashed into buckets, so that empty land takes no memory."""

    segments: Records  # in order along each link, and none of zero length
    cell: float  # metres
    offsets: Ints  # (buckets + 1,), for a power of two of buckets
    members: Ints  # each bucket's segments


def segments_of(offsets: Ints, points: Floats) -> tuple[Records, Floats]:
    """Of the lines that `Shapes` would hold; and each line's length, which is 0 if it has none."""
    link, steps = row_numbers(offsets), np.diff(points, axis=0)
    lengths = np.hypot(steps[:, 0], steps[:, 1])
    kept = np.flatnonzero((link[1:] == link[:-1]) & (lengths > 0))
    link, lengths = link[kept], lengths[kept]
    bounds = offsets_of(np.bincount(link, minlength=len(offsets) - 1))
    along = np.append(0.0, np.cumsum(lengths))
    before, totals = along[bounds[:-1]][link], np.diff(along[bounds])
    segments = np.zeros(len(kept), SEGMENT)
    segments["x"], segments["y"] = points[kept].T
    segments["dx"], segments["dy"] = steps[kept].T
    whole = np.maximum(totals[link], np.finfo(float).tiny)
    segments["first"], segments["last"] = (
        (along[:-1] - before) / whole,
        (along[1:] - before) / whole,
    )
    segments["link"] = link
    return segments, totals


def build_grid(segments: Records) -> Grid:
    """Cells grow with the segments, so that there are at most a few entries for each."""
    lengths = np.hypot(segments["dx"], segments["dy"])
    cell = max(_LEAST_CELL_M, float(lengths.sum()) / max(len(lengths), 1) / 2)
    buckets = 1 << int(len(lengths) + lengths.sum() / cell).bit_length()
    counts = np.zeros(buckets, np.int64)
    _file_segments(segments, cell, counts, np.empty(0, np.int32))
    offsets = offsets_of(counts)
    members = np.empty(offsets[-1], np.int32)
    _file_segments(segments, cell, offsets[:-1].copy(), members)
    return Grid(segments, cell, offsets, members)


@hot_kernel
def _cell(metres: float, cell: float) -> int:
    return int(np.floor(metres / cell))


@hot_kernel
def _bucket(column: int, row: int, buckets: int) -> int:
    return (column * _SCATTER + row) & (buckets - 1)


@kernel
def _file_segments(segments: Records, cell: float, cursors: Ints, members: Ints) -> None:
    """Move on the cursor of each cell that a segment crosses. With no `members`, that counts."""
    for number in range(len(segments)):
        segment = segments[number]
        margin = segment["bulge"] + _ROUNDING * cell
        x, y, dx, dy = segment["x"], segment["y"], segment["dx"], segment["dy"]
        west, east = min(x, x + dx) - margin, max(x, x + dx) + margin
        for column in range(_cell(west, cell), _cell(east, cell) + 1):
            enters, leaves = 0.0, 1.0
            if dx:
                enters = min(max((column * cell - margin - x) / dx, 0.0), 1.0)
                leaves = min(max(((column + 1) * cell + margin - x) / dx, 0.0), 1.0)
            south, north = y + min(enters * dy, leaves * dy), y + max(enters * dy, leaves * dy)
            for row in range(_cell(south - margin, cell), _cell(north + margin, cell) + 1):
                bucket = _bucket(column, row, len(cursors))
                if len(members):
                    members[cursors[bucket]] = number
                cursors[bucket] += 1


@hot_kernel
def _foot(segments: Records, number: int, x: float, y: float) -> float:
    """Where a point falls along a segment's line: 0 at its start, and 1 at its end."""
    segment = segments[number]
    dx, dy = segment["dx"], segment["dy"]
    return float(((x - segment["x"]) * dx + (y - segment["y"]) * dy) / (dx * dx + dy * dy))


@hot_kernel
def _is_local_minimum(segments: Records, number: int, foot: float, x: float, y: float) -> bool:
    """Of the distance along the link. At a bend, the segment before it answers for both."""
    if foot <= 0:
        return bool(segments[number]["first"] == 0)
    return bool(foot < 1 or segments[number]["last"] == 1 or _foot(segments, number + 1, x, y) <= 0)


@hot_kernel
def spots_near(grid: Grid, x: float, y: float, radius: float, spots: Records) -> int:
    """Fill `spots`, nearest first, and return their count. A hairpin may have one on each arm."""
    segments, cell, offsets, members = grid
    count, most_squared = 0, radius * radius
    for column in range(_cell(x - radius, cell), _cell(x + radius, cell) + 1):
        for row in range(_cell(y - radius, cell), _cell(y + radius, cell) + 1):
            bucket = _bucket(column, row, len(offsets) - 1)
            for entry in range(offsets[bucket], offsets[bucket + 1]):
                number = members[entry]
                segment, foot = segments[number], _foot(segments, number, x, y)
                part = min(max(foot, 0.0), 1.0)
                east, north = (
                    segment["x"] + part * segment["dx"],
                    segment["y"] + part * segment["dy"],
                )
                squared = (east - x) ** 2 + (north - y) ** 2
                if segment["bulge"] and squared:
                    moved = min(_FORGIVEN, segment["bulge"] / np.sqrt(squared))
                    east, north = east + moved * (x - east), north + moved * (y - north)
                    squared *= (1 - moved) ** 2
                if squared > most_squared:
                    continue
                # A segment is in several cells, and only the spot's own reports it.
                if _cell(east, cell) != column or _cell(north, cell) != row:
                    continue
                if not _is_local_minimum(segments, number, foot, x, y):
                    continue
                count = min(count + 1, len(spots))
                slot = count - 1
                while slot and spots[slot - 1]["squared"] > squared:
                    spots[slot], slot = spots[slot - 1], slot - 1
                spot = spots[slot]
                spot["x"], spot["y"], spot["squared"], spot["segment"] = (
                    east,
                    north,
                    squared,
                    number,
                )
                spot["share"] = (1 - part) * segment["first"] + part * segment["last"]
                if count == len(spots):
                    most_squared = spots[count - 1]["squared"]
    return count

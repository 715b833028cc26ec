"""The area in which trips were driven, from some of their points."""

import numpy as np
import shapely
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from tadoru.arrays import Flags, Floats, Ints
from tadoru.roads.network.shapes import METRES_PER_DEGREE

NEAR_M = 2000.0  # the least margin, and the farthest that a point can be from its road

_CELL_M = 500.0  # points are rounded to this, so that millions cost no more than thousands
_BULK_SHARE, _BULK_RADII, _LEAST_RADIUS_M = 0.9, 3.0, 5000.0
_MARGIN_SHARE, _WIDEST_MARGIN_M = 0.2, 25_000.0  # of the distance across, for roundabout routes
_FARTHEST_RESORT_M = 100_000.0
_RESORT_SHARE, _RESORT_POINTS, _SURE_RESORT_SHARE = 0.002, 3, 0.02
_TRAIL_GAP_M, _TRAIL_CELLS = 2 * NEAR_M, 8


class Area:
    """The bulk of the points, with a margin; and those of the rest that are not wild.

    Those are resorts, such as an airport, which get a corridor from the middle; and trails of
    fixes, which get a band along them.
    """

    def __init__(self, points: Floats) -> None:
        middle = np.quantile(points, 0.5, axis=0, method="lower")
        self._centre = points[abs(points - middle).sum(axis=1).argmin()]
        flat = self._flattened(points)
        rounded = np.round(flat / _CELL_M)
        cells, counts = np.unique(rounded[:, 0] + 1j * rounded[:, 1], return_counts=True)
        places = _CELL_M * np.column_stack([cells.real, cells.imag])
        radius = np.quantile(np.hypot(*flat.T), _BULK_SHARE, method="nearest")
        in_bulk = np.hypot(*places.T) <= max(_BULK_RADII * radius, _LEAST_RADIUS_M)
        outlying = _outlying(places[~in_bulk], counts[~in_bulk], len(points))
        self._shape = shapely.union_all([_padded_hull(places[in_bulk]), *outlying])
        self._places = KDTree(places)
        shapely.prepare(self._shape)

    def holds(self, points: Floats) -> Flags:
        _, south, _, north = self._shape.bounds
        northing = METRES_PER_DEGREE * (points[:, 1] - self._centre[1])
        inside: Flags = (northing >= south) & (northing <= north)
        inside[inside] = shapely.contains_xy(self._shape, self._flattened(points[inside]))
        return inside

    def is_near_trips(self, points: Floats, metres: float = _CELL_M) -> Flags:
        distances, _ = self._places.query(self._flattened(points), distance_upper_bound=metres)
        near: Flags = np.isfinite(distances)
        return near

    def _flattened(self, points: Floats) -> Floats:
        longitude, latitude = self._centre
        east = ((points[:, 0] - longitude + 180) % 360 - 180) * np.cos(np.radians(latitude))
        flat: Floats = METRES_PER_DEGREE * np.column_stack([east, points[:, 1] - latitude])
        return flat


def plausible(points: Floats) -> Floats:
    """Without those that are off the globe, or at 0, 0, which is a receiver's way to say none."""
    on_globe = (abs(points[:, 0]) <= 180) & (abs(points[:, 1]) <= 90)
    is_set = on_globe & (points != 0).any(axis=1)
    kept: Floats = points[is_set if is_set.any() else on_globe]
    return kept


def _padded_hull(places: Floats) -> object:
    across = np.hypot(*np.ptp(places, axis=0))
    margin = np.clip(_MARGIN_SHARE * across, NEAR_M, _WIDEST_MARGIN_M) + _CELL_M
    return shapely.multipoints(places).convex_hull.buffer(margin, quad_segs=4)


def _outlying(places: Floats, counts: Ints, points: int) -> list[object]:
    if not len(places):
        return []
    tree = KDTree(places)
    gaps = tree.sparse_distance_matrix(tree, _TRAIL_GAP_M, output_type="coo_matrix")
    _, group = connected_components(gaps, directed=False)
    enough = max(_RESORT_SHARE * points, min(_RESORT_POINTS, _SURE_RESORT_SHARE * points))
    shapes = []
    for resort in np.flatnonzero(np.bincount(group, counts) >= enough):
        own = group == resort
        busiest = places[own][counts[own].argmax()]
        if np.hypot(*busiest) <= _FARTHEST_RESORT_M:
            shapes.append(_padded_hull(np.array([[0, 0], busiest])))
    is_busy = np.bincount(group, counts) >= max(enough, _RESORT_POINTS)
    in_trail = (is_busy | (np.bincount(group) >= _TRAIL_CELLS))[group]
    stations = shapely.points(np.unique(np.round(places[in_trail] / NEAR_M), axis=0) * NEAR_M)
    return [*shapes, *shapely.buffer(stations, 2 * NEAR_M, quad_segs=2)]

"""A smooth function at very many points, from its values at the corners of the cells they are in.

The lattice is the whole numbers, so the answer at a point does not depend on the other points.
"""

import math
from collections.abc import Callable
from itertools import product

import numpy as np

from tadoru.arrays import Flags, Floats, Ints
from tadoru.cluster import Workers
from tadoru.compiled.kernels import hot_kernel, kernel

AXES = 3

_CORNERS_AT_ONCE = 512


def interpolated(function: Callable[[Floats], Floats], points: Floats, crew: Workers) -> Floats:
    """Trilinearly. Points are (AXES, count), and values (3, count), for it and for `function`."""
    least = np.floor(points.min(axis=1)).astype(np.int64)
    is_used = np.zeros(np.floor(points.max(axis=1)).astype(np.int64) - least + 2, bool)
    _mark_cells(points, least, is_used)
    cells, values = np.argwhere(is_used), np.zeros((*is_used.shape, 3))
    for corner in product((0, 1), repeat=AXES):
        is_used[*(cells + corner).T] = True

    def fill(corners: Ints) -> None:
        values[*corners.T] = function((corners + least).T.astype(np.float64)).T

    corners = np.argwhere(is_used)
    list(crew.map(fill, np.split(corners, range(_CORNERS_AT_ONCE, len(corners), _CORNERS_AT_ONCE))))
    return _trilinear(points, least, values)


@hot_kernel
def _cell(points: Floats, least: Ints, axis: int, point: int) -> tuple[int, float]:
    whole = math.floor(points[axis, point])
    return whole - least[axis], points[axis, point] - whole


@kernel
def _mark_cells(points: Floats, least: Ints, is_used: Flags) -> None:
    for n in range(points.shape[1]):
        i, j, k = _cell(points, least, 0, n), _cell(points, least, 1, n), _cell(points, least, 2, n)
        is_used[i[0], j[0], k[0]] = True


@kernel
def _trilinear(points: Floats, least: Ints, values: Floats) -> Floats:
    found = np.empty((3, points.shape[1]), np.float32)
    for n in range(points.shape[1]):
        (i, x), (j, y) = _cell(points, least, 0, n), _cell(points, least, 1, n)
        k, z = _cell(points, least, 2, n)
        for figure in range(3):
            total = 0.0
            for a in range(2):
                for b in range(2):
                    near, far = values[i + a, j + b, k, figure], values[i + a, j + b, k + 1, figure]
                    total += (x if a else 1 - x) * (y if b else 1 - y) * (near + z * (far - near))
            found[figure, n] = total
    return found

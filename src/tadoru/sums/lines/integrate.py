"""Integrate levels out of a system, or draw them, by Cholesky's method.

Given the splits, levels have the log density -x'Ax / 2 + b'x, and A = R'R.
"""

import math

import numpy as np
from numpy.random import Generator

from tadoru.arrays import Floats
from tadoru.compiled.kernels import kernel
from tadoru.sums.lines.shortlist import NOTHING, Levels
from tadoru.sums.vectors import add_scaled, dot

_PANEL = 24  # rows that are eliminated together, so that most of the work is a matrix product


@kernel
def _columns(matrix: Floats, rows: int, first: int, end: int) -> Floats:
    """A contiguous copy of matrix[:rows, first:end]."""
    out = np.empty((rows, end - first))
    for i in range(rows):
        source, target = matrix[i, first:end], out[i]
        for j in range(len(target)):
            target[j] = source[j]
    return out


@kernel
def _equations(system: Floats, levels: Levels, power: float, first: int, end: int) -> Floats:
    """[A C b] under the likelihood to this power, where C is the system's columns first:end."""
    count = len(levels.ends)
    rows, own = np.empty((count, count + end - first + 1)), np.empty(system.shape[1])
    for i in range(count):
        own[:] = 0
        add_scaled(own, power, system[levels.ends[i]])
        if levels.befores[i] != NOTHING:
            add_scaled(own, -power, system[levels.befores[i]])
        for j in range(count):
            before = levels.befores[j]
            rows[i, j] = own[levels.ends[j]] - (own[before] if before != NOTHING else 0.0)
        for j in range(end - first):
            rows[i, count + j] = own[first + j]
        rows[i, i] += 1 / levels.variances[i]
        rows[i, -1] = own[-1] + levels.means[i] / levels.variances[i]
    return rows


@kernel
def _eliminate(rows: Floats) -> Floats:
    """Turn [A C b] into R^-T times that, in place. Only R's upper triangle is meaningful."""
    count = len(rows)
    for top in range(0, count, _PANEL):
        bottom = min(top + _PANEL, count)
        if top:
            done = np.dot(_columns(rows, top, top, bottom).T, rows[:top])
            add_scaled(rows[top:bottom].reshape(-1), -1.0, done.reshape(-1))
        for i in range(top, bottom):
            row = rows[i, i:]
            for above in range(top, i):
                add_scaled(row, -rows[above, i], rows[above, i:])
            scale = 1 / math.sqrt(row[0])
            for j in range(len(row)):
                row[j] *= scale
    return rows


@kernel
def integrated(system: Floats, levels: Levels, first: int, end: int) -> Floats:
    """The system of the rows from `first` up to `end`, once these levels are integrated out."""
    rows = _eliminate(_equations(system, levels, 1.0, first, end))
    count, kept = len(rows), end - first
    coupling = _columns(rows, count, count, count + kept)
    out: Floats = np.dot(coupling.T, _columns(rows, count, count, count + kept + 1))
    for i in range(kept):
        source, target = system[first + i, first:end], out[i]
        for j in range(kept):
            target[j] = source[j] - target[j]
        target[kept] = system[first + i, -1] - target[kept]
    return out


@kernel
def log_evidence(system: Floats, levels: Levels, power: float) -> float:
    """-log|A| / 2 + b'A^-1 b / 2: all of the log marginal likelihood that `power` affects."""
    rows, total = _eliminate(_equations(system, levels, power, 0, 0)), 0.0
    for i in range(len(rows)):
        total += 0.5 * rows[i, -1] ** 2 - math.log(rows[i, i])
    return total


@kernel
def draw_jointly(rng: Generator, system: Floats, levels: Levels) -> Floats:
    """From N(A^-1 b, A^-1)."""
    rows, values = _eliminate(_equations(system, levels, 1.0, 0, 0)), np.empty(len(levels.ends))
    for i in range(len(values) - 1, -1, -1):
        later = dot(values[i + 1 :], rows[i, i + 1 :])
        values[i] = (rows[i, -1] + rng.standard_normal() - later) / rows[i, i]
    return values


@kernel
def covariance_root(system: Floats, levels: Levels) -> tuple[Floats, Floats]:
    """Y = R^-T, so that A^-1 = Y'Y; and Yb."""
    count = len(levels.ends)
    rows = _equations(system, levels, 1.0, 0, count)
    for i in range(count):
        rows[i, count:-1] = 0
        rows[i, count + i] = 1
    return _columns(_eliminate(rows), count, count, 2 * count), rows[:, -1].copy()

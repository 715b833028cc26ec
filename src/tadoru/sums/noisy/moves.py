"""One way to move a position on, whichever method suits the posterior."""

import math
from typing import NamedTuple

import numba
import numpy as np
from numpy.random import Generator

from tadoru.arrays import NO_ROWS, Floats, Rows
from tadoru.compiled.kernels import hot_kernel, kernel
from tadoru.sums.factors import HIGH, LOW
from tadoru.sums.noisy.blocks import Blocks, build_blocks
from tadoru.sums.noisy.direct import SCRATCH_VECTORS, draw_by_root, solve, triangular
from tadoru.sums.noisy.fit import Fit
from tadoru.sums.noisy.sweep import sweep
from tadoru.sums.noisy.terms import Terms

BY_SWEEPS, BY_ROOT, BY_SOLVING = range(3)

_INTS, _VECTOR, _MATRIX = np.empty(0, np.int64), np.empty(0), np.empty((0, 0))


class Mover(NamedTuple):
    method: int
    sums: Rows
    factors: Floats
    blocks: Blocks = Blocks(_INTS, _INTS, _INTS, _MATRIX, _VECTOR)
    means: Floats = _VECTOR
    lower: Floats = _MATRIX


MOVER_TYPE = numba.typeof(Mover(BY_SWEEPS, NO_ROWS, _MATRIX))


def choose_mover(terms: Terms, fit: Fit | None, normal: bool) -> Mover:
    if not normal:
        blocks = build_blocks(terms, fit.root if fit else None)
        return Mover(BY_SWEEPS, terms.sums, terms.factors, blocks)
    if fit is None:
        return Mover(BY_SOLVING, terms.sums, terms.factors)
    direct = Mover(BY_ROOT, terms.sums, terms.factors)
    return direct._replace(means=fit.means.copy(), lower=triangular(fit.root))


def scratch_size(mover: Mover, unknowns: int) -> int:
    return 2 * len(mover.factors) if mover.method == BY_SWEEPS else SCRATCH_VECTORS * unknowns


@hot_kernel
def move(rng: Generator, mover: Mover, position: Floats, sweeps: int, scratch: Floats) -> float:
    """Make these sweeps, or else one direct draw. Returns the summed squared steps, in sds."""
    if mover.method == BY_ROOT:
        draw_by_root(rng, mover.means, mover.lower, position, scratch)
    elif mover.method == BY_SOLVING:
        solve(rng, mover.sums, mover.factors, 1.0, position, scratch)
    else:
        jumps = sweep(rng, mover.sums, mover.factors, mover.blocks, position, sweeps, scratch)
        for i in range(len(position)):  # rounding must not take a draw past its prior's bounds
            position[i] = min(max(position[i], mover.factors[i, LOW]), mover.factors[i, HIGH])
        return jumps
    return math.inf


@kernel
def fill(
    rng: Generator, mover: Mover, position: Floats, sweeps: int, scratch: Floats, out: Floats
) -> float:
    """Move once for each row of `out`, and write the positions there."""
    jumps = 0.0
    for draw in range(len(out)):
        jumps += move(rng, mover, position, sweeps, scratch)
        for i in range(len(position)):
            out[draw, i] = position[i]
    return jumps


@kernel
def normal_means(rng: Generator, terms: Terms, start: Floats) -> Floats:
    means = start.copy()
    solve(rng, terms.sums, terms.factors, 0.0, means, np.empty(SCRATCH_VECTORS * len(start)))
    return means

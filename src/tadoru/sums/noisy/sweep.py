"""Gibbs sampling along each direction of each block in turn.

Along a line, the terms multiply to a normal, exponential or uniform density on an interval, which
is drawn from exactly. Relative noise adds factors 1 / sum, for which Metropolis then corrects.
"""

import math

import numpy as np
from numpy.random import Generator

from tadoru.arrays import Floats, Rows
from tadoru.compiled.kernels import hot_kernel
from tadoru.mcmc.draws import draw_log_quadratic
from tadoru.sums.factors import HIGH, LOW, PRECISION, RELATIVE, SHIFT
from tadoru.sums.noisy.blocks import (
    BOUNDED,
    BOUNDED_AND_RELATIVE,
    KINDS,
    SMOOTH_AND_BOUNDED,
    Blocks,
)
from tadoru.sums.vectors import add_scaled, row_dot

_SCALE_STRIDE = 2.0
_LEAST_RATE = 1e-200  # so that a sum which does not move needs no branch of its own


@hot_kernel
def _chord(values: Floats, rates: Floats, low: Floats, high: Floats) -> tuple[float, float]:
    """How far back and forth the bounds allow."""
    # Floats that are not negative sort as their bits do, and only a minimum of integers vectorises.
    back = forth = np.float64(np.inf).view(np.int64)
    for i in range(len(rates)):
        pace = 1 / (abs(rates[i]) + _LEAST_RATE)
        down = np.float64((values[i] - low[i]) * pace).view(np.int64)
        up = np.float64((high[i] - values[i]) * pace).view(np.int64)
        back, forth = (
            min(back, down if rates[i] > 0 else up),
            min(forth, up if rates[i] > 0 else down),
        )
    # Rounding may have left a sum just outside. It is then only let back in.
    back, forth = max(back, np.int64(0)), max(forth, np.int64(0))
    return -np.int64(back).view(np.float64), np.int64(forth).view(np.float64)


@hot_kernel
def _bend(values: Floats, rates: Floats, precisions: Floats, shifts: Floats) -> tuple[float, float]:
    """The precision and shift along the line."""
    precision = shift = 0.0
    for i in range(len(rates)):
        precision += precisions[i] * rates[i] ** 2
        shift += (shifts[i] - precisions[i] * values[i]) * rates[i]
    return precision, shift


@hot_kernel
def _growth(values: Floats, rates: Floats, step: float) -> float:
    """By what factor a step would change the product of these sums."""
    growth = 1.0
    for i in range(len(rates)):
        growth *= 1 + step * rates[i] / values[i]
    return growth


@hot_kernel
def _sweep_block(
    rng: Generator, blocks: Blocks, block: int, rates: Floats, values: Floats
) -> float:
    starts, factors, jumps = blocks.starts[block * KINDS :], blocks.factors, 0.0
    first, end = starts[0], starts[KINDS]
    bounded, rough = starts[SMOOTH_AND_BOUNDED] - first, starts[BOUNDED] - first
    relative = starts[BOUNDED_AND_RELATIVE] - first
    low, high = factors[LOW, first + bounded : end], factors[HIGH, first + bounded : end]
    precisions, shifts = factors[PRECISION, first:end], factors[SHIFT, first:end]
    for direction in range(blocks.sizes[block]):
        along = rates[direction * len(values) : (direction + 1) * len(values)]
        back, forth = _chord(values[bounded:], along[bounded:], low, high)
        precision, shift = _bend(values, along[:rough], precisions, shifts)
        step = draw_log_quadratic(rng, precision, shift, back, forth)
        growth = _growth(values[relative:], along[relative:], step)
        if abs(step) < np.inf and (growth <= 1 or growth * rng.random() < 1):
            add_scaled(values, step, along)
            jumps += step * step
    return jumps


@hot_kernel
def _rescale(rng: Generator, factors: Floats, values: Floats, unknowns: int) -> None:
    """Try multiplying every unknown by one number, of which comparisons say nothing."""
    log_scale = _SCALE_STRIDE * rng.standard_normal() / math.sqrt(unknowns)
    scale, log_ratio = math.exp(log_scale), unknowns * log_scale
    for term in range(len(factors) - 1, -1, -1):  # an observation is likelier to refuse
        factor, old, new = factors[term], values[term], scale * values[term]
        if not factor[LOW] <= new <= factor[HIGH]:
            return
        log_ratio += (new - old) * (factor[SHIFT] - factor[PRECISION] * (new + old) / 2)
        log_ratio -= factor[RELATIVE] * log_scale
    if log_ratio + rng.standard_exponential() > 0:
        for term in range(len(factors)):
            values[term] *= scale


@hot_kernel
def sweep(
    rng: Generator,
    sums: Rows,
    factors: Floats,
    blocks: Blocks,
    position: Floats,
    sweeps: int,
    scratch: Floats,
) -> float:
    """Move `position`, and return the summed squared steps, which are in rough sds.

    `scratch` has two entries for each term.
    """
    count, jumps = len(sums.offsets) - 1, 0.0
    for term in range(count):
        scratch[term] = row_dot(sums, term, position)
    for _ in range(sweeps):
        _rescale(rng, factors, scratch, len(position))
        used = 0
        for block in range(len(blocks.sizes)):
            terms = blocks.terms[blocks.starts[block * KINDS] : blocks.starts[(block + 1) * KINDS]]
            values = scratch[count : count + len(terms)]
            for slot in range(len(terms)):
                values[slot] = scratch[np.uint64(terms[slot])]
            jumps += _sweep_block(rng, blocks, block, blocks.rates[used:], values)
            for slot in range(len(terms)):
                scratch[np.uint64(terms[slot])] = values[slot]
            used += blocks.sizes[block] * len(terms)
    for unknown in range(len(position)):
        position[unknown] = scratch[unknown]
    return jumps

"""Gibbs sampling along each direction of each block in turn.

Along a line, the terms multiply to a normal, exponential or uniform density on an interval, which
is drawn from exactly. Relative noise adds factors 1 / sum, for which Metropolis then corrects.
"""

import math

import numpy as np
from numpy.random import Generator

from tadoru.arrays import Floats, Rows
from tadoru.compiled.kernels import hot_kernel, kernel
from tadoru.mcmc.draws import draw_log_quadratic
from tadoru.mcmc.metropolis import metropolis_accepts
from tadoru.sums.factors import HIGH, LOW, PRECISION, RELATIVE, SHIFT
from tadoru.sums.noisy.blocks import (
    BOUNDED,
    BOUNDED_AND_RELATIVE,
    KINDS,
    SMOOTH_AND_BOUNDED,
    Blocks,
)
from tadoru.sums.noisy.blur import Blurred, draw_noise
from tadoru.sums.vectors import add_scaled, row_dot

_LOG_SCALE_STEP = 2.0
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
def _quadratic(
    values: Floats, rates: Floats, precisions: Floats, shifts: Floats
) -> tuple[float, float]:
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
def _sweep_block(rng: Generator, blocks: Blocks, block: int, rates: Floats, values: Floats) -> None:
    starts, factors = blocks.starts[block * KINDS :], blocks.factors
    first, end = starts[0], starts[KINDS]
    bounded, rough = starts[SMOOTH_AND_BOUNDED] - first, starts[BOUNDED] - first
    relative = starts[BOUNDED_AND_RELATIVE] - first
    low, high = factors[LOW, first + bounded : end], factors[HIGH, first + bounded : end]
    precisions, shifts = factors[PRECISION, first:end], factors[SHIFT, first:end]
    for direction in range(blocks.sizes[block]):
        along = rates[direction * len(values) : (direction + 1) * len(values)]
        back, forth = _chord(values[bounded:], along[bounded:], low, high)
        precision, shift = _quadratic(values, along[:rough], precisions, shifts)
        step = draw_log_quadratic(rng, precision, shift, back, forth)
        growth = _growth(values[relative:], along[relative:], step)
        if abs(step) < np.inf and (growth <= 1 or metropolis_accepts(rng, -math.log(growth))):
            add_scaled(values, step, along)


@hot_kernel
def _rescale(rng: Generator, factors: Floats, values: Floats, unknowns: int) -> None:
    """Try multiplying every unknown by one number, of which comparisons say nothing."""
    log_scale = _LOG_SCALE_STEP * rng.standard_normal() / math.sqrt(unknowns)
    scale, log_ratio = math.exp(log_scale), unknowns * log_scale
    for term in range(len(factors) - 1, -1, -1):  # an observation is likelier to refuse
        factor, old, new = factors[term], values[term], scale * values[term]
        if not factor[LOW] <= new <= factor[HIGH]:
            return
        log_ratio += (new - old) * (factor[SHIFT] - factor[PRECISION] * (new + old) / 2)
        log_ratio -= factor[RELATIVE] * log_scale
    if metropolis_accepts(rng, log_ratio):
        for term in range(len(factors)):
            values[term] *= scale


@hot_kernel
def _sweep(rng: Generator, blocks: Blocks, values: Floats, spare: Floats) -> None:
    """`values` has every term's sum, and so begins with the unknowns."""
    used = 0
    for block in range(len(blocks.sizes)):
        terms = blocks.terms[blocks.starts[block * KINDS] : blocks.starts[(block + 1) * KINDS]]
        own = spare[: len(terms)]
        for slot in range(len(terms)):
            own[slot] = values[np.uint64(terms[slot])]
        _sweep_block(rng, blocks, block, blocks.rates[used:], own)
        for slot in range(len(terms)):
            values[np.uint64(terms[slot])] = own[slot]
        used += blocks.sizes[block] * len(terms)


@hot_kernel
def _write_slots(factors: Floats, blocks: Blocks) -> None:
    for slot in range(len(blocks.terms)):
        for column in range(len(blocks.factors)):
            blocks.factors[column, slot] = factors[blocks.terms[slot], column]


@kernel
def sweep(
    rng: Generator,
    sums: Rows,
    factors: Floats,
    blocks: Blocks,
    blurred: Blurred,
    position: Floats,
    thin: int,
    out: Floats,
) -> None:
    """Make `thin` sweeps for each row of `out`, and write the position there."""
    values, spare = np.empty(len(factors)), np.empty(len(factors))
    given = factors  # the noise of the blurred terms
    if len(blurred.terms):  # other chains share the originals
        given, by_slot = factors.copy(), blocks.factors.copy()
        blocks = Blocks(blocks.starts, blocks.sizes, blocks.terms, by_slot, blocks.rates)
    for draw in range(len(out)):
        for _ in range(thin):
            for term in range(len(factors)):
                values[term] = row_dot(sums, term, position)
            if len(blurred.terms):
                draw_noise(rng, blurred, factors, values, given)
                _write_slots(given, blocks)
            _rescale(rng, given, values, len(position))
            _sweep(rng, blocks, values, spare)
            for i in range(len(position)):  # rounding must not take one past its prior's bounds
                position[i] = out[draw, i] = min(max(values[i], factors[i, LOW]), factors[i, HIGH])

"""Choose the directions that a sweep moves along.

Unknowns are grouped in blocks, and a block's directions are the columns of a square root of its
covariance. Along those, a thin ridge is as wide as it is long. A small model is one block. In a
large one, the tightest sums gather their unknowns into blocks small enough that a sweep's cost
stays in proportion to the non-zero weights.
"""

from typing import NamedTuple

import numpy as np

from tadoru.arrays import Floats, Ints
from tadoru.compiled.kernels import hot_kernel, kernel
from tadoru.sums.factors import BLUR, HIGH, LOW, PRECISION, RELATIVE, SHIFT
from tadoru.sums.noisy.fit import sharpen
from tadoru.sums.noisy.terms import Terms, is_bounded, prior_variance
from tadoru.sums.vectors import add_scaled

_LARGEST_BLOCK = 12
_TIGHT = 10.0  # a sum's precision, times its prior variance
_MOST_RATES = 2**26  # for one block of everything: 512 MiB

# A block's terms are sorted by kind, so that each loop over them has no branch.
SMOOTH, SMOOTH_AND_BOUNDED, BOUNDED, BOUNDED_AND_RELATIVE, KINDS = range(5)


class Blocks(NamedTuple):
    """A *slot* is one term's place in one block."""

    starts: Ints  # (blocks * KINDS + 1,): the first slot of each kind in each block
    sizes: Ints  # (blocks,): unknowns, and so directions
    terms: Ints  # (slots,)
    factors: Floats  # (4, slots): precision, shift, low and high
    rates: Floats  # for each block, (directions, slots): how fast each sum changes; flattened


@hot_kernel
def _kind(factor: Floats) -> int:
    if factor[PRECISION] or factor[SHIFT] or factor[BLUR]:
        return SMOOTH_AND_BOUNDED if is_bounded(factor) else SMOOTH
    return BOUNDED_AND_RELATIVE if factor[RELATIVE] else BOUNDED


@hot_kernel
def _rough_precision(factor: Floats) -> float:
    variance = (factor[HIGH] - factor[LOW]) ** 2 / 12 + factor[BLUR] ** 2
    return float(factor[PRECISION] + 1 / variance)


@kernel
def _tightness(terms: Terms) -> Floats:
    tightness = np.empty(len(terms.factors))
    for term in range(len(tightness)):
        tightness[term] = _rough_precision(terms.factors[term]) * prior_variance(terms, term)
    return tightness


@kernel
def _gather(terms: Terms, in_order: Ints) -> Ints:
    """Label each unknown with its block, joining those of each term in turn as far as they fit."""
    count, sums = len(terms.prior_sds), terms.sums
    leader, follower, sizes = np.arange(count), np.arange(count), np.ones(count, np.int64)
    for term in in_order:
        for k in range(sums.offsets[term] + 1, sums.offsets[term + 1]):
            one, other = leader[sums.columns[k - 1]], leader[sums.columns[k]]
            if one != other and sizes[one] + sizes[other] <= _LARGEST_BLOCK:
                member = other
                for _ in range(sizes[other]):  # a block's members form a ring
                    leader[member], member = one, follower[member]
                follower[one], follower[other] = follower[other], follower[one]
                sizes[one] += sizes[other]
    return leader


@kernel
def _lay_out(terms: Terms, block_of: Ints, sizes: Ints) -> tuple[Ints, Ints]:
    """`Blocks.starts` and `Blocks.terms`: count the slots, and then fill them."""
    starts, slots, sums = np.zeros(len(sizes) * KINDS + 2, np.int64), block_of, terms.sums
    for filling in (False, True):
        latest = np.full(len(sizes), -1)
        for term in range(len(terms.factors)):
            for k in range(sums.offsets[term], sums.offsets[term + 1]):
                block = block_of[sums.columns[k]]
                if latest[block] != term:
                    latest[block], group = term, block * KINDS + _kind(terms.factors[term])
                    if filling:
                        slots[starts[group + 1]] = term
                    starts[group + 2 - filling] += 1
        if not filling:
            for group in range(1, len(starts)):
                starts[group] += starts[group - 1]
            slots = np.empty(starts[-1], np.int64)
    return starts[:-1], slots


@kernel
def _weights_by_slot(terms: Terms, blocks: Blocks, block_of: Ints, places: Ints) -> None:
    """Fill `rates` with each block's weights, as (slots, unknowns)."""
    sums, starts, used = terms.sums, blocks.starts, 0
    bases, cursors = np.empty(len(blocks.sizes), np.int64), starts.copy()
    for block, size in enumerate(blocks.sizes):
        bases[block] = used - starts[block * KINDS] * size
        used += size * (starts[(block + 1) * KINDS] - starts[block * KINDS])
    for term in range(len(terms.factors)):
        kind = _kind(terms.factors[term])
        for k in range(sums.offsets[term], sums.offsets[term + 1]):
            block = block_of[sums.columns[k]]
            group = block * KINDS + kind
            cursors[group] += blocks.terms[cursors[group]] != term
            place = bases[block] + cursors[group] * blocks.sizes[block] + places[sums.columns[k]]
            blocks.rates[place] = sums.weights[k]


@hot_kernel
def _write_loadings(weights: Floats, root: Floats, out: Floats) -> None:
    out[:] = 0
    for i in range(len(weights)):
        if weights[i] != 0:
            add_scaled(out, weights[i], root[i])


@kernel
def _rough_root(terms: Terms, members: Ints, weights: Floats) -> Floats:
    """Of a block's covariance given the other blocks, with each window taken for a normal."""
    size = weights.shape[1]
    root, loadings, unused = np.zeros((size, size)), np.empty(size), np.zeros(size)
    for slot, term in enumerate(members):
        for i in range(size if term < len(terms.prior_sds) else 0):
            root[i, i] += weights[slot, i] * terms.prior_sds[term]
    for slot, term in enumerate(members):
        if term >= len(terms.prior_sds):
            _write_loadings(weights[slot], root, loadings)
            sharpen(root, loadings, _rough_precision(terms.factors[term]), unused, 0.0)
    return root


@kernel
def _turn_to_rates(terms: Terms, blocks: Blocks, whole_root: Floats) -> None:
    used = 0
    for block, size in enumerate(blocks.sizes):
        members = blocks.terms[blocks.starts[block * KINDS] : blocks.starts[(block + 1) * KINDS]]
        rates, used = blocks.rates[used : used + size * len(members)], used + size * len(members)
        weights, loadings = rates.copy().reshape(len(members), size), np.empty(size)
        root = whole_root if len(whole_root) else _rough_root(terms, members, weights)
        for slot in range(len(members)):
            _write_loadings(weights[slot], root, loadings)
            for direction in range(size):
                rates[direction * len(members) + slot] = loadings[direction]


def build_blocks(terms: Terms, root: Floats | None) -> Blocks:
    """One block, if there is a root of the whole covariance and room to use it."""
    count = len(terms.prior_sds)
    if root is not None and count * len(terms.factors) <= _MOST_RATES:
        block_of, sizes, places = np.zeros(count, np.int64), np.array([count]), np.arange(count)
    else:
        tightness, root = _tightness(terms), np.empty((0, 0))
        order = np.argsort(-tightness, kind="stable")[: np.count_nonzero(tightness > _TIGHT)]
        _, block_of, sizes = np.unique(
            _gather(terms, order), return_inverse=True, return_counts=True
        )
        firsts, places = np.repeat(np.cumsum(sizes) - sizes, sizes), np.empty(count, np.int64)
        places[np.argsort(block_of, kind="stable")] = np.arange(count) - firsts
    starts, slots = _lay_out(terms, block_of, sizes)
    factors = np.ascontiguousarray(terms.factors[slots, :RELATIVE].T)
    rates = np.zeros(sizes @ (starts[KINDS::KINDS] - starts[:-1:KINDS]))
    blocks = Blocks(starts, sizes, slots, factors, rates)
    _weights_by_slot(terms, blocks, block_of, places)
    _turn_to_rates(terms, blocks, root)
    return blocks

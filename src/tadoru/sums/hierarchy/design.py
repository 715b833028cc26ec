"""Index the data as the sampler reads it: level by level."""

from itertools import permutations
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from tadoru.arrays import Floats, Ints, Rows
from tadoru.sums.hierarchy.model import NO_LEVEL, SECOND_PART, WHOLE_TOTAL, Factor, Sums
from tadoru.sums.hierarchy.noise import noise_directions

_UNWEIGHTED = np.empty(0, np.float32)


class Design(NamedTuple):
    """Its Rows, most of what a sweep reads, are compact and unsigned. Only `uses` has weights."""

    log_totals: Floats
    traits: Floats
    log_typical: float
    noise_directions: Floats
    base: Floats
    two_parts: bool
    uses: Rows  # for each item, the totals that it is in
    first_item: Ints  # for each block
    local_levels: Rows  # for each block
    factor_of: Ints  # for each level
    first_level: Ints  # for each factor, as are the next five
    local: Ints
    target: Ints
    prior_sd: Floats
    learnt: Ints
    every: Ints
    members: Rows  # for each level, its items; none if it acts on whole totals
    reach: Rows  # for each level, the totals that it affects; none if it is local
    raised: Rows  # for each trade, the levels that go up
    lowered: Rows  # and those that go down as much, so that no total changes


def build_design(
    factors: list[Factor], sums: Sums, totals: Floats, typical: float
) -> tuple[Design, Ints]:
    """The design, and the key of each of its levels."""
    offsets, items, weights = sums.rows
    shape = len(totals), len(sums.base)
    uses = sparse.csr_array((weights.astype(np.float32), items, offsets), shape).T.tocsr()
    uses.sum_duplicates()
    is_used = sparse.csr_array((np.ones(uses.nnz, bool), uses.indices, uses.indptr), uses.shape)
    keys, levels = zip(*map(_number_levels, sums.keys), strict=True)
    first_level = np.cumsum([0, *map(len, keys)])
    first_item = np.flatnonzero(np.diff(sums.blocks, prepend=-1, append=-1))
    block = np.repeat(np.arange(len(first_item) - 1), np.diff(first_item))
    if (_grouped(block, len(first_item) - 1) @ is_used).nnz < uses.nnz:
        raise ValueError("a total has two items of one block")
    members, reach, homes = [], [], []
    for factor, level, named in zip(factors, levels, keys, strict=True):
        grouped = _grouped(level, len(named))
        on_totals = factor.target == WHOLE_TOTAL
        home = None if on_totals else _home_blocks(grouped, block)
        homes.append(np.full(len(named), NO_LEVEL) if home is None else home)
        members.append(_compact(grouped[:, :0] if on_totals else grouped))
        if home is not None:
            reach.append(_compact(grouped[:, :0]))
        else:
            reach.append(_compact(grouped if on_totals else (grouped @ is_used).tocsc().tocsr()))
    two_parts = any(factor.target == SECOND_PART for factor in factors)
    raised, lowered = _trades(factors, levels, first_level, 1 + two_parts)
    design = Design(
        log_totals=np.log(totals),
        traits=np.ascontiguousarray(sums.traits.T, np.float64),
        log_typical=float(np.log(typical)),
        noise_directions=noise_directions(np.log(totals / typical), sums.traits.T),
        base=np.array(sums.base.T, np.float64, order="C"),
        two_parts=two_parts,
        uses=_compact(uses)._replace(weights=uses.data),
        first_item=first_item.astype(np.uint64),
        local_levels=_compact(_grouped(np.concatenate(homes), len(first_item) - 1)),
        factor_of=np.repeat(np.arange(len(factors), dtype=np.uint8), np.diff(first_level)),
        first_level=first_level,
        local=np.array([NO_LEVEL not in home for home in homes], np.int64),
        target=np.array([factor.target for factor in factors]),
        prior_sd=np.array([factor.sd for factor in factors], np.float64),
        learnt=np.array([factor.learnt for factor in factors], np.int64),
        every=np.array([factor.every for factor in factors]),
        members=_joined(members),
        reach=_joined(reach),
        raised=raised,
        lowered=lowered,
    )
    return design, np.concatenate(keys)


def _number_levels(keys: Ints) -> tuple[Ints, Ints]:
    """The distinct keys, and each member's place among them."""
    distinct, levels = np.unique(np.append(keys, NO_LEVEL), return_inverse=True)
    return distinct[1:], levels[:-1] - 1


def _grouped(levels: Ints, count: int) -> Any:
    """A sparse matrix with a row for each level, and a column for each member."""
    members = np.flatnonzero(levels != NO_LEVEL)
    marks = np.ones(len(members), bool)
    return sparse.csr_array((marks, (levels[members], members)), (count, len(levels)))


def _home_blocks(grouped: Any, block: Ints) -> Ints | None:
    """The block of each level, if none spans two."""
    first, last = grouped.indices[grouped.indptr[:-1]], grouped.indices[grouped.indptr[1:] - 1]
    return block[first] if np.array_equal(block[first], block[last]) else None


def _compact(matrix: Any, shift: int = 0) -> Rows:
    return Rows(
        matrix.indptr.astype(np.uint64), (matrix.indices + shift).astype(np.uint32), _UNWEIGHTED
    )


def _joined(parts: list[Rows]) -> Rows:
    sizes = np.concatenate([np.zeros(1, np.uint64), *(np.diff(part.offsets) for part in parts)])
    columns = np.concatenate([np.zeros(0, np.uint32), *(part.columns for part in parts)])
    return Rows(np.cumsum(sizes), columns, _UNWEIGHTED)


def _parents(coarse: Ints, fine: Ints, count: int) -> Ints | None:
    """Each fine level's coarse one, if every coarse level is exactly a union of fine ones."""
    parent = np.full(count + 1, NO_LEVEL)
    parent[fine] = coarse
    parent[NO_LEVEL] = NO_LEVEL
    return parent[:-1] if np.array_equal(parent[fine], coarse) else None


def _trades(
    factors: list[Factor], levels: tuple[Ints, ...], first: Ints, parts: int
) -> tuple[Rows, Rows]:
    """The directions that the data cannot see, along which one effect at a time would crawl."""
    counts = np.diff(first)
    nested = {}
    for a, b in permutations(range(len(factors)), 2):
        if factors[a].target == factors[b].target and (0, 0) < (counts[a], a) < (counts[b], b):
            parent = _parents(levels[a], levels[b], counts[b])
            if parent is not None:
                nested[a, b] = parent
    raised, lowered = [], []
    for (a, b), parent in nested.items():
        if not any((a, between) in nested and (between, b) in nested for between, _ in nested):
            raised.append(_compact(_grouped(np.arange(counts[a]), counts[a]), first[a]))
            lowered.append(_compact(_grouped(parent, counts[a]), first[b]))

    for f, factor in enumerate(factors):  # one on all the totals trades with the overall sizes
        if factor.target == WHOLE_TOTAL and NO_LEVEL not in levels[f]:
            raised.append(_compact(_grouped(np.zeros(counts[f], np.int64), 1), first[f]))
            lowered.append(_compact(_grouped(np.zeros(parts, np.int64), 1)))
    return _joined(raised), _joined(lowered)

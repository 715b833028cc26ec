"""Index the data as the sampler reads it: item by item, and level by level."""

from itertools import permutations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from tadoru.arrays import Floats, Ints, Rows, offsets_of
from tadoru.sums.hierarchy.model import (
    EVERY_TERM,
    INTERCEPT,
    NO_LEVEL,
    ON_ITEMS,
    ON_TOTALS,
    OWN,
    SLOPE,
    Factor,
    Sums,
)

_UNWEIGHTED = np.empty(0, np.float32)


class Layout(NamedTuple):
    """Items are numbered term after term, and item j's own effect is level j."""

    first_item: Ints  # (terms + 1,)
    first_level: Ints  # (factors + 1,)
    kinds: Ints  # (factors,)
    terms: Ints  # (factors,)
    factor_of: Ints  # (levels,)


class Design(NamedTuple):
    """Its Rows, most of what a sweep reads, are compact and unsigned."""

    totals: Floats
    offsets: Floats  # (coefficients, totals)
    base: Floats  # (items,)
    covariate: Floats  # (items,)
    layout: Layout
    uses: Rows  # for each item, the totals that it is in
    members: Rows  # for each level, its items or totals; none for an item's own
    # Pairs of rows: levels that go up, and levels that go down as much, so that no total changes.
    null_moves: Rows


def build_design(factors: list[Factor], sums: Sums, totals: Floats) -> tuple[Design, Ints]:
    """The design, and the key of each of its levels. Each term's own keys must rise."""
    if not all(len(term.base) for term in sums.terms):
        raise ValueError("a term has no items")  # and so no intercept, which the kernels assume
    keys, levels = zip(*map(_number_levels, sums.keys), strict=True)
    first_level, first_item = (
        offsets_of(np.array([len(each) for each in parts]))
        for parts in (keys, [term.base for term in sums.terms])
    )
    members = [
        compact(
            grouped(level, len(named))[:, : 0 if factor.kind == OWN else None],
            _first_member(factor, first_item),
        )
        for factor, level, named in zip(factors, levels, keys, strict=True)
    ]
    layout = Layout(
        first_item,
        first_level,
        np.array([factor.kind for factor in factors]),
        np.array([factor.term for factor in factors]),
        np.repeat(np.arange(len(factors), dtype=np.uint8), np.diff(first_level)),
    )
    design = Design(
        totals.astype(np.float32),
        np.ascontiguousarray(sums.offsets, np.float32),
        np.concatenate([term.base for term in sums.terms], dtype=np.float32),
        np.concatenate([term.covariate for term in sums.terms], dtype=np.float32),
        layout,
        joined([weighted(uses_of(term.rows, len(term.base))) for term in sums.terms]),
        joined(members),
        _null_moves(factors, levels, first_level),
    )
    return design, np.concatenate(keys)


def _first_member(factor: Factor, first_item: Ints) -> int:
    return 0 if factor.kind == ON_TOTALS else int(first_item[factor.term])


def as_matrix(rows: Rows, columns: int) -> Any:
    offsets, places, weights = rows
    return sparse.csr_array(
        (weights, places.view(f"i{places.itemsize}"), offsets.astype(np.int64)),
        (len(offsets) - 1, columns),
    )


def weighted(matrix: Any, shift: int = 0) -> Rows:
    return compact(matrix, shift)._replace(weights=matrix.data.astype(np.float32))


def uses_of(rows: Rows, items: int) -> Any:
    """A sparse matrix with a row for each item, of its whole weight in each total."""
    uses = as_matrix(rows, items).T.tocsr()
    uses.sum_duplicates()
    return uses


def items_used(rows: Rows) -> tuple[Ints, Any]:
    """The items that some total has, and `uses_of` those alone."""
    items, columns = np.unique_inverse(rows.columns)
    return items, uses_of(rows._replace(columns=columns), len(items))


def _number_levels(keys: Ints) -> tuple[Ints, Ints]:
    """The distinct keys, and each member's place among them."""
    levels, distinct = pd.factorize(np.append(keys, NO_LEVEL), sort=True)
    return distinct[1:], levels[:-1] - 1


def grouped(levels: Ints, count: int) -> Any:
    """A sparse matrix with a row for each level, and a column for each member."""
    members = np.flatnonzero(levels != NO_LEVEL)
    marks = np.ones(len(members), bool)
    return sparse.csr_array((marks, (levels[members], members)), (count, len(levels)))


def compact(matrix: Any, shift: int = 0) -> Rows:
    columns = (matrix.indices + shift).astype(np.uint32)
    return Rows(matrix.indptr.astype(np.uint64), columns, _UNWEIGHTED)


def joined(parts: list[Rows]) -> Rows:
    sizes = np.concatenate([np.zeros(1, np.uint64), *(np.diff(part.offsets) for part in parts)])
    columns = np.concatenate([np.zeros(0, np.uint32), *(part.columns for part in parts)])
    weights = np.concatenate([_UNWEIGHTED, *(part.weights for part in parts)])
    return Rows(np.cumsum(sizes), columns, weights)


def _parents(coarse: Ints, fine: Ints, count: int) -> Ints | None:
    """Each fine level's coarse one, if every coarse level is exactly a union of fine ones."""
    parent = np.full(count + 1, NO_LEVEL)
    parent[fine] = coarse
    parent[NO_LEVEL] = NO_LEVEL
    return parent[:-1] if np.array_equal(parent[fine], coarse) else None


def _null_moves(factors: list[Factor], levels: tuple[Ints, ...], first: Ints) -> Rows:
    """The directions that the data cannot see, along which one effect at a time would crawl."""
    counts, moves = np.diff(first), []

    def add(up: Any, down: Any, first_up: int, first_down: int) -> None:
        raised, lowered = (
            sparse.csr_array(
                (side.data, side.indices + shift, side.indptr), (side.shape[0], first[-1])
            )
            for side, shift in ((up, first_up), (down, first_down))
        )
        in_turn = np.arange(2 * up.shape[0]).reshape(2, -1).T.ravel()
        moves.append(compact(sparse.vstack([raised, lowered], format="csr")[in_turn]))

    def everything(count: int) -> Any:
        return grouped(np.zeros(count, np.int64), 1)

    def subject(factor: Factor) -> tuple[int, int]:
        return factor.kind if factor.kind in (SLOPE, ON_TOTALS) else ON_ITEMS, factor.term

    for a, b in permutations(range(len(factors)), 2):
        is_coarser = (0, 0) < (counts[a], -a) < (counts[b], -b)
        if is_coarser and subject(factors[a]) == subject(factors[b]):
            parent = _parents(levels[a], levels[b], counts[b])
            if parent is not None:
                add(
                    grouped(np.arange(counts[a]), counts[a]),
                    grouped(parent, counts[a]),
                    first[a],
                    first[b],
                )
    intercepts = [first[f] for f, factor in enumerate(factors) if factor.kind == INTERCEPT]
    for f, factor in enumerate(factors):  # one on all the totals moves against the intercepts
        if factor.kind == ON_TOTALS and NO_LEVEL not in levels[f]:
            scaled = len(intercepts) if factor.term == EVERY_TERM else 1
            add(
                everything(counts[f]), everything(scaled), first[f], intercepts[max(factor.term, 0)]
            )
    return joined(moves)

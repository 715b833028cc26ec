"""Find the blocks whose totals agree with each other, and are all far from what is expected.

One link may be a hundred times slower than its like. Its totals then pass for outliers, so a chain
never moves towards them; and a normal prior could not follow if it did. Such a block is given a
base of its own instead, much as under a spike-and-slab prior.
"""

import numpy as np

from tadoru.arrays import Floats, Ints
from tadoru.sums.hierarchy.design import Design
from tadoru.sums.hierarchy.gibbs import State, work_out
from tadoru.sums.hierarchy.noise import freedom_of, log_scales

_FAR = 2.5  # in scales of the noise
_FEWEST_TOTALS = 3
_LEAST_GAIN = 15.0  # in log likelihood: odds of three million, as there are many blocks to try
_TIE = 1.0
_LEAST_RATIO = 0.01


def _item_ranges(design: Design) -> tuple[Ints, Ints]:
    """Where each item's uses start, and each block's."""
    by_item = design.uses.offsets.astype(np.int64)
    return by_item, by_item[design.first_item.astype(np.int64)]


def find_misfits(design: Design, state: State) -> dict[int, float]:
    """Each such block, and the ratio by which its cost should change."""
    work, (by_item, by_block) = work_out(design, state.effects), _item_ranges(design)
    expected, freedom = work.expected.copy(), freedom_of(state.noise)
    scales = np.exp(log_scales(state.noise, np.log(expected) - design.log_typical, design.traits))
    far = np.abs(design.log_totals - np.log(expected)) > _FAR * scales
    counts = np.add.reduceat(far[design.uses.columns], by_block[:-1], dtype=np.int32)
    shares = {}
    suspect = (counts >= _FEWEST_TOTALS) & (2 * counts > np.diff(by_block))
    for block in map(int, np.flatnonzero(suspect)):
        first, last = map(int, design.first_item[block : block + 2])
        uses = slice(by_block[block], by_block[block + 1])
        costs = work.parts[:, first:last].sum(axis=0).repeat(np.diff(by_item[first : last + 1]))
        totals = design.uses.columns[uses]
        share = costs * design.uses.weights[uses] * expected[totals] / work.sums[totals]
        if np.count_nonzero(share) >= _FEWEST_TOTALS:
            shares[block] = totals[share > 0], share[share > 0]

    def log_likelihood(totals: Ints, values: Floats) -> float:
        errors = (design.log_totals[totals] - np.log(values)) / scales[totals]
        return float(-(freedom + 1) / 2 * np.log1p(errors**2 / freedom).sum())

    def best_change(totals: Ints, share: Floats) -> tuple[float, float]:
        now = expected[totals]
        change = max(np.median((np.exp(design.log_totals[totals]) - now) / share), _LEAST_RATIO - 1)
        return log_likelihood(totals, now + change * share) - log_likelihood(totals, now), change

    ratios = {}
    while shares:  # The clearest first, since it may explain the others.
        tried = {block: best_change(*shares[block]) for block in shares}
        shares = {block: shares[block] for block in shares if tried[block][0] > _LEAST_GAIN}
        order = sorted(shares, key=lambda block: -tried[block][0])
        touched = np.zeros(len(expected), bool)
        for block in order:
            if block not in shares or touched[shares[block][0]].any():
                continue
            mine = shares[block][0]
            alike = [
                other
                for other in shares
                if abs(tried[other][0] - tried[block][0]) < _TIE
                and np.array_equal(np.sort(shares[other][0]), np.sort(mine))
            ]
            for other in alike:  # which no total tells apart
                totals, share = shares.pop(other)
                expected[totals] += tried[other][1] / len(alike) * share
                ratios[other], touched[totals] = 1 + tried[other][1] / len(alike), True
    return ratios


def refit_bases(design: Design, states: list[State]) -> dict[int, float]:
    """Move the misfits' costs into their bases, clear their own effects, and return the ratios."""
    by_item, _ = _item_ranges(design)
    firsts, levels = design.first_item.astype(np.int64), design.local_levels

    def costs(state: State) -> Floats:
        used = work_out(design, state.effects).parts.sum(axis=0) * np.diff(by_item)
        return np.add.reduceat(used, firsts[:-1])

    changes: dict[int, float] = {}
    for state in states:
        if not (ratios := find_misfits(design, state)):
            continue
        before = costs(state)
        for block in ratios:
            for each in states:
                each.effects[levels.columns[levels.offsets[block] : levels.offsets[block + 1]]] = 0
        after = costs(state)
        for block, ratio in ratios.items():
            change = ratio * before[block] / after[block]
            design.base[:, firsts[block] : firsts[block + 1]] *= change
            changes[block] = changes.get(block, 1.0) * change
    for state in states if changes else ():
        state.anchors[:] = np.log(work_out(design, state.effects).expected)
    return changes

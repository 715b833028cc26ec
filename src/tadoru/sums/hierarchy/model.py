"""What a hierarchical model of sums is made of.

A total is a weighted sum of *items*, and an item has two positive *parts*. A *factor* sorts the
items, or the totals, into *levels*, and each level has an *effect* that multiplies its members:

    expected[i] = exp(effects on total i) * sum_j weight[i, j] * (part[j, 0] + part[j, 1])
    part[j, p]  = base[j, p] * exp(effects on part p of item j)
    effect      ~ Normal(-sd^2 / 2, sd), with one sd for each factor, so that exp(effect) averages 1
    log total[i] ~ log expected[i] + scale[i] * Student's t

A *block* is a run of items that are alternatives, such as one link at several times of day.
Factors whose levels each lie within a block are *local*, and share one pass over the data.

The first factor has one level and a fixed sd, and sets the overall size of the first parts. If the
second parts are not all zero, the second factor does the same for them.
"""

from typing import NamedTuple

from tadoru.arrays import Floats, Ints, Rows

FIRST_PART, SECOND_PART, WHOLE_TOTAL = 0, 1, 2
NO_LEVEL = -1


class Factor(NamedTuple):
    name: str
    target: int  # FIRST_PART, SECOND_PART or WHOLE_TOTAL
    sd: float  # the scale of the sd's half-normal prior, or the sd itself if it is not learnt
    learnt: bool = True  # if not, its effects centre on 0
    every: int = 1  # sweeps between visits to the data; a coarser twin of a factor needs few


class Sums(NamedTuple):
    """How some totals are made up."""

    rows: Rows  # (totals, items)
    base: Floats  # (items, 2)
    blocks: Ints  # (items,), never falling; a total has at most one of the items of a block
    keys: list[Ints]  # for each factor, a number naming each item's or total's level, or NO_LEVEL
    traits: Floats  # (totals, traits): of order 1; the log of the noise's scale is linear in them


class Posterior(NamedTuple):
    """Draws, chain after chain along the last axis."""

    factors: list[Factor]
    first_level: Ints  # (factors + 1,)
    keys: Ints  # (levels,): those that the data has, rising within each factor
    effects: Floats  # (levels, draws), float32
    sds: Floats  # (factors, draws)
    noise: Floats  # (noise parameters, draws); see noise.py
    steps: Floats  # the Metropolis steps' tuned sizes
    typical: float  # the size of total at which the noise has its plain scale
    chains: int
    thin: int  # sweeps between draws
    misfits: Ints  # the blocks, rising, that have a base of their own; see misfits.py
    misfit_ratios: Floats  # to their usual bases

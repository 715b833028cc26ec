"""What a posterior says of any totals, seen or not."""

from functools import cache

import numpy as np
from scipy.special import stdtr, stdtrit

from tadoru.arrays import Floats, Ints, Rows, interval_ends
from tadoru.compiled.kernels import hot_kernel, kernel
from tadoru.sums.hierarchy.model import (
    FIRST_PART,
    NO_LEVEL,
    SECOND_PART,
    WHOLE_TOTAL,
    Posterior,
    Sums,
)
from tadoru.sums.hierarchy.noise import freedom_of, log_scales

_STOCK = 1021  # rows of normal numbers, a prime count, of which each unseen level mixes two
_ANGLES = np.linspace(0, np.pi / 2, 33)
_BLOCK = 8192  # items whose draws are held at once


@hot_kernel
def _find(keys: Ints, low: int, high: int, key: int) -> int:
    """The place of a key among sorted ones, or NO_LEVEL."""
    end = high
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if keys[middle] < key else (low, middle)
    return low if low < end and keys[low] == key else NO_LEVEL


@kernel
def _summed_effects(
    tables: tuple[Ints, Ints, Floats, Floats, Floats], factors: Ints, keys: Ints
) -> Floats:
    """(members, draws), given a row of `keys` for each of `factors`.

    A level that the data never had is drawn from its prior, the same way each time that it is met.
    """
    first_level, known, effects, sds, stock = tables
    summed = np.zeros((keys.shape[1], effects.shape[1]), np.float32)
    for member in range(keys.shape[1]):
        for row in range(len(factors)):
            factor, key = factors[row], keys[row, member]
            if key == NO_LEVEL:
                continue
            level = _find(known, first_level[factor], first_level[factor + 1], key)
            if level != NO_LEVEL:
                for draw in range(effects.shape[1]):
                    summed[member, draw] += effects[level, draw]
                continue
            mixed = (np.uint64(key * 64 + factor) * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(24)
            one, other = np.int64(mixed) % _STOCK, _STOCK + np.int64(mixed) // _STOCK % _STOCK
            for draw in range(effects.shape[1]):
                sd = sds[factor, draw]
                normal = stock[one, draw] + stock[other, draw]
                summed[member, draw] += sd * (normal - np.float32(0.5) * sd)
    return summed


@kernel
def _add_items(rows: Rows, first: int, costs: Floats, totals: Floats) -> None:
    """Add the items numbered from `first` to their totals. `rows` has a row for each item."""
    for item in range(len(costs)):
        for k in range(rows.offsets[first + item], rows.offsets[first + item + 1]):
            total, weight = rows.columns[k], np.float32(rows.weights[k])
            for draw in range(costs.shape[1]):
                totals[total, draw] += weight * costs[item, draw]


@kernel
def _transposed(rows: Rows, columns: int) -> Rows:
    """SciPy's takes longer to check a single route than this takes to turn it."""
    offsets = np.zeros(columns + 2, np.int64)
    for column in rows.columns:
        offsets[column + 2] += 1
    for column in range(columns):
        offsets[column + 2] += offsets[column + 1]
    turned = Rows(offsets, np.empty(len(rows.columns), np.int64), np.empty(len(rows.columns)))
    for row in range(len(rows.offsets) - 1):
        for k in range(rows.offsets[row], rows.offsets[row + 1]):
            slot = offsets[rows.columns[k] + 1]
            turned.columns[slot], turned.weights[slot] = row, rows.weights[k]
            offsets[rows.columns[k] + 1] += 1
    return turned


class Predictive:
    def __init__(self, posterior: Posterior) -> None:
        self._posterior = posterior
        stock = np.random.default_rng(0).standard_normal((2 * _STOCK, posterior.sds.shape[1]))
        stock = (stock - stock.mean(axis=1, keepdims=True)) / stock.std(axis=1, keepdims=True)
        self._tables = (
            *(posterior.first_level, posterior.keys, posterior.effects),
            *(posterior.sds.astype(np.float32), (stock / np.sqrt(2)).astype(np.float32)),
        )
        targets = np.array([factor.target for factor in posterior.factors])
        self._on = [np.flatnonzero(targets == target) for target in range(WHOLE_TOTAL + 1)]
        self._noise = posterior.noise.mean(axis=1)
        self.freedom = freedom_of(self._noise)

    def expected(self, sums: Sums) -> Floats:
        """Joint draws of the expected totals: (totals, draws)."""
        totals = np.zeros((len(sums.traits), self._posterior.sds.shape[1]), np.float32)
        uses = _transposed(sums.rows, len(sums.base))
        if len(misfits := self._posterior.misfits):
            places = misfits.searchsorted(sums.blocks).clip(max=len(misfits) - 1)
            ratios = np.where(
                misfits[places] == sums.blocks, self._posterior.misfit_ratios[places], 1
            )
            sums = sums._replace(base=sums.base * ratios[:, None])
        for first in range(0, len(sums.base), _BLOCK):
            block = slice(first, first + _BLOCK)
            costs = self._part(sums, FIRST_PART, block)
            if len(self._on[SECOND_PART]):
                costs += self._part(sums, SECOND_PART, block)
            _add_items(uses, first, costs, totals)
        totals *= self.on_totals(sums)
        return totals

    def on_totals(self, sums: Sums) -> Floats:
        """Draws of what the effects on whole totals multiply each by."""
        if not len(self._on[WHOLE_TOTAL]):
            return np.ones((len(sums.traits), self._posterior.sds.shape[1]), np.float32)
        return self._multipliers(sums, WHOLE_TOTAL, slice(None))

    def _part(self, sums: Sums, part: int, block: slice) -> Floats:
        costs = self._multipliers(sums, part, block)
        costs *= sums.base[block, part, None].astype(np.float32)
        return costs

    def _multipliers(self, sums: Sums, target: int, block: slice) -> Floats:
        keys = np.array([sums.keys[factor][block] for factor in self._on[target]], np.int64)
        summed = _summed_effects(self._tables, self._on[target], keys)
        return np.exp(summed, out=summed)

    def noise_scales(self, log_expected: Floats, traits: Floats) -> Floats:
        sizes = log_expected.astype(np.float64) - np.log(self._posterior.typical)
        return np.exp(log_scales(self._noise, sizes, np.ascontiguousarray(traits.T, np.float64)))

    def half_widths(self, sds: Floats, scales: Floats, interval: float) -> Floats:
        """Half the central interval of Normal(0, sd) plus noise of that scale."""
        _, upper = interval_ends(interval)
        table = _half_width_table(self.freedom, upper)
        widths: Floats = np.hypot(sds, scales) * np.interp(np.arctan2(sds, scales), _ANGLES, table)
        return widths


@cache
def _half_width_table(freedom: float, chance: float) -> Floats:
    """Quantiles of sin(angle) * normal + cos(angle) * t, by bisection on a quadrature."""
    normals = np.linspace(-6, 6, 241)
    weights = np.exp(-(normals**2) / 2) / np.exp(-(normals**2) / 2).sum()
    sines, cosines = np.sin(_ANGLES), np.cos(_ANGLES).clip(0.05)
    low, high = np.zeros(len(_ANGLES)), np.full(len(_ANGLES), 2 * stdtrit(freedom, chance))
    for _ in range(16):
        middle = (low + high) / 2
        below = stdtr(freedom, (middle[:, None] - sines[:, None] * normals) / cosines[:, None])
        short = below @ weights < chance
        low, high = np.where(short, middle, low), np.where(short, high, middle)
    widths: Floats = (low + high) / 2
    return widths

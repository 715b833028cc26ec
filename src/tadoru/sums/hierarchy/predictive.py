"""What a posterior says of any items and totals, seen or not."""

import math
from collections.abc import Mapping

import numpy as np
from scipy.special import ndtri, stdtrit

from tadoru.arrays import Floats, Ints, Rows, interval_ends
from tadoru.compiled.kernels import hot_kernel, kernel
from tadoru.sums.hierarchy.model import (
    EVERY_TERM,
    NO_LEVEL,
    ON_TOTALS,
    OUTLYING_SD,
    OWN,
    SLOPE,
    Posterior,
    Term,
)
from tadoru.sums.hierarchy.noise import COMPONENTS, ORDINARY, STOP, components, noise_scales

Keys = Mapping[int, Ints]  # for some factors, by number: each member's key

_STOCK = (
    4093  # rows of random numbers, a prime count; an unseen level takes one, from some place on
)
_BLOCK = 8192  # items whose draws are held at once
_SLOPE_SPREAD = 0.8  # of an unseen item's own slope, as a share of the common one
_DOUBT = 2.0  # times the first guess at an sd, after one level
_PRIOR_FREEDOM = 3.0  # degrees of freedom that the noise's prior counts for
_NEWTON_STEPS = 40


@hot_kernel
def _find(keys: Ints, low: int, high: int, key: int) -> int:
    """The place of a key among sorted ones, or NO_LEVEL."""
    end = high
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if keys[middle] < key else (low, middle)
    return low if low < end and keys[low] == key else NO_LEVEL


@kernel
def _add_effects(
    known: tuple[Ints, Ints, Floats, Floats],
    levels: tuple[int, int],
    stock: Floats,
    keys: Ints,
    summed: Floats,
) -> None:
    """Add one factor's draws to each member's row of `summed`.

    A level that the data never had takes draws from `stock`, the same ones whenever it is met.
    """
    level_keys, codes, centres, steps = known
    count = summed.shape[1]
    for member in range(len(keys)):
        if keys[member] == NO_LEVEL:
            continue
        level = _find(level_keys, levels[0], levels[1], keys[member])
        if level != NO_LEVEL:
            for draw in range(count):
                summed[member, draw] += centres[level] + steps[level] * np.float32(
                    codes[level, draw]
                )
            continue
        mixed = np.uint64(keys[member] + 1) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(24)
        row, start = (
            mixed % np.uint64(len(stock)),
            mixed // np.uint64(len(stock)) % np.uint64(count),
        )
        for draw in range(count):
            summed[member, draw] += stock[row, start + np.uint64(draw)]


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
    """Draws are joint, along the last axis."""

    def __init__(self, posterior: Posterior) -> None:
        self.posterior, self._stocks = posterior, dict[int, Floats]()
        self._known = posterior.keys, posterior.codes, posterior.centres, posterior.steps
        self._terms = sum(factor.kind == OWN for factor in posterior.factors)

    def costs(self, term: int, items: Term, keys: Keys, chosen: slice = slice(None)) -> Floats:
        """Of a term's items: (items, draws)."""
        base, factors = items.base[chosen], self.posterior.factors
        logs = np.zeros((len(base), self.posterior.draws), np.float32)
        for f in (f for f in keys if factors[f].term == term and factors[f].kind != ON_TOTALS):
            if factors[f].kind == SLOPE:
                logs += items.covariate[chosen, None].astype(np.float32) * self._slopes(
                    f, keys[term][chosen]
                )
            else:
                self._add(f, keys[f][chosen], logs)
        costs = np.exp(logs, out=logs)
        costs *= base[:, None].astype(np.float32)
        return costs

    def sums(self, term: int, items: Term, keys: Keys) -> Floats:
        """Of a term, before the effects on totals: (totals, draws)."""
        sums = np.zeros((len(items.rows.offsets) - 1, self.posterior.draws), np.float32)
        uses = _transposed(items.rows, len(items.base))
        for first in range(0, len(items.base), _BLOCK):
            _add_items(
                uses, first, self.costs(term, items, keys, slice(first, first + _BLOCK)), sums
            )
        return sums

    def multipliers(self, keys: Keys, count: int) -> Floats:
        """What these factors on totals multiply each term by: (terms, totals, draws)."""
        logs = np.zeros((self._terms + 1, count, self.posterior.draws), np.float32)
        for f in keys:
            self._add(f, keys[f], logs[self.posterior.factors[f].term])
        found: Floats = np.exp(logs[:EVERY_TERM] + logs[EVERY_TERM])
        return found

    def is_seen(self, factor: int, keys: Ints) -> Ints:
        first, last = self.posterior.first_level[factor : factor + 2]
        known = np.append(self.posterior.keys[first:last], NO_LEVEL)
        seen: Ints = known[known[:-1].searchsorted(keys)] == keys
        return seen

    def quantiles(
        self, log_means: Floats, log_sds: Floats, covariates: Floats, interval: float
    ) -> Floats:
        """(3, totals): the median and the interval of a total whose mean is log-normal.

        The noise's quantiles and the mean's are combined as if both were normal on the log scale.
        The noise is widened as Student's t is, since its scale was estimated.
        """
        noise, (lower, upper) = self.posterior.variances.noise, interval_ends(interval)
        means, z = np.exp(log_means), ndtri(upper)
        scales = noise_scales(noise, means, covariates)
        median, *ends = (
            np.log(_positive(means, _noise_quantiles(components(noise), scales, means, chance)))
            for chance in (0.5, lower, upper)
        )
        widening = stdtrit(_PRIOR_FREEDOM + self.posterior.totals / 2, upper) / z
        below, above = (np.hypot(widening * (end - median), z * log_sds) for end in ends)
        found: Floats = np.exp([median, median - below, median + above])
        return found

    def _add(self, factor: int, keys: Ints, summed: Floats) -> None:
        first, last = self.posterior.first_level[factor : factor + 2]
        _add_effects(self._known, (first, last), self._stock(factor), keys.astype(np.int64), summed)

    def _slopes(self, factor: int, items: Ints) -> Floats:
        """Beyond the data a slope is only roughly right, so each unseen item has its own."""
        common, own = (
            np.zeros((1, self.posterior.draws), np.float32),
            np.zeros((len(items), self.posterior.draws), np.float32),
        )
        self._add(factor, np.zeros(1, np.int64), common)
        seen = self.is_seen(self.posterior.factors[factor].term, items)
        self._add(factor, np.where(seen, NO_LEVEL, items + 1), own)
        slopes: Floats = common * (1 + own)
        return slopes

    def _stock(self, f: int) -> Floats:
        """Rows of the prior's quantiles, shuffled, and each twice over."""
        if f not in self._stocks:
            factor, (sds, outlying, _), count = (
                self.posterior.factors[f],
                self.posterior.variances,
                self.posterior.draws,
            )
            sd, wide = max(sds[f], factor.unseen_sd), round(outlying[f] * count)
            if factor.learnt:  # from few levels, an sd may be far too small
                levels = max(int(np.diff(self.posterior.first_level)[f]), 1)
                sd = math.hypot(sd, _DOUBT * factor.sd / math.sqrt(levels))
            sd = _SLOPE_SPREAD if factor.kind == SLOPE else sd
            values = np.append(
                _log_normal(sd, count - wide, factor.learnt), _log_normal(OUTLYING_SD, wide, True)
            )
            rows = _STOCK if factor.kind == OWN else _STOCK // 16
            stock = np.random.default_rng(f).permuted(
                np.tile(values.astype(np.float32), (rows, 1)), axis=1
            )
            self._stocks[f] = np.hstack([stock, stock])
        return self._stocks[f]


def _log_normal(sd: float, count: int, averaging_one: bool) -> Floats:
    logs: Floats = sd * ndtri((np.arange(count) + 0.5) / count)
    return logs - np.log(np.exp(logs).mean()) if count and averaging_one else logs


def _positive(means: Floats, errors: Floats) -> Floats:
    """Their sum, bent smoothly away from 0 below half the mean."""
    return np.where(
        errors < -means / 2, means**2 / (4 * np.maximum(-errors, means / 2)), means + errors
    )


@kernel
def _noise_quantiles(mixture: Floats, scales: Floats, means: Floats, chance: float) -> Floats:
    """By Newton's method, within a bracket that falls back on bisection."""
    found, z = np.empty(len(scales)), 0.0
    for i in range(len(scales)):
        reach = 50 * (scales[i] + mixture[1, STOP] + mixture[2, STOP] + max(means[i], 1.0))
        low, high, error = -reach, reach, z * scales[i]
        for _ in range(_NEWTON_STEPS):
            excess, density = -chance, 0.0
            for k in range(COMPONENTS):
                unit = scales[i] if k < ORDINARY else 1.0 if k == STOP else max(means[i], 1.0)
                score = (error / unit - mixture[1, k]) / mixture[2, k]
                excess += mixture[0, k] * 0.5 * math.erfc(-score / math.sqrt(2))
                density += mixture[0, k] * math.exp(-0.5 * score**2) / (mixture[2, k] * unit)
            low, high = (low, error) if excess > 0 else (error, high)
            step = -excess * math.sqrt(2 * math.pi) / density
            error = error + step if low <= error + step <= high else (low + high) / 2
            if abs(excess) < 1e-4 * min(chance, 1 - chance):
                break
        found[i], z = error, error / scales[i]
    return found

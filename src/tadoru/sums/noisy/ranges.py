"""The range that each sum is certain to lie in, given the bounds on that very sum.

Sums that are multiples of each other share a *key*. It adds up each unknown's random code, times a
hash of its weight over the sum's *scale*. Two other sums share one by a chance of about 1e-16.
"""

import math
from typing import NamedTuple

import numpy as np

from tadoru.arrays import Flags, Floats, Ints, Rows
from tadoru.compiled.kernels import inner_kernel, kernel, outlined_kernel
from tadoru.sums.factors import BLUR, HIGH, LOW
from tadoru.sums.noisy.terms import END, Terms

_LARGEST_CODE = 2**53
_STEPS = 2**39  # to which a weight's mantissa is rounded, so that multiples agree despite rounding
_HASH = 0x5851F42D4C957F2E  # even, so that a code is always multiplied by an odd number
_SLACK = 1e-15  # that scaling a bound down and up again may lose
_MOST_ORDERED = 10_000  # unknowns; their order takes a byte for each pair
_UNBOUNDED = END, 1.0, -math.inf, math.inf


class Answered(NamedTuple):
    """The comparisons whose answers are certain."""

    codes: Ints  # (unknowns,)
    keys: Ints  # in rising order, after a -1 for each that may yet be noted
    above: Flags  # (unknowns, unknowns), or empty: whether one unknown must exceed another


class Repeat(NamedTuple):
    """A term whose sum is `ratio` times an earlier term's, and the range left to that one."""

    term: int
    earlier: int
    ratio: float
    low: float
    high: float


@inner_kernel
def _hashed(share: float) -> int:
    """An odd function, which leaves 1, 0 and -1 as they are."""
    if not abs(share) > 0:
        return 0
    mantissa, exponent = math.frexp(abs(share))
    below_one = (2 - exponent) * _STEPS - round(2 * _STEPS * mantissa)
    return (1 + _HASH * below_one) * (1 if share > 0 else -1)


@kernel
def _keys_and_scales(sums: Rows, first: int, codes: Ints) -> tuple[Ints, Floats]:
    """Of the rows from `first` on. A scale is the largest weight, signed so that the key is not."""
    count = len(sums.offsets) - 1 - first
    keys, scales = np.empty(count, np.int64), np.empty(count)
    for row in range(count):
        entries = range(sums.offsets[first + row], sums.offsets[first + row + 1])
        key, scale = 0, 0.0
        for k in entries:
            scale = max(scale, abs(sums.weights[k]))
        for k in entries:
            key += codes[sums.columns[k]] * _hashed(sums.weights[k] / scale)
        keys[row], scales[row] = abs(key), -scale if key < 0 else scale
    return keys, scales


@inner_kernel
def _key(answered: Answered, weights: Floats) -> int:
    key = 0
    for i in range(len(weights)):
        key += answered.codes[i] * (weights[i] > 0) - answered.codes[i] * (weights[i] < 0)
    return abs(key)


@outlined_kernel
def is_answered(answered: Answered, weights: Floats) -> bool:
    """Of a comparison whose weights are 1, 0 or -1."""
    key, size, plus, minus = _key(answered, weights), 0, 0, 0
    for i in range(len(weights)):
        size += weights[i] != 0
        plus, minus = plus + i * (weights[i] > 0), minus + i * (weights[i] < 0)
    if size == 2 and is_ordered(answered, plus, minus):
        return True
    low, high = 0, len(answered.keys)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if answered.keys[middle] < key else (low, middle)
    return bool(low < len(answered.keys) and answered.keys[low] == key)


@inner_kernel
def is_ordered(answered: Answered, i: int, j: int) -> bool:
    return bool(len(answered.above) > 0 and (answered.above[i, j] or answered.above[j, i]))


@outlined_kernel
def note_answered(answered: Answered, weights: Floats) -> None:
    """Give a comparison's key one of the spare places."""
    key, keys, place = _key(answered, weights), answered.keys, 0
    while place + 1 < len(keys) and keys[place + 1] < key:
        keys[place], place = keys[place + 1], place + 1
    keys[place] = key


class KnownRanges:
    def __init__(self, unknowns: int) -> None:
        self._codes = np.random.default_rng(0).integers(-_LARGEST_CODE, _LARGEST_CODE, unknowns)
        # By key: the first such term, its scale, and the range of its sum over that scale.
        self._ranges: dict[int, tuple[int, float, float, float]] = {}
        self._signed: Ints = np.empty(0, np.int64)  # the keys of sums whose sign is known
        self._above: Flags = np.zeros((0, 0), np.bool_)
        self._new_keys: list[int] = []
        self._new_pairs: list[tuple[int, int]] = []

    def add(self, terms: Terms, first: int) -> list[Repeat]:
        """Take in the terms from `first` on, and list those that bound a sum again."""
        keys, scales = _keys_and_scales(terms.sums, first, self._codes)
        rows = zip(keys.tolist(), scales.tolist(), terms.factors[first:].tolist(), strict=True)
        repeats = []
        for term, (key, scale, factor) in enumerate(rows, first):
            low, high = sorted([factor[LOW] / scale, factor[HIGH] / scale])
            if factor[BLUR] or -low == high == math.inf:
                continue
            earlier, unit, lowest, highest = self._ranges.get(key, (term, scale, low, high))
            low, high = max(low, lowest), min(high, highest)
            self._ranges[key] = earlier, unit, low, high
            if earlier != term:
                repeats.append(
                    Repeat(term, earlier, scale / unit, *sorted([low * unit, high * unit]))
                )
            if not low < 0 < high:
                self._new_keys.append(key)
                if pair := _pair(terms.sums, term):
                    self._new_pairs.append(pair if (low >= 0) == (scale > 0) else pair[::-1])
        return repeats

    def of(self, sums: Rows) -> tuple[Floats, Floats]:
        """The low and the high ends of each row's range."""
        keys, scales = _keys_and_scales(sums, 0, self._codes)
        ends = np.array([self._ranges.get(key, _UNBOUNDED)[2:] for key in keys.tolist()])
        ends = np.sort(ends.reshape(-1, 2) * np.where(scales, scales, 1)[:, None])
        ends *= 1 + _SLACK * np.sign(ends) * [1, -1]
        if len(above := self._order()):
            for row in range(len(ends)):
                if (pair := _pair(sums, row)) and above[pair]:
                    ends[row, 0] = max(ends[row, 0], 0)
                elif pair and above[pair[::-1]]:
                    ends[row, 1] = min(ends[row, 1], 0)
        return ends[:, 0], ends[:, 1]

    def answered(self, spare: int) -> Answered:
        """With room to note `spare` more."""
        if self._new_keys:
            self._signed = np.concatenate([self._signed, self._new_keys])
            self._signed.sort(kind="stable")  # which is quick, as most are in order
            self._new_keys = []
        keys = np.concatenate([[-1] * spare, self._signed])
        return Answered(self._codes, keys, self._order())

    def _order(self) -> Flags:
        """The transitive closure of the comparisons of one unknown with another."""
        size = len(self._codes)
        if self._new_pairs and size <= _MOST_ORDERED:
            above = self._above = self._above if len(self._above) else np.zeros((size, size), bool)
            for greater, lesser in self._new_pairs:
                higher, lower = above[:, greater] & ~above[:, lesser], above[lesser].copy()
                higher[greater] = lower[lesser] = True
                above[higher] |= lower
        self._new_pairs = []
        return self._above


def _pair(sums: Rows, row: int) -> tuple[int, int] | None:
    """If a sum is a multiple of one unknown less another, those two."""
    k = sums.offsets[row]
    if sums.offsets[row + 1] != k + 2 or not 0 != sums.weights[k] == -sums.weights[k + 1]:
        return None
    one, other = sums.columns[k : k + 2].tolist()
    return (one, other) if sums.weights[k] > 0 else (other, one)

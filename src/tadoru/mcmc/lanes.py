"""The functions and random draws that chains in the lanes of one vector need."""

import math
from typing import Any

import numpy as np
from numpy.random import Generator

from tadoru.compiled.kernels import hot_kernel
from tadoru.compiled.lanes import (
    LANES,
    LaneArray,
    Lanes,
    binary_exponent,
    floor,
    load,
    power_of_two,
    sqrt,
    store,
    uniform,
    where,
)

Stream = Any  # (4, LANES) uint32: a generator's state for each lane

_LOG_2 = math.log(2)
_WIDEST_EXPONENT = 80.0  # float32 reaches e^88


def new_stream(rng: Generator) -> Stream:
    return rng.integers(1, 2**32, (4, LANES), np.uint32)


@hot_kernel
def add(array: LaneArray, row: int, value: Lanes) -> None:
    store(array, row, load(array, row) + value)


@hot_kernel
def multiply(array: LaneArray, row: int, value: Lanes) -> None:
    store(array, row, load(array, row) * value)


@hot_kernel
def at_least(x: Lanes, least: Lanes) -> Lanes:
    return where(x > least, x, least)


@hot_kernel
def exp(x: Lanes) -> Lanes:
    """2^k e^r, with Taylor's series for r, which is within half of log 2."""
    x = where(x > _WIDEST_EXPONENT, _WIDEST_EXPONENT, at_least(x, -_WIDEST_EXPONENT))
    k = floor(x * (1 / _LOG_2) + 0.5)
    r = x - k * _LOG_2
    series = 1 + r * (1 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120 + r * (1 / 720))))))
    return power_of_two(k) * series


@hot_kernel
def log(x: Lanes) -> Lanes:
    """Of positive numbers: k log 2 + 2 atanh((m - 1) / (m + 1)), for x = 2^k m, m near 1."""
    k = binary_exponent(x * math.sqrt(2))
    m = x * power_of_two(0 - k)
    t = (m - 1) / (m + 1)
    square = t * t
    return k * _LOG_2 + t * (2 + square * (2 / 3 + square * (2 / 5 + square * (2 / 7))))


@hot_kernel
def normal(stream: Stream) -> Lanes:
    """By the transform of Box and Muller, with Taylor's series for the sine of a half turn."""
    angle = math.pi * (uniform(stream) - 0.5)
    a = angle * angle
    sine = angle * (1 - a * (1 / 6 - a * (1 / 120 - a * (1 / 5040 - a * (1 / 362880)))))
    return sqrt(-2 * log(uniform(stream))) * sine


@hot_kernel
def accepts(stream: Stream, log_ratio: Lanes) -> Lanes:
    """The Metropolis test, in each lane. NaN is a rejection."""
    return log(uniform(stream)) < log_ratio

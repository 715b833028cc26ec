"""Lasting changes in the whole network's times. Between them, it is one *era*."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tadoru.arrays import Floats, Ints
from tadoru.roads.model.dated.segments import draw_levels, running_sums

_FEWEST_DATES = 5  # fewer are a disruption
_LEAST_JUMP = 0.1  # less is left to the day's traffic
_DAILY_SD, _LEVEL_SD, _HAZARD = 0.04, 0.2, 1e-3
_DRAWS = 31


class Eras(NamedTuple):
    firsts: Ints  # the first day of each but the first
    levels: Floats  # log factors

    def at(self, days: Ints) -> Floats:
        return self.levels[self.firsts.searchsorted(days, "right")]


def eras_of(days: Ints, residuals: Floats, precisions: Floats) -> Eras:
    """From log residuals, in order of day."""
    dates, entries = np.unique_inverse(days)
    one, window = Eras(dates[:0], np.zeros(1)), 2 * _FEWEST_DATES - 1
    if len(dates) <= window:
        return one
    summed = np.bincount(entries, precisions)
    means, sds = (
        np.bincount(entries, precisions * residuals) / summed,
        np.hypot(summed**-0.5, _DAILY_SD),
    )
    medians = np.pad(np.median(sliding_window_view(means, window), axis=1), window // 2, "edge")
    if np.ptp(medians) < _LEAST_JUMP:
        return one
    means = means.clip(medians - sds, medians + sds)
    noise = np.random.default_rng(0).random((_DRAWS, len(dates))), np.zeros((_DRAWS, len(dates)))
    sums, hazards = np.array([means, np.ones(len(dates))]) / sds**2, np.full(len(dates), _HAZARD)
    odds, levels = draw_levels(running_sums(sums), np.log(hazards), _LEVEL_SD, *noise)
    cuts = 1 + np.flatnonzero(abs(np.diff(np.median(levels, axis=0))) > _LEAST_JUMP)
    if odds < 0 or not len(cuts):
        return one
    return Eras(dates[cuts], np.divide(*np.add.reduceat(sums, np.append(0, cuts), axis=1)))

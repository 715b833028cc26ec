"""The median and interval of very many trips that leave together.

Those depend on a route through three numbers only. So the model's own predictive distribution is
worked out on a lattice of the three, and interpolated.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from tadoru.arrays import Flags, Floats, Ints, take_rows
from tadoru.cluster import Workers
from tadoru.compiled.lanes import LaneArray
from tadoru.roads.answers.matrices.lattice import interpolated
from tadoru.roads.answers.matrices.moments import log_moments
from tadoru.roads.model.end_to_end import EndToEnd
from tadoru.roads.model.ends import Outlines, Shape
from tadoru.roads.model.fitted import Model
from tadoru.roads.model.times import Conditions
from tadoru.sums.hierarchy.noise import FIRST_SLOPE
from tadoru.sums.hierarchy.predictive import Predictive

_SPACING = np.array([[0.125], [0.2], [0.25]], np.float32)  # which keeps widths within 1%
_LEAST_VARIANCE = 1e-8  # of a log time; the least noise has a hundred times this
_LEAST_WIDTH = 1e-9


class Driving(NamedTuple):
    """The part of some routes' means that their links and turns make."""

    sums: LaneArray  # whose rows start with draws, and are written over
    rows: Ints  # each route's
    floors: Floats  # under which no draw may be
    shifts: Floats  # to add to the draws' logs
    doubts: Floats  # to add to their variance


class Summary(NamedTuple):
    """Of some routes."""

    figures: Floats  # (3, routes): logs of the mean, of a factor on the noise, and of that log's sd
    is_placed: Flags  # whether either end is along a link


class Quantiles:
    """In one set of conditions. Means are in typical trips."""

    def __init__(self, model: Model, conditions: Conditions) -> None:
        self._structure, self._timer = model.structure, model.timer
        self._predictive, self._draws = Predictive(model.posterior), model.posterior.draws
        self._slopes = model.posterior.variances.noise.scale[FIRST_SLOPE:]
        self._log_unit = float(np.log(model.structure.scales.total))
        self._variance = model.timer.added_variance(conditions).item()

        # Any path shows whether shapes count, and has the covariates that do not depend on them.
        path = take_rows(model.timer.sample.paths, np.zeros(1, np.int64))
        offsets, covariates = model.structure.offsets_and_covariates(path, conditions.minutes)
        self._has_shapes, self._covariates = len(offsets) > 0, covariates[:, 0]

    def summary(self, driving: Driving, outlines: Outlines) -> Summary:
        structure, (sums, rows, floors, shifts, doubts) = self._structure, driving
        noise = np.full(len(rows), self._slopes @ self._covariates)
        if self._has_shapes:
            shape = Shape(structure.network, structure.scales, outlines)
            own = np.array(shape.covariates())
            noise += np.einsum(
                "i,ij", self._slopes[: len(own)], own - self._covariates[: len(own), None]
            )
            offsets = shape.offsets()
            has_any = offsets.any(axis=0)
            draws = np.maximum(sums[rows[has_any], : self._draws], floors[has_any, None])
            draws *= np.exp(shifts[has_any, None])
            sums[rows[has_any], : self._draws] = self._timer.with_offsets(
                draws, offsets[:, has_any]
            )
            shifts, floors = shifts * ~has_any, floors * ~has_any
        means, variances = log_moments(sums, rows, floors, self._draws)
        sds = np.log(variances + doubts + self._variance + _LEAST_VARIANCE) / 2
        figures = np.array([means + shifts, noise, sds], np.float32)
        return Summary(figures, (outlines.shares < 1).any(axis=0))

    def prepare(self, unknown: EndToEnd | None, is_placed: bool) -> None:
        """Have drivers' detours measured, which is slow the first time."""
        if unknown:
            self._at_corners(0.5, unknown, is_placed, np.zeros((3, 1)))
            unknown.hops(False)

    def times(
        self, summary: Summary, interval: float, unknown: EndToEnd | None, crew: Workers
    ) -> Floats:
        """(3, routes), as in Times. `unknown` allows for a driver's choosing the route."""
        figures, found = summary.figures, np.empty_like(summary.figures)
        is_placed = summary.is_placed & (unknown is not None)
        for placed in (False, True):
            if len(own := np.flatnonzero(is_placed == placed)):
                self.prepare(unknown, placed)
                function = partial(self._at_corners, interval, unknown, placed)
                found[:, own] = interpolated(function, figures.take(own, axis=1) / _SPACING, crew)
        routed = figures[0] + self._log_unit
        median, (below, above) = routed + found[0], np.exp(found[1:])
        times: Floats = np.exp([median, median - below, median + above])
        return unknown.hops(False).applied(times, np.exp(routed), interval) if unknown else times

    def _at_corners(
        self, interval: float, unknown: EndToEnd | None, is_placed: bool, corners: Floats
    ) -> Floats:
        """The log median less the log mean; and the logs of its distances to the two ends."""
        means, noise, sds = corners * _SPACING
        covariates = np.linalg.pinv(self._slopes[None]) * noise  # any that give this noise
        middles = means - self._variance / 2
        logs = np.log(self._predictive.quantiles(middles, np.exp(sds), covariates, interval))
        if unknown:
            no = np.zeros(len(means), bool)
            routed = means + self._log_unit
            logs = unknown.with_misses(logs, routed, no, no | is_placed, interval, is_rough=True)
        return np.vstack([logs[0] - means, np.log(abs(logs[1:] - logs[0]) + _LEAST_WIDTH)])

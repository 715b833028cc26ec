"""Exact Hamiltonian Monte Carlo, which moves along the whole posterior at once.

It needs a normal distribution cut off by walls, and two auxiliary variables make the posterior one.
Each bounded sum gets a noisy reading of itself, which lends it the precision of its barrier. Each
factor 1 / |s| of relative noise becomes exp(-u |s|), for an exponential u of rate |s|.
The noise of a blurred bound is drawn as well.
"""

import numpy as np
from numpy.random import Generator

from tadoru.arrays import Floats
from tadoru.mcmc.bounces import Walls, bounce
from tadoru.progress import progress_bar
from tadoru.sums.factors import HIGH, LOW, PRECISION, RELATIVE, SHIFT
from tadoru.sums.noisy.blur import blurred_within, draw_noise
from tadoru.sums.noisy.centre import Centre
from tadoru.sums.noisy.normal import CALL_S, ENTRY_S
from tadoru.sums.noisy.terms import END, Terms, first_broken

_MOST_WALLS = 25_000  # their correlations take 2.5 GB
# A bound further off than this many sds is not watched; a path that ends beyond it is rejected.
_FURTHEST_WALL = 6.0
_WALLS_AT_ONCE = 256
EXPECTED_TRAJECTORIES = 1000


class Trajectories:
    """Construction only plans, and gives the costs. Call `prepare` before `move`."""

    def __init__(self, terms: Terms, centre: Centre) -> None:
        self._terms, self._normal = terms, centre.approximation
        factors, sums = terms.factors, self._normal.sums(centre.point)
        slacks = np.minimum(sums - factors[:, LOW], factors[:, HIGH] - sums)
        distances = slacks * np.sqrt(self._normal.precisions)
        nearest = np.argsort(distances, kind="stable")[:_MOST_WALLS]
        self._walls = np.sort(nearest[distances[nearest] < _FURTHEST_WALL])
        self._blurred = blurred_within(terms, self._normal.precisions)
        self._relative = np.flatnonzero(factors[:, RELATIVE])

        walls = len(self._walls)
        self._normal.prepare(walls + 3 * EXPECTED_TRAJECTORIES)
        solve_s = self._normal.solve_s + 4 * ENTRY_S * self._normal.matrix.size
        self.prepare_s: float = walls * solve_s / 4
        self.move_s: float = (
            10 * CALL_S + 3 * solve_s + ENTRY_S * walls * min(walls, 2 * len(centre.point))
        )

    def prepare(self) -> None:
        """Work out the walls' correlations, by which a bounce off one deflects the others."""
        walls = self._walls
        self._sds, matrix = np.empty(len(walls)), np.empty((len(walls), len(walls)), np.float32)
        with progress_bar("Bounds") as report:
            for first in range(0, len(walls), _WALLS_AT_ONCE):
                batch = np.arange(first, min(first + _WALLS_AT_ONCE, len(walls)))
                units = np.zeros((len(self._terms.factors), len(batch)))
                units[walls[batch], batch - first] = 1
                covariances = self._normal.sums(self._normal.displacements(units))[walls]
                self._sds[batch] = np.sqrt(np.abs(covariances[batch, batch - first]))
                end = batch[-1] + 1
                block = covariances[:end] / self._sds[:end, None] / self._sds[batch]
                matrix[:end, first:end], matrix[first:end, :end] = block, block.T
                report(end, len(walls))
        self._correlations = matrix

    def move(self, rng: Generator, position: Floats) -> None:
        normal, sums = self._normal, self._normal.sums(position)
        terms = self._given_noise(rng, sums)
        slopes = self._gradients(rng, terms.factors, sums)
        gradients = np.column_stack([slopes, normal.random_gradients(rng, 1)])
        if len(self._walls):
            step = self._bounced(terms.factors, sums, *normal.displacements(gradients).T)
        else:  # a quarter turn ends at the mean plus the velocity, which is one solve
            step = normal.displacements(gradients.sum(axis=1, keepdims=True))[:, 0]
        if step is not None and first_broken(terms, position + step, 0) == END:
            position += step

    def _given_noise(self, rng: Generator, sums: Floats) -> Terms:
        if not len(self._blurred.terms):
            return self._terms
        factors = self._terms.factors.copy()
        draw_noise(rng, self._blurred, self._terms.factors, sums, factors)
        return self._terms._replace(factors=factors)

    def _bounced(
        self, factors: Floats, sums: Floats, to_mean: Floats, velocity: Floats
    ) -> Floats | None:
        """The step that a trajectory makes, unless it gets caught in a corner."""
        normal, walls = self._normal, self._walls
        means = (sums + normal.sums(to_mean))[walls]
        state = Walls(
            (sums[walls] - means) / self._sds,
            normal.sums(velocity)[walls] / self._sds,
            (factors[walls, LOW] - means) / self._sds,
            (factors[walls, HIGH] - means) / self._sds,
        )
        kicks, impulses = np.zeros(len(walls)), np.zeros((len(factors), 1))
        if not bounce(state, self._correlations, kicks):
            return None
        impulses[walls, 0] = kicks / self._sds
        return to_mean + velocity + normal.displacements(impulses)[:, 0]

    def _gradients(self, rng: Generator, factors: Floats, sums: Floats) -> Floats:
        """Of each term's log density in its sum, given new auxiliary variables."""
        reading_precisions = np.maximum(self._normal.precisions - factors[:, PRECISION], 0)
        gradients: Floats = factors[:, SHIFT] - factors[:, PRECISION] * sums
        gradients += np.sqrt(reading_precisions) * rng.standard_normal(len(sums))
        gradients[self._relative] -= (
            rng.exponential(size=len(self._relative)) / sums[self._relative]
        )
        return gradients

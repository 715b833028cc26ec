"""The posterior's means and covariance S, in the forms that choosing a question needs."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from tadoru.arrays import Floats, Rows, identity_rows, take_rows
from tadoru.sums.factors import PRECISION
from tadoru.sums.noisy.centre import normal_means
from tadoru.sums.noisy.normal import NormalApproximation, observation_matrix
from tadoru.sums.noisy.terms import Terms
from tadoru.sums.vectors import sparse_product, transposed_product

_VALUES_AT_ONCE = 2**22
_MOST_ERRORS = 100  # that are drawn, and then mixed if more are wanted


class RootSpread(NamedTuple):
    """S is root @ root.T."""

    means: Floats
    root: Floats
    drawn: bool = False

    @classmethod
    def of_draws(cls, draws: Floats) -> "RootSpread":
        means = draws.mean(axis=0)
        return cls(means, np.ascontiguousarray((draws - means).T) / math.sqrt(len(draws) - 1), True)

    def covariance(self) -> Floats:
        return self.root @ self.root.T

    def errors(self, rng: Generator, count: int) -> Floats:
        """Random columns whose covariance is in proportion to S."""
        return self.root @ rng.uniform(-1, 1, (self.root.shape[1], count))

    def variances_and_reaches(self, sums: Rows, focus: Rows) -> tuple[Floats, Floats]:
        loadings, focused = sparse_product(sums, self.root), sparse_product(focus, self.root)
        variances = np.square(loadings).sum(axis=1)
        reaches = (np.linalg.multi_dot([loadings, focused.T, focused]) * loadings).sum(axis=1)
        if self.drawn:  # chance inflates a squared covariance
            reaches -= variances * np.vdot(focused, focused) / (self.root.shape[1] - 1)
        return variances, np.maximum(reaches, 0)


class SolvedSpread:
    """Of a normal posterior that has no fit. It solves a linear system for each product with S."""

    def __init__(self, terms: Terms, start: Floats) -> None:
        self.means, self._prior_sds = normal_means(terms, start), terms.prior_sds
        self._normal = NormalApproximation(observation_matrix(terms), terms.factors[:, PRECISION])
        self._at_once = max(_VALUES_AT_ONCE // len(terms.factors), 1)

    def covariance(self) -> Floats:
        return np.hstack([*map(self._covariances, self._parts(identity_rows(len(self.means))))])

    def errors(self, rng: Generator, count: int) -> Floats:
        gradients = self._normal.random_gradients(rng, min(count, _MOST_ERRORS, self._at_once))
        return RootSpread(self.means, self._normal.displacements(gradients)).errors(rng, count)

    def variances_and_reaches(self, sums: Rows, focus: Rows) -> tuple[Floats, Floats]:
        variances: list[Floats] = [np.empty(0)]
        reaches = variances.copy()
        for covariances in map(self._covariances, self._parts(sums)):
            variances.append(self._normal.distance(covariances) ** 2)  # q'Sq, with no cancelling
            reaches.append(np.square(sparse_product(focus, covariances)).sum(axis=0))
        return np.concatenate(variances), np.concatenate(reaches)

    def _parts(self, sums: Rows) -> list[Rows]:
        rows = np.arange(len(sums.offsets) - 1)
        return [take_rows(sums, rows[k : k + self._at_once]) for k in rows[:: self._at_once]]

    def _covariances(self, sums: Rows) -> Floats:
        """Sq, in a column for each sum q."""
        count, size = len(sums.offsets) - 1, len(self.means)
        weights = transposed_product(sums, np.eye(count), size)
        # The solver's tolerance is in sds, so each sum is given a prior sd of 1.
        sds = np.linalg.norm(self._prior_sds[:, None] * weights, axis=0)
        gradients = np.zeros((len(self._normal.precisions), count))
        gradients[:size] = weights / np.where(sds, sds, 1)
        return np.ascontiguousarray(self._normal.displacements(gradients) * sds)


Spread = RootSpread | SolvedSpread

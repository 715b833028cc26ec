"""A normal distribution of the unknowns, in which each term has a precision of its own.

With E the terms' sums and W their precisions, its covariance is (E'WE)^-1. Call the priors' part of
W^-1 D and the observations' part R, and let A be the observations' sums. The system to solve is
then either (D^-1 + A'R^-1 A), with a row for each unknown, or by Woodbury's identity (R + ADA'),
with one for each observation. With precise totals, the smaller is also the better conditioned.
"""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.random import Generator

from tadoru.arrays import Floats
from tadoru.errors import InputError
from tadoru.sums.noisy.terms import Terms, as_matrix

# Rough costs on one core, by which methods are chosen. Timing them would break the seed's promise.
FLOP_S, ENTRY_S, CALL_S = 2e-11, 5e-10, 3e-5  # in a matrix product; read from memory; in Python

_MOST_DENSE = 12_000  # rows of a system: 1.2 GB
_DENSE_SHARE = 0.1  # of weights not zero, past which dense products are the quicker
_TOLERANCE = 1e-9  # of conjugate gradients' residual
_MOST_ITERATIONS_PER_ROW = 20
_RELATIVE_ERROR, _ERROR_IN_SDS, _MOST_REFINEMENTS = 1e-4, 0.01, 30
_DIVERGED = 1e30  # in sds
TOO_SHARP = "the noise is too small beside the priors for a model of this size"


class IllConditionedError(InputError):
    """Rounding has swamped a system."""


def observation_matrix(terms: Terms) -> Any:
    matrix = as_matrix(terms)[len(terms.prior_sds) :]
    return matrix.toarray() if matrix.nnz > _DENSE_SHARE * np.prod(matrix.shape) else matrix


class NormalApproximation:
    """Solves by conjugate gradients, or by Cholesky's method where that looks quicker."""

    def __init__(self, matrix: Any, precisions: Floats) -> None:
        """`matrix` is from `observation_matrix`, and `precisions` has one for each term."""
        self.matrix, self.precisions, self.unknowns = matrix, precisions, matrix.shape[1]
        priors, observations = precisions[: self.unknowns], precisions[self.unknowns :]
        self._by_observation = matrix.shape[0] < self.unknowns
        # The system is diag(ridge) + side diag(middle) side'.
        self._ridge: Floats = 1 / observations if self._by_observation else priors
        self._middle: Floats = 1 / priors if self._by_observation else observations
        self._side = matrix if self._by_observation else matrix.T
        self._diagonal = self._ridge + self._side**2 @ self._middle
        self._iteration_s = CALL_S + 4 * ENTRY_S * matrix.size
        self._solve: Callable[[Floats], Floats] = self._solve_once
        self.solve_s, self._refining = 0.0, True

    def prepare(self, solves: float) -> None:
        """Choose a method for about this many solves, and set `solve_s`."""
        from scipy.linalg import cho_solve

        size, rng = len(self._ridge), np.random.default_rng(0)
        dense_s = 2 * FLOP_S * size**3 / solves + ENTRY_S * size**2
        probe = np.sqrt(self._diagonal) * rng.standard_normal(size)
        solution, iterations = self._iterate(probe, dense_s)
        if solution is None:
            inverse = cho_solve(self._factor, np.eye(size), overwrite_b=True)
            self._solve, self.solve_s = partial(np.matmul, inverse), ENTRY_S * size**2
        else:
            self._solve, self.solve_s = self._solve_each, iterations * self._iteration_s
        gradients = self.random_gradients(rng, 1)
        self._refining = self._refine(gradients, self.rough_displacements(gradients))
        self.solve_s *= 1 + 2 * self._refining
        if self._refining and solution is None:  # slower than the inverse, but far less rounded
            self._solve = partial(cho_solve, self._factor, check_finite=False)

    def displacements(self, gradients: Floats) -> Floats:
        """(E'WE)^-1 E' gradients, for (terms, columns) of them: where they would move the peak."""
        moved = self.rough_displacements(gradients)
        for _ in range(_MOST_REFINEMENTS):
            if not (self._refining and self._refine(gradients, moved)):
                return moved
        raise IllConditionedError(TOO_SHARP)

    def _refine(self, gradients: Floats, moved: Floats) -> bool:
        """Correct displacements in place, and say if they needed it.

        One very precise total can swamp a solver's own measure of error. This one is in sds.
        """
        left = gradients - self.precisions[:, None] * self.sums(moved)
        left[: self.unknowns] += self.matrix.T @ left[self.unknowns :]
        left[self.unknowns :] = 0
        correction = self.rough_displacements(left)
        if not np.all(self.distance(correction) < _DIVERGED):
            raise IllConditionedError(TOO_SHARP)
        moved += correction
        allowed = np.minimum(_RELATIVE_ERROR * self.distance(moved), _ERROR_IN_SDS)
        return not np.all(self.distance(correction) <= allowed)

    def distance(self, steps: Floats) -> Floats:
        """Mahalanobis's, which is in sds, of a step or of each column."""
        return np.sqrt(self.precisions @ self.sums(steps) ** 2)

    def rough_displacements(self, gradients: Floats) -> Floats:
        if not self._by_observation:
            priors, observations = np.split(gradients, [self.unknowns])
            return self._solve(priors + self._side @ observations)
        wanted, wanted_sums = np.split(gradients / self.precisions[:, None], [self.unknowns])
        multipliers = self._solve(wanted_sums - self.matrix @ wanted)
        moved: Floats = wanted + self._middle[:, None] * (self.matrix.T @ multipliers)
        return moved

    def random_gradients(self, rng: Generator, count: int) -> Floats:
        """Whose displacements have this distribution's covariance (Papandreou and Yuille, 2010)."""
        return np.sqrt(self.precisions)[:, None] * rng.standard_normal(
            (len(self.precisions), count)
        )

    def sums(self, points: Floats) -> Floats:
        """Every term's, at a point or at each column."""
        return np.concatenate([points, self.matrix @ points])

    def _solve_once(self, columns: Floats) -> Floats:
        from scipy.linalg import cho_solve

        dense_s = FLOP_S * len(columns) ** 3 / 3 + 10 * ENTRY_S * len(columns) ** 2
        solutions = []
        for column in columns.T:
            solution, _ = self._iterate(column, dense_s / columns.shape[1])
            if solution is None:
                return np.asarray(cho_solve(self._factor, columns, check_finite=False))
            solutions.append(solution)
        return np.column_stack(solutions)

    def _solve_each(self, columns: Floats) -> Floats:
        return np.column_stack([self._iterate(column, np.inf)[0] for column in columns.T])

    def _iterate(self, right: Floats, dense_s: float) -> tuple[Any, int]:
        """The solution and the iterations; or None, once a dense method would be quicker."""
        from scipy.sparse import diags_array
        from scipy.sparse.linalg import LinearOperator, cg

        size, turned, iterations = len(right), self._side.T, 0

        def times(vector: Floats) -> Any:
            nonlocal iterations
            iterations += 1
            return self._ridge * vector + self._side @ (self._middle * (turned @ vector))

        most = _MOST_ITERATIONS_PER_ROW * size + 1
        limit = min(most, dense_s / self._iteration_s) if size <= _MOST_DENSE else most
        if limit < 1:
            return None, 0
        system = LinearOperator((size, size), times, dtype=np.float64)
        jacobi = diags_array(1 / self._diagonal)
        solution, failed = cg(system, right, rtol=_TOLERANCE, maxiter=int(limit), M=jacobi)
        if failed and (size > _MOST_DENSE or dense_s == np.inf):
            raise IllConditionedError(TOO_SHARP)
        return None if failed else solution, iterations

    @cached_property
    def _factor(self) -> Any:
        from scipy.linalg import cho_factor

        system = (self._side * self._middle) @ self._side.T
        system = system if isinstance(system, np.ndarray) else system.toarray()
        np.fill_diagonal(system, self._diagonal)
        try:
            return cho_factor(system.T, overwrite_a=True, check_finite=False)
        except np.linalg.LinAlgError:
            raise IllConditionedError(TOO_SHARP) from None

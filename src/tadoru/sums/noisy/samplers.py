"""The three ways to sample noisy sums, as the driver takes them."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from tadoru.arrays import Floats
from tadoru.compiled.kernels import kernel
from tadoru.sums.noisy.blocks import build_blocks
from tadoru.sums.noisy.blur import blurred_for_sweeps
from tadoru.sums.noisy.fit import Fit
from tadoru.sums.noisy.normal import ENTRY_S
from tadoru.sums.noisy.sweep import sweep
from tadoru.sums.noisy.terms import Terms
from tadoru.sums.noisy.trajectories import Trajectories
from tadoru.sums.vectors import dot

_RANDOM_DRAW_S = 3e-8


class Point(NamedTuple):
    position: Floats


class GibbsSampler:
    """Along the axes of the fit, or else of small blocks."""

    dtype = np.float64

    def __init__(self, terms: Terms, fit: Fit | None) -> None:
        self._terms, self._blocks = terms, build_blocks(terms, fit.root if fit else None)
        self._blurred, self.size = blurred_for_sweeps(terms, fit), len(terms.prior_sds)
        entries = len(self._blocks.rates) + 4 * int(terms.sums.offsets[-1])
        self.sweep_s = ENTRY_S * entries + _RANDOM_DRAW_S * (self.size + len(self._blurred.terms))

    def advance(self, rng: Generator, state: Point, first: int, thin: int, out: Floats) -> None:
        sums, factors = self._terms.sums, self._terms.factors
        sweep(rng, sums, factors, self._blocks, self._blurred, state.position, thin, out)


class HamiltonianSampler:
    """A sweep is one trajectory."""

    dtype = np.float64

    def __init__(self, trajectories: Trajectories, unknowns: int) -> None:
        self._trajectories, self.size, self.sweep_s = trajectories, unknowns, trajectories.move_s

    def advance(self, rng: Generator, state: Point, first: int, thin: int, out: Floats) -> None:
        for draw in out:
            for _ in range(thin):
                self._trajectories.move(rng, state.position)
            draw[:] = state.position


class DirectSampler:
    """Independent draws from a normal posterior, which its fit matches exactly."""

    dtype = np.float64

    def __init__(self, fit: Fit) -> None:
        self._means, self.size = fit.means.copy(), len(fit.means)
        # A triangular root of the covariance halves the cost of a draw.
        self._lower = np.ascontiguousarray(np.transpose(np.linalg.qr(fit.root.T, mode="r")))
        self.sweep_s = self.size * (ENTRY_S * self.size / 4 + _RANDOM_DRAW_S)

    def advance(self, rng: Generator, state: Point, first: int, thin: int, out: Floats) -> None:
        _draw_normal(rng, self._means, self._lower, thin, out)


@kernel
def _draw_normal(rng: Generator, means: Floats, lower: Floats, thin: int, out: Floats) -> None:
    noise = np.empty(len(means))
    for draw in range(len(out)):
        for _ in range(thin):
            for i in range(len(means)):
                noise[i] = rng.standard_normal()
        for i in range(len(means)):
            out[draw, i] = means[i] + dot(noise[: i + 1], lower[i])

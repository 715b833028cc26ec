"""One sweep of collapsed Gibbs sampling over the lines (after eivour and thunder).

For each line in turn, with the others fixed: draw the split with the two levels integrated out,
then the levels given the split. Given split z, the levels x have log density -x'Ax / 2 + b'x.
A line with one level is treated as split after its last unknown, which leaves the second level
with no data and so with no effect.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from tadoru.arrays import Floats, Ints
from tadoru.compiled.kernels import hot_kernel, kernel
from tadoru.mcmc.draws import draw_from_log_weights, draw_log_quadratic
from tadoru.mcmc.metropolis import metropolis_accepts
from tadoru.sums.lines.likelihood import Likelihood
from tadoru.sums.vectors import add_scaled

# A level whose log likelihood curves by less than this across its whole range has no data.
_FLAT_CURVATURE = 1e-6
# How often a bounded line's split is also drawn given its levels. It is only a way out of a corner.
_PLAIN_SPLIT_CHANCE = 0.1


class Lines(NamedTuple):
    """Every line's split and levels."""

    starts: Ints  # (lines + 1,): line l holds the unknowns from starts[l] up to starts[l + 1]
    split: Ints  # (lines,): how many unknowns take the first level
    levels: Floats  # (lines, 2)


class LevelPrior(NamedTuple):
    """Normal; or, if the bounds are finite, uniform, with the normal serving as a proposal."""

    mean: float
    variance: float
    low: float
    high: float


class SplitTable(NamedTuple):
    """What a sweep needs of A, for a split after each unknown. It changes only with the data."""

    first_variance: Floats  # the entries of A^-1
    covariance: Floats
    second_variance: Floats
    log_volume: Floats  # -log|A| / 2


@hot_kernel
def level_precision(precision: Floats, cut: int, last: int) -> tuple[float, float, float]:
    """The data's part of A (first, cross, second), for a split just after unknown `cut`."""
    first, both = np.float64(precision[cut, cut]), np.float64(precision[last, cut])
    return first, both - first, precision[last, last] - 2 * both + first


@hot_kernel
def level_shifts(shift: Floats, split: int) -> tuple[float, float]:
    """The data's part of b, from a line's shift as running sums."""
    return np.float64(shift[split - 1]), np.float64(shift[-1] - shift[split - 1])


@kernel
def tabulate_splits(precision: Floats, starts: Ints, prior_variance: float) -> SplitTable:
    count = len(precision)
    rounding = 2.0 ** (-23 if precision.itemsize == 4 else -52)  # np.finfo would import SciPy
    table = SplitTable(np.empty(count), np.empty(count), np.empty(count), np.empty(count))
    for line in range(len(starts) - 1):
        for cut in range(starts[line], starts[line + 1]):
            first, cross, second = level_precision(precision, cut, starts[line + 1] - 1)
            first, second = first + 1 / prior_variance, second + 1 / prior_variance
            determinant = first * second - cross * cross
            if determinant < rounding * first * second:
                determinant = math.nan  # all that is left of it is rounding
            table.first_variance[cut] = second / determinant
            table.covariance[cut] = -cross / determinant
            table.second_variance[cut] = first / determinant
            table.log_volume[cut] = -0.5 * math.log(determinant)
    return table


@hot_kernel
def likelihood_gradient(likelihood: Likelihood, lines: Lines, gradient: Floats) -> None:
    """Write g - G base, as running sums: all that one line needs to know of the others."""
    gradient[:] = 0
    add_scaled(gradient, 1.0, likelihood.shift)
    for line in range(len(lines.split)):
        first, second = lines.levels[line, 0], lines.levels[line, 1]
        cut, last = lines.starts[line] + lines.split[line] - 1, lines.starts[line + 1] - 1
        add_scaled(gradient, second - first, likelihood.precision[cut])
        add_scaled(gradient, -second, likelihood.precision[last])


@hot_kernel
def line_shift(precision: Floats, gradient: Floats, lines: Lines, line: int, out: Floats) -> None:
    """The gradient along one line, with that line's own values taken back out: the data's b."""
    start, end = lines.starts[line], lines.starts[line + 1]
    first, second = lines.levels[line, 0], lines.levels[line, 1]
    to_cut = precision[start + lines.split[line] - 1, start:end]
    to_end, own = precision[end - 1, start:end], gradient[start:end]
    for i in range(len(out)):
        out[i] = own[i] + (first - second) * to_cut[i] + second * to_end[i]


@hot_kernel
def split_log_evidence(
    table: SplitTable, start: int, shift: Floats, prior: LevelPrior, out: Floats
) -> None:
    """out[z - 1] = log p(totals | split z) + constant = -log|A| / 2 + b'A^-1 b / 2."""
    end, prior_shift, whole = start + len(out), prior.mean / prior.variance, shift[len(out) - 1]
    v11, v12 = table.first_variance[start:end], table.covariance[start:end]
    v22, log_volume = table.second_variance[start:end], table.log_volume[start:end]
    for i in range(len(out)):
        b1, b2 = shift[i] + prior_shift, whole - shift[i] + prior_shift
        out[i] = log_volume[i] + 0.5 * (v11[i] * b1 * b1 + v22[i] * b2 * b2) + v12[i] * b1 * b2


@hot_kernel
def draw_levels(
    rng: Generator,
    data: tuple[float, float, float],
    shifts: tuple[float, float],
    first_prior: tuple[float, float],
    second_prior: tuple[float, float],
) -> tuple[float, float]:
    """Draw from N(A^-1 b, A^-1), given the data's part of A and b and each (mean, variance)."""
    a11, a12, a22 = data[0] + 1 / first_prior[1], data[1], data[2] + 1 / second_prior[1]
    b1 = shifts[0] + first_prior[0] / first_prior[1]
    b2 = shifts[1] + second_prior[0] / second_prior[1]
    marginal = a11 - a12 * a12 / a22  # the first level's precision, with the second integrated out
    first = (b1 - a12 * b2 / a22) / marginal + rng.standard_normal() / math.sqrt(marginal)
    return first, (b2 - a12 * first) / a22 + rng.standard_normal() / math.sqrt(a22)


@hot_kernel
def normal_log_density(prior: LevelPrior, level: float) -> float:
    """Less the constant -log(2 pi variance) / 2."""
    return -0.5 * (level - prior.mean) ** 2 / prior.variance


@hot_kernel
def _log_prior_ratio(prior: LevelPrior, level: float) -> float:
    """log(uniform density / normal density), less the constant `_accepts` adds."""
    return -normal_log_density(prior, level) if prior.low <= level <= prior.high else -math.inf


@hot_kernel
def _accepts(
    rng: Generator,
    prior: LevelPrior,
    new: tuple[float, float, bool],
    old: tuple[float, float, bool],
) -> bool:
    """Metropolis-Hastings: correct a draw of (first, second, is split) to the uniform prior."""
    log_ratio = _log_prior_ratio(prior, new[0]) - _log_prior_ratio(prior, old[0])
    if new[2]:
        log_ratio += _log_prior_ratio(prior, new[1])
    if old[2]:
        log_ratio -= _log_prior_ratio(prior, old[1])
    if new[2] != old[2]:
        constant = 0.5 * math.log(2 * math.pi * prior.variance / (prior.high - prior.low) ** 2)
        log_ratio += constant if new[2] else -constant
    return metropolis_accepts(rng, log_ratio)


@hot_kernel
def _draw_bounded_level(rng: Generator, prior: LevelPrior, precision: float, shift: float) -> float:
    if precision * (prior.high - prior.low) ** 2 < _FLAT_CURVATURE:
        precision = shift = 0.0  # all that is left of them is rounding
    return draw_log_quadratic(rng, precision, shift, prior.low, prior.high)


@hot_kernel
def move_line(
    precision: Floats, gradient: Floats, lines: Lines, line: int, new: tuple[int, float, float]
) -> None:
    """Set a line to (split, first, second), and keep the gradient in step."""
    split, first, second = new
    start, last = lines.starts[line], lines.starts[line + 1] - 1
    old_cut, cut = start + lines.split[line] - 1, start + split - 1
    old_first, old_second = lines.levels[line, 0], lines.levels[line, 1]
    lines.split[line], lines.levels[line, 0], lines.levels[line, 1] = split, first, second
    if old_cut == cut == last:
        add_scaled(gradient, old_first - first, precision[last])
        return
    real = gradient.dtype.type
    undo, redo, rise = real(old_first - old_second), real(second - first), real(old_second - second)
    old_row, new_row, last_row = precision[old_cut], precision[cut], precision[last]
    for i in range(len(gradient)):
        gradient[i] += undo * old_row[i] + redo * new_row[i] + rise * last_row[i]


@hot_kernel
def level_count(lines: Any, line: int) -> int:
    """1 or 2. `lines` is anything with `starts` and `split`."""
    return int(1 + (lines.split[line] < lines.starts[line + 1] - lines.starts[line]))


@hot_kernel
def count_split_lines(lines: Any) -> int:
    count = 0
    for line in range(len(lines.split)):
        count += level_count(lines, line) - 1
    return count


@hot_kernel
def _split_log_likelihood(
    precision: Floats, start: int, shift: Floats, first: float, second: float, out: Floats
) -> None:
    """out[z - 1] = log p(totals | split z, levels) + constant."""
    drop, to_end = first - second, precision[start + len(out) - 1, start : start + len(out)]
    for i in range(len(out)):
        curvature = 0.5 * drop * precision[start + i, start + i]
        out[i] = drop * (shift[i] - second * to_end[i] - curvature)


@hot_kernel
def draw_split(rng: Generator, log_likelihoods: Floats, whole_log_odds: float) -> int:
    """`whole_log_odds` is the prior's, for one level against a split at any one place."""
    log_likelihoods[-1] += whole_log_odds
    return draw_from_log_weights(rng, log_likelihoods) + 1


@hot_kernel
def sweep(
    rng: Generator,
    precision: Floats,
    table: SplitTable,
    gradient: Floats,
    lines: Lines,
    prior: LevelPrior,
    whole_log_odds: Floats,
    scratch: Floats,
) -> None:
    """Update every line once.

    whole_log_odds[k] is the prior log odds that a line has one level, when k other lines have
    two. `scratch` has two rows as long as the longest line.
    """
    split_lines, normal = count_split_lines(lines), (prior.mean, prior.variance)
    for line in range(len(lines.split)):
        start, length = lines.starts[line], lines.starts[line + 1] - lines.starts[line]
        shift, log_weights = scratch[0, :length], scratch[1, :length]
        was_split = lines.split[line] < length
        split_lines -= was_split
        log_odds = whole_log_odds[split_lines] + math.log(length - 1) if length > 1 else 0.0

        line_shift(precision, gradient, lines, line, shift)
        split_log_evidence(table, start, shift, prior, log_weights)
        split = draw_split(rng, log_weights, log_odds)
        data = level_precision(precision, start + split - 1, start + length - 1)
        first, second = draw_levels(rng, data, level_shifts(shift, split), normal, normal)

        if prior.low > -math.inf:
            old = (lines.levels[line, 0], lines.levels[line, 1], was_split)
            if not _accepts(rng, prior, (first, second, split < length), old):
                split, first, second = lines.split[line], old[0], old[1]
            # Where the data presses a level against a bound, nearly every proposal is rejected,
            # so each of the three is also drawn given the other two.
            b1, b2 = level_shifts(shift, split)
            a11, a12, a22 = level_precision(precision, start + split - 1, start + length - 1)
            first = _draw_bounded_level(rng, prior, a11, b1 - a12 * second)
            second = _draw_bounded_level(rng, prior, a22, b2 - a12 * first)
            if rng.random() < _PLAIN_SPLIT_CHANCE:
                _split_log_likelihood(precision, start, shift, first, second, log_weights)
                split = draw_split(rng, log_weights, log_odds)

        move_line(precision, gradient, lines, line, (split, first, second))
        split_lines += split < length

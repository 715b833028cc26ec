"""Find a point that every term allows, or else the observations that contradict each other."""

import math

import numpy as np

from tadoru.arrays import Floats, Ints
from tadoru.compiled.kernels import hot_kernel, kernel
from tadoru.errors import InputError
from tadoru.sums.factors import BLUR, HIGH, LOW
from tadoru.sums.noisy.centre import find_centre
from tadoru.sums.noisy.terms import END, Terms, as_matrix, first_broken, holds, prior_variance
from tadoru.sums.vectors import row_dot

# In sds of an observation's noise. From further off, a sweep heads for the thin ridge that precise
# totals leave in huge steps, and ends up wedged in a corner of the bounds.
FAR = 10.0

_LEAST_DEPTH = 1e-6  # inside a bound, in prior sds
_VISITS_PER_TERM = 2000
_MOST_NAMED = 12
_NO_PART = 1e-9  # of the largest multiplier in a proof


class ContradictionError(InputError):
    """No values fit all of `observations`, numbered from 0, and the priors of `unknowns`."""

    def __init__(self, observations: list[int], unknowns: list[int]) -> None:
        named = f"observation{_listed(observations)}"
        priors = f", given the prior bounds of unknown{_listed(unknowns)}" if unknowns else ""
        super().__init__(f"no values fit {named} (counted from 0){priors}. Nothing was added")
        self.observations, self.unknowns = observations, unknowns

    def __reduce__(self) -> tuple[type, tuple[list[int], list[int]]]:
        return type(self), (self.observations, self.unknowns)  # so that it can leave a worker


def _listed(numbers: list[int]) -> str:
    if len(numbers) > _MOST_NAMED:
        first = ", ".join(map(str, numbers[: _MOST_NAMED - 1]))
        return f"s {first}, ... {numbers[-1]} ({len(numbers):,} in all)"
    return f"{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers))}"


@hot_kernel
def _reflect(terms: Terms, term: int, point: Floats) -> None:
    """Move as far inside a term's bounds as the point was outside, but not past their middle."""
    sums, low, high = terms.sums, terms.factors[term, LOW], terms.factors[term, HIGH]
    value, variance = row_dot(sums, term, point), prior_variance(terms, term)
    depth = max(low - value, value - high, _LEAST_DEPTH * math.sqrt(variance))
    depth = min(depth, (high - low) / 2)
    step = ((low + depth if value <= low else high - depth) - value) / variance
    for k in range(sums.offsets[term], sums.offsets[term + 1]):
        point[sums.columns[k]] += step * sums.weights[k] * terms.prior_sds[sums.columns[k]] ** 2


@kernel
def relax(terms: Terms, point: Floats, first: int, visits_per_term: int) -> bool:
    """Reflect in broken terms, and recheck their neighbours (Motzkin and Schoenberg, 1954)."""
    count, sums = len(terms.factors), terms.sums
    queue, queued = np.empty(count, np.int64), np.zeros(count, np.bool_)
    head, tail, budget = 0, count - first, visits_per_term * count
    for term in range(first, count):
        queue[term - first], queued[term] = term, True
    while head < tail and budget > 0:
        term, head = queue[head % count], head + 1
        if not holds(terms, term, point):
            _reflect(terms, term, point)
            queued[term] = False  # rounding may have left it broken
            for k in range(sums.offsets[term], sums.offsets[term + 1]):
                entry = terms.last_entry[sums.columns[k]]
                while entry != END:
                    other, entry, budget = terms.links[entry, 0], terms.links[entry, 1], budget - 1
                    if not queued[other]:
                        queue[tail % count], queued[other], tail = other, True, tail + 1
        else:
            queued[term] = False
    return head == tail


def _deepest_point(terms: Terms, near: Floats) -> tuple[Floats, Ints]:
    """The point furthest inside the bounds, and the terms that keep it from being further."""
    from scipy import optimize, sparse  # slow to import, and seldom needed

    matrix, size = as_matrix(terms), len(near)
    low, high, values = terms.factors[:, LOW], terms.factors[:, HIGH], matrix @ near
    matrix = matrix @ sparse.diags_array(terms.prior_sds)
    units = np.minimum(np.sqrt(matrix.power(2).sum(axis=1)), high - low)
    sharp = terms.factors[:, BLUR] == 0
    lower, upper = np.flatnonzero(sharp & (low > -np.inf)), np.flatnonzero(sharp & (high < np.inf))
    walls = np.concatenate([lower, upper])
    scales = np.concatenate([-1 / units[lower], 1 / units[upper]])
    answer = optimize.linprog(
        np.append(np.zeros(size), -1.0),
        sparse.hstack([sparse.diags_array(scales) @ matrix[walls], np.ones((len(walls), 1))]),
        scales * (np.concatenate([low[lower], high[upper]]) - values[walls]),
        bounds=[(None, None)] * size + [(None, 0.5)],
        method="highs-ipm",
    )
    if not answer.success:
        raise InputError(f"cannot tell whether the observations agree: {answer.message}")
    parts = abs(answer.ineqlin.marginals)
    return near + terms.prior_sds * answer.x[:-1], np.unique(walls[parts > _NO_PART * parts.max()])


def find_feasible(terms: Terms, near: Floats, first: int, couplings: int = 0) -> Floats:
    """A point strictly within all the bounds, given one within those of the `first` terms."""
    point = near.copy()
    if relax(terms, point, first, _VISITS_PER_TERM):
        return point
    if (centre := find_centre(terms, near, any_inside=True)) is not None:
        return centre.point
    point, blocking = _deepest_point(terms, near)
    if first_broken(terms, point, 0) == END:
        return point
    observed = blocking >= len(point)
    raise ContradictionError(
        (blocking[observed] - len(point) - couplings).tolist(), blocking[~observed].tolist()
    )


@hot_kernel
def plausible_range(factor: Floats) -> tuple[float, float]:
    """A term's bounds, with room for any blur."""
    return factor[LOW] - FAR * factor[BLUR], factor[HIGH] + FAR * factor[BLUR]


@kernel
def draw_back(terms: Terms, point: Floats, inside: Floats) -> None:
    """If a point is ruled out, move it towards one that is not, until it is well within bounds."""
    share = math.inf
    for term in range(len(terms.factors)):
        low, high = plausible_range(terms.factors[term])
        value = row_dot(terms.sums, term, point)
        if not low < value < high:
            safe = row_dot(terms.sums, term, inside)
            if terms.factors[term, BLUR] == 0 or low < safe < high:
                share = min(share, ((low if value <= low else high) - safe) / (value - safe))
    if share < math.inf:
        for i in range(len(point)):
            point[i] = inside[i] + share / 2 * (point[i] - inside[i])

"""Hard posteriors whose answers are known, as Tadoru vector densities. The data are simulated.

The default step was developed on `TUNED`, and never on `HELD_OUT`, though on others of the same
kinds. Draws are right if every checked figure is in its range. A range is some four Monte Carlo
errors to each side, or more, at the 400 effective draws that the verdict asks for; those of tails'
shares are tighter.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numba
import numpy as np
from scipy import optimize, special, stats

from tadoru import logpdf

MEAN_TOLERANCE, SD_TOLERANCE = 0.25, 0.2  # in posterior sds
POSITIVE, FREE = (0, np.inf), (-np.inf, np.inf)


class HardPosterior(NamedTuple):
    log_density: Callable
    init: list
    width: object  # of a wide normal prior about `init`, for the peers that need one
    is_right: Callable  # of draws as (draw, parameter)
    bounds: list | None = None

    @property
    def ends(self):
        """The lower and upper bounds, as two rows."""
        return np.array(self.bounds or [FREE] * len(self.init), float).T


@cache
def vectorised(log_density):
    """The density of each row, compiled as one loop. NaN, which comes of overflow, gives -inf."""
    compiled = numba.njit(log_density, error_model="numpy")

    @numba.njit
    def of_rows(rows, ends):
        values = np.full(len(rows), -np.inf)
        for i in range(len(rows)):
            inside = True
            for k in range(rows.shape[1]):
                inside &= ends[0, k] < rows[i, k] < ends[1, k]
            value = compiled(rows[i]) if inside else np.nan
            if value < np.inf:
                values[i] = value
        return values

    return of_rows


def near(value, exact, tolerance):
    return bool(np.all(abs(value - exact) < tolerance))


def has_moments(draws, mean, sd):
    right_sd = near(draws.std(axis=0), sd, SD_TOLERANCE * sd)
    return right_sd and near(draws.mean(axis=0), mean, MEAN_TOLERANCE * sd)


def moments(points, log_weights):
    weights = special.softmax(log_weights)
    mean = weights @ points
    return mean, np.sqrt(weights @ (points - mean) ** 2)


def log_densities(log_density, points):
    return vectorised(log_density)(points, np.array([FREE] * points.shape[1]).T)


def by_quadrature(log_density, *ranges):
    """Means and sds by the trapezium rule, over a box that is checked to hold all the mass."""
    axes = np.meshgrid(*(np.linspace(*ends, 40) for ends in ranges), indexing="ij")
    points = np.stack(axes, axis=-1).reshape(-1, len(ranges))
    values = log_densities(log_density, points)
    on_edge = ((points == points[0]) | (points == points[-1])).any(axis=1)
    assert values[on_edge].max() < values.max() - 10
    return moments(points, values)


# The kinds that the default step was developed on.

YEARS = np.arange(1980.0, 2020)
COUNTS = np.random.default_rng(0).poisson(np.exp(2 + 0.02 * (YEARS - 2000))).astype(float)


def banana(x):
    return logpdf.normal(x[0], 0, 10) + logpdf.normal(x[1], 3 - 0.03 * x[0] ** 2, 1)


def five_cauchys(x):
    return logpdf.cauchy(x, 0, 1)


def funnel(x):
    log_variance, rest = x[0], x[1:]
    return logpdf.normal(log_variance, 0, 3) + logpdf.normal(rest, 0, np.exp(log_variance / 2))


def two_modes(x):
    return np.logaddexp(logpdf.normal(x, -5, 1), logpdf.normal(x, 5, 1))


def poisson_trend(x):
    """The years are not centred, so exp overflows a short way from the start."""
    return logpdf.normal(x, 0, 100) + logpdf.poisson(COUNTS, np.exp(x[0] + x[1] * YEARS))


def wide_bounds(x):
    return logpdf.normal(x[0], 0.3, 0.1)


TUNED = {
    # The sd is sqrt(19).
    "banana": HardPosterior(banana, [0, 0], 30, lambda d: near(d[:, 1].std(), 4.4, 0.5)),
    # 1% lies beyond 63.66.
    "five_cauchys": HardPosterior(
        five_cauchys, [0] * 5, 100, lambda d: 0.006 < (abs(d) > 63.66).mean() < 0.015
    ),
    # 4.78% lies in the neck.
    "funnel": HardPosterior(
        funnel, [0] * 3, [9, 30, 30], lambda d: near((d[:, 0] < -5).mean(), 0.05, 0.02)
    ),
    "two_modes": HardPosterior(
        two_modes, [1, 1], 10, lambda d: near((d[:, 0] > 0).mean(), 0.5, 0.1)
    ),
    "poisson_trend": HardPosterior(
        poisson_trend, [0, 0], [100, 0.05], lambda d: near(d[:, 1].mean(), 0.02, 0.01)
    ),
    "wide_bounds": HardPosterior(
        wide_bounds, [0], 10, lambda d: near(np.median(d), 0.3, 0.02), [(-1e15, 1e15)]
    ),
}

# The held-out ones.

_RNG = np.random.default_rng(2027)


def unequal_modes(x):
    narrow, wide = logpdf.normal(x, -4, 0.4), logpdf.normal(x, 5, 1.5)
    return np.logaddexp(np.log(0.7) + narrow, np.log(0.3) + wide)


def _unequal_modes_right(d):
    wide = d.mean(axis=1) > -1
    if not near(wide.mean(), 0.3, 0.09):
        return False
    return has_moments(d[wide], 5, 1.5) and has_moments(d[~wide], -4, 0.4)


MIXED = _RNG.normal(np.where(_RNG.random(120) < 0.35, -2.0, 2.0))


def label_switching(x):
    total = logpdf.normal(x[:2], 0, 5) + logpdf.beta(x[2], 2, 2)
    first, second = np.log(x[2]), np.log(1 - x[2])
    for y in MIXED:
        total += np.logaddexp(first - (y - x[0]) ** 2 / 2, second - (y - x[1]) ** 2 / 2)
    return total


@cache
def _sorted_mixture():
    return by_quadrature(label_switching, (-3.5, -0.5), (1, 3), (0.05, 0.7))


def _label_switching_right(d):
    swapped = d[:, 0] > d[:, 1]
    in_order = np.where(swapped[:, None], d[:, [1, 0, 2]] * [1, 1, -1] + [0, 0, 1], d)
    return near(swapped.mean(), 0.5, 0.1) and has_moments(in_order, *_sorted_mixture())


def ring(x):
    """The radius is normal and the angle is von Mises; 1 / radius is the Jacobian."""
    radius = np.hypot(x[0], x[1])
    return logpdf.normal(radius, 5, 0.1) + x[0] / radius - np.log(radius)


def _ring_right(d):
    radius = np.hypot(*d.T)
    cosine = special.i1(1) / special.i0(1)
    return has_moments(radius, 5, 0.1) and near((d.T / radius).mean(axis=1), [cosine, 0], 0.13)


def rosenbrock_chain(x):
    return logpdf.normal(x[0], 0.4, 0.5) + logpdf.normal(x[1:], x[:-1] ** 2, 0.2)


def _rosenbrock_right(d):
    innovations = np.column_stack([(d[:, 0] - 0.4) / 0.5, (d[:, 1:] - d[:, :-1] ** 2) / 0.2])
    far_along = (innovations[:, 0] > stats.norm.isf(0.05)).mean()
    return has_moments(innovations, 0, 1) and near(far_along, 0.05, 0.025)


SCHOOL_ERRORS = _RNG.uniform(9, 18, 8)
SCHOOL_SCORES = _RNG.normal(7, np.hypot(4, SCHOOL_ERRORS))


def centred_schools(x):
    mu, tau, effects = x[0], x[1], x[2:]
    prior = logpdf.normal(mu, 0, 5) + logpdf.half_cauchy(tau, 5) + logpdf.normal(effects, mu, tau)
    return prior + logpdf.normal(SCHOOL_SCORES, effects, SCHOOL_ERRORS)


@cache
def _schools_marginal():
    """With the effects integrated out: mu's mean and sd, and the deciles of tau."""
    mus, taus = np.linspace(-20, 30, 101), np.arange(0.01, 100, 0.02)
    sds = np.hypot(taus[:, None, None], SCHOOL_ERRORS)
    values = stats.norm.logpdf(SCHOOL_SCORES, mus[:, None], sds).sum(axis=2)
    values += stats.norm.logpdf(mus, 0, 5) + stats.halfcauchy.logpdf(taus, 0, 5)[:, None]
    shares = special.softmax(values).sum(axis=1).cumsum()
    deciles = np.interp([0.1, 0.5], shares, taus + 0.01)
    return moments(mus, special.logsumexp(values, axis=0)), deciles


def _schools_right(d):
    mu, deciles = _schools_marginal()
    below = (d[:, 1:2] < deciles).mean(axis=0)
    return has_moments(d[:, 0], *mu) and near(below, [0.1, 0.5], [0.045, 0.1])


def funnel_of_ten(x):
    return logpdf.normal(x[-1], 0, 3) + logpdf.normal(x[:-1], 0, np.exp(x[-1] / 2))


def _funnel_of_ten_right(d):
    tails = np.array([(d[:, -1] < -5).mean(), (d[:, -1] > 5).mean()])
    return has_moments(d[:, -1], 0, 3) and near(tails, 0.0478, 0.025)


# Correlated predictors, on scales from 0.1 to 10.
_UNITS = np.geomspace(0.1, 10, 30)
PREDICTORS = (_RNG.normal(size=(600, 30)) + _RNG.normal(size=(600, 1))) * _UNITS
_TRUE_LOG_ODDS = PREDICTORS @ (_RNG.normal(0, 0.25, 30) / _UNITS)
OUTCOMES = (_RNG.random(600) < special.expit(_TRUE_LOG_ODDS)).astype(float)


def logistic_30(x):
    return logpdf.normal(x, 0, 5) + logpdf.bernoulli_logit(OUTCOMES, PREDICTORS @ x)


@cache
def _logistic_moments():
    """By importance sampling from a t about the Laplace approximation."""

    def score(x):
        return PREDICTORS.T @ (OUTCOMES - special.expit(PREDICTORS @ x)) - x / 25

    mode = optimize.root(score, np.zeros(30)).x
    chances = special.expit(PREDICTORS @ mode)
    curvature = (PREDICTORS.T * chances * (1 - chances)) @ PREDICTORS + np.eye(30) / 25
    proposal = stats.multivariate_t(mode, np.linalg.inv(curvature), df=30, seed=1)
    points = proposal.rvs(60_000)
    log_weights = log_densities(logistic_30, points) - proposal.logpdf(points)
    assert 1 / np.sum(special.softmax(log_weights) ** 2) > 5000
    return moments(points, log_weights)


# Sds from 0.01 to 10, along random directions.
WHITENING = np.ascontiguousarray(
    np.linalg.qr(_RNG.normal(size=(100, 100)))[0] / np.geomspace(0.01, 10, 100)[:, None]
)
CENTRE = _RNG.normal(size=100)


def ill_conditioned_100(x):
    return logpdf.normal(WHITENING @ (x - CENTRE), 0, 1)


def _ill_conditioned_right(d):
    white = (d - CENTRE) @ WHITENING.T
    return has_moments(white, 0, 1) and near((white**2).mean(), 1, 0.03)


_LAGS = abs(np.subtract.outer(np.arange(10), np.arange(10)))
T_WHITENING = np.linalg.inv(np.linalg.cholesky(0.95**_LAGS) * np.arange(1.0, 11)[:, None])


def correlated_t(x):
    """Ten dimensions, and three degrees of freedom."""
    return -6.5 * np.log1p(np.sum((T_WHITENING @ x) ** 2) / 3)


def _correlated_t_right(d):
    white = d @ T_WHITENING.T
    levels = stats.f.cdf((white**2).mean(axis=1), 10, 3)
    shares = np.array([(levels > 0.5).mean(), (levels > 0.95).mean()])
    return near(shares, [0.5, 0.05], [0.1, 0.025]) and near((white > 0).mean(axis=0), 0.5, 0.11)


@numba.njit
def _infected(contact, recovery):
    """The share infected on each of 20 days of an SIR epidemic, by the midpoint method."""
    shares, well, ill, step = np.empty(20), 0.99, 0.01, 0.25
    for day in range(20):
        for _ in range(4):
            caught = step / 2 * contact * well * ill
            half_well, half_ill = well - caught, ill + caught - step / 2 * recovery * ill
            caught = step * contact * half_well * half_ill
            well, ill = well - caught, ill + caught - step * recovery * half_ill
        shares[day] = ill
    return shares


SURVEYS = _infected.py_func(0.9, 0.3) * np.exp(_RNG.normal(0, 0.2, 20))


def epidemic_ode(x):
    prior = logpdf.lognormal(x[:2], -0.5, 1) + logpdf.half_normal(x[2], 1)
    shares = _infected(x[0], x[1])
    if not np.all(shares > 0):  # the solver is unstable at absurd rates
        return -np.inf
    return prior + logpdf.lognormal(SURVEYS, np.log(shares), x[2])


@cache
def _epidemic_moments():
    return by_quadrature(epidemic_ode, (0.65, 1.2), (0.2, 0.42), (0.06, 0.75))


HELD_OUT = {
    "unequal_modes": HardPosterior(unequal_modes, [0] * 4, 10, _unequal_modes_right),
    "label_switching": HardPosterior(
        label_switching, [0, 0, 0.5], [5, 5, 1], _label_switching_right, [FREE, FREE, (0, 1)]
    ),
    "ring": HardPosterior(ring, [1, 1], 10, _ring_right),
    "rosenbrock_chain": HardPosterior(rosenbrock_chain, [0] * 4, [3, 5, 10, 50], _rosenbrock_right),
    "centred_schools": HardPosterior(
        centred_schools, [0, 1] + [0] * 8, 20, _schools_right, [FREE, POSITIVE] + [FREE] * 8
    ),
    "funnel_of_ten": HardPosterior(funnel_of_ten, [0] * 10, [30] * 9 + [9], _funnel_of_ten_right),
    "logistic_30": HardPosterior(
        logistic_30, [0] * 30, 2 / _UNITS, lambda d: has_moments(d, *_logistic_moments())
    ),
    "ill_conditioned_100": HardPosterior(
        ill_conditioned_100, [0] * 100, 10, _ill_conditioned_right
    ),
    "correlated_t": HardPosterior(correlated_t, [0] * 10, 50, _correlated_t_right),
    "epidemic_ode": HardPosterior(
        epidemic_ode,
        [0.5, 0.5, 1],
        1,
        lambda d: has_moments(d, *_epidemic_moments()),
        [POSITIVE] * 3,
    ),
}
HARD = TUNED | HELD_OUT

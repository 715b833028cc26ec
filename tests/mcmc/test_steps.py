"""One harness that every step must pass, and that wrong steps must fail."""

import math

import numpy as np
import pytest
from scipy import stats
from support import agrees

import tadoru
from tadoru import logpdf
from tadoru.mcmc.chain import current_log_density, settle, trial_log_density

# rate ~ Gamma(3, 2); value | rate ~ N(rate, 1); share ~ Beta(2, 5); count | share ~ Bin(4, share);
# -debt ~ Exp(1). Between them they have every kind of bound, a correlation and a discrete part.
INIT = {"rate": 1.0, "value": 0.0, "share": 0.5, "debt": -1.0, "count": 1}
BOUNDS = {"rate": (0, None), "share": (0, 1), "debt": (None, 0)}
SMOOTH = ["rate", "value", "share", "debt"]
MEANS = [1.5, 1.5, 2 / 7, -1, 8 / 7]
SQUARES = [3, 4, 3 / 28, 2, stats.betabinom(4, 2, 5).moment(2)]
PRODUCTS = [3, 4 * 3 / 28, 1]  # rate * value, share * count, (value - rate) ** 2


def log_density(x):
    rate, value, share, debt, count = x
    smooth = logpdf.gamma(rate, 3, 2) + logpdf.normal(value, rate, 1) + debt
    return smooth + logpdf.beta(share, 2, 5) + logpdf.binomial(count, 4, share)


def draw_value_and_share(rng, x):
    return rng.normal(x[0], 1), rng.beta(2 + x[4], 9 - x[4])


def draw_value_too_narrowly(rng, x):
    return rng.normal(x[0], 0.9)


def scale_rate(rng, x):
    return x[0] * math.exp(0.7 * rng.standard_normal())


def log_scaling(to, start):
    return logpdf.lognormal(to[0], math.log(start[0]), 0.7)


def count_weights(x):
    return [logpdf.binomial(k, 4, x[2]) for k in range(5)]


class UniformWalk(tadoru.Step):
    """As a user would write one."""

    def initial_memory(self, size):
        return np.full(size, 1.0)

    @staticmethod
    def transition(chain, block, memory):
        for k, place in enumerate(block):
            current = current_log_density(chain)
            chain.trial[place] += memory[k] * chain.rng.uniform(-1, 1)
            proposed = trial_log_density(chain, block)
            settle(chain, block, proposed, proposed - current)


class SkipsRejections(UniformWalk):
    """Keeps a draw only when its proposal is accepted, which is a common slip."""

    @staticmethod
    def transition(chain, block, memory):
        moved = False
        while not moved:
            current = current_log_density(chain)
            chain.trial[block[0]] += 3 * chain.rng.standard_normal()
            proposed = trial_log_density(chain, block)
            moved = settle(chain, block, proposed, proposed - current)


def passes(*steps):
    if not any(isinstance(step, tadoru.Enumerate) for step in steps):
        steps = (*steps, tadoru.Enumerate("count", range(5)))
    run = tadoru.sample(
        log_density, INIT, bounds=BOUNDS, steps=steps, chains=2, draws=100_000, seed=1
    )
    x = run.draws.reshape(-1, 5)
    return agrees(
        np.column_stack([x, x**2, x[:, 0] * x[:, 1], x[:, 2] * x[:, 4], (x[:, 1] - x[:, 0]) ** 2]),
        [*MEANS, *SQUARES, *PRODUCTS],
    )


RIGHT = {
    "default": [],
    "default, in two blocks": [tadoru.Adaptive("rate")],
    "default, with another step on the same block": [tadoru.Adaptive(SMOOTH), tadoru.Slice(SMOOTH)],
    "fixed walk": [tadoru.RandomWalk(SMOOTH, scale=[0.7, 1, 0.15, 0.8])],
    "adaptive walk": [tadoru.RandomWalk(SMOOTH)],
    "slice": [tadoru.Slice(SMOOTH)],
    "gibbs": [tadoru.Gibbs(["value", "share"], draw_value_and_share)],
    "hastings": [tadoru.MetropolisHastings("rate", scale_rate, log_scaling)],
    "enumeration by weights": [tadoru.Enumerate("count", range(5), count_weights)],
    "a user's step": [UniformWalk(SMOOTH)],
}
WRONG = {
    "no Hastings correction": [tadoru.MetropolisHastings("rate", scale_rate, None)],
    "a wrong conditional": [tadoru.Gibbs("value", draw_value_too_narrowly)],
    "rejections not repeated": [SkipsRejections("debt")],
}


@pytest.mark.parametrize("name", RIGHT)
def test_a_right_step_passes(name):
    assert passes(*RIGHT[name])


@pytest.mark.parametrize("name", WRONG)
def test_a_wrong_step_fails(name):
    assert not passes(*WRONG[name])


def scaled_normal(x, data):
    centres, whitener = data
    return -0.5 * np.sum((whitener @ (x - centres)) ** 2)


@pytest.mark.parametrize(
    ("sds", "correlation", "distance"),
    [
        ([1e-6, 1.0, 1e6], 0.5, 3),
        ([1.0, 1.0], 0.99999, 3),
        ([1.0] * 3, 0.9, 1000),
        ([1.0] * 40, 0.5, 3),
        ([2.0], 0, 3),
    ],
    ids=["scales", "ridge", "far start", "40 parameters", "1 parameter"],
)
def test_the_default_needs_no_tuning(sds, correlation, distance):
    sds = np.array(sds)
    factor = sds[:, None] * np.linalg.cholesky(correlation + (1 - correlation) * np.eye(len(sds)))
    centres = distance * sds * (-1.0) ** np.arange(len(sds))
    run = tadoru.sample(scaled_normal, 0 * sds, data=(centres, np.linalg.inv(factor)), seed=2)
    z = ((run.draws - centres) / sds).reshape(-1, len(sds))
    assert run.summary().converged
    assert agrees(np.hstack([z, z**2]), np.repeat([0, 1], len(sds)))


def piled_up(x):
    return logpdf.gamma(x[0], 0.2, 1) + logpdf.beta(x[1], 0.5, 0.5) + logpdf.lognormal(x[2], 0, 4)


def test_densities_that_pile_up_at_a_bound():
    run = tadoru.sample(
        piled_up, [1, 0.5, 1], bounds=[(0, None), (0, 1), (0, None)], draws=10_000, seed=3
    )
    exact = [stats.gamma(0.2), stats.beta(0.5, 0.5), stats.lognorm(4)]
    shares = np.array([0.01, 0.1, 0.5, 0.9])
    below = [run.draws[..., k].reshape(-1, 1) < one.ppf(shares) for k, one in enumerate(exact)]
    assert agrees(np.hstack(below), np.tile(shares, 3))

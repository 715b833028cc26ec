import math

import numpy as np
import pytest
from scipy import special, stats
from support import agrees

from tadoru.mcmc.draws import draw_from_log_weights, draw_log_quadratic, draw_truncated_normal

INF = math.inf


@pytest.mark.parametrize("offset", [0.0, -1e6, 1e6])
def test_discrete_draws_follow_their_weights_at_any_offset(offset):
    rng, log_weights = np.random.default_rng(1), np.array([0.0, -INF, 1.5, -2.0, 0.3, -900.0])
    draws = np.array([draw_from_log_weights(rng, log_weights + offset) for _ in range(8000)])
    counts = draws[:, None] == np.arange(6)
    assert not counts[:, [1, 5]].any()
    assert agrees(counts, special.softmax(log_weights))
    assert not agrees(counts, special.softmax(1.3 * log_weights))


def test_weights_are_exponentials():
    log_weights = np.linspace(-39, 0, 500)
    weights = log_weights.copy()
    draw_from_log_weights(np.random.default_rng(1), weights)
    np.testing.assert_allclose(weights, np.exp(log_weights), rtol=0, atol=1e-13)


@pytest.mark.parametrize(
    ("low", "high"),
    [
        (-INF, INF),
        (-1, 1),
        (-0.1, 4),
        (0, INF),
        (0.5, 1.2),
        (2, 3),
        (-INF, -3),
        (40, 41),
        (-9.01, -9),
    ],
)
def test_truncated_normal_has_the_right_distribution(low, high):
    rng, mean, sd = np.random.default_rng(2), 3.0, 2.0
    ends = (mean + sd * low, mean + sd * high)
    draws = [draw_truncated_normal(rng, mean, sd, *ends) for _ in range(5000)]
    assert stats.kstest(draws, stats.truncnorm(low, high, mean, sd).cdf).pvalue > 1e-4


@pytest.mark.parametrize(
    "arguments", [(0, 0, 1, 2), (0, 1, 2, 1), (math.nan, 1, 0, 1), (0, 1, INF, INF)]
)
def test_an_impossible_truncated_normal_is_nan_rather_than_a_hang(arguments):
    assert math.isnan(draw_truncated_normal(np.random.default_rng(1), *map(float, arguments)))


@pytest.mark.parametrize(
    ("arguments", "exact"),
    [
        ((0, 0, -1, 3), stats.uniform(-1, 4)),
        ((0, -2, 1, INF), stats.expon(1, 0.5)),
        ((1e-20, -2, 1, 2), stats.truncexpon(2, 1, 0.5)),
        ((0, 1, -INF, 0), stats.weibull_max(1)),
        ((4, 8, -INF, INF), stats.norm(2, 0.5)),
        ((4, 8, -1e200, 1e200), stats.norm(2, 0.5)),
        ((1, 0, 0, INF), stats.halfnorm()),
    ],
)
def test_a_log_quadratic_draw_covers_normal_exponential_and_uniform(arguments, exact):
    rng = np.random.default_rng(3)
    draws = [draw_log_quadratic(rng, *map(float, arguments)) for _ in range(5000)]
    assert stats.kstest(draws, exact.cdf).pvalue > 1e-4

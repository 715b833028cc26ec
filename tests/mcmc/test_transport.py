"""The maps that the default step proposes from."""

import numba
import numpy as np
import pytest
from scipy import stats

from tadoru.mcmc.density.transport.fitting import fitted_map, normal_map
from tadoru.mcmc.density.transport.maps import push
from tadoru.mcmc.density.transport.mixtures import Sample, log_weights


def curved_funnel(count):
    """In the order in which no parameter can be drawn given those before it."""
    rng = np.random.default_rng(1)
    scale, along, heavy = rng.normal(0, 2, count), rng.normal(0, 3, count), rng.standard_t(2, count)
    neck, ridge = rng.normal(0, np.exp(scale)), rng.normal(along**2, 0.5)
    heights = stats.norm.logpdf([scale, along], 0, [[2], [3]]).sum(axis=0) + stats.t.logpdf(
        heavy, 2
    )
    heights += stats.norm.logpdf(neck, 0, np.exp(scale)) + stats.norm.logpdf(ridge, along**2, 0.5)
    return Sample(np.column_stack([neck, ridge, heavy, scale, along]), heights, 1.0)


@pytest.fixture(scope="module")
def maps():
    return fitted_map(curved_funnel(2000).points, 2000, np.eye(5)).maps


def test_a_map_follows_a_ridge_a_funnel_and_a_heavy_tail_where_a_normal_cannot(maps):
    sample = curved_funnel(3000)
    normal = normal_map(sample.points.mean(axis=0), np.diag(sample.points.std(axis=0)))
    assert abs(log_weights(maps, sample).mean()) < 0.1  # the Kullback-Leibler divergence
    assert log_weights(normal, sample).mean() > 3


def test_a_map_s_density_is_that_of_its_draws(maps):
    pushed = numba.njit(lambda maps, normal, free: push(maps, 0, normal, np.empty(5), free))
    rng, free, nearby = np.random.default_rng(2), np.empty((1, 5)), np.empty((5, 5))
    for normal in rng.normal(0, 2, (20, 5)):
        log_density = pushed(maps, normal, free[0])
        for k in range(5):
            pushed(maps, normal + 1e-6 * np.eye(5)[k], nearby[k])
        log_jacobian = np.linalg.slogdet((nearby - free) / 1e-6)[1]
        assert log_density == pytest.approx(
            stats.norm.logpdf(normal).sum() - log_jacobian, abs=1e-3
        )
        assert log_weights(maps, Sample(free, log_density, 1.0)) == pytest.approx(0, abs=1e-5)

"""The functions and random draws of chains in lanes."""

import numba
import numpy as np
import pytest
from scipy import stats

from tadoru.compiled.lanes import LANES, lane_array, load, store, uniform
from tadoru.mcmc.lanes import exp, log, new_stream, normal

ROWS = 50_000


@numba.njit
def apply(function, values):
    for row in range(len(values)):
        store(values, row, function(load(values, row)))
    return values


@numba.njit
def draw(stream, uniforms, normals):
    for row in range(len(uniforms)):
        store(uniforms, row, uniform(stream))
        store(normals, row, normal(stream))


def test_exp_and_log_have_single_precision():
    values = np.linspace(-79, 79, ROWS * LANES, dtype=np.float32).reshape(-1, LANES)
    powers = np.exp(values.astype(np.float64))
    assert np.abs(apply(exp, values.copy()) / powers - 1).max() < 5e-6
    assert apply(log, powers.astype(np.float32)) == pytest.approx(values, rel=1e-6, abs=3e-7)


def test_each_lane_has_its_own_stream_of_the_right_distribution():
    stream, uniforms, normals = (
        new_stream(np.random.default_rng(1)),
        lane_array(ROWS),
        lane_array(ROWS),
    )
    draw(stream, uniforms, normals)
    assert uniforms.min() > 0
    assert uniforms.max() < 1
    assert stats.kstest(uniforms.ravel(), "uniform").pvalue > 1e-4
    assert stats.kstest(normals.ravel(), "norm").pvalue > 1e-4
    assert stats.kstest(1.02 * normals.ravel(), "norm").pvalue < 1e-4
    lagged = np.hstack([normals[1:], normals[:-1], uniforms[1:], uniforms[:-1]])
    assert np.abs(np.corrcoef(lagged.T) - np.eye(4 * LANES)).max() < 5 / np.sqrt(ROWS)


def test_the_generator_is_xoshiro128_plus():
    stream = np.repeat(np.array([[1], [2], [3], [2**31]], np.uint32), LANES, axis=1)
    a, b, c, d = map(int, stream[:, 0])
    draw(stream, uniforms := lane_array(20), lane_array(20))
    expected = []
    for _ in range(60):  # a normal takes two
        expected.append((((a + d) % 2**32 >> 9) + 0.5) / 2**23)
        shifted, c, d = (b << 9) % 2**32, c ^ a, d ^ b
        a, b, c, d = a ^ d, b ^ c, c ^ shifted, (d << 11) % 2**32 | d >> 21
    assert uniforms[:, 3].tolist() == expected[::3]

"""The benchmark's checks must pass exact draws, and fail draws that are too narrow."""

import hard_posteriors as hard
import numpy as np
import pytest
from scipy import stats

COUNT = 20_000


def funnel(rng, size):
    log_variance = rng.normal(0, 3, (COUNT, 1))
    return np.hstack([log_variance, rng.normal(0, np.exp(log_variance / 2), (COUNT, size - 1))])


def banana(rng):
    along = rng.normal(0, 10, COUNT)
    return np.column_stack([along, rng.normal(3 - 0.03 * along**2)])


def unequal_modes(rng):
    wide = rng.random((COUNT, 1)) < 0.3
    return rng.normal(np.where(wide, 5, -4), np.where(wide, 1.5, 0.4), (COUNT, 4))


def ring(rng):
    angles = rng.vonmises(0, 1, COUNT)
    return (rng.normal(5, 0.1, COUNT) * [np.cos(angles), np.sin(angles)]).T


def rosenbrock_chain(rng):
    columns = [rng.normal(0.4, 0.5, COUNT)]
    for _ in range(3):
        columns.append(rng.normal(columns[-1] ** 2, 0.2))
    return np.column_stack(columns)


def coloured(whitening, white):
    return np.linalg.solve(whitening, white.T).T


EXACT = {
    "banana": banana,
    "five_cauchys": lambda rng: rng.standard_cauchy((COUNT, 5)),
    "funnel": lambda rng: funnel(rng, 3),
    "unequal_modes": unequal_modes,
    "ring": ring,
    "rosenbrock_chain": rosenbrock_chain,
    "funnel_of_ten": lambda rng: funnel(rng, 10)[:, ::-1],
    "ill_conditioned_100": lambda rng: (
        hard.CENTRE + coloured(hard.WHITENING, rng.normal(size=(COUNT, 100)))
    ),
    "correlated_t": lambda rng: coloured(
        hard.T_WHITENING, stats.multivariate_t(np.zeros(10), df=3, seed=rng).rvs(COUNT)
    ),
}


@pytest.mark.parametrize("name", EXACT)
def test_a_check_tells_right_draws_from_wrong(name):
    draws, is_right = EXACT[name](np.random.default_rng(0)), hard.HARD[name].is_right
    assert is_right(draws)
    assert not is_right(draws / 2)

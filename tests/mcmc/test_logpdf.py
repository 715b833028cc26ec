import numpy as np
import pytest
from scipy import stats

from tadoru import logpdf

REALS, COUNTS = np.array([0.1, 0.45, 0.9]), np.array([0.0, 1.0, 1.0])
CASES = {
    "normal": ((1.0, 2.0), stats.norm(1, 2)),
    "half_normal": ((2.0,), stats.halfnorm(0, 2)),
    "lognormal": ((1.0, 2.0), stats.lognorm(2, 0, np.e)),
    "student_t": ((3.0, 1.0, 2.0), stats.t(3, 1, 2)),
    "cauchy": ((1.0, 2.0), stats.cauchy(1, 2)),
    "half_cauchy": ((2.0,), stats.halfcauchy(0, 2)),
    "laplace": ((1.0, 2.0), stats.laplace(1, 2)),
    "uniform": ((-0.5, 2.0), stats.uniform(-0.5, 2.5)),
    "exponential": ((2.0,), stats.expon(0, 0.5)),
    "gamma": ((3.0, 2.0), stats.gamma(3, 0, 0.5)),
    "inverse_gamma": ((3.0, 2.0), stats.invgamma(3, 0, 2)),
    "beta": ((1.0, 2.5), stats.beta(1, 2.5)),
    "bernoulli": ((0.3,), stats.bernoulli(0.3)),
    "binomial": ((5.0, 0.3), stats.binom(5, 0.3)),
    "poisson": ((2.5,), stats.poisson(2.5)),
    "negative_binomial": ((2.5, 0.3), stats.nbinom(2.5, 0.3)),
}


@pytest.mark.parametrize("name", CASES)
def test_log_densities_equal_scipy_s(name):
    (parameters, exact), ours = CASES[name], getattr(logpdf, name)
    theirs, inside = (exact.logpmf, COUNTS) if hasattr(exact, "pmf") else (exact.logpdf, REALS)
    assert ours(inside, *parameters) == pytest.approx(theirs(inside).sum())
    for x in (-1.0, 0.0, 0.5, 1.0, 7.0):
        assert ours(np.array([x]), *parameters) == pytest.approx(theirs(x))
    assert np.isnan(ours(inside, *parameters[:-1], -3.0))


def test_arguments_broadcast_and_lengths_must_agree():
    assert np.exp(logpdf.normal(160, 172, 6)) == pytest.approx(0.00899849441886468)
    assert logpdf.normal(1, REALS, REALS) == pytest.approx(stats.norm.logpdf(1, REALS, REALS).sum())
    assert logpdf.normal(REALS[:0], 0.0, 1.0) == logpdf.half_normal(REALS[:0], 1.0) == 0
    with pytest.raises(ValueError, match="differ in length"):
        logpdf.normal(1, REALS, REALS[:2])


def test_many_extreme_sds_neither_overflow_nor_hide_a_negative_pair():
    sds = np.repeat([1e-300, 1e-60, 3.0, 1e60, 1e300], 40)
    assert logpdf.normal(0.0, 0.0, sds[40:]) == pytest.approx(
        stats.norm.logpdf(0, 0, sds[40:]).sum()
    )
    assert logpdf.normal(0.0, 0.0, sds) == pytest.approx(stats.norm.logpdf(0, 0, sds).sum())
    assert np.isnan(logpdf.normal(0.0, 0.0, np.array([-1.0, -1.0])))


def test_multivariate_normal():
    covariance = np.array([[2, 0.5, 0.1], [0.5, 1, -0.3], [0.1, -0.3, 3]])
    exact = stats.multivariate_normal(COUNTS, covariance).logpdf(REALS)
    assert logpdf.multivariate_normal(REALS, COUNTS, covariance) == pytest.approx(exact)
    assert np.isnan(logpdf.multivariate_normal(REALS, COUNTS, -covariance))

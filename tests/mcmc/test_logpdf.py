import ast
import itertools
import math

import numpy as np
import pytest
from scipy import special, stats

from tadoru import logpdf
from tadoru.compiled import elementary
from tadoru.compiled.imports import modules_named_in, with_dependencies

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
    "bernoulli_logit": ((-0.7,), stats.bernoulli(special.expit(-0.7))),
    "binomial_logit": ((5.0, 0.7), stats.binom(5, special.expit(0.7))),
    "poisson_log": ((0.7,), stats.poisson(np.exp(0.7))),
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
    assert np.isnan(ours(inside, *parameters[:-1], np.nan))
    assert np.isnan(ours(np.array([np.nan]), *parameters))
    if not name.endswith(("_logit", "_log")):
        assert np.isnan(ours(inside, *parameters[:-1], -3.0))


@pytest.mark.parametrize("name", CASES)
def test_overflow_is_impossible_and_never_nan(name):
    parameters, ours = CASES[name][0], getattr(logpdf, name)
    for k, x in itertools.product(range(len(parameters)), (0.0, 0.5, 1.0, 3.0)):
        for value in (np.inf, -np.inf):
            assert ours(np.array([x]), *parameters[:k], value, *parameters[k + 1 :]) == -np.inf
        for value in (0.0, 5e-324, 1e-300, 1e300, 1.7e308):
            found = ours(np.array([x]), *parameters[:k], value, *parameters[k + 1 :])
            is_chance = name in ("bernoulli", "binomial", "negative_binomial") and value > 1
            assert not np.isnan(found) or is_chance or name == "uniform"
    assert ours(np.array([np.inf]), *parameters) == -np.inf


def test_far_out_values_keep_their_precision():
    def close(value):
        return pytest.approx(value, rel=1e-11, abs=0)

    one, counts = np.ones(1), np.array([0.0, 7, 63, 64, 1000])
    assert logpdf.bernoulli_logit(one, -800.0) == -800
    assert logpdf.bernoulli_logit(one, 50.0) == close(-np.exp(-50))
    assert logpdf.binomial_logit(one, 3.0, 900.0) == close(np.log(3) - 1800)
    assert logpdf.poisson_log(one, -800.0) == -800
    assert logpdf.poisson(counts, 30.0) == close(stats.poisson.logpmf(counts, 30).sum())
    assert logpdf.student_t(one, 1e18, 0.0, 1.0) == close(stats.norm.logpdf(1))
    limit = stats.poisson.logpmf(counts, 4).sum()
    assert logpdf.negative_binomial(counts, 2.0**52, 1 - 2.0**-50) == close(limit)


def test_exp_and_log_equal_numpy_s():
    rng = np.random.default_rng(0)
    edges = [0.0, -1.0, 1.0, np.inf, -np.inf, np.nan, 5e-324, 1e-310, 1.7e308, 709.7, 710, -746]
    wide = rng.choice([-1, 1], 2000) * np.exp(rng.uniform(-40, 7, 2000))
    values = np.concatenate([edges, wide, 1 + wide, np.exp(rng.uniform(-700, 700, 500))])
    for name, tolerance in (("exp", 2e-13), ("log", 2e-15), ("log1p", 2e-15)):
        with np.errstate(all="ignore"):
            exact = getattr(np, name)(values)
        found = list(map(getattr(elementary, name), values))
        np.testing.assert_allclose(found, exact, rtol=tolerance, atol=1e-322)


def test_pointwise_values_and_matrices():
    x, sds = np.array([[0.5, -1.0, 2.0], [1.0, 3.0, 0.1]]), np.array([[1.0], [2.0]])
    exact = stats.lognorm.logpdf(x, sds, scale=np.exp(REALS))
    assert logpdf.pointwise.lognormal(x, REALS, sds) == pytest.approx(exact)
    assert logpdf.normal(x, mean=REALS, sd=sds) == pytest.approx(
        stats.norm.logpdf(x, REALS, sds).sum()
    )
    with pytest.raises(ValueError, match="shape mismatch"):
        logpdf.normal(x, REALS[:2], sds)
    found = logpdf.pointwise.poisson(np.array([1, 2, 3]), np.array([2.0, np.inf, -1.0]))
    np.testing.assert_allclose(found, [math.log(2) - 2, -np.inf, np.nan])


def test_categorical():
    labels, chances = np.array([0, 2, 2]), np.array([0.2, 0.0, 0.8])
    assert logpdf.categorical(labels, chances) == pytest.approx(np.log(0.2 * 0.8 * 0.8))
    for impossible in (1, 3, -1):
        assert logpdf.categorical(np.array([impossible]), chances) == -np.inf
    assert np.isnan(logpdf.categorical(labels, 2 * chances))
    assert logpdf.categorical(labels, np.array([np.inf, 0, 1])) == -np.inf
    logits = np.array([[0, 1, 2], [1000, 0, -1000], [5, -np.inf, 5]])
    exact = special.log_softmax(logits, axis=1)[range(3), labels]
    assert logpdf.pointwise.categorical_logit(labels, logits) == pytest.approx(exact)
    assert logpdf.categorical_logit(labels, abs(logits)) == -np.inf
    with pytest.raises(ValueError, match="a row for each"):
        logpdf.categorical_logit(labels, logits[:2])


def test_dirichlet():
    x, shapes = np.array([0.2, 0.3, 0.5]), np.array([0.5, 2.0, 30.0])
    assert logpdf.dirichlet(x, shapes) == pytest.approx(stats.dirichlet.logpdf(x, shapes))
    rows = np.array([x, x[::-1]])
    assert logpdf.dirichlet(rows, 2) == pytest.approx(2 * stats.dirichlet.logpdf(x, [2] * 3))
    assert logpdf.dirichlet(2 * x, shapes) == logpdf.dirichlet(x, np.inf * shapes) == -np.inf
    assert np.isnan(logpdf.dirichlet(x, -shapes))
    with pytest.raises(ValueError, match="one in each row"):
        logpdf.dirichlet(rows[None], 2)


def test_sum_by_group():
    values, group = np.arange(11.0), np.arange(11) % 3
    assert (logpdf.sum_by_group(values, group, 4) == np.bincount(group, values, 4)).all()
    with pytest.raises(IndexError, match="numbered from 0"):
        logpdf.sum_by_group(values, group + 1, 3)


def test_log_sum_exp():
    for values in ([1e3, 1e3], [-1e3, -np.inf], [-np.inf], [np.inf, 0], [np.nan, 0], []):
        exact = special.logsumexp(np.array(values))
        assert logpdf.log_sum_exp(np.array(values)) == pytest.approx(exact, nan_ok=True)
    assert logpdf.log_sum_exp((0.0, 0.0)) == pytest.approx(np.log(2))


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
    assert logpdf.multivariate_normal(REALS, COUNTS, np.inf * covariance) == -np.inf
    assert logpdf.multivariate_normal(REALS, COUNTS + np.inf, covariance) == -np.inf
    rows = np.array([REALS, COUNTS])
    exact = stats.multivariate_normal(np.zeros(3), covariance).logpdf(rows)
    assert logpdf.pointwise.multivariate_normal(rows, 0, covariance) == pytest.approx(exact)


def test_a_bundle_takes_the_whole_package():
    modules = with_dependencies(modules_named_in(ast.parse("from tadoru import logpdf")))
    assert {"tadoru.logpdf.pointwise", "tadoru.logpdf.univariate"} <= set(modules)


def test_a_binomial_of_very_many_trials_is_a_poisson():
    for trials in (1e12, 1e15, 1e18):
        assert logpdf.binomial(7, trials, 3 / trials) == pytest.approx(stats.poisson.logpmf(7, 3))

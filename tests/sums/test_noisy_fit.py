"""The normal fit of NoisySums against exact answers."""

import numpy as np
import pytest
from scipy import stats

from tadoru import Exponential, MultivariateNormal, NoisySums, Normal, Uniform, Within
from tadoru.sums.noisy import posterior


def fitted(sums):
    """The means and the sds."""
    appraisal = sums.appraise(np.eye(sums.unknowns))
    return appraisal.means, appraisal.variances**0.5


@pytest.mark.parametrize("first", [0, 94])
def test_a_few_totals_are_fitted_however_the_unknowns_are_numbered(first):
    sums = NoisySums(100, Exponential(1), seed=1)
    sums.observe([first, first + 1], 8, noise=0.1)
    sums.observe([first + 1, first + 2], 1, noise=0.1)
    exact = [7.35, 0.62, 0.39]  # by importance sampling; each has an sd of 0.3
    assert sums.estimate()[first : first + 3] == pytest.approx(exact, abs=0.1)


@pytest.mark.parametrize("drift", [None, 1e9], ids=["right", "only in turn"])
def test_an_old_bound_is_matched_again_when_a_total_moves_its_sum(drift, monkeypatch):
    if drift:
        monkeypatch.setattr(posterior, "_DRIFT_TIMES_REVISITS", drift)
    sums = NoisySums(301, Normal(0, 1), seed=1)
    sums.bound_many(np.eye(301), low=-0.5)
    sums.estimate()
    sums.observe([200], -0.4, noise=0.2)
    mean, sd = -10 / 26, 26**-0.5
    exact = stats.truncnorm((-0.5 - mean) / sd, np.inf, mean, sd)
    found, wanted = np.array(fitted(sums))[:, 200], np.array([exact.mean(), exact.std()])
    assert (found == pytest.approx(wanted, rel=0.03)) == (drift is None)


def test_a_bound_reaches_the_priors_of_correlated_unknowns():
    def means(order):
        places = np.linspace(0, 60, 120)[order]
        prior = MultivariateNormal(1, np.exp(-((places - places[:, None]) ** 2) / 2), low=0)
        sums = NoisySums(120, prior, seed=1)
        sums.estimate()
        sums.bound([order.argmax()], high=0.05)
        return sums.estimate()[order.argsort()]

    assert means(np.arange(120)) == pytest.approx(means(np.arange(120)[::-1]), abs=0.05)


@pytest.mark.parametrize("prior", [Normal(0, 1), Exponential(1)])
def test_of_rising_bounds_only_the_last_counts(prior):
    sums = NoisySums(2, prior, seed=1)
    for turn, low in enumerate(np.linspace(0.05, 1.5, 30)):
        if turn % 2:
            sums.bound([1], low=low)
        else:
            sums.bound([1], weights=-3, high=-3 * low)
        means, sds = fitted(sums)
    exact = stats.expon(1.5) if prior == Exponential(1) else stats.truncnorm(1.5, np.inf)
    assert [means[1], sds[1]] == pytest.approx([exact.mean(), exact.std()], rel=0.02)


def test_a_repeated_comparison_counts_once_unless_it_is_noisy():
    def sds(times, noise=None):
        sums = NoisySums(3, Normal(0, 1), seed=1)
        sums.compare_many([[1, -1, 1]] * times, noise=noise)
        return fitted(sums)[1]

    assert sds(50) == pytest.approx((1 - 2 / np.pi / 3) ** 0.5, rel=0.01)
    assert (sds(50, noise=1.0) < 0.99 * sds(1, noise=1.0)).all()


def test_every_multiple_of_a_sum_is_the_same_sum():
    sums, multiples = NoisySums(3, Normal(0, 1), seed=1), np.arange(1, 101)[:, None] * [3, -5, 7]
    sums.compare_many(multiples)
    appraisal = sums.appraise(multiples / 7)
    assert appraisal.variances[6] == pytest.approx(83 * (1 - 2 / np.pi), rel=0.01)
    assert not appraisal.value_of_comparison().any()
    sums.bound([0, 1], low=0.9, weights=3)
    assert sums.appraise([[3, 3, 0]]).value_of_comparison(0.9) == [0]


def test_a_tiny_weight_makes_another_sum():
    sums = NoisySums(2, [Uniform(0, 1), Uniform(0, 1e18)], seed=1)
    sums.bound([0, 1], weights=[1, 1e-18], low=0.9)
    assert fitted(sums)[0][0] == pytest.approx(0.64, abs=0.03)


def test_a_thin_range_is_taken_if_its_sum_is_small_enough():
    sums = NoisySums(3, Normal(0, 1e15), seed=1)
    sums.observe([2], 3, noise=Within(absolute=0.01))
    sums.observe_many(np.eye(3)[:2], [3, 4], noise=1.0)
    sums.tie([0], [1], within=0.01)
    assert sums.estimate() == pytest.approx([3.5, 3.5, 3], abs=0.2)


@pytest.mark.parametrize(
    ("totals", "fraction"), [([4.0, 5.0], 0.3), ([5.0] * 8, 0.3), ([0.8] * 30, 0.9)]
)
def test_bounded_totals_of_one_sum_are_merged(totals, fraction):
    sums = NoisySums(1, Uniform(0, 10), seed=1)
    sums.observe_many(np.ones((len(totals), 1)), totals, noise=Within(fraction))
    grid = np.linspace(max(totals) / (1 + fraction), min(totals) / (1 - fraction), 20_000)
    mean = np.average(grid, weights=grid ** -len(totals))
    sd = np.average((grid - mean) ** 2, weights=grid ** -len(totals)) ** 0.5
    assert np.ravel(fitted(sums)) == pytest.approx([mean, sd], abs=0.15 * sd)

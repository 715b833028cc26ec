"""The tracker is approximate, so it is held to exact answers within stated shares of an sd."""

import numpy as np
import pytest
from scipy import integrate, special, stats
from support import agrees

from tadoru import (
    ChangePointSums,
    ConvergenceWarning,
    InputError,
    LineTracker,
    Normal,
    Uniform,
    Within,
)
from tadoru.arrays import Rows
from tadoru.sums.factors import PRECISION
from tadoru.sums.lines.gibbs import Lines
from tadoru.sums.lines.posterior import before_any_totals
from tadoru.sums.lines.sites import match_site, match_windows, revise_sites
from tadoru.sums.lines.spread import SpreadModel, draw_spread_with_levels
from tadoru.sums.noise import likelihood_of


def as_rows(matrix):
    rows, columns = np.nonzero(matrix)
    return Rows(np.searchsorted(rows, np.arange(len(matrix) + 1)), columns, matrix[rows, columns])


@pytest.mark.parametrize(("mean", "sd"), [(100, 30), (100, 2), (110, 3), (85, 2), (120, 3)])
def test_a_site_moves_the_moments_as_the_true_likelihood_does(mean, sd):
    t = np.linspace(100 / 1.1, 100 / 0.9, 20_001)
    density = stats.norm.pdf(t, mean, sd) / t
    density /= integrate.trapezoid(density, t)
    exact = integrate.trapezoid(density * t, t)
    exact_sd = integrate.trapezoid(density * (t - exact) ** 2, t) ** 0.5

    site = np.array(likelihood_of(100, Within(0.1)))
    precision, shift = match_site(float(mean), float(sd**2), site)
    variance = 1 / (precision + sd**-2)
    assert variance * (shift + mean / sd**2) == pytest.approx(exact, abs=0.01 * exact_sd)
    if 100 / 1.1 < mean < 100 / 0.9:
        assert variance**0.5 == pytest.approx(exact_sd, rel=0.01)
    else:  # the precision is held back
        assert exact_sd < variance**0.5 < sd * 0.65


def test_a_site_that_hides_its_cavity_does_not_grow_without_end():
    """The draws put a sum a little outside its window each time, as other sites pull at it."""
    sites = np.array([likelihood_of(100, Within(0.1))])
    match_windows(sites)
    for _ in range(30):
        variance = 1 / (sites[0, PRECISION] + 3**-2)
        revise_sites(sites, np.array([100 / 0.9 + variance**0.5 / 4]), np.array([variance]), 0.9)
    assert variance**0.5 > 1


@pytest.mark.parametrize("refit", [False, True])
def test_with_normal_noise_it_is_linear_regression(refit):
    """Lines of one have no split, so the posterior is normal. 90 totals outgrow the arrays."""
    rng, size = np.random.default_rng(1), 12
    sums = (
        rng.integers(0, 3, (90, size)) * (rng.random((90, size)) < 0.4)
        + np.eye(size)[rng.integers(size, size=90)]
    )
    totals = sums @ rng.normal(5, 2, size) + rng.normal(0, 3, 90)
    tracker = LineTracker([1] * size, Normal(5, 2), 3**0.5, draws=40_000, seed=1)
    for row, total in zip(sums, totals, strict=True):
        tracker.observe(np.flatnonzero(row), total, noise=3, weights=row[row != 0])
    if refit:
        tracker.refit(40_000)
    covariance = np.linalg.inv(np.eye(size) / 5 + sums.T @ sums / 9)
    mean = covariance @ (1 + sums.T @ totals / 9)

    focus, asked = rng.normal(size=(5, size)), rng.normal(size=(7, size))
    tracker.focus(as_rows(focus))
    means, variances, reaches = tracker.appraise(as_rows(asked))
    exact_variances = np.diag(asked @ covariance @ asked.T)
    assert np.abs((means - asked @ mean) / exact_variances**0.5).max() < 0.08
    np.testing.assert_allclose(variances, exact_variances, rtol=0.06)
    np.testing.assert_allclose(
        reaches, ((focus @ covariance @ asked.T) ** 2).sum(axis=0), rtol=0.15
    )


def test_a_focus_follows_later_totals():
    rng = np.random.default_rng(2)
    focus, asked = as_rows(rng.normal(size=(4, 9))), as_rows(rng.normal(size=(3, 9)))
    tracker = LineTracker([4, 5], Uniform(0, 10), 1.0, seed=1)
    tracker.focus(focus)
    tracker.observe([1, 2, 6], 14.0, noise=Within(0.1))
    followed = tracker.appraise(asked).reaches
    tracker.focus(focus)
    np.testing.assert_allclose(followed, tracker.appraise(asked).reaches)


def test_bounded_totals_match_importance_sampling_and_normal_noise_does_not():
    rng, count = np.random.default_rng(3), 400_000
    pairs = [[0, 1], [1, 2], [0, 2], [0], [1]] * 8
    totals = [np.array([10.0, 12.0, 9.0])[pair].sum() * rng.uniform(0.8, 1.2) for pair in pairs]
    proposed = rng.uniform([8, 10, 6], [12, 14, 12], (count, 3))
    weights = stats.norm.pdf(proposed, 10, 10**0.5).prod(axis=1)
    for pair, total in zip(pairs, totals, strict=True):
        t = proposed[:, pair].sum(axis=1)
        weights *= (abs(total / t - 1) < 0.2) / t
    exact = np.average(proposed, axis=0, weights=weights)
    sd = np.average((proposed - exact) ** 2, axis=0, weights=weights) ** 0.5

    tracker = LineTracker([1] * 3, Normal(10, 3), 3**0.5, draws=5000, seed=1)
    normal = ChangePointSums([1] * 3, Normal(10, 3), deviation_sd=1, seed=1)
    for pair, total in zip(pairs, totals, strict=True):
        tracker.observe(pair, total, noise=Within(0.2))
        normal.observe(pair, total, noise=0.2 * total / 3**0.5)
    for _ in range(12):
        tracker.refit(5000, revision=0.5)
    assert np.abs((tracker.means - exact) / sd).max() < 0.15
    assert np.abs((normal.sample(5000).values.mean(axis=0) - exact) / sd).max() > 0.5


@pytest.mark.parametrize("count", [20, 200])
def test_a_batch_of_totals_with_relative_noise_gives_honest_intervals(count):
    def is_covered(seed):
        rng = np.random.default_rng(seed)
        truth, tracker = rng.uniform(2, 8), LineTracker([1, 1], Uniform(0, 10), 0.01, seed=seed)
        for total in truth * rng.uniform(0.5, 1.5, count):
            tracker.observe([0], total, noise=Within(0.5))
        low, high = tracker.interval(0.9)
        return low[0] < truth < high[0]

    assert sum(map(is_covered, range(30))) > 27 - 3 * (30 * 0.9 * 0.1) ** 0.5


def test_bounded_totals_that_conflict_are_flagged():
    tracker = LineTracker([1, 1], Uniform(0, 10), 0.01, seed=1)
    for total in (2.0, 8.0):
        tracker.observe([0], total, noise=Within(0.1))
    with pytest.warns(ConvergenceWarning, match="bounded noise"):
        tracker.refit()


def test_with_no_totals_the_spread_and_the_split_chance_keep_their_priors():
    draws = LineTracker([3, 3], Uniform(0, 10), Uniform(1, 3), draws=200_000, seed=1).draws
    assert np.quantile(draws.spreads, [0.25, 0.5, 0.75]) == pytest.approx([1.5, 2, 2.5], abs=0.03)
    counts = np.bincount((draws.splits < 3).sum(axis=1)) / 200_000
    assert counts == pytest.approx(stats.betabinom(2, 0.3, 0.3).pmf([0, 1, 2]), abs=0.02)


def test_one_short_chain_covers_the_spread_s_prior_among_many_levels():
    tracker = LineTracker([2] * 60, Uniform(0, 80), Uniform(1, 20), seed=1, checked=False)
    # Moved alone, the spread crosses about a quarter of its range in this many sweeps.
    ends = [np.quantile(tracker.refit(300).spreads, [0.05, 0.95]) for _ in range(10)]
    assert np.mean(ends, axis=0) == pytest.approx([1.95, 19.05], abs=1)


def test_moving_the_spread_with_the_levels_keeps_its_exact_posterior():
    """Each level is seen by itself, so that they integrate out one by one."""
    seen, sds = np.array([1.0, 8.5, 3.0, 7.0, 5.0]), np.array([1.0, 0.4, 0.1, 3.0, 30.0])
    grid = np.linspace(0.5, 3, 2001)[:, None]
    within = stats.norm.cdf(10 - grid, seen, sds) - stats.norm.cdf(grid, seen, sds)
    exact = np.average(grid[:, 0], weights=np.prod(within / (10 - 2 * grid), axis=1))
    model = SpreadModel(0.5, 3.0, 0.0, 0.0, 0.0)  # so that only the bounds speak of it
    posterior = before_any_totals([1] * 5, Uniform(0, 10), None, model, np.float64)
    precision = np.diag(sds**-2)
    rng, spreads = np.random.default_rng(1), np.empty(20_000)
    lines = Lines(posterior.starts, np.ones(5, np.int64), np.full((5, 2), 5.0))
    spread = 1.0
    for draw, shares in enumerate(rng.random((len(spreads), 5))):
        low, high = special.ndtr((np.array([[spread], [10 - spread]]) - seen) / sds)
        lines.levels[:, 0] = seen + sds * special.ndtri(low + shares * (high - low))
        gradient = (seen - lines.levels[:, 0]) / sds**2
        spreads[draw] = spread = draw_spread_with_levels(
            rng, model, 0.0, posterior.prior, precision, gradient, lines, spread
        )
        assert abs(gradient - (seen - lines.levels[:, 0]) / sds**2).max() < 1e-9
    assert agrees(spreads, exact)
    assert not agrees(spreads, 1.1 * exact)


@pytest.mark.parametrize(
    ("prior", "spread", "message"),
    [
        (Uniform(0, 10), 5, "under half"),
        (Uniform(0, 10), 0, "above 0"),
        (Normal(0, 1), Uniform(1, 2), "Uniform prior"),
    ],
)
def test_an_impossible_spread_is_refused(prior, spread, message):
    with pytest.raises(InputError, match=message):
        LineTracker([3], prior, spread)


def test_a_sum_whose_weights_cancel_is_refused_and_changes_nothing():
    tracker = LineTracker([3], Uniform(0, 10), 1.0, seed=1)
    before = tracker.means
    for weights in ([1, -1, 0], [0.1, 0.2, -0.3], 0):
        with pytest.raises(InputError, match="cancel"):
            tracker.observe([1, 1, 1], 5.0, weights=weights, noise=Within(0.1))
    np.testing.assert_array_equal(tracker.means, before)


@pytest.mark.parametrize("checked", [True, False])
def test_readings_stay_calibrated_when_no_refit_is_called_for(checked):
    rng, inside = np.random.default_rng(1), []
    for seed in range(3):
        truth = rng.normal(0, 10, 150) + rng.uniform(-0.1, 0.1, 150)
        tracker = LineTracker([1] * 150, Normal(0, 10), 0.1, seed=seed, checked=checked)
        for _ in range(300):
            chosen = rng.choice(150, 5, replace=False)
            tracker.observe(chosen, truth[chosen].sum() + rng.normal(), noise=1.0)
        inside.append(abs(tracker.means - truth) < 1.645 * tracker.sds)
    assert (abs(np.mean(inside) - 0.9) < 0.06) == checked


def test_one_refit_finds_a_spread_far_from_the_middle_of_its_prior():
    rng = np.random.default_rng(1)
    truth = rng.uniform(10, 90, 20).repeat(10) + rng.uniform(-0.4, 0.4, 200)
    tracker = LineTracker([10] * 20, Uniform(0, 100), Uniform(0.1, 8), seed=1)
    for _ in range(400):
        chosen = rng.choice(200, 5, replace=False)
        tracker.observe(chosen, truth[chosen].sum() + rng.normal(0, 0.1), noise=0.1)
    assert tracker.refit().spreads.mean() == pytest.approx(0.4, rel=0.2)


def test_an_update_carries_to_a_line_that_only_an_earlier_total_ties_to_it():
    tracker = LineTracker([1] * 10, Normal(0, 1), 0.01, seed=1)
    tracker.observe([0, 1], 0, noise=0.01)
    tracker.observe([0], 2, noise=0.01)
    assert abs(tracker.means[1] + 2) < 2 * tracker.sds[1] < 0.04
    np.testing.assert_array_equal(tracker.interval(), tracker.interval())

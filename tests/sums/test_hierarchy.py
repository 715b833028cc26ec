"""The hierarchical sampler, against importance sampling on a model with every kind of move."""

import numpy as np
import pytest
from scipy import stats
from support import MOST_STANDARD_ERRORS

from tadoru.arrays import Rows
from tadoru.compiled.lanes import LANES
from tadoru.mcmc.lanes import new_stream
from tadoru.sums.hierarchy import inference, noise
from tadoru.sums.hierarchy.design import build_design, joined
from tadoru.sums.hierarchy.estimation import Estimator
from tadoru.sums.hierarchy.inference import Inference, Problem, Schedule
from tadoru.sums.hierarchy.model import (
    EVERY_TERM,
    INTERCEPT,
    ON_ITEMS,
    ON_TOTALS,
    OUTLYING_SD,
    OWN,
    SLOPE,
    Factor,
    Noise,
    Sums,
    Term,
    prior_centres,
)
from tadoru.sums.hierarchy.predictive import Predictive
from tadoru.sums.hierarchy.ridges import find_ridges
from tadoru.sums.hierarchy.sampler import Sweeps, Watched
from tadoru.sums.hierarchy.state import new_state

FACTORS = [
    Factor("item", OWN, 0, 0.6, outlying=0.1),
    Factor("other item", OWN, 1, 0.7),
    Factor("first", INTERCEPT, 0, 0.3, learnt=False),
    Factor("second", INTERCEPT, 1, 0.5, learnt=False),
    Factor("group", ON_ITEMS, 0, 0.3),
    Factor("slope", SLOPE, 0, 0.2, learnt=False, centre=0.1),
    Factor("day", ON_TOTALS, EVERY_TERM, 0.2),
    Factor("hour", ON_TOTALS, 1, 0.4),
]
KEYS = [[0, 1, 2], [0, 1], [0] * 3, [0] * 2, [5, 5, 9], [0] * 3, [0, 0, 0, 1, 1, 1], [0, 1, -1] * 2]
WEIGHTS = [
    np.array([[1, 1, 0], [1, 1, 0], [1, 1, 0], [1, 1, 0.5], [0, 0, 2], [1, 1, 0]]),
    np.array([[1, 0], [0, 1], [1, 1], [0, 0], [1, 0], [0, 1.0]]),
]
BASES, COVARIATE = [np.array([0.4, 0.5, 0.3]), np.array([0.1, 0.2])], np.array([1.0, -1.0, 2.0])
OFFSETS, OFFSET_SD = np.array([[1.0, 0, 1, 0, 1, 0]]), 0.1
TOTALS = np.array([1.0, 1.2, 1.3, 0.9, 2.5, 1.1])  # the fifth may be a slow item or a long stop
NOISE = Noise(
    np.array([-2.4, 0.5, -2.0]),
    np.array([0.6, 0.2, 0.1, 0.08, 0.02]),
    np.array([0, 1, 3, 2, 0.0]),
    np.array([1, 1.8, 4, 1, 5]),
)
SDS = np.array([factor.sd for factor in FACTORS])
NONE = np.empty((0, len(TOTALS)))


def rows_of(weights):
    totals, items = np.nonzero(weights)
    return Rows(
        totals.searchsorted(np.arange(len(weights) + 1)), items.copy(), weights[totals, items]
    )


def means_of(effects, coefficients):
    """From a list of (draws, levels) arrays, one for each factor."""
    own, other, first, second, group, slope, day, hour = effects
    costs = BASES[0] * np.exp(own + first + group[:, [0, 0, 1]] + slope * COVARIATE)
    others = BASES[1] * np.exp(other + second)
    by_hour = np.exp(np.column_stack([hour, 0 * hour[:, 0]])[:, KEYS[7]])
    sums = costs @ WEIGHTS[0].T + by_hour * (others @ WEIGHTS[1].T)
    return np.exp(day[:, KEYS[6]]) * sums + coefficients @ OFFSETS


def log_likelihood(mixture, totals, means, scales, references):
    weights, shifts, sds = noise.components(mixture)
    units = [scales, scales, scales, 1.0, np.maximum(references, 1)]
    parts = zip(weights, shifts, sds, units, [means / references] * 3 + [1, 1], strict=True)
    densities = [w * stats.norm.pdf(totals, means + m * u * g, s * u) for w, m, s, u, g in parts]
    return np.log(sum(densities) + 1e-300)


def weighted_moments(figures, log_weights):
    weights = np.exp(log_weights - log_weights.max())
    weights /= weights.sum()
    means = weights @ figures
    return means, np.sqrt(weights**2 @ (figures - means) ** 2)


@pytest.fixture(scope="module")
def exact():
    """The means of each effect, the coefficient and each total's mean, with their errors."""
    rng, count, effects = np.random.default_rng(1), 1_500_000, []
    for factor, centre, keys in zip(FACTORS, prior_centres(FACTORS, SDS), KEYS, strict=True):
        normal = rng.standard_normal((count, len(set(keys) - {-1})))
        wide = OUTLYING_SD * normal - OUTLYING_SD**2 / 2
        effects.append(
            np.where(rng.random(normal.shape) < factor.outlying, wide, centre + factor.sd * normal)
        )
    coefficients = OFFSET_SD * rng.standard_normal((count, 1))
    means, scales = means_of(effects, coefficients), noise.noise_scales(NOISE, TOTALS, NONE)
    likelihood = log_likelihood(NOISE, TOTALS, means, scales, TOTALS).sum(axis=1)
    return weighted_moments(np.hstack([*effects, coefficients, means]), likelihood)


def standard_errors_off(exact, spoil=lambda priors: priors):
    terms = [
        Term(rows_of(WEIGHTS[0]), BASES[0], COVARIATE),
        Term(rows_of(WEIGHTS[1]), BASES[1], np.zeros(2)),
    ]
    design, _ = build_design(FACTORS, Sums(terms, list(map(np.array, KEYS)), OFFSETS, NONE), TOTALS)
    estimator = Estimator(
        FACTORS, design, noise.NoiseModel(NONE, 1.0, False), np.array([OFFSET_SD])
    )
    estimator.variances = estimator.variances._replace(noise=NOISE)
    rng, watched = np.random.default_rng(2), Watched(np.arange(len(TOTALS)), joined([]))
    sweeps, state = (
        Sweeps(design, spoil(estimator.priors()), watched),
        new_state(design, new_stream(rng)),
    )
    row, draws = np.empty((1, sweeps.size), np.float32), []
    sweeps.advance(rng, state, 0, 200, row)
    sweeps.follow(find_ridges(design, sweeps.priors._replace(sds=3 * sweeps.priors.sds), state))
    assert sweeps.ridges.first[1] > 0
    for k in range(4000):
        sweeps.advance(rng, state, 7 * k, 7, row)
        draws.append(np.vstack([state.effects, state.coefficients, row.reshape(-1, LANES)]))
    batches = (
        np.reshape(draws, (10, 400, -1, LANES))
        .mean(axis=1)
        .transpose(0, 2, 1)
        .reshape(10 * LANES, -1)
    )
    errors = np.hypot(batches.std(axis=0, ddof=1) / np.sqrt(len(batches)), exact[1])
    return np.max(abs(batches.mean(axis=0) - exact[0]) / errors)


def test_the_sweep_samples_the_exact_posterior(exact):
    assert standard_errors_off(exact) < MOST_STANDARD_ERRORS


@pytest.mark.parametrize("field", ["scales", "sds", "outlying"])
def test_a_sampler_with_slightly_other_priors_fails(exact, field):
    def spoil(priors):
        return priors._replace(**{field: getattr(priors, field) * np.float32(1.4)})

    assert standard_errors_off(exact, spoil) > MOST_STANDARD_ERRORS


def problem_of(weights, totals, sd):
    items, none = np.arange(weights.shape[1]), np.empty((0, len(totals)))
    factors = [Factor("item", OWN, 0, sd), Factor("level", INTERCEPT, 0, 0.1, learnt=False)]
    term = Term(rows_of(weights), np.full(len(items), 1 / weights.sum(axis=1).mean()), 0.0 * items)
    sums, watched = Sums([term], [items, 0 * items], none, none), Watched(items[:2], joined([]))
    return Problem(
        factors, sums, totals, noise.NoiseModel(none, 2.0, False), np.empty(0), watched, items
    )


def fitted(weights, totals, sd, rounds=60):
    problem, items = problem_of(weights, totals, sd), np.arange(weights.shape[1])
    (term,) = problem.sums.terms
    posterior = Inference(problem, seed=1, workers=1).run(
        Schedule(rounds, thin=2, draws=2048 if len(items) < 9 else 128)
    )
    return posterior, term, Predictive(posterior).costs(0, term, {0: items, 1: 0 * items})


@pytest.mark.parametrize("cv", [0.1, 0.3])
def test_holding_the_noise_s_scale_at_reference_means_is_near_the_exact_posterior(cv):
    """In the exact one, each draw's own mean sets the scale."""
    rng = np.random.default_rng(1)
    weights = np.tile([[1.0, 1, 0], [0, 1, 1], [1, 0, 0]], (8, 1))
    totals = weights @ [0.4, 0.9, 0.5] * rng.lognormal(-(cv**2) / 2, cv, len(weights))
    posterior, term, draws = fitted(weights, totals, 0.4)
    (sd, _), _, mixture = posterior.variances
    logs = rng.normal(-(sd**2) / 2, sd, (400_000, 3)) + rng.normal(0, 0.1, (400_000, 1))
    costs, likelihood = term.base * np.exp(logs), 0
    for row, total in zip(weights, totals, strict=True):
        means = costs @ row
        scales = noise.noise_scales(mixture, means, np.empty((0, len(means))))
        likelihood += log_likelihood(mixture, total, means, scales, means)
    means, squares = np.split(weighted_moments(np.hstack([costs, costs**2]), likelihood)[0], 2)
    sds = np.sqrt(squares - means**2)
    assert np.all(abs(draws.mean(axis=1) - means) < 0.3 * sds)
    assert draws.std(axis=1) == pytest.approx(sds, rel=0.15)


@pytest.mark.parametrize(("sd", "cv"), [(0.15, 0.05), (0.9, 0.1)])
def test_variance_components_are_found_from_either_side_of_their_guess(sd, cv):
    rng = np.random.default_rng(1)
    weights = 1.0 * (rng.random((2000, 400)) < 0.02) + np.eye(400)[rng.integers(400, size=2000)]
    effects = rng.normal(-(sd**2) / 2, sd, 400)
    totals = weights @ np.exp(effects) / 9 * rng.lognormal(-(cv**2) / 2, cv, 2000)
    variances = fitted(weights, totals, 0.4, rounds=28)[0].variances
    assert variances.sds[0] == pytest.approx(effects.std(), rel=0.12)
    assert noise.typical_sd(variances.noise) == pytest.approx(cv, rel=0.12)


def test_unseen_levels_follow_the_prior_and_are_the_same_whenever_they_are_met():
    posterior, *_ = fitted(np.eye(20), np.linspace(0.5, 2, 20), 0.4, rounds=8)
    predictive, keys = Predictive(posterior), np.arange(100, 400)

    def logs(keys):
        return np.log(
            predictive.costs(0, Term(joined([]), np.ones(len(keys)), 0 * keys), {0: keys})
        )

    assert np.exp(logs(keys)).mean(axis=1) == pytest.approx(1, abs=1e-4)
    assert logs(keys).std(axis=1) == pytest.approx(
        np.hypot(posterior.variances.sds[0], 0.8 / np.sqrt(20)), rel=0.02
    )
    assert logs(keys).sum(axis=0).std() == pytest.approx(logs(keys).std() * np.sqrt(300), rel=0.25)
    assert np.array_equal(logs(keys[::-1])[::-1], logs(keys))


@pytest.mark.parametrize("interval", [0.5, 0.9, 0.99])
def test_the_noise_s_quantiles(interval):
    posterior, *_ = fitted(np.eye(20), np.linspace(0.5, 2, 20), 0.4, rounds=1)
    posterior = posterior._replace(
        variances=posterior.variances._replace(noise=NOISE), totals=10**6
    )
    means, none = np.array([1.0, 5.0]), np.empty((0, 2))
    found = Predictive(posterior).quantiles(np.log(means), np.zeros(2), none, interval)
    scales, (weights, shifts, sds) = noise.noise_scales(NOISE, means, none), noise.components(NOISE)
    parts = zip(weights, shifts, sds, [scales, scales, scales, 1, means], strict=True)
    chances = sum(w * stats.norm.cdf(found[[0, 2]], means + m * u, s * u) for w, m, s, u in parts)
    assert chances == pytest.approx(np.repeat([[0.5], [(1 + interval) / 2]], 2, 1), abs=1e-3)
    assert (found[1] > 0).all()


@pytest.mark.parametrize(("shortfall", "goes_on"), [(0.5, False), (1.5, True), (3, False)])
def test_with_no_budget_a_run_goes_on_only_if_twice_as_long_would_do(
    shortfall, goes_on, monkeypatch
):
    rng = np.random.default_rng(1)
    weights = 1.0 * (rng.random((300, 12)) < 0.8)
    totals = weights @ rng.lognormal(0, 0.4, 12) * rng.lognormal(0, 0.05, len(weights))
    problem = problem_of(weights, totals / totals.mean(), 0.4)
    problem = problem._replace(watched=Watched(np.arange(20), rows_of(np.eye(12))))
    first, twice = (Inference(problem, 1, 1).run(Schedule(20, thin)) for thin in (8, 16))
    ess = min(np.median(one.ess_bulk) for one in first.diagnostics)
    standard = inference.STANDARD._replace(median_ess=shortfall * ess)
    monkeypatch.setattr(inference, "STANDARD", standard)
    found = Inference(problem, 1, 1).converge(Schedule(20, 8), budget_s=0)
    expected = twice if goes_on else first
    np.testing.assert_array_equal(found.codes, expected.codes)
    np.testing.assert_array_equal(found.diagnostics[1].r_hat, expected.diagnostics[1].r_hat)

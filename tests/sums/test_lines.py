"""The change-point sampler, against exact answers on tiny models."""

import itertools

import numpy as np
import pytest
from scipy import integrate, special, stats
from support import agrees

import tadoru
from tadoru.errors import InputError
from tadoru.sums.lines import collapsed_sampler, gibbs, inference
from tadoru.sums.lines.model import ChangePointSums
from tadoru.sums.lines.posterior import LineDraws, dispersed_state
from tadoru.sums.priors import Normal, Uniform

LENGTHS = (4, 1, 3)
PRIOR = Normal(5.0, 2.0)
SUMS = np.array(
    [
        [1, 1, 0, 0, 1, 0, 0, 0],
        [0, 1, 1, 1, 0, 1, 0, 0],
        [0, 0, 0, 2, 0, 0, 1, 1],
        [1, 0, 1, 0, 0, -1, 0, 0.5],
        [0, 0, 0, 0, 1, 1, 1, 0],
    ]
)
TOTALS = np.array([12.0, 23.0, 21.0, 7.0, 14.0])
SDS = np.array([1.0, 1.5, 1.2, 0.8, 2.0])


def observed(lengths, prior, sums=SUMS, totals=TOTALS, checked=False, **options):
    model = ChangePointSums(lengths, prior, seed=1, checked=checked, **options)
    for row, total, sd in zip(sums, totals, SDS, strict=False):
        model.observe(np.flatnonzero(row), total, noise=sd, weights=row[row != 0])
        model.sample(1)  # the likelihood must follow totals that come between samples
    return model


def design(lengths, splits):
    """The matrix that takes levels to unknowns."""
    level = np.concatenate(
        [2 * i + (np.arange(n) >= z) for i, (n, z) in enumerate(zip(lengths, splits, strict=True))]
    )
    return (level[:, None] == np.unique(level)).astype(float)


def split_prior(lengths, splits, chance):
    return np.prod(
        [
            1 - chance if z == n else chance / (n - 1)
            for n, z in zip(lengths, splits, strict=True)
            if n > 1
        ]
    )


def every_split(lengths):
    return list(itertools.product(*(range(1, n + 1) for n in lengths)))


def exact_normal(chance, deviation_sd, sds=SDS):
    """Each combination of splits' probability, and the first two moments of E[unknown | levels]."""
    weights, moments = [], []
    noise = np.diag(sds**2) + deviation_sd**2 * SUMS @ SUMS.T
    gain = deviation_sd**2 * SUMS.T @ np.linalg.inv(noise)
    for splits in every_split(LENGTHS):
        spread = design(LENGTHS, splits)
        mean, covariance = np.full(8, PRIOR.mean), PRIOR.sd**2 * spread @ spread.T
        predictive = noise + SUMS @ covariance @ SUMS.T
        density = stats.multivariate_normal(SUMS @ mean, predictive).pdf(TOTALS)
        weights.append(split_prior(LENGTHS, splits, chance) * density)
        step = covariance @ SUMS.T @ np.linalg.inv(predictive)
        mean, covariance = (
            mean + step @ (TOTALS - SUMS @ mean),
            covariance - step @ SUMS @ covariance,
        )
        keep = np.eye(8) - gain @ SUMS
        mean = keep @ mean + gain @ TOTALS
        moments.append([*mean, *(mean**2 + np.diag(keep @ covariance @ keep.T))])
    weights = np.array(weights) / sum(weights)
    return weights, weights @ np.array(moments)


def exact_uniform(lengths, prior, sums, totals, chance):
    """The same, by Gauss-Legendre quadrature over the levels."""
    points, sizes = special.roots_legendre(24)
    points = prior.low + (prior.high - prior.low) * (points + 1) / 2
    weights, moments = [], []
    for splits in every_split(lengths):
        spread = design(lengths, splits)
        grid = np.indices([24] * spread.shape[1]).reshape(spread.shape[1], -1).T
        values = points[grid] @ spread.T
        misfit = (((values @ sums.T - totals) / SDS[: len(totals)]) ** 2).sum(axis=1)
        mass = np.prod(sizes[grid] / 2, axis=1) * np.exp(-misfit / 2)
        weights.append(split_prior(lengths, splits, chance) * mass.sum())
        moments.append(mass @ np.hstack([values, values**2]) / mass.sum())
    weights = np.array(weights) / sum(weights)
    return weights, weights @ np.array(moments)


def collapsed_draws(model, powers, width):
    """From the collapsed moves alone, with no cheap sweep that could make up for a fault."""
    posterior, rng = model._current(), np.random.default_rng(1)
    collapse = collapsed_sampler.CollapsedSampler(posterior).collapse._replace(width=width)
    state, values, splits = dispersed_state(posterior, rng, 0.5), [], []
    for _ in range(12_000):
        collapsed_sampler._move(rng, collapse, np.array(powers), state)
        counts = np.column_stack([state.split, np.diff(posterior.starts) - state.split])
        values.append(state.levels.ravel().repeat(counts.ravel()))
        splits.append(state.split.copy())
    return LineDraws(np.array(values), np.array(splits), None)


def matches(model, lengths, exact, draws=None):
    probabilities, moments = exact
    draws = draws or model.sample(200_000, warmup=100)
    visits = (draws.splits[:, None] == np.array(every_split(lengths))).all(axis=2)
    assert not visits[:, probabilities == 0].any()
    common = probabilities > 200 / len(visits)
    values = draws.values.astype(float)
    return agrees(
        np.hstack([visits[:, common], values, values**2]), [*probabilities[common], *moments]
    )


@pytest.mark.parametrize(
    ("chance", "deviation_sd", "dtype"),
    [
        (1.0, 0.0, np.float64),
        (1.0, 0.0, np.float32),
        (0.4, 0.0, np.float64),
        (0.6, 0.8, np.float64),
        (0.6, 0.8, np.float32),
    ],
)
def test_draws_match_enumeration(chance, deviation_sd, dtype):
    model = observed(LENGTHS, PRIOR, split_chance=chance, deviation_sd=deviation_sd, dtype=dtype)
    assert matches(model, LENGTHS, exact_normal(chance, deviation_sd))


@pytest.mark.parametrize("wrong", [{"split_chance": 0.55}, {"deviation_sd": 0.7}])
def test_a_slightly_wrong_sampler_fails(wrong):
    model = observed(LENGTHS, PRIOR, **{"split_chance": 0.6, "deviation_sd": 0.8, **wrong})
    assert not matches(model, LENGTHS, exact_normal(0.6, 0.8))


@pytest.mark.parametrize("totals", [[9.0, 17.0, 8.0], [2.0, 6.0, 19.0]], ids=["inside", "pressed"])
def test_bounded_levels_match_quadrature(totals):
    lengths, prior = (3, 2), Uniform(2.0, 8.0)
    sums = np.array([[1.0, 1, 0, 0, 0], [0, 1, 1, 1, 0], [0, 0, 1, 1, 0]])
    exact = exact_uniform(lengths, prior, sums, totals, 0.5)
    assert matches(observed(lengths, prior, sums, totals, split_chance=0.5), lengths, exact)
    unbounded = observed(lengths, Normal(5.0, 3**0.5), sums, totals, split_chance=0.5)
    assert not matches(unbounded, lengths, exact)


TEMPERED = [1.0, 0.4, 0.1, 0.4, 1.0]


@pytest.mark.parametrize(("powers", "width"), [([1.0], 4), ([1.0], 3), ([1.0], 2), (TEMPERED, 3)])
def test_collapsed_draws_match_enumeration(powers, width):
    model = observed(LENGTHS, PRIOR, split_chance=0.6)
    assert matches(model, LENGTHS, exact_normal(0.6, 0), collapsed_draws(model, powers, width))


def test_a_tempered_transition_that_does_not_come_back_the_same_way_fails():
    model = observed(LENGTHS, PRIOR, split_chance=0.6)
    draws = collapsed_draws(model, [1.0, 0.4, 0.7], 4)
    assert not matches(model, LENGTHS, exact_normal(0.6, 0), draws)


@pytest.mark.parametrize("powers", [[1.0], TEMPERED])
def test_collapsed_draws_of_bounded_levels_match_quadrature(powers):
    lengths, prior, totals = (3, 2), Uniform(2.0, 8.0), [6.0, 17.0, 13.0]
    sums = np.array([[1.0, 1, 0, 0, 0], [0, 1, 1, 1, 0], [0, 0, 1, 1, 0]])
    model = observed(lengths, prior, sums, totals, split_chance=0.5)
    exact = exact_uniform(lengths, prior, sums, totals, 0.5)
    assert matches(model, lengths, exact, collapsed_draws(model, powers, 3))


PRECISE_SDS = np.array([1e-3] * 4 + [2.0])


def precise(**options):
    model = ChangePointSums(LENGTHS, PRIOR, split_chance=0.6, seed=1, **options)
    for row, total, sd in zip(SUMS, TOTALS, PRECISE_SDS, strict=True):
        model.observe(np.flatnonzero(row), total, noise=sd, weights=row[row != 0])
    return model


def test_precise_totals_are_sampled_exactly_where_the_cheap_sweep_sticks():
    _, moments = exact_normal(0.6, 0, PRECISE_SDS)
    for checked in (True, False):
        values = precise(checked=checked).sample(20_000).values
        assert agrees(np.hstack([values, values**2]), moments) == checked


def test_loose_totals_keep_the_cheap_sweep(monkeypatch):
    monkeypatch.setattr(inference, "tempered", None)
    model = observed(LENGTHS, PRIOR, split_chance=0.6, checked=True)
    assert matches(model, LENGTHS, exact_normal(0.6, 0))


def test_a_run_has_values_and_splits_and_is_an_ordinary_one(tmp_path):
    model = precise()
    run = model.run(1000, chains=3, seed=2)
    longer = precise().run(2000, chains=3, seed=2, workers=1)
    model.observe([0], 2.0, noise=0.1)  # which the run does not see
    np.testing.assert_array_equal(run.extend(1000).draws, longer.draws)
    assert (run["values"].shape, run["splits"].shape) == ((3, 1000, 8), (3, 1000, 3))
    assert (run["splits[1]"] == 1).all()  # which is certain, not stuck
    longer.save(tmp_path / "run.npz")
    assert tadoru.load(tmp_path / "run.npz").summary().converged


def test_a_posterior_that_is_beyond_the_budget_says_so_and_falls_back_on_more_noise(monkeypatch):
    monkeypatch.setattr(inference, "_affordable", lambda sampler: False)
    monkeypatch.setattr(inference, "_MOST_S", 0.01)
    _, moments = exact_normal(0.6, 0, PRECISE_SDS)
    model = precise()
    for _ in range(2):
        with pytest.warns(tadoru.ConvergenceWarning, match="times as large") as caught:
            values = model.sample(2000).values
        assert caught[0].filename == __file__
        assert (abs(values.mean(axis=0) - moments[:8]) < 2 * values.std(axis=0)).all()
    assert not model.run(200).summary().converged


def test_the_marginal_likelihood_matches_numerical_integration():
    posterior = observed(LENGTHS, PRIOR)._current()
    state = dispersed_state(posterior, np.random.default_rng(1), 0.5)
    precision, lines = (
        posterior.likelihood.precision,
        gibbs.Lines(posterior.starts, state.split, state.levels),
    )
    shift, computed = np.empty(4), np.empty(4)
    gibbs.likelihood_gradient(posterior.likelihood, lines, state.gradient)
    gibbs.line_shift(precision, state.gradient, lines, 0, shift)
    table = gibbs.tabulate_splits(precision, lines.starts, PRIOR.sd**2)
    gibbs.split_log_evidence(table, 0, shift, posterior.prior, computed)

    others = [lines.levels[i, int(k >= lines.split[i])] for i in (1, 2) for k in range(LENGTHS[i])]
    axis = np.linspace(-15, 25, 401)
    first, second = np.meshgrid(axis, axis)
    integrals = []
    for split in range(1, 5):
        line = np.stack([first] * split + [second] * (4 - split), axis=-1)
        means = line @ SUMS[:, :4].T + SUMS[:, 4:] @ others
        density = stats.norm.pdf(TOTALS, means, SDS).prod(axis=-1)
        density *= stats.norm.pdf(first, 5, 2) * stats.norm.pdf(second, 5, 2)
        integrals.append(integrate.trapezoid(integrate.trapezoid(density, axis), axis))
    np.testing.assert_allclose(
        computed - computed[0], np.log(integrals) - np.log(integrals[0]), atol=1e-8
    )


@pytest.mark.parametrize(
    ("unknowns", "total", "options", "message"),
    [
        ([8], 1, {}, "from 0 to 7"),
        ([-1], 1, {}, "from 0 to 7"),
        ([], 1, {}, "at least one"),
        ([0], np.nan, {}, "finite"),
        ([0], 1, {"noise": 0}, "above 0"),
        ([0], 1, {"weights": [1, 2]}, "length 1"),
        ([0, 0], 1, {"weights": [1, -1]}, "cancel"),
    ],
)
def test_a_bad_total_changes_nothing(unknowns, total, options, message):
    model = observed(LENGTHS, PRIOR)
    with pytest.raises(InputError, match=message):
        model.observe(unknowns, total, **{"noise": 1, **options})
    np.testing.assert_array_equal(model.sample(5).values, observed(LENGTHS, PRIOR).sample(5).values)


@pytest.mark.parametrize("lengths", [[], [3, 0], [15_000, 15_000], [2.5]])
def test_bad_lines_are_refused(lengths):
    with pytest.raises(InputError):
        ChangePointSums(lengths, PRIOR)


def test_a_posterior_too_sharp_for_the_arithmetic_is_refused():
    model = ChangePointSums([2], Normal(0, 1e6))
    model.observe([0, 1], 8.5, noise=1e-3)
    with pytest.raises(InputError, match="too wide"):
        model.sample(10)


def test_a_short_call_is_checked_however_precise_the_earlier_totals_were():
    rng, model = np.random.default_rng(1), ChangePointSums([1] * 40, Normal(0, 1), seed=1)
    truth = rng.normal(size=40)
    model.observe([0], truth[0], noise=1e-4)
    model.sample(100)
    for _ in range(30):
        chosen = rng.choice(40, 3, replace=False)
        model.observe(chosen, rng.normal(truth[chosen].sum(), 0.01), noise=0.01)
    values = model.sample(100).values
    assert np.abs((values.mean(axis=0) - truth) / values.std(axis=0)).max() < 4

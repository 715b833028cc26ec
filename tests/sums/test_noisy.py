"""NoisySums against exact answers."""

import warnings

import numpy as np
import pytest
from posteriors import SUMS
from reference import read_entry
from scipy import sparse, stats
from support import MOST_STANDARD_ERRORS, agrees

import tadoru
from tadoru import (
    Exponential,
    MultivariateNormal,
    NoisySums,
    Normal,
    TruncatedExponential,
    TruncatedNormal,
    Uniform,
    Within,
)
from tadoru.sums.noisy import inference, normal, posterior, trajectories

METHODS = ["fitted", "blocks", "trajectories", "iterative trajectories"]


@pytest.fixture(params=METHODS)
def method(request, monkeypatch):
    """Each test runs by every method, as the size and the data would otherwise choose."""
    if request.param != "fitted":
        monkeypatch.setattr(posterior, "MOST_FITTED", 0)
    if "trajectories" in request.param:
        use_trajectories(monkeypatch)
    if "iterative" in request.param:
        monkeypatch.setattr(normal, "_MOST_DENSE", 0)
    return request.param


def use_trajectories(monkeypatch):
    begin = inference.Inference.__init__

    def at_once(self, *arguments):
        begin(self, *arguments)
        self._begin_trajectories(self.positions)

    monkeypatch.setattr(inference.Inference, "__init__", at_once)


def length(method, draws):
    """Trajectories are for large models, and take far longer than a sweep of a tiny one."""
    return min(draws, {"trajectories": 2000, "iterative trajectories": 500}.get(method, draws))


def pooled(run):
    return run.draws.reshape(-1, run.draws.shape[-1])


def toy(seed=1):
    sums = NoisySums(3, prior=Uniform(0, 10), seed=seed)
    sums.observe([0, 1], 8.5, noise=Within(0.1))
    sums.observe([1, 2], 8.8, noise=Within(0.1))
    return sums


TOY_MEANS = [4.370058947, 4.206275820, 4.662909559]
TOY_SDS = [2.456900190, 2.440240131, 2.475542642]


@pytest.mark.parametrize("method", METHODS[:2], indirect=True)
def test_the_toy_is_exact_enough_to_show_the_factor_of_one_over_the_sum(method):
    draws = pooled(toy().sample(500_000))
    assert agrees(draws, TOY_MEANS)
    assert agrees((draws - TOY_MEANS) ** 2, np.square(TOY_SDS))

    flat = NoisySums(3, prior=Uniform(0, 10), seed=1)  # the same windows, without that factor
    for pair, total in ([0, 1], 8.5), ([1, 2], 8.8):
        flat.observe(pair, total / 0.99, noise=Within(absolute=total / 9.9))
    assert not agrees(pooled(flat.sample(500_000)), TOY_MEANS)


@pytest.mark.parametrize("name", SUMS)
def test_the_reference_posteriors_match(shared, name):
    entry = read_entry(shared / "samplers", name)
    run = SUMS[name](entry["data"]).sample()
    assert run.summary().converged
    assert agrees(pooled(run), entry["mean"])
    assert agrees((pooled(run) - entry["mean"]) ** 2, np.square(entry["sd"]))


@pytest.mark.parametrize("method", METHODS[:2], indirect=True)
def test_an_estimate_tends_to_the_exact_mean_as_its_budget_grows(method):
    sums = toy()
    sums.observe([0], 1.0, noise=Within(absolute=2))  # which takes the means far from the prior's
    grid = np.stack(np.meshgrid(*[np.linspace(0.025, 9.975, 200)] * 3), -1).reshape(-1, 3)
    ratios = [8.5, 8.8] / (grid[:, :2] + grid[:, 1:])
    weights = ratios.prod(axis=1) * (abs(ratios - 1) < 0.1).all(axis=1) * (grid[:, 0] < 3)
    exact = np.average(grid, axis=0, weights=weights)
    sds = np.average((grid - exact) ** 2, axis=0, weights=weights) ** 0.5

    def errors(estimate):
        return abs(estimate - exact) / sds

    allowed = MOST_STANDARD_ERRORS / 100**0.5  # a default estimate is as good as 100 draws or more
    assert errors(sums.estimate()).max() < allowed < errors(np.full(3, 5.0)).min()
    assert errors(sums.estimate(sweeps=1_000_000)).max() < 0.03  # as near as the grid can tell
    assert errors(sums.estimate(milliseconds=2)).max() < 0.03


def test_a_normal_posterior_is_drawn_directly(method):
    rng = np.random.default_rng(1)
    matrix, totals, sds = rng.normal(size=(6, 8)), rng.normal(size=6), rng.uniform(0.01, 1, 6)
    sums = NoisySums(8, [Normal(i, 1 + i) for i in range(8)], seed=1)
    sums.observe_many(matrix, totals, noise=sds)
    prior = np.arange(1, 9) ** -2.0
    covariance = np.linalg.inv(np.diag(prior) + matrix.T / sds**2 @ matrix)
    mean = covariance @ (prior * np.arange(8) + matrix.T @ (totals / sds**2))
    np.testing.assert_allclose(sums.estimate(), mean, atol=1e-6)
    white = (pooled(sums.sample(length(method, 5000))) - mean) @ np.linalg.inv(
        np.linalg.cholesky(covariance)
    ).T
    assert agrees(white, 0)
    assert agrees(white[:, :, None] * white[:, None, :], np.eye(8))
    assert agrees(white[1:] * white[:-1], 0)


def test_each_prior_has_its_own_distribution(method):
    priors = {
        Uniform(-1, 3): stats.uniform(-1, 4),
        Normal(2, 3): stats.norm(2, 3),
        Exponential(4): stats.expon(0, 4),
        TruncatedNormal(-1, 2): stats.truncnorm(0.5, np.inf, -1, 2),
        TruncatedNormal(0, 1, -1, 2): stats.truncnorm(-1, 2),
    }
    draws = pooled(NoisySums(5, list(priors), seed=1).sample(length(method, 10_000)))
    levels = np.column_stack([one.cdf(x) for one, x in zip(priors.values(), draws.T, strict=True)])
    assert agrees(levels[:, :, None] < [0.05, 0.5, 0.9], [0.05, 0.5, 0.9])


def test_an_ordering_of_exponentials_gives_their_order_statistics(method):
    sums = NoisySums(5, Exponential(1), seed=1)
    for i in range(4):
        sums.compare([i + 1], [i])
    assert agrees(pooled(sums.sample(length(method, 20_000))), np.cumsum(1 / np.arange(5, 0, -1)))


@pytest.mark.parametrize("noise", [Within(1e-7), Within(absolute=1e-6), 1e-6])
@pytest.mark.slow
def test_it_mixes_along_a_very_thin_ridge(method, noise):
    sums = NoisySums(6, Uniform(0, 10), seed=1)
    for i in range(5):
        sums.observe([i, i + 1], 10.0, noise=noise)
    run = sums.sample(length(method, 2000))
    assert run.summary().converged
    assert agrees((pooled(run) - 5) ** 2, 100 / 12)


def test_precise_totals_that_conflict_meet_halfway(method):
    sums = NoisySums(2, Uniform(0, 10), seed=1)
    sums.observe_many([[1, 1], [1, 1]], [9.0, 11.0], noise=1e-3)
    draws = pooled(sums.sample(length(method, 2000)))
    assert agrees(draws.sum(axis=1), 10)
    assert agrees((draws - 5) ** 2, 100 / 12)


def test_blocks_that_share_sums_agree_with_one_block(monkeypatch):
    def moments():
        rng = np.random.default_rng(1)
        truth, sums = rng.uniform(0, 10, 40), NoisySums(40, Uniform(0, 10), seed=1)
        for turn in range(60):
            chosen, noise = rng.choice(40, 3, replace=False), [Within(0.1), 0.5][turn % 2]
            sums.observe(chosen, truth[chosen].sum(), noise=noise)
        blocks = len(sums._current().monitor.chains.sampler._blocks.sizes)
        return blocks, pooled(sums.sample(5000, thin=3))

    count, whole = moments()
    monkeypatch.setattr(posterior, "MOST_FITTED", 0)
    more, in_blocks = moments()
    assert count == 1 < more < 40
    assert agrees(whole - in_blocks, 0)
    assert agrees(whole**2 - in_blocks**2, 0)


@pytest.mark.parametrize("kind", ["normal", "relative", "absolute", "comparison"])
def test_a_running_estimate_is_close_to_a_long_run_s(kind):
    rng, sums = np.random.default_rng(1), NoisySums(60, Exponential(1), seed=1)
    truth = rng.exponential(1, 60)
    for _ in range(300):
        left, right = sorted(rng.permutation(60)[:8].reshape(2, 4), key=lambda i: -truth[i].sum())
        total, wobble = truth[left].sum(), rng.uniform(-0.1, 0.1)
        if kind == "comparison":
            sums.compare(left, right)
        elif kind == "relative":
            sums.observe(left, total * (1 + wobble), noise=Within(0.1))
        else:
            sums.observe(
                left, total + wobble, noise=0.1 if kind == "normal" else Within(absolute=0.1)
            )
        estimate = sums.estimate()
    draws = pooled(sums.sample(1000))
    # An error of 0.2 sd would add 2% to the error against the truth.
    assert np.mean(((estimate - draws.mean(axis=0)) / draws.std(axis=0)) ** 2) < 0.2**2
    quick = sums.draws(4000, approximate=True)
    assert np.median(quick.std(axis=0) / draws.std(axis=0)) == pytest.approx(1, abs=0.15)


def test_single_dense_and_sparse_observations_are_the_same():
    matrix, totals = np.array([[2.0, 0, -1], [0, 1, 1]]), [-3.0, 9.0]
    models = [NoisySums(3, Normal(5, 2), seed=1) for _ in range(3)]
    models[0].observe([0, 2, 0], -3, weights=[1, -1, 1], noise=0.5)
    models[0].observe([1, 2], 9, noise=0.5)
    models[1].observe_many(matrix.tolist(), totals, noise=0.5)
    models[2].observe_many(sparse.coo_matrix(matrix), totals, noise=[0.5, 0.5])
    for other in models[1:]:
        np.testing.assert_allclose(other.draws(5), models[0].draws(5))


def test_a_negative_total_has_relative_noise_too(method):
    sums = NoisySums(1, Uniform(-10, 10), seed=1)
    sums.observe([0], -3, noise=Within(0.5))
    draws = pooled(sums.sample(length(method, 20_000)))
    assert agrees(draws, -4 / np.log(3))
    assert not agrees(draws, -4)  # as it would be without the factor of one over the sum


def test_predictions_are_of_the_sum_and_then_of_its_total():
    sums = toy()
    np.testing.assert_allclose(sums.predict([0, 2], weights=[1, -2]), sums.draws() @ [1, 0, -2])
    exact = sums.predict([0], count=20_000)
    for noise, variances in (2.0, 4), (Within(absolute=3), 3), (Within(0.3), 0.03 * exact**2):
        assert agrees((sums.predict([0], noise=noise, count=20_000) - exact) ** 2 / variances, 1)


def test_its_runs_are_ordinary_ones(tmp_path):
    sums = toy()
    run = sums.sample(100, workers=1)
    sums.observe([0], 2.0, noise=0.1)  # which the run does not see
    np.testing.assert_array_equal(run.extend(100).draws, toy().sample(200, workers=2).draws)
    run.save(tmp_path / "run.npz")
    np.testing.assert_array_equal(tadoru.load(tmp_path / "run.npz")["x"], run.draws)
    with pytest.raises(tadoru.InputError, match="takes data"):
        run.update([1.0])


def test_trajectories_agree_with_sweeps_and_a_wrong_bounce_does_not(monkeypatch):
    def draws():
        rng, sums = np.random.default_rng(1), NoisySums(12, Exponential(1), seed=1)
        truth = rng.exponential(1, 12)
        for turn in range(9):
            chosen, noise = rng.choice(12, 4, replace=False), [Within(0.3), 0.2, None][turn % 3]
            if noise:
                sums.observe(chosen, truth[chosen].sum(), noise=noise)
            else:
                sums.compare(*sorted(chosen.reshape(2, 2), key=lambda i: -truth[i].sum()))
        values = pooled(sums.sample(1500, thin=2))
        return np.hstack([values, values**2])

    by_sweeps, bounce = draws(), trajectories.bounce
    use_trajectories(monkeypatch)
    assert agrees(draws() - by_sweeps, 0)

    def too_hard(walls, correlations, kicks):
        finished = bounce(walls, correlations, kicks)
        kicks *= 1.15
        return finished

    monkeypatch.setattr(trajectories, "bounce", too_hard)
    assert not agrees(draws() - by_sweeps, 0)


def ridge(unknowns, **options):
    """Precise totals of half as many sums as there are unknowns."""
    rng = np.random.default_rng(1)
    matrix = np.array([rng.permutation(unknowns) < 10 for _ in range(unknowns // 2)], float)
    sums = NoisySums(unknowns, Uniform(0, 10), seed=1, **options)
    totals = matrix @ rng.uniform(0, 10, unknowns)
    sums.observe_many(matrix, totals, noise=Within(absolute=0.01))
    return sums, matrix, totals


def test_the_size_at_which_the_fit_ends_does_not_show(monkeypatch):
    fitted = ridge(120)[0]
    monkeypatch.setattr(posterior, "MOST_FITTED", 119)
    unfitted, matrix, totals = ridge(120)
    one, other = fitted.draws(2000), unfitted.draws(2000)
    assert abs(other @ matrix.T - totals).max() < 0.01
    assert np.median(one.std(axis=0) / other.std(axis=0)) == pytest.approx(1, abs=0.03)
    assert np.mean(((fitted.estimate() - unfitted.estimate()) / one.std(axis=0)) ** 2) < 0.15**2
    assert unfitted.draws(5, approximate=True).shape == (5, 120)


@pytest.mark.parametrize("reading", ["estimate", "draws", "interval"])
def test_a_posterior_that_is_beyond_the_budget_says_so(reading, monkeypatch):
    monkeypatch.setattr(posterior, "MOST_FITTED", 0)
    for budget in ("_GIBBS_ONLY_S", "_GIBBS_BUDGET_S", "_BUDGET_S"):
        monkeypatch.setattr(inference, budget, 0.0)
    sums = ridge(120)[0]
    for _ in range(2):  # the second time, from the draws that were kept
        with pytest.warns(tadoru.ConvergenceWarning, match="chains disagree") as caught:
            getattr(sums, reading)()
        assert caught[0].filename == __file__


def test_too_few_sweeps_say_so_and_enough_of_them_change_method(monkeypatch):
    monkeypatch.setattr(posterior, "MOST_FITTED", 0)
    sums, exact = ridge(60)[0], ridge(60)[0].draws(2000)
    with pytest.warns(tadoru.ConvergenceWarning):
        sums.estimate(sweeps=40)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        while not sums._current().monitor.verdict.converged:
            sums.estimate(sweeps=4000)
    errors = (sums.estimate(sweeps=400) - exact.mean(axis=0)) / exact.std(axis=0)
    assert np.mean(errors**2) < 0.15**2


def test_a_slow_direction_that_hides_behind_quick_ones_is_found(monkeypatch):
    """Differences say nothing of the common offset, which a sweep barely moves."""
    monkeypatch.setattr(posterior, "MOST_FITTED", 0)
    rng, size = np.random.default_rng(1), 400
    sums = NoisySums(size, tadoru.TruncatedNormal(100, 10), seed=1)
    for _ in range(6 * size):
        sums.observe(rng.choice(size, 2, replace=False), 0.0, weights=[1, -1], noise=1.0)
    assert sums.draws().mean(axis=1).std() == pytest.approx(10 / size**0.5, rel=0.25)


def test_idle_unknowns_do_not_hide_a_few_slow_ones(monkeypatch):
    def error(seed):
        sums = NoisySums(50, Exponential(1), seed=seed)
        sums.compare_many(np.diff(np.eye(50)[:20], axis=0))
        return (sums.draws()[:, :20].mean(axis=0) - np.cumsum(gaps)) / np.cumsum(gaps**2) ** 0.5

    monkeypatch.setattr(posterior, "MOST_FITTED", 0)
    gaps = 1 / np.arange(20, 0, -1)  # between the order statistics
    assert 1 / np.mean(np.square([*map(error, range(8))])) > 100  # effective draws


@pytest.mark.parametrize("most_dense", [0, 1000])
def test_one_very_precise_total_does_not_swamp_the_rest(most_dense, monkeypatch):
    monkeypatch.setattr(normal, "_MOST_DENSE", most_dense)
    sums = NoisySums(501, Normal(0, 1), seed=1)
    sums.observe_many(sparse.eye_array(501), np.full(501, 2.0), noise=1)
    sums.observe([0, 1], 3, noise=1e-6)
    np.testing.assert_allclose(sums.estimate(), [1.5, 1.5] + [1] * 499, atol=1e-3)
    assert agrees(sums.draws(200)[:, 2:].ravel(), 1)


def test_draws_fit_precise_totals_under_priors_of_very_different_scales():
    rng = np.random.default_rng(1)
    sds = 10 ** rng.uniform(-4, 4, 501)
    matrix = np.array([rng.permutation(501) < 3 for _ in range(300)], float)
    totals = rng.normal(matrix @ rng.normal(0, sds), 1e-3)
    sums = NoisySums(501, Normal(0, sds), seed=1)
    sums.observe_many(matrix, totals, noise=1e-3)
    assert np.std(sums.draws(40) @ matrix.T - totals) == pytest.approx(1e-3, rel=0.1)


def plane_moments(log_density, centre, radius):
    """The means and variances of a density of two unknowns, by the midpoint rule."""
    steps = (np.arange(600) + 0.5) / 300 - 1
    grid = np.stack(np.meshgrid(steps, steps), -1).reshape(-1, 2) * radius + centre
    logs = log_density(*grid.T)
    weights = np.exp(logs - logs.max())
    means = np.average(grid, axis=0, weights=weights)
    return means, np.average((grid - means) ** 2, axis=0, weights=weights)


def matches(draws, means, variances):
    return agrees(draws, means) and agrees((draws - means) ** 2, variances)


@pytest.mark.parametrize("noise", [0.02, 0.5, 3.0])
@pytest.mark.parametrize("method", METHODS[:3], indirect=True)
def test_noisy_comparisons_ties_and_bounds_are_exact(method, noise):
    def model(noise):
        sums = NoisySums(2, [TruncatedExponential(2, 1, 4), Uniform(1, 4)], seed=1)
        sums.compare([0], [1], noise=noise)
        sums.tie([0], [1], within=1.0, noise=noise)
        sums.bound([0, 1], weights=[1, 2], high=7.0, noise=noise)
        return sums

    def log_density(x, y):
        chance = stats.norm(0, noise).logcdf
        tied = np.exp(chance(1 - abs(x - y))) - np.exp(chance(-1 - abs(x - y)))
        return -x / 2 + chance(x - y) + np.log(tied + 1e-300) + chance(7 - x - 2 * y)

    exact, draws = plane_moments(log_density, 2.5, 1.5), 1000
    assert matches(pooled(model(noise).sample(draws, workers=1)), *exact)
    if method == "fitted":
        assert not matches(pooled(model(2 * noise + 0.3).sample(8000)), *exact)
        fitted = model(noise).draws(40_000, approximate=True).mean(axis=0)
        assert (abs(fitted - exact[0]) < 0.1 * exact[1] ** 0.5).all()


@pytest.mark.parametrize("method", METHODS[:2], indirect=True)
def test_many_noisy_answers_that_disagree_add_up(method):
    sums = NoisySums(2, Normal(0, [1, 0.01]), seed=1)
    sums.compare_many([[1, -1]] * 300 + [[-1, 1]] * 200, noise=1.0)
    exact = plane_moments(
        lambda x, y: (
            300 * stats.norm.logcdf(x - y) + 200 * stats.norm.logcdf(y - x) - x**2 / 2 - 5000 * y**2
        ),
        [0.25, 0],
        [0.4, 0.06],
    )
    assert matches(pooled(sums.sample(500, workers=1)), *exact)
    if method == "fitted":
        assert abs(sums.estimate()[0] - exact[0][0]) < 0.1 * exact[1][0] ** 0.5


@pytest.mark.parametrize("method", METHODS[:3], indirect=True)
def test_a_correlated_prior_with_bounds_is_exact(method):
    def draws(correlation):
        pair = MultivariateNormal([1, 2], [[1, 2 * correlation], [2 * correlation, 4]], low=0)
        sums = NoisySums(3, [Uniform(0, 1), pair], seed=1)
        sums.bound([1], high=6.0)
        sums.observe([2], 3.0, noise=Within(0.5))
        assert sums.observations == 2
        return pooled(sums.sample(1000, workers=1))[:, 1:]

    prior = stats.multivariate_normal([1, 2], [[1, 1.6], [1.6, 4]])
    exact = plane_moments(lambda x, y: prior.logpdf(np.c_[x, y]) - np.log(y), [3, 4], [3, 2])
    assert matches(draws(0.8), *exact)
    assert method != "fitted" or not matches(draws(0.6), *exact)


@pytest.mark.parametrize("noise", [1e-3, 1.0])
@pytest.mark.parametrize("others", [500, 501])
def test_a_smooth_field_gives_kriging_s_answer_with_or_without_a_fit(others, noise):
    places, seen = np.linspace(0, 3, 40), [3, 11, 30]
    covariance = np.exp(-((places - places[:, None]) ** 2))  # singular, but for rounding
    prior = [MultivariateNormal(1e3, covariance), Normal(np.zeros(others), 1)]
    sums = NoisySums(40 + others, prior, seed=1)
    assert bool(sums._posterior.fitted()) == (others == 500)
    sums.observe_many(np.eye(sums.unknowns)[seen], [1001, 999, 1002], noise=noise)
    gains = np.linalg.solve(covariance[seen][:, seen] + noise**2 * np.eye(3), covariance[seen])
    means = 1e3 + np.array([1, -1, 2]) @ gains
    np.testing.assert_allclose(sums.estimate()[:40], means, atol=1e-4, rtol=0)
    variances = 1 - (gains * covariance[seen]).sum(axis=0)
    assert matches(sums.draws(1000)[:, :40], means, variances)

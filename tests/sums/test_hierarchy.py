"""The hierarchical sampler, against importance sampling on a model with every kind of move."""

import numpy as np
import pytest
from scipy import stats
from support import BATCHES, MOST_STANDARD_ERRORS

from tadoru.arrays import Rows
from tadoru.sums.hierarchy.gibbs import run_sweeps
from tadoru.sums.hierarchy.model import FIRST_PART, SECOND_PART, WHOLE_TOTAL, Factor, Sums
from tadoru.sums.hierarchy.predictive import Predictive
from tadoru.sums.hierarchy.sampler import Sampler

FACTORS = [
    Factor("first", FIRST_PART, 0.3, learnt=False),
    Factor("second", SECOND_PART, 0.6, learnt=False),
    Factor("group", FIRST_PART, 0.4, every=2),
    Factor("block", FIRST_PART, 0.5),
    Factor("item", SECOND_PART, 0.7, every=3),
    Factor("day", WHOLE_TOTAL, 0.3),
]
KEYS = [[0] * 4, [0] * 4, [5, 5, 5, 9], [0, 0, 1, 2], [0, 1, -1, 3], [0, 0, 0, 1, 1, 1]]
WEIGHTS = np.array(
    [[1, 0, 1, 0], [1, 0, 1, 0], [0, 1, 0, 1], [0, 1, 0, 1], [0, 0, 2, 0.5], [1, 0, 0, 0]]
)
BASE = np.array([[1.0, 0.5], [1.0, 2.0], [2.0, 0.3], [0.5, 1.0]])
TOTALS = np.array([3.0, 6.5, 4.0, 9.0, 4.0, 2.5])
ANCHORS = np.array([4.0, 4.0, 6.0, 6.0, 5.0, 2.0])
TRAIT = np.array([1.0, 0.5, 0.0, 1.0, -0.5, 0.2])
TYPICAL = 3.0


def sums(keys=KEYS):
    totals, items = np.nonzero(WEIGHTS)
    rows = Rows(np.searchsorted(totals, np.arange(7)), items.copy(), WEIGHTS[totals, items])
    return Sums(rows, BASE, np.array([0, 0, 1, 2]), list(map(np.array, keys)), TRAIT[:, None])


def expected(effects):
    """From a list of (draws, levels) arrays, one for each factor."""
    logs = [0, 0, 0]
    for factor, keys, effect in zip(FACTORS, map(np.array, KEYS), effects, strict=True):
        levels = np.searchsorted(np.unique(keys[keys >= 0]), keys)
        logs[factor.target] += effect[:, levels] * (keys >= 0)
    items = BASE[:, 0] * np.exp(logs[0]) + BASE[:, 1] * np.exp(logs[1])
    return np.exp(logs[2]) * (items @ WEIGHTS.T)


def importance_sampled(errors_and_sizes):
    """Posterior means of effects, sds and noise parameters, and of their squares, with errors.

    The argument gives, from the expected totals, the errors and the sizes that set their scale.
    """
    rng, count = np.random.default_rng(1), 600_000
    sds = [abs(rng.normal(0, f.sd, count)) if f.learnt else np.full(count, f.sd) for f in FACTORS]
    effects = [
        sd[:, None] * rng.normal(size=(count, len(set(keys) - {-1})))
        - f.learnt * sd[:, None] ** 2 / 2
        for f, sd, keys in zip(FACTORS, sds, KEYS, strict=True)
    ]
    noise = rng.normal([2, np.log(0.15), 0, 0], [1, 0.7, 0.5, 0.5], (count, 4))
    errors, sizes = errors_and_sizes(expected(effects))
    scales = np.exp(noise[:, [1]] + noise[:, [2]] * np.log(sizes / TYPICAL) + noise[:, [3]] * TRAIT)
    log_weights = stats.t.logpdf(errors, 2 + np.exp(noise[:, :1]), scale=scales).sum(axis=1)
    weights = np.exp(log_weights)
    weights /= weights.sum()
    values = np.column_stack([*effects, *sds[2:], noise])
    moments = [
        (weights @ v, np.sqrt(weights**2 @ (v - weights @ v) ** 2)) for v in (values, values**2)
    ]
    return np.hstack(moments)


@pytest.fixture(scope="module")
def linearised():
    """What the sweep aims at: the log of each expected total is made linear about its anchor."""
    return importance_sampled(lambda sums: (np.log(TOTALS / ANCHORS) + 1 - sums / ANCHORS, ANCHORS))


@pytest.fixture(scope="module")
def true():
    """The model's own posterior."""
    return importance_sampled(lambda sums: (np.log(TOTALS / sums), sums))


def draws_about(anchors, design, state):
    rng, draws = np.random.Generator(np.random.SFC64(2)), []
    state.anchors[:], state.steps[:] = np.log(anchors), 0.8
    for sweep in range(0, 120_000, 6):
        run_sweeps(rng, design, state, sweep, 6, 0.0, 0.0)
        draws.append(np.concatenate([state.effects, state.sds[2:], state.noise]))
    return np.array(draws)


def is_near(draws, true):
    """Whether each mean is within a quarter of a true sd, and each sd within 15%.

    A 90% interval then holds over 82% of a normal. Monte Carlo error is about 0.02 sds.
    """
    means, squares = np.split(true[0], 2)
    sds = np.sqrt(squares - means**2)
    shifts, ratios = (draws.mean(axis=0) - means) / sds, draws.std(axis=0) / sds
    return abs(shifts).max() < 0.25 and abs(ratios - 1).max() < 0.15


def errors_off(design, state, linearised):
    draws = draws_about(ANCHORS, design, state)
    batches = np.hstack([draws, np.square(draws)]).reshape(BATCHES, len(draws) // BATCHES, -1)
    error = np.hypot(batches.mean(axis=1).std(axis=0, ddof=1) / np.sqrt(BATCHES), linearised[1])
    return np.max(abs(batches.mean(axis=(0, 1)) - linearised[0]) / error)


@pytest.fixture
def sampler():
    return Sampler(FACTORS, sums(), TOTALS, TYPICAL, [1])


def test_the_sweep_samples_the_linearised_posterior(sampler, linearised):
    assert sampler.design.local.tolist() == [0, 0, 0, 1, 1, 0]
    assert errors_off(sampler.design, sampler.start(1)[0], linearised) < MOST_STANDARD_ERRORS


def test_a_sweep_whose_trades_change_the_totals_fails(sampler, linearised):
    lowered = sampler.design.lowered
    wrong = sampler.design._replace(lowered=lowered._replace(offsets=0 * lowered.offsets))
    assert errors_off(wrong, sampler.start(1)[0], linearised) > MOST_STANDARD_ERRORS


def test_a_run_is_near_the_true_posterior_and_one_linearised_elsewhere_is_not(sampler, true):
    states = sampler.start(4)
    run = sampler.run(states, 5000, 6, lambda done, total: None)
    assert is_near(np.vstack([run.effects, run.sds[2:], run.noise]).T, true)
    elsewhere = 2 * np.exp(states[0].anchors)
    assert not is_near(draws_about(elsewhere, sampler.design, states[0]), true)


def test_predictions_are_the_model_s_formula(sampler):
    posterior = sampler.run(sampler.start(2), 10, 2, lambda done, total: None)
    effects = np.split(posterior.effects.T, posterior.first_level[1:-1], axis=1)
    assert Predictive(posterior).expected(sums()) == pytest.approx(expected(effects).T, rel=1e-5)


def test_an_unseen_level_is_drawn_from_its_prior_and_shared_by_its_totals(sampler):
    posterior = sampler.run(sampler.start(1), 4000, 1, lambda done, total: None)
    logs = np.log(Predictive(posterior).on_totals(sums([*KEYS[:-1], [7, 7, 8, -1, 0, 1]])))
    sd = posterior.sds[-1]
    assert stats.kstest(logs[0] / sd + sd / 2, "norm").pvalue > 1e-4
    assert (logs[0] == logs[1]).all()
    assert abs(np.corrcoef(logs[0] / sd, logs[2] / sd)[0, 1]) < 0.1
    assert not logs[3].any()


@pytest.mark.parametrize(("sd", "scale"), [(0.0, 1.0), (0.5, 1.0), (2.0, 0.3), (1.0, 0.001)])
def test_an_interval_holds_its_share_of_normal_plus_noise(sampler, sd, scale):
    predictive = Predictive(sampler.run(sampler.start(1), 10, 1, lambda done, total: None))
    rng, count = np.random.default_rng(3), 200_000
    draws = sd * rng.normal(size=count) + scale * rng.standard_t(predictive.freedom, count)
    inside = np.mean(abs(draws) < predictive.half_widths(np.array([sd]), np.array([scale]), 0.8))
    assert abs(inside - 0.8) < MOST_STANDARD_ERRORS * np.sqrt(0.16 / count)

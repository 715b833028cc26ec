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


@pytest.fixture(scope="module")
def exact():
    """Posterior means of effects, sds and noise parameters, and of their squares, with errors."""
    rng, count = np.random.default_rng(1), 600_000
    sds = [abs(rng.normal(0, f.sd, count)) if f.learnt else np.full(count, f.sd) for f in FACTORS]
    effects = [
        sd[:, None] * rng.normal(size=(count, len(set(keys) - {-1})))
        - f.learnt * sd[:, None] ** 2 / 2
        for f, sd, keys in zip(FACTORS, sds, KEYS, strict=True)
    ]
    noise = rng.normal([2, np.log(0.15), 0, 0], [1, 0.7, 0.5, 0.5], (count, 4))
    scales = np.exp(noise[:, 1:] @ [np.ones(6), np.log(ANCHORS / TYPICAL), TRAIT])
    errors = np.log(TOTALS / ANCHORS) + 1 - expected(effects) / ANCHORS
    log_weights = stats.t.logpdf(errors, 2 + np.exp(noise[:, :1]), scale=scales).sum(axis=1)
    weights = np.exp(log_weights)
    weights /= weights.sum()
    values = np.column_stack([*effects, *sds[2:], noise])
    moments = [
        (weights @ v, np.sqrt(weights**2 @ (v - weights @ v) ** 2)) for v in (values, values**2)
    ]
    return np.hstack(moments)


def errors_off(design, state, exact):
    rng, draws = np.random.Generator(np.random.SFC64(2)), []
    state.anchors[:], state.steps[:] = np.log(ANCHORS), 0.8
    for sweep in range(0, 120_000, 6):
        run_sweeps(rng, design, state, sweep, 6, 0.0, 0.0)
        draws.append(np.concatenate([state.effects, state.sds[2:], state.noise]))
    batches = np.hstack([draws, np.square(draws)]).reshape(BATCHES, len(draws) // BATCHES, -1)
    error = np.hypot(batches.mean(axis=1).std(axis=0, ddof=1) / np.sqrt(BATCHES), exact[1])
    return np.max(abs(batches.mean(axis=(0, 1)) - exact[0]) / error)


@pytest.fixture
def sampler():
    return Sampler(FACTORS, sums(), TOTALS, TYPICAL, [1])


def test_the_sweep_has_the_exact_posterior(sampler, exact):
    assert sampler.design.local.tolist() == [0, 0, 0, 1, 1, 0]
    assert errors_off(sampler.design, sampler.start(1)[0], exact) < MOST_STANDARD_ERRORS


def test_a_sweep_whose_trades_change_the_totals_fails(sampler, exact):
    lowered = sampler.design.lowered
    wrong = sampler.design._replace(lowered=lowered._replace(offsets=0 * lowered.offsets))
    assert errors_off(wrong, sampler.start(1)[0], exact) > MOST_STANDARD_ERRORS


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

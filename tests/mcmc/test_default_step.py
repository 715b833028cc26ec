"""The default step on awkward posteriors, and the verdict on those that it cannot sample."""

import time

import numpy as np
import pytest
from scipy import stats
from support import agrees

import tadoru
from tadoru import SamplingError, logpdf
from tadoru.mcmc.density.adaptive import warmup
from tadoru.mcmc.symptoms import tail_problems

SHARES = np.array([0.01, 0.1, 0.5, 0.9, 0.99])
RIDGE, FUNNEL, HEAVY, MODES, WIDE, FAR = range(6)


def awkward(x, kind):
    """One function, so that it is compiled once. x[1] has the exact marginal."""
    if kind == RIDGE:
        return logpdf.normal(x[1], 0, 5) + logpdf.normal(x[0], 0.2 * x[1] ** 2, 0.5)
    if kind == FUNNEL:
        return logpdf.normal(x[1], 0, 2) + logpdf.normal(x[0], 1, np.exp(x[1]))
    if kind == HEAVY:
        return logpdf.student_t(x, 1.5, 0, 1)
    if kind == MODES:
        small = np.log(0.2) + logpdf.normal(x, -30, 0.5)
        return np.logaddexp(small, np.log(0.8) + logpdf.normal(x, 10, 2))
    if kind == WIDE:
        return logpdf.normal(x, 2e-3, 1e-4)
    return logpdf.normal(x[1], 1e4, 1e-2) + logpdf.normal(x[0], 1e3 * x[1], 1e-3)


def modes_cdf(value):
    return 0.2 * stats.norm.cdf(value, -30, 0.5) + 0.8 * stats.norm.cdf(value, 10, 2)


CDFS = {
    RIDGE: stats.norm(0, 5).cdf,
    FUNNEL: stats.norm(0, 2).cdf,
    HEAVY: stats.t(1.5).cdf,
    MODES: modes_cdf,
    WIDE: stats.norm(2e-3, 1e-4).cdf,
    FAR: stats.norm(1e4, 1e-2).cdf,
}


def is_exact(run, kind):
    return agrees(CDFS[kind](run.draws[..., 1].reshape(-1, 1)) < SHARES, SHARES)


@pytest.mark.parametrize("kind", CDFS)
def test_awkward_posteriors_are_right_into_their_tails(kind):
    bounds = [(-1e18, 1e18), (-1e200, None)] if kind == WIDE else None
    run = tadoru.sample(awkward, [0.5, 0.5], data=kind, bounds=bounds, draws=10_000, seed=kind)
    assert run.summary().converged
    assert is_exact(run, kind)


def test_a_sampler_that_finds_one_mode_fails_that_test():
    assert not is_exact(tadoru.sample(awkward, [9, 9], data=MODES, steps=tadoru.Slice()), MODES)


def test_modes_are_found_beside_another_step_and_after_an_update():
    def with_a_third(x, kind):
        return awkward(x[:2], kind) - x[2] ** 2

    run = tadoru.sample(with_a_third, [9, 9, 0], data=MODES, steps=tadoru.Slice(2), seed=1)
    assert is_exact(run, MODES)
    run = tadoru.sample(awkward, [0.5, 0.5], data=HEAVY, seed=1)
    assert is_exact(run.update(MODES, warmup=150), MODES)


def test_an_indicator_crosses_between_a_spike_and_a_slab():
    def spike_and_slab(slab, effect):
        return logpdf.normal(effect, 0, 10 if slab else 0.001) + logpdf.normal(2.5, effect, 1)

    odds = stats.norm.pdf(2.5, 0, 101**0.5) / stats.norm.pdf(2.5)
    for seed in range(4):
        options = {"bounds": {"slab": tadoru.Integer(0, 1)}, "seed": seed}
        run = tadoru.sample(spike_and_slab, {"slab": 1, "effect": 0}, **options)
        assert agrees(run["slab"].ravel(), odds / (1 + odds))


def test_draws_stay_exact_when_most_moves_are_the_walks_for_thin_regions(monkeypatch):
    monkeypatch.setattr(warmup, "_FIRST_LEVELS", (0.5, 0.5))
    monkeypatch.setattr(warmup, "_LEAST_GAP", 0.01)
    run = tadoru.sample(awkward, [0.5, 0.5], data=HEAVY, warmup=200, draws=20_000, seed=1)
    assert run.calls > 5 * 4 * 20_000
    assert is_exact(run, HEAVY)


def test_chains_that_share_a_start_move_apart_at_once():
    first = tadoru.sample(awkward, [0.5, 0.5], data=WIDE, draws=1, seed=1).warmup_draws[:, 0]
    assert len(np.unique(first)) >= 6


@pytest.mark.parametrize("length", [0, 1, 2, 9, 59, 60, 200])
@pytest.mark.parametrize("steps", [(), tadoru.RandomWalk()], ids=["default", "walk"])
def test_any_length_of_warm_up_gives_a_valid_chain(length, steps):
    options = {"warmup": length, "steps": steps, "chains": 1, "thin": 3, "seed": length}
    run = tadoru.sample(awkward, [0.5, 0.5], data=HEAVY, draws=10, **options)
    run = run.update(warmup=length, draws=30_000)
    assert agrees(abs(run.draws[0]) < stats.t.ppf(0.75, 1.5), 0.5)


def overflowing(x, edge):
    if abs(x[0]) > edge:
        raise OverflowError("too far")
    return -0.5 * x[0] ** 2 if abs(x[0]) < edge / 2 else np.nan


@pytest.mark.parametrize("compiled", [True, False])
def test_a_failure_is_a_rejection_only_where_there_is_no_mass(compiled):
    options = {"compiled": compiled, "seed": 1}
    run = tadoru.sample(overflowing, [0], data=14.0, **options)
    assert run.summary().converged
    assert agrees(run.draws.reshape(-1) ** 2, 1)
    assert f"Rejected {run.failed_probes:,} far-out calls" in str(run.summary())
    wide = tadoru.RandomWalk(scale=5)  # which goes on failing after warm-up
    assert tadoru.sample(overflowing, [0], data=14.0, steps=wide, **options).failed_probes > 1000
    with pytest.raises(SamplingError, match=r"NaN|too far"):
        tadoru.sample(overflowing, [0], data=5.0, **options)


def unsound(x, kind):
    if kind == 0:
        return logpdf.beta(x[0], 0.02, 0.02)
    if kind == 1:
        return -np.log(x[0]) - x[0]
    if kind == 2:
        return logpdf.normal(x[0], 1e15, 1)
    if kind == 3:
        return logpdf.normal(x[0], 0, 1) - 1e15
    return 50 * np.cos(x[0]) + logpdf.normal(x[0], 0, 300)


@pytest.mark.parametrize(
    ("kind", "start", "bounds", "problem"),
    [
        (0, 0.5, (0, 1), "collapsed onto a bound"),
        (1, 1, (0, None), "collapsed onto a bound"),
        (2, 1e15, None, "spread is near the rounding"),
        (3, 0, None, "log density's size"),
        (4, 0, None, "some may be missing"),
    ],
)
def test_draws_that_cannot_be_right_are_flagged(kind, start, bounds, problem, tmp_path):
    tadoru.sample(unsound, [start], data=kind, bounds=[bounds], seed=1).save(tmp_path / "run")
    assert problem in str(tadoru.load(tmp_path / "run").summary().problems)


def test_a_tail_that_is_reached_in_one_long_stay_is_flagged():
    draws, real = np.random.default_rng(1).normal(size=(4, 2000, 2)), np.ones(2, bool)
    assert not tail_problems(draws, real, str)
    draws[0, 100:160, 1] = 4
    assert tail_problems(draws, real, str)[0].endswith(": 1")


def test_a_label_that_is_rightly_certain_is_not_stuck():
    def certain(label, value):
        return -1000.0 * (label != 2) - value**2

    step = tadoru.Enumerate("label", range(3))
    assert tadoru.sample(certain, {"label": 0, "value": 0}, steps=step, seed=1).summary().converged


@pytest.mark.parametrize(("fall", "ends"), [(0, [0, 0, 1, 1]), (30, [0, 0, 0, 0])])
def test_enumerated_chains_start_apart_and_are_recalled_from_a_negligible_mode(fall, ends):
    def two_places(place, level):
        return -200 * (level - (place > 4)) ** 2 - fall * (place > 4)

    step = tadoru.Enumerate("place", range(10))
    options = {"steps": [step, tadoru.Slice("level")], "draws": 500, "compiled": False, "seed": 1}
    run = tadoru.sample(two_places, [{"place": 0, "level": k / 99} for k in range(4)], **options)
    assert (run["place"] > 4).mean(axis=1).tolist() == ends
    assert run.summary().converged == bool(fall)


def test_a_run_shows_its_log_density_its_acceptance_and_a_data_frame():
    run = tadoru.sample(awkward, [0, 0], data=HEAVY, steps=tadoru.RandomWalk(1, 2), seed=1)
    np.testing.assert_allclose(run.log_density, stats.t.logpdf(run.draws, 1.5).sum(axis=2))
    moved = (np.diff(run.draws[..., 1]) != 0).mean(axis=1)
    np.testing.assert_allclose(run.acceptance["RandomWalk(x)"], moved, atol=0.001)
    assert list(run.acceptance) == ["RandomWalk(x)", "Adaptive(x)"]
    frame = run.summary().to_frame()
    assert frame.loc["x[1]"].to_dict() == run.summary()["x[1]"]


def test_a_long_run_says_so_before_it_begins(capsys):
    calls = 0

    def slow(x):
        nonlocal calls
        if (calls := calls + 1) > 1:
            raise SystemExit
        time.sleep(0.05)
        return 0.0

    with pytest.raises(SystemExit):
        tadoru.sample(slow, np.zeros(40), chains=1, compiled=False)
    said = capsys.readouterr().err
    assert all(words in said for words in ("minutes", "Independent", "so that it compiles"))

import collections
import json
import os
import signal
import types

import numpy as np
import pytest
from numba import njit, vectorize
from numba.core import event

import tadoru
from tadoru import InputError, logpdf

Y = np.array([1.2, 0.4, 2.5, 1.9, 0.8, 1.1])
MODEL = {"init": {"mu": 0.0, "sigma": 1.0}, "data": Y, "bounds": {"sigma": (0, None)}, "seed": 5}


def log_density(x, y):
    return -len(y) * np.log(x[1]) - 0.5 * np.sum(((y - x[0]) / x[1]) ** 2)


def draw_mu(rng, x, y):
    return rng.normal(y.mean(), x[1] / len(y) ** 0.5)


def sample(**changes):
    return tadoru.sample(log_density, **{**MODEL, "draws": 300, **changes})


def test_draws_have_their_shapes_and_names():
    run = tadoru.sample(
        lambda x: logpdf.normal(x, 0, 1), {"a": 0, "b": np.zeros((2, 3))}, draws=7, warmup=5
    )
    assert (run.draws.shape, run.warmup_draws.shape) == ((4, 7, 7), (4, 5, 7))
    assert (run["a"].shape, run["b"].shape) == ((4, 7), (4, 7, 2, 3))
    np.testing.assert_array_equal(run["b[1, 0]"], run.draws[..., 4])


def test_draws_depend_on_the_seed_alone():
    before = np.random.get_state()[1].copy()
    one = sample(workers=1, draws=30_000)
    np.testing.assert_array_equal(one.draws, sample(workers=3, draws=30_000).draws)
    np.testing.assert_array_equal(one.draws[:, :300], sample().draws)
    assert not np.array_equal(one.draws[0], one.draws[1])
    np.testing.assert_array_equal(before, np.random.get_state()[1])
    unseeded = sample(seed=None)
    assert unseeded.seed != sample(seed=None).seed
    np.testing.assert_array_equal(unseeded.draws, sample(seed=unseeded.seed).draws)


@pytest.mark.parametrize(
    "options", [{}, {"thin": 3}, {"steps": [tadoru.Gibbs("mu", draw_mu), tadoru.Slice("sigma")]}]
)
def test_n_then_n_is_2n_even_through_a_file(options, tmp_path):
    whole, half = sample(draws=600, **options), sample(**options)
    np.testing.assert_array_equal(half.extend(300).draws, whole.draws)
    half.save(tmp_path / "run")
    loaded = tadoru.load(tmp_path / "run", log_density, data=Y, steps=options.get("steps", ()))
    np.testing.assert_array_equal(loaded.extend(300).draws, whole.draws)
    assert half.draws.shape[1] == 300


def test_uncompiled_functions_go_through_the_same_sampler():
    steps = [tadoru.Gibbs("mu", draw_mu), tadoru.RandomWalk("sigma", 0.5)]
    np.testing.assert_allclose(sample(steps=steps, compiled=False).draws, sample(steps=steps).draws)


def test_a_saved_run_is_resumed_only_with_its_own_model(tmp_path):
    run = sample()
    run.save(tmp_path / "run")
    assert str(tadoru.load(tmp_path / "run").summary()) == str(run.summary())
    with pytest.raises(InputError, match="give load"):
        tadoru.load(tmp_path / "run").extend(1)
    with pytest.raises(InputError, match="other data"):
        tadoru.load(tmp_path / "run", log_density, data=Y + 1)
    with pytest.raises(InputError, match="other steps"):
        tadoru.load(tmp_path / "run", log_density, data=Y, steps=tadoru.Slice())


def test_a_damaged_or_newer_file_is_refused(tmp_path):
    sample().save(tmp_path / "run")
    whole = (tmp_path / "run").read_bytes()
    for content in (whole[: len(whole) // 2], b"", b"mu,sigma\n"):
        (tmp_path / "bad").write_bytes(content)
        with pytest.raises(InputError, match="damaged"):
            tadoru.load(tmp_path / "bad")
    header = np.frombuffer(json.dumps({"kind": "run", "version": 99}).encode(), np.uint8)
    np.savez(tmp_path / "newer.npz", header=header)
    with pytest.raises(InputError, match="newer Tadoru"):
        tadoru.load(tmp_path / "newer.npz")


def test_more_data_moves_the_posterior_and_compiles_nothing():
    run, more = sample(), np.concatenate([Y, np.random.default_rng(1).normal(9, 1, 500)])
    with event.install_recorder("numba:compile") as compiled:
        updated, again = run.update(more, draws=2000), sample(data=more, draws=2000)
        unwarmed = run.update(more, warmup=0)
    assert not compiled.buffer
    for one in (updated, again):
        assert abs(one["mu"].mean() - more.mean()) < 5 * one.summary()["mu"]["mcse"]
    assert unwarmed["mu"][:, -1].min() > 3


def test_the_data_is_copied():
    data = Y.copy()
    run = sample(data=data)
    data += 100
    np.testing.assert_array_equal(run.extend(300).draws, sample(draws=600).draws)


def test_data_may_be_nested_named_tuples_of_anything_numeric():
    data_type = collections.namedtuple("data_type", "table pair flag none")
    table = np.asfortranarray(np.arange(6, dtype=np.float32).reshape(2, 3))
    data = data_type(table, ([1, 2], 0.5), True, None)
    value = tadoru.grid(
        lambda x, d: d.table[1, 0] + 10 * d.pair[0][1] + d.pair[1] + 100 * d.flag, 0, data=data
    )
    assert value == 123.5


CENTRE, TABLE, settings = 0.0, np.zeros(1), types.ModuleType("settings")


def plain_helper():
    return CENTRE + TABLE[0] + settings.shift


@njit
def jitted_helper():
    return CENTRE


def follows_globals(x):
    return -0.5 * (x[0] - plain_helper() - jitted_helper()) ** 2


def test_a_changed_global_is_never_stale(monkeypatch):
    def centre():
        return round(tadoru.sample(follows_globals, [0], seed=1).draws.mean())

    monkeypatch.setattr(settings, "shift", 0.0, raising=False)
    assert jitted_helper() == centre() == 0
    run = tadoru.sample(follows_globals, [0], seed=1)
    monkeypatch.setitem(globals(), "CENTRE", 5.0)
    assert centre() == 10
    monkeypatch.setitem(globals(), "TABLE", np.ones(1))
    assert centre() == 11
    TABLE[0] = 2
    assert centre() == 12
    settings.shift = 3.0
    assert centre() == 15
    with pytest.raises(InputError, match="has changed"):
        run.extend(1)
    assert round(run.update().draws.mean()) == 15


def test_closures_over_different_values_differ():
    def centred_on(centre):
        return lambda x: -0.5 * (x[0] - centre) ** 2

    assert [round(tadoru.sample(centred_on(c), [0], seed=1).draws.mean()) for c in (1.0, 7.0)] == [
        1,
        7,
    ]


@pytest.mark.parametrize("calls_before", [50, 3000], ids=["in warm-up", "after it"])
def test_ctrl_c_keeps_the_draws_and_the_run_goes_on(calls_before):
    calls = 0

    def interrupting(x, y):
        nonlocal calls
        calls += 1
        if calls == calls_before:
            os.kill(os.getpid(), signal.SIGINT)
        return log_density(x, y)

    options = {**MODEL, "warmup": 100, "chains": 2, "compiled": False, "progress": False}
    with pytest.warns(UserWarning, match="interrupted"):
        run = tadoru.sample(interrupting, draws=10**6, **options)
    kept = run.draws.shape[1]
    assert run.interrupted
    assert (kept > 0) == (calls_before > 50)
    np.testing.assert_array_equal(
        run.extend(20).draws, tadoru.sample(log_density, draws=kept + 20, **options).draws
    )


def test_a_long_run_shows_progress(monkeypatch, capsys):
    monkeypatch.setattr("tadoru.progress._QUIET_S", 0)
    monkeypatch.setattr("tadoru.progress._QUIET_AFTER_COMPILING_S", 0)
    monkeypatch.setattr("tadoru.progress._quiet_until", 1.0)
    sample(progress=False)
    assert not capsys.readouterr().err
    sample()
    assert "Draws: " in capsys.readouterr().err


def test_grid_and_climb_find_the_maximum_likelihood():
    mus, sigmas = np.linspace(0, 3, 301), np.linspace(0.1, 2, 191)
    values = tadoru.grid(log_density, mus, sigmas, data=Y)
    assert values[17, 40] == pytest.approx(log_density([mus[17], sigmas[40]], Y))
    assert tadoru.grid(log_density, mus, 1.0, data=Y).shape == (301,)
    top = tadoru.climb(log_density, **MODEL).position
    assert (top["mu"], top["sigma"]) == pytest.approx((Y.mean(), Y.std()), abs=1e-6)


@vectorize
def shifted(value):
    return value - CENTRE


def test_a_vectorised_helper_is_not_stale_and_a_namesake_global_is_no_change(monkeypatch):
    def density(x):
        return -0.5 * np.sum(shifted(x) ** 2)

    run = tadoru.sample(density, [0], seed=1)
    monkeypatch.setitem(globals(), "sum", 1.0)
    assert round(run.extend(10).draws.mean()) == 0
    monkeypatch.setitem(globals(), "CENTRE", 5.0)
    assert round(tadoru.sample(density, [0], seed=1).draws.mean()) == 5


def test_other_data_is_noticed_without_a_density_or_without_compiling(tmp_path):
    steps = [tadoru.Gibbs("mu", draw_mu), tadoru.Gibbs("sigma", lambda rng, x: 1.0)]
    tadoru.sample(None, steps=steps, **MODEL).save(tmp_path / "run")
    assert tadoru.load(tmp_path / "run", data=list(Y), steps=steps).extend(1).draws.shape[1] == 2001
    with pytest.raises(InputError, match="other data"):
        tadoru.load(tmp_path / "run", data=Y + 1, steps=steps)
    data = Y.copy()
    run = sample(data=data, compiled=False, warmup=5, draws=5)
    data += 1
    with pytest.raises(InputError, match="has changed"):
        run.extend(1)

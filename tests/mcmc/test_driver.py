"""The driver and the monitor, on a sampler whose behaviour is known exactly."""

import os
import signal
import time
from typing import NamedTuple

import numpy as np
import pytest
from scipy.signal import lfilter

from tadoru import ConvergenceWarning
from tadoru.mcmc import driver
from tadoru.mcmc.diagnostics import diagnose
from tadoru.mcmc.driver import Chains, generators
from tadoru.mcmc.monitor import Monitor
from tadoru.mcmc.verdict import Standard


class State(NamedTuple):
    position: np.ndarray


class Autoregression:
    """Standard normal in the long run, with this correlation from one sweep to the next."""

    size, dtype, sweep_s = 3, np.float64, 1e-3

    def __init__(self, correlation, on_sweep=lambda number: None):
        self.correlation, self.on_sweep = correlation, on_sweep

    def advance(self, rng, state, first, thin, out):
        for done in range(thin * len(out)):
            self.on_sweep(first + done)
            noise = (1 - self.correlation**2) ** 0.5 * rng.standard_normal(self.size)
            state.position[:] = out[done // thin] = self.correlation * state.position + noise


def chains_of(sampler, **options):
    starts = [State(np.full(3, start)) for start in (-3.0, -1.0, 1.0, 3.0)]
    return Chains(sampler, generators(1, 4), starts, **options)


def test_neither_rounds_nor_threads_affect_the_draws(monkeypatch):
    whole = chains_of(Autoregression(0.5), workers=1).draw(20, thin=7)
    monkeypatch.setattr(driver, "_ROUND_S", 1e-9)  # so that each draw takes several
    monkeypatch.setattr(driver, "_BRIEF_S", 0)
    np.testing.assert_array_equal(chains_of(Autoregression(0.5), workers=3).draw(20, 7), whole)


def test_ctrl_c_within_a_long_draw_leaves_the_chains_at_the_one_before(monkeypatch):
    sent = []

    def interrupt(number):
        if number == 250 and not sent:
            sent.append(os.kill(os.getpid(), signal.SIGINT))

    monkeypatch.setattr(driver, "_ROUND_S", 1e-9)
    chains = chains_of(Autoregression(0.5, interrupt), workers=1)
    stretch = chains.run(10, thin=100)
    assert (stretch.interrupted, stretch.draws.shape[1], chains.sweeps) == (True, 2, 200)
    whole = chains_of(Autoregression(0.5)).draw(4, 100)
    np.testing.assert_array_equal(chains.draw(2, 100), whole[:, 2:])


def test_a_deadline_ends_a_run_that_would_take_hours():
    chains = chains_of(Autoregression(0.5))
    assert chains.draw(10, 10**9, time.perf_counter() + 0.2).shape[1] <= 1


def test_the_monitor_runs_as_long_as_the_chains_need():
    quick, slow = (Monitor(chains_of(Autoregression(c)), Standard(50), 100, 3) for c in (0, 0.98))
    assert quick.converge(100)
    assert slow.converge(100)
    assert quick.chains.sweeps == 125 < 1000 < slow.chains.sweeps
    assert slow.draws.shape == (4, 100, 3)
    assert slow.draws.std() == pytest.approx(1, abs=0.25)


def test_the_monitor_gives_up_within_its_budget_and_says_so():
    monitor = Monitor(chains_of(Autoregression(0.99999)), Standard(50), 100, 3)
    assert not monitor.converge(5, last_resort=True)
    assert 2.5 < monitor.spent_s <= 5
    with pytest.warns(ConvergenceWarning, match="disagree .* on unknown 0, unknown 1"):
        monitor.warn_if_unconverged(1)


def test_an_autocorrelation_time_beyond_the_longest_lag_is_still_measured():
    correlation, length = 0.999, 400_000
    noise = np.random.default_rng(1).normal(size=(4, length, 1))
    (ess,) = diagnose(lfilter([1], [1, -correlation], noise, axis=1)).ess_bulk
    assert ess == pytest.approx(4 * length * (1 - correlation) / (1 + correlation), rel=0.25)

"""Simplexes, ordered vectors, angles and whole numbers, against exact moments."""

import numpy as np
import pytest
from scipy import special, stats
from support import agrees

import tadoru
from tadoru import Angle, InputError, Integer, Ordered, Simplex, logpdf

ALPHAS = np.array([[0.3, 2.0, 5.0], [1.0, 1.0, 1.0]])
INIT = {
    "shares": np.full((2, 3), 1 / 3),
    "rising": [-1.0, 0.0, 1.0],
    "cuts": [0.1, 0.2, 0.3],
    "turn": 7.0,
    "count": 0,
    "flag": 1,
}
BOUNDS = {
    "shares": Simplex(),
    "rising": Ordered(),
    "cuts": Ordered(0, 1),
    "turn": Angle(),
    "count": Integer(0),
    "flag": Integer(0, 1),
}


def log_density(shares, rising, cuts, turn, count, flag):
    total = logpdf.dirichlet(shares[0], ALPHAS[0]) + logpdf.normal(rising, 0, 1)
    total += 3 * np.cos(turn - np.pi)  # whose mass is where the circle is cut
    return total + logpdf.poisson(count, 2.5) + logpdf.bernoulli(flag, 0.2)


@pytest.fixture(scope="module")
def run():
    return tadoru.sample(log_density, INIT, bounds=BOUNDS, draws=10_000, seed=1)


def test_draws_meet_their_constraints(run):
    np.testing.assert_allclose(run["shares"].sum(axis=-1), 1)
    assert (np.diff(run["rising"]) > 0).all()
    assert (abs(run["turn"]) <= np.pi).all()
    assert set(np.unique(run["flag"])) == {0, 1}
    assert not (run["count"] % 1).any()


def test_draws_have_the_exact_moments(run):
    x = run.draws.reshape(-1, run.layout.size)
    shares, largest = ALPHAS / ALPHAS.sum(axis=1, keepdims=True), 3 / (2 * np.pi**0.5)
    means = [*shares.ravel(), -largest, 0, largest, 0.25, 0.5, 0.75]
    circle = [-special.i1(3) / special.i0(3), 0]
    found = np.column_stack(
        [x[:, :12], np.cos(x[:, 12]), np.sin(x[:, 12]), x[:, 13:], x[:, 13] < 1]
    )
    assert run.summary().converged
    assert agrees(found, [*means, *circle, 2.5, 0.2, stats.poisson.pmf(0, 2.5)])
    assert not agrees(found[:, :3], (ALPHAS[0] + 0.1) / (ALPHAS[0] + 0.1).sum())


def test_an_angle_is_summarised_about_its_circular_mean(run):
    turn = run.summary()["turn"]
    assert abs(turn["mean"]) == pytest.approx(np.pi, abs=0.03)
    assert turn["high"] - turn["low"] == pytest.approx(2 * stats.vonmises(3).ppf(0.95), rel=0.05)


def test_constraints_are_saved(run, tmp_path):
    run.save(tmp_path / "run")
    assert str(tadoru.load(tmp_path / "run").summary()) == str(run.summary())
    longer = tadoru.load(tmp_path / "run", log_density).extend(5)
    np.testing.assert_array_equal(longer.draws, run.extend(5).draws)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"init": INIT | {"shares": np.ones((2, 3))}}, "sum of 1"),
        ({"init": INIT | {"rising": [0, 0, 1]}}, r"must start above rising\[0\]"),
        ({"init": INIT | {"count": 0.5}}, "whole number"),
        ({"bounds": BOUNDS | {"turn": Simplex()}}, "two numbers or more"),
        ({"bounds": BOUNDS | {"shares": Simplex}}, "with the brackets"),
        ({"bounds": BOUNDS | {"turn": Angle(0, None)}}, "must be finite"),
        ({"steps": tadoru.Slice("count")}, "cannot keep to the constraint on count"),
        ({"steps": tadoru.Slice("turn")}, "cannot keep to the constraint on turn"),
        ({"steps": tadoru.Adaptive("rising[0]")}, "must take both"),
    ],
)
def test_a_broken_constraint_is_named(changes, message):
    with pytest.raises(InputError, match=message):
        tadoru.sample(**{"log_density": log_density, "init": INIT, "bounds": BOUNDS} | changes)

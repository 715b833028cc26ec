"""Simulation-based calibration (Talts and others, 2018): the truth ranks uniformly among draws."""

from functools import partial

import bounds_calibration
import calibration
import numpy as np
import pytest
from scipy import stats

from tadoru import ChangePointSums, Exponential, NoisySums, Normal, TruncatedNormal, Uniform, Within

GAMES, DRAWS = 400, 7
PRIORS = [Uniform(0, 4), Normal(2, 1), Exponential(2), TruncatedNormal(0, 2)]


def calibrated(play):
    """`play(rng)` gives some true quantities, and nearly independent draws of them."""
    games = [play(np.random.default_rng(game)) for game in range(GAMES)]
    ranks = np.array([(draws < truth).sum(axis=0) for truth, draws in games])
    counts = [np.bincount(column, minlength=DRAWS + 1) for column in ranks.T]
    return stats.chisquare(counts, axis=1).pvalue.min() > 1e-4


@pytest.mark.parametrize("honest", [True, False])
@pytest.mark.parametrize("kind", ["normal", "relative", "absolute", "comparison"])
def test_each_kind_of_observation(kind, honest):
    def play(rng):
        truth = np.array(
            [rng.uniform(0, 4), rng.normal(2), rng.exponential(2), abs(rng.normal(0, 2))]
        )
        sums, matrix = NoisySums(4, PRIORS, seed=int(rng.integers(2**32))), rng.normal(size=(3, 4))
        stated = 1 if honest else 2.5  # times the true noise
        for row, total in zip(matrix, matrix @ truth, strict=True):
            if kind == "comparison":
                sums.compare_many([row * np.sign(total)] if honest else np.empty((0, 4)))
            else:
                seen, noise = {
                    "normal": (total + 0.3 * rng.normal(), 0.3 * stated),
                    "relative": (total * rng.uniform(0.7, 1.3), Within(0.3 * stated)),
                    "absolute": (total + rng.uniform(-1, 1), Within(absolute=stated)),
                }[kind]
                sums.observe(range(4), seen, weights=row, noise=noise)
            sums.estimate(sweeps=2)
        # The sums rank too, signed by the data, or else ignoring the data would pass.
        views = np.vstack([np.eye(4), matrix * np.sign(matrix @ truth)[:, None]]).T
        views = views if kind == "comparison" else np.vstack([np.eye(4), matrix]).T
        return truth @ views, sums.draws(6 * DRAWS)[5::6] @ views

    assert calibrated(play) == honest


@pytest.mark.parametrize(
    ("cell", "stated"),
    [
        ((8, "positive field", "balance", 0.001, 1), 1),
        ((8, "field", "bound", 1, 2), 0.3),
    ],
    ids=str,
)
def test_fields_and_noisy_answers(cell, stated):
    def play(rng):
        (truth, draws), _ = bounds_calibration.play(bounds_calibration.Cell(*cell), rng, stated)
        return truth, draws[::50][:DRAWS]

    assert calibrated(play) == (stated == 1)


@pytest.mark.parametrize("honest", [True, False])
def test_the_change_point_model(honest):
    def play(rng):
        lines = []
        for length in (5, 3):
            split = rng.integers(1, length) if rng.random() < 0.6 else length
            lines.append(np.repeat(rng.uniform(0, 10, 2), [split, length - split]))
        truth, seed = np.concatenate(lines), int(rng.integers(2**32))
        model = ChangePointSums([5, 3], Uniform(0, 10), split_chance=0.6, seed=seed)
        for _ in range(6):
            chosen = rng.choice(8, 3, replace=False)
            model.observe(
                chosen, truth[chosen].sum() + rng.normal(0, 2), noise=2 if honest else 0.7
            )
        return truth, model.sample(DRAWS).values

    assert calibrated(play) == honest


@pytest.mark.parametrize(
    "cell",
    [
        ("NoisySums", 10, "exponential", "relative", 0.001, 0.9),
        ("NoisySums", 100, "uniform", "absolute", 0.03, 4),
        ("NoisySums", 501, "truncated", "normal", 0.001, 0.5),
        ("NoisySums", 520, "uniform", "relative", 0.001, 0.2),
        ("NoisySums", 600, "exponential", "comparison", 0.0, 2),
        ("NoisySums", 700, "normal", "normal", 0.001, 0.5),
        ("ChangePointSums", 100, "normal", "normal", 0.03, 1),
        ("ChangePointSums", 400, "normal", "normal", 0.001, 0.05),
        ("ChangePointSums", 400, "uniform", "normal", 0.001, 0.05),
        ("ChangePointSums", 600, "normal", "normal", 0.01, 0.4),
        ("LineTracker", 300, "uniform", "relative", 0.001, 0.05),
        ("LineTracker", 300, "normal", "absolute", 1.0, 1),
    ],
    ids=str,
)
def test_intervals_cover_as_they_say_with_no_warning(cell):
    result = calibration.measure(calibration.Cell(*cell), seed=1)
    assert calibration.LEAST < result.coverage < calibration.MOST
    assert not result.warned


def test_the_cheap_sweep_alone_fails_that(monkeypatch):
    monkeypatch.setattr("tadoru.ChangePointSums", partial(ChangePointSums, checked=False))
    monkeypatch.setattr(calibration, "CLOSELY", 0.03)
    cell = calibration.Cell("ChangePointSums", 400, "normal", "normal", 0.001, 0.05)
    assert calibration.measure(cell, seed=1).coverage < 0.5

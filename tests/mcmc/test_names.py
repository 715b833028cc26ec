"""Functions that name their parameters and data, beside those that take the vector."""

import collections
import functools
import hashlib

import numba
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import stats
from support import agrees

import tadoru
from tadoru import InputError, SamplingError, logpdf
from tadoru.compiled.native import call
from tadoru.mcmc.density.data import Data, data_digest
from tadoru.mcmc.density.functions import DENSITY, CallbackError, Frame
from tadoru.mcmc.density.scope import Scope, Use
from tadoru.mcmc.parameters import Layout, read_bounds, read_init

X, Y = np.array([0.0, 1, 2, 3, 4, 5]), np.array([1.2, 0.4, 2.5, 2.9, 4.8, 5.1])
COLUMNS = {"x": X, "y": Y, "town": list("abcdef"), "day": pd.date_range("2026-01-01", periods=6)}
FRAME = pd.DataFrame(COLUMNS)
Pair = collections.namedtuple("Pair", "x y")
LINE = {"init": {"a": 0, "b": 0, "sigma": 1}, "bounds": {"sigma": (0, None)}, "seed": 1}
BRIEF = {"draws": 20, "warmup": 20, "chains": 2}
both_ways = pytest.mark.parametrize("compiled", [True, False])


def line(y, sigma, b, x, a):
    return logpdf.half_normal(sigma, 5) + logpdf.normal(y, a + b * x, sigma)


def line_of_vector(p, data):
    return logpdf.half_normal(p[2], 5) + logpdf.normal(data[1], p[0] + p[1] * data[0], p[2])


def value(density, init, data=None, compiled=True, whole=()):
    """The density at `init`, called as a chain would call it."""
    layout, (position,) = read_init(init, 1)
    layout, _ = read_bounds(dict.fromkeys(whole, tadoru.Integer()), layout)
    position = position.copy()
    scope = Scope(layout, data, compiled, position, [Use(DENSITY, density)])
    rng = np.random.default_rng(0)
    frame = Frame(rng, position, position, np.zeros(1), scope.bindings, compiled)
    words = frame.bind(DENSITY, density, frame.prepare(DENSITY, density))
    return call_words(rng, words)


@numba.njit
def call_words(rng, words):
    return call(words[0], (rng, words[1]))


@both_ways
@pytest.mark.parametrize(
    "data",
    [
        COLUMNS,
        FRAME,
        Pair(X, Y),
        collections.namedtuple("Row", COLUMNS)(**COLUMNS),
        pa.table(COLUMNS),
        FRAME.to_records(),
    ],
    ids=lambda data: type(data).__name__,
)
def test_names_give_the_draws_that_the_vector_gives(data, compiled):
    named = tadoru.sample(line, data=data, compiled=compiled, **LINE, **BRIEF)
    vector = tadoru.sample(line_of_vector, data=(X, Y), compiled=compiled, **LINE, **BRIEF)
    np.testing.assert_allclose(named.draws, vector.draws, rtol=1e-6)


@both_ways
def test_shapes_whole_numbers_defaults_and_keywords(compiled):
    def density(w, k, picks, scale=10.0, shift=0.0, *, table, link=np.abs, by=X):
        return scale * w[1, 0] + table[k] + table[picks].sum() + link(shift) + by[1]

    init = {"k": 2, "w": [[1, 2, 3], [4, 5, 6]], "picks": [0, 1]}
    data = {"table": np.array([100, 200, 1000]), "shift": -0.5}
    assert value(density, init, data, compiled, whole=["k", "picks"]) == 1341.5


@both_ways
@pytest.mark.parametrize(
    ("density", "init", "data", "expected"),
    [
        # As they were released:
        (lambda x: x[0], {"x": 2}, None, 2),
        (lambda x: x[2], {"x": [[1, 2], [3, 4]]}, None, 3),
        (lambda x, y: np.sum(x), {"x": 2, "y": 3}, np.ones(1), 5),
        (lambda x, y: x[0] + x[1], {"x": 2, "y": 3}, None, 5),
        (lambda mu, data: mu[0] + data[1], {"mu": 2}, X, 3),
        (lambda mu, data: 0.0 if data[0] == 0 else mu[0], {"mu": 2}, X, 0),
        (lambda mu, y: mu[0] + y.y[0], {"mu": 2}, Pair(X, Y), 3.2),
        (lambda mu, y, sigma=7.0: mu[1] + sigma, {"mu": 2, "sigma": 3}, X, 10),
        (lambda theta, y: theta[1], {"theta": 2, "tau": 3}, X, 3),
        # These could not have meant the vector:
        (lambda mu: -(mu**2), {"mu": 2}, None, -4),
        (lambda x, y: x - y, {"x": 2, "y": 3}, None, -1),
        (lambda mu, y: y[int(mu)] * mu, {"mu": 2}, X, 4),
        (lambda mu, y: logpdf.normal(y, mu, 1), {"mu": 2}, Y, stats.norm(2).logpdf(Y).sum()),
        (lambda mu, y: mu + y[0], {"mu": 2}, Pair(X, Y), 3.2),
        (lambda w: w[1, 0], {"w": [[1, 2], [3, 4]]}, None, 3),
        (lambda *, w: np.sum(w[0]), {"w": [[1, 2], [3, 4]]}, None, 3),
        (lambda a, b, data: a + b + data.y[0], {"a": 2, "b": 3}, Pair(X, Y), 6.2),
    ],
)
@pytest.mark.filterwarnings("ignore:.*works both")
def test_a_signature_that_fits_both_forms(density, init, data, expected, compiled):
    assert value(density, init, data, compiled) == pytest.approx(expected)


def test_a_function_that_works_both_ways_keeps_the_vector_and_says_so():
    with pytest.warns(UserWarning, match=r"works both .* put \* before"):
        assert value(lambda w: np.sum(w[0]), {"w": [[1, 2], [3, 4]]}, compiled=False) == 1
    assert value(lambda w: np.sum(w), {"w": [[1, 2], [3, 4]]}, compiled=False) == 10


def test_a_decorated_function_and_a_partial_one_run_uncompiled():
    decorated = functools.wraps(line)(lambda *arguments: line(*arguments))
    expected = line(Y, 1.0, 0.0, X, 0.0)
    assert value(decorated, LINE["init"], FRAME, compiled=False) == expected
    assert value(functools.partial(line, Y), LINE["init"], {"x": X}, compiled=False) == expected
    assert value(lambda a, town: a + len(town[0]), {"a": 1}, FRAME, compiled=False) == 2


@pytest.mark.parametrize(
    ("density", "data", "message"),
    [
        (lambda a, b, sgima, y: 0.0, FRAME, "takes sgima, which is neither .* Did you mean sigma"),
        (lambda a, b, sgima, y: 0.0, Y, "takes sgima.* Did you mean sigma"),
        (lambda a, b, sigma, Y: 0.0, FRAME, r"\(x, y, town, day\). Did you mean y"),  # noqa: N803
        (lambda a, b, sigma, y: 0.0, None, "takes y.* none was given"),
        (lambda a, b, y: 0.0, FRAME, "no argument sigma"),
        (lambda a, b: a + b, None, "was given the vector as a, since .* no argument sigma"),
        (lambda a, b, sigma, town: 0.0, FRAME, r"data\['town'\] must be a number .* codes"),
        (lambda a, b, sigma, day: 0.0, FRAME, r"data\['day'\] must be a number"),
        (lambda a, b, sigma, y: 0.0, FRAME[["y", "y"]], "a name of its own"),
        (lambda a, b, sigma: 0.0, {"a": 1}, "a is both a parameter and"),
        (lambda a, b, sigma: 0.0, Y, "no function of this model has an argument for the data"),
        (line_of_vector, FRAME[["x", "y"]], r"not this DataFrame as a whole.*to_numpy"),
        (line_of_vector, (FRAME[["x", "y"]], 1), "to_numpy"),
        (line_of_vector, pd.DataFrame(np.eye(2)), "to_numpy"),
    ],
)
def test_a_mistake_is_named(density, data, message):
    with pytest.raises(InputError, match=message):
        tadoru.sample(density, data=data, **LINE)


@both_ways
def test_nan_in_the_data_is_the_likely_cause_only_if_it_is_used(compiled):
    holed = FRAME.assign(y=FRAME.y.where(FRAME.x != 3).astype("Float64"))
    with pytest.raises(SamplingError, match=r"NaN in the data, first at y\[3\]") as caught:
        tadoru.sample(line, data=holed, compiled=compiled, **LINE)
    assert "bounds" not in str(caught.value)
    with pytest.raises(SamplingError, match=r"first at data\[1\]\[3\]"):
        tadoru.sample(line_of_vector, data=(X, holed.y.to_numpy()), compiled=compiled, **LINE)
    with pytest.raises(SamplingError) as caught:
        tadoru.sample(lambda *, a, x: np.nan, {"a": 0}, data=holed, compiled=compiled)
    assert "in the data" not in str(caught.value)


def test_a_matrix_of_integers_multiplies_coefficients():
    def density(beta, design, flags):
        return (design @ beta)[1] + np.dot(flags, beta)

    data = {"design": np.array([[1, 2], [3, 4]]), "flags": np.array([False, True])}
    assert value(density, {"beta": [0.5, 0.25]}, data) == 2.75
    with pytest.raises(ValueError, match="unequal sizes"):
        value(density, {"beta": [1, 2, 3]}, data)


@both_ways
def test_steps_name_only_what_they_use(compiled):
    """mu is normal about the mean of y with sd 1, and rate is Gamma(3, 1)."""

    def density(mu, rate, z, y):
        return -0.5 * (mu - y.mean()) ** 2 + 2 * np.log(rate) - rate + z * np.log(3)

    def log_proposal(to_rate, rate):
        return -np.log(to_rate) - 0.5 * np.log(to_rate / rate) ** 2

    steps = [
        tadoru.Gibbs("mu", lambda rng, y: rng.normal(y.mean(), 1)),
        tadoru.MetropolisHastings("rate", lambda g, rate: rate * np.exp(g.normal()), log_proposal),
        tadoru.Enumerate("z", [0, 1], lambda z: (0.0, np.log(3))),
    ]
    options = {"chains": 1, "draws": 10_000, "warmup": 100, "seed": 1, "compiled": compiled}
    run = tadoru.sample(density, {"mu": 0, "rate": 1, "z": 0}, data=Y, steps=steps, **options)
    assert agrees(run.draws[0], [Y.mean(), 3, 0.75])


def test_a_misspelt_name_in_a_step_is_not_taken_for_the_vector():
    with pytest.raises(InputError, match=r"takes sgima.* Did you mean sigma"):
        tadoru.sample(line, data=FRAME, steps=tadoru.Gibbs("a", lambda rng, sgima: 0.0), **LINE)


def test_without_a_density_a_step_keeps_the_vector_only_if_it_works_with_it():
    steps = [
        tadoru.Gibbs("x", lambda rng, x: x[1] + 1),
        tadoru.Gibbs("s", lambda rng, x: 2 * x),
    ]
    options = {"chains": 1, "warmup": 0, "draws": 2, "compiled": False}
    run = tadoru.sample(None, {"x": 0, "s": 0}, steps=steps, **options)
    assert run.draws.tolist() == [[[1, 2], [3, 6]]]


@both_ways
def test_a_named_run_is_saved_loaded_and_updated(compiled, tmp_path):
    frame, options = FRAME.copy(), {**LINE, **BRIEF, "compiled": compiled}
    run = tadoru.sample(line, data=frame, **options)
    run.save(tmp_path / "run")
    wider = FRAME.assign(fitted=1.0)
    loaded = tadoru.load(tmp_path / "run", line, data=wider, compiled=compiled)
    frame.loc[0, "y"] = 100
    np.testing.assert_array_equal(loaded.extend(5).draws, run.extend(5).draws)
    with pytest.raises(InputError, match="other data"):
        tadoru.load(tmp_path / "run", line, data=frame, compiled=compiled)
    assert np.median(run.update({"x": X, "y": Y - 10 * X}, warmup=300, draws=200)["b"]) < -8


def test_grid_and_climb_take_names():
    slopes = np.linspace(0, 2, 5)
    values = tadoru.grid(line, {"b": slopes, "a": 0.5, "sigma": [1, 2]}, data=FRAME)
    assert values.shape == (5, 2)
    assert values[3, 1] == pytest.approx(line(Y, 2.0, slopes[3], X, 0.5))
    top = tadoru.climb(line, data=FRAME, **LINE).position
    assert (top["b"], top["a"]) == pytest.approx(np.polyfit(X, Y, 1), abs=1e-4)


def test_new_data_shares_what_is_unchanged_and_is_safe_from_mutation():
    x, y = X.copy(), Y.copy()
    first = Data({"x": x, "y": y}, compiled=True)
    y[0] = 9
    second = Data({"x": x, "y": y}, compiled=True, earlier=first)
    x[0] = y[0] = -1
    assert second.column("x") is first.column("x")
    assert (second.column("x")[0], first.column("y")[0], second.column("y")[0]) == (0, 1.2, 9)


def test_the_data_is_hashed_only_for_a_file(monkeypatch):
    run = tadoru.sample(line, data=FRAME, **LINE, **BRIEF)
    monkeypatch.setattr("tadoru.mcmc.density.data.data_digest", None)
    run.update(FRAME[:4]).extend(1)


def test_the_digest_is_that_of_version_1():
    def sha(content):
        return hashlib.sha256(content).hexdigest()

    table = np.asfortranarray(np.arange(6).reshape(2, 3))
    parts = [np.arange(6.0), np.float64(1), np.float64(np.nan)]
    expected = sha("".join(sha(part.tobytes()) for part in parts).encode())
    data = collections.namedtuple("Three", "table flag none")(table, True, None)
    uses = [Use(DENSITY, line_of_vector)]
    for compiled in (True, False):
        assert str(Scope(Layout({"p": ()}), data, compiled, X, uses).digest) == expected
    assert data_digest({"y": Y}) == ""
    assert data_digest(FRAME[["x", "y"]]) == sha(np.column_stack([X, Y]).tobytes())


def test_ctrl_c_in_an_uncompiled_function_outlasts_later_calls():
    errors = [ValueError(), KeyboardInterrupt(), ValueError()]

    def density(x):
        raise errors.pop(0)

    scope = Scope(Layout({"x": (6,)}), None, False, X, [Use(DENSITY, density)])
    rng = np.random.default_rng(0)
    frame = Frame(rng, X, X, X, scope.bindings, False)
    words = frame.bind(DENSITY, density, frame.prepare(DENSITY, density))
    for _ in range(3):
        with pytest.raises(CallbackError):
            call_words(rng, words)
    assert isinstance(frame.raised, KeyboardInterrupt)
    assert len(errors) == 1

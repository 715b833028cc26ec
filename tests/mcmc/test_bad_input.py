import functools

import numpy as np
import pytest
from scipy import stats

import tadoru
from tadoru import InputError, SamplingError


def standard(x):
    return -0.5 * np.sum(x**2)


def troubled(x, data):
    """Goes wrong in the chosen way, once x is far enough out."""
    trouble, table = data
    if x[0] > 3:
        if trouble == 0:
            return np.nan
        if trouble == 1:
            return np.inf
        if trouble == 2:
            raise ValueError("too far")
        return table[int(x[0])]
    return -0.5 * x[0] ** 2


@pytest.mark.parametrize("compiled", [True, False])
@pytest.mark.parametrize(
    ("trouble", "message"),
    [(0, "is NaN"), (1, r"is \+inf"), (2, "raised ValueError .too far"), (3, "index out of range")],
)
def test_trouble_is_named_and_earlier_draws_are_kept(compiled, trouble, message):
    options = {"steps": tadoru.RandomWalk(scale=0.3), "warmup": 0, "seed": 1, "compiled": compiled}
    with pytest.raises(SamplingError, match=rf"chain \d, at a=3\.\d+: .*{message}") as caught:
        tadoru.sample(troubled, {"a": 0}, data=(trouble, np.zeros(2)), draws=50_000, **options)
    kept = caught.value.run.draws
    assert caught.value.position[0] > 3
    assert kept.shape[1] > 10
    np.testing.assert_allclose(
        kept, tadoru.sample(standard, [0], draws=kept.shape[1], **options).draws
    )
    if compiled and trouble == 3:
        assert "return table[int(x[0])]" in str(caught.value)


def test_an_impossible_start_names_its_chain():
    with pytest.raises(SamplingError, match=r"chain 1, at x.0.=-1: this start is impossible"):
        tadoru.sample(lambda x: tadoru.logpdf.exponential(x, 1), [[1], [-1]], chains=2)


@pytest.mark.parametrize("bounds", [None, [(0, None)]])
def test_an_improper_posterior_is_not_passed_off(bounds):
    with pytest.raises(SamplingError, match="improper"):
        tadoru.sample(lambda x: 0.0, [1], bounds=bounds, seed=1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bounds": {"a": (2, 1)}}, "bounds of a are crossed"),
        ({"bounds": {"a": (0, None)}}, "chain 0 starts with a = 0.0, which is not inside"),
        ({"bounds": {"c": (0, 1)}}, "no parameter 'c'"),
        ({"bounds": {"a": 0}}, "must be .low, high."),
        ({"bounds": {"b": ([0, 0, 0], None)}}, "of its shape"),
        ({"bounds": [(0, 1)]}, "each of 3"),
        ({"bounds": 0}, "each of 3"),
        ({"init": {"a": np.nan}}, "a is nan"),
        ({"init": {"a": "one"}}, "must be a number"),
        ({"init": []}, "init must be"),
        ({"init": [[0], [1]]}, "2 starting points, for 4"),
        ({"init": [{"a": 0}, {"b": 0}], "chains": 2}, "same names"),
        ({"init": np.zeros(501)}, "at most 500"),
        ({"draws": 1.5}, "draws must be a whole number"),
        ({"draws": 10**10}, "at most 500,000,000"),
        ({"chains": 0}, "chains must be"),
        ({"seed": -1}, "seed must be"),
        ({"data": {"y": 1}}, "not this dict"),
        ({"data": np.ones(3)}, r"must take \(x, data\)"),
        ({"steps": ["slice"]}, "steps must be"),
        ({"steps": tadoru.Slice(["a", "a"])}, "none twice"),
        ({"steps": tadoru.RandomWalk(scale=[1, 2])}, "length 3"),
        ({"steps": tadoru.Gibbs("b", lambda rng, x: 1.0)}, "one value for each"),
        ({"steps": tadoru.Gibbs("a", lambda rng, x: np.nan)}, "drew NaN"),
        ({"steps": tadoru.Gibbs("a", lambda rng, x: 5), "bounds": {"a": (-1, 1)}}, "out of bounds"),
        ({"log_density": None}, "needs a log density"),
        ({"log_density": lambda x: -(x**2)}, "np.sum missing"),
        ({"log_density": lambda x: -(x**2), "compiled": False}, "must return one number"),
        ({"log_density": functools.partial(standard)}, "only a plain function"),
        ({"log_density": np.flipud.__wrapped__}, "only a plain function of your own"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(InputError, match=message):
        tadoru.sample(**{"log_density": standard, "init": {"a": 0, "b": [1, 2]}, **options})


def scipy_helper(value):
    return stats.norm.logpdf(value, 3, 1)


def uses_scipy(x):
    total = 0.0
    return total + scipy_helper(x[0])


def test_scipy_stats_gets_its_line_a_replacement_and_a_way_to_run():
    with pytest.raises(InputError) as caught:
        tadoru.sample(uses_scipy, [0])
    for phrase in (
        f"line {scipy_helper.__code__.co_firstlineno + 1}",
        "stats.norm.logpdf(value, 3, 1)",
        "tadoru.logpdf.normal(",
        "compiled=False",
    ):
        assert phrase in str(caught.value)
    run = tadoru.sample(uses_scipy, [0], compiled=False, chains=2, draws=300, warmup=200, seed=1)
    assert abs(run.draws.mean() - 3) < 5 * run.summary()["x[0]"]["mcse"]


def writes_to_x(x):
    x[0] = 0.0
    return 0.0


def test_a_density_cannot_corrupt_its_chain():
    with pytest.raises(InputError, match="cannot be written to"):
        tadoru.sample(writes_to_x, [0])

"""Functions of the draws, and the export to ArviZ, on a normal mean whose posterior is known."""

import collections

import arviz
import numpy as np
import pytest
from numba.core import event
from scipy import stats
from support import agrees

import tadoru
from tadoru import InputError

Y = np.random.default_rng(3).normal(1, 1, 12)
Moments = collections.namedtuple("Moments", "square table")
both_ways = pytest.mark.parametrize("compiled", [True, False])


def flat_prior(mu, y):
    return -0.5 * np.sum((y - mu) ** 2)


def pointwise(mu, y):
    return -0.5 * (y - mu) ** 2 - 0.5 * np.log(2 * np.pi)


def replicate(rng, mu, y):
    return rng.normal(mu, 1, len(y))


@pytest.fixture(scope="module")
def run():
    return tadoru.sample(flat_prior, {"mu": 0}, data={"y": Y, "spare": [5, 6]}, seed=1)


@both_ways
def test_each_kind_of_result_keeps_its_names_shapes_and_types(run, compiled):
    def several(mu, spare):
        return {"above": mu > 1, "count": spare[0], "shifted": spare + mu}

    def moments(mu):
        return Moments(mu * mu, np.full((2, 3), mu).T)

    mu, found = run["mu"], tadoru.derive(run, several, compiled=compiled)
    assert [one.dtype for one in found.values()] == [bool, np.int64, np.float64]
    np.testing.assert_array_equal(found["above"], mu > 1)
    np.testing.assert_array_equal(found["shifted"], mu[..., None] + [5, 6])
    summary = found.summary()
    assert summary.converged
    assert summary["shifted[1]"]["mean"] == pytest.approx(mu.mean() + 6)
    found = tadoru.derive(run, moments, compiled=compiled)
    np.testing.assert_array_equal(found["square"], mu**2)
    np.testing.assert_array_equal(found["table"][..., 2, 1], mu)
    np.testing.assert_array_equal(tadoru.derive(run, lambda mu: mu[0])["value"], mu)
    assert list(tadoru.derive(run, lambda x: x[0], compiled=compiled)) == ["value"]


def test_a_dict_of_like_values_is_quick_to_compile(run, monkeypatch):
    def branching(mu):
        if mu > Y.mean():
            return {"twice": 2 * mu, "above": 1, "size": 2}
        return {"twice": 2 * mu, "above": 0, "size": 0.5}

    monkeypatch.setenv("TADORU_CACHE_FUNCTIONS", "0")
    with event.install_recorder("numba:compile") as compiled:
        found = tadoru.derive(run, branching)
    np.testing.assert_array_equal(found["above"], run["mu"] > Y.mean())
    np.testing.assert_array_equal(found["size"], 0.5 + 1.5 * found["above"])
    np.testing.assert_array_equal(found["twice"], 2 * run["mu"])
    assert not [one for _, one in compiled.buffer if "typed" in one.data["dispatcher"].__module__]


def test_predictions_follow_the_seed_and_the_exact_predictive(run):
    drawn = tadoru.derive(run, replicate, seed=2)["replicate"]
    again = tadoru.derive(run, replicate, seed=2, compiled=False)["replicate"]
    np.testing.assert_allclose(drawn, again)
    assert not np.allclose(drawn, tadoru.derive(run, replicate)["replicate"])
    pairs = (drawn - Y.mean()).reshape(-1, len(Y))
    assert agrees(pairs * pairs[:, :1], 1 / len(Y) + np.eye(len(Y))[0])


def test_a_run_without_its_model_takes_data_and_a_vector_model_keeps_its_form(run, tmp_path):
    run.save(tmp_path / "run")
    held_out = tadoru.derive(tadoru.load(tmp_path / "run"), pointwise, data={"y": Y[:2]})
    np.testing.assert_allclose(held_out["pointwise"], pointwise(run["mu"][..., None], Y[:2]))
    options = {"draws": 5, "warmup": 5, "compiled": False}
    other = tadoru.sample(lambda x: -x @ x, {"x": 0, "s": 0}, **options)
    np.testing.assert_array_equal(tadoru.derive(other, lambda x: x[1])["value"], other["s"])
    np.testing.assert_array_equal(tadoru.derive(other, lambda s: s)["value"], other["s"])


@pytest.mark.parametrize(
    ("function", "compiled", "message"),
    [
        (lambda mu, y: y[y > mu], True, "at mu=.* other sizes"),
        (lambda mu, y: y[100 * int(mu > Y.mean() + 0.8)], True, "at mu=.* raised IndexError"),
        (lambda mu, y: y[100 * int(mu > Y.mean() + 0.8)], False, "at mu=.* raised IndexError"),
        (lambda mu, spair: mu, True, "Did you mean spare"),
        (lambda mu: None, True, "must return a number, an array"),
        (lambda mu, y: (mu, y), True, "dict or named tuple"),
        (lambda mu: np.zeros(10**5), True, "over 500,000,000"),
    ],
)
def test_a_mistake_is_named(run, function, compiled, message):
    with pytest.raises(InputError, match=message):
        tadoru.derive(run, function, compiled=compiled)


def test_arviz_finds_the_exact_leave_one_out_score(run):
    exported = tadoru.to_arviz(
        run,
        derived=tadoru.derive(run, lambda mu: 2 * mu, name="twice"),
        log_likelihood=tadoru.derive(run, pointwise, name="y"),
        posterior_predictive=tadoru.derive(run, replicate, name="y", seed=1),
        observed_data={"y": Y},
    )
    others = len(Y) - 1
    left_out = stats.norm((Y.sum() - Y) / others, np.sqrt(1 + 1 / others))
    found = arviz.loo(exported, pointwise=True)
    np.testing.assert_allclose(found.elpd_i, left_out.logpdf(Y), atol=0.06)
    np.testing.assert_allclose(arviz.loo_pit(exported)["y"], left_out.cdf(Y), atol=0.03)
    np.testing.assert_array_equal(exported.posterior["twice"], 2 * run["mu"])
    np.testing.assert_array_equal(exported.sample_stats["lp"], run.log_density)
    with pytest.raises(InputError, match="this run's chains and draws"):
        tadoru.to_arviz(run, log_likelihood={"y": Y})
    with pytest.raises(InputError, match="mu is both"):
        tadoru.to_arviz(run, derived={"mu": run["mu"]})


def test_a_parameter_with_a_dimension_s_name_is_exported():
    init = {"draw": 0, "draw_": 0, "chain": [0, 0], "b": [0], "b_dim_0": 0}
    run = tadoru.sample(lambda x: -x @ x, init, draws=5, warmup=5, compiled=False)
    exported = tadoru.to_arviz(run)
    for theirs, ours in zip(["draw__", "draw_", "chain_", "b", "b_dim_0_"], init, strict=True):
        np.testing.assert_array_equal(exported.posterior[theirs], run[ours])

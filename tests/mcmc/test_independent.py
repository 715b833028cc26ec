import numpy as np
import pytest
from scipy import stats
from support import agrees

import tadoru
from tadoru import Independent

GROUPS = 6
SHAPES = np.geomspace(0.3, 30, GROUPS)
Y = np.linspace(-2, 3, GROUPS)


def sample(log_density, log_densities, init, block=None, **options):
    """Uncompiled, as NumPy's calls cost less here than compiling each function would."""
    steps = [Independent(block, log_densities), *options.pop("steps", [])]
    options = {"chains": 2, "draws": 1500, "warmup": 500, "compiled": False} | options
    return tadoru.sample(log_density, init, steps=steps, seed=1, progress=False, **options)


def is_uniform(levels):
    levels = levels.reshape(-1, levels.shape[-1])
    return all(agrees(levels < level, level) for level in (0.05, 0.5, 0.95))


def test_skewed_and_bounded_groups_from_a_poor_start():
    def gammas(x):
        return (SHAPES - 1) * np.log(x) - 1e4 * x

    def without_jacobian(x):
        return gammas(x) - np.log(x)

    options = {"init": {"x": np.full(GROUPS, 1e3)}, "bounds": {"x": (0, None)}}
    run = sample(lambda x: gammas(x).sum(), gammas, **options)
    assert run.summary().converged
    assert is_uniform(stats.gamma.cdf(1e4 * run.draws, SHAPES))
    wrong = sample(None, without_jacobian, **options)
    assert not is_uniform(stats.gamma.cdf(1e4 * wrong.draws, SHAPES))


def test_heavy_tails_far_from_the_start():
    run = sample(None, lambda x: -np.log1p((x - 1e4 * Y) ** 2), np.zeros(GROUPS))
    assert is_uniform(stats.cauchy.cdf(run.draws, 1e4 * Y))
    assert run.summary().columns["ess_bulk"].min() > 1000


@pytest.mark.parametrize("as_rows", [False, True])
def test_correlated_parameters_within_each_group(as_rows):
    def white(x):
        a, b = (x[..., ::2], x[..., 1::2]) if as_rows else (x[..., :GROUPS], x[..., GROUPS:])
        return (a - Y) / 100, (b - a / 100) / 0.02

    zeros = np.zeros(GROUPS)
    init = {"ab": np.zeros((GROUPS, 2))} if as_rows else {"a": zeros, "b": zeros}
    run = sample(None, lambda x: -0.5 * np.square(white(x)).sum(axis=0), init)
    assert is_uniform(stats.norm.cdf(np.concatenate(white(run.draws), axis=2)))
    assert run.summary().columns["ess_bulk"].min() > 1000


def schools(x):
    return -0.5 * (x[1:] - x[0]) ** 2 - 0.5 * (Y - x[1:]) ** 2


def joint(x):
    return schools(x).sum()


START = {"mu": 0, "effects": np.zeros(GROUPS)}


def test_a_compiled_hierarchy_which_extends_exactly(tmp_path):
    options = {"compiled": True, "steps": [tadoru.Slice("mu")]}
    run = sample(joint, schools, START, "effects", **options)
    draws = run.draws.reshape(-1, GROUPS + 1)
    assert agrees(draws, [Y.mean(), *(Y + Y.mean()) / 2])
    assert agrees((draws[:, 0] - Y.mean()) ** 2, 2 / GROUPS)
    assert run.log_density[0, -50:] == pytest.approx(list(map(joint, run.draws[0, -50:])))
    sample(joint, schools, START, "effects", draws=10, **options).save(tmp_path / "run")
    steps = [Independent("effects", schools), tadoru.Slice("mu")]
    resumed = tadoru.load(tmp_path / "run", joint, steps=steps).extend(1490)
    assert (resumed.draws == run.draws).all()


@pytest.mark.parametrize(
    ("log_densities", "phrase"),
    [
        (lambda x: -0.5 * (Y - x[1:]) ** 2, "does not match the log density"),
        (lambda x: schools(x) - x[0] * x[1:], "does not match"),  # which the start hides
        (lambda x: np.full(GROUPS, joint(x)), "not independent"),
        (lambda x: schools(x)[::-1], "not independent"),
        (lambda x: schools(x) + np.eye(GROUPS)[4] * x[1], "entry 4 of its function"),
        (joint, "each of the 6 groups, but it returned 1"),
        (lambda x: schools(x) * np.nan, "gave nan for group 0"),
    ],
)
def test_a_wrong_function_is_caught_early(log_densities, phrase):
    with pytest.raises(tadoru.SamplingError, match=phrase) as caught:
        sample(joint, log_densities, START, "effects", steps=[tadoru.Slice("mu")])
    assert caught.value.run.warmup_draws.shape[1] <= 8


@pytest.mark.parametrize("raises", [False, True])
def test_a_failure_is_an_error_only_where_there_is_mass(raises):
    def failing_beyond(edge):
        def log_densities(x):
            if raises and x.max() > edge:
                raise OverflowError("too far")
            return np.where(x > edge, np.nan, -0.5 * x**2)

        return sample(None, log_densities, np.zeros(GROUPS))

    assert is_uniform(stats.norm.cdf(failing_beyond(8).draws))
    with pytest.raises(tadoru.SamplingError, match="too far" if raises else "gave nan"):
        failing_beyond(1)


def test_groups_of_different_lengths_are_refused():
    with pytest.raises(tadoru.InputError, match=r"mu has shape \(\), effects has shape \(6,\)"):
        sample(joint, schools, START)

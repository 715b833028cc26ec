"""Hierarchies with no data, whose exact posterior is their prior, and whose funnel is deep."""

import numpy as np
from scipy import stats
from support import agrees

import tadoru
from tadoru.mcmc.density.steps.groups import joint

GROUPS = 8


def whitened(mu, tau, first, second):
    """The second effect is positive, and its log is correlated with the first."""
    return (first - mu) / tau, (np.log(second) - first) / (0.5 * tau)


def each_group(mu, tau, first, second):
    one, other = whitened(mu, tau, first, second)
    return -0.5 * (one**2 + other**2) - 2 * np.log(tau) - np.log(second)


def hierarchy(mu, tau, first, second):
    return each_group(mu, tau, first, second).sum() - 0.5 * (mu**2 + tau**2)


def sample(**options):
    start = {"mu": 0, "tau": 1, "first": np.zeros(GROUPS), "second": np.ones(GROUPS)}
    steps = [tadoru.Independent(["first", "second"], each_group), *options.pop("steps", [])]
    bounds = {"tau": (0, None), "second": (0, None)}
    return tadoru.sample(hierarchy, start, bounds=bounds, steps=steps, seed=1, **options)


def is_exact(run):
    mu, tau = run["mu"][..., None], run["tau"][..., None]
    normals = np.concatenate([mu, *whitened(mu, tau, run["first"], run["second"])], axis=2)
    levels = np.concatenate([stats.norm.cdf(normals), stats.halfnorm.cdf(tau)], axis=2)
    levels = levels.reshape(-1, levels.shape[-1])
    return all(agrees(levels < level, level) for level in (0.02, 0.5, 0.95))


def test_a_funnel_is_followed_down_its_neck(monkeypatch):
    run = sample()
    assert is_exact(run)
    assert run.summary()["tau"]["ess_tail"] > 400
    assert abs(run.log_density[0, -1] - hierarchy(**run.layout.named(run.draws[0, -1]))) < 1e-6
    monkeypatch.setattr(joint, "_MOST_SHARED", 0)
    assert sample().summary()["tau"]["ess_tail"] < 400


def test_heavy_tailed_effects_are_followed_down_the_neck_too():
    def each(tau, effects):
        return -2.5 * np.log1p((effects / tau) ** 2 / 4) - np.log(tau)

    def density(tau, effects):
        return each(tau, effects).sum() - 0.5 * tau**2

    start, step = {"tau": 1, "effects": np.zeros(GROUPS)}, tadoru.Independent("effects", each)
    run = tadoru.sample(density, start, bounds={"tau": (0, None)}, steps=step, seed=1)
    levels = stats.halfnorm.cdf(run["tau"]).reshape(-1, 1)
    assert agrees(levels < [0.02, 0.5], [0.02, 0.5])
    assert run.summary()["tau"]["ess_tail"] > 400


def test_a_run_with_joint_moves_extends_exactly(tmp_path):
    sample(warmup=200, draws=10).save(tmp_path / "run")
    step = tadoru.Independent(["first", "second"], each_group)
    resumed = tadoru.load(tmp_path / "run", hierarchy, steps=step).extend(40)
    assert (resumed.draws == sample(warmup=200, draws=50).draws).all()


def test_another_steps_parameter_is_left_alone():
    run = sample(steps=[tadoru.Enumerate("mu", [-0.1, 0, 0.1])], warmup=200, draws=200)
    assert set(run["mu"].ravel()) <= {-0.1, 0, 0.1}

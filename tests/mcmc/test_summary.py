import importlib
import warnings

import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy import signal

import tadoru
from tadoru.mcmc.diagnostics import diagnose


@pytest.fixture(scope="module")
def arviz(tmp_path_factory):
    # ArviZ 0.x announces its next version, and notes that in a file which workers would race for.
    with warnings.catch_warnings(), pytest.MonkeyPatch.context() as patch:
        warnings.simplefilter("ignore")
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        return importlib.import_module("arviz")


def standard(x):
    return -0.5 * np.sum(x**2)


def two_modes(x):
    return -0.5 * (abs(x[0]) - 1000) ** 2


@pytest.fixture(scope="module")
def run():
    return tadoru.sample(standard, {"$a$": 0, "b": [0, 0]}, seed=1)


@pytest.mark.parametrize("length", [12, 101, 2000])
@pytest.mark.parametrize("memory", [-0.7, 0, 0.6, 0.995])
@pytest.mark.parametrize("ties", [False, True])
def test_diagnostics_equal_arviz_s(arviz, length, memory, ties):
    draws = signal.lfilter([1], [1, -memory], np.random.default_rng(1).standard_t(5, (4, length)))
    draws = draws.round() if ties else draws
    data = arviz.convert_to_dataset(draws)
    tail = arviz.ess(data, method="tail", prob=(0.05, 0.95))
    theirs = [arviz.mcse(data), arviz.ess(data, method="bulk"), tail, arviz.rhat(data)]
    np.testing.assert_allclose(
        np.ravel(diagnose(draws[..., None])[:4]), [float(one["x"]) for one in theirs]
    )


def test_a_good_run_is_summarised_and_diagnosed_only_when_asked():
    run = tadoru.sample(standard, [0], seed=1)
    assert "_diagnostics" not in vars(run)
    summary = run.summary(0.5)
    assert summary.converged
    assert summary["x[0]"]["high"] == np.quantile(run.draws, 0.75)
    assert str(summary).split()[:8] == [
        "mean",
        "sd",
        "25%",
        "75%",
        "mcse",
        "ess_bulk",
        "ess_tail",
        "r_hat",
    ]
    assert "NOT CONVERGED" not in str(summary)


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        (
            {
                "log_density": two_modes,
                "init": [[-1000], [1000]],
                "chains": 2,
                "steps": tadoru.RandomWalk(scale=1),
            },
            "chains disagree",
        ),
        (
            {"steps": tadoru.RandomWalk(scale=1e12)},
            "stuck, never moving: x[0] (chains [0, 1, 2, 3])",
        ),
        ({"draws": 50}, "under 400 effective"),
        ({"draws": 1}, "too few draws"),
    ],
)
def test_a_bad_run_says_so(options, problem):
    summary = tadoru.sample(
        **{"log_density": standard, "init": [0], "seed": 1, **options}
    ).summary()
    assert not summary.converged
    assert "NOT CONVERGED" in str(summary)
    assert problem in str(summary)


def test_one_stuck_chain_voids_the_effective_size():
    draws = np.random.default_rng(1).normal(size=(4, 500, 1))
    draws[2] = 0.1
    found = diagnose(draws)
    assert found.stuck == [[2]]
    assert np.isnan(found.ess_bulk[0])


def test_export_to_arviz(arviz, run):
    exported = tadoru.to_arviz(run)
    np.testing.assert_array_equal(exported.posterior["b"], run["b"])
    assert exported.warmup_posterior["b"].shape == (4, 1000, 2)


@pytest.mark.parametrize(
    ("plot", "panels"),
    [("plot_trace", 3), ("plot_histogram", 3), ("plot_autocorrelation", 3), ("plot_pairs", 6)],
)
def test_plots_have_a_panel_for_each_parameter(run, plot, panels, tmp_path):
    figure = getattr(tadoru, plot)(run)
    figure.savefig(tmp_path / "plot.png")
    assert len(figure.axes) == panels
    assert len(getattr(tadoru, plot)(run, "b[1]").axes) == 1
    plt.close("all")


def test_the_trace_marks_the_warm_up(run):
    (axes,) = tadoru.plot_trace(run, "$a$").axes
    (shade,) = axes.patches
    assert (shade.get_label(), axes.lines[0].get_xdata()[0]) == ("warm-up", -1000)
    plt.close("all")

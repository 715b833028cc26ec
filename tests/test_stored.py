"""Files of every released format version, in tests/stored. They are never written again."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tadoru
from tadoru import roads
from tadoru.ahc003.experiments.tuning_log import TuningLog
from tadoru.ahc003.results import read_results
from tadoru.ahc003.settings_file import read_settings

STORED = Path(__file__).parent / "stored"


def standard_normal(x):
    return -0.5 * x[0] ** 2


def test_a_first_model_is_fitted_again_with_all_its_trips(caplog):
    model, trips = roads.load(STORED / "v1.model"), pd.read_csv(STORED / "v1.predicted.csv")
    assert "fitted again from its own trips" in caplog.text
    with np.load(STORED / "v1.model") as stored:
        for name, array in (
            ("totals", model.trips.totals),
            ("minutes", model.trips.minutes),
            ("columns", model.trips.paths.columns),
            ("points", model.network.points),
        ):
            assert np.array_equal(stored[name], array)
    now = roads.predict(model, trips)
    assert now["estimate"].between(trips["low"], trips["high"]).all()
    assert np.median(now["estimate"] / trips["estimate"]) == pytest.approx(1, abs=0.05)
    assert len(roads.update(model, trips[:1]).trips) == len(model.trips) + 1


def test_a_second_model_predicts_as_it_did_and_keeps_its_streets():
    model, trips = roads.load(STORED / "v2.model"), pd.read_csv(STORED / "v2.predicted.csv")
    columns = ["estimate", "low", "high"]
    # Its draws are as they were, but the day's traffic is worked out afresh.
    np.testing.assert_allclose(roads.predict(model, trips)[columns], trips[columns], rtol=0.04)
    assert (model.network.names[0], list(model.network.closed)) == ("Mill Lane", ["7"])
    assert model.network.shapes.known.sum() == 1


def test_a_third_model_keeps_its_change_its_traffic_and_its_pending_trips():
    model, trips = roads.load(STORED / "v3.model"), pd.read_csv(STORED / "v3.predicted.csv")
    columns = ["estimate", "low", "high"]
    np.testing.assert_allclose(roads.predict(model, trips)[columns], trips[columns], rtol=1e-4)
    assert (roads.changes(model)["link_id"].tolist(), model.pending) == (["near"], 4)


def test_a_run_keeps_its_draws_and_goes_on():
    run = tadoru.load(STORED / "v1.run.npz", standard_normal)
    assert run.draws.shape == (2, 20, 1)
    longer = run.extend(2000)
    assert np.array_equal(longer.draws[:, :20], run.draws)
    assert longer["x"].std() == pytest.approx(1, abs=0.1)


def test_a_run_of_version_2_keeps_its_counts_and_goes_on():
    run = tadoru.load(STORED / "v2.run.npz", standard_normal)
    np.testing.assert_allclose(run.log_density, np.apply_along_axis(standard_normal, 2, run.draws))
    assert run.calls > 100
    assert run.extend(2000)["x"].std() == pytest.approx(1, abs=0.1)


def test_the_contest_s_files():
    assert read_results(STORED / "v1.results.csv")[0][:5] == (1, 696, 2, 970_000_000, "ok")
    assert read_settings(STORED / "v1.settings.json").settings["optimism"] == 0.5
    task = {"strategy": "best", "seeds": [1, 2], "time_limit": 2.0}
    assert TuningLog(STORED / "v1.tuning.json", task).trials[0].scores == {1: 900, 2: 800}

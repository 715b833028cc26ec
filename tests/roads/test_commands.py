"""The six commands, and a model's file."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from support import TADORU, assert_refused, run_tadoru

from tadoru import InputError, roads
from tadoru.cli.main import tadoru
from tadoru.roads.model import storage
from tadoru.sums.hierarchy import sampler


@pytest.fixture
def folder(town, model, held_out, tmp_path, monkeypatch):
    town._replace(trips=town.trips[:100]).write(tmp_path)
    held_out[:20].to_csv(tmp_path / "more.csv", index=False)
    roads.save(model, tmp_path / "m")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def run(line):
    result = CliRunner().invoke(tadoru, line.split(), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


def test_from_files_to_a_route(folder):
    nodes = pd.read_csv("nodes.csv")
    nodes.assign(lon=-nodes["lon"]).to_csv("nodes.csv", index=False)
    with (folder / "trips.csv").open("a") as trips:
        trips.write("=bad,2024-04-01T08:00,50,0 nowhere\n")
    said = run("fit links.csv trips.csv --nodes nodes.csv --out m --skipped s.csv --effort 0.01")
    assert "1 of 101 trips cannot be used" in said.stderr
    assert "R-hat" in said.stdout
    assert "'=bad,unknown link" in (folder / "s.csv").read_text()
    assert "120 trips" in run("update m more.csv").stdout
    run("predict m trips.csv --out p.csv")
    predicted = pd.read_csv("p.csv")
    assert list(predicted) == ["trip_id", "estimate", "low", "high"]
    assert predicted["estimate"].isna().tolist() == [False] * 100 + [True]
    assert "One speed" in run("evaluate m more.csv").stdout
    run("links m --out l.csv --at 08:00")
    assert list(pd.read_csv("l.csv"))[:5] == ["link_id", "estimate", "low", "high", "trips"]
    found = json.loads(run("route m -139.70,35.65 63 --prefer reliable --json").stdout)
    assert (found["nodes"][0], found["nodes"][-1]) == ("0", "63")


@pytest.mark.parametrize(
    "line",
    [
        "fit links.csv trips.csv --out ./trips.csv",
        "fit links.csv trips.csv --out new --skipped new",
        "predict m more.csv --out m",
        "links m --out m",
        "update m more.csv --out more.csv",
    ],
)
def test_no_command_overwrites_its_input(folder, line):
    with pytest.raises(InputError, match="also an input"):
        run(line)


def test_a_saved_model_predicts_the_same(folder, model):
    assert roads.predict(roads.load("m"), "more.csv").equals(roads.predict(model, "more.csv"))


def test_a_truncated_model_is_refused_without_a_traceback(folder):
    (folder / "m").write_bytes((folder / "m").read_bytes()[:-1000])
    assert_refused(run_tadoru("route", "m", 0, 1), "damaged")


def test_a_newer_model_is_refused(folder, model, monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(storage, "FORMAT_VERSION", storage.FORMAT_VERSION + 1)
        roads.save(model, "m")
    with pytest.raises(InputError, match="newer Tadoru"):
        roads.load("m")


@pytest.mark.parametrize(
    "name",
    [
        "columns",
        "offsets",
        "ends",
        "first_level",
        "centres",
        "noise_scale",
        "shape_offsets",
        "usual_exit",
        "exits_from",
        "journeys",
    ],
)
def test_a_model_whose_arrays_do_not_fit_is_refused(folder, name):
    with np.load("m") as stored:
        arrays = dict(stored)
    arrays[name] = arrays[name][:-1] if arrays[name].dtype.kind == "f" else arrays[name] + 10**6
    np.savez("m.npz", **arrays)
    with pytest.raises(InputError, match="damaged"):
        roads.load("m.npz")


@pytest.mark.parametrize(
    ("module", "step", "fault"),
    [(sampler, "_sweep", KeyboardInterrupt), (np, "savez", OSError)],
)
def test_a_failed_update_leaves_the_old_model_whole(folder, monkeypatch, module, step, fault):
    def fail(*arguments, **options):
        raise fault

    before = {path: path.read_bytes() for path in folder.iterdir()}
    monkeypatch.setattr(module, step, fail)
    assert CliRunner().invoke(tadoru, ["update", "m", "more.csv", "--full"]).exit_code
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_times_in_another_zone_are_moved_to_the_model_s(town, network):
    trips = town.trips[:50]
    model = roads.fit(network, trips.assign(start_time=trips["start_time"] + "+09:00"), effort=1e-3)
    in_utc = pd.to_datetime(trips["start_time"]).dt.tz_localize("Asia/Tokyo").dt.tz_convert("UTC")
    assert roads.predict(model, trips.assign(start_time=in_utc)).equals(roads.predict(model, trips))


def test_the_demo_keeps_an_edited_template(town, tmp_path):
    from tadoru.demo import _unspoilt

    town.write(tmp_path / "d")
    assert _unspoilt(tmp_path / "d", town) == tmp_path / "d"
    (tmp_path / "d/trips.csv").write_text("mine")
    assert _unspoilt(tmp_path / "d", town) == tmp_path / "d-2"


def test_the_command_line_loads_nothing_heavy():
    code = "import sys, tadoru.cli.main; print({'numpy', 'pandas', 'numba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_fit_takes_several_files_and_says_what_it_used(folder):
    trips = pd.read_csv("trips.csv").rename(columns={"total_s": "Dauer"}).assign(driver="x")
    (folder / "days").mkdir()
    trips[:50].to_parquet("days/monday.parquet")
    trips[50:].to_csv("days/tuesday.csv.bz2", index=False)
    said = run("fit links.csv days more.csv --column total_s=Dauer --out m --effort 0.01")
    assert "120 trips" in said.stdout
    assert "links.csv: used link_id, from, to, length_m, class\n" in said.stderr
    assert "start_time, Dauer as total_s, links, total_s; ignored driver" in said.stderr
    with pytest.raises(InputError, match="also an input"):
        run("predict m days --out days/monday.parquet")


@pytest.mark.slow
def test_two_updates_at_once_lose_neither(folder, model, held_out):
    held_out[20:50].to_csv("others.csv", index=False)
    before = sorted(folder.iterdir())
    with roads.locked("m"):  # so that both are surely under way before either ends
        commands = [[*TADORU, "update", "m", name] for name in ("more.csv", "others.csv")]
        racers = [subprocess.Popen(line, stderr=subprocess.PIPE, text=True) for line in commands]
        assert all("Waiting" in racer.stderr.readline() for racer in racers)
    for racer in racers:
        racer.communicate(timeout=300)
    assert [racer.returncode for racer in racers] == [0, 0]
    assert len(roads.load("m").trips) == len(model.trips) + 50
    assert sorted(folder.iterdir()) == before


def test_escape_codes_in_ids_and_names_are_shown_as_text(folder):
    codes = "\x1b[2J\x9b\u202e"
    pd.DataFrame({"link_id": [f"a{codes}"], "from": 1, "to": 2, codes + "x": 0}).to_csv("l.csv")
    pd.DataFrame({"total_s": [5, 6, 7], "links": f"a{codes}"}).to_csv("t.csv")
    lines = ["fit l.csv t.csv --out m --effort 0.01", "route m 1 2", "route m 1 2 --json"]
    said = [CliRunner().invoke(tadoru, line.split(), color=True).output for line in lines]
    assert all(text.replace("\n", "").isprintable() for text in said)
    assert "a\\x1b[2J\\x9b\\u202e" in said[1]
    assert json.loads(said[2])["links"] == [f"a{codes}"]


def test_groups_and_warnings_and_upgrades_on_the_command_line(folder):
    pd.read_csv("trips.csv").assign(kind=["van", "bus"] * 50).to_csv("trips.csv", index=False)
    assert "NOT CONVERGED" in run("fit links.csv trips.csv --by kind --out m --effort 0.001").stdout
    for line in (
        "route m 0 9 --by kind=bus --prefer usual",
        "links m --by van --out l.csv",
        "map m --out m.html",
    ):
        assert run(line).stderr.count("NOT CONVERGED") == 1
    shutil.copy(Path(__file__).parents[1] / "stored/v1.model", "old")
    assert "fitted again" in run("upgrade old").stderr
    assert not run("links old --out l.csv").stderr

import json
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import pytest
from support import assert_refused, run_tadoru

from tadoru.ahc003 import tune as tuning
from tadoru.ahc003.referee import play
from tadoru.ahc003.results import Result, read_results
from tadoru.ahc003.settings_file import read_settings, write_settings
from tadoru.ahc003.strategies import Strategy, make_solver
from tadoru.cluster import Workers
from tadoru.errors import InputError

SEEDS = range(40)


@pytest.fixture
def pretend(monkeypatch):
    """Instant games, scored by `worth(optimism, seed)`. Gives the list of those played."""

    def install(worth, workers=1, stop_after=None):
        games = []

        def task(entrant, seed):
            if len(games) == stop_after:
                raise KeyboardInterrupt
            games.append((str(entrant.solver), seed))
            noise = random.Random(f"{entrant.solver} {seed}")
            points = worth(entrant.solver.settings.get("optimism", 1.5), seed) + noise.gauss(0, 1)
            return Result(seed, 0, 0, int(1e6 * (900 + seed % 50 + points)), "ok", 0, 0, "", "", "")

        @contextmanager
        def parallel_games(*_):
            with ThreadPoolExecutor(workers) as pool:
                threads = Workers(pool.submit, lambda: workers)
                yield lambda entrant, seeds: threads.map(partial(task, entrant), seeds)

        monkeypatch.setattr(tuning, "parallel_games", parallel_games)
        return games

    return install


def peak(optimism, seed):
    return -10 * (optimism - 0.8) ** 2


def test_it_finds_a_peak_prunes_and_confirms(pretend, tmp_path):
    games = pretend(peak)
    found = tuning.tune(SEEDS, tmp_path / "t.json", "article", trials=20)
    assert read_settings(tmp_path / "t.json") == found.winner
    assert found.winner.settings["optimism"] == pytest.approx(0.8, abs=0.25)
    assert found.pruned > 5
    assert len(games) < 0.7 * 20 * len(SEEDS)
    assert found.fresh_gain.low > 0
    assert {seed for _, seed in games[-80:]} == set(range(40, 80))
    assert "Confirmed" in str(found)


def test_a_winner_that_only_suits_its_seeds_is_not_kept(pretend, tmp_path):
    pretend(lambda optimism, seed: peak(optimism, seed) * (1 if seed in SEEDS else -1))
    found = tuning.tune(SEEDS, tmp_path / "t.json", "article", trials=8)
    assert found.winner != read_settings(tmp_path / "t.json") == Strategy("article")
    assert "Not confirmed" in str(found)


def test_a_stopped_run_goes_on_to_the_same_end_and_plays_no_game_twice(pretend, tmp_path):
    pretend(peak, workers=3)
    whole = tuning.tune(SEEDS, tmp_path / "whole.json", "article", trials=14)
    games = []
    for stop_after in (17, 60, 150):
        played = pretend(peak, stop_after=stop_after)
        with pytest.raises(KeyboardInterrupt):
            tuning.tune(SEEDS, tmp_path / "t.json", "article", trials=14)
        games += played
    rest = pretend(peak)
    assert tuning.tune(SEEDS, tmp_path / "t.json", "article", trials=14) == whole
    assert len(set(games + rest)) == len(games + rest)
    with pytest.raises(InputError, match="differs in its seeds"):
        tuning.tune(range(9), tmp_path / "t.json", "article")
    with pytest.raises(InputError, match="other ones to confirm on"):
        tuning.tune(SEEDS, tmp_path / "u.json", fresh=[39, 40])


def test_solve_bench_and_bundle_take_a_settings_file(case, tmp_path):
    strategy = Strategy("article", {"first_sweeps": 3, "last_sweeps": 2, "optimism": 0.4})
    write_settings(tmp_path / "s.json", strategy)
    options = "--settings", "s.json", "--time-limit", "100"
    assert run_tadoru("ahc003", "bench", "1", "--out", "r.csv", *options, cwd=tmp_path).stdout
    (row,) = read_results(tmp_path / "r.csv")
    assert row.score == play(case, make_solver(strategy)) != play(case, make_solver("article"))
    assert "optimism=0.4" in row.solver
    run_tadoru("ahc003", "bundle", "--out", "Main.py", *options, cwd=tmp_path)
    assert f"solve_and_exit({strategy!r}" in (tmp_path / "Main.py").read_text()
    for extra, phrase in [
        (["--strategy", "best"], "settings for article"),
        (["--set", "memory=2.5"], "memory must be a whole number"),
        (["--set", "curiosity=1"], "no setting 'curiosity'"),
    ]:
        assert_refused(run_tadoru("ahc003", "solve", *options, *extra, cwd=tmp_path), phrase)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "newer Tadoru"),
        ({"kind": "tuning log"}, "not a settings file"),
        ({"settings": [1]}, "not a settings file"),
        ({"settings": {"optimism": float("nan")}}, "optimism must be"),
    ],
)
def test_a_bad_settings_file_is_named(tmp_path, change, message):
    write_settings(path := tmp_path / "s.json", Strategy())
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(InputError, match=f"s.json.*{message}"):
        read_settings(path)


@pytest.mark.parametrize(
    ("module", "arguments"),
    [("optuna", ["tune", "0-3"]), ("distributed", ["bench", "0", "--scheduler", "127.0.0.1:1"])],
)
def test_a_missing_extra_is_explained(tmp_path, module, arguments):
    code = f"import sys; sys.modules[{module!r}] = None; import tadoru.cli.main as m; m.main()"
    command = [sys.executable, "-c", code, "ahc003", *arguments, "--out", tmp_path / "out"]
    assert_refused(subprocess.run(command, capture_output=True, text=True), f"pip install {module}")


def test_it_stops_if_even_the_defaults_fail(tmp_path):
    options = "--strategy", "article", "--time-limit", "0.001", "--out", tmp_path / "t.json"
    assert_refused(run_tadoru("ahc003", "tune", "0-1", *options), "the defaults failed twice")
    assert not (tmp_path / "t.json").exists()

"""Standard output and error that nobody reads any more."""

import os
import pty
import subprocess
import sys
from pathlib import Path

import pytest
from support import TADORU, assert_refused

from tadoru import roads
from tadoru.ahc003.generator import write_case
from tadoru.ahc003.results import Result, read_results, write_results

EAGER = "from tadoru import progress; progress._QUIET_S = progress._QUIET_AFTER_COMPILING_S = 0\n"
EAGER_TADORU = [sys.executable, "-c", EAGER + "from tadoru.cli.main import main; main()"]


@pytest.fixture
def unread():
    reading, writing = os.pipe()
    os.close(reading)
    yield writing
    os.close(writing)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    row = Result(1, 696, 2, 970_000_000, "ok", 1.0, 0.9, "", "", "x")
    write_results(Path("run.csv"), [row, row._replace(seed=2)])


def status(command, **streams):
    return subprocess.run(command, timeout=300, **streams).returncode


def test_fit_writes_its_model_though_its_warnings_go_unread(unread, tmp_path):
    town = roads.generate_town(3, 30)
    town.write(tmp_path)
    town.trips.assign(links=["nowhere", *town.trips["links"][1:]]).to_csv("odd.csv", index=False)
    command = [*EAGER_TADORU, "fit", "links.csv", "odd.csv", "--effort", "0.001", "--out", "model"]
    assert status(command, stdout=unread, stderr=unread) == 0
    assert len(roads.load("model").trips) == 29


def test_a_plot_is_written_after_a_table_that_went_unread(unread):
    command = [*TADORU, "ahc003", "compare", "run.csv", "run.csv", "--plot", "plot.svg"]
    assert status(command, stdout=unread) == 0
    assert Path("plot.svg").exists()


def test_bench_keeps_its_results_and_its_status(unread):
    command = [*EAGER_TADORU, "ahc003", "bench", "0-2", "--jobs", "1", "--out", "r.csv", "false"]
    assert status(command, stdout=unread, stderr=unread) == 1
    assert len(read_results(Path("r.csv"))) == 3


@pytest.mark.parametrize("redirection", [">&- 2>&-", "<&- 2>&-", "2>/dev/full"])
def test_streams_that_never_worked_lose_no_file(redirection):
    command = [*EAGER_TADORU, "ahc003", "gen", "0-2", "--out", "cases"]
    assert status(["sh", "-c", f'exec "$@" {redirection}', "sh", *command]) == 0
    assert len(list(Path("cases").iterdir())) == 3


def test_a_terminal_that_closes_under_a_progress_bar_loses_no_file():
    screen, terminal = pty.openpty()
    command = [*EAGER_TADORU, "ahc003", "gen", "0-19", "--out", "cases"]
    with subprocess.Popen(command, stdout=terminal, stderr=terminal) as run:
        os.close(terminal)
        os.read(screen, 1)
        os.close(screen)
    assert (run.returncode, len(list(Path("cases").iterdir()))) == (0, 20)


@pytest.mark.parametrize("unbuffered", ["", "1"])
@pytest.mark.parametrize("line", ["--help", "ahc003 compare run.csv run.csv"])
def test_a_command_that_only_prints_ends_quietly(unread, line, unbuffered):
    environment = os.environ | {"PYTHONUNBUFFERED": unbuffered}
    command = [*TADORU, *line.split()]
    result = subprocess.run(command, stdout=unread, stderr=subprocess.PIPE, env=environment)
    assert (result.returncode, result.stderr) == (0, b"")


def test_judge_gives_its_verdict_though_its_paths_go_unread(unread, tmp_path):
    command = [*TADORU, "ahc003", "judge", write_case(1, tmp_path), "--", "sh", "-c", "echo $0"]
    result = subprocess.run([*command, "X" * 10**5], stdout=unread, stderr=subprocess.PIPE)
    assert result.stderr.endswith(b"Score = 0\n")


def test_bad_input_keeps_its_status(unread):
    assert status([*TADORU, "links", "absent", "--out", "x.csv"], stderr=unread) == 2


def test_results_that_do_not_fit_on_the_disk_are_still_an_error():
    with Path("/dev/full").open("w") as full:
        command = [*TADORU, "ahc003", "compare", "run.csv", "run.csv"]
        result = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert_refused(result, "No space left")


def test_a_call_from_python_outlasts_the_reader_of_its_progress(unread):
    code = "with progress.progress_bar('Work') as report: report(1, 2)\nopen('done', 'w').close()"
    status([sys.executable, "-c", EAGER + code], stderr=unread)
    assert Path("done").exists()

"""A real Dask scheduler and two worker processes, on loopback."""

import json
import subprocess
import sys
import time
from contextlib import ExitStack

import pytest
from support import TADORU, run_tadoru

from tadoru.ahc003.experiments.entrant import Entrant
from tadoru.ahc003.results import read_results
from tadoru.ahc003.settings_file import read_settings
from tadoru.ahc003.strategies import Strategy

PATIENT = ("--time-limit", "100")
LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


def wait_for(condition):
    deadline = time.monotonic() + 100
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.fixture
def cluster(tmp_path):
    with ExitStack() as stack:

        def start(role, *options):
            log = tmp_path / f"{role}-{time.monotonic_ns()}.log"
            command = [sys.executable, "-m", f"distributed.cli.dask_{role}", *LOOPBACK, *options]
            process = subprocess.Popen(command, stderr=stack.enter_context(log.open("w")))
            stack.enter_context(process)
            stack.callback(process.kill)
            return process, log

        file = tmp_path / "scheduler.json"
        start("scheduler", "--port", "0", "--scheduler-file", file)
        wait_for(lambda: file.exists() and file.read_text().endswith("}"))
        address = json.loads(file.read_text())["address"]
        options = address, "--nthreads", "1", "--no-nanny", "--local-directory", tmp_path
        workers = [start("worker", *options) for _ in range(2)]
        wait_for(lambda: all("Registered to" in log.read_text() for _, log in workers))
        yield address, [process for process, _ in workers]


def test_killing_a_worker_in_mid_game_loses_no_case(cluster, simple_solver, tmp_path):
    (address, workers), gate, log = cluster, tmp_path / "gate", tmp_path / "log"
    solver = simple_solver(
        f"if turn == 1: print(os.getppid(), file=open({str(log)!r}, 'a'), flush=True)",
        f"while not os.path.exists({str(gate)!r}): time.sleep(0.05)",
    )
    options = "--out", tmp_path / "r.csv", "--scheduler", address, *PATIENT
    with subprocess.Popen([*TADORU, "ahc003", "bench", "0-5", *options, "--", *solver]) as bench:
        try:
            pids = {str(worker.pid) for worker in workers}
            wait_for(lambda: log.exists() and set(log.read_text().split()) == pids)
            workers[0].kill()
        finally:
            gate.touch()
    assert bench.returncode == 0
    assert len(log.read_text().split()) == 7  # one was played again
    local = [Entrant(solver, 100).play(seed)[:5] for seed in range(6)]
    assert [row[:5] for row in read_results(tmp_path / "r.csv")] == local


def test_tuning_on_a_cluster_scores_as_here(cluster, tmp_path):
    options = "--strategy", "article", "--trials", "2", "--scheduler", cluster[0], *PATIENT
    result = run_tadoru("ahc003", "tune", "0-1", "--out", tmp_path / "t.json", *options)
    assert result.returncode == 0, result.stderr
    assert read_settings(tmp_path / "t.json").name == "article"
    trial = json.loads((tmp_path / "t.tuning.json").read_text())["trials"][1]
    here = Entrant(Strategy("article", trial["settings"]), 100).play(1)
    assert trial["scores"]["1"] == here.score

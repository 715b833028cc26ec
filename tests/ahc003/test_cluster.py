"""A real Dask scheduler and worker processes, on loopback."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import ExitStack

import pytest
from support import TADORU, assert_all_end, assert_refused, run_tadoru, wait_for

from tadoru.ahc003.experiments.entrant import Entrant
from tadoru.ahc003.results import read_results
from tadoru.ahc003.settings_file import read_settings
from tadoru.ahc003.strategies import Strategy
from tadoru.cluster import open_workers
from tadoru.cluster.versions import run_if_same, tadoru_build
from tadoru.compiled.sources import PACKAGE_ROOT
from tadoru.errors import InputError

pytestmark = pytest.mark.slow

PATIENT = ("--time-limit", "100")
LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
HASTY_TADORU = (
    "from tadoru.cli.main import main; from tadoru.cluster import remote\n"
    "remote._PATIENCE_S = 4; main()"
)


class Cluster:
    """`first` is a folder that a process imports from before any other."""

    def __init__(self, stack, folder, first=None, options=()):
        self.stack, self.folder = stack, folder
        file = folder / "scheduler.json"
        options = "--port", "0", "--scheduler-file", file, *options
        self.scheduler, _ = self.start("scheduler", first, *options)
        wait_for(lambda: file.exists() and file.read_text().endswith("}"))
        self.address = json.loads(file.read_text())["address"]

    def start(self, role, first, *options):
        log = self.folder / f"{role}-{time.monotonic_ns()}.log"
        command = [sys.executable, "-m", f"distributed.cli.dask_{role}", *LOOPBACK, *options]
        process = subprocess.Popen(
            command, cwd=first, stderr=self.stack.enter_context(log.open("w"))
        )
        self.stack.enter_context(process)
        self.stack.callback(process.kill)
        return process, log

    def add_workers(self, count, first=None):
        options = self.address, "--nthreads", "1", "--no-nanny", "--local-directory", self.folder
        workers = [self.start("worker", first, *options) for _ in range(count)]
        wait_for(lambda: all("Registered to" in log.read_text() for _, log in workers))
        return [process for process, _ in workers]


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def empty(stack, tmp_path):
    return Cluster(stack, tmp_path)


@pytest.fixture
def cluster(empty):
    return empty.address, empty.add_workers(2)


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


@pytest.fixture
def held_bench(empty, simple_solver, stack, tmp_path):
    """Start a bench on one worker, and return once it has two results and hangs in a third game."""

    def start(program):
        (worker,), log, out = empty.add_workers(1), tmp_path / "log", tmp_path / "r.csv"
        solver = simple_solver(
            f"if turn == 1: print(os.getpid(), file=open({str(log)!r}, 'a'), flush=True)",
            f"if len(open({str(log)!r}).readlines()) == 3: time.sleep(99)",
        )
        options = "--out", out, "--scheduler", empty.address, *PATIENT
        command = [*program, "ahc003", "bench", "0-3", *options, "--", *solver]
        bench = stack.enter_context(subprocess.Popen(command, stderr=subprocess.PIPE, text=True))
        stack.callback(bench.kill)
        wait_for(lambda: log.exists() and len(log.read_text().split()) == 3)
        return bench, worker, int(log.read_text().split()[-1])

    return start


def assert_stopped(bench, folder, phrase):
    said = bench.communicate(timeout=60)[1]
    assert_refused(subprocess.CompletedProcess([], bench.returncode, stderr=said), phrase)
    assert [row.seed for row in read_results(folder / "r.csv")] == [0, 1]


@pytest.mark.parametrize(
    ("victim", "blow", "phrase"),
    [
        ("worker", signal.SIGKILL, "lost all its workers; finished cases are kept"),
        ("scheduler", signal.SIGKILL, "stopped answering; finished cases are kept"),
        ("scheduler", signal.SIGSTOP, "stopped answering; finished cases are kept"),
    ],
)
def test_a_lost_cluster_is_reported(empty, held_bench, tmp_path, victim, blow, phrase):
    bench, worker, solver = held_bench([sys.executable, "-c", HASTY_TADORU])
    os.kill((worker if victim == "worker" else empty.scheduler).pid, blow)
    assert_stopped(bench, tmp_path, phrase)
    worker.kill()
    assert_all_end([solver])


def test_a_run_goes_on_when_its_only_worker_is_replaced(empty, held_bench, tmp_path):
    bench, worker, _ = held_bench(TADORU)
    worker.kill()
    assert any("no workers left" in line for line in bench.stderr)
    empty.add_workers(1)
    assert bench.wait(timeout=60) == 0
    assert [row.seed for row in read_results(tmp_path / "r.csv")] == [0, 1, 2, 3]


def test_a_cluster_with_no_workers_is_refused(empty):
    with pytest.raises(InputError, match="has no workers"), open_workers(None, empty.address):
        pass


def test_a_scheduler_that_is_silent_from_the_start_is_refused(empty, tmp_path):
    empty.scheduler.send_signal(signal.SIGSTOP)
    options = "--out", tmp_path / "r.csv", "--scheduler", empty.address
    command = [sys.executable, "-c", HASTY_TADORU, "ahc003", "bench", "0", *options, "--", "cat"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert_refused(result, "cannot reach a Dask scheduler")


def other_dask(folder):
    (record := folder / "distributed-2024.1.0.dist-info").mkdir(parents=True)
    (record / "METADATA").write_text("Name: distributed\nVersion: 2024.1.0\n")
    return folder, "has 2024.1.0; install the same"


def edited_tadoru(folder):
    package = shutil.copytree(PACKAGE_ROOT, folder / "tadoru")
    (package / "cores.py").write_text((package / "cores.py").read_text() + "EDITED = True\n")
    return folder, f"Tadoru is {tadoru_build()} here"


def no_tadoru(folder):
    folder.mkdir()
    (folder / "tadoru.py").write_text("raise ModuleNotFoundError('tadoru')")
    return folder, "has another version, or none"


@pytest.mark.parametrize(
    ("role", "install"),
    [
        ("scheduler", other_dask),
        ("scheduler", no_tadoru),
        ("worker", other_dask),
        ("worker", edited_tadoru),
    ],
)
def test_other_versions_are_refused(stack, tmp_path, role, install):
    first, phrase = install(tmp_path / "first")
    cluster = Cluster(stack, tmp_path, first if role == "scheduler" else None)
    if role == "worker":
        cluster.add_workers(1, first)
    options = "--out", tmp_path / "r.csv", "--scheduler", cluster.address
    assert_refused(run_tadoru("ahc003", "bench", "0", *options, "--", "cat"), phrase, f"the {role}")


def test_a_scheduler_too_old_to_take_our_greeting_is_refused(stack, tmp_path):
    old = "def dask_setup(scheduler): scheduler.handlers['identity'] = lambda: {}"  # as 2025.1's
    address = Cluster(stack, tmp_path, options=("--preload", old)).address
    options = "--out", tmp_path / "r.csv", "--scheduler", address
    assert_refused(run_tadoru("ahc003", "bench", "0", *options, "--", "cat"), "not understand Dask")


def test_a_worker_that_joins_without_tadoru_is_named(empty, held_bench, tmp_path):
    bench, _, _ = held_bench(TADORU)
    first, phrase = no_tadoru(tmp_path / "first")
    empty.add_workers(1, first)
    assert_stopped(bench, tmp_path, phrase)


def test_a_worker_runs_no_task_of_another_tadoru():
    assert run_if_same(tadoru_build(), abs, -1) == 1
    with pytest.raises(InputError, match=r"Tadoru is 9\.9 here, but a worker has"):
        run_if_same("9.9", abs, -1)

"""After `kill -9`, which a command cannot catch, nothing that it started goes on."""

import os
import signal
import subprocess
import sys

import psutil
import pytest
from support import TADORU, assert_all_end, wait_for

BUSY_WORKER = """
import ctypes, os, signal
from tadoru.cluster import open_workers

def deaf(_):
    print(os.getpid(), flush=True)
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
    ctypes.CDLL(None).sleep(99)  # as a kernel does, it runs no Python and lets other threads run

if __name__ == "__main__":
    with open_workers(1, None) as workers:
        list(workers.map(deaf, [0]))
"""


def kill_job(leader, blow):
    """As a shell's `kill %1` does, but for the process that frees the pool's semaphores."""
    parent = psutil.Process(leader)
    job = [parent, *(one for one in parent.children() if "--multiprocessing-fork" in one.cmdline())]
    for number in (signal.SIGSTOP, blow):  # so that none can act on another's death
        for process in job:
            process.send_signal(number)


def kill_with_descendants_noted(run, kill=os.kill):
    started = [process.pid for process in psutil.Process(run.pid).children(recursive=True)]
    kill(run.pid, signal.SIGKILL)
    return started


@pytest.mark.parametrize(
    ("name", "kill"), [("bench", os.kill), ("bench", kill_job), ("judge", os.kill)]
)
def test_workers_and_solvers_end(case_file, simple_solver, tmp_path, name, kill):
    child = "subprocess.Popen(['sleep', '99'], start_new_session=True)"
    solver = simple_solver(f"{child}; open('playing', 'w'); time.sleep(99)")
    what = [case_file] if name == "judge" else ["0-1", "--out", "r.csv", "--jobs", "1"]
    command = [*TADORU, "ahc003", name, *what, "--time-limit", "100", "--", *solver]
    with subprocess.Popen(command, cwd=tmp_path) as run:
        wait_for((tmp_path / "playing").exists)
        assert_all_end(kill_with_descendants_noted(run, kill))


def test_tune_s_workers_end(tmp_path):
    options = "--out", "t.json", "--strategy", "article", "--jobs", "2", "--time-limit", "100"
    with subprocess.Popen([*TADORU, "ahc003", "tune", "0-99", *options], cwd=tmp_path) as run:
        wait_for((tmp_path / "t.tuning.json").exists)
        assert_all_end(kill_with_descendants_noted(run))


def test_a_worker_ends_though_it_is_in_compiled_code(tmp_path):
    (script := tmp_path / "script.py").write_text(BUSY_WORKER)
    with subprocess.Popen([sys.executable, script], stdout=subprocess.PIPE) as run:
        worker = int(run.stdout.readline())
        run.kill()
        assert_all_end([worker])

import os
import signal
import subprocess
import sys
import threading

import numpy as np
import psutil
import pytest
from support import assert_all_end, wait_for

import tadoru
from tadoru.logpdf import normal

BRIEF = {"chains": 2, "draws": 10, "warmup": 10, "seed": 1, "compiled": False, "progress": False}
HERE = os.getpid()


@pytest.fixture(autouse=True)
def no_worker_is_left():
    before = set(psutil.Process().children())
    yield
    assert set(psutil.Process().children()) <= before


def sample(log_density, **options):
    return tadoru.sample(log_density, [0.5], steps=tadoru.RandomWalk(0, 1), **BRIEF | options)


def test_the_draws_are_those_of_one_process(tmp_path):
    def log_density(x, y):
        (tmp_path / str(os.getpid())).touch()
        return normal(y, x[0], 1.0)

    y = np.arange(3.0)
    alone, shared = sample(log_density, data=y), sample(log_density, data=y, processes=2)
    assert len(list(tmp_path.iterdir())) == 3
    assert (shared.draws == alone.draws).all()
    assert (shared.update(2 * y).draws == alone.update(2 * y).draws).all()


def test_data_is_sent_once_and_a_loaded_run_goes_on(tmp_path):
    pickled = []

    class Centre:
        def __reduce__(self):
            pickled.append(True)
            return float, (3.0,)

        def __float__(self):
            return 3.0

    options = {"data": Centre(), "steps": tadoru.RandomWalk(0, 1), "compiled": False}
    density = lambda x, centre: -((x[0] - float(centre)) ** 2)  # noqa: E731
    alone = sample(density, data=Centre())
    alone.save(tmp_path / "run")
    longer = tadoru.load(tmp_path / "run", density, processes=2, **options).extend(20)
    assert (longer.draws == alone.extend(20).draws).all()
    assert len(pickled) == 1


def test_an_exception_arrives_with_its_type_and_line():
    class SolverError(Exception):
        pass

    def log_density(x):
        raise SolverError("no solution")

    with pytest.raises(tadoru.SamplingError, match=r"SolverError \(no solution\)") as caught:
        sample(log_density, processes=2)
    assert isinstance(caught.value.__cause__, SolverError)
    assert 'raise SolverError("no solution")' in caught.value.__cause__.__notes__[0]


def test_a_killed_worker_stops_the_run_which_can_then_go_on(tmp_path):
    calls, fuse = [], tmp_path / "fuse"

    def log_density(x):
        calls.append(True)
        if len(calls) == 12 and os.getpid() != HERE and fuse.exists():
            fuse.unlink(missing_ok=True)
            os.kill(os.getpid(), signal.SIGKILL)
        return -(x[0] ** 2)

    fuse.touch()
    with pytest.raises(tadoru.SamplingError, match="was killed by signal 9") as caught:
        sample(log_density, processes=2)
    kept = caught.value.run
    assert (kept.extend(10 - kept.draws.shape[1]).draws == sample(log_density).draws).all()


def test_bad_input():
    lock = threading.Lock()
    with pytest.raises(tadoru.InputError, match="cannot be sent to another process"):
        sample(lambda x: float(lock.locked()), processes=2)
    with pytest.raises(tadoru.InputError, match="compiled=False"):
        sample(lambda x: 0.0, processes=2, compiled=True)
    with pytest.raises(tadoru.InputError, match="processes"):
        sample(lambda x: 0.0, processes=0)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_workers_and_their_programs_end_with_an_unguarded_script(stop, tmp_path):
    script = f"""
import signal, subprocess, tadoru
signal.signal(signal.SIGINT, signal.default_int_handler)
density = lambda x: subprocess.call("touch $$; exec sleep 100", shell=True, cwd={str(tmp_path)!r})
tadoru.sample(density, [0], steps=tadoru.RandomWalk(0, 1), compiled=False, processes=2)
"""
    with subprocess.Popen([sys.executable, "-c", script], stderr=subprocess.DEVNULL) as parent:
        try:
            wait_for(lambda: len(list(tmp_path.iterdir())) == 2)
            family = [one.pid for one in psutil.Process(parent.pid).children(recursive=True)]
            for _ in range(2):  # the first Ctrl-C waits for the draw in hand
                parent.send_signal(stop)
                threading.Event().wait(0.2)
            assert_all_end([parent.pid, *family])
        finally:
            parent.kill()

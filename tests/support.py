"""Helpers for several test files."""

import subprocess
import sys
import time

import numpy as np
import psutil

TADORU = [sys.executable, "-m", "tadoru"]
_LIBRARIES = "click", "cryptography", "matplotlib", "pandas", "polars", "psutil", "rich"
NOT_ON_ATCODER = f"sys.modules.update(dict.fromkeys({_LIBRARIES}))"  # code that bars them

# Errors beyond this many standard errors fail: about one chance in 100,000 for each number.
MOST_STANDARD_ERRORS = 4.8
BATCHES = 100


def run_tadoru(*arguments, **options):
    command = [*TADORU, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)


def assert_refused(result, *phrases):
    """Bad input: status 2, and a message with these phrases rather than a traceback."""
    assert result.returncode == 2, result.stderr
    assert "Traceback" not in result.stderr
    for phrase in phrases:
        assert phrase in result.stderr


def wait_for(condition, patience_s=100):
    deadline = time.monotonic() + patience_s
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def assert_all_end(pids):
    """Any that does not is killed, so that a failing test leaves nothing behind."""
    try:
        wait_for(lambda: not any(map(is_running, pids)), patience_s=30)
    finally:
        for pid in filter(is_running, pids):
            psutil.Process(pid).kill()


def standard_errors_off(draws, exact):
    """The worst distance of a column's mean from its exact value, by the method of batch means."""
    draws = np.asarray(draws, dtype=float)
    batches = draws[: len(draws) // BATCHES * BATCHES].reshape(BATCHES, -1, *draws.shape[1:])
    means = batches.mean(axis=1)
    error = means.std(axis=0, ddof=1) / np.sqrt(BATCHES)
    return np.max(np.abs(means.mean(axis=0) - exact) / np.maximum(error, 1e-12))


def agrees(draws, exact):
    return standard_errors_off(draws, exact) < MOST_STANDARD_ERRORS

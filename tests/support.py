"""Helpers for several test files."""

import subprocess
import sys

import numpy as np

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


def standard_errors_off(draws, exact):
    """The worst distance of a column's mean from its exact value, by the method of batch means."""
    draws = np.asarray(draws, dtype=float)
    batches = draws[: len(draws) // BATCHES * BATCHES].reshape(BATCHES, -1, *draws.shape[1:])
    means = batches.mean(axis=1)
    error = means.std(axis=0, ddof=1) / np.sqrt(BATCHES)
    return np.max(np.abs(means.mean(axis=0) - exact) / np.maximum(error, 1e-12))


def agrees(draws, exact):
    return standard_errors_off(draws, exact) < MOST_STANDARD_ERRORS

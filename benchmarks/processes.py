"""Time a whole process, and take its peak memory (Linux)."""

import os
import subprocess
import sys
import time


def measure(*arguments, folder=None):
    """Seconds, peak MiB and standard output of Python with these arguments.

    A child's peak starts at its parent's size, so call this before importing anything heavy.
    """
    command, began = [sys.executable, *map(str, arguments)], time.perf_counter()
    process = subprocess.Popen(
        command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    )
    said = process.stdout.read()
    _, process.returncode, usage = os.wait4(process.pid, 0)
    if process.returncode:
        sys.exit(f"failed: {command}")
    return time.perf_counter() - began, usage.ru_maxrss / 1024, said

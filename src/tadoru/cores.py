"""How much of this machine there is to use."""

import os


def usable_cores() -> int:
    """Those that this process may run on, which `taskset` or a batch scheduler can limit."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1

"""A built-in solver as a whole process, where start-up and exit count against the limit."""

import gc
import os
import sys
import time
from typing import NoReturn

from tadoru.ahc003.protocol import serve
from tadoru.ahc003.rules import TIME_LIMIT
from tadoru.ahc003.strategies import DEFAULT_STRATEGY, Strategy, make_solver


def solve_and_exit(
    strategy: str | Strategy = DEFAULT_STRATEGY, *, seed: int = 0, time_limit: float = TIME_LIMIT
) -> NoReturn:
    """Play one game on standard input and output, then end the process."""
    # Read when NumPy is first imported. The contest allows one core.
    for variable in ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
        os.environ[variable] = "1"
    gc.disable()  # a game makes no cycles, and the imports make many objects to scan
    solver = make_solver(strategy, seed=seed, time_limit=time_limit, spent=time.process_time())
    with open(sys.stdin.fileno(), encoding="utf-8-sig", errors="replace", closefd=False) as judge:
        serve(solver, judge, sys.stdout)
    sys.stderr.flush()
    os._exit(0)  # tearing Numba down takes a tenth of a second

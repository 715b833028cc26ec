"""One module for each sampler. `MODELS` names what it can run.

`prepare(name, data)` compiles a model, and returns `run(seed, draws)`. That makes four chains on
one core, and gives the seconds taken, warm-up included, and draws as (chain, draw, parameter).
"""

import time

CHAINS, WARMUP = 4, 1000


def timed(function, *arguments, **options):
    began = time.perf_counter()
    result = function(*arguments, **options)
    return time.perf_counter() - began, result

"""Summarise rows of draws on the log scale."""

import numpy as np

from tadoru.arrays import Floats, Ints
from tadoru.compiled.kernels import kernel
from tadoru.compiled.lanes import LANES, LaneArray, load, store
from tadoru.mcmc.lanes import at_least, log


@kernel
def log_moments(sums: LaneArray, rows: Ints, floors: Floats, draws: int) -> tuple[Floats, Floats]:
    """The mean and variance of the logs of each row's first few figures."""
    means, variances = np.empty(len(rows)), np.empty(len(rows))
    width, logs = sums.shape[1] // LANES, np.empty(sums.shape[1], np.float32)
    for n in range(len(rows)):
        for k in range(width):
            store(logs, k, log(at_least(load(sums, rows[n] * width + k), floors[n])))
        mean = squares = np.float32(0.0)
        for draw in range(draws):
            mean += logs[draw]
        mean /= np.float32(draws)
        for draw in range(draws):
            squares += (logs[draw] - mean) * (logs[draw] - mean)
        means[n], variances[n] = mean, squares / (draws - 1)
    return means, variances

"""How well chains mix in a window of warm-up, by a measure that is quick and minds no outlier."""

import math

import numpy as np

from tadoru.arrays import Floats
from tadoru.compiled.kernels import hot_kernel
from tadoru.mcmc.density.transport.fitting import standardised

_BOUND = 4.0  # sds, towards which far values are squeezed


@hot_kernel
def _write_autocorrelations(standard: Floats, length: int, out: Floats) -> None:
    """From the mean squared jump and the variance of all, so that chains which differ give 1."""
    count = standard.shape[1]
    for row in range(len(standard)):
        values = standard[row]
        for i in range(count):
            values[i] /= math.sqrt(_BOUND**2 + values[i] ** 2)
        for power in range(2):
            total = squares = jumps = 0.0
            for first in range(0, count, length):
                chain = values[first : first + length]
                for i in range(length - 1):
                    jumps += (chain[i + 1] - chain[i]) ** 2
            for i in range(count):
                total, squares = total + values[i], squares + values[i] ** 2
                values[i] *= values[i]
            variance = (squares - total**2 / count) * (length - 1) / length
            out[row, power] = 1 - jumps / (2 * variance) if variance > 0 else 0.0


def autocorrelations(series: Floats, chains: int, length: int) -> Floats:
    """At lag 1 over each chain's last draws: of each row, and of its distance from the centre."""
    recent = series.reshape(len(series), chains, -1)[..., -length:].reshape(len(series), -1)
    out = np.empty((len(series), 2))
    _write_autocorrelations(np.ascontiguousarray(standardised(recent)[0]), length, out)
    return out.ravel()

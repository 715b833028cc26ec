"""Moving means and variances of draws."""

from tadoru.arrays import Floats
from tadoru.compiled.kernels import hot_kernel


@hot_kernel
def add_draws(draws: Floats, seen: int, memory: int, means: Floats, variances: Floats) -> None:
    """Update each edge's moving mean and variance, which have `seen` draws behind them."""
    for draw in range(len(draws)):
        values, share = draws[draw], 1 / min(seen + draw + 1, memory)
        for edge in range(len(means)):
            difference = values[edge] - means[edge]
            means[edge] += share * difference
            variances[edge] = (1 - share) * (variances[edge] + share * difference**2)

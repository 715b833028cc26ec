"""Compile ahead of time."""

from tadoru.ahc003.strategies import STRATEGIES, warm_strategy


def warm() -> None:
    """Compile the kernels and cache them on disk, so that no later call waits for that."""
    for strategy in STRATEGIES:
        warm_strategy(strategy)

"""The sampler's front door."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from tadoru.arrays import whole_number
from tadoru.errors import InputError
from tadoru.mcmc.density.functions import Function
from tadoru.mcmc.density.model import DensityModel
from tadoru.mcmc.density.steps.step import Step
from tadoru.mcmc.density.target import DensityTarget
from tadoru.mcmc.driver import CHAINS, MOST_CHAINS, chosen_seed
from tadoru.mcmc.parameters import Bounds, Init, read_bounds, read_init
from tadoru.mcmc.record import read_record
from tadoru.mcmc.run import Run
from tadoru.progress import long_block


def sample(
    log_density: Function | None,
    init: Init,
    *,
    data: Any = None,
    bounds: Bounds | None = None,
    steps: Step | Sequence[Step] = (),
    chains: int = CHAINS,
    draws: int = 2000,
    warmup: int = 1000,
    thin: int = 1,
    workers: int | None = None,
    seed: int | None = None,
    compiled: bool = True,
    processes: int = 1,
    progress: bool = True,
) -> Run:
    """Draw from the distribution with this log density, which need only be right up to a constant.

    `init` is a dict of numbers and arrays, a plain sequence, or a list with one of those for each
    chain. The density's arguments are names from `init` and from `data`, which may be a dict or a
    data frame. Or it is `log_density(x, data)`, where x is a float64 vector laid out like `init`.
    `bounds` maps names to (low, high), with None for an open end, or to `Simplex()`, `Ordered()`,
    `Angle()` or `Integer()`.

    `steps` are applied in order, `thin` times for each draw, and the default step takes the
    parameters that they leave out. The density may be None if no step needs it. Chains run on up
    to `workers` threads, by default one a core; the draws depend only on `seed`. With
    `compiled=False`, the density and conditionals run as ordinary Python, and several
    `processes` can share a slow density's calls.
    """
    layout, positions = read_init(init, whole_number(chains, "chains", 1, MOST_CHAINS))
    layout, ends = read_bounds(bounds, layout)
    model = DensityModel(log_density, layout, ends, data, steps, compiled, positions[0])
    target = DensityTarget(model, workers, processes)
    record = target.first_record(positions, warmup, thin, chosen_seed(seed))
    return Run(record, target, progress).extend(draws)


def load(
    path: str | PathLike[str],
    log_density: Function | None = None,
    *,
    data: Any = None,
    steps: Step | Sequence[Step] = (),
    workers: int | None = None,
    compiled: bool = True,
    processes: int = 1,
    progress: bool = True,
) -> Run:
    """Read a saved run. To go on with it, also pass the density, data and steps that made it."""
    record = read_record(Path(path))
    if log_density is None and not steps:
        return Run(record)
    start = record.states[0].position
    model = DensityModel(log_density, record.layout, record.bounds, data, steps, compiled, start)
    if model.outline != record.steps:
        names = ", ".join(str(name) for name, _ in record.steps)
        raise InputError(f"{path} was made with other steps: {names}")
    target = DensityTarget(model, workers, processes)
    if not target.made(record):
        raise InputError(
            f"{path} was made with another density or other data. Load it with those, and then "
            "call update() to change the data"
        )
    with long_block(progress):
        return Run(target.adopted(record), target, progress)

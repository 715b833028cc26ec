"""Two ways to look at a density without sampling it: over a grid, and by climbing to its top."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tadoru.arrays import Floats, Ints, whole_number
from tadoru.compiled.kernels import hot_kernel
from tadoru.errors import InputError
from tadoru.mcmc.chain import (
    Chain,
    accept,
    call_function,
    current_log_density,
    reject,
    trial_log_density,
)
from tadoru.mcmc.constraints import REAL
from tadoru.mcmc.density.functions import Function
from tadoru.mcmc.density.model import DensityModel
from tadoru.mcmc.density.sampling import sample
from tadoru.mcmc.density.steps.step import Step
from tadoru.mcmc.density.target import failure_of
from tadoru.mcmc.driver import MOST_VALUES
from tadoru.mcmc.metropolis import adapt_step_size
from tadoru.mcmc.parameters import Bounds, Init, Layout, no_bounds

_SUCCESS_RATE, _GAIN = 0.2, 0.5  # Rechenberg's rule of one fifth
_POINTS_AT_ONCE = 4096  # Ctrl-C is seen between calls


class Summit(NamedTuple):
    position: dict[str, Any]  # by name, as in init
    path: Floats  # (step, parameter)


@hot_kernel
def evaluate_rows(chain: Chain, points: Floats, out: Floats) -> None:
    for row in range(len(points)):
        for i in range(len(chain.trial)):
            chain.trial[i] = points[row, i]
        out[row] = call_function(chain, chain.density)


def grid(
    log_density: Function,
    *axes: ArrayLike | Mapping[str, ArrayLike],
    data: Any = None,
    compiled: bool = True,
) -> Floats:
    """The log density at every combination of values, given one axis for each parameter.

    An axis may be a single number, which holds that parameter fixed and adds no dimension. For a
    density that names its parameters, give one dict of axes.
    """
    if len(axes) == 1 and isinstance(named := axes[0], Mapping):
        layout, axes = Layout(dict.fromkeys(named, ())), tuple(named.values())
    else:
        layout = Layout({"x": (len(axes),)})
    values = [np.asarray(axis, np.float64) for axis in axes]
    shape = tuple(size for axis in values for size in axis.shape)
    if math.prod(shape) * len(axes) > MOST_VALUES:
        raise InputError(f"a grid holds at most {MOST_VALUES:,} values")
    points = np.stack(np.meshgrid(*values, indexing="ij", copy=False), axis=-1).reshape(
        -1, len(axes)
    )
    start = points[len(points) // 2] if len(points) else np.zeros(len(axes))
    ends = no_bounds(layout)
    model = DensityModel(log_density, layout, ends, data, _Climb(), compiled, start)
    (live,) = model.bind(1, warmup=0)
    out = np.empty(len(points))
    try:
        for first in range(0, len(points), _POINTS_AT_ONCE):
            batch = slice(first, first + _POINTS_AT_ONCE)
            evaluate_rows(live.chain, np.ascontiguousarray(points[batch]), out[batch])
    except Exception as error:
        failure = failure_of(model, live, error, 0)
        raise InputError(
            f"at {layout.describe(failure.position)}: {failure}"
        ) from failure.__cause__
    return out.reshape(shape)


@hot_kernel
def _climb(chain: Chain, block: Ints, scales: Floats) -> float:
    for k in range(len(block)):
        one, current = block[k : k + 1], current_log_density(chain)
        chain.trial[block[k]] += scales[k] * chain.rng.standard_normal()
        proposed = trial_log_density(chain, one)
        if proposed > current:
            accept(chain, one, proposed)
        else:
            reject(chain, one)
        scales[k] = adapt_step_size(scales[k], proposed > current, _SUCCESS_RATE, _GAIN)
    return 0.0


class _Climb(Step):
    """Metropolis without the downhill moves, so it finds a maximum rather than sampling."""

    transition = staticmethod(_climb)
    kinds = (REAL,)

    def step_name(self) -> str:
        return "climb"

    def initial_memory(self, size: int) -> ArrayLike:
        return np.ones(size)


def climb(
    log_density: Function,
    init: Init,
    *,
    data: Any = None,
    bounds: Bounds | None = None,
    steps: int = 2000,
    seed: int | None = None,
    compiled: bool = True,
    progress: bool = True,
) -> Summit:
    """Hill climbing: try a random change to each parameter in turn, and keep it if it goes up.

    It ends near a local maximum, but crawls along a narrow ridge; `path` shows if it has settled.
    """
    options: dict[str, Any] = {"data": data, "bounds": bounds, "seed": seed, "compiled": compiled}
    run = sample(
        log_density,
        init,
        steps=_Climb(),
        chains=1,
        warmup=0,
        draws=whole_number(steps, "steps", 1),
        progress=progress,
        **options,
    )
    return Summit(run.layout.named(run.draws[0, -1]), run.draws[0])

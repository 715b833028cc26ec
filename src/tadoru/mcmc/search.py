"""Two ways to look at a density without sampling it: over a grid, and by climbing to its top."""

import math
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
from tadoru.mcmc.driver import MOST_VALUES, describe, failure_of
from tadoru.mcmc.functions import Function
from tadoru.mcmc.model import Model
from tadoru.mcmc.parameters import Bounds, Init, Layout, read_bounds
from tadoru.mcmc.sampling import sample
from tadoru.mcmc.steps.step import Step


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
    log_density: Function, *axes: ArrayLike, data: Any = None, compiled: bool = True
) -> Floats:
    """The log density at every combination of values, given one axis for each parameter.

    An axis may be a single number, which holds that parameter fixed and adds no dimension.
    """
    layout, values = Layout({"x": (len(axes),)}), [np.asarray(axis, np.float64) for axis in axes]
    shape = tuple(size for axis in values for size in axis.shape)
    if math.prod(shape) * len(axes) > MOST_VALUES:
        raise InputError(f"a grid holds at most {MOST_VALUES:,} values")
    points = np.stack(np.meshgrid(*values, indexing="ij", copy=False), axis=-1).reshape(
        -1, len(axes)
    )
    model = Model(log_density, layout, read_bounds(None, layout), data, _Climb(), compiled)
    (live,) = model.start(model.first_states(np.zeros((1, len(axes))), seed=0), warmup=0)
    out = np.empty(len(points))
    try:
        evaluate_rows(live.chain, np.ascontiguousarray(points), out)
    except Exception as error:
        failure = failure_of(live, 0, 0, error)
        raise InputError(describe(failure, model)) from failure.error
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
        # Rechenberg's rule: the scale holds steady when one try in five succeeds.
        scales[k] *= 1.5 if proposed > current else 1.5**-0.25
    return 0.0


class _Climb(Step):
    """Metropolis without the downhill moves, so it finds a maximum rather than sampling."""

    transition = staticmethod(_climb)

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
        **options,
    )
    return Summit(run.layout.named(run.draws[0, -1]), run.draws[0])

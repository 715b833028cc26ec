"""Random-walk Metropolis (Metropolis and others, 1953; adaptive after Haario and others, 2001)."""

from typing import Any

from numpy.typing import ArrayLike

from tadoru.arrays import Floats, Ints, as_floats
from tadoru.compiled.kernels import hot_kernel
from tadoru.errors import InputError
from tadoru.mcmc.chain import Chain, current_log_density, settle, trial_log_density
from tadoru.mcmc.constraints import REAL
from tadoru.mcmc.density.steps.adaptive import Adaptive
from tadoru.mcmc.density.steps.step import Step
from tadoru.mcmc.parameters import Selection


@hot_kernel
def _fixed_transition(chain: Chain, block: Ints, scales: Floats) -> float:
    current = current_log_density(chain)
    for k in range(len(block)):
        chain.trial[block[k]] += scales[k] * chain.rng.standard_normal()
    proposed = trial_log_density(chain, block)
    settle(chain, block, proposed, proposed - current)
    return 0.0


class RandomWalk(Step):
    """One normal step for each draw. A rejection repeats the current draw.

    `scale` is the step's sd in the parameters' own units, one for all or one each. Without it,
    warm-up learns the step's scales and correlations.
    """

    transition = staticmethod(_fixed_transition)
    kinds = (REAL,)

    def __init__(self, parameters: Selection | None = None, scale: ArrayLike | None = None) -> None:
        super().__init__(parameters)
        self._scale = scale

    def resolved(self) -> Step:
        return _LearntWalk(self.parameters) if self._scale is None else self

    def initial_memory(self, size: int) -> ArrayLike:
        scales = as_floats(self._scale, "scale", size)  # type: ignore[arg-type]
        if scales.min() <= 0:
            raise InputError(f"scale must be above 0, not {scales.min()}")
        return scales

    def calls(self, size: int, memory: Any) -> float:
        return 1


class _LearntWalk(Adaptive):
    """The default step's warm-up, held to one normal distribution."""

    _walk = True

    def step_name(self) -> str:
        return RandomWalk.__name__

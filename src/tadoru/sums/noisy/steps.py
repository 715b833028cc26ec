"""Noisy sums as a step of a chain, so that their runs are like any other."""

from numpy.typing import ArrayLike

from tadoru.arrays import Floats, Ints
from tadoru.compiled.kernels import hot_kernel
from tadoru.compiled.native import unpacker
from tadoru.mcmc.chain import Chain
from tadoru.mcmc.steps.step import Step
from tadoru.sums.noisy.moves import MOVER_TYPE, Mover, move, scratch_size

_unpack = unpacker(MOVER_TYPE)


@hot_kernel
def _transition(chain: Chain, block: Ints, sweeps: Floats) -> float:
    move(chain.rng, _unpack(chain.arrays), chain.position, int(sweeps[0]), chain.output)
    for i in range(len(block)):
        chain.trial[i] = chain.position[i]
    return 0.0


class SumsStep(Step):
    transition = staticmethod(_transition)
    needs_density = False

    def __init__(self, mover: Mover, sweeps: int) -> None:
        super().__init__()
        self.arrays = self._mover = mover
        self._sweeps = sweeps

    def initial_memory(self, size: int) -> ArrayLike:
        return [self._sweeps]

    def output_size(self, size: int) -> int:
        return scratch_size(self._mover, size)

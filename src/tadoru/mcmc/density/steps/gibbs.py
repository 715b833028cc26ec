"""Gibbs sampling from the user's conditional (Geman and Geman, 1984)."""

import math

from tadoru.arrays import Floats, Ints
from tadoru.compiled.kernels import hot_kernel
from tadoru.mcmc.chain import Chain, DensityError, accept, within_bounds
from tadoru.mcmc.density.functions import DRAW, Function, Role
from tadoru.mcmc.density.steps.step import Step, draw_into_trial
from tadoru.mcmc.parameters import Selection


@hot_kernel
def _transition(chain: Chain, block: Ints, memory: Floats) -> float:
    draw_into_trial(chain, block)
    if not within_bounds(chain, block):
        raise DensityError("a Gibbs conditional drew a value that is infinite or out of bounds")
    accept(chain, block, math.nan)
    return 0.0


class Gibbs(Step):
    """`draw(rng, x, data)` returns the parameters' new values, drawn given all the others."""

    transition = staticmethod(_transition)
    needs_density = False

    def __init__(self, parameters: Selection, draw: Function) -> None:
        super().__init__(parameters)
        self._draw = draw

    def functions(self) -> list[tuple[Role, Function]]:
        return [(DRAW, self._draw)]

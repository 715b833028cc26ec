"""The default step: Metropolis-Hastings with proposals that are fitted to the posterior."""

import numpy as np

from tadoru.errors import InputError
from tadoru.mcmc.density.adaptive.moves import moves_for, transition
from tadoru.mcmc.density.adaptive.space import space_of
from tadoru.mcmc.density.adaptive.state import State, first_state
from tadoru.mcmc.density.adaptive.warmup import Warmup, window_ends
from tadoru.mcmc.density.steps.step import Block, PooledStep, Window
from tadoru.mcmc.density.transport.maps import NO_MIXTURE, Mixture

MOST_IN_A_BLOCK = 500  # memory and the time for a move both grow as the square
_NOTABLE_MASS = 0.02  # of a mode
_MANY_MODES = 5  # fewer may be the pieces of one ridge
_SHORTFALL = 10  # of the visits to a mode, that an error in its mass can hardly explain


class Adaptive(PooledStep):
    """The default. Finds the modes, learns their shapes, and counts the moves to a fresh draw."""

    transition = staticmethod(transition)
    needs_interior_start = True
    _walk = False

    def named_memory(self, block: Block) -> State:
        if (size := len(block.places)) > MOST_IN_A_BLOCK:
            raise InputError(
                f"an adaptive step takes at most {MOST_IN_A_BLOCK} parameters, not {size}. Give a "
                "group's effects to tadoru.Independent, or use a sampler with gradients, as NUTS is"
            )
        return first_state(space_of(block), size)

    def first_tuning(self, block: Block) -> Mixture:
        return NO_MIXTURE

    def pauses(self, warmup: int) -> list[int]:
        return window_ends(warmup)

    def retuned(self, block: Block, tuning: Mixture, window: Window) -> Mixture:
        return Warmup(window, block.is_everything, self._walk).retuned(tuning)

    def calls(self, size: int, memory: State) -> float:
        moves = moves_for(memory.effort[0], memory.renewal_rate[0], size)
        return float(memory.schedule.moves[0] or moves)

    def problems(self, tuning: Mixture, memories: list[State]) -> list[str]:
        if len(tuning.weights) == 1:
            return []
        by_map = np.sum([state.visits[: len(tuning.weights)] for state in memories], axis=0)
        masses = np.bincount(tuning.modes, np.exp(tuning.log_masses - tuning.log_masses.max()))
        shares, visits = masses / masses.sum(), np.bincount(tuning.modes, by_map)
        problems, count = [], np.count_nonzero(shares)
        if ((shares > _NOTABLE_MASS) & (_SHORTFALL * visits < shares * visits.sum())).any():
            problems.append("warm-up found a mode that the chains then hardly visited")
        if memories[0].schedule.crowded[0] and count >= _MANY_MODES:
            problems.append(f"warm-up found {count} modes, and some may be missing")
        return problems

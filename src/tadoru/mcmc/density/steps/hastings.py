"""Metropolis-Hastings with the user's proposal (Hastings, 1970)."""

import math

from tadoru.arrays import Floats, Ints
from tadoru.compiled.kernels import hot_kernel
from tadoru.mcmc.chain import (
    Chain,
    DensityError,
    call_function,
    current_log_density,
    settle,
    trial_log_density,
)
from tadoru.mcmc.density.functions import DRAW, PROPOSAL_RATIO, Function, Role
from tadoru.mcmc.density.steps.step import Step, draw_into_trial
from tadoru.mcmc.parameters import Selection


@hot_kernel
def _transition(chain: Chain, block: Ints, memory: Floats) -> float:
    current = current_log_density(chain)
    draw_into_trial(chain, block)
    proposed = trial_log_density(chain, block)
    log_ratio = proposed - current
    if chain.second_function[0] and proposed > -math.inf:
        log_ratio += call_function(chain, chain.second_function)
        if not log_ratio < math.inf:
            raise DensityError("log_proposal is NaN, or calls a proposal that was made impossible")
    settle(chain, block, proposed, log_ratio)
    return 0.0


class MetropolisHastings(Step):
    """`propose(rng, x, data)` returns proposed values for the parameters.

    `log_proposal(to, start, data)` is the log density of proposing the whole position `to` from
    `start`. Pass None only if the proposal is symmetric.
    """

    transition = staticmethod(_transition)

    def __init__(
        self, parameters: Selection, propose: Function, log_proposal: Function | None
    ) -> None:
        super().__init__(parameters)
        self._propose, self._log_proposal = propose, log_proposal

    def functions(self) -> list[tuple[Role, Function]]:
        ratio = [] if self._log_proposal is None else [(PROPOSAL_RATIO, self._log_proposal)]
        return [(DRAW, self._propose), *ratio]

"""Say early that a run will take minutes, and what would help."""

from tadoru.cores import usable_cores
from tadoru.mcmc.density.model import DensityModel, LiveChain
from tadoru.mcmc.density.steps.adaptive import Adaptive
from tadoru.mcmc.driver import Chains
from tadoru.progress import note

_LONG_S = 90.0
_MANY_PARAMETERS = 30
_MOVE_S, _MOVE_S_PER_PAIR = 2e-7, 1e-10  # about what a move costs beside its call


class Forecast:
    """From the time of one call of the density, and the calls that the steps expect to make."""

    def __init__(
        self, model: DensityModel, chains: Chains[LiveChain], processes: int, last_sweep: int
    ) -> None:
        self._model, self._chains, self._processes = model, chains, processes
        self._last_sweep, self._said_s = last_sweep, 0.0
        self._calls_s: list[float] = []

    def note_call(self, seconds: float) -> None:
        """At a chain's start. The first call of all may have loaded or compiled something."""
        self._calls_s.append(seconds)
        if len(self._calls_s) >= min(2, len(self._chains.states)) or self._chains.sweeps:
            self.revise()

    def revise(self) -> None:
        """Speak again only if the time has trebled."""
        model, chains = self._model, self._chains
        call_s = min(self._calls_s, default=0.0)
        parts = zip(model.steps, model.blocks, chains.states[0].memories, strict=True)
        calls = sum(step.calls(len(block.places), memory) for step, block, memory in parts)
        calls *= len(chains.states) * (self._last_sweep - chains.sweeps)
        at_once = min(chains.threads, usable_cores()) if model.compiled else self._processes
        each_s = call_s + _MOVE_S + _MOVE_S_PER_PAIR * self._largest_block() ** 2
        seconds = calls * each_s / min(at_once, len(chains.states))
        if seconds > max(_LONG_S, 3 * self._said_s):
            self._said_s = seconds
            note(
                f"This run may take {seconds / 60:,.0f} minutes: some {calls:,.0f} calls of the "
                f"density, at {1000 * call_s:.2g} ms each. To shorten it, "
                f"{'; or '.join(self._remedies())}. Ctrl-C keeps the draws so far."
            )

    def _largest_block(self) -> int:
        pairs = zip(self._model.steps, self._model.blocks, strict=True)
        return max((len(b.places) for step, b in pairs if isinstance(step, Adaptive)), default=0)

    def _remedies(self) -> list[str]:
        remedies = []
        if self._largest_block() > _MANY_PARAMETERS:
            remedies.append("give any groups' effects to tadoru.Independent")
            remedies.append("with so many parameters, use a sampler with gradients, as NUTS is")
        if not self._model.compiled:
            remedies.append("write the density so that it compiles")
            if self._processes < min(usable_cores(), len(self._chains.states)):
                remedies.append(f"pass processes={min(usable_cores(), len(self._chains.states))}")
        return [*remedies, "ask for fewer draws"]

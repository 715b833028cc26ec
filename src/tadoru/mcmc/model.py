"""A posterior and the steps that sample it, checked and ready to be run as chains."""

from collections.abc import Hashable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from tadoru.arrays import Floats
from tadoru.compiled.user_code import code_key
from tadoru.errors import InputError
from tadoru.mcmc.chain import (
    BLOCK_OFFSET,
    FUNCTIONS,
    MEMORY_OFFSET,
    PLAN_COLUMNS,
    TRANSITION,
    Chain,
    Plan,
)
from tadoru.mcmc.functions import DENSITY, Frame, Function, frozen_data
from tadoru.mcmc.parameters import Layout
from tadoru.mcmc.steps.adaptive import Adaptive
from tadoru.mcmc.steps.step import Step, transition_address

_NO_FUNCTION = (0, 0)
_CACHE_LINE = 8  # float64s


class ChainState(NamedTuple):
    """All that a chain needs in order to go on."""

    position: Floats
    memory: Floats  # its steps', end to end
    rng: dict[str, Any]  # the state of an SFC64 generator


class LiveChain(NamedTuple):
    chain: Chain
    plan: Plan
    frame: Frame

    def state(self) -> ChainState:
        rng = dict(self.chain.rng.bit_generator.state)
        return ChainState(self.chain.position.copy(), self.plan.memory.copy(), rng)

    def restore(self, state: ChainState) -> None:
        self.chain.position[:] = self.chain.trial[:] = state.position
        self.chain.known[:], self.plan.memory[:] = np.nan, state.memory
        self.chain.rng.bit_generator.state = state.rng


class Model:
    """Parameters that no step names are given to the default step."""

    def __init__(
        self,
        log_density: Function | None,
        layout: Layout,
        bounds: Floats,
        data: Any,
        steps: Step | Sequence[Step],
        compiled: bool,
    ) -> None:
        self.log_density, self.layout, self.bounds, self.compiled = (
            log_density,
            layout,
            bounds,
            compiled,
        )
        self.data = frozen_data(data) if compiled else data
        self.steps: list[Step] = list(steps) if isinstance(steps, Sequence) else [steps]
        if not all(isinstance(step, Step) and hasattr(step, "transition") for step in self.steps):
            raise InputError(f"steps must be objects such as tadoru.Slice('mu'), not {steps!r}")
        self.blocks = [layout.select(step.parameters) for step in self.steps]
        if rest := sorted(set(range(layout.size)).difference(*self.blocks)):
            self.steps.append(Adaptive(rest))
            self.blocks.append(np.array(rest))
        self._memories = []
        for step, block in zip(self.steps, self.blocks, strict=True):
            if step.needs_density and log_density is None:
                name = layout.labels[block[0]]
                raise InputError(f"the {type(step).__name__} step for {name} needs a log density")
            self._memories.append(np.array(step.initial_memory(len(block)), np.float64).ravel())
        self._built_from = self._code_key()

    def with_data(self, data: Any) -> "Model":
        """The same model with other data, and with its functions' globals as they are now."""
        return Model(self.log_density, self.layout, self.bounds, data, self.steps, self.compiled)

    def _code_key(self) -> Hashable:
        functions = [function for step in self.steps for _, function in step.functions()]
        transitions = [step.transition for step in self.steps]
        return code_key((self.log_density, *functions, *transitions)) if self.compiled else None

    @property
    def has_changed(self) -> bool:
        """Whether a function, or anything that it refers to, is no longer as it was."""
        return self._code_key() != self._built_from

    @property
    def outline(self) -> list[list[Any]]:
        """The steps, in enough detail to tell whether a saved memory is theirs."""
        parts = zip(self.steps, self.blocks, self._memories, strict=True)
        return [[type(step).__name__, block.tolist(), len(memory)] for step, block, memory in parts]

    def first_states(self, positions: Floats, seed: int) -> list[ChainState]:
        """Chain k's stream depends only on the seed and k."""
        strict = np.zeros(self.layout.size, bool)
        for step, block in zip(self.steps, self.blocks, strict=True):
            strict[block] |= step.needs_interior_start
        low, high = self.bounds
        outside = (positions < low) | (positions > high)
        outside |= strict & ((positions == low) | (positions == high))
        for chain, place in np.argwhere(outside):
            raise InputError(
                f"chain {chain} starts with {self.layout.labels[place]} = "
                f"{positions[chain, place]}, which is not inside its bounds "
                f"({low[place]}, {high[place]})"
            )
        memory = np.concatenate(self._memories)
        streams = np.random.SeedSequence(seed).spawn(len(positions))
        return [
            ChainState(position, memory, dict(np.random.SFC64(stream).state))
            for position, stream in zip(positions, streams, strict=True)
        ]

    def start(self, states: Sequence[ChainState], warmup: int) -> list[LiveChain]:
        """Chains at these states. Compiles whatever has not been compiled."""
        addresses: dict[Hashable, int] = {}
        return [self._start_one(state, warmup, addresses) for state in states]

    def _start_one(
        self, state: ChainState, warmup: int, addresses: dict[Hashable, int]
    ) -> LiveChain:
        size, pairs = self.layout.size, list(zip(self.steps, self.blocks, strict=True))
        outputs = max(step.output_size(len(block)) for step, block in pairs)
        position, trial, known, output, memory = _apart([size, size, 1, outputs, len(state.memory)])
        rng = np.random.Generator(np.random.SFC64(0))
        frame = Frame(rng, position, trial, output, self.data, self.compiled)

        def bound(key: Hashable, role: Any, function: Function) -> tuple[int, int]:
            if key not in addresses:
                addresses[key] = frame.prepare(role, function)
            return frame.bind(role, function, addresses[key])

        density = (
            bound("density", DENSITY, self.log_density)
            if self.log_density is not None
            else _NO_FUNCTION
        )
        lower, upper = self.bounds
        chain = Chain(
            rng,
            position,
            trial,
            lower,
            upper,
            0,
            warmup,
            known,
            output,
            density,
            _NO_FUNCTION,
            _NO_FUNCTION,
        )
        table = np.zeros((len(self.steps) + 1, PLAN_COLUMNS), np.int64)
        table[1:, BLOCK_OFFSET] = np.cumsum([len(block) for block in self.blocks])
        table[1:, MEMORY_OFFSET] = np.cumsum([len(part) for part in self._memories])
        for k, step in enumerate(self.steps):
            if k not in addresses:
                addresses[k] = transition_address(step)
            words = [
                word for n, pair in enumerate(step.functions()) for word in bound((k, n), *pair)
            ]
            table[k, TRANSITION], table[k, FUNCTIONS : FUNCTIONS + len(words)] = addresses[k], words
        live = LiveChain(
            chain, Plan(table, np.concatenate(self.blocks).astype(np.uint32), memory), frame
        )
        live.restore(state)
        return live


def _apart(sizes: list[int]) -> list[Floats]:
    """Vectors that share no cache line with another chain's, which would slow both threads."""
    ends = np.cumsum([_CACHE_LINE, *sizes])
    space = np.zeros(ends[-1] + _CACHE_LINE)
    return [space[start:end] for start, end in pairwise(ends)]

"""A posterior and the steps that sample it, checked and ready to be run as chains."""

from collections.abc import Hashable, Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from tadoru.arrays import Floats, Ints
from tadoru.compiled.keys import code_key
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
from tadoru.mcmc.density.functions import DENSITY, Frame, Function, Prepared
from tadoru.mcmc.density.scope import Scope, Use
from tadoru.mcmc.density.steps.adaptive import Adaptive
from tadoru.mcmc.density.steps.step import Step, transition_address
from tadoru.mcmc.driver import Snapshot, generators
from tadoru.mcmc.parameters import Layout

_NO_FUNCTION = (0, 0)
_CACHE_LINE = 8  # float64s


class LiveChain(NamedTuple):
    """A chain's state, bound to the compiled steps."""

    position: Floats
    memory: Floats  # its steps', end to end
    chain: Chain
    plan: Plan
    frame: Frame


class DensityModel:
    """Parameters that no step names are given to the default step."""

    def __init__(
        self,
        log_density: Function | None,
        layout: Layout,
        bounds: Floats,
        data: Any,
        steps: Step | Sequence[Step],
        compiled: bool,
        start: Floats,
        earlier: Scope | None = None,
    ) -> None:
        self.log_density, self.layout, self.bounds, self.compiled = (
            log_density,
            layout,
            bounds,
            compiled,
        )
        self.steps: list[Step] = list(steps) if isinstance(steps, Sequence) else [steps]
        if not all(isinstance(step, Step) and hasattr(step, "transition") for step in self.steps):
            raise InputError(f"steps must be objects such as tadoru.Slice('mu'), not {steps!r}")
        self.blocks = [layout.select(step.parameters) for step in self.steps]
        if rest := sorted(set(range(layout.size)).difference(*self.blocks)):
            self.steps.append(Adaptive(rest))
            self.blocks.append(np.array(rest))
        self._memories = []
        uses = [] if log_density is None else [Use(DENSITY, log_density)]
        for step, block in zip(self.steps, self.blocks, strict=True):
            if step.needs_density and log_density is None:
                name = layout.labels[block[0]]
                raise InputError(f"the {type(step).__name__} step for {name} needs a log density")
            self._memories.append(np.array(step.initial_memory(len(block)), np.float64).ravel())
            uses += [Use(*pair, step.output_size(len(block))) for pair in step.functions()]
        self.scope: Scope = Scope(layout, data, compiled, start, uses, earlier)
        self._built_from = self._code_key()

    def with_data(self, data: Any) -> "DensityModel":
        """The same model with other data, and with its functions' globals as they are now."""
        if data is not None and not (self.log_density or any(s.functions() for s in self.steps)):
            raise InputError("no function of this model takes data, so new data would do nothing")
        model = self.log_density, self.layout, self.bounds, data, self.steps, self.compiled
        return DensityModel(*model, self.scope.start, self.scope)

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

    def first_states(self, positions: Floats, seed: int) -> list[Snapshot]:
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
        rngs = generators(seed, len(positions))
        return [
            Snapshot(position, memory, dict(rng.bit_generator.state))
            for position, rng in zip(positions, rngs, strict=True)
        ]

    def bind(self, count: int, warmup: int) -> list[LiveChain]:
        """Chains whose states are yet to be set. Compiles whatever has not been compiled."""
        size, (lower, upper) = self.layout.size, self.bounds
        pairs = zip(self.steps, self.blocks, strict=True)
        outputs = max(step.output_size(len(block)) for step, block in pairs)
        blocks, table = np.concatenate(self.blocks).astype(np.uint32), self._table()
        functions = [] if self.log_density is None else [(DENSITY, self.log_density)]
        cells = []  # where each step's functions go in the table
        for k, step in enumerate(self.steps):
            for n, pair in enumerate(step.functions()):
                functions.append(pair)
                cells.append((k, slice(FUNCTIONS + 2 * n, FUNCTIONS + 2 * n + 2)))
        prepared: list[Prepared] = []
        chains = []
        sizes = [size, size, 1, outputs, sum(map(len, self._memories))]
        for rng in generators(0, count):
            position, trial, known, output, memory = _apart(sizes)
            frame = Frame(rng, position, trial, output, self.scope.bindings, self.compiled)
            prepared = prepared or [frame.prepare(*pair) for pair in functions]
            bound = [frame.bind(*pair, one) for pair, one in zip(functions, prepared, strict=True)]
            density = _NO_FUNCTION if self.log_density is None else bound.pop(0)
            plan = Plan(table.copy(), blocks, memory)
            for cell, words in zip(cells, bound, strict=True):
                plan.table[cell] = words
            arrays, unset = (position, trial, lower, upper), (_NO_FUNCTION, _NO_FUNCTION)
            chain = Chain(rng, *arrays, 0, warmup, known, output, density, *unset)
            chains.append(LiveChain(position, memory, chain, plan, frame))
        return chains

    def _table(self) -> Ints:
        """A plan's table, but for the steps' functions, which are each chain's own."""
        table = np.zeros((len(self.steps) + 1, PLAN_COLUMNS), np.int64)
        table[1:, BLOCK_OFFSET] = list(accumulate(map(len, self.blocks)))
        table[1:, MEMORY_OFFSET] = list(accumulate(map(len, self._memories)))
        table[:-1, TRANSITION] = [transition_address(step) for step in self.steps]
        return table


def _apart(sizes: list[int]) -> list[Floats]:
    """Vectors that share no cache line with another chain's, which would slow both threads."""
    ends = list(accumulate([_CACHE_LINE, *sizes]))
    space = np.zeros(ends[-1] + _CACHE_LINE)
    return [space[start:end] for start, end in pairwise(ends)]

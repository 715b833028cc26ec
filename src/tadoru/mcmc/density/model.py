"""A posterior and the steps that sample it, checked and ready to be run as chains."""

from collections.abc import Hashable, Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from tadoru.arrays import Floats, Ints
from tadoru.compiled.keys import code_key
from tadoru.compiled.native import moved, pack
from tadoru.errors import InputError
from tadoru.mcmc.chain import (
    BLOCK_END,
    BLOCK_START,
    FUNCTIONS,
    MEMORY_END,
    MEMORY_START,
    PLAN_COLUMNS,
    TRANSITION,
    Chain,
    Plan,
)
from tadoru.mcmc.constraints import ANGLE, REAL, WHOLE, conforming, tied_to_previous
from tadoru.mcmc.density.functions import DENSITY, Frame, Function, Prepared
from tadoru.mcmc.density.processes import Placement, in_this_process
from tadoru.mcmc.density.scope import Scope, Use
from tadoru.mcmc.density.steps.adaptive import Adaptive
from tadoru.mcmc.density.steps.enumerate import Enumerate
from tadoru.mcmc.density.steps.step import Block, PooledStep, Step, transition_address
from tadoru.mcmc.driver import Snapshot, generators
from tadoru.mcmc.fields import Arrays, cut, fields_of, joined, named_arrays, rebuilt, split
from tadoru.mcmc.parameters import Layout
from tadoru.mcmc.record import COUNTS, KNOWN, TALLIES

_NO_FUNCTION = (0, 0)
_CACHE_LINE = 8  # float64s


class LiveChain(NamedTuple):
    """A chain's state, bound to the compiled steps."""

    position: Floats
    memory: Floats  # the model's named arrays, end to end
    chain: Chain
    plan: Plan
    frame: Frame
    memories: list[Any]  # views of each step's

    def as_seen_by(self, step: int) -> Chain:
        function = self.plan.table[step, FUNCTIONS : FUNCTIONS + 2]
        return self.chain._replace(first_function=tuple(function.tolist()))


def _memory_name(step: int, memory: Any) -> str:
    return f"step{step}.memory" if isinstance(memory, np.ndarray) else f"step{step}"


def _first_memory(step: Step, block: Block) -> Any:
    if (named := step.named_memory(block)) is not None:
        return named
    return np.array(step.initial_memory(len(block.places)), np.float64).ravel()


def _movable(kinds: Ints, steps: list[Step], places: list[Ints]) -> Ints:
    """Other steps' parameters are left out, as those may be whole numbers without saying so."""
    flags = kinds == REAL
    for step, block in zip(steps, places, strict=True):
        flags[block] &= type(step) is Adaptive
    flags[tied_to_previous(kinds) - 1] = False
    return np.flatnonzero(flags)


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
        self.steps = [step.resolved() for step in self.steps]
        places = [layout.select(step.parameters) for step in self.steps]
        if rest := sorted(set(range(layout.size)).difference(*places)):
            self.steps.append(Adaptive(rest))
            places.append(np.array(rest))
        movable = _movable(layout.kinds, self.steps, places)
        self.blocks = [self._block(*pair, movable) for pair in zip(self.steps, places, strict=True)]
        self._memories = list(map(_first_memory, self.steps, self.blocks))
        self.first_memory: Arrays = {
            KNOWN: np.full(1, np.nan),
            COUNTS: np.zeros(2, np.int64),
            TALLIES: np.zeros((len(self.steps), 2), np.int64),
        }
        for k, memory in enumerate(self._memories):
            self.first_memory |= named_arrays(_memory_name(k, memory), memory)
        self.pooled = {k: one for k, one in enumerate(self.steps) if isinstance(one, PooledStep)}
        self.first_tunings = {k: one.first_tuning(self.blocks[k]) for k, one in self.pooled.items()}
        uses = [] if log_density is None else [Use(DENSITY, log_density)]
        for step, block in zip(self.steps, places, strict=True):
            uses += [Use(*pair, step.output_size(len(block))) for pair in step.functions()]
        self.scope: Scope = Scope(layout, data, compiled, start, uses, earlier)
        self._built_from = self._code_key()

    def _block(self, step: Step, places: Ints, movable: Ints) -> Block:
        name, labels, kinds = step.step_name(), self.layout.labels, self.layout.kinds
        if step.needs_density and self.log_density is None:
            raise InputError(f"the {name} step for {labels[places[0]]} needs a log density")
        ours = set(places.tolist())
        for place in tied_to_previous(kinds):
            if (place in ours) != (place - 1 in ours):
                raise InputError(f"one step must take both {labels[place - 1]} and {labels[place]}")
        for place in places:
            if kinds[place] not in step.kinds:
                raise InputError(
                    f"{name} cannot keep to the constraint on {labels[place]}; "
                    "only the default step of sample() can"
                )
        low, high = self.bounds[:, places]
        return Block(places, kinds[places], low, high, len(self.steps) == 1, movable, self.layout)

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
        """The steps, in enough detail to tell whether a saved run is theirs."""
        pairs = zip(self.steps, self.blocks, strict=True)
        return [[step.step_name(), block.places.tolist()] for step, block in pairs]

    @property
    def discrete(self) -> Ints:
        """The entries that may rightly keep one value."""
        flags = self.layout.kinds == WHOLE
        for step, block in zip(self.steps, self.blocks, strict=True):
            flags[block.places] |= isinstance(step, Enumerate)
        return np.flatnonzero(flags)

    def first_states(self, positions: Floats, seed: int) -> list[Snapshot]:
        kinds, labels, (low, high) = self.layout.kinds, self.layout.labels, self.bounds
        positions = conforming(positions, kinds, self.bounds, labels)
        strict = np.zeros(self.layout.size, bool)
        for step, block in zip(self.steps, self.blocks, strict=True):
            strict[block.places] |= step.needs_interior_start
        strict &= (kinds != WHOLE) & (kinds != ANGLE)
        outside = (positions < low) | (positions > high)
        outside |= strict & ((positions == low) | (positions == high))
        for chain, place in np.argwhere(outside):
            raise InputError(
                f"chain {chain} starts with {labels[place]} = "
                f"{positions[chain, place]}, which is not inside its bounds "
                f"({low[place]}, {high[place]})"
            )
        memory, rngs = joined(self.first_memory), generators(seed, len(positions))
        return [
            Snapshot(position, memory, dict(rng.bit_generator.state))
            for position, rng in zip(positions, rngs, strict=True)
        ]

    def memories(self, arrays: Arrays) -> list[Any]:
        """Each step's part of a chain's memory, in the form that the step gave it."""
        pairs = enumerate(self._memories)
        return [rebuilt(_memory_name(k, first), first, arrays) for k, first in pairs]

    def bind(
        self, count: int, warmup: int, place_of: Placement = in_this_process
    ) -> list[LiveChain]:
        """Chains whose states are yet to be set. Compiles whatever has not been compiled."""
        size, (lower, upper) = self.layout.size, self.bounds
        pairs = zip(self.steps, self.blocks, strict=True)
        outputs = max(step.output_size(len(block.places)) for step, block in pairs)
        blocks = np.concatenate([block.places for block in self.blocks]).astype(np.uint32)
        functions = [] if self.log_density is None else [(DENSITY, self.log_density)]
        cells = []  # where each step's functions go in the table
        for k, step in enumerate(self.steps):
            for n, pair in enumerate(step.functions()):
                functions.append(pair)
                cells.append((k, slice(FUNCTIONS + 2 * n, FUNCTIONS + 2 * n + 2)))
        prepared: list[Prepared] = []
        chains = []
        origin, fields = joined(self.first_memory), fields_of(self.first_memory)
        (table, words), length = self._table(self.memories(split(origin, fields))), len(origin)
        for rng in generators(0, count):
            position, trial, spare, output, space = _apart(
                [*[size] * 3, outputs, length + len(words)]
            )
            frame = Frame(rng, position, trial, output, self.scope.bindings, self.compiled)
            prepared = prepared or [frame.prepare(*pair) for pair in functions]
            bound = [
                frame.bind(role, place_of(role, function, one.binding.data), one)
                for (role, function), one in zip(functions, prepared, strict=True)
            ]
            density = _NO_FUNCTION if self.log_density is None else bound.pop(0)
            arrays = split(space, fields)
            plan = Plan(table.copy(), arrays[TALLIES], blocks, space)
            for cell, addresses in zip(cells, bound, strict=True):
                plan.table[cell] = addresses
            place = (position, trial, lower, upper, 0, warmup, arrays[KNOWN], output, spare)
            counts = (arrays[COUNTS], plan.tallies[0])
            chain = Chain(rng, *place, *counts, density, _NO_FUNCTION, _NO_FUNCTION)
            space[length:].view(np.int64)[:] = moved(words, origin, space)
            memories = self.memories(arrays)
            chains.append(LiveChain(position, space[:length], chain, plan, frame, memories))
        return chains

    def _table(self, memories: list[Any]) -> tuple[Ints, Ints]:
        """A plan's table, but for the steps' functions, which are each chain's own.

        Also the words through which these named memories are reached. They follow all the memories.
        """
        table = np.zeros((len(self.steps), PLAN_COLUMNS), np.int64)
        table[:, TRANSITION] = [transition_address(step) for step in self.steps]
        ends = accumulate((len(block.places) for block in self.blocks), initial=0)
        table[:, [BLOCK_START, BLOCK_END]] = list(pairwise(ends))
        ends = accumulate((array.size for array in self.first_memory.values()), initial=0)
        spans = dict(zip(self.first_memory, pairwise(ends), strict=True))
        end = max(end for _, end in spans.values())
        words: list[Ints] = [np.empty(0, np.int64)]
        for k, memory in enumerate(memories):
            if isinstance(memory, np.ndarray):
                span = spans[_memory_name(k, memory)]
            else:
                words.append(pack((memory, self.first_tunings.get(k))))
                span = end, (end := end + len(words[-1]))
            table[k, [MEMORY_START, MEMORY_END]] = span
        return table, np.concatenate(words)


def show_tuning(live: LiveChain, step: int, tuning: Ints) -> None:
    """Give a transition its tuning's table, whose arrays the caller must keep alive."""
    end = live.plan.table[step, MEMORY_END]
    live.plan.memory[end - len(tuning) : end].view(np.int64)[:] = tuning


def _apart(sizes: list[int]) -> tuple[Floats, ...]:
    """Vectors that share no cache line with another chain's, which would slow both threads."""
    return cut(np.zeros(sum(sizes) + 2 * _CACHE_LINE)[_CACHE_LINE:], sizes)

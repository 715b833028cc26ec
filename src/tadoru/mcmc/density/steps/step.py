"""What every step has in common."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Container
from typing import Any, NamedTuple

import numba
from numpy.random import Generator
from numpy.typing import ArrayLike

from tadoru.arrays import Floats, Ints
from tadoru.compiled.cache import KernelCache
from tadoru.compiled.kernels import hot_kernel
from tadoru.compiled.native import address_of
from tadoru.compiled.references import referencer
from tadoru.compiled.user_code import jit
from tadoru.mcmc.chain import (
    BLOCK_TYPE,
    CHAIN_TYPE,
    VECTOR_TYPE,
    Chain,
    DensityError,
    call_function,
)
from tadoru.mcmc.constraints import LAST_SHARE
from tadoru.mcmc.density.functions import Function, Role, compile_once
from tadoru.mcmc.parameters import Layout, Selection

Transition = Callable[[Chain, Ints, Floats], Any]


class Block(NamedTuple):
    """The entries of the vector that a step updates."""

    places: Ints
    kinds: Ints  # as in `constraints`
    low: Floats
    high: Floats
    is_everything: bool  # in which case no other step moves the chain
    movable: Ints  # the default step's unconstrained entries, which another step may move too
    layout: Layout  # of the whole vector


class Window(NamedTuple):
    """What all the chains have at a pause in warm-up."""

    draws: Floats  # (chain, draw, parameter), from the start of warm-up
    log_densities: Floats  # (chain, draw)
    warmup: int  # draws
    thin: int
    positions: list[Floats]  # these two are the chains' own, and may be changed
    memories: list[Any]
    chain: Chain  # the first, with this step's function

    @property
    def rng(self) -> Generator:
        return self.chain.rng


class Step:
    """Updates the named parameters, or all of them. Subclass it to write a step of your own.

    A subclass gives a static `transition(chain, block, memory)`, which is compiled. `block` holds
    the parameters' places in `chain.position`, and `memory` is the chain's own copy of
    `initial_memory`, which is saved with a run.
    """

    transition: Transition
    needs_density = True
    needs_interior_start = False  # true of steps that stretch the bounds out to infinity
    kinds: Container[int] = range(LAST_SHARE + 1)  # of parameter that it can take

    def __init__(self, parameters: Selection | None = None) -> None:
        self.parameters = parameters

    def step_name(self) -> str:
        """As messages and saved runs have it."""
        return type(self).__name__

    def resolved(self) -> "Step":
        """The step that does the work, if this one's options call for another."""
        return self

    def initial_memory(self, size: int) -> ArrayLike:
        """A chain's memory at the start, for a block of `size` values."""
        return ()

    def named_memory(self, block: Block) -> Any:
        """In place of that, a named tuple of float64 and int64 arrays. See `memory_reader`."""
        return None

    def functions(self) -> list[tuple[Role, Function]]:
        """Up to two users' functions, which the chain offers to the transition."""
        return []

    def output_size(self, size: int) -> int:
        """How many values those functions may return."""
        return size

    def calls(self, size: int, memory: Any) -> float:
        """Roughly how often a transition calls the density, to forecast a run's time."""
        return size * self.needs_density


class PooledStep(Step, ABC):
    """Learns from all the chains at once, at pauses in warm-up.

    What it learns is a named tuple of arrays that the chains share, and that only a pause replaces.
    """

    @abstractmethod
    def first_tuning(self, block: Block) -> Any: ...

    @abstractmethod
    def pauses(self, warmup: int) -> list[int]:
        """After how many draws. There is also one before the first."""

    @abstractmethod
    def retuned(self, block: Block, tuning: Any, window: Window) -> Any: ...

    @abstractmethod
    def problems(self, tuning: Any, memories: list[Any]) -> list[str]:
        """Reasons to doubt the draws that the draws themselves do not show."""


def memory_reader(example: Any) -> Callable[[int], Any]:
    """For a transition: `reader(memory.ctypes.data)` gives the named memory that it is like.

    A pooled step's example, and what it reads, is the pair (memory, tuning).
    """
    return referencer(numba.typeof(example))


def transition_address(step: Step) -> int:
    kinds = (CHAIN_TYPE, BLOCK_TYPE, VECTOR_TYPE)
    transition: Any = step.transition
    if isinstance(getattr(transition, "_cache", None), KernelCache):
        return address_of(transition, kinds)

    def build(copy: Any) -> tuple[int, Any]:
        def adapter(chain: Chain, block: Ints, memory: Floats) -> float:
            copy(chain, block, memory)
            _restore_invariants(chain)
            return 0.0

        compiled = jit(adapter)
        return address_of(compiled, kinds), compiled

    return compile_once(Step, transition, build)


@hot_kernel
def _restore_invariants(chain: Chain) -> None:
    """A user's step may have written straight to `position`, or left a proposal in `trial`."""
    for i in range(len(chain.position)):
        chain.trial[i] = chain.position[i]
        if not chain.lower[i] <= chain.position[i] <= chain.upper[i]:
            raise DensityError("a step moved to NaN, or outside the bounds")
    chain.known[0] = math.nan


@hot_kernel
def draw_into_trial(chain: Chain, block: Ints) -> None:
    """Call the step's first function, and put the values that it drew into `trial`."""
    if call_function(chain, chain.first_function) != len(block):
        raise DensityError("a step's function must return one value for each in its block")
    for k in range(len(block)):
        chain.trial[block[k]] = chain.output[k]
    for k in range(len(block)):
        if math.isnan(chain.output[k]):
            raise DensityError("a step's function drew NaN")

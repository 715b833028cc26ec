"""Run any sampler's chains side by side, in short rounds.

A sampler says how one chain advances. The seeds, threads, progress and Ctrl-C are all here, and a
stop or a failure leaves every chain at the same draw.
"""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.random import SFC64, Generator, SeedSequence

from tadoru.arrays import Floats, whole_number
from tadoru.cores import usable_cores
from tadoru.errors import InputError
from tadoru.interrupts import deferred_interrupt
from tadoru.progress import progress_bar

CHAINS = 4  # by default
MOST_CHAINS = 10_000
MOST_VALUES = 500_000_000  # chains x draws x parameters: 4 GB

_ROUND_S = 0.1  # Ctrl-C is seen only when compiled code returns
_ROUND_GROWTH = 64
_BRIEF_S = 0.002  # too short a job to share among threads

# For chains that learn from each other: what to call with the draws so far, once each has made
# this many.
Pauses = Mapping[int, Callable[[Floats], None]]


class Sampler[State](Protocol):
    """A Markov transition for one posterior. Chains share it, so it changes only at a pause.

    A state is a named tuple. Its arrays, the position first, are all that changes as a chain moves.
    """

    size: int  # of a draw
    dtype: Any
    sweep_s: float  # about how long a sweep takes, reckoned and not timed; infinite if unknown

    def advance(self, rng: Generator, state: State, first: int, thin: int, out: Floats, /) -> None:
        """Make `thin` sweeps, counted from `first`, for each row of `out`, and write a draw there.

        How the sweeps are split between calls must make no difference.
        """


class ChainFailure(Exception):  # noqa: N818
    """What `advance` raises when its chain cannot go on from `position`, after `draw` rows."""

    def __init__(self, message: str, position: Floats, draw: int = 0) -> None:
        super().__init__(message)
        self.position, self.draw, self.chain = position, draw, 0


class Snapshot(NamedTuple):
    """All that a chain needs in order to go on."""

    position: Floats
    memory: Floats  # the state's other arrays, end to end
    rng: dict[str, Any]  # the state of an SFC64 generator


class Stretch(NamedTuple):
    """What one call made."""

    draws: Floats  # (chain, draw, parameter)
    failure: ChainFailure | None
    interrupted: bool


def chosen_seed(seed: int | Generator | None) -> int:
    """The caller's; or one from the caller's own generator; or else a fresh one."""
    if seed is None or isinstance(seed, Generator):
        return int(np.random.default_rng(seed).integers(2**63))
    return whole_number(seed, "seed", 0)


def generators(seed: int | Generator | None, chains: int) -> list[Generator]:
    """One for each chain. Chain k's stream depends only on the seed and k."""
    count = whole_number(chains, "chains", 1, MOST_CHAINS)
    return [Generator(SFC64(stream)) for stream in SeedSequence(chosen_seed(seed)).spawn(count)]


def check_room(chains: int, draws: int, size: int) -> None:
    if chains * draws * size > MOST_VALUES:
        raise InputError(f"a run holds at most {MOST_VALUES:,} values; draw fewer, and use thin")


def _arrays(state: tuple[Any, ...]) -> list[Any]:
    return [field for field in state if isinstance(field, np.ndarray)]


def copied[State: tuple[Any, ...]](state: State) -> State:
    return type(state)(*(one.copy() if isinstance(one, np.ndarray) else one for one in state))


class Chains[State: tuple[Any, ...]]:
    """Chains of one sampler. Neither `workers` nor the rounds' lengths affect their draws."""

    def __init__(
        self,
        sampler: Sampler[State],
        rngs: Sequence[Generator],
        states: Sequence[State],
        *,
        workers: int | None = None,
    ) -> None:
        self.sampler, self.rngs, self.states = sampler, rngs, states
        self.sweeps = 0  # made by each
        wanted = usable_cores() if workers is None else whole_number(workers, "workers", 1)
        self.threads = min(wanted, len(states))
        self._sweep_s = sampler.sweep_s * len(states)

    def snapshots(self) -> list[Snapshot]:
        found = []
        for rng, state in zip(self.rngs, self.states, strict=True):
            position, *rest = _arrays(state)
            memory = np.concatenate([np.empty(0), *rest], axis=None)
            found.append(Snapshot(position.flatten(), memory, dict(rng.bit_generator.state)))
        return found

    def restore(self, snapshots: Sequence[Snapshot]) -> None:
        for rng, state, snapshot in zip(self.rngs, self.states, snapshots, strict=True):
            rng.bit_generator.state = snapshot.rng
            values = np.concatenate([snapshot.position, snapshot.memory])
            for array in _arrays(state):
                array[...], values = values[: array.size].reshape(array.shape), values[array.size :]

    def draw(self, draws: int, thin: int = 1, deadline: float = math.inf) -> Floats:
        """As `run`, for a caller that has no use for the draws before a Ctrl-C."""
        if draws * thin * self._sweep_s < _BRIEF_S and deadline == math.inf:
            out = self._room_for(draws)  # watching over so short a job would double its time
            stretch = Stretch(out, self._play(thin, out, map), False)
        else:
            stretch = self.run(draws, thin, deadline)
        if stretch.failure:
            raise InputError(str(stretch.failure))
        if stretch.interrupted:
            raise KeyboardInterrupt
        return stretch.draws

    def run(
        self, draws: int, thin: int = 1, deadline: float = math.inf, pauses: Pauses | None = None
    ) -> Stretch:
        """Make these draws in each chain, or as many as fit by `perf_counter`'s `deadline`."""
        pauses = pauses or {}
        out = self._room_for(draws)
        origin, length, failure = self.sweeps, max(int(_ROUND_S / self._sweep_s), 1), None
        with ExitStack() as stack:
            interrupted = stack.enter_context(deferred_interrupt())
            report = stack.enter_context(progress_bar("Draws"))
            in_threads = _thread_map(stack, self.threads)
            while True:
                made, into_draw = divmod(self.sweeps - origin, thin)
                began = time.perf_counter()
                if deadline < math.inf:
                    length = min(length, int((deadline - began) / self._sweep_s))
                if made == draws or interrupted or length < 1:
                    break
                if not into_draw:
                    checkpoint = self.snapshots()
                # A draw that takes longer than a round is spread over several.
                spacing = min(length, thin - into_draw)
                until = min((at for at in pauses if at > made), default=draws)
                rows = out[:, made : min(made + (length // thin if spacing == thin else 1), until)]
                sweeps = spacing * rows.shape[1]
                run_all = in_threads if self._sweep_s * sweeps > _BRIEF_S else map
                if failure := self._play(spacing, rows, run_all):
                    self.sweeps = origin + made * thin
                    failure = self._stop_short_of(failure, checkpoint, thin, rows)
                    made = failure.draw = made + failure.draw
                    return Stretch(out[:, :made], failure, False)
                self._sweep_s = max(time.perf_counter() - began, 1e-7) / sweeps
                length = max(min(int(_ROUND_S / self._sweep_s), _ROUND_GROWTH * length), 1)
                if self.sweeps - origin == until * thin and until in pauses:
                    pauses[until](out[:, :until])
                report((self.sweeps - origin) // thin, draws)
        if into_draw and interrupted:
            self.sweeps -= into_draw
            self.restore(checkpoint)
        elif into_draw:  # time ran out, so the last draw follows the one before more closely
            made += 1
        return Stretch(out[:, :made], None, bool(interrupted))

    def _room_for(self, draws: int) -> Floats:
        check_room(len(self.states), draws, self.sampler.size)
        return np.empty((len(self.states), draws, self.sampler.size), self.sampler.dtype)

    def _play(self, thin: int, out: Floats, run_all: Callable[..., Any]) -> ChainFailure | None:
        """One round. Returns the earliest failure in it."""

        def advance(k: int) -> ChainFailure | None:
            try:
                self.sampler.advance(self.rngs[k], self.states[k], self.sweeps, thin, out[k])
            except ChainFailure as failure:
                failure.chain = k
                return failure
            return None

        failures: list[ChainFailure] = list(filter(None, run_all(advance, range(len(out)))))
        if not failures:
            self.sweeps += thin * out.shape[1]
        return min(failures, key=lambda failure: failure.draw, default=None)

    def _stop_short_of(
        self, failure: ChainFailure, checkpoint: list[Snapshot], thin: int, out: Floats
    ) -> ChainFailure:
        """Play a round again, as far as every chain can go."""
        self.restore(checkpoint)
        while failure.draw and (earlier := self._play(thin, out[:, : failure.draw], map)):
            self.restore(checkpoint)
            failure = earlier
        return failure


def _thread_map(stack: ExitStack, threads: int) -> Callable[..., Any]:
    if threads == 1:
        return map
    from concurrent.futures import ThreadPoolExecutor  # slow to import, and the contest has one

    pool = ThreadPoolExecutor(threads)
    stack.callback(pool.shutdown, wait=False)  # or a second Ctrl-C would wait for a slow density
    return pool.map

"""Run chains of the Gibbs sweep: afresh, or onward from earlier draws when data is added."""

import math
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.random import SFC64, Generator, SeedSequence

from tadoru.arrays import Floats, Ints
from tadoru.cores import usable_cores
from tadoru.sums.hierarchy.design import Design, build_design
from tadoru.sums.hierarchy.gibbs import State, run_sweeps, work_out
from tadoru.sums.hierarchy.misfits import find_misfits, refit_bases
from tadoru.sums.hierarchy.model import Factor, Posterior, Sums
from tadoru.sums.hierarchy.noise import starting_noise

Progress = Callable[[int, int], None]

_WARMUP_SHARE, _REWARM_SHARE = 0.5, 0.1  # of the sweeps that follow it
_SCREENINGS = (0.15, 0.3, 0.5)  # shares of warm-up after which misfits are looked for
_FIRST_STEP = 0.05
_TUNING = 0.2
_SCOUTING_SWEEPS = 4
_STARTING_SD = (0.6, 1.2)  # as shares of the prior's scale; chains start apart, for R-hat's sake
# Ctrl-C is seen only between compiled calls, so each is kept to about a second and a half.
_MOST_SWEEPS_AT_ONCE, _MOST_WORK_AT_ONCE = 24, 120_000_000
_LEVELS_AT_ONCE = 2**13


class Draw(NamedTuple):
    effects: Floats
    sds: Floats
    noise: Floats


Chain = Iterator[Draw | int]  # its draws, and between them the number of sweeps just made


class Sampler:
    """The posterior of `sums`' factors, given `totals`."""

    def __init__(
        self,
        factors: list[Factor],
        sums: Sums,
        totals: Floats,
        typical: float,
        seed: list[int],
        workers: int | None = None,
    ) -> None:
        self.factors, self.typical, self._seeds = factors, typical, SeedSequence(seed)
        self.design, self.keys = build_design(factors, sums, totals, typical)
        self._workers = workers or usable_cores()
        self._blocks = sums.blocks[self.design.first_item[:-1]]
        self._ratios = np.ones(len(self._blocks))  # of each block's base to its usual one

    @property
    def work(self) -> int:
        return _work(self.design)

    def start(self, chains: int) -> list[State]:
        return [_starting_state(self._generator(), self.design) for _ in range(chains)]

    def run(
        self, states: list[State], draws: int, thin: int, progress: Progress, *, warm: bool = False
    ) -> Posterior:
        """Warm the states up in place, and then take `draws` from each, `thin` sweeps apart."""
        warmup = math.ceil((_REWARM_SHARE if warm else _WARMUP_SHARE) * draws * thin)
        early, sweeps = len(states) * warmup, len(states) * (warmup + draws * thin)
        starts = [(self._generator(), self.design, state) for state in states]
        for first, last in pairwise([0, *(int(share * warmup) for share in _SCREENINGS), warmup]):
            if first:
                for block, ratio in refit_bases(self.design, states).items():
                    self._ratios[block] *= ratio
            chains = [_warmup(*start, first, last, warmup) for start in starts]
            _run_chains(chains, len(states) * first, sweeps, self._workers, progress)
        anchors = np.mean([state.anchors for state in states], axis=0)
        for state in states:  # or else each chain would have a slightly different posterior
            state.anchors[:] = anchors
        chains = [_chain(*start, draws, thin) for start in starts]
        found = _run_chains(chains, early, sweeps, self._workers, progress)
        return self._posterior(found, states[0].steps, len(states), thin)

    def refresh(self, earlier: Posterior, sweeps: int, progress: Progress) -> Posterior:
        """Move each draw of a posterior from less data by some sweeps given all of it.

        The draws start as far apart as they were, so they need no warm-up and no thinning.
        """
        count, places = earlier.sds.shape[1], self._inherit(earlier)
        chains = [
            _refreshed(self._generator(), self.design, earlier, places, draws, sweeps)
            for draws in np.split(np.arange(count), earlier.chains)
        ]
        found = _run_chains(chains, 0, count * sweeps, self._workers, progress)
        return self._posterior(found, earlier.steps, earlier.chains, earlier.thin)

    def resume(self, earlier: Posterior) -> list[State]:
        """The last draw of each chain of a posterior from less data."""
        places = self._inherit(earlier)
        chains = np.split(np.arange(earlier.sds.shape[1]), earlier.chains)
        return [_carried(self._generator(), self.design, earlier, places, c[-1]) for c in chains]

    def has_misfits(self, state: State) -> bool:
        """Whether it takes a warm-up to bring this state to the data."""
        return bool(find_misfits(self.design, state))

    def _inherit(self, earlier: Posterior) -> Ints:
        """Take over its misfits' bases, and say where each of its levels is now."""
        ratios = np.ones(len(self._blocks))
        ratios[self._blocks.searchsorted(earlier.misfits)] = earlier.misfit_ratios
        items = np.diff(self.design.first_item).astype(np.int64)
        self.design.base[:] *= (ratios / self._ratios).repeat(items)
        self._ratios = ratios
        return _places(earlier, self.design.first_level, self.keys)

    def _generator(self) -> Generator:
        return Generator(SFC64(self._seeds.spawn(1)[0]))

    def _posterior(self, found: list[Draw], steps: Floats, chains: int, thin: int) -> Posterior:
        effects, sds, noise = map(_side_by_side, zip(*found, strict=True))
        layout = self.factors, self.design.first_level, self.keys
        misfits = self._blocks[self._ratios != 1], self._ratios[self._ratios != 1]
        return Posterior(
            *layout, effects, sds, noise, steps.copy(), self.typical, chains, thin, *misfits
        )


def _work(design: Design) -> int:
    """Roughly what a sweep costs, in units of one item in one total."""
    uses, levels, totals = len(design.uses.columns), len(design.factor_of), len(design.log_totals)
    return uses + 6 * levels + 10 * totals + 3000


def _batches(design: Design, first: int, count: int) -> Iterator[tuple[int, int]]:
    """Some sweeps, as the first and the count for each compiled call."""
    size = min(max(_MOST_WORK_AT_ONCE // _work(design), 1), _MOST_SWEEPS_AT_ONCE)
    for done in range(0, count, size):
        yield first + done, min(size, count - done)


def _side_by_side(draws: tuple[Floats, ...]) -> Floats:
    """A column for each draw. At the largest sizes np.stack takes seconds, unless given slices."""
    stacked = np.empty((len(draws[0]), len(draws)), draws[0].dtype)
    for first in range(0, len(stacked), _LEVELS_AT_ONCE):
        levels = slice(first, first + _LEVELS_AT_ONCE)
        np.stack([draw[levels] for draw in draws], axis=1, out=stacked[levels])
    return stacked


def _from_prior(rng: Generator, design: Design, sds: Floats, levels: Ints) -> Floats:
    factor = design.factor_of[levels]
    sd = sds[factor]
    effects: Floats = design.learnt[factor] * sd * (rng.standard_normal(len(sd)) - sd / 2)
    return effects


def _starting_state(rng: Generator, design: Design) -> State:
    shares = rng.uniform(*_STARTING_SD, len(design.prior_sd))
    sds = design.prior_sd * np.where(design.learnt, shares, 1.0)
    effects = _from_prior(rng, design, sds, np.arange(design.first_level[-1]))
    noise = starting_noise(len(design.traits))
    steps = np.full(len(sds) + len(noise), _FIRST_STEP)
    return State(effects, sds, noise, steps, np.log(work_out(design, effects).expected))


def _draw_of(state: State) -> Draw:
    return Draw(state.effects.astype(np.float32), state.sds.copy(), state.noise.copy())


def _warmup(
    rng: Generator, design: Design, state: State, first: int, last: int, warmup: int
) -> Chain:
    for sweep, count in _batches(design, first, last - first):
        # The anchors keep up at first, and average over the second half.
        following = 1 / (1 + max(sweep - warmup // 2, 0) / 2)
        run_sweeps(rng, design, state, sweep, count, following, _TUNING * following**0.25)
        yield count


def _chain(rng: Generator, design: Design, state: State, draws: int, thin: int) -> Chain:
    for draw in range(draws):
        for sweep, count in _batches(design, draw * thin, thin):
            run_sweeps(rng, design, state, sweep, count, 0.0, 0.0)
            yield count
        yield _draw_of(state)


def _places(earlier: Posterior, first_level: Ints, keys: Ints) -> Ints:
    """Where each of an earlier posterior's levels is now."""
    before = np.split(earlier.keys, earlier.first_level[1:-1])
    now = np.split(keys, first_level[1:-1])
    found = zip(first_level, before, now, strict=False)
    return np.concatenate([first + np.searchsorted(new, old) for first, old, new in found])


def _carried(rng: Generator, design: Design, earlier: Posterior, places: Ints, draw: int) -> State:
    sds, effects = earlier.sds[:, draw].copy(), np.full(design.first_level[-1], np.nan)
    effects[places] = earlier.effects[:, draw]
    new = np.flatnonzero(np.isnan(effects))
    effects[new] = _from_prior(rng, design, sds, new)
    noise, steps = earlier.noise[:, draw].copy(), earlier.steps.copy()
    return State(effects, sds, noise, steps, design.log_totals.copy())


def _refreshed(
    rng: Generator, design: Design, earlier: Posterior, places: Ints, draws: Ints, sweeps: int
) -> Chain:
    scout = _carried(rng, design, earlier, places, draws[0])  # finds the anchors
    for sweep, count in _batches(design, 0, max(sweeps, _SCOUTING_SWEEPS)):
        run_sweeps(rng, design, scout, sweep, count, 0.5, 0.0)
        yield 0  # not counted, but a chance to stop
    for draw in draws:
        state = _carried(rng, design, earlier, places, draw)._replace(anchors=scout.anchors)
        for sweep, count in _batches(design, int(draw) * sweeps, sweeps):
            run_sweeps(rng, design, state, sweep, count, 0.0, 0.0)
            yield count
        yield _draw_of(state)


def _run_chains(
    chains: list[Chain], done: int, sweeps: int, workers: int, progress: Progress
) -> list[Draw]:
    """The kernels release the GIL, so threads share one copy of the data."""
    lock, stop = threading.Lock(), threading.Event()

    def collect(chain: Chain) -> list[Draw]:
        nonlocal done
        draws = []
        for event in chain:
            if stop.is_set():
                break
            if isinstance(event, Draw):
                draws.append(event)
                continue
            with lock:
                done += event
                progress(done, sweeps)
        return draws

    if min(workers, len(chains)) == 1:
        return [draw for chain in chains for draw in collect(chain)]
    with ThreadPoolExecutor(workers) as pool:
        try:
            return [draw for draws in pool.map(collect, chains) for draw in draws]
        finally:
            stop.set()

"""Play games in parallel, on this machine's cores or on a Dask cluster."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache, partial

import psutil

from tadoru.ahc003.experiments.entrant import Entrant
from tadoru.ahc003.results import Result
from tadoru.ahc003.strategies import warm_for
from tadoru.cluster import open_workers
from tadoru.cores import usable_cores

PlaySeeds = Callable[[Entrant, Iterable[int]], Iterator[Result]]  # results come as they finish

_warming = threading.Lock()
_warm_once = cache(warm_for)


@contextmanager
def parallel_games(
    entrant: Entrant, jobs: int | None, scheduler: str | None
) -> Iterator[PlaySeeds]:
    """For entrants that use the same kernels as this one, which are compiled before any game."""
    here = scheduler is None
    if here:
        warm_for(entrant.command())
    if here and jobs is None:  # Games are timed, so no two should share a physical core.
        jobs = min(usable_cores(), psutil.cpu_count(logical=False) or 1)
    play = Entrant.play if here else _warm_and_play
    try:
        with open_workers(jobs, scheduler) as workers:
            yield lambda player, seeds: workers.map(partial(play, player), seeds)
    except (ChildProcessError, ConnectionError) as lost:
        raise type(lost)(f"{lost}; finished cases are kept") from None


def _warm_and_play(entrant: Entrant, seed: int) -> Result:
    with _warming:
        _warm_once(tuple(entrant.command()))
    return entrant.play(seed)

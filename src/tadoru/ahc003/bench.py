"""Play one solver over many seeds in parallel."""

import multiprocessing
import shlex
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ProcessPoolExecutor, wait
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path

import psutil

from tadoru.ahc003.generator import generate
from tadoru.ahc003.judge import check_run, judge
from tadoru.ahc003.results import Result, append_result, read_results, write_results
from tadoru.ahc003.rules import TIME_LIMIT
from tadoru.ahc003.seeds import check_seed
from tadoru.ahc003.strategies import DEFAULT_STRATEGY, strategy_command, warm_for
from tadoru.errors import InputError, quoted

_KEPT_STDERR_CHARACTERS = 200


def play_seed(seed: int, solver: str | Sequence[str], time_limit: float = TIME_LIMIT) -> Result:
    """Generate a case, and judge a strategy (a name) or a command (a list of words) on it."""
    case, parameters = generate(seed)
    game = judge(case, _command(solver, time_limit), time_limit=time_limit, keep_stderr=True)
    return Result(
        seed,
        *parameters,
        game.score,
        game.verdict,
        round(game.time_s, 3),
        round(game.cpu_s, 3),
        game.reason,
        quoted(game.stderr, _KEPT_STDERR_CHARACTERS) if game.stderr else "",
        _label(solver, time_limit),
    )


def bench(
    seeds: Sequence[int],
    out: Path,
    solver: str | Sequence[str] = DEFAULT_STRATEGY,
    *,
    jobs: int | None = None,
    time_limit: float = TIME_LIMIT,
    resume: bool = False,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> list[Result]:
    """Play every seed, adding each result to `out` as it arrives, and return them in order.

    With `resume`, seeds that are in `out` already are not played again. `jobs` defaults to the
    number of physical cores. Workers are new processes, so a script must call this under
    `if __name__ == "__main__":`.
    """
    check_run(_command(solver, time_limit), time_limit)
    wanted = list(dict.fromkeys(map(check_seed, seeds)))
    kept = _earlier_results(out, _label(solver, time_limit)) if resume and out.exists() else {}
    waiting = [seed for seed in wanted if seed not in kept]
    progress(len(wanted) - len(waiting), len(wanted))
    if waiting:
        warm_for(_command(solver, time_limit))
        workers = min(_usable_cores() if jobs is None else jobs, len(waiting))
        play = partial(_play_in_worker, solver=solver, time_limit=time_limit)
        with _worker_pool(workers) as pool:
            for played, result in enumerate(_as_they_finish(pool, workers, play, waiting), 1):
                kept[result.seed] = result
                # The old file stays until there is something to replace it with.
                if played == 1:
                    write_results(out, kept.values())
                else:
                    append_result(out, result)
                progress(len(wanted) - len(waiting) + played, len(wanted))
        write_results(out, sorted(kept.values()))
    return [kept[seed] for seed in wanted]


def _command(solver: str | Sequence[str], time_limit: float) -> Sequence[str]:
    return strategy_command(solver, time_limit) if isinstance(solver, str) else solver


def _label(solver: str | Sequence[str], time_limit: float) -> str:
    name = solver if isinstance(solver, str) else shlex.join(solver)
    return f"{name!r} in {time_limit:g} s"


def _earlier_results(path: Path, label: str) -> dict[int, Result]:
    results = read_results(path)
    for result in results:
        if result.solver != label:
            raise InputError(f"cannot resume {path}: it is of {result.solver}, not {label}")
    return {result.seed: result for result in results}


def _usable_cores() -> int:
    allowed = len(psutil.Process().cpu_affinity()) if sys.platform == "linux" else sys.maxsize
    return min(psutil.cpu_count(logical=False) or 1, allowed)


@contextmanager
def _worker_pool(workers: int) -> Iterator[Executor]:
    if workers < 1:
        raise InputError(f"jobs must be at least 1, not {workers}")
    others = set(multiprocessing.active_children())
    with ProcessPoolExecutor(
        workers, multiprocessing.get_context("spawn"), _leave_stopping_to_parent
    ) as pool:
        try:
            yield pool
        except BaseException:
            for worker in set(multiprocessing.active_children()) - others:
                worker.terminate()
            raise


def _leave_stopping_to_parent() -> None:
    for stop in (signal.SIGINT, signal.SIGHUP):
        signal.signal(stop, lambda *_: None)  # not SIG_IGN, which a solver would inherit


def _play_in_worker(seed: int, solver: str | Sequence[str], time_limit: float) -> Result:
    # Being terminated must unwind the judge, so that it kills the solver.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return play_seed(seed, solver, time_limit)
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _as_they_finish(
    pool: Executor, workers: int, play: Callable[[int], Result], seeds: Sequence[int]
) -> Iterator[Result]:
    """Keep each worker on one seed, with none queued, so that a stop is immediate."""
    waiting = iter(seeds)
    running: set[Future[Result]] = set()
    while running := running | {
        pool.submit(play, s) for s in islice(waiting, workers - len(running))
    }:
        finished, running = wait(running, return_when=FIRST_COMPLETED)
        for future in finished:
            yield future.result()

"""Play one solver over many seeds in parallel."""

from collections.abc import Sequence
from pathlib import Path

from tadoru.ahc003.contest.rules import TIME_LIMIT
from tadoru.ahc003.experiments.entrant import Entrant
from tadoru.ahc003.experiments.workers import parallel_games
from tadoru.ahc003.judge import check_run
from tadoru.ahc003.results import Result, append_result, read_results, write_results
from tadoru.ahc003.seeds import check_seed
from tadoru.ahc003.strategies import DEFAULT_STRATEGY, Strategy
from tadoru.errors import InputError
from tadoru.files.overwrite import check_writable
from tadoru.files.text import is_packed
from tadoru.progress import long_call, progress_bar


@long_call
def bench(
    seeds: Sequence[int],
    out: Path,
    solver: str | Strategy | Sequence[str] = DEFAULT_STRATEGY,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    time_limit: float = TIME_LIMIT,
    guard: bool = True,
    resume: bool = False,
    progress: bool = True,
) -> list[Result]:
    """Play every seed, adding each result to `out` as it arrives, and return them in order.

    `solver` is a strategy, or a command as a list of words. With `resume`, seeds that are in `out`
    already are not played again. `scheduler` is a Dask cluster's address. Without one, workers are
    new processes, so a script must call this under `if __name__ == "__main__":`.
    With no `guard`, a strategy does all its work and may run over, so load changes no score.
    """
    entrant = Entrant(solver, time_limit, guard)
    check_run(entrant.command(), time_limit)
    check_writable(out)
    if is_packed(out):
        raise InputError(f"results are added to {out} row by row, so it must be a plain .csv")
    wanted = list(dict.fromkeys(map(check_seed, seeds)))
    kept = _earlier_results(out, entrant.label()) if resume and out.exists() else {}
    waiting = [seed for seed in wanted if seed not in kept]
    if not waiting:
        return [kept[seed] for seed in wanted]
    try:
        with progress_bar("Cases") as report, parallel_games(entrant, jobs, scheduler) as play:
            for played, result in enumerate(play(entrant, waiting), 1):
                # The old file stays until there is something to replace it with.
                if played == 1:
                    write_results(out, [*kept.values(), result])
                else:
                    append_result(out, result)
                kept[result.seed] = result
                report(len(wanted) - len(waiting) + played, len(wanted))
    except KeyboardInterrupt as stop:
        finished = f"Finished cases are in {out}; add --resume to go on."
        stop.add_note(finished if kept else "No case had finished.")
        raise
    write_results(out, sorted(kept.values()))
    return [kept[seed] for seed in wanted]


def _earlier_results(path: Path, label: str) -> dict[int, Result]:
    results = read_results(path)
    for result in results:
        if result.solver != label:
            solver = result.solver or "an unnamed solver"
            raise InputError(f"cannot resume {path}: it is of {solver}, not {label}")
    return {result.seed: result for result in results}

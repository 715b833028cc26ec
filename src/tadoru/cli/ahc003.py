"""`tadoru ahc003 ...`"""

import sys
from pathlib import Path

import click

from tadoru.ahc003.rules import TIME_LIMIT
from tadoru.ahc003.strategies import DEFAULT_STRATEGY, STRATEGIES, strategy_command, warm_for
from tadoru.progress import compiling, progress_bar

SOLVER_FAILED = 1

_FILE = click.Path(dir_okay=False, path_type=Path)
_time_limit = click.option(
    "--time-limit",
    type=click.FloatRange(0, min_open=True),
    default=TIME_LIMIT,
    show_default=True,
    metavar="SECONDS",
    help="Wall time allowed for a case. The best strategy sizes its work by it.",
)
_strategy = click.option(
    "--strategy", type=click.Choice(STRATEGIES), default=DEFAULT_STRATEGY, show_default=True
)


@click.group()
def ahc003() -> None:
    """Tools and solvers for AtCoder Heuristic Contest 003."""


@ahc003.command()
@click.argument("seeds")
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), required=True)
def gen(seeds: str, out: Path) -> None:
    """Write the official cases, each named by its seed.

    SEEDS is 0-99, 3,5,8 or the name of a file of seeds.
    """
    from tadoru.ahc003.generator import write_case
    from tadoru.ahc003.seeds import parse_seeds

    wanted = parse_seeds(seeds)
    with progress_bar("Cases") as progress:
        for done, seed in enumerate(wanted, 1):
            write_case(seed, out)
            progress(done, len(wanted))
    click.echo(f"Cases written to {out}: {len(wanted)}")


@ahc003.command()
@_strategy
@_time_limit
@click.option("--seed", type=click.IntRange(0), default=0, help="For the solver's own draws.")
def solve(strategy: str, time_limit: float, seed: int) -> None:
    """Play one game on standard input and output."""
    from tadoru.ahc003.solve import solve_and_exit

    solve_and_exit(strategy, seed=seed, time_limit=time_limit)


@ahc003.command()
@click.option("--out", type=_FILE, required=True, help="The file to submit, such as Main.py.")
@_strategy
@_time_limit
def bundle(out: Path, strategy: str, time_limit: float) -> None:
    """Write a built-in solver as one file for AtCoder."""
    from tadoru.ahc003.submission import write_submission

    write_submission(out, strategy, time_limit)
    click.echo(f"Wrote {out}. To run it here, first compile it: python {out} ONLINE_JUDGE")


@ahc003.command()
@click.argument("case", type=_FILE)
@click.argument("command", nargs=-1, required=True)
@_time_limit
def judge(case: Path, command: tuple[str, ...], time_limit: float) -> None:
    """Judge a solver: tadoru ahc003 judge CASE -- COMMAND...

    Its paths go to standard output, and "Score = N" to standard error.
    """
    from tadoru.ahc003.case import read_case
    from tadoru.ahc003.judge import ACCEPTED, find_parameters, judge

    game = read_case(case)
    with compiling():
        warm_for(command)
    outcome = judge(game, command, time_limit=time_limit, paths=sys.stdout)
    (spread, levels), exact = find_parameters(game, case)
    lines = [f"[DATA] M = {levels}", f"[DATA] D = {spread}"]
    if not exact:
        lines.append("M and D are estimated from the edges, as the file is not named by its seed.")
    lines.append(f"Time = {outcome.time_s:.3f} s (CPU {outcome.cpu_s:.3f} s)")
    if outcome.verdict != ACCEPTED:
        lines.append(f"Verdict: {outcome.verdict}, {outcome.reason}")
    click.echo("\n".join([*lines, f"Score = {outcome.score}"]), err=True)
    if outcome.verdict != ACCEPTED:
        sys.exit(SOLVER_FAILED)


@ahc003.command()
@click.argument("seeds")
@click.argument("command", nargs=-1)
@click.option("--out", type=_FILE, required=True, help="The CSV file of results.")
@click.option("--strategy", type=click.Choice(STRATEGIES), help=f"[default: {DEFAULT_STRATEGY}]")
@click.option("--jobs", type=click.IntRange(1), help="Cases at once.  [default: one a core]")
@click.option("--resume", is_flag=True, help="Keep the results in --out, and play the rest.")
@_time_limit
def bench(
    seeds: str,
    command: tuple[str, ...],
    out: Path,
    strategy: str | None,
    jobs: int | None,
    resume: bool,
    time_limit: float,
) -> None:
    """Play a built-in strategy, or the COMMAND after --, over many seeds.

    SEEDS is 0-99, 3,5,8 or the name of a file of seeds.
    """
    from tadoru.ahc003.bench import bench
    from tadoru.ahc003.judge import ACCEPTED
    from tadoru.ahc003.seeds import parse_seeds
    from tadoru.ahc003.summary import summarise

    if strategy and command:
        raise click.UsageError("Give --strategy or a command, not both.")
    if out.resolve() == Path(seeds).resolve():
        raise click.UsageError("--out would replace the file of seeds.")
    wanted = parse_seeds(seeds)
    solver = command or strategy or DEFAULT_STRATEGY
    with compiling():
        warm_for(command or strategy_command(strategy or DEFAULT_STRATEGY))
    counts = []
    try:
        with progress_bar("Cases") as progress:

            def count(done: int, total: int) -> None:
                counts.append(done)
                progress(done, total)

            results = bench(
                wanted, out, solver, jobs=jobs, time_limit=time_limit, resume=resume, progress=count
            )
    except KeyboardInterrupt:
        # Until a case of this run is in the file, it may hold an older run's.
        kept = f"Finished cases are in {out}; add --resume to go on." if any(counts) else ""
        click.echo(f"Stopped. {kept or 'No case had finished.'}", err=True)
        raise
    click.echo(summarise(results))
    if any(result.verdict != ACCEPTED for result in results):
        sys.exit(SOLVER_FAILED)

"""`tadoru ahc003 ...`"""

import sys
from pathlib import Path
from typing import Any

import click

from tadoru.ahc003.strategies import DEFAULT_STRATEGY, Strategy, solve_and_exit, warm_for
from tadoru.cli.bundle import report_bundle
from tadoru.cli.experiments import COMMANDS
from tadoru.cli.options import (
    FILE,
    SOLVER_FAILED,
    guard_option,
    seed_option,
    strategy_options,
    time_limit_option,
)
from tadoru.files.overwrite import refuse_overwriting
from tadoru.progress import progress_bar
lazy from tadoru.ahc003.case import read_case
lazy from tadoru.ahc003.generator import write_case
lazy from tadoru.ahc003.judge import ACCEPTED, find_parameters, judge
lazy from tadoru.ahc003.replay import read_paths, replay
lazy from tadoru.ahc003.seeds import parse_seeds
lazy from tadoru.ahc003.submission import write_submission
lazy from tadoru.report.game import whose_beliefs, write_game_page


@click.group(commands=COMMANDS)
def ahc003() -> None:
    """Tools and solvers for AtCoder Heuristic Contest 003."""


@ahc003.command()
@click.argument("seeds")
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), required=True)
def gen(seeds: str, out: Path) -> None:
    """Write the official cases, each named by its seed.

    SEEDS is 0-99, 3,5,8 or the name of a file of seeds.
    """
    wanted = parse_seeds(seeds)
    with progress_bar("Cases") as progress:
        for done, seed in enumerate(wanted, 1):
            write_case(seed, out)
            progress(done, len(wanted))
    click.echo(f"Cases written to {out}: {len(wanted)}")


@ahc003.command()
@strategy_options
@time_limit_option
@guard_option
@seed_option
def solve(strategy: Strategy | None, time_limit: float, guard: bool, seed: int) -> None:
    """Play one game on standard input and output. The default strategy is best."""
    solve_and_exit(strategy or DEFAULT_STRATEGY, seed=seed, time_limit=time_limit, guard=guard)


@ahc003.command()
@click.option("--out", type=FILE, required=True, help="The file to submit, such as Main.py.")
@strategy_options
@time_limit_option
def bundle(out: Path, strategy: Strategy | None, time_limit: float) -> None:
    """Write a built-in solver as one file for AtCoder. The default strategy is best."""
    write_submission(out, strategy or DEFAULT_STRATEGY, time_limit)
    report_bundle(out)


@ahc003.command("judge")
@click.argument("case", type=FILE)
@click.argument("command", nargs=-1, required=True)
@time_limit_option
def judge_command(case: Path, command: tuple[str, ...], time_limit: float) -> None:
    """Judge a solver: tadoru ahc003 judge CASE -- COMMAND...

    Its paths go to standard output, and "Score = N" to standard error.
    """
    game = read_case(case)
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
@click.argument("case", type=FILE)
@click.argument("paths", type=FILE)
@click.option("--out", type=FILE, required=True, help="The HTML page to write.")
@strategy_options
@time_limit_option
@seed_option
def view(case: Path, paths: Path, out: Path, **options: Any) -> None:
    """Write a page that plays a game back. PATHS is what judge printed.

    With --strategy, it also shows what that solver believed, or would have if it did not play.
    """
    refuse_overwriting(out, case, paths)
    played = read_case(case)
    game = replay(played, read_paths(paths), **options)
    parameters, exact = find_parameters(played, case)
    write_game_page(
        out, game, title=f"AHC003: {case.name}", parameters=parameters if exact else None
    )
    if game.failure:
        click.echo(f"Note: the game failed, and scores 0: {game.failure}", err=True)
    if game.trace:
        click.echo(whose_beliefs(game.trace), err=True)
    click.echo(f"Wrote {out}")

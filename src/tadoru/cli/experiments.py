"""The commands of `tadoru ahc003` that play or weigh up many games."""

import sys
from pathlib import Path
from typing import Any

import click

from tadoru.ahc003.strategies import DEFAULT_STRATEGY, STRATEGIES, Strategy
from tadoru.cli.options import (
    FILE,
    SOLVER_FAILED,
    guard_option,
    seed_option,
    strategy_options,
    time_limit_option,
    worker_options,
)
from tadoru.files.overwrite import refuse_overwriting
lazy from tadoru.ahc003.bench import bench
lazy from tadoru.ahc003.compare import compare
lazy from tadoru.ahc003.judge import ACCEPTED
lazy from tadoru.ahc003.results import read_results
lazy from tadoru.ahc003.seeds import parse_seeds
lazy from tadoru.ahc003.summary import summarise
lazy from tadoru.ahc003.tune import tune
lazy from tadoru.files.cells import Spelling
lazy from tadoru.report.comparison import write_comparison_plot


@click.command("bench")
@click.argument("seeds")
@click.argument("command", nargs=-1)
@click.option("--out", type=FILE, required=True, help="The CSV file of results.")
@click.option("--resume", is_flag=True, help="Keep the results in --out, and play the rest.")
@strategy_options
@worker_options
@time_limit_option
@guard_option
def bench_command(
    seeds: str, command: tuple[str, ...], out: Path, strategy: Strategy | None, **options: Any
) -> None:
    """Play a built-in strategy, or the COMMAND after --, over many seeds.

    SEEDS is 0-99, 3,5,8 or the name of a file of seeds. The default strategy is best.
    """
    if strategy and command:
        raise click.UsageError("Give a strategy or a command, not both.")
    refuse_overwriting(out, Path(seeds), *map(Path, command))
    results = bench(parse_seeds(seeds), out, command or strategy or DEFAULT_STRATEGY, **options)
    click.echo(summarise(results))
    if any(result.verdict != ACCEPTED for result in results):
        sys.exit(SOLVER_FAILED)


@click.command("compare")
@click.argument("a", type=FILE)
@click.argument("b", type=FILE)
@click.option("--plot", "--out", type=FILE, help="Also write a plot: .png, .svg or .pdf.")
@click.option("--encoding", default="utf-8", show_default=True, help="Of CSV files.")
def compare_command(a: Path, b: Path, plot: Path | None, encoding: str) -> None:
    """Say whether AHC003 run B is better than run A, seed by seed."""
    refuse_overwriting(plot, a, b)
    comparison = compare(read_results(a, Spelling(encoding)), read_results(b, Spelling(encoding)))
    click.echo(f"A: {a}\nB: {b}\n{comparison}")
    if plot:
        write_comparison_plot(plot, comparison)
        click.echo(f"Wrote {plot}")


@click.command("tune")
@click.argument("seeds")
@click.option("--out", type=FILE, required=True, help="The settings file, such as tuned.json.")
@click.option(
    "--strategy", type=click.Choice(STRATEGIES), default=DEFAULT_STRATEGY, show_default=True
)
@click.option("--trials", type=click.IntRange(2), default=30, show_default=True, help="In all.")
@click.option("--confirm", metavar="SEEDS", help="Fresh seeds.  [default: as many again]")
@worker_options
@time_limit_option
@guard_option
@seed_option
def tune_command(seeds: str, out: Path, confirm: str | None, **options: Any) -> None:
    """Search a strategy's settings on SEEDS, and confirm the winner on fresh ones.

    The same command goes on from where it stopped.
    """
    refuse_overwriting(out, Path(seeds), Path(confirm) if confirm else None)
    fresh = parse_seeds(confirm) if confirm else None
    tuning = tune(parse_seeds(seeds), out, fresh=fresh, **options)
    click.echo(f"{tuning}\nWrote {out}, for --settings")


COMMANDS = (bench_command, compare_command, tune_command)
